//! `p2p:*`: the SWAP and SENDRECV protocols of PSTSWM that send and receive in separate calls.

use crate::memory::{Call, Mode, Port, TransferId};
use crate::schedule::order::Order;
use crate::transport::{Buffers, Exchange, Message, Route, Sabotage};
use crate::{Comm, Overlap, Protocol, Result, TransportKind};
use std::collections::{BTreeMap, BTreeSet};

/// Each message has a tag for its data and one for its handshake; MPI promises 32768 tags.
const TAGGED_MESSAGES: usize = 1 << 14;

pub(crate) fn data_label(message: &Message) -> (usize, i32) {
    (message.peer, 2 * (message.ordinal % TAGGED_MESSAGES) as i32)
}

/// A round's send and receive in each step.
pub(crate) fn steps(route: &Route, round: usize) -> BTreeMap<usize, [Option<&Message>; 2]> {
    let mut pairs = BTreeMap::<usize, [Option<&Message>; 2]>::new();
    for (half, side) in [route.sends(round), route.receives(round)].into_iter().enumerate() {
        side.messages().iter().for_each(|m| pairs.entry(m.step).or_default()[half] = Some(m));
    }
    pairs
}

/// The calls of one rank in one step.
#[derive(Clone, Copy)]
struct Calls {
    mode: Mode,
    nonblocking_send: bool,
    nonblocking_receive: bool,
}

impl Calls {
    /// Table 2 of Worley (1998).
    fn of(protocol: Protocol, sends_first: bool) -> Self {
        use Protocol::*;
        let (mode, nonblocking_send, nonblocking_receive) = match protocol {
            Simple => (Mode::Buffered, false, false),
            Sendrecv | OrderedSimple => (Mode::Standard, false, false),
            Isend | OrderedIsend => (Mode::Standard, true, false),
            Irecv | OrderedIrecv => (Mode::Standard, false, sends_first),
            IsendIrecv | OrderedIsendIrecv => (Mode::Standard, sends_first, sends_first),
            Rsend | OrderedRsend => (Mode::Ready, false, true),
            Irsend | OrderedIrsend => (Mode::Ready, true, true),
            OrderedSync => (Mode::Synchronous, false, false),
        };
        Self { mode, nonblocking_send, nonblocking_receive }
    }
}

/// A message, with the empty messages that its receiver sends back. Arrays go by turn.
#[derive(Clone, Copy)]
struct Half {
    data: [TransferId; 2],
    /// Says that the receive has been posted.
    ready: Option<TransferId>,
    /// Says that a buffered message has been received, so that it holds no more space.
    received: Option<[TransferId; 2]>,
}

struct Step {
    send: Option<Half>,
    receive: Option<Half>,
    sends_first: bool,
    calls: Calls,
}

struct Leg {
    steps: Vec<Step>,
    /// By turn; the same twice if sends end within their exchange.
    outgoing: [usize; 2],
    incoming: usize,
    posts: usize,
}

struct PointToPoint {
    port: Port,
    legs: Vec<Leg>,
    receives_ahead: bool,
    splits: bool,
}

pub(crate) fn plan(
    comm: &Comm,
    route: &Route,
    protocol: Protocol,
    overlap: Overlap,
) -> Result<Box<dyn Exchange>> {
    let kind = TransportKind::P2p(protocol);
    let ordered = protocol.name().starts_with("ordered");
    let order = ordered.then(|| Order::new(comm, route)).transpose()?;
    let mut this = PointToPoint {
        port: Port::new(comm)?,
        legs: Vec::new(),
        receives_ahead: overlap != Overlap::None && kind.receives_ahead(),
        splits: overlap == Overlap::Compute && kind.splits(),
    };
    let added = (0..route.rounds()).try_for_each(|round| {
        let first = |step| order.as_ref().is_none_or(|o| o.sends_first(round, step, comm.rank()));
        this.add_leg(route, round, protocol, ordered, first)
    });
    let attached = added.and_then(|()| this.port.attach_buffer());
    if let Err(error) = comm.agree(attached) {
        this.port.close()?;
        return Err(error);
    }
    Ok(Box::new(this))
}

impl PointToPoint {
    fn add_leg(
        &mut self,
        route: &Route,
        round: usize,
        protocol: Protocol,
        ordered: bool,
        sends_first: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (sends, receives) = (route.sends(round), route.receives(round));
        let mut outgoing = [self.port.allocate(sends.bytes())?; 2];
        if self.splits && Calls::of(protocol, true).nonblocking_send {
            outgoing[1] = self.port.allocate(sends.bytes())?;
        }
        let incoming = self.port.allocate(receives.bytes())?;

        let pairs = steps(route, round);
        // A peer that answers within the schedule cannot fall more than two exchanges behind.
        let unanswered =
            if protocol == Protocol::Simple { one_way_peers(route) } else { BTreeSet::new() };
        let mut steps = Vec::new();
        for (step, [send, receive]) in pairs {
            let sends_first = sends_first(step);
            let calls = Calls::of(protocol, sends_first);
            // In an ordered swap, the first rank's data tells the second that it is ready.
            let implied = ordered && send.map(|m| m.peer) == receive.map(|m| m.peer);
            let mut half = |message: &Message, call: Call, areas| {
                let from_first = sends_first != call.receives();
                let ready = calls.mode == Mode::Ready && (from_first || !implied);
                self.add_half(message, call, areas, ready, unanswered.contains(&message.peer))
            };
            let send = send.map(|m| half(m, Call::Send(calls.mode), outgoing)).transpose()?;
            let receive = receive.map(|m| half(m, Call::Receive, [incoming; 2])).transpose()?;
            steps.push(Step { send, receive, sends_first, calls });
        }
        self.legs.push(Leg { steps, outgoing, incoming, posts: 0 });
        Ok(())
    }

    fn add_half(
        &mut self,
        message: &Message,
        call: Call,
        areas: [usize; 2],
        ready: bool,
        received: bool,
    ) -> Result<Half> {
        let (peer, tag) = data_label(message);
        let mut add =
            |area| self.port.add(call, (peer, tag), area, (message.offset, message.bytes));
        let mut data = [add(areas[0])?; 2];
        if areas[1] != areas[0] {
            data[1] = add(areas[1])?;
        }
        let back = if call.receives() { Call::Send(Mode::Standard) } else { Call::Receive };
        let mut token = || self.port.add(back, (peer, tag + 1), Port::EMPTY, (0, 0));
        let ready = (ready && !Sabotage::Handshake.is_on()).then(&mut token).transpose()?;
        let acknowledged = received && !Sabotage::Acknowledgement.is_on();
        let received = if acknowledged { Some([token()?, token()?]) } else { None };
        Ok(Half { data, ready, received })
    }
}

/// The peers with which all of a route's messages go one way.
fn one_way_peers(route: &Route) -> BTreeSet<usize> {
    let [to, from] = [Route::sends, Route::receives].map(|side| {
        let edges = (0..route.rounds()).flat_map(|round| side(route, round).edges());
        edges.map(|edge| edge.peer).collect::<BTreeSet<_>>()
    });
    &to ^ &from
}

impl Step {
    /// Posts the receive, and tells a ready sender so.
    #[inline]
    fn expect(&self, port: &mut Port) -> Result<()> {
        let Some(Half { data, ready, .. }) = &self.receive else { return Ok(()) };
        port.begin(data[0])?;
        ready.map_or(Ok(()), |ready| notify(port, ready))
    }

    #[inline]
    fn send(&self, port: &mut Port, posts: usize) -> Result<()> {
        let Some(Half { data, ready, received }) = &self.send else { return Ok(()) };
        if let Some(ready) = ready {
            port.run(*ready)?;
        }
        if let Some(received) = received.filter(|_| posts >= 2) {
            port.run(received[0])?;
        }
        let data = data[posts % 2];
        if self.calls.nonblocking_send { port.begin(data) } else { port.run(data) }
    }

    #[inline]
    fn receive(&self, port: &mut Port, posted: bool, posts: usize) -> Result<()> {
        let Some(Half { data, received, .. }) = &self.receive else { return Ok(()) };
        if posted { port.wait(data[0]) } else { port.run(data[0]) }?;
        received.map_or(Ok(()), |received| notify(port, received[posts % 2]))
    }

    #[inline]
    fn await_send(&self, port: &mut Port, posts: usize) -> Result<()> {
        self.send.as_ref().map_or(Ok(()), |send| port.wait(send.data[posts % 2]))
    }
}

/// Sends an empty message without blocking. Its predecessor has been asked for by now.
fn notify(port: &mut Port, token: TransferId) -> Result<()> {
    port.wait(token)?;
    port.begin(token)
}

impl Exchange for PointToPoint {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        let Leg { steps, posts, .. } = &self.legs[round];
        if self.splits {
            steps.iter().try_for_each(|step| step.await_send(&mut self.port, *posts))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing = sending.map(|round| self.legs[round].outgoing[self.legs[round].posts % 2]);
        self.port.lend(outgoing, received.map(|round| self.legs[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let port = &mut self.port;
        if self.receives_ahead && round == 0 {
            self.legs.iter().flat_map(|leg| &leg.steps).try_for_each(|step| step.expect(port))?;
        }
        let Leg { steps, posts, .. } = &self.legs[round];
        for step in steps {
            if step.calls.nonblocking_receive && !self.receives_ahead {
                step.expect(port)?;
            }
            let posted = step.calls.nonblocking_receive || self.receives_ahead;
            if !step.sends_first {
                step.receive(port, posted, *posts)?;
            }
            step.send(port, *posts)?;
            if !self.splits {
                if step.sends_first {
                    step.receive(port, posted, *posts)?;
                }
                step.await_send(port, *posts)?;
            }
        }
        self.legs[round].posts += 1;
        Ok(())
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        let Leg { steps, posts, .. } = &self.legs[round];
        if self.splits {
            for step in steps.iter().filter(|step| step.sends_first) {
                step.receive(&mut self.port, self.receives_ahead, posts - 1)?;
            }
        }
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.port.progress()
    }

    fn close(&mut self) -> Result<()> {
        for Leg { steps, posts, .. } in &self.legs {
            for received in steps.iter().filter_map(|step| step.send?.received) {
                (0..2.min(*posts)).try_for_each(|_| self.port.run(received[0]))?;
            }
        }
        self.port.close()
    }

    fn splits(&self) -> bool {
        self.splits
    }

    fn buffer_bytes(&self) -> usize {
        self.port.bytes()
    }
}
