//! Starting MPI, joining a program that has started it, and cleaning up when it ends.

use super::MpiGroup;
use crate::comm::Context;
use crate::monitor::Cause;
use crate::{Comm, Error, Launch, Monitor, Result, Threads};
use mpi::traits::Communicator;
use mpi::{Threading, ffi};
use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The exit status of a Rust program that panics.
const PANIC_STATUS: c_int = 101;

static FINALIZED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Never dropped, because MPI may still be using the memory of its plans.
    static CONTEXT: OnceCell<ManuallyDrop<Rc<Context>>> = const { OnceCell::new() };
}

#[inline]
pub(crate) fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Relaxed)
}

/// What a process asks MPI to allow its threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadSupport {
    /// There are no other threads.
    Single,
    /// Other threads compute, and only the first calls MPI. Enough for all but threaded puts.
    #[default]
    Funneled,
    /// Any thread calls MPI, one at a time.
    Serialized,
    /// Threads call MPI at once. It makes every call dearer, and some libraries then give no windows.
    Multiple,
}

/// MPI, started by this crate. Dropping it frees all plans and finalizes MPI, which is collective;
/// if the thread is panicking, it ends the whole job instead.
pub struct Universe {
    world: Comm,
    mpi: mpi::environment::Universe,
}

impl Universe {
    /// Collective over the job, once in a process.
    ///
    /// Fails if the job was started by another MPI library's launcher, which would otherwise run
    /// every process as a separate job of one rank.
    pub fn init(threads: ThreadSupport) -> Result<Self> {
        let launch = Launch::detect();
        if launch.is_none() && crate::launch::is_in_slurm_shell() {
            leave_slurm_step();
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
        if let Some(launch) = launch {
            launch.check(mpi.world().size() as usize, &library())?;
        }
        Ok(Self { world: Comm::adopt(&mpi.world())?, mpi })
    }

    /// All ranks of the job. Not collective.
    pub fn world(&self) -> Comm {
        self.world.clone()
    }

    /// What MPI has granted, which may be less than was asked for. Not collective.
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

impl Drop for Universe {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.mpi.world().abort(PANIC_STATUS);
        }
    }
}

impl Comm {
    /// Collective over `communicator`. Works on a duplicate of it, and leaves the caller's start-up,
    /// error handler and messages alone.
    ///
    /// When the caller finalizes MPI, all plans are freed and later calls return
    /// [`Error::Finalized`]. If that happens in a panic, or an exchange that was left in flight
    /// cannot be finished, the whole job ends with status 101 instead of hanging.
    pub fn adopt(communicator: &impl Communicator) -> Result<Self> {
        if mpi::is_finalized() {
            return Err(Error::Finalized);
        }
        let (raw, threading) = (communicator.as_raw(), mpi::environment::threading_support());
        let (mut is_main, mut is_inter) = (0, 0);
        // SAFETY: MPI is running, and the caller's communicator is valid.
        unsafe {
            call!(MPI_Is_thread_main(&mut is_main))?;
            if is_main == 0 && threading != Threading::Multiple {
                let cause = "only the thread that started MPI may use it; adopt there, or start MPI \
                             with `Threading::Multiple`";
                return Err(Error::Invalid(cause.into()));
            }
            call!(MPI_Comm_test_inter(raw, &mut is_inter))?;
        }
        if is_inter != 0 {
            return Err(Error::Invalid("cannot adopt an intercommunicator; merge it first".into()));
        }
        let context = context(threading != Threading::Single, is_main != 0)?;
        let threads = if context.allows_threads { Threads::global() } else { Threads::serial() };
        let comm = Self::register(Rc::new(MpiGroup::duplicate(raw)?), context, threads, true)?;
        comm.collect()?;
        Ok(comm)
    }
}

/// Hides the job step of `srun --pty`, whose other tasks MPI would otherwise try to join.
fn leave_slurm_step() {
    let prefixes = ["PMI_", "PMIX_", "SLURM_STEP"];
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            // SAFETY: Starting MPI, which comes next, changes the environment too, so C code on
            // other threads must not be reading it now in any case. Rust's own reads take a lock.
            unsafe { std::env::remove_var(name) };
        }
    }
}

pub(crate) fn library() -> String {
    let version = mpi::environment::library_version().unwrap_or_default();
    let name = version.split(['\n', ',', '\0']).next().unwrap_or_default();
    name.replace("Version:", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// This thread's context. Making it arranges for [`at_finalize`] to be called.
fn context(allows_threads: bool, is_main: bool) -> Result<Rc<Context>> {
    if let Some(context) = CONTEXT.with(|context| context.get().map(|context| Rc::clone(context))) {
        return Ok(context);
    }
    let (mut key, mut rank) = (0, 0);
    let hook = if is_main { at_finalize } else { note_finalize };
    // SAFETY: MPI is running. Deleting the attributes of `MPI_COMM_SELF` is the first thing that
    // `MPI_Finalize` does, and the hooks read none of their arguments.
    unsafe {
        call!(MPI_Comm_create_keyval(
            Some(never_copy),
            Some(hook),
            &mut key,
            std::ptr::null_mut()
        ))?;
        call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut()))?;
        call!(MPI_Comm_free_keyval(&mut key))?;
        call!(MPI_Comm_rank(ffi::RSMPI_COMM_WORLD, &mut rank))?;
    }
    let rank = rank as usize;
    let context = Rc::new(Context::new(rank, library(), allows_threads, Monitor::new(rank)));
    CONTEXT.with(|slot| _ = slot.set(ManuallyDrop::new(context.clone())));
    Ok(context)
}

unsafe extern "C" fn never_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a valid place for the answer.
    unsafe { *copied = 0 };
    ffi::MPI_SUCCESS as c_int
}

/// For the contexts of other threads, whose handles are left to MPI.
extern "C" fn note_finalize(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    FINALIZED.store(true, Ordering::Relaxed);
    ffi::MPI_SUCCESS as c_int
}

extern "C" fn at_finalize(own: ffi::MPI_Comm, key: c_int, a: *mut c_void, b: *mut c_void) -> c_int {
    let shut_down = |context: &ManuallyDrop<Rc<Context>>| {
        context.monitor.during(Cause::Shutdown, 0, || context.registry.shut_down())
    };
    if std::thread::panicking() || CONTEXT.with(|c| c.get().map_or(Ok(()), shut_down)).is_err() {
        // SAFETY: MPI is still running. The other ranks would wait for this one for ever.
        unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, PANIC_STATUS) };
    }
    note_finalize(own, key, a, b)
}
