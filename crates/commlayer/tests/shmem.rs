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
    assert_says(swap(&world, 1 << 30), "SHMEM_SYMMETRIC_SIZE");
    let _held = swap(&part, 1000).unwrap();
    for (seed, name) in [(1, "shmem:put"), (2, "shmem:get")] {
        Suite::new(seed).check(&part, options(name)).unwrap();
        Suite::new(seed).check(&world, options(name)).unwrap();
    }
}
