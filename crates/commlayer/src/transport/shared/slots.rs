//! Messages within a node: the sender packs into shared memory, and the receiver reads it there.
//!
//! After packing, a rank writes a *notice*: one cache line that holds the number of that posting.
//! The receiver polls the notice, reads the data, and acknowledges by counting up a line of its own.
//! Two things keep a small swap down to one line in each direction: a payload that fits is put in the
//! notice, and so is the latest acknowledgement. Notices rotate, so that a sender can win the next
//! one's line back while it waits.
//!
//! Two ranks that send each other about as much in a round *trade* two blocks instead: each packs
//! into the one that it has just read. That needs no acknowledgement and half the memory, and
//! between cores that share no cache, it saves taking every line away from the reader again.
//!
//! # Memory ordering
//!
//! - The sender's stores of the data come before its `Release` store of the notice's number, which
//!   the receiver loads with `Acquire` before it reads.
//! - The receiver's loads of the data come before its `Release` store of its count, which the sender
//!   loads with `Acquire` before it packs that slot again.
//! - The acknowledgement in a notice is `Relaxed`. It is stored before that notice's number and
//!   loaded after it, so the number's `Release` and `Acquire` order it too. It cannot be a later
//!   value, since the notice is not written again before this turn has been released.
//! - A traded block is written by the rank that last read it, in program order. The other rank last
//!   wrote it before a notice that this one has acquired.

use super::edge_blocks;
use super::segment::{EdgeOffsets, INLINE_BYTES, Segment, Storage, TURNS};
use crate::safeguard::Safeguard;
use crate::transport::{ALIGN, Block, Cause, Route, SharedMemory, Waiter};
use crate::{Comm, Error, Result};
use std::array::from_fn;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Eight bytes of shared memory that are only ever accessed atomically.
pub(super) struct Counter {
    address: *const AtomicU64,
    /// In-process ranks free memory when its last block is dropped.
    _memory: Block,
}

impl Counter {
    /// # Safety
    /// The eight bytes at `offset` must only ever be accessed atomically, and the counter must not
    /// be used after `memory` has been freed.
    pub unsafe fn new(memory: &Block, offset: usize) -> Self {
        // SAFETY: the caller makes the same promise.
        Self { address: unsafe { memory.counter(offset) }, _memory: memory.clone() }
    }
}

impl std::ops::Deref for Counter {
    type Target = AtomicU64;

    #[inline(always)]
    fn deref(&self) -> &AtomicU64 {
        // SAFETY: `new` got the address from a reference, and its caller keeps the memory alive.
        unsafe { &*self.address }
    }
}

/// One cache line: the words of a short payload, the latest acknowledgement, and the number.
struct Notice {
    words: *mut u64,
}

impl Notice {
    /// # Safety
    /// The line at `offset` must be used as a notice alone, and not after `memory` has been freed.
    unsafe fn new(memory: &Block, offset: usize) -> Self {
        let words = memory.part(offset, ALIGN).start().cast::<u64>();
        assert!(words.is_aligned(), "misplaced notice");
        Self { words }
    }

    #[inline(always)]
    fn acknowledged(&self) -> &AtomicU64 {
        // SAFETY: `new` checked that the word is aligned and in bounds. Only this method reaches it.
        unsafe { AtomicU64::from_ptr(self.words.add(INLINE_BYTES / 8)) }
    }

    #[inline(always)]
    fn number(&self) -> &AtomicU64 {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(self.words.add(ALIGN / 8 - 1)) }
    }
}

/// A peer. Postings between two ranks are numbered from 1, through all rounds.
struct Neighbor {
    rank: usize,
    /// How many of its postings we have read, and where we tell it so.
    read: Cell<u64>,
    own_count: Counter,
    /// How many we have made, how many of them it is known to have read, and where it tells us.
    posted: Cell<u64>,
    acknowledged: Cell<u64>,
    peer_count: Counter,
}

struct OutgoingEdge {
    neighbor: Rc<Neighbor>,
    notices: [Notice; TURNS],
    storage: Storage,
    /// By turn: the whole words that are copied into the notice. Packing there directly would let
    /// the polling receiver take the line away between the payload and the number.
    inline: [Block; TURNS],
    /// The numbers of its last posting and of the one before.
    numbers: [u64; 2],
}

struct IncomingEdge {
    neighbor: Rc<Neighbor>,
    notices: [Notice; TURNS],
}

struct RoundEdges {
    outgoing: Vec<OutgoingEdge>,
    incoming: Vec<IncomingEdge>,
}

/// By round and turn: the blocks of the sends, and those of the receives.
type MessageBlocks = Vec<[[Vec<Block>; 2]; TURNS]>;

/// The notices and acknowledgements of a route whose peers are all on this node.
///
/// If its methods are called in the order of an exchange, a turn's send blocks are this rank's from
/// `reserve` to `post`, and its receive blocks from `wait` to `release`.
pub(super) struct Slots {
    memory: SharedMemory,
    waiter: Waiter,
    rounds: Vec<RoundEdges>,
    /// Moves on when the last round is released.
    turn: usize,
    awaits_acknowledgements: bool,
    messages: usize,
    bytes: usize,
}

impl Slots {
    /// Collective. Fails on all ranks or none.
    pub fn new(comm: &Comm, route: &Route) -> Result<(Self, MessageBlocks)> {
        let layout = Segment::new(route);
        let told = route.tell_receivers(comm, |round, index, edge| {
            let EdgeOffsets { notices, payloads, .. } = layout.edges[round][index];
            [notices, if edge.bytes <= INLINE_BYTES { notices } else { payloads }]
        })?;
        let neighbor = |rank| layout.counts.partition_point(|count| count.0 < rank);
        let peer_counts = route.tell_peers(comm, |peer| layout.counts[neighbor(peer)].1)?;
        let memory = comm.share_memory(layout.bytes)?;
        let segment = |rank| memory.segment(rank).ok_or_else(different_nodes);
        let own = segment(comm.rank())?;
        // SAFETY: the layout gives each counter bytes of its own, and `close` drops them all.
        let counter = |segment: &Block, offset| unsafe { Counter::new(segment, offset) };
        // SAFETY: likewise, and `memory` keeps every segment until then.
        let notice = |segment: &Block, offset| unsafe { Notice::new(segment, offset) };

        let mut neighbors = Vec::new();
        for &(rank, offset) in &layout.counts {
            let (own_count, peer_count) =
                (counter(own, offset), counter(segment(rank)?, peer_counts[&rank]));
            let [read, posted, acknowledged] = Default::default();
            neighbors.push(Rc::new(Neighbor {
                rank,
                read,
                own_count,
                posted,
                acknowledged,
                peer_count,
            }));
        }

        let (mut rounds, mut blocks) = (Vec::new(), MessageBlocks::new());
        for (round, (offsets, told)) in layout.edges.iter().zip(&told).enumerate() {
            let (sends, receives) = (route.sends(round), route.receives(round));
            let mut edges = RoundEdges { outgoing: Vec::new(), incoming: Vec::new() };
            let mut by_turn: [[Vec<Block>; 2]; TURNS] = Default::default();
            // In odd turns, two ranks that trade each pack into the other's block.
            let is_traded = |edge: usize| offsets[edge].storage == Storage::Traded;
            for (index, edge) in sends.edges().iter().enumerate() {
                let reverse = receives.edge_with(edge.peer).filter(|_| is_traded(index));
                for (turn, [blocks, _]) in by_turn.iter_mut().enumerate() {
                    let (memory, start) = match reverse.filter(|_| turn % 2 == 1) {
                        Some(reverse) => (segment(edge.peer)?, told[reverse][1][turn]),
                        None => (own, offsets[index].payloads[turn]),
                    };
                    blocks.extend(edge_blocks(sends, index, memory, start));
                }
                let inline = Some(edge.bytes.next_multiple_of(8)).filter(|&n| n <= INLINE_BYTES);
                edges.outgoing.push(OutgoingEdge {
                    inline: offsets[index].payloads.map(|at| own.part(at, inline.unwrap_or(0))),
                    neighbor: neighbors[neighbor(edge.peer)].clone(),
                    notices: offsets[index].notices.map(|offset| notice(own, offset)),
                    storage: offsets[index].storage,
                    numbers: [0; 2],
                });
            }
            for (index, edge) in receives.edges().iter().enumerate() {
                let (peer, [notices, payloads]) = (segment(edge.peer)?, told[index]);
                let reverse = sends.edge_with(edge.peer).filter(|&reverse| is_traded(reverse));
                for (turn, [_, blocks]) in by_turn.iter_mut().enumerate() {
                    let (memory, start) = match reverse.filter(|_| turn % 2 == 1) {
                        Some(reverse) => (own, offsets[reverse].payloads[turn]),
                        None => (peer, payloads[turn]),
                    };
                    blocks.extend(edge_blocks(receives, index, memory, start));
                }
                let notices = from_fn(|turn| notice(peer, notices[turn]));
                let neighbor = neighbors[neighbor(edge.peer)].clone();
                edges.incoming.push(IncomingEdge { neighbor, notices });
            }
            rounds.push(edges);
            blocks.push(by_turn);
        }
        let slots = Self {
            waiter: comm.waiter(),
            turn: 0,
            awaits_acknowledgements: Safeguard::Acknowledgement.is_kept(),
            messages: (0..route.rounds()).map(|round| route.sends(round).messages().len()).sum(),
            bytes: layout.bytes,
            memory,
            rounds,
        };
        Ok((slots, blocks))
    }

    /// The size of this rank's segment.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many messages an exchange sends.
    pub fn messages(&self) -> usize {
        self.messages
    }

    #[inline(always)]
    pub fn turn(&self) -> usize {
        self.turn % TURNS
    }

    /// Waits until the neighbours have read what last lay in this turn's slots.
    #[inline(always)]
    pub fn reserve(&mut self, round: usize) -> Result<()> {
        for OutgoingEdge { neighbor, storage, numbers, .. } in &self.rounds[round].outgoing {
            let needed = match storage {
                Storage::Traded => continue,
                Storage::OneSlot => numbers[0],
                Storage::TwoSlots => numbers[1],
            };
            if neighbor.acknowledged.get() < needed && self.awaits_acknowledgements {
                await_acknowledgement(&self.waiter, neighbor, needed)?;
            }
        }
        Ok(())
    }

    /// Announces the packed slots to the neighbours.
    ///
    /// # Safety
    /// The round must be reserved, and its send blocks no longer lent.
    #[inline(always)]
    pub unsafe fn post(&mut self, round: usize) {
        let (turn, outgoing) = (self.turn(), &mut self.rounds[round].outgoing);
        for OutgoingEdge { neighbor, notices, numbers, inline, .. } in &mut *outgoing {
            let (notice, number, read) =
                (&notices[turn], neighbor.posted.get() + 1, neighbor.read.get());
            let (from, words) = (inline[turn].start().cast::<u64>(), inline[turn].len() / 8);
            // SAFETY: both places are aligned and hold each word, and `reserve` saw that the neighbour
            // is done with this notice. A wider load would stall on the packing.
            let copy =
                |word| unsafe { notice.words.add(word).write_volatile(from.add(word).read()) };
            // One word would otherwise pay for setting up the loop.
            if words == 1 {
                copy(0)
            } else {
                (0..words.min(INLINE_BYTES / 8)).for_each(copy)
            }
            notice.acknowledged().store(read, Relaxed);
            notice.number().store(number, Release);
            neighbor.posted.set(number);
            *numbers = [number, numbers[0]];
            // This store only fetches the next notice's cache line, in the shadow of the wait.
            notices[(turn + 1) % TURNS].acknowledged().store(0, Relaxed);
        }
        self.waiter.wake_all(outgoing.iter().map(|edge| edge.neighbor.rank));
    }

    /// Waits for the neighbours' notices.
    #[inline(always)]
    pub fn wait(&mut self, round: usize) -> Result<()> {
        let turn = self.turn();
        for IncomingEdge { neighbor, notices } in &self.rounds[round].incoming {
            let (notice, read) = (&notices[turn], neighbor.read.get());
            let number = notice.number();
            let arrived = move || Ok(number.load(Acquire) > read);
            self.waiter.wait_until(Cause::Message, neighbor.rank, arrived)?;
            neighbor.acknowledged.update(|known| known.max(notice.acknowledged().load(Relaxed)));
        }
        Ok(())
    }

    /// Gives the neighbours their slots back.
    ///
    /// # Safety
    /// The round must have arrived, and its receive blocks be no longer lent.
    #[inline(always)]
    pub unsafe fn release(&mut self, round: usize) {
        let incoming = &self.rounds[round].incoming;
        self.turn += usize::from(round + 1 == self.rounds.len());
        for IncomingEdge { neighbor, .. } in incoming {
            let read = neighbor.read.get() + 1;
            neighbor.read.set(read);
            neighbor.own_count.store(read, Release);
        }
        self.waiter.wake_all(incoming.iter().map(|edge| edge.neighbor.rank));
    }

    /// Collective.
    ///
    /// # Safety
    /// The blocks that `new` returned must not be used again.
    pub unsafe fn close(&mut self) -> Result<()> {
        self.rounds.clear();
        // SAFETY: the counters are gone, and the caller answers for the blocks.
        self.waiter.during(Cause::Collective, 0, || unsafe { self.memory.free() })
    }
}

/// Waits until a `neighbor` has read so many postings. A swap learns that from its notices instead.
#[cold]
#[inline(never)]
fn await_acknowledgement(waiter: &Waiter, neighbor: &Neighbor, needed: u64) -> Result<()> {
    waiter.wait_until(Cause::Acknowledgement, neighbor.rank, || {
        neighbor.acknowledged.set(neighbor.peer_count.load(Acquire));
        Ok(neighbor.acknowledged.get() >= needed)
    })
}

pub(super) fn different_nodes() -> Error {
    Error::Mismatch("the ranks disagree on their nodes; give `with_nodes` the same count".into())
}
