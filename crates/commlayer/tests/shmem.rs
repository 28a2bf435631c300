//! The transports on OpenSHMEM. With the feature on, they are also in every test of all transports.

use crate::{assert_says, options};
use commlayer::{Comm, Plan, Schedule};

#[test]
fn shmem_says_how_to_get_it() {
    let way = if cfg!(feature = "shmem") { "under mpirun" } else { "--features shmem" };
    for name in ["shmem:put", "shmem:get"] {
        assert_says(Plan::<u8>::new(&Comm::solo(), &Schedule::swap(0, 1), options(name)), way);
    }
}

#[cfg(feature = "shmem")]
#[test]
fn shmem_starts_on_the_world_and_then_conforms_on_any_ranks() {
    use commlayer::testing::{is_relaunched, relaunch};
    use commlayer::{ThreadSupport, Universe, conformance::Suite};
    if !is_relaunched() {
        let output = relaunch(3, crate::LIMIT).unwrap();
        return assert!(output.status.success(), "{output:?}");
    }
    let universe = Universe::init(ThreadSupport::Single).unwrap();
    let world = universe.world();
    // Its ranks are in another order than the job's, and rank 1 takes another part of its arena.
    let part = world.split(world.rank() % 2, 9 - world.rank()).unwrap();
    let swap = |comm: &Comm, len| {
        let peer = comm.size() - 1 - comm.rank();
        Plan::<u8>::new(comm, &Schedule::swap(peer, len), options("shmem:put"))
    };
    assert_says(swap(&part, 1), "call `start_shmem`");
    // By the time that it starts, the ranks' memory may be cut into different numbers of pieces.
    let threads = commlayer::Threads::new(1 + 5 * world.rank()).unwrap();
    threads.for_each(0..100, |item| drop(std::hint::black_box(vec![item; 100])));
    assert_says(swap(&world, 1 << 30), "SMA_SYMMETRIC_SIZE");
    let _held = swap(&part, 1000).unwrap();
    for (seed, name) in [(1, "shmem:put"), (2, "shmem:get")] {
        Suite::new(seed).check(&part, options(name)).unwrap();
        Suite::new(seed).check(&world, options(name)).unwrap();
    }
}

#[cfg(feature = "shmem")]
mod guest {
    use super::*;
    use commlayer::mpi;
    use commlayer::testing::{is_relaunched, relaunch};
    use signal_hook::consts::{SIGTERM, SIGUSR1};
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    /// Runs `host` on two ranks of a program that owns its MPI, and checks the job's exit status.
    fn assert_status(status: i32, host: impl FnOnce(mpi::environment::Universe, Comm)) {
        if !is_relaunched() {
            let output = relaunch(2, crate::LIMIT).unwrap();
            return assert_eq!(output.status.code(), Some(status), "{output:?}");
        }
        let universe = mpi::initialize().unwrap();
        let comm = Comm::adopt(&universe.world()).unwrap();
        host(universe, comm);
    }

    #[test]
    fn shmem_keeps_the_signal_handlers_and_ends_with_mpi() {
        assert_status(5, |universe, comm| {
            let flags = [SIGUSR1, SIGTERM].map(|signal| {
                let flag = Arc::new(AtomicBool::new(false));
                signal_hook::flag::register(signal, flag.clone()).unwrap();
                (signal, flag)
            });
            let swap = Schedule::swap(1 - comm.rank(), 1);
            let _open = Plan::<u8>::new(&comm, &swap, options("shmem:put")).unwrap();
            for (signal, flag) in flags {
                signal_hook::low_level::raise(signal).unwrap();
                assert!(flag.load(Ordering::SeqCst));
            }
            drop(universe);
            assert!(mpi::is_finalized());
            std::process::exit(5);
        });
    }

    #[test]
    fn with_shmem_an_exit_on_one_rank_ends_the_job() {
        assert_status(1, |_universe, comm| {
            comm.start_shmem().unwrap();
            if comm.rank() == 1 {
                std::process::exit(1);
            }
            _ = comm.barrier();
        });
    }

    #[test]
    fn the_variable_that_we_advise_enlarges_the_shmem_heap() {
        if !is_relaunched() {
            let mut job = commlayer::testing::mpirun(2);
            job.args(["env", "COMMLAYER_TEST_RANK=1", "SMA_SYMMETRIC_SIZE=600M"]);
            job.arg(std::env::current_exe().unwrap()).arg("the_variable_that_we_advise");
            let output = commlayer::testing::run_limited(&mut job, crate::LIMIT).unwrap();
            return assert!(output.status.success(), "{output:?}");
        }
        let universe = mpi::initialize().unwrap();
        let comm = Comm::adopt(&universe.world()).unwrap();
        let swap = Schedule::swap(1 - comm.rank(), 1 << 30);
        assert_says(Plan::<u8>::new(&comm, &swap, options("shmem:put")), "OpenSHMEM's 512 MiB");
    }
}
