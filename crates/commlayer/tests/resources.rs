//! Exchanges allocate nothing, and plans give back what they took.

use crate::all_options;
use commlayer::{
    Comm, InProcess, Plan, Schedule, Sum, SumAlgorithm, Transpose, TransposeAlgorithm,
};

fn exchange(plan: &mut Plan<u64>, turn: u64) {
    plan.start(|outbox| outbox.message(0).fill(turn)).unwrap();
    assert_eq!(plan.finish(|inbox| inbox.message(0)[0]), Ok(turn));
}

fn check_allocations(comm: Comm) {
    let (rank, size) = (comm.rank(), comm.size());
    let ring = Schedule::send_receive((rank + 1) % size, (rank + size - 1) % size, 100);
    for options in all_options(&comm) {
        let counts = vec![5; size];
        let mut plan = Plan::new(&comm, &ring, options).unwrap();
        let mut sum = Sum::new(&comm, SumAlgorithm::Halfsum, 9, options).unwrap();
        let logtrans = TransposeAlgorithm::Logtrans;
        let mut transpose =
            Transpose::<u8>::new(&comm, logtrans, &counts, &counts, options).unwrap();
        let mut run = |turns| {
            for turn in 0..turns {
                exchange(&mut plan, turn);
                sum.run(&mut [1.0; 9]).unwrap();
                transpose.start(|_| ()).and_then(|()| transpose.finish(|_| ())).unwrap();
            }
        };
        run(4);
        assert_eq!(allocation_counter::measure(|| run(20)).count_total, 0, "{options:?}");
    }
}

#[test]
fn a_steady_exchange_allocates_nothing_in_process() {
    InProcess::new(3).run(check_allocations).unwrap();
}

#[cfg(feature = "mpi")]
#[test]
fn a_steady_exchange_allocates_nothing_on_mpi() {
    crate::on_mpi(&[2], check_allocations);
}

#[cfg(all(feature = "mpi", target_os = "linux"))]
mod soak {
    use super::*;
    use commlayer::mpi::{self, ffi, traits::*};

    /// What a leak would make grow.
    #[derive(Debug)]
    struct Held {
        resident_kib: i64,
        mappings: i64,
        files: i64,
        /// The numbers that MPI gives to a new communicator and a new group: low ones are reused.
        handles: [i64; 2],
    }

    #[allow(unsafe_code)]
    fn held(comm: &Comm) -> Held {
        comm.collect().unwrap();
        let read = |name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap();
        let status = read("status");
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        let fresh = mpi::topology::SimpleCommunicator::world().duplicate();
        let group = fresh.group().include(&[0]);
        // SAFETY: both handles are live.
        let handles =
            unsafe { [ffi::RSMPI_Comm_c2f(fresh.as_raw()), ffi::RSMPI_Group_c2f(group.as_raw())] };
        Held {
            resident_kib: resident.trim_end_matches("kB").trim().parse().unwrap(),
            mappings: read("maps").lines().count() as i64,
            files: std::fs::read_dir("/proc/self/fd").unwrap().count() as i64,
            handles: handles.map(|handle| i64::from(handle) % (1 << 16)),
        }
    }

    /// A leak of 8 bytes an exchange, or of one handle or 512 bytes a plan, breaks these bounds.
    #[test]
    fn nothing_grows_in_a_soak_on_mpi() {
        crate::on_mpi(&[2], |comm| {
            let swap = Schedule::swap(1 - comm.rank(), 16);
            // The first reading pages in MPI's code for communicators and groups, which is no growth.
            held(&comm);
            for (index, kind) in crate::transports(&comm).enumerate() {
                let work = |exchanges, plans| {
                    let mut plan = Plan::new(&comm, &swap, kind).unwrap();
                    (0..exchanges).for_each(|turn| exchange(&mut plan, turn));
                    for turn in 0..plans {
                        exchange(&mut Plan::new(&comm, &swap, kind).unwrap(), turn);
                    }
                };
                // The first plans also fill the MPI library's own buffers, which have a fixed size.
                work(2000, if index == 0 { 2000 } else { 20 });
                let before = held(&comm);
                work(100_000, 1000);
                let after = held(&comm);
                let context = format!("{kind}: {before:?} became {after:?}");
                assert!(after.resident_kib - before.resident_kib < 500, "{context}");
                assert!(after.mappings - before.mappings < 10, "{context}");
                assert!(after.files - before.files < 10, "{context}");
                assert!((0..2).all(|at| after.handles[at] - before.handles[at] < 20), "{context}");
            }
        });
    }
}
