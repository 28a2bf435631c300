//! `rma:fence`: puts between fences, as in Mod_Comm's MPI-2 version.

use super::{Direction, Handshake, RouteWindow, WindowSource};
use crate::transport::{Cause, Exchange, Fence, Route, Transport};
use crate::{Comm, Result};

const SOURCE: WindowSource = WindowSource::of_comm("rma:fence");

pub(crate) struct PutWithFence;

impl Transport for PutWithFence {
    fn name(&self) -> String {
        SOURCE.name.into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        let fences = Fences { last_round: route.rounds() - 1 };
        super::plan(comm, route, SOURCE, Direction::ActivePut, |_| Ok(fences))
    }

    fn uses_put_threads(&self) -> bool {
        true
    }
}

struct Fences {
    last_round: usize,
}

// SAFETY: a round's puts lie between two fences. Its target joins the first of them after it has
// released the round's last turn, and the second completes them.
unsafe impl Handshake for Fences {
    unsafe fn post(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        // The fence that ends a round opens the next.
        if round == 0 {
            window.call(Cause::Fence, |window| window.fence(Fence::First))?;
        }
        // SAFETY: as above.
        window.outgoing_edges(round).try_for_each(|edge| unsafe { window.put(round, edge) })
    }

    unsafe fn wait(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        let place = if round == self.last_round { Fence::Last } else { Fence::Between };
        window.call(Cause::Fence, |window| window.fence(place))
    }
}
