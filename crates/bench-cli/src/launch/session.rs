//! The ranks of this launch, and what they have to work with.

use std::collections::{BTreeMap, HashMap, HashSet};

use commlayer::Comm;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Machine, Place, Progress, Site, environment, host};
use crate::error::Result;
use crate::units::counted;

/// Assumed where the system does not say how much memory it has.
const UNKNOWN_MEMORY: u64 = 64 << 30;

/// One rank's view of the launch. All but `comm` and `progress` is the same on every rank, except
/// that only rank 0's `machine` lists hosts and cores.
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
    /// The lowest rank of each node, in ascending order.
    node_leaders: Vec<usize>,
}

/// What one rank finds.
#[derive(Serialize, Deserialize)]
struct Survey {
    host: String,
    /// The lowest rank of its node.
    node_leader: usize,
    binding: String,
    parallelism: usize,
    cores: usize,
    memory: u64,
    address_space: Option<u64>,
    threads_asked: Option<usize>,
}

/// What rank 0 makes of all ranks' surveys. [`Session`] explains the fields.
#[derive(Serialize, Deserialize)]
struct Resources {
    threads: usize,
    free_threads: usize,
    memory: u64,
    bound_to: Option<usize>,
    node_leaders: Vec<usize>,
}

impl Resources {
    /// `in_one_process` ranks share an address space.
    fn new(surveys: &[Survey], in_one_process: usize) -> Self {
        let mut nodes = BTreeMap::<usize, Vec<&Survey>>::new();
        surveys.iter().for_each(|survey| nodes.entry(survey.node_leader).or_default().push(survey));
        let (mut free_threads, mut memory) = (usize::MAX, u64::MAX);
        for node in nodes.values() {
            let users = CoreUsers::new(node.iter().map(|survey| &*survey.binding));
            for survey in node {
                let addressable = survey.address_space.unwrap_or(u64::MAX) / in_one_process as u64;
                memory = memory.min(addressable).min(survey.memory / node.len() as u64);
                free_threads =
                    free_threads.min(users.fair_share(&survey.binding, survey.parallelism));
            }
        }
        let bound = |survey: &Survey| {
            Some(host::core_list(&survey.binding).len()).filter(|&n| n < survey.cores)
        };
        // The least, since a launcher may not pass the environment on to other hosts.
        let threads =
            surveys.iter().map(|survey| survey.threads_asked.unwrap_or(free_threads.max(1))).min();
        Self {
            threads: threads.unwrap_or(1),
            free_threads,
            memory,
            bound_to: surveys.iter().filter_map(bound).min(),
            node_leaders: nodes.into_keys().collect(),
        }
    }
}

impl Session {
    /// Collective.
    pub fn new(comm: &Comm, quiet: bool) -> Result<Self> {
        let survey = Survey {
            host: comm.host()?,
            node_leader: comm.node_members()?[0],
            binding: host::binding(),
            parallelism: host::parallelism(),
            cores: host::cores(),
            memory: host::memory().unwrap_or(UNKNOWN_MEMORY),
            address_space: host::address_space(),
            threads_asked: host::threads_asked(),
        };
        let surveys = comm.gather_values(0, &survey)?.unwrap_or_default();
        let in_one_process = if comm.is_mpi() { 1 } else { comm.size() };
        let resources = Resources::new(&surveys, in_one_process);
        let Resources { threads, free_threads, memory, bound_to, node_leaders } =
            comm.broadcast_value(0, Some(&resources))?;

        let mut seen = HashSet::new();
        let hosts = surveys.iter().map(|survey| survey.host.clone());
        let hosts = hosts.filter(|host| seen.insert(host.clone())).collect();
        let places = surveys.into_iter().map(|survey| (survey.host, survey.binding));
        let machine = Machine {
            ranks: comm.size(),
            nodes: node_leaders.len(),
            simulated_nodes: None,
            cpu: host::cpu(),
            hosts,
            mpi: comm.library(),
            thread_level: None,
            environment: Some(environment::steering()),
            simd: host::simd().to_string(),
            placement: Place::list(places.collect()),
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
            threads,
            free_threads,
            memory,
            bound_to,
            node_leaders,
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
        let nodes = self.node_leaders.partition_point(|&leader| leader < ranks);
        Site { ranks, nodes, is_mpi: self.comm.is_mpi(), memory: self.memory }
    }

    /// Says so if this many threads on every rank must share cores, and how to mend it.
    pub fn crowding(&self, threads: usize) -> Option<String> {
        let each = counted(threads, "thread");
        match self.bound_to {
            _ if threads <= self.free_threads => None,
            Some(cores) if threads > cores => Some(format!(
                "{OVERSUBSCRIBED}: {each} outnumber the {} that a rank is bound to; start with \
                 `mpirun --bind-to none`, `--map-by slot:PE={threads}` or \
                 `srun --cpus-per-task={threads}`",
                counted(cores, "core")
            )),
            _ => Some(format!(
                "{OVERSUBSCRIBED}: {} of {each} outnumber the cores, so the times include \
                 waiting for a core",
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

/// The first word of the note on ranks and threads that outnumber the cores.
pub const OVERSUBSCRIBED: &str = "oversubscribed";

/// How many ranks a node has, and how many of them are bound to each core.
struct CoreUsers {
    ranks: usize,
    by_core: HashMap<usize, f64>,
}

impl CoreUsers {
    fn new<'a>(bindings: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let (ranks, mut by_core) = (bindings.len(), HashMap::new());
        bindings
            .flat_map(host::core_list)
            .for_each(|core| *by_core.entry(core).or_default() += 1.0);
        Self { ranks, by_core }
    }

    /// The whole cores that fall to a rank when each core is shared among the ranks bound to it.
    /// A quota may allow less `parallelism` than the binding does.
    fn fair_share(&self, binding: &str, parallelism: usize) -> usize {
        let cores = host::core_list(binding);
        let share =
            (cores.iter().map(|core| 1.0 / self.by_core[core]).sum::<f64>() + 1e-9) as usize;
        if parallelism < cores.len() { share.min(parallelism / self.ranks) } else { share }
    }
}

#[cfg(test)]
mod tests {
    fn fair_share(binding: &str, on_node: &[&str], parallelism: usize) -> usize {
        super::CoreUsers::new(on_node.iter().copied()).fair_share(binding, parallelism)
    }

    #[test]
    fn cores_are_shared_among_the_ranks_bound_to_them() {
        assert_eq!(fair_share("0", &["0", "1"], 1), 1);
        assert_eq!(fair_share("0-5", &["0-5", "0-5", "0-5", "6-11"], 6), 2);
        assert_eq!(fair_share("0-1", &["0-1"; 4], 2), 0);
        assert_eq!(fair_share("0-63", &["0-63"; 2], 4), 2, "a quota of four cores");
    }
}
