//! An error on one rank ends the job with that rank's message, and never hangs the others.

use crate::{assert_says, options};
use commlayer::{Comm, Error, InProcess, Result, Sum, SumAlgorithm};

/// Rank 1 fails, while rank 0 waits for it in a sum.
fn fail_on_one_rank(comm: &Comm) -> Result<()> {
    let mut sum = Sum::new(comm, SumAlgorithm::Exchsum, 4, options("p2p:sendrecv"))?;
    if comm.rank() == 1 {
        return Err(Error::Io("no input file, on purpose".into()));
    }
    sum.run(&mut [0.0; 4])
}

/// Rank 1 gives a sum the wrong length, and then tries to tell the others.
fn give_a_wrong_length(comm: &Comm) -> Result<()> {
    let mut sum = Sum::new(comm, SumAlgorithm::Exchsum, 4, options("auto"))?;
    comm.agree(sum.run(&mut [0.0; 4][comm.rank()..]))
}

#[test]
fn the_first_error_of_in_process_ranks_is_returned() {
    assert_says(InProcess::new(2).try_run(|comm| fail_on_one_rank(&comm)), "on purpose");
    assert_eq!(InProcess::new(2).try_run(|comm| Ok::<_, Error>(comm.rank())), Ok(vec![0, 1]));
    let panics = |comm: Comm| if comm.rank() == 1 { panic!("on purpose") } else { comm.barrier() };
    assert_says(InProcess::new(2).try_run(panics), "rank 1 panicked");
}

#[test]
fn a_wrong_length_on_one_in_process_rank_is_reported() {
    let outcome = InProcess::new(2).run(|comm| give_a_wrong_length(&comm));
    assert_says(outcome, "planned for 4 values, but was given 3");
}

#[test]
fn a_rank_may_try_again_after_a_wrong_length() {
    let sums = InProcess::new(2).try_run(|comm| {
        let mut sum = Sum::new(&comm, SumAlgorithm::Exchsum, 2, options("auto"))?;
        let mut values = [1.0; 2];
        sum.run(&mut values[comm.rank()..]).or_else(|_| sum.run(&mut values))?;
        comm.barrier().map(|()| values)
    });
    assert_eq!(sums, Ok(vec![[2.0; 2]; 2]));
}

#[cfg(all(feature = "mpi", target_env = "gnu"))]
mod real {
    use super::*;
    use commlayer::testing::{is_relaunched, relaunch};
    use commlayer::{ThreadSupport, Universe};
    use std::time::Duration;

    /// Runs `main` on two ranks as Rust runs a program's: its error is printed after it has
    /// returned, and so after MPI has been dropped.
    fn assert_job_fails(message: &str, main: impl FnOnce() -> Result<()>) {
        if !is_relaunched() {
            let output = relaunch(2, crate::LIMIT).unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            return assert!(!output.status.success() && said.contains(message), "{output:?}");
        }
        if let Err(error) = main() {
            eprintln!("Error: {error}");
            std::process::exit(1);
        }
    }

    #[test]
    fn leaving_early_ends_our_job_on_mpi() {
        assert_job_fails("on purpose", || {
            fail_on_one_rank(&Universe::init(ThreadSupport::Single)?.world())
        });
    }

    #[test]
    fn a_wrong_length_on_one_rank_ends_the_job_on_mpi() {
        assert_job_fails("planned for 4 values, but was given 3", || {
            give_a_wrong_length(&Universe::init(ThreadSupport::Single)?.world())
        });
    }

    /// Rank 1 finalizes at exit, from another thread, and still finishes its forgotten exchange.
    #[test]
    fn a_rank_that_succeeds_long_before_the_others_waits_for_them_on_mpi() {
        crate::on_mpi(&[2], |comm| {
            let mut sum = Sum::new(&comm, SumAlgorithm::Halfsum, 4, options("rma:pscw")).unwrap();
            sum.start(&mut [0.0; 4]).unwrap();
            if comm.rank() == 0 {
                std::thread::sleep(Duration::from_millis(2500));
            }
        });
    }
}
