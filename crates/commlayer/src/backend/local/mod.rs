//! Ranks that are threads of one process.

mod file;
mod group;
pub(crate) mod postbox;
mod wire;
mod world;

use crate::comm::Context;
use crate::{Comm, Error, Result, Threads};
use group::{Board, LocalGroup};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{rc::Rc, sync::Arc};
use world::World;

/// Each rank is a thread, and a few thousand are all that systems allow.
const MAX_RANKS: usize = 1024;
/// What the main thread of a process usually has.
const STACK_BYTES: usize = 8 << 20;

/// Runs a parallel program on threads, with no MPI.
///
/// These ranks hold a program to the letter of the MPI standard, where real libraries forgive on
/// one machine and hang on another: a standard send is never buffered, and a ready send with no
/// posted receive is an error. A deadlock is reported with who waits for whom, instead of hanging.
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

    /// For tests: also shakes the order of events with delays drawn from `seed`.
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
        let board = Arc::new(Board::new((0..self.ranks).collect()));
        let run_rank = |rank: usize| {
            let (comm, context) = join(&world, &board, rank);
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
}

impl Comm {
    /// One in-process rank on the calling thread, for serial use of parallel code.
    pub fn solo() -> Self {
        join(&Arc::new(World::new(1, None)), &Arc::new(Board::new(vec![0])), 0).0
    }
}

/// Makes the calling thread a rank of `world`.
fn join(world: &Arc<World>, board: &Arc<Board>, rank: usize) -> (Comm, Rc<Context>) {
    let context = Rc::new(Context::new(rank, "in-process".into(), true, world.enter(rank)));
    let group = Rc::new(LocalGroup::new(world.clone(), board.clone(), rank));
    let threads = if board.size() == 1 { Threads::global() } else { Threads::serial() };
    (Comm::root(group, context.clone(), threads), context)
}
