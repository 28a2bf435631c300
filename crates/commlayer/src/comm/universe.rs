//! Starting MPI, or joining a program that has started it.

use super::Context;
use crate::backend::mpi::{MpiGroup, Started, at_finalize, is_finalized, is_main_thread, library};
use crate::{Comm, Error, Launch, Monitor, Result, Threads};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

thread_local! {
    /// Never dropped, because MPI may still be using the memory of its plans.
    static CONTEXT: OnceCell<ManuallyDrop<Rc<Context>>> = const { OnceCell::new() };
}

/// What a process asks MPI to allow its threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadSupport {
    /// There are no other threads.
    Single,
    /// Only the main thread calls MPI, and other threads compute. This is enough for everything
    /// except threaded puts.
    #[default]
    Funneled,
    /// Any thread calls MPI, one at a time.
    Serialized,
    /// Several threads may call MPI at once. This slows down every call, and some libraries then
    /// cannot create windows.
    Multiple,
}

/// MPI, started by this crate. Dropping it frees all plans and finalizes MPI, which is collective.
///
/// A rank that leaves early does not hang the job. If its thread is panicking, the job ends at
/// once. If the other ranks do not arrive within two seconds, the drop returns, and MPI is
/// finalized when the process exits. `main` can therefore print its error, and its exit status ends
/// the job.
pub struct Universe {
    world: Comm,
    _mpi: Started,
}

impl Universe {
    /// Collective over the job, once in a process.
    ///
    /// Fails if the job was started by another MPI library's launcher, which would otherwise run
    /// every process as a separate job of one rank.
    pub fn init(threads: ThreadSupport) -> Result<Self> {
        let launch = Launch::detect();
        if launch.is_none() && crate::launch::is_in_slurm_shell() {
            crate::backend::mpi::leave_slurm_step();
        }
        let (mpi, _) = mpi::initialize_with_threading(match threads {
            ThreadSupport::Single => Threading::Single,
            ThreadSupport::Funneled => Threading::Funneled,
            ThreadSupport::Serialized => Threading::Serialized,
            ThreadSupport::Multiple => Threading::Multiple,
        })
        .ok_or_else(|| {
            Error::Invalid(
                "MPI has been started already; use `Comm::adopt` on its communicator".into(),
            )
        })?;
        let (world, started) = (mpi.world(), Started::new(mpi));
        if let Some(launch) = launch {
            launch.check(world.size() as usize, &library())?;
        }
        Ok(Self { world: Comm::adopt(&world)?, _mpi: started })
    }

    /// All ranks of the job. Not collective.
    pub fn world(&self) -> Comm {
        self.world.clone()
    }

    /// The thread support that MPI provides, which may be less than was requested. Not collective.
    pub fn thread_support(&self) -> ThreadSupport {
        match mpi::environment::threading_support() {
            Threading::Single => ThreadSupport::Single,
            Threading::Funneled => ThreadSupport::Funneled,
            Threading::Serialized => ThreadSupport::Serialized,
            Threading::Multiple => ThreadSupport::Multiple,
        }
    }
}

impl std::fmt::Debug for Universe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Universe").field(&self.world).finish()
    }
}

impl Comm {
    /// Collective over `communicator`. Works on a duplicate of it, and leaves the caller's start-up,
    /// error handler and messages alone.
    ///
    /// The caller also stays in control of how the job ends: its exit statuses, its signal handlers
    /// and its `MPI_Finalize`. That call frees all plans, and later calls return
    /// [`Error::Finalized`]. As in any MPI program, a rank that fails while the others may wait for
    /// it must abort the job, which [`Comm::abort`] does.
    pub fn adopt(communicator: &impl Communicator) -> Result<Self> {
        if is_finalized() || mpi::is_finalized() {
            return Err(Error::Finalized);
        }
        let threading = mpi::environment::threading_support();
        if !is_main_thread()? && threading != Threading::Multiple {
            let cause = "only the thread that started MPI may use it; adopt there, or start MPI \
                         with `Threading::Multiple`";
            return Err(Error::Invalid(cause.into()));
        }
        let group = Rc::new(MpiGroup::adopt(communicator)?);
        let context = context(threading != Threading::Single)?;
        let threads = if context.allows_threads { Threads::global() } else { Threads::serial() };
        let comm = Self::root(group, Default::default(), context, threads).on_mpi().register()?;
        comm.collect()?;
        Ok(comm)
    }

    fn on_mpi(self) -> Self {
        Self { is_mpi: true, ..self }
    }
}

/// This thread's context. Making it arranges for its plans to be closed when MPI ends.
fn context(allows_threads: bool) -> Result<Rc<Context>> {
    if let Some(context) = CONTEXT.with(|context| context.get().map(|context| Rc::clone(context))) {
        return Ok(context);
    }
    let world = SimpleCommunicator::world();
    let job = [world.rank() as usize, world.size() as usize];
    let context = Rc::new(Context::new(job, library(), allows_threads, Monitor::new(job[0])));
    at_finalize(context.registry.clone(), context.monitor.clone())?;
    CONTEXT.with(|slot| _ = slot.set(ManuallyDrop::new(context.clone())));
    Ok(context)
}
