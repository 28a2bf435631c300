//! The recording, as its JSON file holds it. docs/recording.md describes the fields.

use std::path::Path;

use commlayer::Collective;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::metrics::TrafficMatrix;

pub const FORMAT: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Recording {
    pub format: u64,
    pub ranks: usize,
    pub wall_seconds: f64,
    /// The longest first.
    pub calls: Vec<Call>,
    #[serde(default)]
    pub program: String,
    #[serde(default)]
    pub mpi: String,
    #[serde(default)]
    pub date: String,
    #[serde(default)]
    pub nodes: usize,
    /// By rank, its time outside MPI.
    #[serde(default)]
    pub compute_seconds: Vec<f64>,
    /// Whether the program made a reduction operator that does not commute.
    #[serde(default)]
    pub has_ordered_op: bool,
    /// Whether some calls had peers that the recorder could not name.
    #[serde(default)]
    pub has_lost_peers: bool,
    pub traffic_matrix: Option<TrafficMatrix>,
    #[serde(default)]
    pub timeline: Timeline,
}

/// All calls of one function, summed over the ranks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub seconds: f64,
    /// The part of `seconds` before the last partner had begun its own call.
    #[serde(default)]
    pub waiting_seconds: f64,
    #[serde(default)]
    pub sizes: Vec<Size>,
}

/// Those of the calls whose sizes lie between the same two powers of two.
#[derive(Debug, Serialize, Deserialize)]
pub struct Size {
    /// The mean, of a call's longest message or of a collective's block.
    pub bytes: u64,
    /// Of a collective, the size of its communicator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<usize>,
    pub count: u64,
    pub seconds: f64,
}

/// The order of the messages and collectives, in as much of the run as is kept.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// The share of the run's events from which the waiting and the step were found.
    pub observed_share: f64,
    /// Whether `order` is the whole run.
    pub is_whole: bool,
    /// `None` if the program has no main loop.
    pub step: Option<Step>,
    /// The members of communicators.
    pub groups: Vec<Vec<usize>>,
    /// Each different round once.
    pub rounds: Vec<Round>,
    /// Indices in `rounds`.
    pub order: Vec<usize>,
}

/// One step of the main loop, as a stretch of the timeline's `order`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    pub first: usize,
    pub rounds: usize,
    /// How many the run had. An estimate, unless all of it was observed.
    pub count: u64,
}

/// Messages that can fly together, and the collectives that follow them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    /// The transport that makes the same calls as most of the messages were sent with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// Whether some rank sends several of the messages.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_batched: bool,
    /// The source, the target and the bytes of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<[u64; 3]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub collectives: Vec<CollectiveCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub op: Collective,
    pub is_nonblocking: bool,
    /// An index in the timeline's `groups`.
    pub group: usize,
    /// A place in the group.
    pub root: usize,
    /// Bytes: one number, or one for each member, or for `alltoallv` a row for each member.
    pub blocks: Vec<u64>,
}

impl CollectiveCall {
    /// The operation of an MPI function, and whether the function returns before it is complete.
    pub fn operation(name: &str) -> Option<(Collective, bool)> {
        let name = name.strip_prefix("MPI_")?.to_lowercase().replace("alltoallw", "alltoallv");
        let blocking = name.strip_prefix('i').or(name.strip_suffix("_init"));
        Some((blocking.unwrap_or(&name).parse().ok()?, blocking.is_some()))
    }

    /// The source, the target and the bytes of all that it moves between the `members`. The
    /// library chooses the paths of a sum for all, so that counts as going to the next member.
    pub fn flows<'a>(&'a self, members: &'a [usize]) -> impl Iterator<Item = (usize, usize, u64)> {
        use Collective::*;
        let count = members.len();
        let flow = move |from: usize, to: usize| {
            let block = |at: usize| self.blocks[if self.op.is_uneven() { at } else { 0 }];
            let bytes = match self.op {
                Bcast | Scatter | Scatterv | ReduceScatter | ReduceScatterBlock => block(to),
                Alltoallv => block(from * count + to),
                _ => block(from),
            };
            (from != to && bytes > 0).then_some((members[from], members[to], bytes))
        };
        let targets = move |from: usize| match self.op {
            Bcast | Scatter | Scatterv if from != self.root => 0..0,
            Reduce | Gather | Gatherv => self.root..self.root + 1,
            Allreduce | Scan | Exscan => (from + 1) % count..(from + 1) % count + 1,
            Barrier => 0..0,
            _ => 0..count,
        };
        (0..count).flat_map(move |from| targets(from).filter_map(move |to| flow(from, to)))
    }

    fn fits(&self, groups: &[Vec<usize>]) -> bool {
        let members = groups.get(self.group).map_or(0, Vec::len);
        let blocks = match self.op {
            Collective::Alltoallv => members * members,
            op if op.is_uneven() => members,
            _ => 1,
        };
        self.root < members && self.blocks.len() == blocks
    }
}

impl Recording {
    /// Whether this text is meant as a recording, sound or not.
    pub fn is_its_text(text: &str) -> bool {
        text.trim_start().starts_with('{')
            && ["\"wall_seconds\"", "\"calls\""].iter().all(|key| text.contains(key))
            && !text.contains("\"results\":")
    }

    /// The largest file that is read.
    pub const LARGEST: u64 = 256 << 20;

    #[cfg(feature = "mpi")]
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &crate::files::read_text(path, Self::LARGEST)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let refusal = |cause: String| Error::input(format!("{}: {cause}", path.display()));
        let damaged = |cause: &dyn std::fmt::Display| {
            refusal(format!(
                "this file is not a complete recording ({cause}); give a file that `bench-cli \
                 record` wrote"
            ))
        };
        match serde_json::from_str::<Header>(text).map_err(|cause| damaged(&cause))?.format {
            FORMAT => {
                let recording: Self =
                    serde_json::from_str(text).map_err(|cause| damaged(&cause))?;
                match recording.ranks > 0 && recording.timeline.is_sound(recording.ranks) {
                    true => Ok(recording),
                    false => Err(damaged(
                        &"its ranks, communicators and rounds of messages do not fit together",
                    )),
                }
            }
            other => Err(refusal(format!(
                "the recording has format {other}, but this version of bench-cli reads only \
                 format {FORMAT}; use the version that wrote the file"
            ))),
        }
    }

    pub fn to_json(&self) -> String {
        // Its maps have text for keys, so this cannot fail.
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }

    /// The time inside MPI, and the part of it spent waiting for late ranks, over all ranks.
    pub fn mpi_seconds(&self) -> [f64; 2] {
        let sum = |part: fn(&Call) -> f64| self.calls.iter().map(part).sum::<f64>();
        [sum(|call| call.seconds), sum(|call| call.waiting_seconds)]
    }

    /// The share of the run in collectives, without the waiting.
    pub fn collective_share(&self) -> f64 {
        self.share_without_waiting(|name| CollectiveCall::operation(name).is_some())
    }

    /// The same for messages and one-sided calls.
    pub fn message_share(&self) -> f64 {
        const OTHERS: [&str; 3] = ["MPI_File", "MPI_Comm", "MPI_Cart"];
        self.share_without_waiting(|name| {
            CollectiveCall::operation(name).is_none()
                && !OTHERS.iter().any(|other| name.starts_with(other))
        })
    }

    fn share_without_waiting(&self, is_wanted: fn(&str) -> bool) -> f64 {
        let calls = self.calls.iter().filter(|call| is_wanted(&call.name));
        self.share(calls.map(|call| call.seconds - call.waiting_seconds).sum())
    }

    /// Seconds of all ranks as a share of the run.
    pub fn share(&self, seconds: f64) -> f64 {
        (seconds / (self.ranks as f64 * self.wall_seconds).max(1e-9)).clamp(0.0, 1.0)
    }
}

impl Timeline {
    /// Whether every index points at something.
    fn is_sound(&self, ranks: usize) -> bool {
        let is_group = |members: &Vec<usize>| {
            let distinct = std::collections::HashSet::<_>::from_iter(members);
            distinct.len() == members.len() && members.iter().all(|&rank| rank < ranks)
        };
        let is_round = |round: &Round| {
            round.messages.iter().all(|&[source, target, _]| source.max(target) < ranks as u64)
                && round.collectives.iter().all(|call| call.fits(&self.groups))
        };
        let is_step = |Step { first, rounds, .. }| {
            rounds > 0 && first.saturating_add(rounds) <= self.order.len()
        };
        self.groups.iter().all(is_group)
            && self.rounds.iter().all(is_round)
            && self.order.iter().all(|&round| round < self.rounds.len())
            && self.step.is_none_or(is_step)
    }
}
