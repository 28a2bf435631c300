//! The ranks of this launch, and what they have to work with.

use std::collections::HashMap;

use commlayer::Comm;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Machine, Place, Progress, Site, environment, host};
use crate::error::Result;
use crate::units::counted;

/// Assumed where the system does not say how much memory it has.
const UNKNOWN_MEMORY: u64 = 64 << 30;

/// One rank's view of the launch. All but `comm` and `progress` is the same on every rank.
pub struct Session {
    pub comm: Comm,
    pub machine: Machine,
    /// Shown on rank 0 only.
    pub progress: Progress,
    pub quiet: bool,
    /// The default of `threads`.
    pub threads: usize,
    /// The threads that each rank can run without sharing a core: 0 if the ranks already do.
    pub free_threads: usize,
    /// The bytes that one rank may use.
    pub memory: u64,
    /// The fewest cores that a rank is bound to, if that is less than its node has.
    bound_to: Option<usize>,
    node_of: Vec<usize>,
}

/// What one rank finds.
#[derive(Serialize, Deserialize)]
struct Survey {
    binding: String,
    parallelism: usize,
    cores: usize,
    memory: u64,
    address_space: Option<u64>,
    threads_asked: Option<usize>,
}

impl Session {
    /// Collective.
    pub fn new(comm: &Comm, quiet: bool) -> Result<Self> {
        let placement = comm.placement()?;
        let surveys = comm.all_gather_values(&Survey {
            binding: host::binding(),
            parallelism: host::parallelism(),
            cores: host::cores(),
            memory: host::memory().unwrap_or(UNKNOWN_MEMORY),
            address_space: host::address_space(),
            threads_asked: host::threads_asked(),
        })?;
        let mine = &surveys[comm.rank()];
        // Cores and memory are shared within a real node, whatever `--nodes` says.
        let real_node = comm.with_nodes(1)?.node_members()?;
        let neighbours: Vec<&str> = real_node.iter().map(|&rank| &*surveys[rank].binding).collect();
        let free_threads =
            comm.reduce(fair_share(&mine.binding, &neighbours, mine.parallelism), usize::min)?;
        let in_this_process = if comm.is_mpi() { 1 } else { comm.size() as u64 };
        let addressable = mine.address_space.unwrap_or(u64::MAX) / in_this_process;
        let memory =
            comm.reduce(addressable.min(mine.memory / neighbours.len() as u64), u64::min)?;
        let bound = |survey: &Survey| {
            Some(host::core_list(&survey.binding).len()).filter(|&n| n < survey.cores)
        };

        // The least, since a launcher may not pass the environment on to other hosts.
        let threads =
            surveys.iter().map(|survey| survey.threads_asked.unwrap_or(free_threads.max(1))).min();

        let mut hosts = placement.hosts.clone();
        let mut seen = std::collections::HashSet::new();
        hosts.retain(|host| seen.insert(host.clone()));
        let place =
            |(host, survey): (String, &Survey)| Place { host, cores: survey.binding.clone() };
        let machine = Machine {
            ranks: comm.size(),
            nodes: placement.nodes,
            simulated_nodes: None,
            cpu: host::cpu(),
            hosts,
            mpi: comm.library(),
            thread_level: None,
            environment: Some(environment::steering()),
            simd: host::simd().to_string(),
            placement: placement.hosts.into_iter().zip(&surveys).map(place).collect(),
        };
        Ok(Self {
            comm: comm.clone(),
            machine,
            progress: if quiet || comm.rank() > 0 {
                Progress::default()
            } else {
                Progress::shown()
            },
            quiet,
            threads: threads.unwrap_or(1),
            free_threads,
            memory,
            bound_to: surveys.iter().filter_map(bound).min(),
            node_of: placement.node_of,
        })
    }

    pub fn is_root(&self) -> bool {
        self.comm.rank() == 0
    }

    /// Collective: rank 0 does the work, and every rank gets its result.
    pub fn on_root<T: Serialize + DeserializeOwned>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let result = self.is_root().then(work);
        self.comm.broadcast_value(0, result.as_ref())?
    }

    /// Where the first of `replicas` runs.
    pub fn site(&self, replicas: usize) -> Site {
        let ranks = (self.comm.size() / replicas).max(1);
        let nodes: std::collections::HashSet<_> = self.node_of[..ranks].iter().collect();
        Site { ranks, nodes: nodes.len(), is_mpi: self.comm.is_mpi(), memory: self.memory }
    }

    /// Says so if this many threads on every rank must share cores, and how to mend it.
    pub fn crowding(&self, threads: usize) -> Option<String> {
        let each = counted(threads, "thread");
        match self.bound_to {
            _ if threads <= self.free_threads => None,
            Some(cores) if threads > cores => Some(format!(
                "oversubscribed: {each} outnumber the {} that a rank is bound to; start with \
                 `mpirun --bind-to none`, `--map-by slot:PE={threads}` or \
                 `srun --cpus-per-task={threads}`",
                counted(cores, "core")
            )),
            _ => Some(format!(
                "oversubscribed: {} of {each} outnumber the cores, so the times include waiting \
                 for one",
                counted(self.comm.size(), "rank")
            )),
        }
    }

    pub fn warn_of_debug_build(&self) {
        if cfg!(debug_assertions) {
            self.progress
                .say("warning: this is a debug build; build with --release for timings that count");
        }
    }
}

/// The whole cores that fall to a rank when each core is shared among the ranks bound to it.
/// A quota may allow less `parallelism` than the binding does.
fn fair_share(binding: &str, on_node: &[&str], parallelism: usize) -> usize {
    let mut users = HashMap::new();
    for core in on_node.iter().flat_map(|binding| host::core_list(binding)) {
        *users.entry(core).or_insert(0.0) += 1.0;
    }
    let cores = host::core_list(binding);
    let share = (cores.iter().map(|core| 1.0 / users[core]).sum::<f64>() + 1e-9) as usize;
    if parallelism < cores.len() { share.min(parallelism / on_node.len()) } else { share }
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn cores_are_shared_among_the_ranks_bound_to_them() {
        assert_eq!(fair_share("0", &["0", "1"], 1), 1);
        assert_eq!(fair_share("0-5", &["0-5", "0-5", "0-5", "6-11"], 6), 2);
        assert_eq!(fair_share("0-1", &["0-1"; 4], 2), 0);
        assert_eq!(fair_share("0-63", &["0-63"; 2], 4), 2, "a quota of four cores");
    }
}
