//! Reads the files that Open MPI's monitoring writes: `PREFIX.RANK.prof`, one for each rank.
//!
//! A line `E source target N bytes M msgs sent` sums up the program's own messages between two
//! ranks, and a line `I` those that MPI sent inside collectives. The lines `C` count the same
//! collectives again, as they were asked for, so they are not replayed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::recording::{Origin, Recording, Stream};
use crate::units::{counted, format_number, parse_count};
use crate::workloads::prelude::*;

const FIRST_LINE: &[u8] = b"# POINT TO POINT";

commlayer::choice! {
    /// Which monitored messages are replayed.
    #[derive(Default)]
    pub enum Traffic ("traffic") {
        /// Both kinds.
        #[default]
        All = "all",
        /// The program's own sends.
        P2p = "p2p",
        /// What MPI sent inside collectives.
        Collectives = "collectives",
    }
}

/// Whether monitoring wrote this file. A pipe is known by its name alone, as it reads only once.
pub fn is_its_file(path: &Path) -> bool {
    let mut start = [0; FIRST_LINE.len()];
    let mut peek = || std::fs::File::open(path)?.read_exact(&mut start);
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prof"))
        || path.is_file() && peek().is_ok() && start == FIRST_LINE
}

/// All that one rank sent to another.
struct Total {
    bytes: u64,
    messages: u64,
    origin: Origin,
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    /// By source, target, and whether MPI sent it inside a collective.
    totals: BTreeMap<(usize, usize, bool), Total>,
    /// The ranks whose files have been read.
    writers: BTreeSet<usize>,
    /// Whether a file has listed the ranks of the whole job.
    knows_world: bool,
    has_one_sided: bool,
}

/// Each of `paths` is a file or a prefix. One operation is the traffic divided by `steps`.
pub fn read(paths: &[PathBuf], traffic: Traffic, steps: Option<u64>) -> Result<Recording> {
    let mut reader = Reader::default();
    for path in paths {
        match path.exists() && !path.is_dir() {
            true => reader.read_file(path)?,
            false => reader.read_prefix(path)?,
        }
    }
    if let Some((last, origin)) = reader.recording.last_rank
        && let Some(missing) = (0..=last).find(|rank| !reader.writers.contains(rank))
    {
        let cause = format!(
            "the run had ranks up to {last}, but the file of rank {missing} is not among those \
             given; give them all, or their prefix"
        );
        return Err(reader.recording.fault(origin, cause));
    }
    Ok(reader.one_operation(traffic, steps))
}

impl Reader {
    fn read_prefix(&mut self, prefix: &Path) -> Result<()> {
        let prefix = prefix.to_string_lossy();
        for rank in 0.. {
            let path = PathBuf::from(format!("{}.{rank}.prof", prefix.trim_end_matches('.')));
            let needed = self.recording.last_rank.filter(|&(last, _)| rank <= last);
            match needed {
                // Files beyond the job's ranks are left over from a larger run.
                None if self.knows_world && rank > 0 => break,
                _ if path.exists() => self.read_file(&path)?,
                _ if rank == 0 => {
                    return Err(Error::input(format!(
                        "from: there is no file {prefix}, and no monitoring file {}",
                        path.display()
                    )));
                }
                Some((last, origin)) => {
                    let cause = format!(
                        "the run had ranks up to {last}, but {} is missing; each rank writes its \
                         file on its own node, as the program ends",
                        path.display()
                    );
                    return Err(self.recording.fault(origin, cause));
                }
                None => break,
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let (file, text) = self.recording.open(path)?;
        if !text.trim_start().as_bytes().starts_with(FIRST_LINE) && !text.contains(" msgs sent") {
            let cause = "this is not what Open MPI's monitoring writes; record the run again";
            return Err(self.recording.fault(Origin { file, line: 1 }, cause));
        }
        let rank_in_name = path.file_stem().map(Path::new).and_then(Path::extension);
        self.writers.extend(rank_in_name.and_then(|rank| rank.to_str()?.parse::<usize>().ok()));
        for (line, words) in (1..).zip(text.lines()) {
            let (origin, words) = (Origin { file, line }, Vec::from_iter(words.split_whitespace()));
            self.read_line(&words, origin).map_err(|cause| self.recording.fault(origin, cause))?;
        }
        Ok(())
    }

    fn read_line(&mut self, words: &[&str], origin: Origin) -> std::result::Result<(), String> {
        let rank = |word: &str| parse_count(word).map(|rank| rank as usize);
        match *words {
            [kind @ ("E" | "I"), source, target, bytes, "bytes", messages, "msgs", ..] => {
                let (source, target) = (rank(source)?, rank(target)?);
                let (bytes, messages) = (parse_count(bytes)?, parse_count(messages)?);
                self.writers.insert(source);
                self.recording.mention(source.max(target), origin);
                let total = Total { bytes, messages, origin };
                if self.totals.insert((source, target, kind == "I"), total).is_some() {
                    return Err(format!(
                        "what rank {source} sent to rank {target} has been read already; give each \
                         file of one run once"
                    ));
                }
            }
            ["E" | "I", ..] => {
                return Err("this should read `E SOURCE TARGET N bytes M msgs sent`; is the file \
                            cut short?"
                    .into());
            }
            ["D", "MPI_COMM_WORLD", "procs:", ranks] => {
                self.knows_world = true;
                for member in ranks.split(',') {
                    self.recording.mention(rank(member)?, origin);
                }
            }
            ["O2A", writer, ..] => _ = self.writers.insert(rank(writer)?),
            ["S" | "R", ..] => self.has_one_sided = true,
            _ => {}
        }
        Ok(())
    }

    fn one_operation(self, traffic: Traffic, steps: Option<u64>) -> Recording {
        let mut pairs = BTreeMap::<(usize, usize), Total>::new();
        for ((source, target, is_collective), total) in self.totals {
            let unwanted = if is_collective { Traffic::P2p } else { Traffic::Collectives };
            if traffic != unwanted && total.messages > 0 {
                let pair = pairs.entry((source, target));
                let pair = pair.or_insert(Total { bytes: 0, messages: 0, ..total });
                pair.bytes += total.bytes;
                pair.messages += total.messages;
            }
        }
        let between_ranks = || pairs.iter().filter(|((source, target), _)| source != target);
        let busiest = between_ranks().map(|(_, total)| total.messages).max();
        let steps = steps.or(busiest).unwrap_or(1);

        let mut recording = Recording { steps: Some(steps), ..self.recording };
        let mut bytes_left_out = 0.0;
        for (&(source, target), &Total { bytes, messages, origin }) in &pairs {
            match rounded_quotient(messages, steps) {
                0 if source == target => {}
                0 => {
                    recording.pairs_left_out += 1;
                    bytes_left_out += bytes as f64;
                }
                count => {
                    let bytes = rounded_quotient(bytes, messages);
                    recording.streams.push(Stream {
                        round: 0,
                        source,
                        target,
                        bytes,
                        count,
                        origin,
                    });
                }
            }
        }
        if recording.pairs_left_out > 0 {
            let all: f64 = between_ranks().map(|(_, total)| total.bytes as f64).sum();
            recording.notes.push(format!(
                "left out {} of {}, with {}% of the recorded bytes, for having under half a \
                 message in each of {steps} steps; set recorded-steps to the steps of your run",
                recording.pairs_left_out,
                counted(between_ranks().count(), "pair"),
                format_number((1000.0 * bytes_left_out / all.max(1.0)).round() / 10.0),
            ));
        }
        if self.has_one_sided {
            recording.notes.push("the recorded one-sided puts and gets are not replayed".into());
        }
        recording
    }
}

/// Halves are rounded up.
fn rounded_quotient(dividend: u64, divisor: u64) -> u64 {
    (2 * dividend + divisor) / (2 * divisor)
}
