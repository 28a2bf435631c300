//! Active-target synchronisation: fences, and post, start, complete and wait.

use super::{Half, OneSided};
use crate::Result;
use crate::monitor::Cause;
use mpi::ffi::{self, MPI_Comm, MPI_Group};
use std::ffi::c_int;

/// A fence's place among those of one exchange.
pub(crate) enum Fence {
    First,
    Between,
    Last,
}

impl OneSided {
    /// Collective.
    pub fn fence(&self, place: Fence) -> Result<()> {
        // We only ever read our window, and all ranks make the same assertions.
        let assertions = match place {
            Fence::First => ffi::MPI_MODE_NOPRECEDE,
            Fence::Between => ffi::MPI_MODE_NOSTORE,
            Fence::Last => ffi::MPI_MODE_NOSTORE | ffi::MPI_MODE_NOSUCCEED,
        };
        // SAFETY: the window is live.
        self.peers.during(Cause::Fence, 0, || unsafe {
            call!(MPI_Win_fence(assertions as c_int, self.window.raw))
        })
    }

    /// Lets a round's origins in.
    pub fn expose(&mut self, round: usize) -> Result<()> {
        let Some(origins) = self.legs[round].receives.group(self.comm)? else { return Ok(()) };
        // SAFETY: the handles are live.
        unsafe { call!(MPI_Win_post(origins, 0, self.window.raw)) }
    }

    /// Runs `operations` in an access epoch on a round's targets.
    pub fn access(
        &mut self,
        round: usize,
        operations: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let Some(targets) = self.legs[round].sends.group(self.comm)? else { return Ok(()) };
        // SAFETY: the handles are live.
        self.peers.during(Cause::Neighbors, 0, || unsafe {
            call!(MPI_Win_start(targets, 0, self.window.raw))
        })?;
        operations(self)?;
        // SAFETY: the epoch was opened above.
        self.peers
            .during(Cause::Neighbors, 0, || unsafe { call!(MPI_Win_complete(self.window.raw)) })
    }

    /// Waits until a round's origins have completed.
    pub fn end_exposure(&self, round: usize) -> Result<()> {
        if self.origins(round) == 0 {
            return Ok(());
        }
        // SAFETY: `expose` opened the epoch.
        self.peers.during(Cause::Neighbors, 0, || unsafe { call!(MPI_Win_wait(self.window.raw)) })
    }
}

impl Half {
    /// `None` if there are no peers.
    fn group(&mut self, comm: MPI_Comm) -> Result<Option<MPI_Group>> {
        if self.group.is_none() && !self.links.is_empty() {
            let ranks: Vec<_> = self.links.iter().map(|link| link.edge.peer as c_int).collect();
            // SAFETY: the communicator is live, and the ranks are distinct members of it.
            unsafe {
                let (mut all, mut chosen) = (ffi::RSMPI_GROUP_NULL, ffi::RSMPI_GROUP_NULL);
                call!(MPI_Comm_group(comm, &mut all))?;
                call!(MPI_Group_incl(all, ranks.len() as c_int, ranks.as_ptr(), &mut chosen))?;
                call!(MPI_Group_free(&mut all))?;
                self.group = Some(chosen);
            }
        }
        Ok(self.group)
    }
}
