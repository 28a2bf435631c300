//! Lets one communicator at a time make a window on a node.
//!
//! Open MPI 4 names a window's backing file after the communicator's number, which disjoint
//! communicators can share. If the rows of a process grid make their windows at once, they fail or
//! get each other's memory.

use super::MpiGroup;
use crate::Result;
use crate::backend::Group;
use mpi::traits::Communicator;
use std::fs::{File, TryLockError};
use std::time::Duration;

const RETRY: Duration = Duration::from_micros(200);

/// Collective. The group has its nodes to itself until the result is dropped.
pub(super) fn lock_nodes(group: &MpiGroup) -> Result<Option<File>> {
    let world = mpi::topology::SimpleCommunicator::world().size() as usize;
    if group.size() == world || !super::library().starts_with("Open MPI v4") {
        return Ok(None);
    }
    // The first rank of each node locks the job's own folder there.
    let folder =
        std::env::var_os("PMIX_SERVER_TMPDIR").unwrap_or(super::allocation::BACKING.into());
    let leads = group.node()?.group.rank() == 0;
    let lock = File::open(folder).ok().filter(|_| leads);
    let host = group.host()?;
    loop {
        let taken = |lock: &File| matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        let awaited = if lock.as_ref().is_some_and(taken) { host.as_bytes() } else { &[] };
        if group.first_rank_where(!awaited.is_empty())?.is_none() {
            return Ok(lock);
        }
        let awaited = group.all_gather(awaited)?.into_iter().filter(|host| !host.is_empty());
        let Some(first) = awaited.min() else { return Ok(lock) };
        // Locks are held in the order of the hosts' names, so two groups cannot block each other.
        if let Some(lock) = lock.as_ref().filter(|_| host.as_bytes() > &first[..]) {
            _ = lock.unlock();
        }
        std::thread::sleep(RETRY);
    }
}
