//! Allocating MPI windows, which fails in more ways than MPI admits.

use super::finalize::OPEN_WINDOWS;
use super::{MpiGroup, check_running};
use crate::backend::{Group, SharedMemory};
use crate::memory::{ALIGN, Block};
use crate::{Error, Result};
use mpi::ffi::{self, MPI_Win};
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

/// Where both Open MPI and MPICH keep the windows of a node.
pub(super) const BACKING: &str = "/dev/shm";
/// Left free there, for the library's own segments.
const RESERVE: u64 = 8 << 20;
/// Window memory may be only 8-byte aligned, so this much more is asked for.
const SLACK: usize = 2 * ALIGN;

/// A window, and this rank's aligned, zeroed memory in it.
pub(crate) struct Allocation {
    /// `None` once freed.
    raw: Option<MPI_Win>,
    pub memory: Block,
    /// The displacement of `memory` in the window.
    pub origin: usize,
}

impl Allocation {
    /// Collective. Fails on all ranks or none.
    pub(super) fn new(group: &MpiGroup, bytes: usize, takes_locks: bool) -> Result<Self> {
        group.all_succeed(check_room(group, bytes))?;
        let _alone = super::window_lock::lock_nodes(group)?;
        let (mut base, size) = (std::ptr::null_mut::<c_void>(), (bytes + SLACK) as ffi::MPI_Aint);
        // These let a library use its network's own puts and atomics. Flags are only ever added to,
        // and a flush orders whatever must be ordered.
        let hints = [
            (c"no_locks", if takes_locks { c"false" } else { c"true" }),
            (c"same_disp_unit", c"true"),
            (c"accumulate_ordering", c"none"),
            (c"accumulate_ops", c"same_op"),
        ];
        // SAFETY: the communicator is live, and MPI writes an address and a handle.
        let allocated = with_hints(&hints, |info| unsafe {
            let mut raw = ffi::RSMPI_WIN_NULL;
            call!(MPI_Win_allocate(size, 1, info, group.raw, (&raw mut base).cast(), &mut raw))?;
            Self::prepare(raw, base, bytes)
        });
        group.all_succeed(allocated.map_err(|cause| {
            Error::Unavailable(format!(
                "this MPI gives no window here ({cause}); with Open MPI 4 over TCP, start mpirun with \
                 `--mca osc sm,pt2pt` and keep put-threads at 1; or choose a transport other than rma"
            ))
        }))?.reserve(group)
    }

    /// Collective over one node. The memory of each rank starts on its own page, which lets the
    /// system place it near that rank.
    fn shared(node: &MpiGroup, bytes: usize) -> Result<Self> {
        let (mut base, size) = (std::ptr::null_mut::<c_void>(), (bytes + SLACK) as ffi::MPI_Aint);
        let hints = [(c"alloc_shared_noncontig", c"true"), (c"no_locks", c"true")];
        // SAFETY: the communicator is live, and MPI writes an address and a handle.
        with_hints(&hints, |info| unsafe {
            let (mut raw, address) = (ffi::RSMPI_WIN_NULL, (&raw mut base).cast());
            call!(MPI_Win_allocate_shared(size, 1, info, node.raw, address, &mut raw))?;
            Self::prepare(raw, base, bytes)
        })
    }

    /// Fails unless loads and stores see the same memory as other ranks do, with no call to MPI.
    fn check_unified(&self) -> Result<()> {
        // Open MPI has the name as a macro and MPICH in an enum. Where the bindings have one of these
        // two, the inner import hides its stand-in.
        #[allow(dead_code, non_upper_case_globals, clippy::unnecessary_min_or_max)]
        let unified = {
            const MPI_WIN_UNIFIED: u32 = u32::MAX;
            const MPIR_Win_model_MPI_WIN_UNIFIED: u32 = u32::MAX;
            {
                use ffi::*;
                MPI_WIN_UNIFIED.min(MPIR_Win_model_MPI_WIN_UNIFIED)
            }
        };
        let (mut model, mut found) = (std::ptr::null::<c_int>(), 0);
        // SAFETY: the window is live, and this attribute is the address of an integer.
        let is_separate = unsafe {
            let (key, address) = (ffi::MPI_WIN_MODEL as c_int, (&raw mut model).cast());
            call!(MPI_Win_get_attr(self.raw()?, key, address, &mut found))?;
            found != 0 && unified != u32::MAX && *model as u32 != unified
        };
        match is_separate {
            true => Err(Error::Unavailable("its memory model is separate, not unified".into())),
            false => Ok(()),
        }
    }

    /// Collective. Takes the window's pages and zeroes them, or frees it on all ranks. Another job
    /// may have taken the room since it was checked.
    fn reserve(mut self, group: &MpiGroup) -> Result<Self> {
        // SAFETY: the memory is ours, and no peer touches it before the next collective call.
        let taken = take_pages(&self.memory).map(|()| unsafe { self.memory.bytes_mut().fill(0) });
        if let Err(error) = group.all_succeed(taken) {
            // SAFETY: the memory has not been given to anyone.
            return unsafe { self.free() }.and(Err(error));
        }
        Ok(self)
    }

    /// # Safety
    /// `raw` must be a new window with `bytes + SLACK` bytes of this rank's at `base`.
    unsafe fn prepare(raw: MPI_Win, base: *mut c_void, bytes: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the window and its memory.
        unsafe {
            call!(MPI_Win_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN))?;
            let (origin, memory) = aligned(base, bytes);
            OPEN_WINDOWS.fetch_add(1, Relaxed);
            Ok(Self { raw: Some(raw), memory, origin })
        }
    }

    /// The handle, unless the window has been freed or MPI has been finalized.
    #[inline]
    pub fn raw(&self) -> Result<MPI_Win> {
        check_running()?;
        self.raw.ok_or_else(|| Error::Invalid("a window was used after it was closed".into()))
    }

    /// The `bytes` of a rank of a shared window.
    ///
    /// # Safety
    /// That rank must have asked for as many.
    unsafe fn segment(&self, rank: usize, bytes: usize) -> Result<Block> {
        let (mut size, mut unit, mut base) = (0, 0, std::ptr::null_mut::<c_void>());
        // SAFETY: that rank asked for `bytes + SLACK`. Mappings start on pages, so the address has
        // the same alignment in every process.
        unsafe {
            call!(MPI_Win_shared_query(
                self.raw()?,
                rank as c_int,
                &mut size,
                &mut unit,
                (&raw mut base).cast()
            ))?;
            Ok(aligned(base, bytes).1)
        }
    }

    /// Collective.
    ///
    /// # Safety
    /// The memory must not be used again.
    pub unsafe fn free(&mut self) -> Result<()> {
        let mut raw = self.raw()?;
        self.raw = None;
        OPEN_WINDOWS.fetch_sub(1, Relaxed);
        // SAFETY: the window is live, and the handle is gone from `self`.
        unsafe { call!(MPI_Win_free(&mut raw)) }
    }
}

/// Calls `allocate` with an MPI info object that holds these keys and values.
fn with_hints<T>(
    hints: &[(&CStr, &CStr)],
    allocate: impl FnOnce(ffi::MPI_Info) -> Result<T>,
) -> Result<T> {
    // SAFETY: the object is live from its creation until it is freed, and the strings end in NUL.
    unsafe {
        let mut info = ffi::RSMPI_INFO_NULL;
        call!(MPI_Info_create(&mut info))?;
        for (key, value) in hints {
            call!(MPI_Info_set(info, key.as_ptr(), value.as_ptr()))?;
        }
        let allocated = allocate(info);
        call!(MPI_Info_free(&mut info)).and(allocated)
    }
}

/// Has the system back the memory now. Writing to it would too, but if the store behind it is full,
/// that kills the process. Linux before 5.14 cannot be asked, and then the write must tell.
#[cfg(target_os = "linux")]
fn take_pages(memory: &Block) -> Result<()> {
    use rustix::{io::Errno, mm};
    let before = memory.start().addr() % rustix::param::page_size();
    let (pages, len) = (memory.start().wrapping_sub(before).cast(), before + memory.len());
    // SAFETY: the pages are those of the block, and this advice leaves their contents alone.
    match unsafe { mm::madvise(pages, len, mm::Advice::LinuxPopulateWrite) } {
        Err(Errno::FAULT | Errno::NOMEM) => Err(Error::Unavailable(format!(
            "{BACKING} or the memory ran out while a window was made; enlarge it (in Docker, \
             `--shm-size`), or choose the transport persistent"
        ))),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn take_pages(_: &Block) -> Result<()> {
    Ok(())
}

/// # Safety
/// There must be `bytes + SLACK` bytes at `base`, for as long as the block is used.
unsafe fn aligned(base: *mut c_void, bytes: usize) -> (usize, Block) {
    let offset = base.cast::<u8>().align_offset(SLACK);
    // SAFETY: the offset is less than the slack.
    (offset, unsafe { Block::foreign(base.cast::<u8>().add(offset), bytes) })
}

/// Collective. A window that outgrows its backing store is granted, and then kills the process.
fn check_room(group: &MpiGroup, bytes: usize) -> Result<()> {
    let all = group.node()?.group.all_gather_words(&[bytes])?;
    let needed = all.iter().fold(RESERVE, |sum, &bytes| sum.saturating_add(bytes as u64));
    if needed > isize::MAX as u64 {
        return Err(Error::Unavailable("no window can be that large; ask for less".into()));
    }
    match rustix::fs::statvfs(BACKING).map(|store| store.f_bavail.saturating_mul(store.f_frsize)) {
        Ok(free) if all.len() > 1 && free < needed => Err(Error::Unavailable(format!(
            "a window needs {} MiB of {BACKING}, which has {} MiB free; enlarge it (in Docker, \
             `--shm-size`), or choose the transport persistent",
            needed.div_ceil(1 << 20),
            free >> 20
        ))),
        _ => Ok(()),
    }
}

/// See [`Group::share_memory`].
pub(super) fn share_memory(group: &MpiGroup, bytes: usize) -> Result<SharedMemory> {
    group.all_succeed(check_room(group, bytes))?;
    let node = group.node()?;
    if node.members.len() == 1 {
        let own = group.all_succeed(Block::new(bytes))?;
        return Ok(SharedMemory::on_heap([(group.rank(), own)].into()));
    }
    let sizes = node.group.all_gather_words(&[bytes])?;
    let mut segments = Vec::new();
    let allocated = Allocation::shared(&node.group, bytes).and_then(|window| {
        window.check_unified()?;
        for (index, &rank) in node.members.iter().enumerate() {
            // SAFETY: the sizes are those that the ranks have just asked for.
            segments.push((rank, unsafe { window.segment(index, sizes[index])? }));
        }
        Ok(window)
    });
    let window = group.all_succeed(allocated.map_err(|cause| {
        Error::Unavailable(format!(
            "this MPI gives no shared window here ({cause}); with Open MPI, keep `sm` in the list \
             of `--mca osc`; or choose the transport persistent"
        ))
    }))?.reserve(group)?;
    Ok(SharedMemory { segments: segments.into(), near: None, allocation: Some(window) })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

    /// A page past the end of its file faults as one in a full store does.
    #[test]
    fn a_page_that_cannot_be_backed_is_an_error_and_no_signal() {
        let (file, page) = (tempfile::tempfile().unwrap(), rustix::param::page_size());
        file.set_len(page as u64).unwrap();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new, nothing reads or writes it, and it outlives the blocks.
        unsafe {
            let start = mmap(std::ptr::null_mut(), 2 * page, access, MapFlags::SHARED, &file, 0);
            let start = start.unwrap();
            let block = |len| Block::foreign(start.cast::<u8>().add(64), len);
            assert_eq!(take_pages(&block(page - 64)), Ok(()));
            let can_be_asked = madvise(start, page, Advice::LinuxPopulateWrite).is_ok();
            assert_eq!(take_pages(&block(page)).is_err(), can_be_asked);
            munmap(start, 2 * page).unwrap();
        }
    }
}
