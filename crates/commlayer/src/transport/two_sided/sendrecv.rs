//! `p2p:sendrecv`: one `MPI_Sendrecv` for each step.

use super::p2p::{data_label, steps};
use crate::memory::{Call, Mode, Port, TransferId};
use crate::transport::{Buffers, Exchange, Message, Route};
use crate::{Comm, Result};

struct Leg {
    /// The send and the receive of each.
    steps: Vec<[Option<TransferId>; 2]>,
    outgoing: usize,
    incoming: usize,
}

struct Sendrecv {
    port: Port,
    legs: Vec<Leg>,
}

pub(crate) fn plan(comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
    let mut port = Port::new(comm)?;
    let legs = (0..route.rounds()).map(|round| leg(&mut port, route, round));
    match comm.agree(legs.collect()) {
        Ok(legs) => Ok(Box::new(Sendrecv { port, legs })),
        Err(error) => port.close().and(Err(error)),
    }
}

fn leg(port: &mut Port, route: &Route, round: usize) -> Result<Leg> {
    let outgoing = port.allocate(route.sends(round).bytes())?;
    let incoming = port.allocate(route.receives(round).bytes())?;
    let mut add = |message: Option<&Message>, call, area| {
        message.map(|m| port.add(call, data_label(m), area, (m.offset, m.bytes))).transpose()
    };
    let step = |[send, receive]: [Option<&Message>; 2]| {
        Ok([
            add(send, Call::Send(Mode::Standard), outgoing)?,
            add(receive, Call::Receive, incoming)?,
        ])
    };
    let steps = steps(route, round).into_values().map(step).collect::<Result<_>>()?;
    Ok(Leg { steps, outgoing, incoming })
}

impl Exchange for Sendrecv {
    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.legs[round].outgoing);
        self.port.lend(outgoing, received.map(|round| self.legs[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        for &[send, receive] in &self.legs[round].steps {
            self.port.send_receive(send, receive)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.port.close()
    }

    fn buffer_bytes(&self) -> usize {
        self.port.bytes()
    }
}
