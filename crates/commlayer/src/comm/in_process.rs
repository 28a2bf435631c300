//! Running a parallel program on threads.

use super::Context;
use crate::backend::local::{LocalGroup, Rendezvous, World};
use crate::{Comm, Error, Result, Threads};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

/// Each rank is a thread, and a few thousand are all that systems allow.
const MAX_RANKS: usize = 1024;
/// What the main thread of a process usually has.
const STACK_BYTES: usize = 8 << 20;

/// Runs a parallel program on threads, with no MPI.
///
/// These ranks enforce the MPI standard strictly, so they expose mistakes that a real library
/// tolerates on one machine and hangs on elsewhere. A standard send is never buffered, and a ready
/// send with no posted receive is an error. A deadlock is reported with who waits for whom, instead
/// of hanging.
///
/// ```
/// use commlayer::{Error, InProcess};
///
/// let outcome = InProcess::new(2).strict(1).run(|comm| {
///     if comm.rank() == 0 { comm.barrier() } else { Ok(()) }
/// });
/// assert!(matches!(outcome, Err(Error::Deadlock(_))));
/// ```
#[derive(Clone, Debug)]
pub struct InProcess {
    ranks: usize,
    seed: Option<u64>,
}

impl InProcess {
    /// From 1 to 1024 ranks.
    pub fn new(ranks: usize) -> Self {
        Self { ranks, seed: None }
    }

    /// For tests: also varies the order of events with delays drawn from `seed`, and delays puts
    /// and gets for as long as the MPI standard allows.
    #[must_use]
    pub fn strict(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Runs `program` on every rank, and returns the results by rank.
    ///
    /// After a panic, an abort or a deadlock, every call that waits fails on all ranks, and that
    /// first failure is returned.
    pub fn run<R: Send>(&self, program: impl Fn(Comm) -> R + Sync) -> Result<Vec<R>> {
        if !(1..=MAX_RANKS).contains(&self.ranks) {
            return Err(Error::Invalid(format!(
                "cannot run {} in-process ranks; choose from 1 to {MAX_RANKS}",
                self.ranks
            )));
        }
        let world = Arc::new(World::new(self.ranks, self.seed));
        let rendezvous = Arc::new(Rendezvous::new((0..self.ranks).collect()));
        let run_rank = |rank: usize| {
            let (comm, context) = join(&world, &rendezvous, rank);
            let result = catch_unwind(AssertUnwindSafe(|| program(comm)));
            let result = result.map_err(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                world.fail(Error::Aborted(format!("rank {rank} panicked: {text}")));
            });
            context.registry.clear();
            world.leave(rank);
            result.ok()
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let spawn = |rank| {
                let builder = std::thread::Builder::new().name(format!("rank {rank}"));
                let run_rank = &run_rank;
                let spawned =
                    builder.stack_size(STACK_BYTES).spawn_scoped(scope, move || run_rank(rank));
                spawned.map_err(|cause| {
                    world.fail(Error::Unavailable(format!("cannot start rank {rank}: {cause}")));
                })
            };
            let threads: Vec<_> = (0..self.ranks).flat_map(spawn).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
        });
        world.check().map(|()| results)
    }

    /// As [`Self::run`], for a program that can fail. If the program fails on any rank, the others
    /// stop waiting for that rank, and the first error is returned.
    pub fn try_run<R: Send, E: Send + From<Error>>(
        &self,
        program: impl Fn(Comm) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let first_error = Mutex::new(None);
        let results = self.run(|comm| {
            // An error that comes after a panic or a deadlock is only its consequence.
            let fail = |error| {
                let mut first_error = first_error.lock().unwrap_or_else(PoisonError::into_inner);
                if !comm.group.has_failed() {
                    *first_error = Some(error);
                    comm.abort(1);
                }
            };
            program(comm.clone()).map_err(fail).ok()
        });
        match first_error.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some(error) => Err(error),
            None => Ok(results?.into_iter().flatten().collect()),
        }
    }
}

impl Comm {
    /// One in-process rank on the calling thread, for serial use of parallel code.
    pub fn solo() -> Self {
        join(&Arc::new(World::new(1, None)), &Arc::new(Rendezvous::new(vec![0])), 0).0
    }
}

/// Makes the calling thread a rank of `world`.
fn join(world: &Arc<World>, rendezvous: &Arc<Rendezvous>, rank: usize) -> (Comm, Rc<Context>) {
    let job = [rank, rendezvous.size()];
    let context = Rc::new(Context::new(job, "in-process".into(), true, world.enter(rank)));
    let group = Rc::new(LocalGroup::new(world.clone(), rendezvous.clone(), rank));
    let threads = if rendezvous.size() == 1 { Threads::global() } else { Threads::serial() };
    (Comm::root(group, rendezvous.ranks.clone(), context.clone(), threads), context)
}
