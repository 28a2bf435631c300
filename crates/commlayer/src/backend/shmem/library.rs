//! Loads the OpenSHMEM library when it is first needed. Open MPI's is not fit for every linker, since
//! it leaves out some of its own dependencies; and a run that never uses it should not pay for it.

use crate::{Error, Result};
use libc::{dlopen, dlsym};
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

/// `SHMEM_CMP_GE` in Open MPI's header.
pub(super) const AT_LEAST: c_int = 5;

unsafe extern "C" {
    /// The linker puts this at the end of the program's static data.
    static _end: u8;
}

/// Fails unless libraries that are loaded later can see the program's `_end`.
///
/// As it starts, Open MPI's library offers all writable memory below `_end` to the other ranks, and
/// expects as many pieces from each. With its own `_end`, that takes in the heap, and ranks whose
/// heaps differ crash.
pub(super) fn check_end_is_exported() -> Result<()> {
    // SAFETY: the name ends in NUL, and the null handle stands for the whole program.
    let seen = unsafe { dlsym(std::ptr::null_mut(), c"_end".as_ptr()) };
    if seen.addr() == (&raw const _end).addr() {
        return Ok(());
    }
    Err(Error::Unavailable(
        "OpenSHMEM must see where this program's data ends; have its build script print \
         `cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=_end`"
            .into(),
    ))
}

/// Each public field is the function `shmem_` followed by its name.
///
/// The library is started and ended by Open MPI's inner functions. `shmem_init` would register a
/// collective exit handler, so that `exit(1)` on one rank hangs the job, and `shmem_finalize` would
/// finalize MPI too.
pub(super) struct Library {
    init: unsafe extern "C" fn(c_int, *mut *mut c_char, c_int, *mut c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
    is_running: &'static AtomicBool,
    /// While this is not zero, `finalize` leaves MPI running, and SIGUSR1 does not end the process.
    is_exiting: &'static AtomicI32,
    pub my_pe: unsafe extern "C" fn() -> c_int,
    pub align: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    pub putmem_nbi: unsafe extern "C" fn(*mut c_void, *const c_void, usize, c_int),
    pub getmem_nbi: unsafe extern "C" fn(*mut c_void, *const c_void, usize, c_int),
    pub long_atomic_inc: unsafe extern "C" fn(*mut c_long, c_int),
    pub long_test: unsafe extern "C" fn(*mut c_long, c_int, c_long) -> c_int,
    pub fence: unsafe extern "C" fn(),
    pub quiet: unsafe extern "C" fn(),
}

impl Library {
    /// Not collective.
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        let mpi = crate::backend::mpi::library();
        let library = LIBRARY.get_or_init(|| mpi.starts_with("Open MPI").then(Self::load)?);
        library.as_ref().ok_or_else(|| {
            Error::Unavailable(format!(
                "OpenSHMEM needs Open MPI's liboshmem.so.40 on the library path, and {mpi} has none \
                 there; install it, or choose rma:signal or rma:get"
            ))
        })
    }

    /// Collective over the job. Starts the library and keeps the program's signal handlers.
    /// Returns false if the program has started the library already, and so will end it.
    ///
    /// # Safety
    /// MPI must be running, and this must be its main thread.
    pub unsafe fn start(&self) -> Result<bool> {
        if self.is_running.load(Ordering::Relaxed) {
            return Ok(false);
        }
        self.is_exiting.store(1, Ordering::Relaxed);
        // SAFETY: a zeroed `sigaction` is valid, and each handler is put back as it was read. The
        // caller vouches for MPI, and 0 asks for no support of threads.
        let code = unsafe {
            let handlers = [libc::SIGUSR1, libc::SIGTERM].map(|signal| {
                let mut handler = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut handler);
                (signal, handler)
            });
            let code = (self.init)(0, std::ptr::null_mut(), 0, &mut 0);
            for (signal, handler) in &handlers {
                libc::sigaction(*signal, handler, std::ptr::null_mut());
            }
            code
        };
        match code {
            0 => Ok(true),
            _ => Err(Error::Unavailable(format!(
                "OpenSHMEM failed to start, with code {code}; choose rma:signal or rma:get"
            ))),
        }
    }

    /// Collective over the job. Ends the library, and leaves MPI running.
    ///
    /// # Safety
    /// [`Self::start`] must have returned true, and the library must not be used again.
    pub unsafe fn end(&self) {
        // SAFETY: the caller makes the same promise.
        unsafe { (self.finalize)() };
    }

    fn load() -> Option<Self> {
        // SAFETY: the names end in NUL, and the fields have the types in Open MPI's headers.
        unsafe {
            let handle = dlopen(c"liboshmem.so.40".as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
            let handle = Some(handle).filter(|handle| !handle.is_null())?;
            Some(Self {
                init: symbol(handle, c"oshmem_shmem_init")?,
                finalize: symbol(handle, c"oshmem_shmem_finalize")?,
                is_running: symbol(handle, c"oshmem_shmem_initialized")?,
                is_exiting: symbol(handle, c"oshmem_shmem_inglobalexit")?,
                my_pe: symbol(handle, c"shmem_my_pe")?,
                align: symbol(handle, c"shmem_align")?,
                putmem_nbi: symbol(handle, c"shmem_putmem_nbi")?,
                getmem_nbi: symbol(handle, c"shmem_getmem_nbi")?,
                long_atomic_inc: symbol(handle, c"shmem_long_atomic_inc")?,
                long_test: symbol(handle, c"shmem_long_test")?,
                fence: symbol(handle, c"shmem_fence")?,
                quiet: symbol(handle, c"shmem_quiet")?,
            })
        }
    }
}

/// # Safety
/// The handle must be open, and `F` the type of a pointer to the symbol of that name.
unsafe fn symbol<F>(handle: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller makes the same promise.
    unsafe {
        let address = dlsym(handle, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// Open MPI 4 unloads its UCX modules at the end while their memory hooks are still in place, and
/// then crashes. Opening them once more keeps them.
pub(super) fn keep_ucx_loaded() {
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let paths = mappings.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    for path in paths.filter(|path| path.contains("ucx") && path.contains(".so")) {
        // SAFETY: the name ends in NUL, and nothing new is loaded, so no code runs.
        _ = CString::new(path)
            .map(|path| unsafe { dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) });
    }
}
