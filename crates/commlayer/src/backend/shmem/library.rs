//! Loads the OpenSHMEM library when it is first needed. Open MPI's is not fit for every linker, since
//! it leaves out some of its own dependencies; and a run that never uses it should not pay for it.

use crate::{Error, Result};
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::sync::OnceLock;

/// `SHMEM_CMP_GE` in Open MPI's header.
pub(super) const AT_LEAST: c_int = 5;

/// `RTLD_LAZY | RTLD_GLOBAL` on Linux, the only system for which Open MPI builds the library.
const SHARED_WITH_MODULES: c_int = 0x101;
/// `RTLD_LAZY | RTLD_NOLOAD`.
const ONLY_IF_LOADED: c_int = 0x5;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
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

/// Each field is the function `shmem_` followed by its name.
pub(super) struct Library {
    pub init: unsafe extern "C" fn(),
    pub finalize: unsafe extern "C" fn(),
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

    fn load() -> Option<Self> {
        // SAFETY: the names end in NUL, and the fields have the types that the standard gives.
        unsafe {
            let handle = dlopen(c"liboshmem.so.40".as_ptr(), SHARED_WITH_MODULES);
            let handle = Some(handle).filter(|handle| !handle.is_null())?;
            Some(Self {
                init: function(handle, c"shmem_init")?,
                finalize: function(handle, c"shmem_finalize")?,
                my_pe: function(handle, c"shmem_my_pe")?,
                align: function(handle, c"shmem_align")?,
                putmem_nbi: function(handle, c"shmem_putmem_nbi")?,
                getmem_nbi: function(handle, c"shmem_getmem_nbi")?,
                long_atomic_inc: function(handle, c"shmem_long_atomic_inc")?,
                long_test: function(handle, c"shmem_long_test")?,
                fence: function(handle, c"shmem_fence")?,
                quiet: function(handle, c"shmem_quiet")?,
            })
        }
    }
}

/// # Safety
/// The handle must be open, and `F` the type of a pointer to the function of that name.
unsafe fn function<F>(handle: *mut c_void, name: &CStr) -> Option<F> {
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
        _ = CString::new(path).map(|path| unsafe { dlopen(path.as_ptr(), ONLY_IF_LOADED) });
    }
}
