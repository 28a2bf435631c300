//! One-sided access by OpenSHMEM. A displacement is an offset in the arena.

use super::arena;
use super::library::{AT_LEAST, Library};
use crate::backend::mpi::{MpiGroup, OPEN_WINDOWS, check_running};
use crate::backend::{Group, Window};
use crate::memory::Block;
use crate::{Error, Result};
use std::ffi::{c_int, c_long};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

pub(crate) struct ShmemWindow {
    library: &'static Library,
    group: Rc<MpiGroup>,
    /// By rank: its number in the job, which is its processing element.
    job_ranks: Arc<[usize]>,
    arena: Block,
    memory: Block,
    origin: usize,
    /// Whether anything has been started since the last `shmem_quiet`, which serves all peers.
    is_pending: bool,
    is_closed: bool,
}

impl ShmemWindow {
    /// Collective. Fails on all ranks or none.
    pub fn new(group: Rc<MpiGroup>, job_ranks: Arc<[usize]>, bytes: usize) -> Result<Self> {
        let taken = take(bytes);
        // Agreeing also keeps the peers away until the memory has been zeroed.
        let (arena, origin) = group.all_succeed(taken.clone()).inspect_err(|_| {
            _ = taken.map(|(_, origin)| give_back(origin));
        })?;
        OPEN_WINDOWS.fetch_add(1, Ordering::Relaxed);
        let memory = arena.part(origin, bytes);
        Ok(Self {
            library: Library::get()?,
            group,
            job_ranks,
            arena,
            memory,
            origin,
            is_pending: false,
            is_closed: false,
        })
    }

    #[inline]
    fn check_open(&self) -> Result<()> {
        if self.is_closed {
            return Err(Error::Invalid("a window was used after it was closed".into()));
        }
        check_running()
    }

    /// The symmetric address and the processing element for an operation that is about to start.
    #[inline]
    fn target<T>(&mut self, peer: usize, displacement: usize) -> Result<(*mut T, c_int)> {
        self.check_open()?;
        self.is_pending = true;
        Ok((self.arena.start().wrapping_add(displacement).cast(), self.job_ranks[peer] as c_int))
    }
}

/// The arena, and the offset of `bytes` zeroed bytes in it.
fn take(bytes: usize) -> Result<(Block, usize)> {
    let mut arena = arena();
    let arena = arena.as_mut().filter(|_| crate::backend::mpi::is_main_thread() == Ok(true));
    let arena = arena.ok_or_else(|| {
        Error::Unavailable(
            "OpenSHMEM starts on all ranks at once; call `start_shmem` on the world, on the main \
             thread, before planning on a part of it"
                .into(),
        )
    })?;
    let origin = arena.take(bytes).ok_or_else(|| {
        Error::Unavailable(format!(
            "a window of {} MiB does not fit in what is left of OpenSHMEM's {} MiB; set \
             SMA_SYMMETRIC_SIZE to more, as with `mpirun -x SMA_SYMMETRIC_SIZE=4G`",
            bytes.div_ceil(1 << 20),
            arena.memory.len() >> 20
        ))
    })?;
    // SAFETY: the part has just been taken, and its last window was closed by all its ranks.
    unsafe { arena.memory.part(origin, bytes).start().write_bytes(0, bytes) };
    Ok((arena.memory.clone(), origin))
}

fn give_back(origin: usize) {
    arena().iter_mut().for_each(|arena| arena.give_back(origin));
}

// SAFETY: the memory is aligned and zeroed, and the library is not ended while a window is open.
// `shmem_quiet` completes all operations, and `shmem_fence` orders puts and atomics to each peer.
unsafe impl Window for ShmemWindow {
    fn memory(&self) -> &Block {
        &self.memory
    }

    fn origin(&self) -> usize {
        self.origin
    }

    unsafe fn put(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let (to, pe) = self.target(peer, displacement)?;
        // SAFETY: the caller vouches for both ranges.
        unsafe { (self.library.putmem_nbi)(to, data.start().cast(), data.len(), pe) };
        Ok(())
    }

    unsafe fn get(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let (from, pe) = self.target(peer, displacement)?;
        // SAFETY: the caller vouches for both ranges.
        unsafe { (self.library.getmem_nbi)(data.start().cast(), from, data.len(), pe) };
        Ok(())
    }

    unsafe fn raise(&mut self, peer: usize, displacement: usize) -> Result<()> {
        let (flag, pe) = self.target(peer, displacement)?;
        // SAFETY: the caller vouches for the flag.
        unsafe { (self.library.long_atomic_inc)(flag, pe) };
        Ok(())
    }

    unsafe fn has_reached(&mut self, displacement: usize, count: u64) -> Result<bool> {
        self.check_open()?;
        let flag = self.arena.start().wrapping_add(displacement).cast();
        // SAFETY: the caller vouches for the flag.
        let has_reached = unsafe { (self.library.long_test)(flag, AT_LEAST, count as c_long) } != 0;
        // The library's test is a plain load, which later accesses could otherwise overtake.
        fence(Ordering::Acquire);
        Ok(has_reached)
    }

    fn flush(&mut self, _: usize) -> Result<()> {
        self.check_open()?;
        if std::mem::take(&mut self.is_pending) {
            // SAFETY: the library is running.
            unsafe { (self.library.quiet)() };
        }
        Ok(())
    }

    fn order(&mut self, _: usize) -> Result<()> {
        // SAFETY: the library is running.
        self.check_open().map(|()| unsafe { (self.library.fence)() })
    }

    fn synchronize(&mut self) -> Result<()> {
        fence(Ordering::AcqRel);
        self.check_open()
    }

    fn progress(&mut self) -> Result<()> {
        // Open MPI's two libraries share one progress engine.
        self.group.progress()
    }

    unsafe fn close(&mut self) -> Result<()> {
        self.flush(0)?;
        // After the barrier, no peer has anything in flight towards this rank's memory.
        self.group.barrier()?;
        self.is_closed = true;
        give_back(self.origin);
        OPEN_WINDOWS.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    }
}
