//! `p2p:sendrecv`: one `MPI_Sendrecv` for each step.

use super::{envelope, steps};
use crate::transport::{
    BufferId, Buffers, Call, Exchange, Message, Mode, RequestId, RequestSet, Route,
};
use crate::{Comm, Result};

struct RoundSteps {
    /// The send and the receive of each.
    steps: Vec<[Option<RequestId>; 2]>,
    outgoing: BufferId,
    incoming: BufferId,
}

struct Sendrecv {
    requests: RequestSet,
    rounds: Vec<RoundSteps>,
}

pub(super) fn plan(comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
    let mut requests = RequestSet::new(comm)?;
    let rounds = (0..route.rounds()).map(|round| add_round(&mut requests, route, round));
    match comm.agree(rounds.collect()) {
        Ok(rounds) => Ok(Box::new(Sendrecv { requests, rounds })),
        Err(error) => requests.close().and(Err(error)),
    }
}

fn add_round(requests: &mut RequestSet, route: &Route, round: usize) -> Result<RoundSteps> {
    let outgoing = requests.allocate(route.sends(round).bytes())?;
    let incoming = requests.allocate(route.receives(round).bytes())?;
    let mut add = |message: Option<&Message>, call, buffer| {
        message.map(|m| requests.add(call, envelope(m), buffer, m.range())).transpose()
    };
    let step = |[send, receive]: [Option<&Message>; 2]| {
        Ok([
            add(send, Call::Send(Mode::Standard), outgoing)?,
            add(receive, Call::Receive, incoming)?,
        ])
    };
    let steps = steps(route, round).into_values().map(step).collect::<Result<_>>()?;
    Ok(RoundSteps { steps, outgoing, incoming })
}

impl Exchange for Sendrecv {
    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.rounds[round].outgoing);
        self.requests.lend(outgoing, received.map(|round| self.rounds[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        for &[send, receive] in &self.rounds[round].steps {
            self.requests.send_receive(send, receive)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.requests.close()
    }

    fn buffer_bytes(&self) -> usize {
        self.requests.bytes()
    }
}
