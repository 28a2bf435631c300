//! Every call into the OpenSHMEM library, which is that of Open MPI.
//!
//! OpenSHMEM starts and allocates only on all ranks of the job at once. So it is started when first
//! needed, and takes one large arena then. Windows on any ranks get their memory from that arena,
//! each rank for itself.

mod arena;
mod library;
mod window;

pub(crate) use window::ShmemWindow;

use crate::memory::Block;
use crate::{Error, Result};
use arena::Arena;
use library::{Library, check_end_is_exported, keep_ucx_loaded};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The arena is the largest power of two, up to this, that the symmetric heap has room for.
const LARGEST_ARENA: usize = 1 << 40;

/// Whether this crate has started the library, and so must end it.
static IS_OURS: AtomicBool = AtomicBool::new(false);

/// `Some` while the library runs.
fn arena() -> MutexGuard<'static, Option<Arena>> {
    static ARENA: Mutex<Option<Arena>> = Mutex::new(None);
    ARENA.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn is_started() -> bool {
    arena().is_some()
}

/// Fails unless this rank could start the library. Not collective.
pub(crate) fn check() -> Result<()> {
    if !super::mpi::is_main_thread()? {
        return Err(Error::Unavailable(
            "only the thread that started MPI may use OpenSHMEM".into(),
        ));
    }
    check_end_is_exported()?;
    Library::get().map(drop)
}

/// Collective over the job, in which this is rank `job_rank`. MPI must be running.
pub(crate) fn start(job_rank: usize) -> Result<()> {
    let library = check().and_then(|()| Library::get())?;
    // SAFETY: all ranks start the library, on the main thread, and ask for the same sizes. The
    // memory is a fresh mapping, which lasts until `finalize`.
    let (memory, pe) = unsafe {
        IS_OURS.store(library.start()?, Ordering::Relaxed);
        let mut sizes = (0..30).map(|halvings| LARGEST_ARENA >> halvings);
        let allocate = |bytes| {
            let start = (library.align)(arena::ALIGNMENT, bytes);
            (!start.is_null()).then(|| Block::foreign(start.cast(), bytes))
        };
        (sizes.find_map(allocate).map_or_else(|| Block::new(0), Ok), (library.my_pe)())
    };
    keep_ucx_loaded();
    *arena() = Some(Arena::new(memory?));
    assert_eq!(pe as usize, job_rank, "Open MPI numbers its PEs as it does its ranks");
    Ok(())
}

/// Collective over the job. Ends the library if this crate has started it.
///
/// # Safety
/// Neither the library nor the memory of a window may be used again.
pub(super) unsafe fn finalize() {
    arena().take();
    if IS_OURS.swap(false, Ordering::Relaxed)
        && let Ok(library) = Library::get()
    {
        // SAFETY: the caller makes the same promise.
        unsafe { library.end() };
    }
}
