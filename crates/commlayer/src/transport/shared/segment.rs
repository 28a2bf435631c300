//! Where everything lies in one rank's segment of shared memory.

use crate::Overlap;
use crate::transport::{ALIGN, Edge, Route, Side};
use std::array::from_fn;

/// Processors fetch cache lines in pairs, so counters are kept two lines apart.
pub(super) const SPACING: usize = 2 * ALIGN;
const PAGE: usize = 4 << 10;
/// A payload of up to this many bytes is copied into its notice.
pub(super) const INLINE_BYTES: usize = 48;
/// An edge has this many notices, which exchanges use in turn.
pub(super) const TURNS: usize = 4;
/// Without overlap, a round that sends more than this has one slot, since memory then counts for
/// more than slack between ranks.
const TWO_SLOT_BYTES: usize = 4 << 20;

/// How an edge's payload is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    /// In one slot, which the receiver must have read before the next turn.
    OneSlot,
    /// In two slots, so that the sender can be a turn ahead.
    TwoSlots,
    /// In one block of each rank, which the two trade with each turn.
    Traded,
}

/// The offsets of an outgoing edge, by turn.
pub(super) struct EdgeOffsets {
    pub notices: [usize; TURNS],
    /// Where it is packed. If the edge trades, this rank's one block.
    pub payloads: [usize; TURNS],
    pub storage: Storage,
}

pub(super) struct Segment {
    /// Each peer, with the offset at which this rank counts the peer's postings that it has read.
    pub counts: Vec<(usize, usize)>,
    /// By round and outgoing edge.
    pub edges: Vec<Vec<EdgeOffsets>>,
    pub bytes: usize,
}

impl Segment {
    /// All peers of the route are on this node.
    pub fn new(route: &Route) -> Self {
        let mut end = 0;
        let mut take = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(SPACING);
            start
        };
        let counts = route.peers().into_iter().map(|peer| (peer, take(SPACING))).collect();
        let mut of_round = |round| {
            let sends = route.sends(round);
            let saves_memory =
                route.overlap() != Overlap::Compute && sends.bytes() > TWO_SLOT_BYTES;
            let of_edge = |edge: &Edge| {
                let (payloads, storage) = match traded_bytes(edge, route.receives(round)) {
                    Some(bytes) => ([take(bytes); TURNS], Storage::Traded),
                    None if saves_memory && edge.bytes > INLINE_BYTES => {
                        ([take(edge.bytes); TURNS], Storage::OneSlot)
                    }
                    None => {
                        let slots = [take(edge.bytes), take(edge.bytes)];
                        (from_fn(|turn| slots[turn % 2]), Storage::TwoSlots)
                    }
                };
                EdgeOffsets { notices: [0; TURNS], payloads, storage }
            };
            sends.edges().iter().map(of_edge).collect()
        };
        let mut edges: Vec<Vec<_>> = (0..route.rounds()).map(&mut of_round).collect();
        // A processor that polls a notice also fetches other lines of its page, and so would take
        // the lines above away from the rank that is about to write them.
        take(PAGE);
        edges.iter_mut().flatten().for_each(|edge| edge.notices = from_fn(|_| take(SPACING)));
        Self { counts, edges, bytes: end }
    }
}

/// The length of the blocks that an edge trades with its reverse, if there is one of like length.
/// Both ranks come to the same answer.
fn traded_bytes(edge: &Edge, receives: &Side) -> Option<usize> {
    let reverse = &receives.edges()[receives.edge_with(edge.peer)?];
    let (least, most) = (edge.bytes.min(reverse.bytes), edge.bytes.max(reverse.bytes));
    (least > INLINE_BYTES && most <= 2 * least).then_some(most)
}
