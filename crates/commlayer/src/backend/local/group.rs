//! The collective calls of in-process ranks.

use super::{file::LocalFile, wire::LocalWire, world::World};
use crate::backend::{Addressed, File, Group, SharedMemory};
use crate::memory::{Block, Postbox, Wire};
use crate::{Error, Result, Shape};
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
pub(super) struct Board {
    /// By rank: its number in the world.
    members: Vec<usize>,
    meeting: Mutex<Meeting>,
    meetings_held: AtomicU64,
}

impl Board {
    pub fn new(members: Vec<usize>) -> Self {
        let (brought, outcomes) = (vec![None; members.len()], vec![None; members.len()]);
        let inboxes = vec![Vec::new(); members.len()];
        let meeting = Mutex::new(Meeting { brought, outcomes, inboxes });
        Self { members, meeting, meetings_held: AtomicU64::new(0) }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    fn meeting(&self) -> MutexGuard<'_, Meeting> {
        self.meeting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub(super) struct LocalGroup {
    world: Arc<World>,
    board: Arc<Board>,
    rank: usize,
}

impl LocalGroup {
    pub fn new(world: Arc<World>, board: Arc<Board>, rank: usize) -> Self {
        Self { world, board, rank }
    }

    pub fn shake(&self) {
        self.world.shake(self.board.members[self.rank]);
    }

    /// Ends the run because this rank broke one of MPI's rules.
    pub fn violation(&self, peer: usize, rule: &str) -> Error {
        let (rank, peer) = (self.board.members[self.rank], self.board.members[peer]);
        self.world.fail(Error::Mpi(format!("rank {rank}, sending to rank {peer}: {rule}")))
    }

    /// Collective. Shows every rank what every rank has brought.
    fn meet<T: Any + Send + Sync>(&self, item: T) -> Result<Vec<Arc<T>>> {
        self.world.check()?;
        self.shake();
        let board = &self.board;
        let mut meeting = board.meeting();
        let held = board.meetings_held.load(Ordering::Relaxed);
        meeting.brought[self.rank] = Some(Arc::new(item));
        if meeting.brought.iter().all(Option::is_some) {
            let outcome = meeting.brought.iter_mut().filter_map(Option::take).collect();
            meeting.outcomes.fill(Some(outcome));
            board.meetings_held.store(held + 1, Ordering::Release);
            drop(meeting);
            (0..board.size()).for_each(|rank| self.wake(rank));
        } else {
            drop(meeting);
            self.wait_until(&mut || Ok(board.meetings_held.load(Ordering::Acquire) > held))?;
        }
        let outcome = board.meeting().outcomes[self.rank].take().unwrap_or_default();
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
        self.board.size()
    }

    fn host(&self) -> Result<String> {
        Ok(rustix::system::uname().nodename().to_string_lossy().into_owned())
    }

    fn wait_until(&self, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        self.world.wait_until(self.board.members[self.rank], ready)
    }

    fn wake(&self, rank: usize) {
        self.world.wake(self.board.members[rank]);
        self.shake();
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
            self.board.meeting().inboxes[peer].push((self.rank, bytes));
        }
        self.barrier()?;
        Ok(std::mem::take(&mut self.board.meeting().inboxes[self.rank]))
    }

    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>> {
        let all = self.meet([color, key])?;
        let mut members: Vec<_> = (0..all.len()).filter(|&rank| all[rank][0] == color).collect();
        members.sort_by_key(|&rank| all[rank][1]);
        let in_world = members.iter().map(|&rank| self.board.members[rank]);
        let boards =
            self.meet((members[0] == self.rank).then(|| Arc::new(Board::new(in_world.collect()))))?;
        let board = Option::clone(&boards[members[0]]).expect("the first member brings the board");
        let rank = members.iter().take_while(|&&rank| rank != self.rank).count();
        Ok(Rc::new(Self::new(self.world.clone(), board, rank)))
    }

    fn node_leader(&self) -> Result<usize> {
        Ok(0)
    }

    fn cartesian_position(&self, _: Shape) -> Result<usize> {
        Ok(self.rank)
    }

    fn wire(&self) -> Result<Box<dyn Wire>> {
        Ok(Box::new(LocalWire::new(self.clone(), self.meet(Postbox::default())?)))
    }

    fn share_memory(&self, bytes: usize) -> Result<SharedMemory> {
        let blocks = self.meet(Block::new(bytes))?;
        let segments = blocks.iter().map(|block| Result::clone(block).map(Some));
        Ok(SharedMemory { segments: segments.collect::<Result<_>>()?, free: Box::new(|| Ok(())) })
    }

    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>> {
        Ok(Box::new(LocalFile::open(path, create)?))
    }

    fn abort(&self, code: i32) {
        let rank = self.board.members[self.rank];
        self.world.fail(Error::Aborted(format!("rank {rank} aborted the run with code {code}")));
    }
}
