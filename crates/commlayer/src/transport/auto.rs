//! `auto`: a choice that is safe on any machine, made without measuring.

use super::shared::{Aggregate, Shared};
use super::two_sided::Persistent;
use crate::transport::{Exchange, Route, Transport};
use crate::{Comm, Error, Overlap, Result};

/// Joining is expected to win if it leaves at most one in this many messages between nodes.
const FEWEST_JOINED: usize = 4;
/// Also, they must be this short on average, so that their number costs more than their bytes.
const LONGEST_JOINED: usize = 4 << 10;

pub(super) struct Auto;

impl Transport for Auto {
    fn name(&self) -> String {
        "auto".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        Ok(choose(comm, route)?.1)
    }

    fn can_receive_ahead(&self) -> bool {
        true
    }
}

/// Collective. Plans on the transport that `auto` becomes here, and returns its name too.
pub(crate) fn choose(comm: &Comm, route: &Route) -> Result<(String, Box<dyn Exchange>)> {
    let best: &dyn Transport = if joining_wins(comm, route)? { &Aggregate } else { &Shared };
    match comm.agree(best.plan(comm, route)) {
        Err(Error::Unavailable(_)) => Ok((Persistent.name(), Persistent.plan(comm, route)?)),
        outcome => Ok((best.name(), outcome?)),
    }
}

/// Collective.
fn joining_wins(comm: &Comm, route: &Route) -> Result<bool> {
    // With `aggregate`, a start waits for other ranks of the node, which would eat into an overlap.
    if route.overlap() == Overlap::Compute || comm.node_members()?.len() == comm.size() {
        return Ok(false);
    }
    let [messages, bytes, joined] = Aggregate::survey(comm, route)?;
    Ok(joined > 0 && messages >= FEWEST_JOINED * joined && bytes <= LONGEST_JOINED * messages)
}
