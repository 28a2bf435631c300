//! Mistakes get an error on every rank, and never a hang.

use crate::{assert_says, options, strictly};
use commlayer::{
    Comm, Error, InProcess, Mapping, Plan, ProcessGrid, Round, Schedule, Shape, TransportKind,
};

fn check_refusals(comm: Comm) {
    let (rank, peer) = (comm.rank(), 1 - comm.rank());
    let plan = |schedule: Schedule| Plan::<f64>::new(&comm, &schedule, options("persistent"));
    assert_says(
        plan(Schedule::swap(peer, 4 + rank)),
        "sends 5 elements to rank 0, which expects 4",
    );
    assert_says(plan(Schedule::swap(1 + rank, 4)), "names rank 2");
    assert_says(plan(Schedule::swap(peer, 1 << 28)), "32-bit counts");
    assert_says(plan(vec![Round::new(); 1 + rank].into_iter().collect()), "number of rounds");
    let mut round = Round::new();
    (0..=rank).for_each(|_| _ = round.send(0, peer, 1));
    assert_says(plan(round.into()), "a step of its own");

    let swap = Schedule::swap(peer, 4);
    let kind = [TransportKind::Shared, TransportKind::Persistent][rank];
    assert_says(Plan::<f64>::new(&comm, &swap, kind), "options must be the same");
    assert_says(ProcessGrid::new(&comm, Shape::new(2, 2), Mapping::Row), "try 1x2");

    // Neither those errors nor calls out of turn harm what follows.
    let mut plan = plan(swap).unwrap();
    assert_says(plan.finish(|_| ()), "call `start` first");
    plan.start(|outbox| outbox.message(0).fill(rank as f64)).unwrap();
    assert_says(plan.start(|_| ()), "call `finish`");
    assert_says(plan.advance(|_, _| ()), "call `finish`");
    assert_eq!(plan.finish(|inbox| inbox.message(0)[3]), Ok(peer as f64));
}

#[test]
fn unfit_schedules_are_refused_in_strict_mode() {
    strictly(2, check_refusals);
}

#[cfg(feature = "mpi")]
#[test]
fn unfit_schedules_are_refused_on_mpi() {
    crate::on_mpi(&[2], check_refusals);
}

#[cfg(feature = "mpi")]
#[test]
fn planning_does_not_wait_for_buffered_sends_on_mpi() {
    crate::on_mpi(&[2], |comm| {
        let buffered = options("p2p:simple").with_overlap(commlayer::Overlap::Compute);
        let plan = |len| Plan::<u8>::new(&comm, &Schedule::swap(1 - comm.rank(), len), buffered);
        let mut flying = plan(1 << 17).unwrap();
        flying.start(|outbox| outbox.message(0).fill(7)).unwrap();
        plan(1 << 24).unwrap();
        assert_eq!(flying.finish(|inbox| inbox.message(0)[99]), Ok(7));
    });
}

#[test]
fn in_process_ranks_say_how_to_get_the_other_transports() {
    for &kind in TransportKind::ALL.iter().filter(|kind| kind.transport().needs_mpi()) {
        assert_says(Plan::<u8>::new(&Comm::solo(), &Schedule::swap(0, 1), kind), "under mpirun");
    }
}

#[test]
fn a_deadlock_names_who_waits_for_whom() {
    for transport in ["p2p:sendrecv", "persistent", "shared"] {
        let outcome = InProcess::new(2).strict(1).run(|comm| {
            let swap = Schedule::swap(1 - comm.rank(), 1);
            let mut plans = [(); 2].map(|()| Plan::<u8>::new(&comm, &swap, options(transport)));
            let plan = plans[comm.rank()].as_mut().unwrap();
            plan.start(|_| ()).and_then(|()| plan.finish(|_| ()))
        });
        assert!(matches!(outcome, Err(Error::Deadlock(_))), "{transport}: {outcome:?}");
        assert_says(outcome.clone(), "rank 0 waits for a message from rank 1");
        assert_says(outcome, "rank 1 waits for a message from rank 0");
    }
}

#[test]
fn a_panic_ends_all_in_process_ranks() {
    let outcome = InProcess::new(3).run(|comm| {
        assert!(comm.rank() != 1, "on purpose");
        comm.barrier()
    });
    assert_says(outcome, "rank 1 panicked: on purpose");
}

#[test]
fn mappings_place_the_ranks() {
    strictly(6, |comm| {
        let rank = comm.rank();
        let places =
            [(Mapping::Row, (rank % 3, rank / 3)), (Mapping::Column, (rank / 2, rank % 2))];
        for (mapping, (x, y)) in places {
            let grid = ProcessGrid::new(&comm, Shape::new(3, 2), mapping).unwrap();
            assert_eq!((grid.x(), grid.y(), grid.rank_at(x, y)), (x, y, rank));
            assert_eq!((grid.row().size(), grid.column().size()), (3, 2));
        }
    });
}
