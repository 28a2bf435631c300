//! Frees plans and communicators without communicating in `Drop`.
//!
//! Freeing a window is collective, and ranks drop things in different orders. So the registry
//! holds a second handle to each, and closes it at a later collective call, once it holds the last
//! handle on every rank concerned.

use super::Comm;
use crate::Result;
use crate::backend::Group;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Something whose release is collective.
pub(crate) trait Resource {
    /// How many exchanges this rank has started, or `None` if a failure left it unusable.
    fn starts(&self) -> Option<u64>;

    /// Collective. Brings the resource to `starts` finished exchanges and releases it. With `None`
    /// it is abandoned instead, since messages may still be flying into its memory.
    fn close(&self, starts: Option<u64>) -> Result<()>;
}

/// A logical time that all members agree on, and the job rank of the first member. It is unique,
/// and a plan's is greater than that of its communicator.
type Id = [u64; 2];

/// Stands for `None` of [`Resource::starts`], and wins over any count.
const BROKEN: u64 = i64::MAX as u64;

/// Collective. The greatest of the ranks' counts, which are at most [`BROKEN`].
fn greatest(group: &dyn Group, count: u64) -> Result<u64> {
    Ok(group.least([-(count as i64), 0])?[0].unsigned_abs())
}

struct Entry {
    group: Rc<dyn Group>,
    /// `None` if the entry is the group itself.
    resource: Option<Rc<dyn Resource>>,
}

impl Entry {
    fn is_retired(&self) -> bool {
        self.resource.as_ref().map_or(Rc::strong_count(&self.group), Rc::strong_count) == 1
    }

    fn starts(&self) -> u64 {
        self.resource.as_ref().map_or(0, |resource| resource.starts().unwrap_or(BROKEN))
    }

    /// # Safety
    /// If the entry is a group, that must not be used again.
    unsafe fn close(self, starts: u64) -> Result<()> {
        match self.resource {
            Some(resource) => resource.close((starts != BROKEN).then_some(starts)),
            // SAFETY: the caller makes the same promise.
            None => unsafe { self.group.free() },
        }
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    clock: Cell<u64>,
    entries: RefCell<BTreeMap<Id, Entry>>,
}

impl Registry {
    /// Collective over `comm`.
    pub fn add(&self, comm: &Comm, resource: Option<Rc<dyn Resource>>) -> Result<()> {
        self.clock.set(comm.collective(|group| greatest(group, self.clock.get()))? + 1);
        let id = [self.clock.get(), comm.job_ranks[0] as u64];
        self.entries.borrow_mut().insert(id, Entry { group: comm.group.clone(), resource });
        Ok(())
    }

    /// Collective over `comm`. Closes what all its members have retired, if they are all in `comm`.
    pub fn collect(&self, comm: &Comm) -> Result<()> {
        // Closing a plan may retire its communicator, hence the repeat.
        let mut put_to_vote = BTreeSet::new();
        loop {
            let retired: Vec<Vote> = (self.entries.borrow().iter())
                .filter(|(_, entry)| entry.is_retired() && entry.group.size() <= comm.size())
                .map(|(&id, entry)| [id, [entry.group.size() as u64, entry.starts()]])
                .collect();
            let before = put_to_vote.len();
            put_to_vote.extend(retired.iter().map(|&[id, _]| id));
            if !comm.any(put_to_vote.len() > before)? {
                return Ok(());
            }
            for (id, starts) in count_votes(comm, retired)?.into_iter().rev() {
                let entry = self.entries.borrow_mut().remove(&id);
                // SAFETY: the entry holds the last handle.
                entry.map_or(Ok(()), |entry| unsafe { entry.close(starts) })?;
            }
        }
    }

    /// Drops everything without closing it, which only in-process ranks can afford.
    pub fn clear(&self) {
        self.entries.take();
    }
}

/// A retired entry's id, and then its number of members and this rank's starts.
type Vote = [[u64; 2]; 2];

/// Collective. Returns the entries that all their members have retired, each with the most starts
/// of any member. One rank counts the votes on an entry, and answers only those who cast them.
fn count_votes(comm: &Comm, retired: Vec<Vote>) -> Result<BTreeMap<Id, u64>> {
    let counter = |[[_, first_member], _]: Vote| first_member as usize % comm.size();
    let cast = comm.sparse_exchange(retired.into_iter().map(|vote| (counter(vote), vec![vote])))?;
    let votes = || cast.iter().flat_map(|(voter, votes)| votes.iter().map(|&vote| (*voter, vote)));
    let mut tally = BTreeMap::<Id, (u64, u64)>::new();
    for (_, [id, [members, starts]]) in votes() {
        let (missing, most_starts) = tally.entry(id).or_insert((members, 0));
        *missing -= 1;
        *most_starts = starts.max(*most_starts);
    }
    let answers = votes().filter_map(|(voter, [id, _])| match tally[&id] {
        (0, starts) => Some((voter, vec![[id[0], id[1], starts]])),
        _ => None,
    });
    let answers = comm.sparse_exchange(answers)?.into_iter().flat_map(|(_, answers)| answers);
    Ok(answers.map(|[time, first_member, starts]| ([time, first_member], starts)).collect())
}

#[cfg(feature = "mpi")]
impl crate::backend::mpi::Cleanup for Registry {
    fn groups(&self) -> Vec<Rc<dyn Group>> {
        let entries = self.entries.borrow();
        let groups = entries.values().filter(|entry| entry.resource.is_none());
        groups.map(|entry| entry.group.clone()).collect()
    }

    unsafe fn close_all(&self) -> Result<()> {
        while let Some((_, entry)) = { self.entries.borrow_mut().pop_last() } {
            let starts = greatest(&*entry.group, entry.starts())?;
            // SAFETY: the caller makes the same promise, and a group goes after all that use it.
            unsafe { entry.close(starts)? };
        }
        Ok(())
    }
}
