//! `rma:pscw`: puts in epochs that involve only the neighbours (post, start, complete, wait).

use super::{Direction, Handshake, RouteWindow, WindowSource};
use crate::transport::{Cause, Exchange, RankSet, Route, Side, Transport};
use crate::{Comm, Result};

const SOURCE: WindowSource = WindowSource::of_comm("rma:pscw");

pub(crate) struct PutWithPscw;

impl Transport for PutWithPscw {
    fn name(&self) -> String {
        SOURCE.name.into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        super::plan(comm, route, SOURCE, Direction::ActivePut, |window| {
            let (mut origins, mut targets) = (Vec::new(), Vec::new());
            for round in 0..route.rounds() {
                origins.push(rank_set(window, route.receives(round))?);
                targets.push(rank_set(window, route.sends(round))?);
            }
            Ok(Epochs { origins, targets })
        })
    }

    fn uses_put_threads(&self) -> bool {
        true
    }
}

fn rank_set(window: &mut RouteWindow, side: &Side) -> Result<Option<RankSet>> {
    let ranks: Vec<_> = side.edges().iter().map(|edge| edge.peer).collect();
    let make = || window.call(Cause::Neighbors, |window| window.rank_set(&ranks));
    (!ranks.is_empty()).then(make).transpose()
}

/// By round; `None` where there is no such rank, and so no epoch.
struct Epochs {
    origins: Vec<Option<RankSet>>,
    targets: Vec<Option<RankSet>>,
}

// SAFETY: a target lets its origins in only from its `post` to its `wait`, and an origin completes
// its puts inside its own `post`.
unsafe impl Handshake for Epochs {
    unsafe fn post(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        if let Some(origins) = self.origins[round] {
            window.call(Cause::Neighbors, |window| window.post(origins))?;
        }
        let Some(targets) = self.targets[round] else { return Ok(()) };
        window.call(Cause::Neighbors, |window| window.start(targets))?;
        // SAFETY: as above.
        window.outgoing_edges(round).try_for_each(|edge| unsafe { window.put(round, edge) })?;
        window.call(Cause::Neighbors, |window| window.complete())
    }

    unsafe fn wait(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        self.origins[round].map_or(Ok(()), |_| window.call(Cause::Neighbors, |w| w.wait()))
    }
}
