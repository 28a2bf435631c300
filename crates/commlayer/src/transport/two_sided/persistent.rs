//! `persistent`: requests made once and restarted.

use super::p2p::data_label;
use crate::memory::{Call, Port, TransferId};
use crate::transport::{Buffers, Exchange, Route, Side};
use crate::{Comm, Overlap, Result};

struct Leg {
    /// By turn.
    sends: [Vec<TransferId>; 2],
    receives: Vec<TransferId>,
    outgoing: [usize; 2],
    incoming: Option<usize>,
    turn: usize,
}

/// Persistent requests for some of a route's messages. `shared` uses them for other nodes.
pub(crate) struct Requests {
    pub port: Port,
    legs: Vec<Leg>,
    overlap: Overlap,
}

pub(crate) fn plan(comm: &Comm, route: &Route, overlap: Overlap) -> Result<Box<dyn Exchange>> {
    let mut requests = Requests::new(Port::new(comm)?, overlap);
    let added = (0..route.rounds()).try_for_each(|round| {
        let mut slot = || requests.port.allocate(route.sends(round).bytes());
        let first = slot()?;
        let second = if overlap == Overlap::Compute { slot()? } else { first };
        requests.add_leg(route, round, [first, second], |_| true)
    });
    if let Err(error) = comm.agree(added) {
        requests.close()?;
        return Err(error);
    }
    Ok(Box::new(requests))
}

impl Requests {
    pub fn new(port: Port, overlap: Overlap) -> Self {
        Self { port, legs: Vec::new(), overlap }
    }

    /// Adds the next round's messages with the `chosen` peers, sent from the port's given buffers.
    pub fn add_leg(
        &mut self,
        route: &Route,
        round: usize,
        outgoing: [usize; 2],
        chosen: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (sends, receives) = (route.sends(round), route.receives(round));
        let needed = receives.edges().iter().any(|edge| chosen(edge.peer));
        let incoming = needed.then(|| self.port.allocate(receives.bytes())).transpose()?;
        let mut add = |call, side: &Side, area| -> Result<Vec<_>> {
            let messages = side.messages().iter().filter(|message| chosen(message.peer));
            messages
                .map(|m| self.port.add(call, data_label(m), area, (m.offset, m.bytes)))
                .collect()
        };
        let first = add(Call::PersistentSend, sends, outgoing[0])?;
        let second = match outgoing {
            [one, other] if one == other => first.clone(),
            [_, other] => add(Call::PersistentSend, sends, other)?,
        };
        let receives = add(Call::PersistentReceive, receives, incoming.unwrap_or(Port::EMPTY))?;
        self.legs.push(Leg { sends: [first, second], receives, outgoing, incoming, turn: 0 });
        Ok(())
    }

    /// The port's buffer for a round's receives, if it has any.
    pub fn incoming(&self, round: usize) -> Option<usize> {
        self.legs[round].incoming
    }

    /// Whether there is no request at all.
    pub fn is_empty(&self) -> bool {
        self.legs.iter().all(|leg| leg.sends[0].is_empty() && leg.receives.is_empty())
    }
}

impl Exchange for Requests {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        let leg = &self.legs[round];
        leg.sends[leg.turn].iter().try_for_each(|&send| self.port.wait(send))
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.legs[round].outgoing[self.legs[round].turn]);
        self.port.lend(outgoing, received.and_then(|round| self.legs[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let expected = match (self.overlap, round) {
            (Overlap::None, _) => &self.legs[round..=round],
            (_, 0) => &self.legs[..],
            _ => &[],
        };
        let leg = &self.legs[round];
        let receives = expected.iter().flat_map(|leg| &leg.receives);
        receives.chain(&leg.sends[leg.turn]).try_for_each(|&request| self.port.begin(request))
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        let leg = &self.legs[round];
        leg.receives.iter().try_for_each(|&receive| self.port.wait(receive))?;
        if self.overlap != Overlap::Compute {
            // Many libraries move a long message only while its sender is inside MPI.
            self.reserve(round)?;
        }
        self.legs[round].turn ^= 1;
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.port.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.port.close()
    }

    fn splits(&self) -> bool {
        true
    }

    fn buffer_bytes(&self) -> usize {
        self.port.bytes()
    }
}
