//! Living inside a program that owns its MPI, and ending a job that has gone wrong.

use crate::{LIMIT, assert_says, options, transports};
use commlayer::mpi::{self, traits::*};
use commlayer::testing::{is_relaunched, relaunch, run_limited};
use commlayer::{Comm, Error, Plan, Schedule, ThreadSupport, Threads, Universe};

fn swap(plan: &mut Plan<usize>, rank: usize) -> commlayer::Result<usize> {
    plan.start(|outbox| outbox.message(0).fill(rank))?;
    plan.finish(|inbox| inbox.message(0)[0])
}

#[test]
fn the_hosts_messages_and_buffer_are_left_alone_on_mpi() {
    if !is_relaunched() {
        let output = relaunch(2, LIMIT).unwrap();
        return assert!(output.status.success(), "{output:?}");
    }
    let mut universe = mpi::initialize().unwrap();
    universe.set_buffer_size(1 << 16);
    let world = universe.world();
    let comm = Comm::adopt(&world).unwrap();
    let (rank, peer) = (comm.rank(), 1 - comm.rank());
    assert_says(Universe::init(ThreadSupport::Single), "use `Comm::adopt`");
    assert_says(comm.with_threads(Threads::new(2).unwrap()), "MPI_THREAD_SINGLE");
    let large = Plan::<u8>::new(&comm, &Schedule::swap(peer, 1 << 16), options("p2p:simple"));
    assert_says(large, "attach a larger one");

    // The host's message, with the tag that ours have, waits while every transport runs.
    let mut plans = Vec::from_iter(
        transports(&comm).map(|kind| Plan::new(&comm, &Schedule::swap(peer, 1), kind).unwrap()),
    );
    world.process_at_rank(peer as i32).buffered_send_with_tag(&77_usize, 0);
    plans.iter_mut().for_each(|plan| assert_eq!(swap(plan, rank), Ok(peer)));
    assert_eq!(world.any_process().receive::<usize>().0, 77);

    // Plans may be forgotten in flight, or outlive MPI.
    let mut forgotten = plans.pop().unwrap();
    forgotten.start(|_| ()).unwrap();
    std::mem::forget(forgotten);
    drop(universe);
    plans.iter_mut().for_each(|plan| assert_eq!(swap(plan, rank), Err(Error::Finalized)));
    assert_eq!(comm.barrier(), Err(Error::Finalized));
}

#[test]
fn a_panic_ends_our_job_on_mpi() {
    if !is_relaunched() {
        let output = relaunch(2, LIMIT).unwrap();
        assert!(!output.status.success());
        return assert!(String::from_utf8_lossy(&output.stderr).contains("on purpose"));
    }
    let universe = Universe::init(ThreadSupport::Single).unwrap();
    let comm = universe.world();
    let schedule = Schedule::swap(1 - comm.rank(), 1);
    let mut plan = Plan::new(&comm, &schedule, options("rma:fence")).unwrap();
    assert!(comm.rank() == 0, "on purpose");
    _ = swap(&mut plan, 0);
}

/// Rank 1 is done long before rank 0, and has a status to report.
#[test]
fn a_host_ends_as_it_would_without_us_on_mpi() {
    if !is_relaunched() {
        let output = relaunch(2, LIMIT).unwrap();
        assert_eq!(output.status.code(), Some(3), "{output:?}");
        return assert!(String::from_utf8_lossy(&output.stdout).contains("all is written"));
    }
    let universe = mpi::initialize().unwrap();
    let comm = Comm::adopt(&universe.world()).unwrap();
    let rank = comm.rank();
    let mut plan = Plan::new(&comm, &Schedule::swap(1 - rank, 1), options("auto")).unwrap();
    assert_eq!(swap(&mut plan, rank), Ok(1 - rank));
    if rank == 0 {
        std::thread::sleep(std::time::Duration::from_secs(4));
        println!("all is written");
    }
    drop(universe);
    assert!(mpi::is_finalized());
    std::process::exit(3 * rank as i32);
}

/// A definition would take the place of the host's, or clash with a profiling tool's.
#[test]
fn we_define_no_symbol_of_mpi() {
    let mut list = std::process::Command::new("nm");
    let output = list.arg("--defined-only").arg(std::env::current_exe().unwrap()).output().unwrap();
    let symbols = String::from_utf8_lossy(&output.stdout);
    assert!(symbols.contains(" main\n"));
    let is_mpi = |line: &&str| line.contains(" T MPI_") || line.contains(" T PMPI_");
    assert_eq!(symbols.lines().find(is_mpi), None);
}

/// Another library's launcher sets a variable that ours ignores, and so starts singletons.
#[test]
fn a_foreign_launcher_is_refused_on_mpi() {
    if std::env::var_os("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks == "7") {
        return assert_says(Universe::init(ThreadSupport::Single), "started 7 ranks");
    }
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.arg("a_foreign_launcher_is_refused").env("SLURM_STEP_NUM_TASKS", "7");
    let output = run_limited(&mut command, LIMIT).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[test]
fn a_window_that_would_not_fit_is_refused_on_mpi() {
    crate::on_mpi(&[2], |comm| {
        let store = rustix::fs::statvfs("/dev/shm").unwrap();
        let messages = (store.f_blocks * store.f_frsize).div_ceil(1 << 30) as usize;
        let mut round = commlayer::Round::new();
        for step in 0..messages {
            round.send(step, 1 - comm.rank(), 1 << 30);
            round.receive(step, 1 - comm.rank(), 1 << 30);
        }
        assert_says(Plan::<u8>::new(&comm, &round.into(), options("shared")), "enlarge it");
    });
}

/// Without its run path, a binary that was built with a second MPI loads the system's library.
#[test]
fn the_build_script_passes_on_the_wrappers_run_path() {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;
    let folder = tempfile::tempdir().unwrap();
    let (wrapper, script) = (folder.path().join("mpicc"), folder.path().join("build"));
    std::fs::write(&wrapper, "#!/bin/sh\necho cc -L/mpi -Wl,-rpath -Wl,/mpi -lmpi\n").unwrap();
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let mut compile = Command::new("rustc");
    compile.args(["--edition", "2024", concat!(env!("CARGO_MANIFEST_DIR"), "/build.rs"), "-o"]);
    assert!(run_limited(compile.arg(&script), LIMIT).unwrap().status.success());

    let mut build = Command::new(script);
    build.env_clear().env("MPICC", wrapper).env("CARGO_FEATURE_MPI", "1");
    let output = String::from_utf8(run_limited(&mut build, LIMIT).unwrap().stdout).unwrap();
    let passed = output.lines().filter_map(|line| line.strip_prefix("cargo::rustc-link-arg="));
    assert_eq!(Vec::from_iter(passed), ["-Wl,-rpath", "-Wl,/mpi"]);
}
