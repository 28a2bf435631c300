//! Frees plans and communicators without communicating in `Drop`.
//!
//! Freeing a window is collective, and ranks drop things in different orders. So the registry
//! holds a second handle to each, and closes it at a later collective call, once it holds the last
//! handle on every rank concerned.

use super::Comm;
use crate::Result;
use crate::backend::Group;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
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
const BROKEN: u64 = u64::MAX;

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
        self.clock.set(comm.reduce(self.clock.get(), u64::max)? + 1);
        let id = [self.clock.get(), comm.job_ranks[0] as u64];
        self.entries.borrow_mut().insert(id, Entry { group: comm.group.clone(), resource });
        Ok(())
    }

    /// Collective over `comm`. Closes what all its members have retired, if they are all in `comm`.
    pub fn collect(&self, comm: &Comm) -> Result<()> {
        // Closing a plan may retire its communicator, hence the repeat.
        while self.collect_once(comm)? {}
        Ok(())
    }

    fn collect_once(&self, comm: &Comm) -> Result<bool> {
        let retired: Vec<[u64; 4]> = (self.entries.borrow().iter())
            .filter(|(_, entry)| entry.is_retired())
            .map(|(id, entry)| [id[0], id[1], entry.group.size() as u64, entry.starts()])
            .collect();
        let mut votes = BTreeMap::<Id, (u64, u64)>::new();
        for [time, leader, members, starts] in comm.all_gather(&retired)?.into_iter().flatten() {
            let (missing, most_starts) = votes.entry([time, leader]).or_insert((members, 0));
            *missing -= 1;
            *most_starts = starts.max(*most_starts);
        }
        votes.retain(|_, (missing, _)| *missing == 0);
        for (id, &(_, starts)) in votes.iter().rev() {
            let entry = self.entries.borrow_mut().remove(id);
            // SAFETY: the entry holds the last handle.
            entry.map_or(Ok(()), |entry| unsafe { entry.close(starts) })?;
        }
        Ok(!votes.is_empty())
    }

    /// Drops everything without closing it, which only in-process ranks can afford.
    pub fn clear(&self) {
        self.entries.take();
    }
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
            let all = entry.group.all_gather(&entry.starts().to_ne_bytes())?;
            let starts = all.iter().map(|bytes| bytemuck::pod_read_unaligned::<u64>(bytes)).max();
            // SAFETY: the caller makes the same promise, and a group goes after all that use it.
            unsafe { entry.close(starts.unwrap_or(0))? };
        }
        Ok(())
    }
}
