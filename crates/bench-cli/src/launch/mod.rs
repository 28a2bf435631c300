//! Starting the ranks, and ending them with one message and one exit status.

mod environment;
pub mod host;
pub mod launcher;
mod machine;
mod progress;
mod session;
mod terminal;
mod watchdog;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use commlayer::{Comm, InProcess, Launch};
pub use machine::{Machine, Place, Site};
pub use progress::Progress;
pub use session::{OVERSUBSCRIBED, Session};
pub use terminal::{print, tell};

use crate::error::{Error, Result};

/// Seconds that an exchange may stall, unless `--timeout` says otherwise.
pub const DEFAULT_TIMEOUT: f64 = 300.0;

/// What a rank's other threads will do. MPI must be told at its start, and each level makes its
/// calls dearer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadUse {
    None,
    #[default]
    Compute,
    CallMpi,
}

/// How to start the ranks.
#[derive(Clone, Copy, Default)]
pub struct Start {
    /// In-process ranks instead of MPI.
    pub ranks: Option<usize>,
    /// How many nodes to treat the ranks as.
    pub nodes: Option<usize>,
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    pub threads: ThreadUse,
    pub timeout: Option<f64>,
    pub quiet: bool,
}

impl Start {
    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(DEFAULT_TIMEOUT))
    }
}

/// The work of every rank. It gives the exit status, or an error that all ranks share.
pub type Work<'a> = &'a (dyn Fn(&Session) -> Result<u8> + Sync);

/// The number of ranks that [`run`] will start, as far as it is known beforehand.
pub fn expected_ranks(in_process: Option<usize>) -> Option<usize> {
    in_process.or(Launch::detect().filter(|launch| launch.knows_ranks).map(|launch| launch.ranks))
}

/// Does `work` on every rank, and gives the exit status.
pub fn run(start: Start, work: Work) -> u8 {
    match (start.ranks, Launch::detect()) {
        (Some(_), Some(launch)) => once(|| {
            Err(Error::input(format!(
                "--ranks starts ranks inside one process, but a launcher started this job ({} is \
                 set); leave out --ranks or the launcher",
                launch.variable
            )))
        }),
        (Some(ranks), None) => in_process(ranks, start, work),
        #[cfg(feature = "mpi")]
        (None, _) => on_mpi(start, work),
        #[cfg(not(feature = "mpi"))]
        (None, Some(launch)) if launch.ranks > 1 => once(|| {
            Err(Error::input(format!(
                "this build has no MPI, so the launcher's ranks cannot communicate; use \
                 --ranks {} with no launcher, or build with the mpi feature",
                launch.ranks
            )))
        }),
        #[cfg(not(feature = "mpi"))]
        (None, _) => in_process(1, start, work),
    }
}

/// Does work that needs no ranks: once, even if a launcher started several processes.
pub fn once(work: impl FnOnce() -> Result<u8>) -> u8 {
    let Some(launch) = Launch::detect().filter(|launch| launch.ranks > 1) else {
        return status(work());
    };
    #[cfg(feature = "mpi")]
    if let Ok(universe) = commlayer::Universe::init(commlayer::ThreadSupport::Single) {
        let comm = universe.world();
        let code = if comm.rank() == 0 { status(work()) } else { 0 };
        return comm.reduce(code, u8::max).unwrap_or(1);
    }
    if launch.rank == 0 { status(work()) } else { 0 }
}

fn status(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        error.exit_code()
    })
}

#[cfg(feature = "mpi")]
fn on_mpi(start: Start, work: Work) -> u8 {
    use commlayer::{ThreadSupport, Universe};
    let level = match start.threads {
        ThreadUse::None => ThreadSupport::Single,
        ThreadUse::Compute => ThreadSupport::Funneled,
        ThreadUse::CallMpi => ThreadSupport::Multiple,
    };
    let launch = Launch::detect();
    if let Some(advice) = launch.filter(|launch| launch.rank == 0).and_then(|first| first.advice())
    {
        tell(&format!("warning: {advice}"));
    }
    match Universe::init(level) {
        Ok(universe) => {
            // Shutting down waits for the other ranks too, perhaps until the process exits.
            std::mem::forget(watchdog::watch(&universe.world(), start.timeout()));
            let level = Some(format!("{:?}", universe.thread_support()).to_lowercase());
            on_rank(&universe.world(), level, start, work, &AtomicBool::new(false))
        }
        Err(error) if launch.is_none_or(|launch| launch.reports_failure()) => {
            status(Err(Error::input(error)))
        }
        // A launcher ends all ranks when one fails, so the rank with the message fails alone.
        Err(_) => 0,
    }
}

fn in_process(ranks: usize, start: Start, work: Work) -> u8 {
    let told = AtomicBool::new(false);
    let watched = |comm: Comm| {
        let _watchdog = watchdog::watch(&comm, start.timeout());
        on_rank(&comm, None, start, work, &told)
    };
    match InProcess::new(ranks).run(watched) {
        Ok(codes) => codes.into_iter().max().unwrap_or(1),
        Err(_) if told.load(Ordering::Relaxed) => 1,
        Err(error) => status(Err(Error::failed(error))),
    }
}

/// `told` says whether a rank of this process has already reported a fatal error.
fn on_rank(
    comm: &Comm,
    thread_level: Option<String>,
    start: Start,
    work: Work,
    told: &AtomicBool,
) -> u8 {
    let nodes = comm.with_nodes(start.nodes.unwrap_or(1));
    let nodes = nodes.map_err(|cause| Error::input(format!("--nodes: {cause}")));
    let result = nodes.and_then(|comm| Session::new(&comm, start.quiet)).and_then(|mut session| {
        session.machine.simulated_nodes = start.nodes;
        session.machine.thread_level = thread_level;
        let result = work(&session);
        session.progress.clear();
        result
    });
    let code = match result {
        Err(Error::Fatal(message)) => {
            if !told.swap(true, Ordering::Relaxed) {
                tell(&format!("error: rank {}: {message}", comm.rank()));
            }
            comm.abort(1);
            return 1;
        }
        result if comm.rank() == 0 => status(result),
        _ => 0,
    };
    // No rank leaves before rank 0 has spoken, or the launcher could cut it short.
    comm.reduce(code, u8::max).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_one_rank_ends_all() {
        let start = Start { quiet: true, timeout: Some(120.0), ..Start::default() };
        let code = in_process(3, start, &|session| {
            assert_ne!(session.comm.rank(), 1, "rank 1 panics on purpose");
            session.comm.barrier()?;
            Ok(0)
        });
        assert_eq!(code, 1);
    }
}
