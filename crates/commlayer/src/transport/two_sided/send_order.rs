//! Who sends first in the ordered protocols.
//!
//! Within a step a rank sends once and receives once, so the messages form chains and rings. One
//! rank traces those of each step, and tells the others only whether they receive first.

use crate::transport::Route;
use crate::{Comm, Result};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct SendOrder {
    /// Each `[round, step]` in which this rank receives before it sends.
    receives_first: BTreeSet<[usize; 2]>,
}

impl SendOrder {
    /// Collective.
    pub fn new(comm: &Comm, route: &Route) -> Result<Self> {
        let mut reports = BTreeMap::<usize, Vec<[usize; 3]>>::new();
        for round in 0..route.rounds() {
            for message in route.receives(round).messages() {
                let tracer = round.wrapping_add(message.step) % comm.size();
                reports.entry(tracer).or_default().push([round, message.step, message.peer]);
            }
        }
        let mut steps = BTreeMap::<[usize; 2], BTreeMap<usize, usize>>::new();
        for (receiver, reports) in comm.sparse_exchange(reports)? {
            for [round, step, sender] in reports {
                steps.entry([round, step]).or_default().insert(sender, receiver);
            }
        }
        let mut answers = BTreeMap::<usize, Vec<[usize; 2]>>::new();
        for (step, receivers) in steps {
            for rank in who_receives_first(receivers) {
                answers.entry(rank).or_default().push(step);
            }
        }
        let answers = comm.sparse_exchange(answers)?.into_iter();
        Ok(Self { receives_first: answers.flat_map(|(_, steps)| steps).collect() })
    }

    pub fn sends_first(&self, round: usize, step: usize) -> bool {
        !self.receives_first.contains(&[round, step])
    }
}

/// `receivers` leads from each sender of a step to its receiver. Ranks alternate from the head of a
/// chain, or from the lowest rank of a ring. On a ring of odd length that leaves two neighbours
/// alike, and both receive first.
fn who_receives_first(mut receivers: BTreeMap<usize, usize>) -> Vec<usize> {
    let (senders, reached) = (receivers.keys().copied(), receivers.values().copied());
    let (senders, reached) = (BTreeSet::from_iter(senders), BTreeSet::from_iter(reached));
    let mut chosen = Vec::new();
    // Once the chains have been walked from their heads, only rings are left.
    for &start in senders.difference(&reached).chain(&senders) {
        let (mut rank, mut is_odd) = (start, false);
        while let Some(next) = receivers.remove(&rank) {
            match (next == start, is_odd) {
                (true, false) => chosen.push(rank),
                (false, false) => chosen.push(next),
                (_, true) => {}
            }
            (rank, is_odd) = (next, !is_odd);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firsts(links: &[(usize, usize)], ranks: usize) -> Vec<bool> {
        let receiving = who_receives_first(links.iter().copied().collect());
        (0..ranks).map(|rank| !receiving.contains(&rank)).collect()
    }

    #[test]
    fn no_two_neighbours_both_send_first() {
        assert_eq!(firsts(&[(0, 1), (1, 0)], 2), [true, false]);
        assert_eq!(firsts(&[(0, 1), (1, 2), (2, 0)], 3), [true, false, false]);
        assert_eq!(firsts(&[(0, 2), (2, 1), (1, 3), (3, 0)], 4), [true, true, false, false]);
        assert_eq!(firsts(&[(2, 1), (1, 0)], 3), [true, false, true]);
        assert_eq!(firsts(&[(3, 0), (1, 2), (2, 1)], 4), [false, true, false, true]);
    }
}
