//! A group of ranks.

mod control;
mod file;
mod in_process;
mod nodes;
mod process_grid;
mod refusal;
#[allow(unsafe_code)]
mod registry;
mod shmem;
mod toolkit;
mod tuning;
#[cfg(feature = "mpi")]
mod universe;

pub use file::ParallelFile;
pub use in_process::InProcess;
pub use nodes::{Nodes, Placement};
pub use process_grid::{Mapping, ProcessGrid, Shape};
pub(crate) use registry::{Registry, Resource};
pub use toolkit::Waiter;
pub use tuning::Tuning;
#[cfg(feature = "mpi")]
pub use universe::{ThreadSupport, Universe};

use crate::backend::Group;
use crate::monitor::Cause;
use crate::{Error, Monitor, Profiler, Result, Threads};
use std::{fmt, rc::Rc, sync::Arc};

/// What all the communicators of one rank have in common.
pub(crate) struct Context {
    /// This rank's number in the whole job.
    pub job_rank: usize,
    pub job_size: usize,
    pub library: String,
    /// Whether MPI was started so that the process may have other threads.
    pub allows_threads: bool,
    pub registry: Rc<Registry>,
    pub profiler: Profiler,
    pub monitor: Monitor,
}

impl Context {
    pub fn new(
        [job_rank, job_size]: [usize; 2],
        library: String,
        allows_threads: bool,
        monitor: Monitor,
    ) -> Self {
        let (registry, profiler) = Default::default();
        Self { job_rank, job_size, library, allows_threads, registry, profiler, monitor }
    }
}

/// A group of ranks: MPI processes, or threads of this process.
///
/// A *collective* call must be made by every rank of the group, and all ranks must make their
/// collective calls in the same order. Methods that are not marked as collective are local. Clones
/// are the same communicator. Dropping one never communicates; see [`Self::collect`].
#[derive(Clone)]
pub struct Comm {
    group: Rc<dyn Group>,
    context: Rc<Context>,
    /// By rank: its number in the whole job, for messages.
    job_ranks: Arc<[usize]>,
    threads: Threads,
    tuning: Rc<Tuning>,
    is_mpi: bool,
    /// How many nodes the job is treated as; 1 leaves the real nodes as they are.
    pretended_nodes: usize,
}

impl Comm {
    /// A communicator that needs no freeing.
    pub(crate) fn root(
        group: Rc<dyn Group>,
        job_ranks: Arc<[usize]>,
        context: Rc<Context>,
        threads: Threads,
    ) -> Self {
        let tuning = Rc::default();
        Self { job_ranks, group, context, threads, tuning, is_mpi: false, pretended_nodes: 1 }
    }

    /// Collective. Takes charge of a new group, which must be freed one day.
    fn register(mut self) -> Result<Self> {
        self.job_ranks = self.all_gather_words([self.context.job_rank])?;
        self.context.registry.add(&self, None)?;
        Ok(self)
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.group.rank()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.job_ranks.len()
    }

    /// Whether the ranks are MPI processes.
    pub fn is_mpi(&self) -> bool {
        self.is_mpi
    }

    /// The MPI library's name and version, or `in-process`.
    pub fn library(&self) -> String {
        self.context.library.clone()
    }

    /// The threads that libraries built on this communicator compute with.
    ///
    /// The default is the caller's rayon pool. Only the calling thread is used if MPI was started
    /// with `MPI_THREAD_SINGLE`, or if several in-process ranks would share that pool.
    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    /// The same communicator with other threads, which its splits inherit.
    pub fn with_threads(&self, threads: Threads) -> Result<Self> {
        if threads.count() > 1 && !self.context.allows_threads {
            return Err(Error::Unavailable(format!(
                "{} threads need MPI_THREAD_FUNNELED, but MPI runs with MPI_THREAD_SINGLE; \
                 start it with `mpi::initialize_with_threading(Threading::Funneled)`",
                threads.count()
            )));
        }
        Ok(Self { threads, ..self.clone() })
    }

    /// This rank's stopwatch and message counter, common to all its communicators.
    #[inline]
    pub fn profiler(&self) -> &Profiler {
        &self.context.profiler
    }

    /// Shows another thread what this rank is blocked on, on any of its communicators.
    pub fn monitor(&self) -> Monitor {
        self.context.monitor.clone()
    }

    /// Collective. Groups the ranks by `color`, numbered in the order of `key` and then of rank.
    pub fn split(&self, color: usize, key: usize) -> Result<Self> {
        self.collect()?;
        // MPI's colours and keys are 32-bit. For larger ones, pass the first rank that has this
        // colour, and the number of smaller keys.
        let mut small = [color, key];
        if self.any(color.max(key) > i32::MAX as usize)? {
            let all = self.all_gather_words(small)?;
            let all = || all.as_chunks::<2>().0.iter();
            small[0] = all().take_while(|&&[other, _]| other != color).count();
            small[1] = all().filter(|&&[_, other]| other < key).count();
        }
        let group = self.collective(|group| group.split(small[0], small[1]))?;
        Self { group, ..self.clone() }.register()
    }

    /// Collective. The same ranks, with messages of their own.
    pub fn duplicate(&self) -> Result<Self> {
        self.split(0, 0)
    }

    /// Collective. Frees each plan and communicator whose ranks all belong to this communicator and
    /// have all dropped it. Planning, splitting and finalizing MPI also do this; call this to get
    /// memory back sooner.
    pub fn collect(&self) -> Result<()> {
        self.context.registry.collect(self)
    }

    /// Ends the whole job from one rank. Under MPI this does not return. In-process, every call that
    /// waits for another rank fails with [`Error::Aborted`] from now on.
    pub fn abort(&self, code: i32) {
        if self.check_alive().is_ok() {
            self.group.abort(code);
        }
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        #[cfg(feature = "mpi")]
        if self.is_mpi && crate::backend::mpi::is_finalized() {
            return Err(Error::Finalized);
        }
        Ok(())
    }

    /// Makes one of the back end's collective calls.
    pub(crate) fn collective<R>(&self, call: impl FnOnce(&dyn Group) -> Result<R>) -> Result<R> {
        self.check_alive()?;
        let result = self.context.monitor.during(Cause::Collective, 0, || call(&*self.group))?;
        // All ranks came, so none is stuck in a call that this one refused.
        self.context.monitor.forget_refusal();
        Ok(result)
    }

    /// Collective. Has `resource` closed once all ranks have dropped their other handles to it.
    pub(crate) fn keep(&self, resource: Rc<dyn Resource>) -> Result<()> {
        self.context.registry.add(self, Some(resource))
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Comm(rank {} of {}, {})", self.rank(), self.size(), self.context.library)
    }
}
