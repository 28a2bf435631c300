//! `compute`: every rank does the same work on its own, which shows a rank that computes slowly.

use std::time::Instant;

use commlayer::measure::{Estimate, estimate, median};
use spectral::Problem;

use super::prelude::*;
use super::slowest::{MOST_LISTED, note_slowest, slowest};
use super::transform::{RoundTrips, memory};
use crate::error::agree;
use crate::units::{counted, format_seconds};

/// A rank is slow if its whole 95% interval lies this many times above the usual time.
const SLOW: f64 = 1.2;
/// `slow-rank` does its work this many times over.
const SLOWED: u64 = 4;
/// The ranks in `slowest_ranks`, which the report draws.
const MOST_BARS: usize = 16;

settings! {
    pub struct Compute {
        /// The spectral transform that each rank runs. A small one tests the core, and a large one
        /// tests the memory
        problem: Problem = parsed("T42L16", canonical::<Problem>).default("T42L4,T170L8"),
        /// Make this rank four times slower, to check that the test finds it
        slow_rank: Option<usize> = count().at_least(0),
        common: Common,
    }
}

impl Workload for Compute {
    const NAME: &str = "compute";
    const ABOUT: &str = "The same computation on every rank, to find slow ranks";
    const OPERATION: &str = "round trip";
    const COLUMNS: &[Column] = &[metrics::USUAL_SECONDS.column];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_messages();
        if let Some(rank) = self.slow_rank.filter(|&rank| rank >= site.ranks) {
            let last = site.ranks - 1;
            return Err(Error::skip(format!(
                "slow-rank: there is no rank {rank}; give 0 to {last}"
            )));
        }
        let settings = spectral::Settings::default();
        Ok(memory(self.problem, settings.precision, &settings.resolve(self.problem, 1)?, 1))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        Ok(Box::new(Alone::new(&context.comm, self.problem, self.slow_rank, context.seed)?))
    }
}

struct Alone {
    work: RoundTrips,
    comm: Comm,
    repeats: u64,
    /// This rank's seconds per operation in each run.
    times: Vec<f64>,
}

impl Alone {
    /// Collective.
    fn new(comm: &Comm, problem: Problem, slow_rank: Option<usize>, seed: u64) -> Result<Self> {
        let work = || {
            let alone = Comm::solo().with_threads(comm.threads().clone())?;
            RoundTrips::new(&alone, problem, &spectral::Settings::default(), seed)
        };
        Ok(Self {
            work: agree(comm, work())?,
            comm: comm.clone(),
            repeats: if slow_rank == Some(comm.rank()) { SLOWED } else { 1 },
            times: Vec::new(),
        })
    }
}

impl Job for Alone {
    fn run(&mut self, operations: u64) -> Result<()> {
        let begun = Instant::now();
        self.work.run(operations * self.repeats)?;
        self.times.push(begun.elapsed().as_secs_f64() / operations as f64);
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        self.work.pause()
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        let placement = self.comm.placement()?;
        let Some(times) = self.comm.gather_values(0, &estimate(&self.times))? else {
            return Ok(());
        };
        let times: Vec<Estimate> = times.into_iter().flatten().collect();
        let (usual, slow) = slow_ranks(&times);
        let mut notes = Vec::new();
        for node in 0..placement.nodes {
            let here = |rank: &usize| placement.node_of[*rank] == node;
            let ranks: Vec<usize> = slow.iter().copied().filter(here).collect();
            let seconds: Vec<f64> = ranks.iter().map(|&rank| times[rank].median).collect();
            let Some(seconds) = median(&seconds) else { continue };
            let place = format!("{} (node {node})", placement.hosts[ranks[0]]);
            let list: Vec<String> = ranks.iter().map(usize::to_string).collect();
            let subject = match ranks.len() {
                1 => format!("slow rank: rank {} on {place} takes", ranks[0]),
                all if all == (0..times.len()).filter(here).count() => {
                    format!("slow node: all {} of {place} take", counted(all, "rank"))
                }
                _ => format!("slow ranks: {} on {place} take", list.join(", ")),
            };
            let note = format!(
                "{subject} {}, {:.1} times the usual {}",
                format_seconds(seconds),
                seconds / usual,
                format_seconds(usual)
            );
            notes.push((seconds, note));
        }
        note_slowest(outcome, "hosts", notes);
        let entry = |&rank: &usize| {
            let (host, node) = (&placement.hosts[rank], placement.node_of[rank]);
            metrics::RankTime { rank, host: host.clone(), node, seconds: times[rank].median }
        };
        outcome.set(metrics::USUAL_SECONDS, usual);
        let seconds = |&rank: &usize| times[rank].median;
        let slow = slowest(slow, MOST_LISTED, seconds);
        outcome.set(metrics::SLOW_RANKS, slow.iter().map(entry).collect::<Vec<_>>());
        let mut last = slowest((0..times.len()).collect(), MOST_BARS, seconds);
        last.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
        outcome.set(metrics::SLOWEST_RANKS, last.iter().map(entry).collect::<Vec<_>>());
        Ok(())
    }
}

/// The time of the middle rank, or of the faster of the middle two, and the ranks far above it.
fn slow_ranks(times: &[Estimate]) -> (f64, Vec<usize>) {
    let usual =
        commlayer::measure::lower_median(times.iter().map(|time| time.median)).unwrap_or(0.0);
    (usual, (0..times.len()).filter(|&rank| times[rank].low > SLOW * usual).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_slow_only_beyond_doubt() {
        let time = |low, median| Estimate { low, median, high: median };
        let mut times = vec![time(0.9, 1.0); 64];
        times[7] = time(1.0, 3.0);
        assert_eq!(slow_ranks(&times), (1.0, vec![]), "rank 7 was only interrupted");
        times[40] = time(1.3, 1.4);
        assert_eq!(slow_ranks(&times), (1.0, vec![40]));
        assert_eq!(slow_ranks(&times[39..41]), (1.0, vec![1]));
    }

    #[test]
    fn a_rank_that_repeats_its_work_is_named() {
        let outcomes = commlayer::InProcess::new(3).run(|comm| {
            let mut job = Alone::new(&comm, "T5".parse().unwrap(), Some(2), 0).unwrap();
            job.times = vec![job.repeats as f64; 9];
            let mut outcome = Outcome::default();
            job.finish(&Timing { median: None }, &mut outcome).unwrap();
            outcome
        });
        let Outcome { metrics: found, notes, .. } = outcomes.unwrap().remove(0);
        let slow = found.get(metrics::SLOW_RANKS).unwrap();
        assert_eq!(Vec::from_iter(slow.iter().map(|slow| (slow.rank, slow.seconds))), [(2, 4.0)]);
        assert!(notes[0].starts_with("slow rank: rank 2 on "), "{notes:?}");
    }
}
