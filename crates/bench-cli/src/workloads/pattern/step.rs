//! The messages of one operation, whichever kind of file they came from.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use commlayer::Options;

use super::collectives::Collectives;
use crate::units::{counted, format_bytes};
use crate::workloads::prelude::*;
use crate::workloads::traffic::MOST_BYTES;

/// Every rank plans every round, whether it has messages there or not.
pub const MOST_ROUNDS: usize = 10_000;
/// What a message takes on each of its ranks beside its payload: padding, lists and requests.
const MESSAGE_OVERHEAD: u64 = 1024;

/// A line of one of the [`Step`]'s files.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub file: usize,
    /// From 1. A recording has no lines, and gives 0.
    pub line: usize,
}

/// `count` equal messages from one rank to another.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub round: u64,
    pub source: usize,
    pub target: usize,
    pub bytes: u64,
    pub count: u64,
    pub origin: Origin,
}

#[derive(Debug, Default)]
pub struct Step {
    pub files: Vec<PathBuf>,
    pub streams: Vec<Stream>,
    pub collectives: Collectives,
    /// How many rounds there are. The streams' rounds are numbered from 0, without gaps.
    pub rounds: usize,
    /// The highest rank that the files name, and where they first do.
    pub last_rank: Option<(usize, Origin)>,
    /// What recorded traffic was divided by; `None` for a table.
    pub steps: Option<u64>,
    /// How many monitored pairs of ranks round to no message.
    pub pairs_left_out: usize,
    pub notes: Vec<String>,
    /// Whether empty messages are sent, as one byte, since the program may rely on their order.
    pub keeps_empty_messages: bool,
    /// How a recorded program sends its messages.
    pub baseline: Option<Options>,
    /// The share of a recorded run that MPI took, without its waiting for late ranks.
    pub mpi_share: Option<f64>,
    /// The same for the messages alone.
    pub message_share: Option<f64>,
    /// What this kind of file cannot show.
    pub limits: Option<&'static str>,
}

impl Step {
    /// Adds a file, and returns its number.
    pub fn add_file(&mut self, path: &Path) -> usize {
        self.files.push(path.into());
        self.files.len() - 1
    }

    /// The refusal of a line.
    pub fn fault(&self, Origin { file, line }: Origin, cause: impl Display) -> Error {
        let line = if line > 0 { format!(", line {line}") } else { String::new() };
        Error::input(format!("{}{line}: {cause}", self.files[file].display()))
    }

    /// Notes that a line names this rank.
    pub fn mention(&mut self, rank: usize, origin: Origin) {
        if self.last_rank.is_none_or(|(last, _)| rank > last) {
            self.last_rank = Some((rank, origin));
        }
    }

    /// Drops the empty messages and numbers the rounds, once all files have been read.
    pub fn finished(mut self) -> Result<Self> {
        let empty =
            self.streams.extract_if(.., |stream| stream.bytes == 0 && !self.keeps_empty_messages);
        let empty = empty.fold(0_u64, |all, stream| all.saturating_add(stream.count));
        if empty > 0 {
            let empty = counted(empty as usize, "empty message");
            self.notes.push(format!("left out {empty}, which no transport carries"));
        }
        if self.streams.is_empty() && self.collectives.count() == 0 {
            let (file, notes) = (self.files[0].display(), self.notes.iter());
            let reasons: String = notes.map(|note| format!("; {note}")).collect();
            return Err(Error::input(format!("{file} gives no message to replay{reasons}")));
        }
        let mut rounds = std::collections::BTreeSet::new();
        for stream in &self.streams {
            if rounds.insert(stream.round) && rounds.len() > MOST_ROUNDS {
                let cause = format!(
                    "the limit is {MOST_ROUNDS} different rounds; give the messages of one step"
                );
                return Err(self.fault(stream.origin, cause));
            }
        }
        let rounds = Vec::from_iter(rounds);
        for stream in &mut self.streams {
            stream.round = rounds.partition_point(|&round| round < stream.round) as u64;
        }
        Ok(Self { rounds: rounds.len(), ..self })
    }

    /// Refuses a step that does not fit the job, and gives the memory of the largest rank.
    pub fn check(&self, site: &Site) -> Result<u64> {
        if let Some((rank, origin)) = self.last_rank.filter(|&(rank, _)| rank >= site.ranks) {
            let (has, needed) = (counted(site.ranks, "rank"), rank + 1);
            let cause = format!(
                "rank {rank} is beyond this job's {has}, numbered from 0; start {needed} ranks, as with `mpirun -n {needed}`"
            );
            return Err(self.fault(origin, cause));
        }
        let mut needs = vec![0_u64; site.ranks];
        self.collectives.add_needs(&mut needs);
        for &Stream { source, target, bytes, count, origin, .. } in &self.streams {
            // Each end has up to two slots.
            let need =
                count.saturating_mul(bytes.saturating_mul(2).saturating_add(MESSAGE_OVERHEAD));
            for rank in [source, target] {
                needs[rank] = needs[rank].saturating_add(need);
                if needs[rank] > site.memory {
                    let (needs, free) = (format_bytes(needs[rank]), format_bytes(site.memory));
                    let what = if origin.line > 0 { "line" } else { "step" };
                    let way_out = match self.steps {
                        Some(_) => "raise recorded-steps",
                        None => "replay fewer or smaller messages",
                    };
                    let cause = format!(
                        "with this {what}, rank {rank} needs {needs} of memory, and {free} is free; \
                         {way_out}, or use more nodes"
                    );
                    return Err(self.fault(origin, cause));
                }
            }
            if bytes > MOST_BYTES {
                let cause = "a message of 2 GiB or more is past MPI's 32-bit counts; split it";
                return Err(self.fault(origin, cause));
            }
        }
        Ok(needs.into_iter().max().unwrap_or(0))
    }
}
