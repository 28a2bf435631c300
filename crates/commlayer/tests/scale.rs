//! The control collectives, and that a rank's set-up does not grow with the job.

use crate::{assert_says, options, strictly};
use commlayer::{Comm, InProcess, Mapping, Pattern, Plan, ProcessGrid, Round, Shape};

fn check_control_collectives(comm: Comm) {
    let (rank, size) = (comm.rank(), comm.size());
    let digits = |a: u64, b: u64| 10 * a + b;
    let in_order = (1..=size as u64).fold(0, digits);
    assert_eq!(comm.reduce_each(&[rank as u64 + 1, 0], digits), Ok(vec![in_order, 0]));
    assert_eq!(comm.reduce_each(&[], digits), Ok(vec![]));
    assert_says(comm.reduce_each(&vec![0; rank], digits), "rank 0 has 0 and rank 1 has 1");
    assert_eq!((comm.any(rank == size - 1), comm.any(false)), (Ok(true), Ok(false)));
    let words = comm.all_gather_words([rank, 7]).unwrap();
    assert!(words.iter().copied().eq((0..size).flat_map(|rank| [rank, 7])));
    let names = comm.gather_values(1, &rank.to_string()).unwrap();
    assert_eq!(names, (rank == 1).then(|| (0..size).map(|rank| rank.to_string()).collect()));

    // Colours and keys past 32 bits.
    let reversed = comm.split(usize::MAX - rank / 2, (size - rank) << 40).unwrap();
    let pair = (rank / 2 * 2..size.min(rank / 2 * 2 + 2)).rev();
    assert!(reversed.all_gather_words([rank]).unwrap().iter().copied().eq(pair));
}

/// More messages than `persistent` keeps in flight, each too long to be sent ahead of its receive.
fn check_many_sends(comm: &Comm) {
    let (rank, size) = (comm.rank(), comm.size());
    let mut round = Round::new();
    for step in 0..80 {
        round.send(step, (rank + 1) % size, 10_000);
        round.receive(step, (rank + size - 1) % size, 10_000);
    }
    let mut plan = Plan::<usize>::new(comm, &round.into(), options("persistent")).unwrap();
    plan.start(|outbox| outbox.iter_mut().zip(0..).for_each(|(sent, at)| sent.fill(at))).unwrap();
    let firsts = plan.finish(|inbox| Vec::from_iter(inbox.iter().map(|message| message[0])));
    assert_eq!(firsts, Ok((0..80).collect()));
}

#[test]
fn control_collectives_and_capped_sends_deliver() {
    strictly(5, |comm| {
        check_many_sends(&comm);
        check_control_collectives(comm);
    });
}

#[cfg(feature = "mpi")]
#[test]
fn control_collectives_and_capped_sends_deliver_on_mpi() {
    crate::on_mpi(&[2], |comm| {
        check_many_sends(&comm);
        check_control_collectives(comm);
    });
}

/// The bytes that a rank allocates, on average, to set up a ring on every kind of transport.
fn allocated_by_a_rank(ranks: usize) -> u64 {
    let set_up = |comm: &Comm| {
        let grid = ProcessGrid::new(comm, Shape::new(1, ranks), Mapping::Cart)?;
        let pattern = Pattern::new(grid.column(), 1, [((comm.rank() + 1) % ranks, 0)])?;
        for transport in ["shared", "persistent", "p2p:ordered-simple", "rma:pscw"] {
            pattern.broadcast::<f64>(&[1], options(transport))?;
        }
        comm.collect()
    };
    let count = |comm| allocation_counter::measure(|| set_up(&comm).unwrap()).bytes_total;
    InProcess::new(ranks).run(count).unwrap().iter().sum::<u64>() / ranks as u64
}

/// One word for every other rank would break the bound.
#[test]
fn the_set_up_of_a_rank_does_not_grow_with_the_job() {
    let (few, many) = (allocated_by_a_rank(32), allocated_by_a_rank(256));
    assert!(many < few + 4 * 224, "{few} bytes a rank among 32, and {many} among 256");
}
