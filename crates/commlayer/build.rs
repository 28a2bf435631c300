//! The build script of every package in the workspace. A program of your own that uses OpenSHMEM
//! needs the same line.

fn main() {
    println!("cargo::rerun-if-env-changed=CARGO_FEATURE_SHMEM");
    if std::env::var_os("CARGO_FEATURE_SHMEM").is_some() {
        // The OpenSHMEM library, which is loaded later, must see where the program's data ends.
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=_end");
    }
}
