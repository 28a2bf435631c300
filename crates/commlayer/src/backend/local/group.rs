//! The collective calls of in-process ranks.

use super::matching::MatchQueue;
use super::{file::LocalFile, window::LocalWindow, wire::LocalWire, world::World};
use crate::backend::{Addressed, File, Group, SharedMemory, Window, WindowRequest, Wire};
use crate::memory::Block;
use crate::{Error, Result};
use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{path::Path, rc::Rc};

type Item = Arc<dyn Any + Send + Sync>;

struct Meeting {
    /// By rank: what it has brought to the current meeting.
    brought: Vec<Option<Item>>,
    /// By rank: the outcome of the last meeting, until it has been fetched.
    outcomes: Vec<Option<Arc<[Item]>>>,
    /// By rank: what the current sparse exchange has brought it.
    inboxes: Vec<Addressed>,
}

/// Where the ranks of a group meet.
pub(crate) struct Rendezvous {
    /// By rank: its number in the world.
    members: Vec<usize>,
    /// All its ranks, since they share one node.
    node_members: Arc<[usize]>,
    meeting: Mutex<Meeting>,
    meetings_held: AtomicU64,
}

impl Rendezvous {
    pub fn new(members: Vec<usize>) -> Self {
        let (brought, outcomes) = (vec![None; members.len()], vec![None; members.len()]);
        let inboxes = vec![Vec::new(); members.len()];
        let meeting = Mutex::new(Meeting { brought, outcomes, inboxes });
        let node_members = (0..members.len()).collect();
        Self { members, node_members, meeting, meetings_held: AtomicU64::new(0) }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    fn meeting(&self) -> MutexGuard<'_, Meeting> {
        self.meeting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub(crate) struct LocalGroup {
    world: Arc<World>,
    rendezvous: Arc<Rendezvous>,
    rank: usize,
}

impl LocalGroup {
    pub fn new(world: Arc<World>, rendezvous: Arc<Rendezvous>, rank: usize) -> Self {
        Self { world, rendezvous, rank }
    }

    pub fn is_strict(&self) -> bool {
        self.world.is_strict()
    }

    /// In strict mode, sometimes holds this rank back.
    pub fn delay_randomly(&self) {
        self.world.delay_randomly(self.rendezvous.members[self.rank]);
    }

    /// Ends the run because this rank broke one of MPI's rules.
    pub fn violation(&self, peer: usize, rule: &str) -> Error {
        let (rank, peer) = (self.rendezvous.members[self.rank], self.rendezvous.members[peer]);
        self.world.fail(Error::Mpi(format!("rank {rank}, talking to rank {peer}: {rule}")))
    }

    /// Collective. Shows every rank what every rank has brought.
    pub(super) fn meet<T: Any + Send + Sync>(&self, item: T) -> Result<Vec<Arc<T>>> {
        self.world.check()?;
        self.delay_randomly();
        let rendezvous = &self.rendezvous;
        let mut meeting = rendezvous.meeting();
        let held = rendezvous.meetings_held.load(Ordering::Relaxed);
        meeting.brought[self.rank] = Some(Arc::new(item));
        if meeting.brought.iter().all(Option::is_some) {
            let outcome = meeting.brought.iter_mut().filter_map(Option::take).collect();
            meeting.outcomes.fill(Some(outcome));
            rendezvous.meetings_held.store(held + 1, Ordering::Release);
            drop(meeting);
            (0..rendezvous.size()).for_each(|rank| self.wake(rank));
        } else {
            drop(meeting);
            self.wait_until(&mut || Ok(rendezvous.meetings_held.load(Ordering::Acquire) > held))?;
        }
        let outcome = rendezvous.meeting().outcomes[self.rank].take().unwrap_or_default();
        let typed = outcome.iter().map(|item| item.clone().downcast().ok());
        typed.collect::<Option<_>>().ok_or_else(|| {
            let cause = "the ranks made different collective calls; make them in the same order";
            self.world.fail(Error::Mismatch(cause.into()))
        })
    }
}

impl Group for LocalGroup {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.rendezvous.size()
    }

    fn host(&self) -> Result<String> {
        Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
    }

    fn wait_until(&self, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        self.world.wait_until(self.rendezvous.members[self.rank], ready)
    }

    fn wake(&self, rank: usize) {
        self.world.wake(self.rendezvous.members[rank]);
        self.delay_randomly();
    }

    fn has_failed(&self) -> bool {
        self.world.check().is_err()
    }

    fn barrier(&self) -> Result<()> {
        self.meet(()).map(drop)
    }

    fn broadcast(&self, root: usize, bytes: &[u8]) -> Result<Vec<u8>> {
        let brought = self.meet((self.rank == root).then(|| bytes.to_vec()))?;
        Option::clone(&brought[root]).ok_or_else(|| {
            self.world
                .fail(Error::Mismatch("the ranks named different roots for a broadcast".into()))
        })
    }

    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(self.meet(bytes.to_vec())?.iter().map(|bytes| bytes.to_vec()).collect())
    }

    fn all_to_all(&self, parts: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let parts: Vec<_> = parts.iter().map(|part| part.to_vec()).collect();
        Ok(self.meet(parts)?.iter().map(|parts| parts[self.rank].clone()).collect())
    }

    fn sparse_exchange(&self, parts: Addressed) -> Result<Addressed> {
        for (peer, bytes) in parts {
            self.rendezvous.meeting().inboxes[peer].push((self.rank, bytes));
        }
        self.barrier()?;
        Ok(std::mem::take(&mut self.rendezvous.meeting().inboxes[self.rank]))
    }

    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>> {
        let all = self.meet([color, key])?;
        let mut members: Vec<_> = (0..all.len()).filter(|&rank| all[rank][0] == color).collect();
        members.sort_by_key(|&rank| all[rank][1]);
        let in_world = members.iter().map(|&rank| self.rendezvous.members[rank]);
        let boards = self.meet(
            (members[0] == self.rank).then(|| Arc::new(Rendezvous::new(in_world.collect()))),
        )?;
        let rendezvous =
            Option::clone(&boards[members[0]]).expect("the first member brings the rendezvous");
        let rank = members.iter().take_while(|&&rank| rank != self.rank).count();
        Ok(Rc::new(Self::new(self.world.clone(), rendezvous, rank)))
    }

    fn node_members(&self) -> Result<Arc<[usize]>> {
        Ok(self.rendezvous.node_members.clone())
    }

    fn cartesian_position(&self, _: usize, _: usize) -> Result<usize> {
        Ok(self.rank)
    }

    fn wire(self: Rc<Self>) -> Result<Box<dyn Wire>> {
        Ok(Box::new(LocalWire::new(Self::clone(&self), self.meet(MatchQueue::default())?)))
    }

    fn window(self: Rc<Self>, request: WindowRequest) -> Result<Box<dyn Window>> {
        Ok(Box::new(LocalWindow::new(&self, request)?))
    }

    fn share_memory(&self, bytes: usize) -> Result<SharedMemory> {
        let blocks = self.meet(Block::new(bytes))?;
        let segments = (0..).zip(blocks).map(|(rank, block)| Ok((rank, Result::clone(&block)?)));
        Ok(SharedMemory::on_heap(segments.collect::<Result<_>>()?))
    }

    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>> {
        Ok(Box::new(LocalFile::open(path, create)?))
    }

    fn abort(&self, code: i32) {
        let rank = self.rendezvous.members[self.rank];
        self.world.fail(Error::Aborted(format!("rank {rank} aborted the run with code {code}")));
    }
}
