//! `aggregate`: all that one node sends to another in a round travels as one message.
//!
//! For each other node, one rank is the *gateway*. The joined messages lie in its shared memory.
//! Senders pack straight into them and receivers read them in place, so joining copies nothing.
//!
//! Each rank numbers the rounds that it goes through, across exchanges, and publishes how far it is
//! in four counters. Each is stored with `Release` after the accesses that it reports, and loaded
//! with `Acquire` before the accesses that it allows. MPI's own accesses lie between the gateway's
//! start of a request and its wait for it.

use super::gateways::{Gateways, Link, Place};
use super::segment::SPACING;
use super::slots::{Counter, different_nodes};
use super::{BetweenNodes, edge_blocks};
use crate::safeguard::Safeguard;
use crate::transport::{
    Block, Call, Cause, Exchange, RequestId, RequestSet, Route, SharedMemory, Side, Transport,
    Waiter,
};
use crate::{Comm, Error, Result};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A segment starts with the counters, and a gateway's buffers follow.
const BUFFERS: usize = 4 * SPACING;
/// How many tags MPI promises.
const TAGS: usize = 1 << 15;

pub(crate) struct Aggregate;

impl Transport for Aggregate {
    fn name(&self) -> String {
        "aggregate".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        super::plan::<Joined>(comm, route, &self.name())
    }
}

impl Aggregate {
    /// Collective. Over all ranks: how many messages of a route go between nodes, their bytes, and
    /// how many are left after joining.
    pub fn survey(comm: &Comm, route: &Route) -> Result<[usize; 3]> {
        let members = comm.node_members()?;
        let far = route.with_peers(|peer| members.binary_search(&peer).is_err());
        let joined = Gateways::new(comm, &far)?.links.iter().filter(|l| !l.is_received).count();
        let sent = || (0..far.rounds()).flat_map(|round| far.sends(round).messages());
        let own = [sent().count(), sent().map(|message| message.bytes).sum(), joined];
        comm.reduce(own, |a, b| std::array::from_fn(|at| a[at] + b[at]))
    }
}

/// The number of the last round for which a rank has done each thing.
struct Progress {
    rank: usize,
    /// It has packed its parts of the joined messages.
    packed: Counter,
    /// It has read its parts.
    released: Counter,
    /// As a gateway, it has received its joined messages.
    arrived: Counter,
    /// As a gateway, it has finished sending them.
    sent: Counter,
}

/// One round on one rank. Arrays hold the sending side, and then the receiving one.
struct JoinedRound {
    /// The other ranks that carry this one's edges.
    gateways: [Vec<Progress>; 2],
    /// The other ranks whose edges this one carries.
    users: [Vec<Progress>; 2],
    requests: [Vec<RequestId>; 2],
}

struct Joined {
    memory: SharedMemory,
    requests: RequestSet,
    waiter: Waiter,
    own: Progress,
    rounds: Vec<JoinedRound>,
    places: Vec<[Vec<Place>; 2]>,
    /// How many rounds this rank has posted, over all exchanges.
    posted: u64,
    awaits_acknowledgements: bool,
    bytes: usize,
}

impl Progress {
    /// # Safety
    /// The result must not be used after `memory` has been freed.
    unsafe fn of(memory: &SharedMemory, rank: usize) -> Result<Self> {
        let segment = memory.segment(rank).ok_or_else(different_nodes)?;
        // SAFETY: the bytes before `BUFFERS` hold nothing but these counters.
        let counters = std::array::from_fn(|at| unsafe { Counter::new(segment, at * SPACING) });
        let [packed, released, arrived, sent] = counters;
        Ok(Self { rank, packed, released, arrived, sent })
    }
}

/// Makes a round's requests, and finds the ranks that it waits for.
///
/// # Safety
/// The result must not be used after `memory` has been freed, and its requests may be started only
/// as [`Joined`] does.
unsafe fn plan_round(
    requests: &mut RequestSet,
    memory: &SharedMemory,
    rank: usize,
    gateways: &Gateways,
    round: usize,
) -> Result<JoinedRound> {
    let own = memory.segment(rank).ok_or_else(different_nodes)?;
    let others = |ranks: BTreeSet<usize>| -> Result<Vec<Progress>> {
        let others = ranks.into_iter().filter(|&other| other != rank);
        // SAFETY: the caller makes the same promise.
        others.map(|other| unsafe { Progress::of(memory, other) }).collect()
    };
    let mut plan = JoinedRound {
        gateways: Default::default(),
        users: Default::default(),
        requests: Default::default(),
    };
    for (half, call) in [Call::PersistentSend, Call::PersistentReceive].into_iter().enumerate() {
        let is_here = |link: &&Link| link.round == round && link.is_received == call.receives();
        let links = || gateways.links.iter().filter(is_here);
        plan.gateways[half] =
            others(gateways.places[round][half].iter().map(|p| p.gateway).collect())?;
        plan.users[half] = others(links().flat_map(|link| &link.users).copied().collect())?;
        for Link { peer, bytes, .. } in links() {
            if bytes.len() > i32::MAX as usize {
                return Err(Error::Unavailable(
                    "aggregate would join 2 GiB or more in one message; choose shared".into(),
                ));
            }
            // SAFETY: the counters keep the node's ranks away while the request is in flight.
            let buffer = unsafe { requests.adopt(own.part(BUFFERS + bytes.start, bytes.len())) };
            let envelope = (*peer, (round % TAGS) as i32);
            plan.requests[half].push(requests.add(call, envelope, buffer, 0..bytes.len())?);
        }
    }
    Ok(plan)
}

/// Waits until a counter of each of `ranks` has reached `number`.
#[inline]
fn await_all(
    waiter: &Waiter,
    cause: Cause,
    ranks: &[Progress],
    counter: impl Fn(&Progress) -> &Counter,
    number: u64,
) -> Result<()> {
    ranks.iter().try_for_each(|other| {
        waiter.wait_until(cause, other.rank, || Ok(counter(other).load(Acquire) >= number))
    })
}

/// Stores `number` in a counter that `ranks` may be waiting for.
#[inline]
fn publish<'a>(
    waiter: &Waiter,
    counter: &Counter,
    number: u64,
    ranks: impl IntoIterator<Item = &'a Progress>,
) {
    counter.store(number, Release);
    ranks.into_iter().for_each(|other| waiter.wake(other.rank));
}

impl Joined {
    /// The number that the next round to be posted had in the last exchange, or 0.
    fn last_use(&self) -> u64 {
        let number = (self.posted + 1).saturating_sub(self.rounds.len() as u64);
        if self.awaits_acknowledgements { number } else { 0 }
    }
}

// SAFETY: each edge has bytes of its own in a joined message. A gateway sends only after all its
// senders have packed, and they pack again only after it has sent. It receives only after all its
// readers have released the last exchange, and they read only after the message has arrived.
unsafe impl BetweenNodes for Joined {
    fn new(comm: &Comm, route: &Route) -> Result<Self> {
        let (rank, gateways) = (comm.rank(), Gateways::new(comm, route)?);
        let bytes = BUFFERS + gateways.links.last().map_or(0, |link| link.bytes.end);
        let mut memory = comm.share_memory(bytes)?;
        let mut requests = RequestSet::new(comm)?;
        // SAFETY: the memory is freed only after the rounds have been dropped, here or in `close`.
        unsafe {
            let plan = |round| plan_round(&mut requests, &memory, rank, &gateways, round);
            let rounds = match comm.agree((0..route.rounds()).map(plan).collect()) {
                Ok(rounds) => rounds,
                Err(error) => return requests.close().and(memory.free()).and(Err(error)),
            };
            Ok(Self {
                own: Progress::of(&memory, rank)?,
                waiter: comm.waiter(),
                places: gateways.places,
                posted: 0,
                awaits_acknowledgements: Safeguard::Acknowledgement.is_kept(),
                memory,
                requests,
                rounds,
                bytes,
            })
        }
    }

    fn blocks(&self, route: &Route, round: usize, _: usize) -> [Vec<Block>; 2] {
        let of_side = |side: &Side, places: &[Place]| {
            let edges = places.iter().enumerate().flat_map(|(edge, place)| {
                let segment = self.memory.segment(place.gateway).expect("`new` has looked");
                edge_blocks(side, edge, segment, BUFFERS + place.offset)
            });
            edges.collect()
        };
        let [sends, receives] = &self.places[round];
        [of_side(route.sends(round), sends), of_side(route.receives(round), receives)]
    }

    unsafe fn reserve(&mut self, round: usize) -> Result<()> {
        let gateways = &self.rounds[round].gateways[0];
        await_all(&self.waiter, Cause::Acknowledgement, gateways, |g| &g.sent, self.last_use())
    }

    unsafe fn post(&mut self, round: usize) -> Result<()> {
        let last_use = self.last_use();
        self.posted += 1;
        let JoinedRound { gateways, users: [senders, readers], requests: [sends, receives] } =
            &self.rounds[round];
        publish(&self.waiter, &self.own.packed, self.posted, &gateways[0]);
        await_all(&self.waiter, Cause::Acknowledgement, readers, |r| &r.released, last_use)?;
        receives.iter().try_for_each(|&receive| self.requests.begin(receive))?;
        await_all(&self.waiter, Cause::Message, senders, |s| &s.packed, self.posted)?;
        sends.iter().try_for_each(|&send| self.requests.begin(send))
    }

    unsafe fn wait(&mut self, round: usize) -> Result<()> {
        let JoinedRound { gateways, users: [senders, readers], requests: [sends, receives] } =
            &self.rounds[round];
        receives.iter().try_for_each(|&receive| self.requests.wait(receive))?;
        publish(&self.waiter, &self.own.arrived, self.posted, readers);
        sends.iter().try_for_each(|&send| self.requests.wait(send))?;
        publish(&self.waiter, &self.own.sent, self.posted, senders);
        await_all(&self.waiter, Cause::Message, &gateways[1], |g| &g.arrived, self.posted)
    }

    unsafe fn release(&mut self, round: usize) {
        publish(&self.waiter, &self.own.released, self.posted, &self.rounds[round].gateways[1]);
    }

    unsafe fn close(&mut self) -> Result<()> {
        self.rounds.clear();
        self.requests.close()?;
        // SAFETY: this is the last call, and the caller will not use the blocks again.
        self.waiter.during(Cause::Collective, 0, || unsafe { self.memory.free() })
    }

    fn progress(&mut self) -> Result<()> {
        self.requests.progress()
    }

    fn buffer_bytes(&self) -> usize {
        self.bytes
    }

    fn internode_messages(&self, round: usize) -> Option<usize> {
        self.rounds.get(round).map(|round| round.requests[0].len())
    }
}
