//! Allocating MPI windows, which fails in more ways than MPI admits.

use super::finalize::OPEN_WINDOWS;
use super::{MpiGroup, check_running};
use crate::backend::{Group, SharedMemory};
use crate::memory::{ALIGN, Block};
use crate::{Error, Result};
use mpi::ffi::{self, MPI_Win};
use std::ffi::{c_int, c_void};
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
    pub(super) fn new(group: &MpiGroup, bytes: usize) -> Result<Self> {
        group.all_succeed(check_room(group, bytes))?;
        let _alone = super::window_lock::lock_nodes(group)?;
        let (mut base, size) = (std::ptr::null_mut::<c_void>(), (bytes + SLACK) as ffi::MPI_Aint);
        // SAFETY: the communicator is live, and MPI writes an address and a handle.
        let allocated = unsafe {
            let (mut raw, info) = (ffi::RSMPI_WIN_NULL, ffi::RSMPI_INFO_NULL);
            call!(MPI_Win_allocate(size, 1, info, group.raw, (&raw mut base).cast(), &mut raw))
                .and_then(|()| Self::prepare(raw, base, bytes))
        };
        group.all_succeed(allocated.map_err(|cause| {
            Error::Unavailable(format!(
                "this MPI gives no window here ({cause}); with Open MPI 4 over TCP, start mpirun with \
                 `--mca osc sm,pt2pt` and keep put-threads at 1; or choose a transport other than rma"
            ))
        }))
    }

    /// Collective over one node. The memory of each rank starts on its own page, which lets the
    /// system place it near that rank.
    fn shared(node: &MpiGroup, bytes: usize) -> Result<Self> {
        let (mut base, size) = (std::ptr::null_mut::<c_void>(), (bytes + SLACK) as ffi::MPI_Aint);
        // SAFETY: the communicator is live, the strings end in NUL, and MPI writes the results.
        unsafe {
            let (mut raw, mut info) = (ffi::RSMPI_WIN_NULL, ffi::RSMPI_INFO_NULL);
            call!(MPI_Info_create(&mut info))?;
            call!(MPI_Info_set(info, c"alloc_shared_noncontig".as_ptr(), c"true".as_ptr()))?;
            let allocated = call!(MPI_Win_allocate_shared(
                size,
                1,
                info,
                node.raw,
                (&raw mut base).cast(),
                &mut raw
            ));
            call!(MPI_Info_free(&mut info))?;
            allocated.and_then(|()| Self::prepare(raw, base, bytes))
        }
    }

    /// # Safety
    /// `raw` must be a new window with `bytes + SLACK` bytes of this rank's at `base`.
    unsafe fn prepare(raw: MPI_Win, base: *mut c_void, bytes: usize) -> Result<Self> {
        // SAFETY: the memory is ours, and no peer touches it before the next collective call.
        // Writing it also takes its pages, so that the next check for room counts them.
        unsafe {
            call!(MPI_Win_set_errhandler(raw, ffi::RSMPI_ERRORS_RETURN))?;
            let (origin, memory) = aligned(base, bytes);
            memory.bytes_mut().fill(0);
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

/// # Safety
/// There must be `bytes + SLACK` bytes at `base`, for as long as the block is used.
unsafe fn aligned(base: *mut c_void, bytes: usize) -> (usize, Block) {
    let offset = base.cast::<u8>().align_offset(SLACK);
    // SAFETY: the offset is less than the slack.
    (offset, unsafe { Block::foreign(base.cast::<u8>().add(offset), bytes) })
}

/// Collective. A window that outgrows its backing store is granted, and then kills the process.
fn check_room(group: &MpiGroup, bytes: usize) -> Result<()> {
    let all = group.node()?.group.gather_words(bytes)?;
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
        return Ok(SharedMemory::on_heap(vec![(group.rank(), own)]));
    }
    let sizes = node.group.gather_words(bytes)?;
    let mut segments = Vec::new();
    let allocated = Allocation::shared(&node.group, bytes).and_then(|window| {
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
    }))?;
    Ok(SharedMemory { segments, allocation: Some(window) })
}
