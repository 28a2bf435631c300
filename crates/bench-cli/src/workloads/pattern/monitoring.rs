//! Reads what Open MPI's monitoring writes: a file `PREFIX.RANK.prof` for each rank, or the same
//! lines in a job's output.
//!
//! A line `E source target N bytes M msgs sent` sums up the program's own messages between two
//! ranks, and a line `I` those that MPI sent inside collectives. The first of the two ends with a
//! histogram of both. The lines `C` count the same collectives again, so they are not replayed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::histogram::{self, Class, Total};
use super::step::{Origin, Step, Stream};
use super::{Input, Traffic};
use crate::units::{counted, parse_count};
use crate::workloads::prelude::*;

const FIRST_LINE: &str = "# POINT TO POINT";
/// By default, the steps are so few that rounding misplaces at most this share of the bytes.
const MOST_ERROR: f64 = 0.05;
/// How many counts of messages are tried as the number of steps.
const MOST_CANDIDATES: usize = 64;
/// Open MPI has this many bins.
const MOST_BINS: usize = 66;

const LIMITS: &str = "Open MPI's monitoring keeps no order of messages, gives their sizes only to \
                      a factor of two, and misses persistent sends; \
                      `bench-cli record` has none of these limits";

/// Whether monitoring wrote this text, or a part of it.
pub fn is_its_text(text: &str) -> bool {
    text.contains(FIRST_LINE) || text.contains(" msgs sent")
}

/// All that one rank sent to another.
struct Pair {
    /// The program's own messages, and those inside collectives.
    kinds: [Option<Total>; 2],
    histogram: Vec<u64>,
    origin: Origin,
}

#[derive(Default)]
struct Reader {
    step: Step,
    /// By source and target.
    pairs: BTreeMap<(usize, usize), Pair>,
    /// The ranks whose reports have been read, as far as the reports name them.
    writers: BTreeSet<usize>,
    /// How many reports have been read.
    reports: usize,
    /// Whether a report has listed the ranks of the whole job.
    knows_world: bool,
    has_one_sided: bool,
}

/// One operation is the traffic divided by `steps`.
pub fn read(inputs: &[Input], traffic: Traffic, steps: Option<u64>) -> Result<Step> {
    let mut reader = Reader::default();
    for input in inputs {
        match &input.text {
            Some(text) => reader.read_text(&input.path, text)?,
            None => reader.read_prefix(&input.path)?,
        }
    }
    if let Some((last, origin)) = reader.step.last_rank.filter(|&(last, _)| last >= reader.reports)
        && let Some(missing) = (0..=last).find(|rank| !reader.writers.contains(rank))
    {
        let cause = format!(
            "the run had ranks up to {last}, but the file of rank {missing} is not among those \
             given; give them all, or their prefix"
        );
        return Err(reader.step.fault(origin, cause));
    }
    Ok(reader.one_operation(traffic, steps))
}

impl Reader {
    fn read_prefix(&mut self, prefix: &Path) -> Result<()> {
        let prefix = prefix.to_string_lossy();
        for rank in 0.. {
            let path = PathBuf::from(format!("{}.{rank}.prof", prefix.trim_end_matches('.')));
            let needed = self.step.last_rank.filter(|&(last, _)| rank <= last);
            match needed {
                // Files beyond the job's ranks are left over from a larger run.
                None if self.knows_world && rank > 0 => break,
                _ if path.exists() => self.read_text(&path, &super::read_lines(&path)?)?,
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
                    return Err(self.step.fault(origin, cause));
                }
                None => break,
            }
        }
        Ok(())
    }

    fn read_text(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = self.step.add_file(path);
        if !is_its_text(text) {
            let cause = "this is not what Open MPI's monitoring writes; record the run again";
            return Err(self.step.fault(Origin { file, line: 1 }, cause));
        }
        self.reports += text.matches(FIRST_LINE).count();
        let rank_in_name = path.file_stem().map(Path::new).and_then(Path::extension);
        self.writers.extend(rank_in_name.and_then(|rank| rank.to_str()?.parse::<usize>().ok()));
        for (line, words) in (1..).zip(text.lines()) {
            let origin = Origin { file, line };
            self.read_line(words, origin).map_err(|cause| self.step.fault(origin, cause))?;
        }
        Ok(())
    }

    /// In a job's output, a launcher's label or a part of another line may stand before the line.
    fn read_line(&mut self, line: &str, origin: Origin) -> std::result::Result<(), String> {
        let rank = |word: &str| parse_count(word).map(|rank| rank as usize);
        let words = Vec::from_iter(line.split_whitespace());
        let mut is_understood = false;
        for at in 0..words.len() {
            match words[at..] {
                [kind, source, target, bytes, "bytes", messages, "msgs", ref rest @ ..] => {
                    is_understood = true;
                    self.has_one_sided |= kind.ends_with(['S', 'R']);
                    if kind.ends_with(['E', 'I']) && rank(source).is_ok() {
                        let total =
                            Total { bytes: parse_count(bytes)?, messages: parse_count(messages)? };
                        let bins = rest.get(1).into_iter().flat_map(|bins| bins.split(','));
                        let bins = bins.take(MOST_BINS).map_while(|count| count.parse().ok());
                        let (ranks, is_inner) =
                            ((rank(source)?, rank(target)?), kind.ends_with('I'));
                        self.add(ranks, is_inner, total, bins.collect(), origin)?;
                    }
                }
                [.., "MPI_COMM_WORLD", "procs:", ranks] if at == 0 => {
                    self.knows_world = true;
                    for member in ranks.split(',') {
                        self.step.mention(rank(member)?, origin);
                    }
                }
                [kind, writer, _, "bytes", ..] if kind.ends_with("O2A") => {
                    self.writers.insert(rank(writer)?);
                }
                _ => {}
            }
        }
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["E" | "I", source, ..] if !is_understood && source.parse::<u32>().is_ok() => Err(
                "this should read `E SOURCE TARGET N bytes M msgs sent`; is the file cut short?"
                    .into(),
            ),
            _ => Ok(()),
        }
    }

    fn add(
        &mut self,
        (source, target): (usize, usize),
        is_inner: bool,
        total: Total,
        histogram: Vec<u64>,
        origin: Origin,
    ) -> std::result::Result<(), String> {
        self.writers.insert(source);
        self.step.mention(source.max(target), origin);
        let new = || Pair { kinds: [None; 2], histogram: Vec::new(), origin };
        let pair = self.pairs.entry((source, target)).or_insert_with(new);
        if histogram.len() > pair.histogram.len() {
            pair.histogram = histogram;
        }
        match pair.kinds[usize::from(is_inner)].replace(total) {
            None => Ok(()),
            Some(_) => Err(format!(
                "what rank {source} sent to rank {target} has been read already; give each file of \
                 one run once"
            )),
        }
    }

    fn one_operation(self, traffic: Traffic, steps: Option<u64>) -> Step {
        let wanted = [traffic != Traffic::Collectives, traffic != Traffic::P2p];
        let sized = |(&ranks, pair): (&(usize, usize), &Pair)| {
            let totals = pair.kinds.map(Option::unwrap_or_default);
            (ranks, pair.origin, histogram::classes(totals, wanted, &pair.histogram))
        };
        let mut pairs: Vec<_> = self.pairs.iter().map(sized).collect();
        pairs.retain(|(.., classes)| !classes.is_empty());
        let between_ranks = pairs.iter().filter(|((source, target), ..)| source != target);
        let between_ranks: Vec<&[Class]> =
            between_ranks.map(|(.., classes)| &classes[..]).collect();
        let count = steps.unwrap_or_else(|| default_steps(&between_ranks));

        let mut step = Step { steps: Some(count), ..self.step };
        for &((source, target), origin, ref classes) in &pairs {
            let before = step.streams.len();
            let stream = |(bytes, count)| Stream { round: 0, source, target, bytes, count, origin };
            step.streams.extend(in_one_step(classes, count).map(stream));
            step.pairs_left_out += usize::from(step.streams.len() == before && source != target);
        }
        let (error, left_out) = (error(&between_ranks, count), step.pairs_left_out);
        if left_out > 0 || error > 0.005 {
            step.notes.push(format!(
                "rounding to whole messages in each of {} misplaces {:.1}% of the recorded bytes, \
                 and leaves out {left_out} of {}; set recorded-steps to the steps of your run",
                counted(count as usize, "step"),
                100.0 * error,
                counted(between_ranks.len(), "pair"),
            ));
        }
        if self.has_one_sided {
            step.notes.push("the recorded one-sided puts and gets are not replayed".into());
        }
        step.limits = Some(LIMITS);
        step
    }
}

/// The sizes and counts of a pair's messages in one of `steps`. The counts are rounded together,
/// so that sizes that are each too rare for a message still get one between them.
fn in_one_step(classes: &[Class], steps: u64) -> impl Iterator<Item = (u64, u64)> {
    let rounded = move |count: u64| (2 * count + steps) / (2 * steps);
    let counts = classes.iter().scan(0, move |before, class| {
        *before += class.count;
        Some((class.bytes.round() as u64, rounded(*before) - rounded(*before - class.count)))
    });
    counts.filter(|&(_, count)| count > 0)
}

/// The share of all bytes by which so many steps miss what each pair sent.
fn error(pairs: &[&[Class]], steps: u64) -> f64 {
    let (mut wrong, mut all) = (0.0, 0.0);
    for classes in pairs {
        let sent: f64 = classes.iter().map(|class| class.bytes.round() * class.count as f64).sum();
        let step: f64 = in_one_step(classes, steps).map(|(bytes, n)| bytes as f64 * n as f64).sum();
        wrong += (step * steps as f64 - sent).abs();
        all += sent;
    }
    wrong / all.max(1.0)
}

/// The most steps that keep the bytes. A step sends some size once or a few times, so the
/// candidates come from the counts of the sizes that carry the most.
fn default_steps(pairs: &[&[Class]]) -> u64 {
    let mut weights = BTreeMap::<u64, f64>::new();
    for class in pairs.iter().copied().flatten() {
        *weights.entry(class.count).or_default() += class.bytes * class.count as f64;
    }
    let mut counts = Vec::from_iter(weights);
    counts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let counts = counts.iter().take(MOST_CANDIDATES).map(|&(count, _)| count);
    let candidates = counts.flat_map(|count| (1..=12).map(move |times| count.div_ceil(times)));
    let candidates = BTreeSet::from_iter(candidates);
    candidates.into_iter().rev().find(|&steps| error(pairs, steps) <= MOST_ERROR).unwrap_or(1)
}
