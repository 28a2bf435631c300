//! Installs the library in an empty folder, and builds and runs C and Fortran programs against it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use commlayer::testing::{mpirun, run_limited};

/// Only a hang reaches it.
const LIMIT: Duration = Duration::from_secs(240);
const C: &str = "cc -std=c99 -pedantic -Wall -Wextra -Werror";

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn succeed(command: &mut Command) -> Output {
    let output = run_limited(command, LIMIT).unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    output
}

/// The Fortran wrapper of the MPI that the library was built with, and the module's source.
fn fortran() -> String {
    let wrapper = std::env::var("MPICC").unwrap_or("mpicc".into()).replace("mpicc", "mpifort");
    let module = "$(pkg-config --variable=fortran_module halospec)";
    format!("{wrapper} -std=f2018 -Wall -Wextra -Werror -fcheck=bounds {module}")
}

/// Builds `program` as the manual says, and runs it on each number of ranks.
fn build_and_run(compiler: &str, program: &str, libraries: &str, ranks: &[usize]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let built = std::env::current_exe().unwrap().with_file_name("");
    succeed(Command::new(source("../../scripts/install.sh")).arg(built).arg(folder.path()));
    let build = format!("{compiler} \"$0\" $(pkg-config --cflags halospec) {libraries} -o program");
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(build).arg(source(program)).current_dir(&folder);
    succeed(shell.env("PKG_CONFIG_PATH", folder.path().join("lib/pkgconfig")));
    let run = |&ranks: &usize| {
        succeed(mpirun(ranks).arg("./program").current_dir(&folder).env_remove("LD_LIBRARY_PATH"))
    };
    Vec::from_iter(ranks.iter().map(run)).remove(0)
}

const SHARED: &str = "$(pkg-config --libs halospec)";

#[test]
fn the_c_example_is_right_on_mpi() {
    let fixed = "lib/libhalospec.a $(pkg-config --static --libs halospec | sed s/-lhalospec//)";
    build_and_run(C, "../../examples/c/heat.c", SHARED, &[2]);
    build_and_run(C, "../../examples/c/heat.c", fixed, &[1]);
}

#[test]
fn the_fortran_example_is_right_on_mpi() {
    build_and_run(&fortran(), "../../examples/fortran/heat.f90", SHARED, &[2]);
}

#[test]
fn every_call_works_from_c_and_prints_nothing_on_mpi() {
    let output = build_and_run(C, "tests/calls.c", SHARED, &[2]);
    assert!(output.stdout.is_empty() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn every_call_works_from_fortran_on_mpi() {
    build_and_run(&fortran(), "tests/calls.f90", SHARED, &[2]);
}

/// `make header` sets the variable.
#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(source("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source("src/lib.rs"));
    let (mut header, path) = (Vec::new(), source("include/halospec.h"));
    builder.generate().unwrap().write(&mut header);
    if std::env::var_os("WRITE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == header, "run `make header`");
}

#[test]
fn the_module_has_every_function_and_constant_of_the_header() {
    let read = |path| std::fs::read_to_string(source(path)).unwrap();
    let (header, module) = (read("include/halospec.h"), read("include/halospec.f90"));
    let mut seen = 0;
    for line in header.lines() {
        let wanted = match line.split([' ', '(']).collect::<Vec<_>>()[..] {
            ["int", function, ..] => format!("name='{function}'"),
            ["#define", "HALOSPEC_MOST_AXES", value] => format!("most_axes = {value}"),
            ["#define", constant, value] => format!("{} = {value}", constant.to_lowercase()),
            _ => continue,
        };
        assert!(module.contains(&wanted), "the module lacks {wanted}");
        seen += 1;
    }
    assert!(seen > 60, "{seen}");
}
