//! What a communicator offers to those who write a transport.

use super::Comm;
#[cfg(feature = "mpi")]
use crate::backend::mpi::{AlltoallFunction, MpiAlltoall, MpiGroup};
use crate::backend::{Group, SharedMemory, Window, WindowRequest, Wire};
use crate::monitor::Cause;
use crate::{Monitor, Result};
use std::{rc::Rc, sync::Arc};

/// Polls before the monitor and the back end hear of a wait; under a microsecond.
const EAGER_POLLS: usize = 24;

impl Comm {
    /// The means to wait for these ranks inside a transport. Not collective.
    pub fn waiter(&self) -> Waiter {
        Waiter {
            group: self.group.clone(),
            monitor: self.monitor(),
            job_ranks: self.job_ranks.clone(),
            sleeps: !self.is_mpi,
        }
    }

    /// Collective. Gives each rank `bytes` zeroed bytes that the others on its node can address.
    /// Fails on all ranks or none.
    pub fn share_memory(&self, bytes: usize) -> Result<SharedMemory> {
        let members = self.node_members()?;
        let mut memory = self.collective(|group| group.share_memory(bytes))?;
        memory.near = (self.pretended_nodes > 1).then_some(members);
        Ok(memory)
    }

    /// Collective. A window for one-sided access among these ranks. Fails on all ranks or none.
    pub fn window(&self, request: WindowRequest) -> Result<Box<dyn Window>> {
        self.collective(|_| self.group.clone().window(request))
    }

    /// Collective.
    pub(crate) fn wire(&self) -> Result<Box<dyn Wire>> {
        self.collective(|_| self.group.clone().wire())
    }
}

#[cfg(feature = "mpi")]
impl crate::ControlVariable {
    /// Finds a variable of this process's library. Not collective; `comm` must have MPI ranks.
    pub fn find(comm: &Comm, name: &str) -> Result<Self> {
        Self::of_group(&*comm.mpi_group()?, name)
    }
}

#[cfg(feature = "mpi")]
impl Comm {
    /// Collective. A duplicate of the MPI communicator, for MPI calls of the caller's own. The
    /// duplicate returns errors instead of aborting, and must be dropped before MPI is finalized.
    pub fn to_rsmpi(&self) -> Result<mpi::topology::SimpleCommunicator> {
        self.collective(|_| self.mpi_group()?.to_rsmpi())
    }

    /// Collective. Prepares one call of `function` for each round.
    ///
    /// A round gives the byte ranges of its send buffer and of its receive buffer: one for each of
    /// `neighbors` in a neighbourhood collective, and otherwise one for each rank.
    pub fn mpi_alltoall(
        &self,
        function: AlltoallFunction,
        neighbors: &[usize],
        rounds: &[[Vec<std::ops::Range<usize>>; 2]],
    ) -> Result<MpiAlltoall> {
        self.collective(|_| MpiAlltoall::new(self.mpi_group()?, function, neighbors, rounds))
    }

    pub(crate) fn mpi_group(&self) -> Result<Rc<MpiGroup>> {
        self.group.clone().as_mpi().ok_or_else(|| {
            crate::Error::Unavailable("this needs MPI ranks; start the program under mpirun".into())
        })
    }
}

/// Waits in a way that a [`Monitor`] can see, that drives MPI's progress, that yields the core when
/// ranks share one, and that lets in-process ranks notice a deadlock.
#[derive(Clone)]
pub struct Waiter {
    group: Rc<dyn Group>,
    monitor: Monitor,
    job_ranks: Arc<[usize]>,
    /// Whether waiting ranks may be asleep, as in-process ranks may.
    sleeps: bool,
}

impl Waiter {
    /// Runs a call that may block on `peer`.
    #[inline]
    pub fn during<R>(&self, cause: Cause, peer: usize, call: impl FnOnce() -> R) -> R {
        self.monitor.during(cause, self.job_ranks[peer], call)
    }

    /// Polls `ready` until it returns true, while waiting for `peer`. `ready` must not block.
    #[inline(always)]
    pub fn wait_until(
        &self,
        cause: Cause,
        peer: usize,
        mut ready: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        for _ in 0..EAGER_POLLS {
            if ready()? {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.wait_long(cause, peer, ready)
    }

    /// Kept out of line, so that a short wait stays a few instructions.
    #[cold]
    #[inline(never)]
    fn wait_long(
        &self,
        cause: Cause,
        peer: usize,
        mut ready: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        self.during(cause, peer, || self.group.wait_until(&mut ready))
    }

    /// Tells `peer` that what it polls for may have changed.
    #[inline]
    pub fn wake(&self, peer: usize) {
        self.wake_all([peer].into_iter());
    }

    /// As [`Self::wake`], for several `peers`. Under MPI nobody sleeps, and they are not even listed.
    #[inline(always)]
    pub fn wake_all(&self, peers: impl Iterator<Item = usize>) {
        if self.sleeps {
            self.wake_threads(peers);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_threads(&self, peers: impl Iterator<Item = usize>) {
        peers.for_each(|peer| self.group.wake(peer));
    }
}
