//! `rma:signal`: passive-target puts, each followed by an atomic flag, as with SHMEM's put.

use crate::backend::mpi::{Design, OneSided};
use crate::transport::{Buffers, Exchange, Route};
use crate::{Comm, Result};

struct Signalled(OneSided);

pub(crate) fn plan(comm: &Comm, route: &Route, put_threads: usize) -> Result<Box<dyn Exchange>> {
    let mut window = OneSided::new(comm, route, Design::Put { slots: 2, threads: put_threads })?;
    window.lock_all()?;
    Ok(Box::new(Signalled(window)))
}

impl Exchange for Signalled {
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.0.lend(sending, received)
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let edges = 0..self.0.targets(round);
        for edge in edges.clone() {
            self.0.await_acknowledgement(round, edge)?;
            self.0.put(round, edge)?;
        }
        // The data must have landed before its flag is raised.
        self.0.flush_targets(round)?;
        edges.into_iter().try_for_each(|edge| self.0.announce(round, edge))?;
        self.0.flush_targets(round)
    }

    fn wait(&mut self, round: usize) -> Result<()> {
        (0..self.0.origins(round)).try_for_each(|edge| self.0.await_announcement(round, edge))?;
        self.0.synchronize()
    }

    fn release(&mut self, round: usize) -> Result<()> {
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
