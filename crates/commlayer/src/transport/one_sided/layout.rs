//! A route laid out in one window, and the puts, gets and flags of each of its edges.

use super::OpenWindow;
use crate::safeguard::Safeguard;
use crate::transport::{
    ALIGN, Block, Buffers, Cause, Edge, Route, Side, Synchronization, Waiter, Window, WindowRequest,
};
use crate::{Comm, Result};
use std::ops::Range;

/// Who moves the data, and so which buffers lie in the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    /// The sender, between epochs. One receive buffer will do, since no put lands before its target
    /// has opened the epoch, which it does after unpacking.
    ActivePut,
    /// The sender, into two receive buffers in turn.
    PassivePut,
    /// The receiver, from two send buffers in turn.
    Get,
}

/// One end of an edge. Arrays go by slot.
struct EdgeEnd {
    peer: usize,
    /// The displacement of this end's flag. A receiver's counts the turns that have been announced,
    /// and a sender's those that have been acknowledged.
    own_flag: usize,
    peer_flag: usize,
    /// Each message's bytes on this rank, and their displacement at the peer by slot, if they lie in
    /// the peer's window.
    messages: Vec<(Block, [usize; 2])>,
}

/// The sends or the receives of a round.
struct SideBuffers {
    edges: Vec<EdgeEnd>,
    /// By slot; the same twice if there is only one.
    buffers: [Block; 2],
}

struct RoundBuffers {
    sends: SideBuffers,
    receives: SideBuffers,
    /// How many exchanges have been through the round. Turn `t` uses slot `t % 2`.
    turns: u64,
}

impl RoundBuffers {
    fn slot(&self) -> usize {
        (self.turns % 2) as usize
    }
}

/// Where one side of a round has its flags and, if they lie in the window, its buffers.
#[derive(Clone, Copy)]
struct Offsets {
    flags: usize,
    buffers: Option<[usize; 2]>,
}

pub(super) struct RouteWindow {
    window: Box<dyn Window>,
    waiter: Waiter,
    rounds: Vec<RoundBuffers>,
    awaits_acknowledgements: bool,
    bytes: usize,
}

impl RouteWindow {
    /// Collective. Fails on all ranks or none.
    pub fn new(comm: &Comm, route: &Route, open: OpenWindow, direction: Direction) -> Result<Self> {
        // How many buffers the sends and the receives have in the window.
        let (slots, synchronization) = match direction {
            Direction::ActivePut => ([0, 1], Synchronization::Active),
            Direction::PassivePut => ([0, 2], Synchronization::Passive),
            Direction::Get => ([2, 0], Synchronization::Passive),
        };
        let sides = |round| [route.sends(round), route.receives(round)];
        let (mut end, mut private) = (0, Vec::new());
        let mut place = |side: &Side, slots: usize| {
            let (flags, first) = (end, end + side.edges().len() * ALIGN);
            end = first + (slots * side.bytes()).next_multiple_of(ALIGN);
            private.push(Block::new(if slots == 0 { side.bytes() } else { 0 }));
            let buffers = (slots > 0).then(|| [first, first + (slots - 1) * side.bytes()]);
            Offsets { flags, buffers }
        };
        let offsets: Vec<_> = (0..route.rounds())
            .map(|round| [0, 1].map(|half| place(sides(round)[half], slots[half])))
            .collect();
        let private: Vec<_> = comm.agree(private.into_iter().collect::<Result<_>>())?;
        let mut request = WindowRequest::new(end, synchronization);
        request.put_threads = if direction == Direction::Get { 1 } else { route.put_threads() };
        let window = open(comm, request)?;

        // The displacements of an edge's flag, and of its data by slot.
        let describe = |half: usize, round: usize, index: usize, edge: &Edge| {
            let Offsets { flags, buffers } = offsets[round][half];
            let [first, second] = buffers.unwrap_or_default().map(|start| start + edge.offset);
            [flags + index * ALIGN, first, second].map(|offset| window.origin() + offset)
        };
        let told = [
            route.tell_senders(comm, |round, index, edge| describe(1, round, index, edge))?,
            route.tell_receivers(comm, |round, index, edge| describe(0, round, index, edge))?,
        ];
        let side_buffers = |round: usize, half: usize| {
            let side = sides(round)[half];
            let buffers = match offsets[round][half].buffers {
                Some(starts) => starts.map(|start| window.memory().part(start, side.bytes())),
                None => [(); 2].map(|()| private[2 * round + half].clone()),
            };
            let edges = side.edges().iter().enumerate().map(|(index, edge)| {
                let [peer_flag, peer_data @ ..] = told[half][round][index];
                let messages = side.messages()[edge.messages.clone()].iter().map(|message| {
                    let there = peer_data.map(|start| start + message.offset - edge.offset);
                    (buffers[0].part(message.offset, message.bytes), there)
                });
                let own_flag = describe(half, round, index, edge)[0];
                EdgeEnd { peer: edge.peer, own_flag, peer_flag, messages: messages.collect() }
            });
            SideBuffers { edges: edges.collect(), buffers }
        };
        let round = |round| RoundBuffers {
            sends: side_buffers(round, 0),
            receives: side_buffers(round, 1),
            turns: 0,
        };
        Ok(Self {
            rounds: (0..route.rounds()).map(round).collect(),
            bytes: end + private.iter().map(Block::len).sum::<usize>(),
            window,
            waiter: comm.waiter(),
            awaits_acknowledgements: Safeguard::Acknowledgement.is_kept(),
        })
    }

    /// The indices of a round's outgoing edges.
    pub fn outgoing_edges(&self, round: usize) -> Range<usize> {
        0..self.rounds[round].sends.edges.len()
    }

    /// The indices of a round's incoming edges.
    pub fn incoming_edges(&self, round: usize) -> Range<usize> {
        0..self.rounds[round].receives.edges.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes a call on the window that may wait for `cause`.
    pub fn call<R>(&mut self, cause: Cause, call: impl FnOnce(&mut dyn Window) -> R) -> R {
        self.waiter.during(cause, 0, || call(&mut *self.window))
    }

    /// Puts each message of an outgoing edge.
    ///
    /// # Safety
    /// The direction must be a put. The peer must be done with this turn's receive buffer, and the
    /// send buffer must not be lent before the puts are complete.
    pub unsafe fn put(&mut self, round: usize, edge: usize) -> Result<()> {
        let round = &self.rounds[round];
        let EdgeEnd { peer, messages, .. } = &round.sends.edges[edge];
        self.waiter.during(Cause::Completion, *peer, || {
            messages.iter().try_for_each(|(data, there)| {
                // SAFETY: the peer has told us where the edge lies, and the caller does the rest.
                unsafe { self.window.put(data, *peer, there[round.slot()]) }
            })
        })
    }

    /// Gets each message of an incoming edge.
    ///
    /// # Safety
    /// The direction must be a get. The peer must leave this turn's send buffer alone, and the
    /// receive buffer must not be lent, until the gets are complete.
    pub unsafe fn get(&mut self, round: usize, edge: usize) -> Result<()> {
        let round = &self.rounds[round];
        let EdgeEnd { peer, messages, .. } = &round.receives.edges[edge];
        // SAFETY: as in `put`.
        messages.iter().try_for_each(|(data, there)| unsafe {
            self.window.get(data, *peer, there[round.slot()])
        })
    }

    /// Tells a round's targets that this turn's data is there, after any puts to them.
    ///
    /// # Safety
    /// It must be, and this must be the turn's only announcement.
    pub unsafe fn announce(&mut self, round: usize, after_puts: bool) -> Result<()> {
        let Self { window, waiter, rounds, .. } = self;
        let edges = &rounds[round].sends.edges;
        if after_puts {
            for_each(edges, waiter, |edge| window.order(edge.peer))?;
        }
        // SAFETY: the peer has told us where its flag is.
        for_each(edges, waiter, |edge| unsafe { window.raise(edge.peer, edge.peer_flag) })?;
        for_each(edges, waiter, |edge| window.flush(edge.peer))
    }

    /// Tells a round's origins that this turn's slot is free.
    ///
    /// # Safety
    /// It must be, and this must be the turn's only acknowledgement.
    pub unsafe fn acknowledge(&mut self, round: usize) -> Result<()> {
        let Self { window, waiter, rounds, .. } = self;
        // SAFETY: the peer has told us where its flag is.
        for_each(&rounds[round].receives.edges, waiter, |edge| unsafe {
            window.raise(edge.peer, edge.peer_flag)
        })?;
        self.flush_origins(round)
    }

    /// Completes what this rank has started towards a round's origins.
    pub fn flush_origins(&mut self, round: usize) -> Result<()> {
        let edges = &self.rounds[round].receives.edges;
        for_each(edges, &self.waiter, |edge| self.window.flush(edge.peer))
    }

    /// Waits until an incoming edge's peer has announced this turn.
    pub fn await_announcement(&mut self, round: usize, edge: usize) -> Result<()> {
        let RoundBuffers { receives, turns, .. } = &self.rounds[round];
        let EdgeEnd { peer, own_flag, .. } = receives.edges[edge];
        // SAFETY: `new` set this flag aside.
        let arrived = || unsafe { self.window.has_reached(own_flag, turns + 1) };
        self.waiter.wait_until(Cause::Message, peer, arrived)
    }

    /// Waits until an outgoing edge's peer is done with what this turn's slot held two turns ago.
    pub fn await_acknowledgement(&mut self, round: usize, edge: usize) -> Result<()> {
        let RoundBuffers { sends, turns, .. } = &self.rounds[round];
        if *turns < 2 || !self.awaits_acknowledgements {
            return Ok(());
        }
        let EdgeEnd { peer, own_flag, .. } = sends.edges[edge];
        // SAFETY: `new` set this flag aside.
        let is_free = || unsafe { self.window.has_reached(own_flag, turns - 1) };
        self.waiter.wait_until(Cause::Acknowledgement, peer, is_free)
    }

    /// See [`Window::synchronize`].
    pub fn synchronize(&mut self) -> Result<()> {
        self.window.synchronize()
    }

    /// Moves a round on to its other slot.
    ///
    /// # Safety
    /// The round must have been released, once for each call.
    pub unsafe fn end_turn(&mut self, round: usize) {
        self.rounds[round].turns += 1;
    }

    /// # Safety
    /// No put or get may touch the send buffer, or write the receive buffer, while they are lent.
    pub unsafe fn lend(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let [sending, received] = [sending, received].map(|round| Some(&self.rounds[round?]));
        // SAFETY: the caller keeps the peers away, and send and receive buffers never overlap.
        unsafe {
            let outgoing = sending.map(|round| round.sends.buffers[round.slot()].bytes_mut());
            let incoming = received.map(|round| round.receives.buffers[round.slot()].bytes());
            Buffers::packed(outgoing.unwrap_or_default(), incoming.unwrap_or_default())
        }
    }

    pub fn progress(&mut self) -> Result<()> {
        self.window.progress()
    }

    /// Collective.
    ///
    /// # Safety
    /// No put or get may be in flight.
    pub unsafe fn close(&mut self) -> Result<()> {
        self.rounds.clear();
        // SAFETY: all blocks of its memory have just been dropped.
        self.call(Cause::Collective, |window| unsafe { window.close() })
    }
}

impl Drop for RouteWindow {
    fn drop(&mut self) {
        // Closing leaves none. Any others may still be the ends of puts and gets.
        self.rounds.drain(..).for_each(std::mem::forget);
    }
}

/// Makes a call for each edge that may block on its peer.
fn for_each(
    edges: &[EdgeEnd],
    waiter: &Waiter,
    mut call: impl FnMut(&EdgeEnd) -> Result<()>,
) -> Result<()> {
    edges.iter().try_for_each(|edge| waiter.during(Cause::Completion, edge.peer, || call(edge)))
}
