//! `rma:fence`: puts between fences, as in Mod_Comm's MPI-2 version.

use crate::backend::mpi::{Design, Fence, OneSided};
use crate::transport::{Buffers, Exchange, Route};
use crate::{Comm, Result};

struct Fenced {
    window: OneSided,
    last_round: usize,
}

pub(crate) fn plan(comm: &Comm, route: &Route, put_threads: usize) -> Result<Box<dyn Exchange>> {
    // One slot will do: no put lands before its target has opened the epoch, after unpacking.
    let window = OneSided::new(comm, route, Design::Put { slots: 1, threads: put_threads })?;
    Ok(Box::new(Fenced { window, last_round: route.rounds() - 1 }))
}

impl Exchange for Fenced {
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.window.lend(sending, received)
    }

    fn post(&mut self, round: usize) -> Result<()> {
        // The fence that ends a round opens the next.
        if round == 0 {
            self.window.fence(Fence::First)?;
        }
        (0..self.window.targets(round)).try_for_each(|edge| self.window.put(round, edge))
    }

    fn wait(&mut self, round: usize) -> Result<()> {
        self.window.fence(if round == self.last_round { Fence::Last } else { Fence::Between })
    }

    fn progress(&mut self) -> Result<()> {
        self.window.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.window.close()
    }

    fn splits(&self) -> bool {
        true
    }

    fn buffer_bytes(&self) -> usize {
        self.window.bytes()
    }
}
