//! One rank's messages, laid out in bytes for a transport.

use super::Overlap;
use crate::memory::ALIGN;
use std::collections::BTreeSet;
use std::ops::Range;

/// A message that a transport carries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The other rank.
    pub peer: usize,
    /// Its step in the round.
    pub step: usize,
    /// How many messages of the schedule go the same way between the two ranks before this one.
    pub ordinal: usize,
    /// Where it starts in the round's buffer.
    pub offset: usize,
    /// Its length; never 0.
    pub bytes: usize,
}

impl Message {
    /// Its bytes in the round's buffer.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }
}

/// All of a round's messages to or from one peer. They are contiguous in the buffer, and have the
/// same layout on both ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The other rank.
    pub peer: usize,
    /// Where the first message starts in the round's buffer.
    pub offset: usize,
    /// From there to the end of the last message.
    pub bytes: usize,
    /// Which of [`Side::messages`] these are.
    pub messages: Range<usize>,
}

/// The sends or the receives of one round.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Side {
    messages: Vec<Message>,
    edges: Vec<Edge>,
    bytes: usize,
}

impl Side {
    /// The messages, by peer and then by step.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The same, grouped by peer.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The length of a buffer that holds them all.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Which of the edges is the one with `peer`.
    pub fn edge_with(&self, peer: usize) -> Option<usize> {
        self.edges.binary_search_by_key(&peer, |edge| edge.peer).ok()
    }

    pub(super) fn push(&mut self, message: Message, align: usize) {
        let Message { peer, offset, bytes, .. } = message;
        if self.edges.last().is_none_or(|edge| edge.peer != peer) {
            let first = self.messages.len();
            self.edges.push(Edge { peer, offset, bytes: 0, messages: first..first });
        }
        if let Some(edge) = self.edges.last_mut() {
            edge.bytes = offset + bytes - edge.offset;
            edge.messages.end += 1;
        }
        self.bytes = (offset + bytes).next_multiple_of(align);
        self.messages.push(message);
    }
}

/// One rank's schedule as a transport sees it: agreed with the other ranks, in bytes, and without
/// empty messages or messages to the rank itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub(super) sends: Vec<Side>,
    pub(super) receives: Vec<Side>,
    pub(super) overlap: Overlap,
    pub(super) put_threads: usize,
}

impl Route {
    /// How many rounds there are; the same on all ranks.
    pub fn rounds(&self) -> usize {
        self.sends.len()
    }

    /// What a round sends.
    pub fn sends(&self, round: usize) -> &Side {
        &self.sends[round]
    }

    /// What a round receives.
    pub fn receives(&self, round: usize) -> &Side {
        &self.receives[round]
    }

    /// Every rank that this one sends to or receives from, in ascending order.
    pub fn peers(&self) -> Vec<usize> {
        let edges = self.sends.iter().chain(&self.receives).flat_map(Side::edges);
        edges.map(|edge| edge.peer).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How much of the exchange may be in flight at once; the same on all ranks.
    pub fn overlap(&self) -> Overlap {
        self.overlap
    }

    /// How many threads may share a large put; at least 1, and the same on all ranks.
    pub fn put_threads(&self) -> usize {
        self.put_threads
    }

    /// The messages with the `chosen` peers alone, laid out anew with [`Packing::Aligned`]. A
    /// transport can hand that part to another. If one rank chooses a peer, that peer must choose
    /// the rank too.
    pub fn with_peers(&self, chosen: impl Fn(usize) -> bool) -> Self {
        let filter = |side: &Side| {
            let mut kept = Side::default();
            for message in side.messages.iter().filter(|message| chosen(message.peer)) {
                kept.push(Message { offset: kept.bytes, ..message.clone() }, ALIGN);
            }
            kept
        };
        let [sends, receives] =
            [&self.sends, &self.receives].map(|sides| sides.iter().map(filter).collect());
        Self { sends, receives, ..*self }
    }
}

/// How a transport wants messages laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Packing {
    /// Each message has its own cache lines. Messages to the rank itself stay in the plan.
    #[default]
    Aligned,
    /// The messages are back to back, as MPI's collectives need them. This includes messages to the
    /// rank itself.
    Dense,
}
