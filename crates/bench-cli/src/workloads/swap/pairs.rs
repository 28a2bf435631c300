//! Which ranks exchange with which.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::settings::{normalise, unknown};
use crate::units::{counted, parse_count};

/// Ranks of which each sends to the next. A pair is a ring of two.
pub type Ring = Vec<usize>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairs {
    Single,
    Neighbors,
    Distance(usize),
    /// This many pairs, or all.
    Contention(Option<usize>),
    Ring,
    AllNodes,
}

impl Pairs {
    /// Those that take no number.
    pub const PLAIN: [Self; 5] =
        [Self::Single, Self::Neighbors, Self::Contention(None), Self::Ring, Self::AllNodes];

    pub fn check(self, ranks: usize, nodes: usize) -> Result<()> {
        let needed = match self {
            Self::Distance(distance) => distance.saturating_add(1),
            Self::Contention(Some(pairs)) => pairs.saturating_mul(2),
            _ => 2,
        };
        if ranks < needed {
            return Err(Error::skip(format!(
                "pairs {self} needs {needed} ranks, and there is a group of {}; start with \
                 `mpirun -n {needed}` or `--ranks {needed}`",
                counted(ranks, "rank")
            )));
        }
        if self == Self::AllNodes && nodes < 2 {
            return Err(Error::skip(
                "pairs all-nodes needs 2 nodes or more; on one node, use --pairs neighbors",
            ));
        }
        Ok(())
    }

    /// The turns that make one operation, each with the rings that run at once. No rank is in
    /// two rings of a turn.
    pub fn turns(self, node_of: &[usize]) -> Box<dyn Iterator<Item = Vec<Ring>>> {
        let (ranks, half) = (node_of.len(), node_of.len() / 2);
        Box::new(std::iter::once(match self {
            Self::Single => vec![vec![0, 1]],
            Self::Neighbors => (0..half).map(|pair| vec![2 * pair, 2 * pair + 1]).collect(),
            Self::Distance(distance) => vec![vec![0, distance]],
            Self::Contention(pairs) => {
                (0..pairs.unwrap_or(half)).map(|rank| vec![rank, rank + half]).collect()
            }
            Self::Ring => vec![(0..ranks).collect()],
            Self::AllNodes => {
                let firsts = first_ranks(node_of);
                return Box::new(tournament(firsts.len()).map(move |pairs| {
                    pairs.into_iter().map(|nodes| nodes.map(|node| firsts[node]).into()).collect()
                }));
            }
        }))
    }
}

/// The lowest rank of each node.
pub fn first_ranks(node_of: &[usize]) -> Vec<usize> {
    let mut firsts = vec![0; node_of.iter().max().map_or(0, |last| last + 1)];
    node_of.iter().enumerate().rev().for_each(|(rank, &node)| firsts[node] = rank);
    firsts
}

/// A round-robin tournament: all meet once, and nobody has two meetings in one round. That takes
/// `players` rounds, or one less if their number is even.
fn tournament(players: usize) -> impl Iterator<Item = Vec<[usize; 2]>> {
    let rounds = (players - 1) | 1;
    (0..rounds).map(move |round| {
        // Those whose numbers add up to the round meet. One is left over, and meets the last.
        let partner = |player: usize| match (round + rounds - player) % rounds {
            same if same == player => rounds,
            other => other,
        };
        let pairs = (0..rounds).map(|player| [player, partner(player)]);
        pairs.filter(|&[a, b]| a < b && b < players).collect()
    })
}

impl Display for Pairs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Single => f.write_str("single"),
            Self::Neighbors => f.write_str("neighbors"),
            Self::Distance(distance) => write!(f, "distance:{distance}"),
            Self::Contention(None) => f.write_str("contention"),
            Self::Contention(Some(pairs)) => write!(f, "contention:{pairs}"),
            Self::Ring => f.write_str("ring"),
            Self::AllNodes => f.write_str("all-nodes"),
        }
    }
}

commlayer::serde_as_text!(Pairs);

impl FromStr for Pairs {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let count = |number: &str| match parse_count(number.trim())? {
            0 => Err(format!("`{text}` names no pair; count from 1")),
            count => Ok(count as usize),
        };
        let spelled = normalise(text).replace("neighbours", "neighbors");
        match spelled.split_once(':') {
            Some(("distance", number)) => count(number).map(Self::Distance),
            Some(("contention", number)) => count(number).map(|n| Self::Contention(Some(n))),
            _ => Self::PLAIN.into_iter().find(|plain| plain.to_string() == spelled).ok_or_else(
                || {
                    let names = Self::PLAIN.map(|plain| plain.to_string());
                    let names =
                        names.iter().map(String::as_str).chain(["distance:N", "contention:N"]);
                    unknown("placement", text, &names.collect::<Vec<_>>())
                },
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn n_nodes_all_meet_once_in_n_rounds() {
        for nodes in 2..70 {
            let rounds: Vec<_> = tournament(nodes).collect();
            assert_eq!(rounds.len(), nodes - 1 + nodes % 2);
            for round in &rounds {
                let busy: std::collections::HashSet<_> = round.iter().flatten().collect();
                assert_eq!(busy.len(), 2 * round.len());
            }
            let mut pairs = rounds.concat();
            pairs.sort();
            assert!(
                pairs.into_iter().eq((0..nodes).flat_map(|a| (a + 1..nodes).map(move |b| [a, b])))
            );
        }
    }

    #[test]
    fn placements_pair_the_ranks_they_name() {
        let turns =
            |text: &str| Vec::from_iter(text.parse::<Pairs>().unwrap().turns(&[0, 0, 1, 1, 2]));
        assert_eq!(turns("single"), [[[0, 1]]]);
        assert_eq!(turns("Neighbors"), [[[0, 1], [2, 3]]]);
        assert_eq!(turns("distance:3"), [[[0, 3]]]);
        assert_eq!(turns("contention"), [[[0, 2], [1, 3]]]);
        assert_eq!(turns("contention:1"), [[[0, 2]]]);
        assert_eq!(turns("ring"), [[[0, 1, 2, 3, 4]]]);
        assert_eq!(turns("all_nodes"), [[[2, 4]], [[0, 2]], [[0, 4]]]);
        for wrong in ["distance", "distance:0", "contention:-1", "ring:2", ""] {
            assert!(wrong.parse::<Pairs>().is_err(), "{wrong}");
        }
    }
}
