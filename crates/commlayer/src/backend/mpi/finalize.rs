//! Ending MPI, for a host program that started it and for a `Universe`.
//!
//! MPI deletes the attributes of `MPI_COMM_SELF` first when it is finalized. A callback on such an
//! attribute frees all plans, so a host finalizes MPI in its own way and notices nothing.
//!
//! A `Universe` needs more. A `main` that returns an error drops the `Universe` first, and prints
//! the error afterwards. Finalizing would wait for the other ranks, which may be waiting for this
//! one. So if they do not arrive soon, the drop returns, and goes on when the process exits and its
//! status is known: a failure aborts the job, and a success waits.

use crate::Result;
use crate::backend::Group;
use crate::monitor::{Cause, Monitor};
use mpi::ffi::{self, MPI_Comm, MPI_Request, RSMPI_UINT8_T as BYTE};
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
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
        // After an error, messages may still be arriving in memory that MPI is about to unmap.
        let Ok(closed) = self.monitor.during(Cause::Shutdown, 0, close) else {
            abort(PANIC_STATUS)
        };
        self.is_closed.set(closed);
        closed
    }
}

fn abort(status: c_int) -> ! {
    // SAFETY: the library has not been finalized yet.
    unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, status) };
    _exit(status)
}

/// MPI, as this crate has started it. Dropping this value ends MPI.
pub(crate) struct Started(());

impl Started {
    /// Takes the duty to finalize MPI over from the bindings.
    pub fn new(universe: mpi::environment::Universe) -> Self {
        std::mem::forget(universe);
        Self(())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if std::thread::panicking() {
            abort(PANIC_STATUS);
        }
        if let Some(shutdown) = SHUTDOWN.take() {
            let is_closed = shutdown.close(PATIENCE);
            FINALIZED.store(true, Ordering::Relaxed);
            if !is_closed || OPEN_WINDOWS.load(Ordering::Relaxed) > 0 {
                _ = END_OF_THREAD.try_with(|_| ());
                PUT_OFF.store(std::ptr::from_ref(shutdown).cast_mut(), Ordering::Release);
                return call_at_exit();
            }
        }
        // SAFETY: there is one `Started` in a process, and all our handles are closed.
        unsafe { ffi::MPI_Finalize() };
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn call_at_exit() {
    unsafe extern "C" {
        safe fn on_exit(call: extern "C" fn(c_int, usize), argument: usize) -> c_int;
    }
    extern "C" fn call(status: c_int, _: usize) {
        finish(status);
    }
    on_exit(call, 0);
}

/// Other C libraries do not tell the exit status, so there a rank prints its error and then waits.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn call_at_exit() {
    unsafe extern "C" {
        safe fn atexit(call: extern "C" fn()) -> c_int;
    }
    extern "C" fn call() {
        finish(0);
    }
    atexit(call);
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
    unsafe { ffi::MPI_Finalize() };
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

/// The library calls this first when it is finalized, while all of MPI still works.
extern "C" fn on_delete(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if let Some(shutdown) = SHUTDOWN.take() {
        shutdown.close(Duration::MAX);
    }
    // SAFETY: every window looks at `FINALIZED` before it is used.
    #[cfg(feature = "shmem")]
    unsafe {
        crate::backend::shmem::finalize();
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
