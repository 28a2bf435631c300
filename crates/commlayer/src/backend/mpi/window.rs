//! One-sided access by MPI.
//!
//! Flags are only ever accessed with MPI's atomics, so they need no unified memory model.

use super::allocation::Allocation;
use super::{MpiGroup, count};
use crate::backend::window::put_in_pieces;
use crate::backend::{Fence, Group, RankSet, Synchronization, Window, WindowRequest};
use crate::memory::Block;
use crate::{Error, Result, Threads};
use mpi::ffi::{self, MPI_Aint, MPI_Group, RSMPI_UINT8_T as BYTE, RSMPI_UINT64_T as WORD};
use std::ffi::c_int;
use std::rc::Rc;

pub(super) struct MpiWindow {
    allocation: Allocation,
    group: Rc<MpiGroup>,
    rank_sets: Vec<MPI_Group>,
    threads: Threads,
    is_locked: bool,
}

impl MpiWindow {
    /// Collective. Fails on all ranks or none.
    pub fn new(group: Rc<MpiGroup>, request: WindowRequest) -> Result<Self> {
        let threads = group.all_succeed(put_threads(request.put_threads))?;
        let is_locked = request.synchronization == Synchronization::Passive;
        let allocation = Allocation::new(&group, request.bytes, is_locked)?;
        if is_locked {
            // SAFETY: the window is live, and nobody takes an exclusive lock on it.
            unsafe { call!(MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, allocation.raw()?))? };
        }
        Ok(Self { allocation, group, rank_sets: Vec::new(), threads, is_locked })
    }
}

fn put_threads(count: usize) -> Result<Threads> {
    if count > 1 && mpi::environment::threading_support() != mpi::Threading::Multiple {
        return Err(Error::Unavailable(format!(
            "put-threads = {count} needs MPI_THREAD_MULTIPLE, which MPI was not started with or \
             does not grant; ask for it at start-up, or keep put-threads at 1"
        )));
    }
    Threads::new(count)
}

/// A window's handle, for the threads that share a put.
struct SharedHandle(ffi::MPI_Win);

// SAFETY: other threads use it only under `MPI_THREAD_MULTIPLE`, which `put_threads` checks.
unsafe impl Sync for SharedHandle {}

// SAFETY: the allocation is aligned and zeroed, and gives no handle once it has been freed. Each
// method is the MPI call of its name.
unsafe impl Window for MpiWindow {
    fn memory(&self) -> &Block {
        &self.allocation.memory
    }

    fn origin(&self) -> usize {
        self.allocation.origin
    }

    unsafe fn put(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let window = &SharedHandle(self.allocation.raw()?);
        put_in_pieces(&self.threads, data.len(), move |offset, len| {
            let (from, len) = (data.start().wrapping_add(offset).cast(), count(len)?);
            let to = (displacement + offset) as MPI_Aint;
            // SAFETY: the piece lies in `data`, and the caller vouches for the rest.
            unsafe { call!(MPI_Put(from, len, BYTE, peer as c_int, to, len, BYTE, window.0)) }
        })
    }

    unsafe fn get(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let (to, len, from) = (data.start().cast(), count(data.len())?, displacement as MPI_Aint);
        let window = self.allocation.raw()?;
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(MPI_Get(to, len, BYTE, peer as c_int, from, len, BYTE, window)) }
    }

    unsafe fn raise(&mut self, peer: usize, displacement: usize) -> Result<()> {
        static ONE: u64 = 1;
        let (one, peer, at) = ((&raw const ONE).cast(), peer as c_int, displacement as MPI_Aint);
        let window = self.allocation.raw()?;
        // SAFETY: the operand lives for ever, and the caller vouches for the flag.
        unsafe { call!(MPI_Accumulate(one, 1, WORD, peer, at, 1, WORD, ffi::RSMPI_SUM, window)) }
    }

    unsafe fn has_reached(&mut self, displacement: usize, count: u64) -> Result<bool> {
        let (zero, mut value, window) = (0_u64, 0_u64, self.allocation.raw()?);
        let (operand, result) = ((&raw const zero).cast(), (&raw mut value).cast());
        let (rank, at) = (self.group.rank() as c_int, displacement as MPI_Aint);
        // SAFETY: adding 0 is an atomic read, and the flush completes it while both words live.
        unsafe {
            call!(MPI_Fetch_and_op(operand, result, WORD, rank, at, ffi::RSMPI_SUM, window))?;
            call!(MPI_Win_flush(rank, window))?;
        }
        Ok(value >= count)
    }

    fn flush(&mut self, peer: usize) -> Result<()> {
        // SAFETY: the window is live, and the rank is one of its own.
        unsafe { call!(MPI_Win_flush(self.group.member(peer)?, self.allocation.raw()?)) }
    }

    fn synchronize(&mut self) -> Result<()> {
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_sync(self.allocation.raw()?)) }
    }

    fn progress(&mut self) -> Result<()> {
        self.group.progress()
    }

    unsafe fn close(&mut self) -> Result<()> {
        let window = self.allocation.raw()?;
        // SAFETY: the handles are live, and the caller will not use the memory again.
        unsafe {
            for mut set in self.rank_sets.drain(..) {
                call!(MPI_Group_free(&mut set))?;
            }
            if self.is_locked {
                call!(MPI_Win_unlock_all(window))?;
            }
            self.allocation.free()
        }
    }

    fn fence(&mut self, place: Fence) -> Result<()> {
        let assertions = match place {
            Fence::First => ffi::MPI_MODE_NOPRECEDE,
            Fence::Between => ffi::MPI_MODE_NOSTORE,
            Fence::Last => ffi::MPI_MODE_NOSTORE | ffi::MPI_MODE_NOSUCCEED,
        };
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_fence(assertions as c_int, self.allocation.raw()?)) }
    }

    fn rank_set(&mut self, ranks: &[usize]) -> Result<RankSet> {
        let ranks = self.group.distinct_members(ranks)?;
        // SAFETY: the communicator is live, and the ranks are distinct members of it.
        unsafe {
            let (mut all, mut chosen) = (ffi::RSMPI_GROUP_NULL, ffi::RSMPI_GROUP_NULL);
            call!(MPI_Comm_group(self.group.raw()?, &mut all))?;
            call!(MPI_Group_incl(all, ranks.len() as c_int, ranks.as_ptr(), &mut chosen))?;
            call!(MPI_Group_free(&mut all))?;
            self.rank_sets.push(chosen);
        }
        Ok(RankSet(self.rank_sets.len() - 1))
    }

    fn post(&mut self, RankSet(set): RankSet) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe { call!(MPI_Win_post(self.rank_sets[set], 0, self.allocation.raw()?)) }
    }

    fn start(&mut self, RankSet(set): RankSet) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe { call!(MPI_Win_start(self.rank_sets[set], 0, self.allocation.raw()?)) }
    }

    fn complete(&mut self) -> Result<()> {
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_complete(self.allocation.raw()?)) }
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the window is live.
        unsafe { call!(MPI_Win_wait(self.allocation.raw()?)) }
    }
}
