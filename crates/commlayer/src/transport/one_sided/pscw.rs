//! `rma:pscw`: puts in epochs that involve only the neighbours (post, start, complete, wait).

use crate::backend::mpi::{Design, OneSided};
use crate::transport::{Buffers, Exchange, Route};
use crate::{Comm, Result};

struct Pscw(OneSided);

pub(crate) fn plan(comm: &Comm, route: &Route, put_threads: usize) -> Result<Box<dyn Exchange>> {
    // One slot will do: no put lands before its target has posted, after unpacking.
    let window = OneSided::new(comm, route, Design::Put { slots: 1, threads: put_threads })?;
    Ok(Box::new(Pscw(window)))
}

impl Exchange for Pscw {
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.0.lend(sending, received)
    }

    fn post(&mut self, round: usize) -> Result<()> {
        self.0.expose(round)?;
        self.0.access(round, |window| {
            (0..window.targets(round)).try_for_each(|edge| window.put(round, edge))
        })
    }

    fn wait(&mut self, round: usize) -> Result<()> {
        self.0.end_exposure(round)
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
