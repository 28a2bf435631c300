//! The description of a launch that result files keep, and the part of it that one job gets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::units::counted;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub ranks: usize,
    pub nodes: usize,
    /// The value of `--nodes`, which makes nodes of ranks that really share one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated_nodes: Option<usize>,
    pub cpu: String,
    pub hosts: Vec<String>,
    pub mpi: String,
    /// What MPI granted: `single`, `funneled`, `serialized` or `multiple`.
    pub thread_level: Option<String>,
    pub simd: String,
    /// By rank; in a large job, by host.
    pub placement: Vec<Place>,
    /// Rank 0's variables that steer MPI and threads. Older files have none.
    pub environment: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub host: String,
    /// The cores that the rank is bound to. For several ranks that differ, `;` parts their lists.
    pub cores: String,
    /// The ranks of the host, as `0-127` or `0,4,8`, if the entry stands for them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<String>,
}

impl Place {
    /// A larger job gets one entry for each host, so that its result files stay readable.
    const MOST_BY_RANK: usize = 256;

    /// From each rank's host and cores.
    pub fn list(ranks: Vec<(String, String)>) -> Vec<Self> {
        if ranks.len() <= Self::MOST_BY_RANK {
            return ranks
                .into_iter()
                .map(|(host, cores)| Self { host, cores, ranks: None })
                .collect();
        }
        let mut by_host = std::collections::BTreeMap::<&str, Vec<usize>>::new();
        (0..).zip(&ranks).for_each(|(rank, (host, _))| by_host.entry(host).or_default().push(rank));
        let mut hosts = Vec::from_iter(by_host);
        hosts.sort_by_key(|(_, members)| members[0]);
        let place = |(host, members): (&str, Vec<usize>)| {
            let mut cores: Vec<_> = members.iter().map(|&rank| &*ranks[rank].1).collect();
            if cores.iter().all(|list| *list == cores[0]) {
                cores.truncate(1);
            }
            let runs = members.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
                [first, .., last] => format!("{first}-{last}"),
                _ => run[0].to_string(),
            });
            let ranks = Some(runs.collect::<Vec<_>>().join(","));
            Self { host: host.into(), cores: cores.join(";"), ranks }
        };
        hosts.into_iter().map(place).collect()
    }
}

impl Machine {
    /// The name and version of the MPI library.
    pub fn library(&self) -> String {
        let library = self.mpi.split([',', '\n']).next().unwrap_or_default();
        library.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// One line: `2 ranks on 1 node, AMD EPYC (avx2), Open MPI v4.1.4`.
    pub fn summary(&self) -> String {
        let library = self.library();
        let node = if self.simulated_nodes.is_some() { "simulated node" } else { "node" };
        let (ranks, nodes) = (counted(self.ranks, "rank"), counted(self.nodes, node));
        format!("{ranks} on {nodes}, {} ({}), {library}", self.cpu, self.simd)
    }
}

/// Where one replica of an experiment will run.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub ranks: usize,
    pub nodes: usize,
    pub is_mpi: bool,
    /// The bytes that one rank may use.
    pub memory: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_thousand_ranks_are_listed_by_host() {
        let place = |rank: usize| (format!("n{}", rank / 100), (rank % 100).to_string());
        let places = Place::list((0..10_000).map(place).collect());
        assert_eq!(places.len(), 100);
        assert_eq!((&*places[12].host, places[12].ranks.as_deref()), ("n12", Some("1200-1299")));
        assert!(places[12].cores.starts_with("0;1;2;") && places[12].cores.ends_with(";99"));
        assert!(
            Place::list((0..256).map(place).collect()).iter().all(|place| place.ranks.is_none())
        );
    }
}
