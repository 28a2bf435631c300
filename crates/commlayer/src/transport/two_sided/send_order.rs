//! Who sends first in the ordered protocols.

use crate::transport::Route;
use crate::{Comm, Result};
use std::collections::HashMap;

/// Within a step a rank sends once and receives once, so the messages form chains and rings.
pub(super) struct SendOrder {
    /// From `[round, step, rank]` to the rank that sends to it.
    senders: HashMap<[usize; 3], usize>,
}

impl SendOrder {
    /// Collective.
    pub fn new(comm: &Comm, route: &Route) -> Result<Self> {
        let rank = comm.rank();
        let receives = (0..route.rounds()).flat_map(|round| {
            let messages = route.receives(round).messages().iter();
            messages.map(move |message| [round, message.step, rank, message.peer])
        });
        let all = comm.all_gather(&receives.collect::<Vec<_>>())?.into_iter().flatten();
        Ok(Self { senders: all.map(|[round, step, to, from]| ([round, step, to], from)).collect() })
    }

    /// Ranks alternate from the head of a chain, or from the lowest rank of a ring. On a ring of
    /// odd length that leaves two neighbours alike, and both receive first.
    pub fn sends_first(&self, round: usize, step: usize, rank: usize) -> bool {
        let mut upstream = vec![rank];
        let mut current = rank;
        while let Some(&sender) = self.senders.get(&[round, step, current]) {
            if sender == rank {
                let from_lowest = (0..upstream.len()).min_by_key(|&hops| upstream[hops]);
                return from_lowest.is_some_and(|hops| hops % 2 == 0 && hops + 1 < upstream.len());
            }
            upstream.push(sender);
            current = sender;
        }
        upstream.len() % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firsts(links: &[(usize, usize)], ranks: usize) -> Vec<bool> {
        let order =
            SendOrder { senders: links.iter().map(|&(from, to)| ([0, 0, to], from)).collect() };
        (0..ranks).map(|rank| order.sends_first(0, 0, rank)).collect()
    }

    #[test]
    fn no_two_neighbours_both_send_first() {
        assert_eq!(firsts(&[(0, 1), (1, 0)], 2), [true, false]);
        assert_eq!(firsts(&[(0, 1), (1, 2), (2, 0)], 3), [true, false, false]);
        assert_eq!(firsts(&[(0, 2), (2, 1), (1, 3), (3, 0)], 4), [true, true, false, false]);
        assert_eq!(firsts(&[(2, 1), (1, 0)], 3), [true, false, true]);
    }
}
