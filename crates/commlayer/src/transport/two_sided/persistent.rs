//! `persistent`: requests made once and restarted.

use super::envelope;
use crate::transport::{
    Block, BufferId, Buffers, Call, Exchange, RequestId, RequestSet, Route, Side, Transport,
};
use crate::{Comm, Overlap, Result};

/// Unless the caller overlaps, no more of a round's sends than this are in flight at once. MPI
/// libraries search their queues linearly, and a network has only so much room.
const IN_FLIGHT: usize = 32;

pub(crate) struct Persistent;

impl Transport for Persistent {
    fn name(&self) -> String {
        "persistent".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        Ok(Box::new(PersistentExchange::new(comm, route)?))
    }

    fn can_receive_ahead(&self) -> bool {
        true
    }
}

struct RoundRequests {
    /// Exchanges take turns with two slots. They are the same unless sends outlast their exchange.
    outgoing: [BufferId; 2],
    /// By slot.
    sends: [Vec<RequestId>; 2],
    slot: usize,
    incoming: BufferId,
    receives: Vec<RequestId>,
}

/// `shared` uses it too, for other nodes.
pub(crate) struct PersistentExchange {
    requests: RequestSet,
    rounds: Vec<RoundRequests>,
    overlap: Overlap,
}

impl PersistentExchange {
    /// Collective. Fails on all ranks or none.
    pub fn new(comm: &Comm, route: &Route) -> Result<Self> {
        let mut requests = RequestSet::new(comm)?;
        let rounds = (0..route.rounds()).map(|round| add_round(&mut requests, route, round));
        match comm.agree(rounds.collect()) {
            Ok(rounds) => Ok(Self { requests, rounds, overlap: route.overlap() }),
            Err(error) => requests.close().and(Err(error)),
        }
    }

    /// The buffer that a round sends from in the exchange of this number, counted from 0.
    pub fn send_buffer(&self, round: usize, exchange: usize) -> &Block {
        self.requests.block(self.rounds[round].outgoing[exchange % 2])
    }

    /// The buffer that a round receives into.
    pub fn receive_buffer(&self, round: usize) -> &Block {
        self.requests.block(self.rounds[round].incoming)
    }
}

fn add_round(requests: &mut RequestSet, route: &Route, round: usize) -> Result<RoundRequests> {
    let mut add = |call, side: &Side| -> Result<(BufferId, Vec<RequestId>)> {
        let buffer = requests.allocate(side.bytes())?;
        // In the order of the steps, not of the peers, or all ranks would send to rank 0 first.
        let mut messages = Vec::from_iter(side.messages());
        messages.sort_by_key(|message| message.step);
        let added = messages.iter().map(|m| requests.add(call, envelope(m), buffer, m.range()));
        Ok((buffer, added.collect::<Result<_>>()?))
    };
    let first = add(Call::PersistentSend, route.sends(round))?;
    let second = match route.overlap() {
        Overlap::Compute => add(Call::PersistentSend, route.sends(round))?,
        _ => first.clone(),
    };
    let (incoming, receives) = add(Call::PersistentReceive, route.receives(round))?;
    let (outgoing, sends) = ([first.0, second.0], [first.1, second.1]);
    Ok(RoundRequests { outgoing, sends, slot: 0, incoming, receives })
}

impl Exchange for PersistentExchange {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        let RoundRequests { sends, slot, .. } = &self.rounds[round];
        sends[*slot].iter().try_for_each(|&send| self.requests.wait(send))
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.rounds[round].outgoing[self.rounds[round].slot]);
        self.requests.lend(outgoing, received.map(|round| self.rounds[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let expected = match (self.overlap, round) {
            (Overlap::None, _) => &self.rounds[round..=round],
            (_, 0) => &self.rounds[..],
            _ => &[],
        };
        let RoundRequests { sends, slot, .. } = &self.rounds[round];
        let mut receives = expected.iter().flat_map(|round| &round.receives);
        receives.try_for_each(|&receive| self.requests.begin(receive))?;
        // Every rank posts its receives before it waits for a send, so this cannot deadlock.
        for (at, &send) in sends[*slot].iter().enumerate() {
            if at >= IN_FLIGHT && self.overlap != Overlap::Compute {
                self.requests.wait(sends[*slot][at - IN_FLIGHT])?;
            }
            self.requests.begin(send)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        self.rounds[round].receives.iter().try_for_each(|&receive| self.requests.wait(receive))?;
        if self.overlap != Overlap::Compute {
            // Many libraries move a long message only while its sender is inside MPI.
            self.reserve(round)?;
        }
        self.rounds[round].slot ^= 1;
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.requests.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.requests.close()
    }

    fn splits(&self) -> bool {
        true
    }

    fn buffer_bytes(&self) -> usize {
        self.requests.bytes()
    }
}
