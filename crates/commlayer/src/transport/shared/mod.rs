//! `shared` and `aggregate`: loads and stores within a node, as in MLP.
//!
//! They differ in what goes to other nodes. `shared` sends each message by a persistent request,
//! and `aggregate` joins all that one node sends to another.

mod aggregate;
mod direct;
mod gateways;
mod segment;
mod slots;

pub(super) use aggregate::Aggregate;
pub(super) use direct::Shared;

use crate::transport::{
    Block, Buffers, CallOrder, Deliveries, Departures, Exchange, Incoming, Outgoing, Phase, Route,
    Side,
};
use crate::{Comm, Result};
use segment::TURNS;
use slots::Slots;

/// Carries the messages of a route whose peers are all on other nodes. The unsafe methods are
/// those of [`Exchange`].
///
/// # Safety
/// Callers must keep the order that [`CallOrder`] checks. In return, the blocks of a round must not
/// overlap, nobody else may touch those of its sends from `reserve` to `post`, and nobody may write
/// those of its receives from `wait` to `release`.
unsafe trait BetweenNodes: Sized + 'static {
    /// Collective. Fails on all ranks or none.
    fn new(comm: &Comm, route: &Route) -> Result<Self>;

    /// Where each send of a round is packed, and where each receive is read, in the exchange of
    /// this number. The answer repeats after two exchanges.
    fn blocks(&self, route: &Route, round: usize, exchange: usize) -> [Vec<Block>; 2];

    unsafe fn reserve(&mut self, round: usize) -> Result<()>;
    unsafe fn post(&mut self, round: usize) -> Result<()>;
    unsafe fn wait(&mut self, round: usize) -> Result<()>;
    unsafe fn release(&mut self, round: usize);
    unsafe fn close(&mut self) -> Result<()>;
    fn progress(&mut self) -> Result<()>;
    fn buffer_bytes(&self) -> usize;
    fn internode_messages(&self, round: usize) -> Option<usize>;
}

/// Within one node, `SPANS_NODES` is false, and the calls to `far` are compiled away. A small
/// exchange would notice even the registers that they make it save.
struct NodeAware<Far, const SPANS_NODES: bool> {
    order: CallOrder,
    near: Slots,
    /// `None` if all ranks share one node.
    far: Option<Far>,
    /// By round and turn: the blocks of all sends, and of all receives.
    blocks: Vec<[[Vec<Block>; 2]; TURNS]>,
}

/// Collective.
fn plan<Far: BetweenNodes>(comm: &Comm, route: &Route, name: &str) -> Result<Box<dyn Exchange>> {
    comm.require_same("a plan's transport and rounds", &(name, route.rounds()))?;
    let members = comm.node_members()?;
    let is_near = |peer: usize| members.binary_search(&peer).is_ok();
    let (near_route, far_route) = (route.with_peers(is_near), route.with_peers(|p| !is_near(p)));
    let (mut near, near_blocks) = Slots::new(comm, &near_route)?;
    let far = match (members.len() < comm.size()).then(|| Far::new(comm, &far_route)).transpose() {
        Ok(far) => far,
        // SAFETY: its blocks are dropped unused.
        Err(error) => return unsafe { near.close() }.and(Err(error)),
    };

    // Messages go by peer in all three routes, so the two lists of blocks are merged in order.
    let merge = |side: &Side, near: &[Block], far: &[Block]| -> Vec<Block> {
        let (mut near, mut far) = (near.iter(), far.iter());
        let next = |peer| if is_near(peer) { near.next() } else { far.next() };
        side.messages().iter().map(|message| message.peer).filter_map(next).cloned().collect()
    };
    let of_turn = |round: usize, turn: usize| {
        let near = &near_blocks[round][turn];
        let far = far.as_ref().map(|far| far.blocks(&far_route, round, turn)).unwrap_or_default();
        [
            merge(route.sends(round), &near[0], &far[0]),
            merge(route.receives(round), &near[1], &far[1]),
        ]
    };
    let blocks =
        (0..route.rounds()).map(|round| std::array::from_fn(|turn| of_turn(round, turn))).collect();
    let order = CallOrder::new(route.rounds());
    Ok(match far {
        Some(_) => Box::new(NodeAware::<Far, true> { order, near, far, blocks }),
        None => Box::new(NodeAware::<Far, false> { order, near, far, blocks }),
    })
}

/// The blocks of the messages of one edge, which starts at `start` in `memory`.
fn edge_blocks(side: &Side, edge: usize, memory: &Block, start: usize) -> Vec<Block> {
    let edge = &side.edges()[edge];
    let messages = side.messages()[edge.messages.clone()].iter();
    messages.map(|m| memory.part(start + m.offset - edge.offset, m.bytes)).collect()
}

impl<Far: BetweenNodes, const SPANS_NODES: bool> Exchange for NodeAware<Far, SPANS_NODES> {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        self.order.step(
            Phase::Reserve,
            round,
            #[inline(always)]
            || {
                if SPANS_NODES && let Some(far) = &mut self.far {
                    // SAFETY: the call is in order.
                    unsafe { far.reserve(round)? };
                }
                self.near.reserve(round)
            },
        )
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.order.assert_lendable(sending, received);
        let blocks = |round: Option<usize>, half: usize| {
            round.map_or(&[][..], |round| &self.blocks[round][self.near.turn()][half])
        };
        // SAFETY: one round is reserved and the other has arrived, so their blocks are this rank's.
        // Each covers one message, and no byte that a peer may be writing.
        unsafe {
            Buffers::new(
                Outgoing::Scattered(Departures::new(blocks(sending, 0))),
                Incoming::InPlace(Deliveries::new(blocks(received, 1))),
            )
        }
    }

    fn post(&mut self, round: usize) -> Result<()> {
        // SAFETY: the calls are in order.
        self.order.step(Phase::Post, round, || unsafe {
            self.near.post(round);
            self.far.as_mut().filter(|_| SPANS_NODES).map_or(Ok(()), |far| far.post(round))
        })
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        self.order.step(
            Phase::Wait,
            round,
            #[inline(always)]
            || {
                if SPANS_NODES && let Some(far) = &mut self.far {
                    // SAFETY: the call is in order.
                    unsafe { far.wait(round)? };
                }
                self.near.wait(round)
            },
        )
    }

    fn release(&mut self, round: usize) -> Result<()> {
        // SAFETY: the calls are in order.
        self.order.step(Phase::Release, round, || unsafe {
            self.near.release(round);
            if SPANS_NODES && let Some(far) = &mut self.far {
                far.release(round);
            }
            Ok(())
        })
    }

    fn progress(&mut self) -> Result<()> {
        self.far.as_mut().map_or(Ok(()), Far::progress)
    }

    fn close(&mut self) -> Result<()> {
        self.order.close()?;
        // SAFETY: no round is in flight, and from now on none can start or be lent.
        unsafe {
            self.far.as_mut().map_or(Ok(()), |far| far.close())?;
            self.near.close()
        }
    }

    fn splits(&self) -> bool {
        true
    }

    fn shared_messages(&self) -> usize {
        self.near.messages()
    }

    fn internode_messages(&self, round: usize) -> Option<usize> {
        self.far.as_ref()?.internode_messages(round)
    }

    fn buffer_bytes(&self) -> usize {
        self.near.bytes() + self.far.as_ref().map_or(0, Far::buffer_bytes)
    }
}
