//! Which ranks share a node. Between nodes a message costs 10 to 100 times what it does inside one.

use super::Comm;
use crate::{Error, Result, share};
use std::sync::Arc;

/// Where the ranks of a communicator run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// By rank: the name of its host.
    pub hosts: Vec<String>,
    /// By rank: its node, numbered from 0. The ranks of a node can share memory.
    pub node_of: Vec<usize>,
    /// How many nodes there are.
    pub nodes: usize,
}

/// This rank's node, and its place among the others. Nodes go in the order of their lowest ranks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nodes {
    /// The ranks of this node, in their old order.
    pub within: Comm,
    /// How many nodes there are.
    pub count: usize,
    /// Which of them this is.
    pub index: usize,
    /// How many ranks the earlier nodes have together.
    pub ranks_before: usize,
    /// The fewest ranks that a node has.
    pub smallest: usize,
    /// The most.
    pub largest: usize,
}

impl Comm {
    /// The same communicator, with the job's ranks treated as `count` nodes of consecutive ranks.
    /// Its splits inherit that. Tests on one machine can then run the code that would run between
    /// nodes. Ranks on different real nodes are never put on one simulated node. `count` must be
    /// the same on all ranks.
    pub fn with_nodes(&self, count: usize) -> Result<Self> {
        let ranks = self.context.job_size;
        if !(1..=ranks).contains(&count) {
            return Err(Error::Invalid(format!(
                "cannot make {count} nodes of {ranks} ranks; choose from 1 to {ranks}"
            )));
        }
        Ok(Self { pretended_nodes: count, ..self.clone() })
    }

    /// Collective. The ranks of this rank's node, itself included, in ascending order.
    pub fn node_members(&self) -> Result<Arc<[usize]>> {
        let members = self.collective(|group| group.node_members())?;
        let (count, context) = (self.pretended_nodes, &self.context);
        let mut nodes = (0..count).map(|node| share(context.job_size, count, node));
        Ok(match nodes.find(|node| count > 1 && node.contains(&context.job_rank)) {
            None => members,
            Some(node) => {
                let is_near = |rank: &usize| node.contains(&self.job_ranks[*rank]);
                members.iter().copied().filter(is_near).collect()
            }
        })
    }

    /// Collective. Splits the ranks by node.
    pub fn nodes(&self) -> Result<Nodes> {
        let within = self.split(self.node_members()?[0], 0)?;
        // Only the first rank of each node learns the size of every node.
        let leaders = self.split(within.rank().min(1), 0)?;
        let mut summary = Vec::new();
        if within.rank() == 0 {
            let sizes = leaders.all_gather_words([within.size()])?;
            let before = sizes[..leaders.rank()].iter().sum();
            let range = sizes.iter().fold([usize::MAX, 0], |[a, b], &n| [a.min(n), b.max(n)]);
            summary.push([leaders.size(), leaders.rank(), before, range[0], range[1]]);
        }
        let [count, index, ranks_before, smallest, largest] = within.broadcast(0, &summary)?[0];
        Ok(Nodes { within, count, index, ranks_before, smallest, largest })
    }

    /// The name of this rank's host. Not collective.
    pub fn host(&self) -> Result<String> {
        self.check_alive()?;
        self.group.host()
    }

    /// Collective. Finds out where every rank runs. Every rank receives the host name of every
    /// other rank, so in a large job prefer [`Self::nodes`] or [`Self::node_members`].
    pub fn placement(&self) -> Result<Placement> {
        let leaders = self.all_gather_words([self.node_members()?[0]])?;
        let firsts: Vec<_> = (0..self.size()).filter(|&rank| leaders[rank] == rank).collect();
        let node_of = leaders.iter().map(|leader| firsts.partition_point(|first| first < leader));
        let node_of: Vec<_> = node_of.collect();

        let is_first = leaders[self.rank()] == self.rank();
        let own = self.agree(self.host())?.into_bytes();
        let names = self.sparse_exchange(is_first.then_some((0, own)))?;
        let names = names.iter().map(|(_, name)| String::from_utf8_lossy(name).into_owned());
        let names: Vec<String> = self.broadcast_value(0, Some(&names.collect()))?;
        let hosts = node_of.iter().map(|&node| names[node].clone()).collect();
        Ok(Placement { hosts, node_of, nodes: firsts.len() })
    }
}
