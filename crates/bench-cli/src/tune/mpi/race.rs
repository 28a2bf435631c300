//! One race: a search names the fastest algorithm, and fresh samples must then confirm its gain.

use std::time::{Duration, Instant};

use commlayer::measure::{
    self, Calibration, Sample, Stopwatch, Tuning, is_behind, steady_estimate,
};
use commlayer::{Collective, Comm};

use super::contests::{Case, Contest};
use super::library::{Algorithm, Library};
use crate::error::Result;
use crate::workloads::collective::checked::{CheckedCall, equal_blocks};

/// The part of a race's time that its search gets.
const SEARCH_SHARE: f64 = 0.55;
/// The samples of each side in a confirmation, and the seconds of one.
const FEWEST_PASSES: usize = 9;
const MOST_PASSES: usize = 60;
const SAMPLE_SECONDS: f64 = 2e-3;
/// A confirmation makes new communicators and buffers after this many passes.
const PASSES_PER_SET_UP: usize = 5;

/// What a race found.
#[derive(Default)]
pub struct Finding {
    /// `None` if nothing was shown to beat the default.
    pub winner: Option<Algorithm>,
    /// By case, the time of a call by default and with the choice.
    pub seconds: Vec<[f64; 2]>,
    /// Whether some algorithms got no time.
    pub is_cut_short: bool,
    /// Whether ranks waited for a core in nearly all samples.
    pub was_crowded: bool,
    /// Whether some algorithms were left out since they need operators that commute.
    pub left_out_reordering: bool,
    pub notes: Vec<String>,
}

pub struct Racer<'a> {
    comm: &'a Comm,
    library: &'a dyn Library,
    is_commutative: bool,
    handicap: f64,
}

/// A call that is set up for one algorithm, or for the default.
struct Entrant<'a> {
    racer: &'a Racer<'a>,
    op: Collective,
    algorithm: Option<&'a Algorithm>,
    /// With its communicator. `None` on a rank that is in none of the groups.
    call: Option<(CheckedCall, Comm)>,
}

impl Entrant<'_> {
    fn run(&mut self) -> commlayer::Result<()> {
        let (Some((call, comm)), library) = (&mut self.call, self.racer.library) else {
            return Ok(());
        };
        if library.selects_by_communicator() {
            call.bare.run()?;
        } else {
            library.select(self.op, self.algorithm)?;
            call.bare.run().and(library.select(self.op, None))?;
        }
        // Without this, the root or the leaves would run ahead, and their calls would overlap.
        if matches!(self.op, Collective::Bcast | Collective::Reduce) {
            comm.barrier()
        } else {
            Ok(())
        }
    }
}

impl<'a> Racer<'a> {
    pub fn new(
        comm: &'a Comm,
        library: &'a dyn Library,
        is_commutative: bool,
        handicap: f64,
    ) -> Self {
        Self { comm, library, is_commutative, handicap }
    }

    /// The algorithms that take part, and whether some were left out since they reorder a sum.
    pub fn algorithms(&self, contest: &Contest) -> (Vec<Algorithm>, bool) {
        let largest = contest.cases.iter().map(|case| case.bytes).max().unwrap_or(0);
        let all = self.library.algorithms(contest.op, contest.ranks(), largest).into_iter();
        let (safe, others): (Vec<_>, Vec<_>) =
            all.partition(|it| self.is_commutative || !it.reorders);
        (safe, !others.is_empty())
    }

    /// Collective. Takes about `budget` seconds.
    pub fn race(&self, contest: &Contest, budget: f64) -> Result<Finding> {
        let (begun, (algorithms, left_out_reordering)) = (Instant::now(), self.algorithms(contest));
        let mut finding = Finding { left_out_reordering, ..Finding::default() };
        // A handicapped default takes no part in the search, which could only find it fastest.
        let default = (self.handicap == 1.0 || algorithms.is_empty()).then_some(None);
        let candidates = Vec::from_iter(default.into_iter().chain(algorithms.iter().map(Some)));

        let mut nominees = Vec::new();
        for case in &contest.cases {
            let seconds = SEARCH_SHARE * budget / contest.cases.len() as f64;
            let comm = self
                .comm
                .with_tuning(Tuning::default().with_budget(Duration::from_secs_f64(seconds)));
            let set_up = |algorithm: &_| Ok(self.set_up(contest, case, *algorithm)?);
            let tuned = measure::fastest(&comm, "an algorithm", &candidates, set_up, |entrant| {
                Ok(entrant.run()?)
            })?;
            finding.is_cut_short |= tuned.findings.untried > 0;
            let skipped = tuned.findings.skipped.iter();
            finding.notes.extend(skipped.map(|(_, cause)| format!("{contest}: {cause}")));
            nominees.extend(tuned.choice.filter(|choice| !nominees.contains(choice)));
        }

        // The default is timed for the table even if it has no rival.
        let entrants = Vec::from_iter([None].into_iter().chain(nominees.into_iter().map(Some)));
        let left = budget - self.comm.reduce(begun.elapsed().as_secs_f64(), f64::max)?;
        let sample =
            |case| self.sample(contest, case, &entrants, left / contest.cases.len() as f64);
        let mut samples = contest.cases.iter().map(sample).collect::<Result<Vec<_>>>()?;
        for of_case in &mut samples {
            // Where ranks outnumber the cores, waiting for one is a part of every call.
            let steady = |all: &Vec<Sample>| all.iter().filter(|sample| !sample.disturbed).count();
            if of_case.iter().any(|all| steady(all) < FEWEST_PASSES.min(all.len())) {
                finding.was_crowded |= of_case.iter().all(|all| 4 * steady(all) < all.len());
                of_case.iter_mut().flatten().for_each(|sample| sample.disturbed = false);
            }
        }
        let winner = decide(&contest.cases, &samples);
        finding.winner = entrants[winner].cloned();
        finding.seconds =
            samples.iter().map(|of_case| [0, winner].map(|at| time(&of_case[at]))).collect();
        Ok(finding)
    }

    /// Collective. Fails on all ranks if the algorithm cannot run, or gives a wrong result.
    fn set_up<'b>(
        &'b self,
        contest: &Contest,
        case: &Case,
        algorithm: Option<&'b Algorithm>,
    ) -> Result<Entrant<'b>> {
        let (op, rank, members) = (contest.op, self.comm.rank(), contest.ranks());
        let place = |(at, group): (usize, &Vec<usize>)| {
            Some((at + 1, group.iter().position(|&it| it == rank)?))
        };
        let (color, member) = contest.groups.iter().enumerate().find_map(place).unwrap_or((0, 0));
        if self.library.selects_by_communicator() {
            self.library.select(op, algorithm)?;
        }
        let comm = self.comm.split(color, member);
        self.library.select(op, None)?;
        let comm = comm?;
        let blocks = match &case.rows {
            Some(rows) => {
                rows[member * members..][..members].iter().map(|&bytes| bytes as usize).collect()
            }
            // A sum is of whole `f32` values where the rule's sizes allow that.
            None if op.is_sum() && contest.sizes.contains(&(case.bytes / 4 * 4)) => {
                vec![case.bytes as usize / 4 * 4]
            }
            None => equal_blocks(op, case.bytes as usize, members),
        };
        let first_call = || {
            let call = (color > 0).then(|| CheckedCall::new(&comm, op, 0, &blocks)).transpose()?;
            let mut entrant =
                Entrant { racer: self, op, algorithm, call: call.zip(Some(comm.clone())) };
            entrant.run()?;
            entrant.call.iter_mut().try_for_each(|(call, _)| call.check()).map(|()| entrant)
        };
        let name = algorithm.map_or("the default algorithm".into(), ToString::to_string);
        crate::error::agree(self.comm, first_call()).map_err(|error| match error {
            crate::error::Error::Fatal(_) => error,
            _ => crate::error::Error::failed(format!("{name} cannot be used: {error}")),
        })
    }

    /// Collective. The samples of each of `algorithms`, taken in turn for about `seconds`.
    fn sample(
        &self,
        contest: &Contest,
        case: &Case,
        algorithms: &[Option<&Algorithm>],
        seconds: f64,
    ) -> Result<Vec<Vec<Sample>>> {
        let (begun, mut stopwatch, count) =
            (Instant::now(), Stopwatch::new(self.comm), algorithms.len());
        let (mut samples, mut entrants) = (vec![Vec::new(); count], Vec::new());
        let mut calibrations = vec![Calibration::new(SAMPLE_SECONDS); count];
        for pass in 0..if count > 1 { MOST_PASSES } else { FEWEST_PASSES } {
            if pass >= FEWEST_PASSES && self.comm.any(begun.elapsed().as_secs_f64() > seconds)? {
                break;
            }
            if pass % PASSES_PER_SET_UP == 0 {
                entrants.clear();
                for &algorithm in algorithms {
                    entrants.push(self.set_up(contest, case, algorithm)?);
                }
            }
            for at in (0..count).map(|turn| (turn + pass) % count) {
                let handicap = if algorithms[at].is_none() { self.handicap } else { 1.0 };
                while samples[at].len() == pass {
                    let calls = calibrations[at].operations();
                    let lap = stopwatch.time(|| (0..calls).try_for_each(|_| entrants[at].run()))?;
                    if calibrations[at].accepts(lap) {
                        let seconds = handicap * lap.seconds / calls as f64;
                        samples[at].push(Sample { seconds, disturbed: lap.is_disturbed() });
                    }
                }
            }
        }
        Ok(samples)
    }
}

fn time(samples: &[Sample]) -> f64 {
    steady_estimate(samples).map_or(f64::NAN, |estimate| estimate.median)
}

/// The entrant that gains the most, or 0 for the default. `samples` are by case and by entrant.
///
/// A winner must beat the default beyond doubt in some case, and gain 5% over all cases. It may lose
/// a case only where a recording says how much that case weighs.
fn decide(cases: &[Case], samples: &[Vec<Vec<Sample>>]) -> usize {
    let weight = |case: &Case| case.share.map_or(1.0, |share| share.max(1e-12));
    let ratio = |at: usize| {
        let parts = cases
            .iter()
            .zip(samples)
            .map(|(case, all)| weight(case) * time(&all[at]) / time(&all[0]));
        parts.sum::<f64>() / cases.iter().map(weight).sum::<f64>()
    };
    let wins = |&at: &usize| {
        let loses = |(case, all): (&Case, &Vec<Vec<Sample>>)| {
            case.share.is_none() && is_behind(&all[at], &all[0]) == Some(true)
        };
        samples.iter().any(|all| is_behind(&all[0], &all[at]) == Some(true))
            && !cases.iter().zip(samples).any(loses)
            && ratio(at) * (1.0 + measure::WIDEST_MARGIN) < 1.0
    };
    (1..samples[0].len()).filter(wins).min_by(|&a, &b| ratio(a).total_cmp(&ratio(b))).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case has its share, and a rival's time in each pass over the default's.
    fn is_replaced(cases: &[(Option<f64>, &[f64])]) -> bool {
        let passes = |times: &[f64]| {
            times
                .iter()
                .cycle()
                .take(12)
                .map(|&seconds| Sample { seconds, disturbed: false })
                .collect()
        };
        let samples =
            Vec::from_iter(cases.iter().map(|(_, rival)| vec![passes(&[1.0]), passes(rival)]));
        let cases =
            Vec::from_iter(cases.iter().map(|&(share, _)| Case { bytes: 8, rows: None, share }));
        decide(&cases, &samples) == 1
    }

    #[test]
    fn only_a_sure_gain_replaces_the_default() {
        assert!(is_replaced(&[(None, &[0.8, 0.9])]));
        assert!(!is_replaced(&[(None, &[0.97])]));
        assert!(!is_replaced(&[(None, &[0.5, 0.6, 1.2])]));
    }

    #[test]
    fn one_rule_for_all_sizes_is_weighted_by_the_recorded_time() {
        assert!(is_replaced(&[(Some(0.3), &[0.5]), (Some(0.01), &[2.0])]));
        assert!(!is_replaced(&[(Some(0.01), &[0.5]), (Some(0.3), &[1.1])]));
        assert!(!is_replaced(&[(None, &[0.2]), (None, &[1.2])]));
    }
}
