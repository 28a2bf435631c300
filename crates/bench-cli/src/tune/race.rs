//! Timing candidates side by side, dropping losers early.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use super::space::Candidate;
use crate::error::{Error, Result};
use crate::measure::{Bench, State, Trial};
use crate::results::{Record, Status};
use crate::stats::{FEWEST_FOR_INTERVAL, is_behind, median};
use crate::sweep::MOST_ALIVE;
use crate::units::counted;

/// The passes of a race that stays close.
const PASSES: usize = 30;
/// The samples that confirm the choice, if time allows.
const CONFIRMING_SAMPLES: usize = 40;
/// From the third pass, a candidate whose best sample is this far behind the leader's median is
/// out.
const HOPELESS: f64 = 1.3;

/// Samples of a step or two favour whatever refills the caches soonest, which a real run never
/// needs. So they last this part of a problem's budget, up to so many seconds.
const SAMPLES_PER_BUDGET: f64 = 2500.0;
const LONGEST_SAMPLE: f64 = 0.05;

/// Runs races within a budget. Every method that returns a `Result` is collective.
pub struct Referee<'a> {
    pub bench: &'a Bench<'a>,
    budget: f64,
    sample_seconds: f64,
    samples: Option<usize>,
    tried: RefCell<HashSet<String>>,
    /// Left out for lack of time.
    passed_over: RefCell<HashSet<String>>,
    /// The records of candidates that failed, or could not be set up.
    refused: RefCell<Vec<Record>>,
    /// The seconds that the latest set-up and warm-up took, and that a sample takes.
    costs: Cell<(f64, f64)>,
    stopped: Cell<bool>,
}

/// A candidate that stayed in a race to its end.
#[derive(Clone)]
pub struct Placed {
    pub candidate: Candidate,
    pub seconds: f64,
}

struct Runner {
    candidate: Candidate,
    trial: Trial,
}

impl Runner {
    fn median(&self) -> f64 {
        median(&self.trial.samples).unwrap_or(f64::INFINITY)
    }
}

impl<'a> Referee<'a> {
    pub fn new(bench: &'a Bench<'a>, budget: f64, problems: usize, samples: Option<usize>) -> Self {
        let sample_seconds = (budget / problems as f64 / SAMPLES_PER_BUDGET).min(LONGEST_SAMPLE);
        let (tried, passed_over, refused, costs, stopped) = Default::default();
        Self { bench, budget, sample_seconds, samples, tried, passed_over, refused, costs, stopped }
    }

    pub fn stopped(&self) -> bool {
        self.stopped.get()
    }

    /// The candidates that gave a wrong answer or failed otherwise.
    pub fn failures(&self) -> Vec<Record> {
        self.refused
            .borrow()
            .iter()
            .filter(|record| record.status == Status::Failed)
            .cloned()
            .collect()
    }

    pub fn summary(&self, elapsed: f64) -> String {
        let tried = self.tried.borrow();
        let mut text =
            format!("Tried {} in {elapsed:.1} s.", counted(tried.len(), "configuration"));
        match self.passed_over.borrow().difference(&tried).count() {
            0 => {}
            count => text += &format!(" The budget left no time for {count} more; raise --budget."),
        }
        text
    }

    /// The seconds that one more candidate with this many samples is expected to take.
    pub fn cost(&self, samples: usize) -> f64 {
        let (set_up, sample) = self.costs.get();
        set_up + sample * samples as f64
    }

    pub fn pass_over(&self, candidates: &[Candidate]) {
        let runnable = candidates.iter().filter(|candidate| candidate.experiment.skip.is_none());
        self.passed_over.borrow_mut().extend(runnable.map(Candidate::key));
    }

    /// The record of a candidate that is known not to run.
    pub fn refusal(&self, candidate: &Candidate) -> Option<Record> {
        let known = self
            .refused
            .borrow()
            .iter()
            .find(|record| record.config.key(|_| true) == candidate.key())
            .cloned();
        known.or_else(|| {
            candidate.experiment.skip.is_some().then(|| Record::planned(&candidate.experiment))
        })
    }

    fn now(&self, doing: &str) -> Result<f64> {
        let now = self.bench.elapsed()?;
        self.bench.session.progress.update((now / self.budget).min(1.0), doing);
        Ok(now)
    }

    /// Sets a candidate up and warms it up, or notes why that cannot be done.
    fn enter(&self, candidate: &Candidate) -> Result<Option<Runner>> {
        let start = self.bench.elapsed()?;
        match Trial::new(self.bench, &candidate.experiment) {
            Ok(trial) if trial.left() == 0 => {
                Err(Error::input("steps: tune needs at least one step to time"))
            }
            Ok(mut trial) => {
                trial.warm_up(self.bench, 0)?;
                trial.lengthen(self.sample_seconds);
                self.costs.set((self.bench.elapsed()? - start, 1.5 * trial.brief_cost()));
                self.tried.borrow_mut().insert(candidate.key());
                Ok(Some(Runner { candidate: candidate.clone(), trial }))
            }
            Err(fatal @ Error::Fatal(_)) => Err(fatal),
            Err(error) => {
                self.refused.borrow_mut().push(Record::refused(&candidate.experiment, &error));
                Ok(None)
            }
        }
    }

    /// Takes one sample of each. A simulation that has used up its steps starts again.
    fn pass(&self, runners: &mut [Runner]) -> Result<()> {
        for index in self.bench.shuffled(runners.len()) {
            let trial = &mut runners[index].trial;
            if trial.is_spent() {
                trial.start_again(self.bench)?;
            }
            trial.brief_sample(self.bench)?;
        }
        self.stopped.set(self.bench.signal()?.is_some());
        Ok(())
    }

    /// Races `candidates` until one is left or `deadline` nears. The first that can run is always
    /// timed, and the others as time allows. Gives those within `keep` times the best, best first.
    pub fn race(
        &self,
        candidates: Vec<Candidate>,
        deadline: f64,
        keep: f64,
    ) -> Result<Vec<Placed>> {
        let mut waiting: Vec<_> =
            candidates.into_iter().filter(|candidate| self.refusal(candidate).is_none()).collect();
        let order = self.bench.shuffled(waiting.len().saturating_sub(1));
        waiting = order
            .into_iter()
            .map(|index| index + 1)
            .chain([0])
            .filter_map(|index| waiting.get(index).cloned())
            .collect();
        let mut placed: Vec<Placed> = Vec::new();
        // If they do not all fit in memory, the winner of one heat meets the next.
        while !waiting.is_empty() && !self.stopped() {
            waiting.extend(placed.first().map(|leader| leader.candidate.clone()));
            let mut runners = self.line_up(&mut waiting, deadline)?;
            self.heat(&mut runners, deadline, keep)?;
            let crowded_out = runners.len() == 1
                && placed
                    .first()
                    .is_some_and(|leader| leader.candidate.key() == runners[0].candidate.key());
            placed = runners
                .into_iter()
                .map(|runner| Placed { seconds: runner.median(), candidate: runner.candidate })
                .collect();
            self.bench.session.comm.collect()?;
            if crowded_out && let Some(next) = waiting.pop() {
                // Not even two fit, so they are timed one after the other.
                placed.extend(self.race(vec![next], deadline, keep)?);
            }
            placed.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        }
        let best = placed.first().map_or(0.0, |leader| leader.seconds);
        placed.retain(|other| other.seconds <= keep * best);
        Ok(placed)
    }

    /// Takes from the end of `waiting` what fits in memory, and leaves time for three passes.
    fn line_up(&self, waiting: &mut Vec<Candidate>, deadline: f64) -> Result<Vec<Runner>> {
        let (mut runners, mut memory) = (Vec::<Runner>::new(), 0);
        while let Some(candidate) = waiting.last() {
            memory += candidate.experiment.memory;
            if !runners.is_empty() {
                let passes =
                    4.5 * runners.iter().map(|runner| runner.trial.brief_cost()).sum::<f64>();
                let is_late = self.now("searching")? + passes + self.cost(3) > deadline;
                if is_late || self.bench.signal()?.is_some() {
                    self.pass_over(&std::mem::take(waiting));
                    break;
                }
                if runners.len() == MOST_ALIVE || memory > self.bench.session.memory / 2 {
                    break;
                }
            }
            runners.extend(self.enter(candidate)?);
            waiting.pop();
        }
        Ok(runners)
    }

    fn heat(&self, runners: &mut Vec<Runner>, deadline: f64, keep: f64) -> Result<()> {
        let mut before = self.now("searching")?;
        for pass in 1..=PASSES {
            self.pass(runners)?;
            for broken in
                runners.extract_if(.., |runner| matches!(runner.trial.state, State::Broken(_)))
            {
                let record = broken.trial.finish(self.bench)?.into();
                self.refused.borrow_mut().push(record);
            }
            runners.sort_by(|a, b| a.median().total_cmp(&b.median()));
            if let Some(leader) = runners.first().filter(|_| pass >= 3) {
                let (best, samples) = (leader.median(), leader.trial.samples.clone());
                runners.retain(|runner| {
                    let hopeless =
                        runner.trial.samples.iter().all(|&sample| sample > HOPELESS * keep * best);
                    let beaten = runner.median() > keep * best
                        && is_behind(&runner.trial.samples, &samples) == Some(true);
                    !hopeless && !beaten
                });
            }
            let now = self.now("searching")?;
            if (runners.len() < 2 && pass >= 3) || 2.0 * now - before > deadline || self.stopped() {
                break;
            }
            before = now;
        }
        Ok(())
    }

    /// Times fresh jobs of the labelled candidates side by side, and verifies them.
    pub fn confirm(&self, labelled: &[(&str, Candidate)], deadline: f64) -> Result<Vec<Record>> {
        let memory: u64 = labelled.iter().map(|(_, candidate)| candidate.experiment.memory).sum();
        if labelled.len() > 1 && memory > self.bench.session.memory / 2 {
            let now = self.bench.elapsed()?;
            let alone = |(index, one)| {
                self.confirm(
                    one,
                    now + (deadline - now) * (index + 1) as f64 / labelled.len() as f64,
                )
            };
            return Ok(labelled
                .chunks(1)
                .enumerate()
                .map(alone)
                .collect::<Result<Vec<_>>>()?
                .concat());
        }
        let (mut labels, mut runners, mut records) = (Vec::<&&str>::new(), Vec::new(), Vec::new());
        for (label, candidate) in labelled {
            let runner =
                if self.refusal(candidate).is_none() { self.enter(candidate)? } else { None };
            labels.extend(runner.as_ref().map(|_| label));
            runners.extend(runner);
            let skipped = self.refusal(candidate).filter(|record| record.status == Status::Skipped);
            records
                .extend(skipped.map(|record| Record { label: Some(label.to_string()), ..record }));
        }
        let mut before = self.now("confirming")?;
        for pass in 1..=self.samples.unwrap_or(CONFIRMING_SAMPLES) {
            self.pass(&mut runners)?;
            let now = self.now("confirming")?;
            // Verifying costs about a pass too.
            let passes_to_come = if pass < FEWEST_FOR_INTERVAL { 1.0 } else { 2.0 };
            if now + passes_to_come * (now - before) > deadline || self.stopped() {
                break;
            }
            before = now;
        }
        for (label, runner) in labels.into_iter().zip(runners) {
            records.push(Record {
                label: Some(label.to_string()),
                ..runner.trial.finish(self.bench)?.into()
            });
        }
        Ok(records)
    }
}
