//! One-sided access between in-process ranks, by the strictest reading of MPI's rules.
//!
//! An access outside an epoch is an error. In strict mode, a put or a get is also held back for as
//! long as MPI allows, so that a missing flush delivers wrong data.

use super::group::LocalGroup;
use crate::backend::window::put_in_pieces;
use crate::backend::{Fence, Group, RankSet, Synchronization, Window, WindowRequest};
use crate::memory::Block;
use crate::{Error, Result, Threads};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One rank's part of a window, which all ranks can see.
struct Target {
    memory: Result<Block>,
    /// The ranks that it has let in by `post`, and that have not completed yet.
    origins: Mutex<Vec<usize>>,
    /// On rank 0: how many calls of `fence` all ranks together have made.
    fence_calls: AtomicUsize,
}

impl Target {
    fn origins(&self) -> MutexGuard<'_, Vec<usize>> {
        self.origins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whom this rank may access.
#[derive(Clone, Copy, PartialEq)]
enum Epoch {
    Nobody,
    /// All ranks, until the next fence.
    Fenced,
    /// These ranks, until `complete`.
    Started(RankSet),
    /// All ranks, for the life of a passive window.
    Passive,
}

/// A put or a get that has not been carried out yet.
struct Access {
    peer: usize,
    from: Block,
    to: Block,
}

pub(super) struct LocalWindow {
    group: LocalGroup,
    memory: Block,
    /// By rank.
    targets: Arc<Vec<Target>>,
    /// Each is sorted.
    rank_sets: Vec<Vec<usize>>,
    epoch: Epoch,
    fences: usize,
    held_back: Vec<Access>,
    threads: Threads,
}

impl LocalWindow {
    /// Collective. Fails on all ranks or none.
    pub fn new(group: &LocalGroup, request: WindowRequest) -> Result<Self> {
        let threads = Threads::new(request.put_threads);
        let memory = threads.clone().and_then(|_| Block::new(request.bytes));
        let has_failed = memory.is_err();
        let own = Target { memory, origins: Mutex::default(), fence_calls: AtomicUsize::new(0) };
        let targets = group.meet(own)?;
        if let Some(rank) = group.first_rank_where(has_failed)? {
            targets[rank].memory.clone()?;
        }
        Ok(Self {
            group: group.clone(),
            memory: targets[group.rank()].memory.clone()?,
            targets,
            rank_sets: Vec::new(),
            epoch: match request.synchronization {
                Synchronization::Active => Epoch::Nobody,
                Synchronization::Passive => Epoch::Passive,
            },
            fences: 0,
            held_back: Vec::new(),
            threads: threads?,
        })
    }

    /// Bytes of a peer, if this rank may access them now.
    fn reach(&self, peer: usize, displacement: usize, len: usize) -> Result<Block> {
        let allowed = match self.epoch {
            Epoch::Nobody => false,
            Epoch::Fenced | Epoch::Passive => true,
            Epoch::Started(RankSet(set)) => self.rank_sets[set].binary_search(&peer).is_ok(),
        };
        if !allowed {
            return Err(self.group.violation(peer, "a window was accessed outside an epoch"));
        }
        Ok(self.targets[peer].memory.as_ref().map_err(Error::clone)?.part(displacement, len))
    }

    /// # Safety
    /// As for [`Window::put`] and [`Window::get`].
    unsafe fn begin(&mut self, access: Access) -> Result<()> {
        self.group.delay_randomly();
        let peer = access.peer;
        self.held_back.push(access);
        if self.group.is_strict() { Ok(()) } else { self.carry_out(|other| other == peer) }
    }

    /// Carries out the accesses to the `chosen` peers.
    fn carry_out(&mut self, chosen: impl Fn(usize) -> bool) -> Result<()> {
        for Access { from, to, .. } in self.held_back.extract_if(.., |access| chosen(access.peer)) {
            put_in_pieces(&self.threads, from.len(), |offset, len| {
                let (from, to) = (from.part(offset, len), to.part(offset, len));
                // SAFETY: the caller of `begin` has given up both blocks until now, and the pieces
                // do not overlap.
                unsafe { to.bytes_mut().copy_from_slice(from.bytes()) };
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Moves from one of the `expected` epochs to the `next`.
    fn change_epoch(&mut self, expected: &[Epoch], next: Epoch) -> Result<()> {
        if !expected.contains(&self.epoch) {
            return Err(self.out_of_turn());
        }
        self.epoch = next;
        Ok(())
    }

    fn out_of_turn(&self) -> Error {
        self.group.violation(self.group.rank(), "a window was synchronised out of turn")
    }
}

// SAFETY: the memory is an aligned, zeroed block of the heap. Every copy is followed by a release
// (a flag, the count of fences, or the lock of `origins`) that its reader acquires.
unsafe impl Window for LocalWindow {
    fn memory(&self) -> &Block {
        &self.memory
    }

    fn origin(&self) -> usize {
        0
    }

    unsafe fn put(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let to = self.reach(peer, displacement, data.len())?;
        // SAFETY: the caller makes the same promise.
        unsafe { self.begin(Access { peer, from: data.clone(), to }) }
    }

    unsafe fn get(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()> {
        let from = self.reach(peer, displacement, data.len())?;
        // SAFETY: the caller makes the same promise.
        unsafe { self.begin(Access { peer, from, to: data.clone() }) }
    }

    unsafe fn raise(&mut self, peer: usize, displacement: usize) -> Result<()> {
        let flag = self.reach(peer, displacement, 8)?;
        // SAFETY: a flag is only accessed atomically.
        unsafe { flag.counter(0) }.fetch_add(1, Release);
        self.group.wake(peer);
        Ok(())
    }

    unsafe fn has_reached(&mut self, displacement: usize, count: u64) -> Result<bool> {
        // SAFETY: a flag is only accessed atomically.
        Ok(unsafe { self.memory.counter(displacement) }.load(Acquire) >= count)
    }

    fn flush(&mut self, peer: usize) -> Result<()> {
        self.change_epoch(&[Epoch::Passive], Epoch::Passive)?;
        self.carry_out(|other| other == peer)
    }

    fn synchronize(&mut self) -> Result<()> {
        // The flags themselves release and acquire.
        Ok(())
    }

    unsafe fn close(&mut self) -> Result<()> {
        self.change_epoch(&[Epoch::Nobody, Epoch::Passive], Epoch::Nobody)?;
        self.carry_out(|_| true)
    }

    fn fence(&mut self, place: Fence) -> Result<()> {
        match place {
            Fence::First => self.change_epoch(&[Epoch::Nobody], Epoch::Fenced),
            Fence::Between => self.change_epoch(&[Epoch::Fenced], Epoch::Fenced),
            Fence::Last => self.change_epoch(&[Epoch::Fenced], Epoch::Nobody),
        }?;
        self.carry_out(|_| true)?;
        self.fences += 1;
        let (calls, due) = (&self.targets[0].fence_calls, self.fences * self.targets.len());
        if calls.fetch_add(1, AcqRel) + 1 == due {
            (0..self.targets.len()).for_each(|rank| self.group.wake(rank));
        }
        self.group.wait_until(&mut || Ok(calls.load(Acquire) >= due))
    }

    fn rank_set(&mut self, ranks: &[usize]) -> Result<RankSet> {
        let mut sorted = ranks.to_vec();
        sorted.sort_unstable();
        self.rank_sets.push(sorted);
        Ok(RankSet(self.rank_sets.len() - 1))
    }

    fn post(&mut self, RankSet(set): RankSet) -> Result<()> {
        self.targets[self.group.rank()].origins().extend(&self.rank_sets[set]);
        self.rank_sets[set].iter().for_each(|&origin| self.group.wake(origin));
        Ok(())
    }

    fn start(&mut self, targets: RankSet) -> Result<()> {
        let rank = self.group.rank();
        for &target in &self.rank_sets[targets.0] {
            self.group.wait_until(&mut || Ok(self.targets[target].origins().contains(&rank)))?;
        }
        self.change_epoch(&[Epoch::Nobody], Epoch::Started(targets))
    }

    fn complete(&mut self) -> Result<()> {
        let Epoch::Started(RankSet(set)) = self.epoch else { return Err(self.out_of_turn()) };
        self.epoch = Epoch::Nobody;
        self.carry_out(|_| true)?;
        for &target in &self.rank_sets[set] {
            self.targets[target].origins().retain(|&origin| origin != self.group.rank());
            self.group.wake(target);
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        self.group.wait_until(&mut || Ok(self.targets[self.group.rank()].origins().is_empty()))
    }
}
