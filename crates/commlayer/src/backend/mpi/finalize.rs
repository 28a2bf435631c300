//! Ending MPI, without hanging when one rank leaves early.
//!
//! A `main` that returns an error finalizes MPI on its way out, and prints the error afterwards.
//! Finalizing waits for the other ranks, which may be waiting for this one. So this module takes
//! the place of `MPI_Finalize`, as MPI's profiling interface allows. If the other ranks arrive
//! soon, it frees all plans and calls the library's function. If not, it returns, and goes on when
//! the process exits and its status is known: a failure aborts the job, and a success waits.

use crate::Result;
use crate::backend::Group;
use crate::monitor::{Cause, Monitor};
use mpi::ffi::{self, MPI_Comm, MPI_Request, RSMPI_UINT8_T as BYTE};
use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The exit status of a Rust program that panics.
const PANIC_STATUS: c_int = 101;
/// How long a rank waits for the others before it puts finalizing off.
const PATIENCE: Duration = Duration::from_secs(2);
/// A rank that has waited this long sleeps as long between its polls.
const NAP: Duration = Duration::from_millis(1);
/// No other message on a group's own communicator has this tag.
const ARRIVAL_TAG: c_int = 32_000;
const SUCCESS: c_int = ffi::MPI_SUCCESS as c_int;

static FINALIZED: AtomicBool = AtomicBool::new(false);
/// Finalizing unmaps windows, so it is put off while one may still be lent to someone.
pub(crate) static OPEN_WINDOWS: AtomicUsize = AtomicUsize::new(0);
/// What is left to do at exit.
static PUT_OFF: AtomicPtr<Shutdown> = AtomicPtr::new(null_mut());
/// Whether the thread that put finalizing off has ended, so that another may finish its work.
static THREAD_ENDED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set on the thread that started MPI.
    static SHUTDOWN: Cell<Option<&'static Shutdown>> = const { Cell::new(None) };
    static END_OF_THREAD: EndOfThread = const { EndOfThread };
}

unsafe extern "C" {
    fn PMPI_Finalize() -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    safe fn pthread_self() -> usize;
    safe fn _exit(status: c_int) -> !;
}

/// What must be done before MPI ends.
pub(crate) trait Cleanup {
    /// All live groups of this rank, in an order on which their members agree.
    fn groups(&self) -> Vec<Rc<dyn Group>>;

    /// Collective over those groups. Closes every plan and frees every group.
    ///
    /// # Safety
    /// No group may be used again.
    unsafe fn close_all(&self) -> Result<()>;
}

struct Shutdown {
    cleanup: Rc<dyn Cleanup>,
    monitor: Monitor,
    thread: usize,
    barrier: RefCell<Option<Barrier>>,
    is_closed: Cell<bool>,
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        THREAD_ENDED.store(true, Ordering::Release);
    }
}

/// Whether the program has finalized MPI, even if the library's own call has been put off.
#[inline]
pub(crate) fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Relaxed)
}

/// Ends this process from any thread. The launcher then ends the other ranks.
pub(crate) fn end_process() -> ! {
    _exit(1)
}

/// Has `cleanup` run when MPI is finalized, if this is the thread that started MPI. The handles of
/// other threads are left to MPI. Call this once on a thread, while MPI is running.
pub(crate) fn at_finalize(cleanup: Rc<dyn Cleanup>, monitor: Monitor) -> Result<()> {
    if super::is_main_thread()? {
        let (barrier, is_closed) = Default::default();
        let shutdown = Shutdown { cleanup, monitor, thread: pthread_self(), barrier, is_closed };
        SHUTDOWN.set(Some(Box::leak(Box::new(shutdown))));
    }
    let mut key = 0;
    // SAFETY: MPI is running, and the callbacks have the types that it asks for.
    unsafe {
        call!(MPI_Comm_create_keyval(Some(never_copy), Some(on_delete), &mut key, null_mut()))?;
        call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut()))?;
        call!(MPI_Comm_free_keyval(&mut key))
    }
}

impl Shutdown {
    /// Waits for the other ranks and closes everything. Returns false if `patience` runs out first.
    fn close(&self, patience: Duration) -> bool {
        if self.is_closed.get() {
            return true;
        }
        let close = || -> Result<bool> {
            let mut barrier = self.barrier.borrow_mut();
            let barrier = barrier.get_or_insert_with(|| Barrier::new(&self.cleanup.groups()));
            if !barrier.wait(patience)? {
                return Ok(false);
            }
            // SAFETY: every caller sets `FINALIZED` next, which all users of a group look at.
            unsafe { self.cleanup.close_all() }.map(|()| true)
        };
        if !std::thread::panicking()
            && let Ok(closed) = self.monitor.during(Cause::Shutdown, 0, close)
        {
            self.is_closed.set(closed);
            return closed;
        }
        abort(PANIC_STATUS)
    }
}

fn abort(status: c_int) -> ! {
    // SAFETY: the library has not been finalized yet.
    unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, status) };
    _exit(status)
}

/// # Safety
/// As for MPI's own function.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Finalize() -> c_int {
    if let Some(shutdown) = SHUTDOWN.take() {
        let is_closed = shutdown.close(PATIENCE);
        FINALIZED.store(true, Ordering::Relaxed);
        if !is_closed || OPEN_WINDOWS.load(Ordering::Relaxed) > 0 {
            _ = END_OF_THREAD.try_with(|_| ());
            PUT_OFF.store(std::ptr::from_ref(shutdown).cast_mut(), Ordering::Release);
            return call_at_exit();
        }
    }
    // SAFETY: the caller makes the same promise.
    unsafe { finalize_library() }
}

/// Calls the next `MPI_Finalize` in line, which is a profiler's if one has been loaded.
///
/// # Safety
/// MPI must be running, and not be used again.
unsafe fn finalize_library() -> c_int {
    #[cfg(feature = "shmem")]
    {
        // SAFETY: the caller makes the same promise.
        unsafe { crate::backend::shmem::finalize() };
        if mpi::is_finalized() {
            return SUCCESS;
        }
    }
    let rtld_next = std::ptr::without_provenance_mut(usize::MAX);
    // SAFETY: the name ends in NUL, and a function of that name has this type.
    unsafe {
        let next: Option<unsafe extern "C" fn() -> c_int> =
            std::mem::transmute(dlsym(rtld_next, c"MPI_Finalize".as_ptr()));
        next.unwrap_or(PMPI_Finalize)()
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn call_at_exit() -> c_int {
    unsafe extern "C" {
        safe fn on_exit(call: extern "C" fn(c_int, usize), argument: usize) -> c_int;
    }
    extern "C" fn call(status: c_int, _: usize) {
        finish(status);
    }
    on_exit(call, 0)
}

/// Other C libraries do not tell the exit status, so there a rank prints its error and then waits.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn call_at_exit() -> c_int {
    unsafe extern "C" {
        safe fn atexit(call: extern "C" fn()) -> c_int;
    }
    extern "C" fn call() {
        finish(0);
    }
    atexit(call)
}

/// Does what was put off, while the process exits with `status`.
fn finish(status: c_int) {
    // SAFETY: the pointer is to a leaked value. All of it but `thread`, which never changes, is used
    // only on its own thread or after that has ended.
    let Some(shutdown) = (unsafe { PUT_OFF.swap(null_mut(), Ordering::Acquire).as_ref() }) else {
        return;
    };
    let is_ours = shutdown.thread == pthread_self() || THREAD_ENDED.load(Ordering::Acquire);
    if !is_ours || (status != 0 && !shutdown.is_closed.get()) {
        abort(status);
    }
    // Closing a plan uses MPI once more.
    FINALIZED.store(false, Ordering::Relaxed);
    shutdown.close(Duration::MAX);
    FINALIZED.store(true, Ordering::Relaxed);
    // SAFETY: the program asked for this, and has not used MPI since.
    unsafe { finalize_library() };
}

unsafe extern "C" fn never_copy(
    _: MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a valid place for the answer.
    unsafe { *copied = 0 };
    SUCCESS
}

/// The library calls this first when it is finalized. That covers a host, such as a Fortran
/// program, whose call does not go through our function.
extern "C" fn on_delete(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if let Some(shutdown) = SHUTDOWN.take() {
        shutdown.close(Duration::MAX);
    }
    FINALIZED.store(true, Ordering::Relaxed);
    SUCCESS
}

/// A dissemination barrier on each of several groups, which can be left and taken up again. It is
/// made of messages, since a collective call could match one that another rank is still in.
struct Barrier {
    /// The communicator, the target and the source of each step that is left, last step first.
    steps: Vec<(MPI_Comm, c_int, c_int)>,
    in_flight: Option<[MPI_Request; 2]>,
}

impl Barrier {
    fn new(groups: &[Rc<dyn Group>]) -> Self {
        let mut steps = Vec::new();
        for group in groups.iter().filter_map(|group| group.clone().as_mpi()) {
            let (rank, size) = (group.rank(), group.size());
            for distance in (0..usize::BITS).map(|bit| 1 << bit).take_while(|&d| d < size) {
                let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
                steps.push((group.raw, to as c_int, from as c_int));
            }
        }
        steps.reverse();
        Self { steps, in_flight: None }
    }

    /// Whether all ranks have arrived within `patience`.
    fn wait(&mut self, patience: Duration) -> Result<bool> {
        let begun = Instant::now();
        while !self.poll()? {
            match begun.elapsed() {
                waited if waited > patience => return Ok(false),
                waited if waited > NAP => std::thread::sleep(NAP),
                _ => std::thread::yield_now(),
            }
        }
        Ok(true)
    }

    fn poll(&mut self) -> Result<bool> {
        while let Some(&(comm, to, from)) = self.steps.last() {
            let mut done = 0;
            // SAFETY: the groups are freed only after the barrier, and the messages are empty.
            unsafe {
                let mut requests = self.in_flight.unwrap_or([ffi::RSMPI_REQUEST_NULL; 2]);
                if self.in_flight.is_none() {
                    let [receive, send] = &mut requests;
                    call!(MPI_Irecv(null_mut(), 0, BYTE, from, ARRIVAL_TAG, comm, receive))?;
                    call!(MPI_Isend(null_mut(), 0, BYTE, to, ARRIVAL_TAG, comm, send))?;
                }
                let ignored = ffi::RSMPI_STATUSES_IGNORE;
                call!(MPI_Testall(2, requests.as_mut_ptr(), &mut done, ignored))?;
                self.in_flight = (done == 0).then_some(requests);
            }
            if done == 0 {
                return Ok(false);
            }
            self.steps.pop();
        }
        Ok(true)
    }
}
