//! Every transport and overlap, through the conformance suite.

use crate::{all_options, has_no_overlap, is_crowded, strictly};
use commlayer::Comm;
use commlayer::conformance::Suite;

const RANK_COUNTS: [usize; 6] = [1, 2, 3, 4, 5, 8];

fn check_all(comm: Comm) {
    assert!(!is_crowded(&comm));
    for (index, options) in all_options(&comm).enumerate() {
        // Each transport drifts for hundreds of exchanges at every rank count, with some overlap.
        let long = has_no_overlap(options.transport) || (index + comm.size()).is_multiple_of(3);
        let seed = (1000 * comm.size() + index) as u64;
        let suite = Suite::new(seed).with_effort(2, if long { 200 } else { 20 });
        suite.check(&comm, options).unwrap_or_else(|error| panic!("{options:?}: {error}"));
    }
}

#[test]
fn every_transport_conforms_in_strict_mode() {
    RANK_COUNTS.into_iter().for_each(|ranks| strictly(ranks, check_all));
}

#[cfg(feature = "mpi")]
mod real {
    use super::*;
    use crate::{LIMIT, assert_says, on_mpi, options, transports};
    use commlayer::testing::{is_relaunched, oversubscribes_well, relaunch};
    use commlayer::{Plan, ProcessGrid, Schedule, Shape, ThreadSupport, Universe};

    #[test]
    fn every_transport_conforms_on_mpi() {
        on_mpi(if oversubscribes_well() { &RANK_COUNTS } else { &RANK_COUNTS[..2] }, check_all);
    }

    /// A few exchanges, so that it ends in time where waiting ranks spin.
    #[test]
    #[ignore = "slow"]
    fn every_transport_conforms_briefly_on_mpi() {
        on_mpi(&[3], |comm| {
            for kind in transports(&comm) {
                Suite::new(3).with_effort(1, 2).check(&comm, kind).unwrap();
            }
        });
    }

    #[test]
    fn rows_and_columns_plan_at_once_on_mpi() {
        let ranks = if oversubscribes_well() { 4 } else { 2 };
        on_mpi(&[ranks], |comm| {
            let shape = Shape::new(2, comm.size() / 2);
            let grid = ProcessGrid::new(&comm, shape, Default::default()).unwrap();
            for kind in transports(&comm).filter(|kind| !kind.to_string().starts_with("p2p")) {
                for part in [grid.row(), grid.column()] {
                    Suite::new(5).with_effort(2, 10).check(part, kind).unwrap();
                }
            }
        });
    }

    #[test]
    fn puts_are_shared_by_threads_on_mpi() {
        if !is_relaunched() {
            let output = relaunch(2, LIMIT).unwrap();
            return assert!(output.status.success(), "{output:?}");
        }
        let universe = Universe::init(ThreadSupport::Multiple).unwrap();
        let comm = universe.world();
        for kind in transports(&comm).filter(|kind| kind.transport().uses_put_threads()) {
            let threaded = commlayer::Options::new(kind).with_put_threads(2);
            Suite::new(11).with_effort(6, 10).check(&comm, threaded).unwrap();
        }
    }

    #[test]
    fn threaded_puts_say_what_they_need_on_mpi() {
        on_mpi(&[2], |comm| {
            let threaded = options("rma:fence").with_put_threads(2);
            let plan = Plan::<u8>::new(&comm, &Schedule::swap(1 - comm.rank(), 1), threaded);
            assert_says(plan, "MPI_THREAD_MULTIPLE");
        });
    }

    #[test]
    #[ignore = "needs `make test-cluster`"]
    fn every_transport_conforms_on_two_hosts() {
        on_mpi(&[4], |comm| {
            assert_eq!(comm.placement().unwrap().node_of, [0, 0, 1, 1]);
            let ring = Schedule::send_receive((comm.rank() + 1) % 4, (comm.rank() + 3) % 4, 1);
            let plan = Plan::<u8>::new(&comm, &ring, options("auto")).unwrap();
            assert_eq!(plan.report().transport, "shared");
            // Ranks 1 and 3 send to the other host, and ranks 0 and 2 within their own.
            assert_eq!(plan.report().shared_messages, 1 - comm.rank() % 2);
            for (seed, options) in (0..).zip(all_options(&comm)) {
                let suite = Suite::new(seed).with_effort(1, 20);
                suite.check(&comm, options).unwrap_or_else(|error| panic!("{options:?}: {error}"));
            }
        });
    }
}
