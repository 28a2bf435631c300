//! A route laid out in one window.
//!
//! The four `rma` transports differ in how they synchronise. Each must keep remote access away from
//! a buffer while it is lent, and [`Plan`](crate::Plan) is the only caller of those transports.

mod active;
mod passive;
mod transfer;

pub(crate) use active::Fence;

use super::{MpiGroup, group::drive_progress, window::Window};
use crate::comm::Peers;
use crate::memory::{ALIGN, Block};
use crate::monitor::Cause;
use crate::transport::{Buffers, Edge, Route, Sabotage, Side};
use crate::{Comm, Result, Threads};
use mpi::ffi::{MPI_Comm, MPI_Group};
use std::ffi::c_int;

/// Which buffers lie in the window.
#[derive(Clone, Copy)]
pub(crate) enum Design {
    /// The receive buffers, in one or two slots.
    Put { slots: usize, threads: usize },
    /// The send buffers, in two slots.
    Get,
}

/// One end of an edge. Displacements are in the window; arrays go by turn.
struct Link {
    edge: Edge,
    /// Our counter for the edge: announcements at a receiver, acknowledgements at a sender.
    our_counter: usize,
    its_counter: usize,
    /// The edge in the peer's window, if it lies there.
    its_data: [usize; 2],
}

/// The sends or the receives of a round.
struct Half {
    side: Side,
    links: Vec<Link>,
    buffers: [Block; 2],
    /// The peers as an MPI group, made when first needed.
    group: Option<MPI_Group>,
}

struct Leg {
    sends: Half,
    receives: Half,
    /// How many times the round has been acknowledged. It stays 0 where one slot is enough.
    turns: u64,
    /// The slot to lend as received, which acknowledging must not change.
    received_slot: usize,
}

pub(crate) struct OneSided {
    window: Window,
    comm: MPI_Comm,
    rank: c_int,
    peers: Peers,
    legs: Vec<Leg>,
    threads: Threads,
    locked: bool,
    acknowledges: bool,
    bytes: usize,
}

/// Where one half of a round has its counters and, if they lie in the window, its buffers.
#[derive(Clone, Copy)]
struct Site {
    counters: usize,
    buffers: Option<[usize; 2]>,
}

impl OneSided {
    /// Collective. Fails on all ranks or none.
    pub fn new(comm: &Comm, route: &Route, design: Design) -> Result<Self> {
        let (slots, threads) = match design {
            Design::Put { slots, threads } => ([0, slots], threads),
            Design::Get => ([2, 0], 1),
        };
        let threads = comm.agree(transfer::put_threads(threads))?;
        let sides = |round| [route.sends(round), route.receives(round)];
        let (mut end, mut private) = (0, Vec::new());
        let mut site = |side: &Side, slots: usize| {
            let (counters, first) = (end, end + side.edges().len() * ALIGN);
            end = first + slots * side.bytes();
            private.push(Block::new(if slots == 0 { side.bytes() } else { 0 }));
            Site { counters, buffers: (slots > 0).then(|| [first, end - side.bytes()]) }
        };
        let sites: Vec<_> = (0..route.rounds())
            .map(|round| [0, 1].map(|half| site(sides(round)[half], slots[half])))
            .collect();
        let private: Vec<_> = comm.agree(private.into_iter().collect::<Result<_>>())?;
        let (window, raw) = comm.collective(|group| {
            let group = MpiGroup::of(group);
            Ok((Window::allocate(group, end)?, group.raw))
        })?;

        let describe = |half: usize, round: usize, index: usize, edge: &Edge| {
            let Site { counters, buffers } = sites[round][half];
            let [first, second] = buffers.unwrap_or_default().map(|start| start + edge.offset);
            [counters + index * ALIGN, first, second].map(|offset| window.origin + offset)
        };
        let told = [
            route.tell_senders(comm, |round, index, edge| describe(1, round, index, edge))?,
            route.tell_receivers(comm, |round, index, edge| describe(0, round, index, edge))?,
        ];
        let half = |round: usize, half: usize| {
            let side = sides(round)[half];
            let links = side.edges().iter().enumerate().map(|(index, edge)| {
                let [its_counter, its_data @ ..] = told[half][round][index];
                let our_counter = describe(half, round, index, edge)[0];
                Link { edge: edge.clone(), our_counter, its_counter, its_data }
            });
            let buffers = match sites[round][half].buffers {
                Some(starts) => starts.map(|start| window.memory.part(start, side.bytes())),
                None => [(); 2].map(|()| private[2 * round + half].clone()),
            };
            Half { side: side.clone(), links: links.collect(), buffers, group: None }
        };
        let leg = |round| Leg {
            sends: half(round, 0),
            receives: half(round, 1),
            turns: 0,
            received_slot: 0,
        };
        Ok(Self {
            legs: (0..route.rounds()).map(leg).collect(),
            bytes: end + private.iter().map(Block::len).sum::<usize>(),
            window,
            comm: raw,
            rank: comm.rank() as c_int,
            peers: comm.peers(),
            threads,
            locked: false,
            acknowledges: !Sabotage::Acknowledgement.is_on(),
        })
    }

    /// How many edges a round sends on.
    pub fn targets(&self, round: usize) -> usize {
        self.legs[round].sends.links.len()
    }

    /// How many edges a round receives on.
    pub fn origins(&self, round: usize) -> usize {
        self.legs[round].receives.links.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn lend(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let outgoing =
            sending.map(|round| &self.legs[round]).map(|leg| &leg.sends.buffers[leg.slot()]);
        let incoming = received
            .map(|round| &self.legs[round])
            .map(|leg| &leg.receives.buffers[leg.received_slot]);
        // SAFETY: see the top of this file. Send and receive buffers never overlap.
        unsafe {
            let incoming = incoming.map_or(&[][..], |block| block.bytes());
            Buffers::packed(outgoing.map_or(&mut [][..], |block| block.bytes_mut()), incoming)
        }
    }

    pub fn progress(&self) -> Result<()> {
        drive_progress(self.comm)
    }

    /// Collective.
    pub fn close(&mut self) -> Result<()> {
        let halves = self.legs.iter_mut().flat_map(|leg| [&mut leg.sends, &mut leg.receives]);
        // SAFETY: the handles are live, and not used again.
        self.peers.during(Cause::Collective, 0, || unsafe {
            for mut group in halves.filter_map(|half| half.group.take()) {
                call!(MPI_Group_free(&mut group))?;
            }
            if self.locked {
                call!(MPI_Win_unlock_all(self.window.raw))?;
            }
            self.window.free()
        })
    }
}

impl Leg {
    fn slot(&self) -> usize {
        (self.turns % 2) as usize
    }
}
