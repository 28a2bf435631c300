//! The build script of every package in the workspace. It passes the linker what the bindings leave
//! out. docs/cluster.md says how a program of your own gets the same.

use std::env::{var, var_os};

fn main() {
    println!("cargo::rerun-if-env-changed=MPICC");
    // The C library is built here too. It is loaded by this name, wherever it is installed.
    let is_c_library = var("CARGO_PKG_NAME").is_ok_and(|name| name == "halospec-capi");
    if is_c_library && var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhalospec.so");
    }
    if is_c_library || var_os("CARGO_FEATURE_MPI").is_some() {
        // These include the run path, without which the binary loads the system's MPI instead.
        for argument in wrapper_command().split_whitespace().filter(|word| word.starts_with("-Wl,"))
        {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
    if var_os("CARGO_FEATURE_SHMEM").is_some() {
        // The OpenSHMEM library, which is loaded later, must see where the program's data ends.
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=_end");
    }
}

/// The command that MPI's compiler wrapper would run. It is empty if the bindings use no wrapper.
fn wrapper_command() -> String {
    if ["MPI_PKG_CONFIG", "CRAY_MPICH_DIR"].iter().any(|name| var_os(name).is_some()) {
        return String::new();
    }
    let wrapper = var("MPICC").unwrap_or_else(|_| "mpicc".into());
    let output = std::process::Command::new(wrapper).arg("-show").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
