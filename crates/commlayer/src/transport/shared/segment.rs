//! Where everything lies in one rank's segment of shared memory.

use crate::memory::{ALIGN, padded};
use crate::transport::{Edge, Route, Side};
use std::array::from_fn;

/// Processors fetch cache lines in pairs, so counters are kept two lines apart.
const SPACING: usize = 2 * ALIGN;
/// A payload of up to this many bytes rides in its notice.
pub(super) const RIDER: usize = 48;
/// An edge has a notice for each turn, and turn `t` uses slot `t % 2`.
pub(super) const TURNS: usize = 4;

/// The offsets of an outgoing edge.
pub(super) struct EdgeSite {
    pub notices: [usize; TURNS],
    /// This rank's one block, if the edge and its reverse trade theirs.
    pub traded: Option<usize>,
}

/// The offsets of a round's sends.
pub(super) struct RoundSite {
    /// The same twice if there is one slot.
    pub slots: [usize; 2],
    /// The length of a slot: 0 if all edges trade.
    pub bytes: usize,
    pub edges: Vec<EdgeSite>,
}

pub(super) struct Segment {
    /// Each peer on this node, with the offset of our count of its postings.
    pub counts: Vec<(usize, usize)>,
    pub rounds: Vec<RoundSite>,
    pub bytes: usize,
}

impl Segment {
    /// `slots(round's sends)` is 1 or 2.
    pub fn new(
        route: &Route,
        near: impl Fn(usize) -> bool,
        slots: impl Fn(&Side) -> usize,
    ) -> Self {
        let mut end = 0;
        let mut carve = |bytes: usize| (end, end += bytes.next_multiple_of(SPACING)).0;
        let peers = route.peers().into_iter().filter(|&peer| near(peer));
        let counts = peers.map(|peer| (peer, carve(SPACING))).collect();
        let round = |round| {
            let sends = route.sends(round);
            let trade =
                |edge: &Edge| trade(edge, route.receives(round)).filter(|_| near(edge.peer));
            let all_trade = sends.edges().iter().all(|edge| trade(edge).is_some());
            let bytes = if all_trade { 0 } else { sends.bytes() };
            let first = carve(bytes);
            let second = if slots(sends) == 2 { carve(bytes) } else { first };
            let edges = sends.edges().iter().map(|edge| EdgeSite {
                notices: from_fn(|_| carve(SPACING)),
                traded: trade(edge).map(|needed| match needed <= padded(edge.bytes) {
                    true if !all_trade => first + edge.offset,
                    _ => carve(needed),
                }),
            });
            RoundSite { slots: [first, second], bytes, edges: edges.collect() }
        };
        let rounds = (0..route.rounds()).map(round).collect();
        Self { counts, rounds, bytes: end }
    }
}

/// The length of the blocks that an edge trades with its reverse, if there is one of like length.
/// Both ranks come to the same answer.
fn trade(edge: &Edge, receives: &Side) -> Option<usize> {
    let reverse = &receives.edges()[receives.edge_with(edge.peer)?];
    let (least, most) = (edge.bytes.min(reverse.bytes), edge.bytes.max(reverse.bytes));
    (least > RIDER && most <= 2 * least).then_some(most)
}

impl RoundSite {
    /// What the receiver of an edge must know: by turn, its notice, and where its data starts.
    pub fn describe(&self, index: usize, edge: &Edge) -> [[usize; TURNS]; 2] {
        let EdgeSite { notices, traded } = self.edges[index];
        let data = from_fn(|turn| traded.unwrap_or(self.slots[turn % 2] + edge.offset));
        [notices, if edge.bytes <= RIDER { notices } else { data }]
    }
}
