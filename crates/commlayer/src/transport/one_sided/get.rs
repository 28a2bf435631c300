//! `rma:get`: the sender raises an atomic flag and the receiver fetches, as with SHMEM's get.

use crate::backend::mpi::{Design, OneSided};
use crate::transport::{Buffers, Exchange, Route};
use crate::{Comm, Result};

struct Fetched(OneSided);

pub(crate) fn plan(comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
    let mut window = OneSided::new(comm, route, Design::Get)?;
    window.lock_all()?;
    Ok(Box::new(Fetched(window)))
}

impl Exchange for Fetched {
    fn reserve(&mut self, round: usize) -> Result<()> {
        (0..self.0.targets(round)).try_for_each(|edge| self.0.await_acknowledgement(round, edge))
    }

    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.0.lend(sending, received)
    }

    fn post(&mut self, round: usize) -> Result<()> {
        self.0.synchronize()?;
        (0..self.0.targets(round)).try_for_each(|edge| self.0.announce(round, edge))?;
        self.0.flush_targets(round)
    }

    fn wait(&mut self, round: usize) -> Result<()> {
        for edge in 0..self.0.origins(round) {
            self.0.await_announcement(round, edge)?;
            self.0.get(round, edge)?;
        }
        self.0.flush_origins(round)?;
        self.0.acknowledge(round)
    }

    fn progress(&mut self) -> Result<()> {
        self.0.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }

    fn splits(&self) -> bool {
        true
    }

    fn buffer_bytes(&self) -> usize {
        self.0.bytes()
    }
}
