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
    /// By rank.
    pub placement: Vec<Place>,
    /// Rank 0's variables that steer MPI and threads. Older files have none.
    pub environment: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub host: String,
    /// The cores that the rank is bound to.
    pub cores: String,
}

impl Machine {
    /// One line: `2 ranks on 1 node, AMD EPYC (avx2), Open MPI v4.1.4`.
    pub fn summary(&self) -> String {
        let library = self.mpi.split([',', '\n']).next().unwrap_or_default();
        let library = library.split_whitespace().collect::<Vec<_>>().join(" ");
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
