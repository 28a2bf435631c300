//! Send buffers in shared memory, which their receivers read in place.
//!
//! A rank packs into its own segment, and then writes a *notice*: one cache line holding the number
//! of that posting. The receiver polls the notice, reads the data where it lies, and acknowledges
//! by counting up a line of its own. Two things keep a small swap down to one line in each
//! direction: a payload that fits rides in the notice, and so does the latest acknowledgement.
//! Notices rotate, so that a sender can win the next one's line back while it waits.
//!
//! Two ranks that send each other about as much in a round *trade* two blocks instead: each packs
//! into the one that it has just read. That needs no acknowledgement and half the memory, and
//! between cores that share no cache, it saves taking every line away from the reader again.

use super::segment::{RIDER, RoundSite, Segment, TURNS};
use crate::backend::SharedMemory;
use crate::comm::Peers;
use crate::memory::{ALIGN, Block, Departures, Port};
use crate::monitor::Cause;
use crate::transport::{Arrivals, Buffers, Edge, Incoming, Outgoing, Route, Sabotage, Side};
use crate::{Comm, Result};
use std::array::from_fn;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A notice is a payload, an acknowledgement, and a posting's number.
const NOTICE_ACKNOWLEDGED: usize = RIDER;
const NOTICE_NUMBER: usize = RIDER + 8;

/// A rank on this node. Postings between two ranks are numbered from 1, through all rounds.
#[derive(Default)]
struct Neighbor {
    rank: usize,
    /// Where we count its postings that we have read, in our segment, and it ours, in its own.
    our_count: usize,
    its_count: Option<Block>,
    posted: u64,
    /// How many of our postings it is known to have read.
    acknowledged: u64,
    read: u64,
}

struct Leaving {
    neighbor: usize,
    edge: Edge,
    /// By turn.
    notices: [Block; TURNS],
    /// The numbers of the last two postings, by slot.
    numbers: [u64; 2],
    trades: bool,
}

struct Arriving {
    neighbor: usize,
    /// By turn.
    notices: [Block; TURNS],
}

/// Where an incoming message is read.
enum Source {
    /// In shared memory, by turn.
    Node([Block; TURNS]),
    /// At this offset of the port's receive buffer.
    Port(usize),
}

struct Leg {
    /// The port's numbers for the send buffer of each slot; the same twice if there is only one.
    areas: [usize; 2],
    outgoing: Vec<Leaving>,
    /// By slot: where each message is packed. Empty unless some edge trades.
    departures: [Vec<Block>; 2],
    arriving: Vec<Arriving>,
    /// Moves on when the round is released.
    turn: usize,
    sources: Vec<Source>,
    /// The port's buffer for messages from other nodes.
    remote: Option<Block>,
}

impl Arrivals for Leg {
    #[inline]
    fn message(&self, index: usize) -> &[u8] {
        // SAFETY: a leg is lent only between `wait` and `release`, when the sender leaves this
        // turn's slot alone; and `Slots::lend` has checked that the port's buffer is idle.
        unsafe {
            match (&self.sources[index], &self.remote) {
                (Source::Node(slots), _) => slots[self.turn].bytes(),
                (Source::Port(offset), Some(remote)) => &remote.bytes()[*offset..],
                (Source::Port(_), None) => &[],
            }
        }
    }
}

/// The node-local part of the `shared` transport. Its methods must be called in the order that
/// [`Exchange`](crate::transport::Exchange) lays down, which [`Plan`](crate::Plan) does.
pub(crate) struct Slots {
    memory: SharedMemory,
    own: Block,
    peers: Peers,
    neighbors: Vec<Neighbor>,
    legs: Vec<Leg>,
    acknowledges: bool,
}

impl Slots {
    /// Collective. Gives `port` the send buffers, `slots(round's sends)` for each round.
    pub fn new(
        comm: &Comm,
        route: &Route,
        port: &mut Port,
        slots: impl Fn(&Side) -> usize,
    ) -> Result<Self> {
        let nodes = comm.all_gather(&[comm.collective(|group| group.node_leader())?])?.concat();
        let segment = Segment::new(route, |peer| nodes[peer] == nodes[comm.rank()], slots);
        let memory = comm.collective(|group| group.share_memory(segment.bytes))?;
        let own = memory.segments[comm.rank()].clone().expect("a rank shares its own node");
        let neighbor = |&(rank, our_count): &_| Neighbor { rank, our_count, ..Neighbor::default() };
        let neighbors = segment.counts.iter().map(neighbor).collect();
        let acknowledges = !Sabotage::Acknowledgement.is_on();
        let mut this =
            Self { memory, own, peers: comm.peers(), neighbors, legs: vec![], acknowledges };
        this.swap_counters(comm)?;
        let told = route
            .tell_receivers(comm, |round, at, edge| segment.rounds[round].describe(at, edge))?;
        for (round, site) in segment.rounds.iter().enumerate() {
            let leg =
                this.leg(port, site, [route.sends(round), route.receives(round)], &told[round]);
            this.legs.push(leg);
        }
        Ok(this)
    }

    fn swap_counters(&mut self, comm: &Comm) -> Result<()> {
        let mut offsets = vec![Vec::new(); comm.size()];
        self.neighbors.iter().for_each(|neighbor| offsets[neighbor.rank].push(neighbor.our_count));
        let offsets = comm.all_to_all(&offsets)?;
        for Neighbor { rank, its_count, .. } in &mut self.neighbors {
            let segment = self.memory.segments[*rank].as_ref();
            *its_count = segment.map(|segment| segment.part(offsets[*rank][0], 8));
        }
        Ok(())
    }

    fn neighbor(&self, rank: usize) -> Option<usize> {
        self.neighbors.binary_search_by_key(&rank, |neighbor| neighbor.rank).ok()
    }

    /// `told` is what the sender of each incoming edge says of it.
    fn leg(
        &self,
        port: &mut Port,
        site: &RoundSite,
        [sends, receives]: [&Side; 2],
        told: &[[[usize; TURNS]; 2]],
    ) -> Leg {
        let mut adopt = |slot: usize| port.adopt(self.own.part(site.slots[slot], site.bytes));
        let first = adopt(0);
        let areas = [first, if site.slots[1] == site.slots[0] { first } else { adopt(1) }];
        let near =
            |edge: &Edge| self.neighbor(edge.peer).zip(self.memory.segments[edge.peer].as_ref());
        // A traded pair of blocks: ours, then the peer's. Each rank packs its own in even turns.
        let pair = |edge: &Edge| {
            let ours = site.edges[sends.edge_with(edge.peer)?].traded?;
            Some([(&self.own, ours), (near(edge)?.1, told[receives.edge_with(edge.peer)?][1][0])])
        };
        let parts = |side: &Side, edge: &Edge, (segment, start): (&Block, usize)| -> Vec<Block> {
            let messages = side.messages()[edge.messages.clone()].iter();
            messages.map(|m| segment.part(start + m.offset - edge.offset, m.bytes)).collect()
        };

        let (mut outgoing, mut departures) = (Vec::new(), [Vec::new(), Vec::new()]);
        let any_trades = site.edges.iter().any(|edge| edge.traded.is_some());
        for (edge, place) in sends.edges().iter().zip(&site.edges) {
            outgoing.extend(near(edge).map(|(neighbor, _)| Leaving {
                neighbor,
                edge: edge.clone(),
                notices: place.notices.map(|offset| self.own.part(offset, ALIGN)),
                numbers: [0; 2],
                trades: place.traded.is_some(),
            }));
            let starts = pair(edge).unwrap_or(site.slots.map(|at| (&self.own, at + edge.offset)));
            for (blocks, start) in departures.iter_mut().zip(starts).filter(|_| any_trades) {
                blocks.extend(parts(sends, edge, start));
            }
        }

        let (mut arriving, mut sources) = (Vec::new(), Vec::new());
        for (edge, &[notices, data]) in receives.edges().iter().zip(told) {
            let Some((neighbor, segment)) = near(edge) else {
                let messages = &receives.messages()[edge.messages.clone()];
                sources.extend(messages.iter().map(|message| Source::Port(message.offset)));
                continue;
            };
            arriving
                .push(Arriving { neighbor, notices: notices.map(|at| segment.part(at, ALIGN)) });
            let by_turn: [_; TURNS] = from_fn(|turn| {
                let start = pair(edge).map_or((segment, data[turn]), |pair| pair[1 - turn % 2]);
                parts(receives, edge, start)
            });
            let source = |at: usize| Source::Node(from_fn(|turn| by_turn[turn][at].clone()));
            sources.extend((0..edge.messages.len()).map(source));
        }
        Leg { areas, outgoing, departures, arriving, turn: 0, sources, remote: None }
    }

    /// The size of this rank's segment.
    pub fn bytes(&self) -> usize {
        self.own.len()
    }

    /// Whether `rank` is reached through shared memory.
    pub fn reaches(&self, rank: usize) -> bool {
        self.memory.segments[rank].is_some()
    }

    /// How many messages an exchange sends through shared memory.
    pub fn messages(&self) -> usize {
        self.legs.iter().flat_map(|leg| &leg.outgoing).map(|out| out.edge.messages.len()).sum()
    }

    /// The port's numbers for a round's send buffers, by slot.
    pub fn areas(&self, round: usize) -> [usize; 2] {
        self.legs[round].areas
    }

    /// Waits until the neighbours have read what last lay in this turn's slot.
    #[inline(always)]
    pub fn reserve(&mut self, round: usize) -> Result<()> {
        let leg = &self.legs[round];
        let last_use = (leg.turn + usize::from(leg.areas[0] == leg.areas[1])) % 2;
        for Leaving { neighbor, numbers, trades, .. } in &leg.outgoing {
            let Neighbor { rank, its_count, acknowledged, .. } = &mut self.neighbors[*neighbor];
            if let Some(count) = its_count
                && *acknowledged < numbers[last_use]
                && self.acknowledges
                && !trades
            {
                self.peers.wait_until(Cause::Acknowledgement, *rank, || {
                    // SAFETY: counts are only accessed atomically.
                    *acknowledged = unsafe { count.counter(0) }.load(Acquire);
                    Ok(*acknowledged >= numbers[last_use])
                })?;
            }
        }
        Ok(())
    }

    /// Lends a reserved round's send buffer, and the messages of an awaited round, of which those
    /// from other nodes lie in the port's given buffer.
    #[inline(always)]
    pub fn lend<'a>(
        &'a mut self,
        port: &'a mut Port,
        sending: Option<usize>,
        received: Option<(usize, Option<usize>)>,
    ) -> Buffers<'a> {
        if let Some((round, Some(area))) = received {
            let remote = port.idle(area);
            self.legs[round].remote.get_or_insert_with(|| remote.clone());
        }
        let outgoing = sending.map(|round| self.legs[round].areas[self.legs[round].turn % 2]);
        let mut buffers = port.lend(outgoing, None);
        let departures =
            sending.map(|round| &self.legs[round].departures[self.legs[round].turn % 2]);
        if let Some(blocks) = departures.filter(|blocks| !blocks.is_empty()) {
            // SAFETY: the blocks are disjoint. Those in the slot are free, as `reserve` and the port
            // have just seen; a traded one was released by us, and its peer has the other.
            buffers.outgoing = Outgoing::Scattered(unsafe { Departures::new(blocks) });
        }
        if let Some((round, _)) = received {
            buffers.incoming = Incoming::Scattered(&self.legs[round]);
        }
        buffers
    }

    /// Announces the packed slot to the neighbours.
    #[inline(always)]
    pub fn post(&mut self, port: &Port, round: usize) {
        let Leg { areas, outgoing, turn, .. } = &mut self.legs[round];
        for Leaving { neighbor, edge, notices, numbers, .. } in outgoing {
            let (neighbor, notice) = (&mut self.neighbors[*neighbor], &notices[*turn]);
            neighbor.posted += 1;
            numbers[*turn % 2] = neighbor.posted;
            // SAFETY: `reserve` saw that the neighbour is done with this notice's payload, nobody
            // writes the packed slot, and the two counters are only accessed atomically.
            unsafe {
                if edge.bytes <= RIDER {
                    // Edges are padded to whole words. A wider load would stall on the packing.
                    let slot = port.idle(areas[*turn % 2]).bytes();
                    let words = slot[edge.offset..][..RIDER].as_chunks::<8>().0;
                    for (at, word) in words.iter().enumerate().take(edge.bytes.div_ceil(8)) {
                        notice
                            .start()
                            .cast::<u64>()
                            .add(at)
                            .write_volatile(u64::from_ne_bytes(*word));
                    }
                }
                notice.counter(NOTICE_ACKNOWLEDGED).store(neighbor.read, Relaxed);
                notice.counter(NOTICE_NUMBER).store(neighbor.posted, Release);
                notices[(*turn + 1) % TURNS].counter(NOTICE_ACKNOWLEDGED).store(0, Relaxed);
            }
            self.peers.wake(neighbor.rank);
        }
    }

    /// Waits for the neighbours' notices.
    #[inline(always)]
    pub fn wait(&mut self, round: usize) -> Result<()> {
        let leg = &self.legs[round];
        for Arriving { neighbor, notices } in &leg.arriving {
            let (neighbor, notice) = (&mut self.neighbors[*neighbor], &notices[leg.turn]);
            // SAFETY: these counters are only accessed atomically.
            let (number, acknowledged) =
                unsafe { (notice.counter(NOTICE_NUMBER), notice.counter(NOTICE_ACKNOWLEDGED)) };
            let arrived = || Ok(number.load(Acquire) > neighbor.read);
            self.peers.wait_until(Cause::Message, neighbor.rank, arrived)?;
            neighbor.acknowledged = neighbor.acknowledged.max(acknowledged.load(Relaxed));
        }
        Ok(())
    }

    /// Gives the neighbours their slots back.
    #[inline(always)]
    pub fn release(&mut self, round: usize) {
        let leg = &mut self.legs[round];
        leg.turn = (leg.turn + 1) % TURNS;
        for Arriving { neighbor, .. } in &leg.arriving {
            let neighbor = &mut self.neighbors[*neighbor];
            neighbor.read += 1;
            // SAFETY: counts are only accessed atomically.
            unsafe { self.own.counter(neighbor.our_count) }.store(neighbor.read, Release);
            self.peers.wake(neighbor.rank);
        }
    }

    /// Collective. Nothing may be called afterwards.
    pub fn close(&mut self) -> Result<()> {
        self.peers.during(Cause::Collective, 0, &mut self.memory.free)
    }
}
