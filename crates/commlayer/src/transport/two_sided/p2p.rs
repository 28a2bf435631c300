//! `p2p:*`: the SWAP and SENDRECV protocols of PSTSWM that send and receive in separate calls.

use super::send_order::SendOrder;
use super::{P2p, Protocol, envelope, steps};
use crate::safeguard::Safeguard;
use crate::transport::{
    BufferId, Buffers, Call, Exchange, Message, Mode, RequestId, RequestSet, Route, Transport,
};
use crate::{Comm, Overlap, Result};
use std::collections::BTreeSet;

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

/// A message, with the empty messages that its receiver sends back. Exchanges take turns with
/// the two entries of an array.
#[derive(Clone, Copy)]
struct MessageRequests {
    data: [RequestId; 2],
    /// Says that the receive has been posted.
    ready: Option<RequestId>,
    /// Says that a buffered message has been received, so that it holds no more space.
    received: Option<[RequestId; 2]>,
}

struct Step {
    send: Option<MessageRequests>,
    receive: Option<MessageRequests>,
    sends_first: bool,
    calls: Calls,
}

struct RoundSteps {
    steps: Vec<Step>,
    /// By turn; the same twice if sends end within their exchange.
    outgoing: [BufferId; 2],
    incoming: BufferId,
    /// How many exchanges have posted the round.
    posts: usize,
}

struct PointToPoint {
    requests: RequestSet,
    rounds: Vec<RoundSteps>,
    receives_ahead: bool,
    splits: bool,
}

pub(super) fn plan(comm: &Comm, route: &Route, protocol: Protocol) -> Result<Box<dyn Exchange>> {
    let overlap = route.overlap();
    let ordered = protocol.name().starts_with("ordered");
    let order = ordered.then(|| SendOrder::new(comm, route)).transpose()?;
    let mut this = PointToPoint {
        requests: RequestSet::new(comm)?,
        rounds: Vec::new(),
        receives_ahead: overlap != Overlap::None && P2p(protocol).can_receive_ahead(),
        splits: overlap == Overlap::Compute && P2p(protocol).can_split(),
    };
    let added = (0..route.rounds()).try_for_each(|round| {
        let first = |step| order.as_ref().is_none_or(|o| o.sends_first(round, step));
        this.add_round(route, round, protocol, ordered, first)
    });
    let attached = added.and_then(|()| this.requests.attach_buffer());
    if let Err(error) = comm.agree(attached) {
        this.requests.close()?;
        return Err(error);
    }
    Ok(Box::new(this))
}

impl PointToPoint {
    fn add_round(
        &mut self,
        route: &Route,
        round: usize,
        protocol: Protocol,
        ordered: bool,
        sends_first: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (sends, receives) = (route.sends(round), route.receives(round));
        let mut outgoing = [self.requests.allocate(sends.bytes())?; 2];
        if self.splits && Calls::of(protocol, true).nonblocking_send {
            outgoing[1] = self.requests.allocate(sends.bytes())?;
        }
        let incoming = self.requests.allocate(receives.bytes())?;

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
            let mut half = |message: &Message, call: Call, buffers| {
                let from_first = sends_first != call.receives();
                let ready = calls.mode == Mode::Ready && (from_first || !implied);
                self.add_message(message, call, buffers, ready, unanswered.contains(&message.peer))
            };
            let send = send.map(|m| half(m, Call::Send(calls.mode), outgoing)).transpose()?;
            let receive = receive.map(|m| half(m, Call::Receive, [incoming; 2])).transpose()?;
            steps.push(Step { send, receive, sends_first, calls });
        }
        self.rounds.push(RoundSteps { steps, outgoing, incoming, posts: 0 });
        Ok(())
    }

    fn add_message(
        &mut self,
        message: &Message,
        call: Call,
        buffers: [BufferId; 2],
        ready: bool,
        received: bool,
    ) -> Result<MessageRequests> {
        let (peer, tag) = envelope(message);
        let mut add = |buffer| self.requests.add(call, (peer, tag), buffer, message.range());
        let mut data = [add(buffers[0])?; 2];
        if buffers[1] != buffers[0] {
            data[1] = add(buffers[1])?;
        }
        let back = if call.receives() { Call::Send(Mode::Standard) } else { Call::Receive };
        let mut token = || self.requests.add(back, (peer, tag + 1), RequestSet::EMPTY, 0..0);
        let ready = (ready && Safeguard::Handshake.is_kept()).then(&mut token).transpose()?;
        let acknowledged = received && Safeguard::Acknowledgement.is_kept();
        let received = if acknowledged { Some([token()?, token()?]) } else { None };
        Ok(MessageRequests { data, ready, received })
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
    fn expect(&self, requests: &mut RequestSet) -> Result<()> {
        let Some(MessageRequests { data, ready, .. }) = &self.receive else { return Ok(()) };
        requests.begin(data[0])?;
        ready.map_or(Ok(()), |ready| notify(requests, ready))
    }

    #[inline]
    fn send(&self, requests: &mut RequestSet, posts: usize) -> Result<()> {
        let Some(MessageRequests { data, ready, received }) = &self.send else { return Ok(()) };
        if let Some(ready) = ready {
            requests.run(*ready)?;
        }
        if let Some(received) = received.filter(|_| posts >= 2) {
            requests.run(received[0])?;
        }
        let data = data[posts % 2];
        if self.calls.nonblocking_send { requests.begin(data) } else { requests.run(data) }
    }

    #[inline]
    fn receive(&self, requests: &mut RequestSet, posted: bool, posts: usize) -> Result<()> {
        let Some(MessageRequests { data, received, .. }) = &self.receive else { return Ok(()) };
        if posted { requests.wait(data[0]) } else { requests.run(data[0]) }?;
        received.map_or(Ok(()), |received| notify(requests, received[posts % 2]))
    }

    #[inline]
    fn await_send(&self, requests: &mut RequestSet, posts: usize) -> Result<()> {
        self.send.as_ref().map_or(Ok(()), |send| requests.wait(send.data[posts % 2]))
    }
}

/// Sends an empty message without blocking. Its predecessor has been asked for by now.
fn notify(requests: &mut RequestSet, token: RequestId) -> Result<()> {
    requests.wait(token)?;
    requests.begin(token)
}

impl Exchange for PointToPoint {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        let RoundSteps { steps, posts, .. } = &self.rounds[round];
        if self.splits {
            steps.iter().try_for_each(|step| step.await_send(&mut self.requests, *posts))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing =
            sending.map(|round| self.rounds[round].outgoing[self.rounds[round].posts % 2]);
        self.requests.lend(outgoing, received.map(|round| self.rounds[round].incoming))
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let requests = &mut self.requests;
        if self.receives_ahead && round == 0 {
            self.rounds
                .iter()
                .flat_map(|round| &round.steps)
                .try_for_each(|step| step.expect(requests))?;
        }
        let RoundSteps { steps, posts, .. } = &self.rounds[round];
        for step in steps {
            if step.calls.nonblocking_receive && !self.receives_ahead {
                step.expect(requests)?;
            }
            let posted = step.calls.nonblocking_receive || self.receives_ahead;
            if !step.sends_first {
                step.receive(requests, posted, *posts)?;
            }
            step.send(requests, *posts)?;
            if !self.splits {
                if step.sends_first {
                    step.receive(requests, posted, *posts)?;
                }
                step.await_send(requests, *posts)?;
            }
        }
        self.rounds[round].posts += 1;
        Ok(())
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        let RoundSteps { steps, posts, .. } = &self.rounds[round];
        if self.splits {
            for step in steps.iter().filter(|step| step.sends_first) {
                step.receive(&mut self.requests, self.receives_ahead, posts - 1)?;
            }
        }
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.requests.progress()
    }

    fn close(&mut self) -> Result<()> {
        for RoundSteps { steps, posts, .. } in &self.rounds {
            for received in steps.iter().filter_map(|step| step.send?.received) {
                (0..2.min(*posts)).try_for_each(|_| self.requests.run(received[0]))?;
            }
        }
        self.requests.close()
    }

    fn splits(&self) -> bool {
        self.splits
    }

    fn buffer_bytes(&self) -> usize {
        self.requests.bytes()
    }
}
