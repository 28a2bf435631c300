//! A vector sum as plain data: which parts of the vector go where in each round.
//!
//! Every element is either summed on one rank and copied to the others, or summed on all from the
//! same two operands. So all ranks end with the same bits.

use crate::{Inbox, Outbox, Round};
use std::ops::Range;

/// Values that are summed and then passed on while they are still in the first-level cache.
const CHUNK: usize = 512;

/// A part of the vector that goes to a peer, or comes from one. An empty part is no message.
#[derive(Clone, Debug)]
pub(super) struct Part {
    /// Its step in the [`Round`].
    pub step: usize,
    pub peer: usize,
    pub range: Range<usize>,
}

/// One round on one rank.
#[derive(Clone, Debug, Default)]
pub(super) struct Stage {
    pub sends: Vec<Part>,
    pub receives: Vec<Part>,
    /// Whether what arrives is added to the vector, in this order, or replaces it.
    pub adds: bool,
}

impl Stage {
    /// Sends one part to a rank, and receives one from another.
    pub fn shift(to: (usize, Range<usize>), from: (usize, Range<usize>), adds: bool) -> Self {
        let [sends, receives] = [to, from].map(|(peer, range)| vec![Part { step: 0, peer, range }]);
        Self { sends, receives, adds }
    }

    pub fn swap(peer: usize, sent: Range<usize>, received: Range<usize>, adds: bool) -> Self {
        Self::shift((peer, sent), (peer, received), adds)
    }

    pub fn round(&self) -> Round {
        let mut round = Round::new();
        for Part { step, peer, range } in &self.sends {
            round.send(*step, *peer, range.len());
        }
        for Part { step, peer, range } in &self.receives {
            round.receive(*step, *peer, range.len());
        }
        round
    }

    #[inline]
    pub fn pack(&self, values: &[f64], outbox: &mut Outbox<f64>) {
        for (index, part) in self.sends.iter().enumerate() {
            copy(outbox.message(index), &values[part.range.clone()]);
        }
    }

    #[inline]
    pub fn unpack(&self, values: &mut [f64], inbox: &Inbox<f64>) {
        for (index, part) in self.receives.iter().enumerate() {
            absorb(&mut values[part.range.clone()], inbox.message(index), self.adds);
        }
    }

    /// Unpacks this stage and packs the `next`. With one message each, that takes one pass.
    pub fn relay(
        &self,
        next: &Self,
        values: &mut [f64],
        inbox: &Inbox<f64>,
        outbox: &mut Outbox<f64>,
    ) {
        let ([Part { range: received, .. }], [Part { range: sent, .. }]) =
            (&self.receives[..], &next.sends[..])
        else {
            self.unpack(values, inbox);
            return next.pack(values, outbox);
        };
        let outgoing = outbox.message(0);
        let mut pack = |values: &[f64], start: usize, end: usize| {
            let (start, end) = (start.max(sent.start), end.min(sent.end));
            if start < end {
                copy(&mut outgoing[start - sent.start..end - sent.start], &values[start..end]);
            }
        };
        pack(values, 0, received.start);
        for (start, arrived) in received.clone().step_by(CHUNK).zip(inbox.message(0).chunks(CHUNK))
        {
            absorb(&mut values[start..start + arrived.len()], arrived, self.adds);
            pack(values, start, start + arrived.len());
        }
        pack(values, received.end, usize::MAX);
    }
}

/// Copies a single value without calling `memcpy`.
#[inline]
pub(super) fn copy(to: &mut [f64], from: &[f64]) {
    match (to, from) {
        ([to], [from]) => *to = *from,
        (to, from) => to.copy_from_slice(from),
    }
}

#[inline]
fn absorb(values: &mut [f64], arrived: &[f64], adds: bool) {
    if adds {
        values.iter_mut().zip(arrived).for_each(|(value, arrived)| *value += arrived);
    } else {
        copy(values, arrived);
    }
}
