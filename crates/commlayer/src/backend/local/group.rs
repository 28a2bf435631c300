//! The collective calls of in-process ranks.

use super::matching::MatchQueue;
use super::rendezvous::Rendezvous;
use super::{file::LocalFile, window::LocalWindow, wire::LocalWire, world::World};
use crate::backend::{Addressed, File, Fold, Group, SharedMemory, Window, WindowRequest, Wire};
use crate::memory::Block;
use crate::{Error, Result};
use std::any::Any;
use std::collections::BTreeMap;
use std::{path::Path, rc::Rc, sync::Arc};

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
    pub(super) fn meet<T: Any + Send + Sync>(&self, item: T) -> Result<Arc<Vec<T>>> {
        self.meet_and(item, |all| all)
    }

    /// Collective. One rank calls `conclude` on what all have brought, and all share the outcome.
    fn meet_and<T: Any + Send, R: Any + Send + Sync>(
        &self,
        item: T,
        conclude: impl FnOnce(Vec<T>) -> R,
    ) -> Result<Arc<R>> {
        let mismatch = || {
            let cause = "the ranks made different collective calls; make them in the same order";
            self.world.fail(Error::Mismatch(cause.into()))
        };
        self.world.check()?;
        self.delay_randomly();
        let (rendezvous, held) = (&self.rendezvous, self.rendezvous.meetings_held());
        if let Some(all) = rendezvous.arrive(self.rank, Box::new(item)) {
            let all = all.into_iter().map(|item| item.downcast().ok().map(|item| *item));
            rendezvous
                .conclude(Arc::new(conclude(all.collect::<Option<_>>().ok_or_else(mismatch)?)));
            (0..rendezvous.size()).for_each(|rank| self.wake(rank));
        } else {
            self.wait_until(&mut || Ok(rendezvous.meetings_held() > held))?;
        }
        rendezvous.fetch().and_then(|outcome| outcome.downcast().ok()).ok_or_else(mismatch)
    }
}

fn have_one_length<T>(lists: &[Vec<T>]) -> Result<()> {
    if lists.iter().all(|list| list.len() == lists[0].len()) {
        return Ok(());
    }
    Err(Error::Mismatch("the ranks passed different types to a collective call".into()))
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

    fn least(&self, values: [i64; 2]) -> Result<[i64; 2]> {
        let least =
            |all: Vec<[i64; 2]>| all.iter().fold(values, |a, b| [0, 1].map(|at| a[at].min(b[at])));
        Ok(*self.meet_and(values, least)?)
    }

    fn fold(&self, bytes: &[u8], fold: &mut Fold) -> Result<Vec<u8>> {
        let folded = self.meet_and(bytes.to_vec(), |mut all| {
            have_one_length(&all)?;
            let mut total = std::mem::take(&mut all[0]);
            all[1..].iter().for_each(|next| fold(&mut total, next));
            Ok(total)
        });
        Result::clone(&*folded?)
    }

    fn all_gather_words(&self, words: &[usize]) -> Result<Arc<[usize]>> {
        let join = |all: Vec<Vec<usize>>| have_one_length(&all).map(|()| all.concat().into());
        Result::clone(&*self.meet_and(words.to_vec(), join)?)
    }

    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(self.meet(bytes.to_vec())?.to_vec())
    }

    fn all_to_all(&self, parts: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let parts: Vec<_> = parts.iter().map(|part| part.to_vec()).collect();
        Ok(self.meet(parts)?.iter().map(|parts| parts[self.rank].clone()).collect())
    }

    fn sparse_exchange(&self, parts: Addressed) -> Result<Addressed> {
        self.rendezvous.deliver(self.rank, parts);
        self.barrier()?;
        Ok(self.rendezvous.take_inbox(self.rank))
    }

    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>> {
        let places = self.meet_and((color, key), |all| {
            let mut groups = BTreeMap::<usize, Vec<(usize, usize)>>::new();
            for (rank, &(color, key)) in all.iter().enumerate() {
                groups.entry(color).or_default().push((key, rank));
            }
            let mut places = BTreeMap::new();
            for mut members in groups.into_values() {
                members.sort_unstable();
                let in_world = members.iter().map(|&(_, rank)| self.rendezvous.members[rank]);
                let rendezvous = Arc::new(Rendezvous::new(in_world.collect()));
                let place = |(new, (_, old))| (old, (rendezvous.clone(), new));
                places.extend(members.into_iter().enumerate().map(place));
            }
            places
        })?;
        let (rendezvous, rank) = places[&self.rank].clone();
        Ok(Rc::new(Self::new(self.world.clone(), rendezvous, rank)))
    }

    fn node_members(&self) -> Result<Arc<[usize]>> {
        Ok(self.rendezvous.ranks.clone())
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
        let segments = self.meet_and(Block::new(bytes), |blocks| {
            (0..).zip(blocks).map(|(rank, block)| Ok((rank, block?))).collect::<Result<Arc<[_]>>>()
        })?;
        Ok(SharedMemory::on_heap(Result::clone(&segments)?))
    }

    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>> {
        Ok(Box::new(LocalFile::open(path, create)?))
    }

    fn abort(&self, code: i32) {
        let rank = self.rendezvous.members[self.rank];
        self.world.fail(Error::Aborted(format!("rank {rank} aborted the run with code {code}")));
    }
}
