//! The three ways in which the search times candidates: a short look, a race, and the confirmation.

use std::cell::{Cell, RefCell};

use super::space::Candidate;
use crate::error::{Error, Result};
use crate::measure::{Bench, State, Trial};
use crate::results::{Record, Status};
use crate::stats::{FEWEST_FOR_INTERVAL, is_behind, median};

/// The samples of a short look, if time allows.
pub const LOOK_SAMPLES: usize = 3;
/// A look ends after a sample that is this many times the leader's.
const HOPELESS: f64 = 3.0;
/// The passes of a race that stays close.
const RACE_PASSES: usize = 30;
/// The samples that confirm the choice, if time allows.
const CONFIRMING_SAMPLES: usize = 40;

/// Samples of a step or two favour whatever refills the caches soonest, which a real run never
/// needs. So those of a race last this part of the time that is left, up to so many seconds.
const SAMPLES_PER_RACE: f64 = 1000.0;
const LONGEST_SAMPLE: f64 = 0.05;

/// What timing one candidate takes, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Setting it up, warming it up, and verifying it at the end.
    pub fixed: f64,
    pub short_sample: f64,
    /// A sample as long as a sweep's.
    pub whole_sample: f64,
}

impl Cost {
    /// A look takes a sample of the leader beside each of its own.
    pub fn of_look(self, samples: usize) -> f64 {
        self.fixed + 2.0 * samples as f64 * self.short_sample
    }

    /// A whole sample warms it up.
    pub fn of_confirming(self, samples: usize) -> f64 {
        self.fixed + (1 + samples) as f64 * self.whole_sample
    }
}

/// A candidate that has had its short look, and gave the right answer.
#[derive(Clone)]
pub struct Seen {
    pub candidate: Candidate,
    /// Its time over that of the leader that it was timed beside.
    pub ratio: f64,
    /// Equal for candidates that run the same code.
    pub code: String,
    /// Its median time.
    pub seconds: f64,
}

/// The candidate that others are timed beside, so that the machine's drift cancels.
pub struct Leader {
    seen: Seen,
    /// `None` if two jobs do not fit in memory. Then its earlier time stands in.
    trial: Option<Trial>,
}

/// Every method that returns a `Result` is collective.
pub struct Timer<'a> {
    pub bench: &'a Bench<'a>,
    budget: f64,
    samples: Option<usize>,
    /// The records of candidates that failed, or could not be set up.
    refused: RefCell<Vec<Record>>,
    stopped: Cell<bool>,
}

impl<'a> Timer<'a> {
    pub fn new(bench: &'a Bench<'a>, budget: f64, samples: Option<usize>) -> Self {
        Self { bench, budget, samples, refused: RefCell::default(), stopped: Cell::new(false) }
    }

    pub fn stopped(&self) -> bool {
        self.stopped.get()
    }

    /// The candidates that gave a wrong answer or failed otherwise.
    pub fn failures(&self) -> Vec<Record> {
        let refused = self.refused.borrow();
        refused.iter().filter(|record| record.status == Status::Failed).cloned().collect()
    }

    /// The record of a candidate that is known not to run.
    pub fn refusal(&self, candidate: &Candidate) -> Option<Record> {
        let (refused, key, experiment) =
            (self.refused.borrow(), candidate.key(), &candidate.experiment);
        let known = refused.iter().find(|record| record.config.key(|_| true) == key);
        known.cloned().or_else(|| experiment.skip.is_some().then(|| Record::planned(experiment)))
    }

    /// The seconds since the start. It also moves the progress bar.
    pub fn now(&self, doing: &str) -> Result<f64> {
        let now = self.bench.elapsed()?;
        self.bench.session.progress.update((now / self.budget).min(1.0), doing);
        Ok(now)
    }

    fn fit_together<'c>(&self, candidates: impl IntoIterator<Item = &'c Candidate>) -> bool {
        let memory: u64 = candidates.into_iter().map(|one| one.experiment.memory).sum();
        memory <= self.bench.session.memory / 2
    }

    /// Sets a candidate up and warms it up for samples of about `seconds`, or else as long as a
    /// sweep's. If that cannot be done, it notes why.
    fn enter(&self, candidate: &Candidate, seconds: Option<f64>) -> Result<Option<Trial>> {
        if self.refusal(candidate).is_some() {
            return Ok(None);
        }
        match Trial::new(self.bench, &candidate.experiment) {
            Ok(trial) if trial.left() == 0 => {
                Err(Error::input("steps: tune needs at least one step to time"))
            }
            Ok(mut trial) => {
                match seconds {
                    Some(seconds) => trial.warm_up_for(self.bench, seconds)?,
                    None => trial.warm_up(self.bench, 0)?,
                }
                Ok(Some(trial))
            }
            Err(fatal @ Error::Fatal(_)) => Err(fatal),
            Err(error) => {
                self.refused.borrow_mut().push(Record::refused(&candidate.experiment, &error));
                Ok(None)
            }
        }
    }

    /// Takes one sample. A simulation that has used up its steps starts again.
    fn sample(&self, trial: &mut Trial) -> Result<Option<f64>> {
        if trial.is_spent() {
            trial.start_again(self.bench)?;
        }
        trial.brief_sample(self.bench)?;
        self.stopped.set(self.bench.signal()?.is_some());
        Ok(trial.samples.last().copied().filter(|_| trial.state == State::Running))
    }

    /// Verifies a trial, and gives its record if it is sound.
    fn finish(&self, trial: Trial) -> Result<Option<Record>> {
        let record = Record::from(trial.finish(self.bench)?);
        self.bench.session.comm.collect()?;
        if record.status == Status::Ok {
            return Ok(Some(record));
        }
        self.refused.borrow_mut().push(record);
        Ok(None)
    }

    /// Sets up a candidate for others to be timed beside.
    pub fn lead(&self, seen: &Seen) -> Result<Leader> {
        let fits = self.fit_together([&seen.candidate; 2]);
        let trial = if fits { self.enter(&seen.candidate, Some(0.0))? } else { None };
        Ok(Leader { seen: seen.clone(), trial })
    }

    /// Takes a few short samples of a candidate, each beside one of the leader.
    pub fn look(
        &self,
        candidate: &Candidate,
        mut leader: Option<&mut Leader>,
        samples: usize,
    ) -> Result<Option<(Seen, Cost)>> {
        let start = self.now("looking at every candidate")?;
        let Some(mut trial) = self.enter(candidate, Some(0.0))? else { return Ok(None) };
        let (sampling_start, mut ratios) = (self.bench.elapsed()?, Vec::new());
        while ratios.len() < samples && ratios.first().is_none_or(|first| *first < HOPELESS) {
            let Some(seconds) = self.sample(&mut trial)? else { break };
            let theirs = match leader.as_deref_mut() {
                Some(Leader { trial: Some(trial), seen }) => {
                    self.sample(trial)?.unwrap_or(seen.seconds)
                }
                Some(Leader { seen, .. }) => seen.seconds,
                None => seconds,
            };
            ratios.push(seconds / theirs);
        }
        let sampling = self.bench.elapsed()? - sampling_start;
        let (short_sample, whole_sample) = (1.5 * trial.brief_cost(), trial.whole_cost());
        let seconds = median(&trial.samples);
        let record = self.finish(trial)?;
        let cost =
            Cost { fixed: self.bench.elapsed()? - start - sampling, short_sample, whole_sample };
        let Some(((record, ratio), seconds)) = record.zip(median(&ratios)).zip(seconds) else {
            return Ok(None);
        };
        // Only rank 0 has all the metrics.
        let code = self.bench.session.on_root(|| Ok(record.code()))?;
        Ok(Some((Seen { candidate: candidate.clone(), ratio, code, seconds }, cost)))
    }

    /// Times as many of `finalists` as fit in memory side by side, dropping the losers, until one
    /// is left or `deadline` nears. Gives the median time of each that is left, by its index.
    pub fn race(&self, finalists: &[&Candidate], deadline: f64) -> Result<Vec<(usize, f64)>> {
        let seconds = ((deadline - self.now("racing")?) / SAMPLES_PER_RACE).min(LONGEST_SAMPLE);
        let mut runners = Vec::new();
        for (index, finalist) in finalists.iter().enumerate() {
            if index == 0 || self.fit_together(finalists[..=index].iter().copied()) {
                runners.extend(self.enter(finalist, Some(seconds))?.map(|trial| (index, trial)));
            }
        }
        let time = |trial: &Trial| median(&trial.samples).unwrap_or(f64::INFINITY);
        let mut before = self.now("racing")?;
        for _ in 0..RACE_PASSES {
            for turn in self.bench.shuffled(runners.len()) {
                self.sample(&mut runners[turn].1)?;
            }
            let is_broken = |(_, trial): &mut (_, Trial)| matches!(trial.state, State::Broken(_));
            for (_, broken) in runners.extract_if(.., is_broken) {
                self.finish(broken)?;
            }
            runners.sort_by(|a, b| time(&a.1).total_cmp(&time(&b.1)));
            let best = runners.first().map(|(_, trial)| trial.samples.clone()).unwrap_or_default();
            runners.retain(|(_, trial)| is_behind(&trial.samples, &best) != Some(true));
            let now = self.now("racing")?;
            if runners.len() < 2 || 2.0 * now - before > deadline || self.stopped() {
                break;
            }
            before = now;
        }
        Ok(runners.iter().map(|(index, trial)| (*index, time(trial))).collect())
    }

    /// Times fresh jobs of the labelled candidates side by side, and verifies them.
    pub fn confirm(&self, labelled: &[(&str, Candidate)], deadline: f64) -> Result<Vec<Record>> {
        self.bench.session.comm.collect()?;
        let (start, mut records) = (self.now("confirming")?, Vec::new());
        if labelled.len() > 1 && !self.fit_together(labelled.iter().map(|(_, one)| one)) {
            for (index, one) in labelled.chunks(1).enumerate() {
                let share = (index + 1) as f64 / labelled.len() as f64;
                records.extend(self.confirm(one, start + (deadline - start) * share)?);
            }
            return Ok(records);
        }
        let mut runners = Vec::new();
        for &(label, ref candidate) in labelled {
            runners.extend(self.enter(candidate, None)?.map(|trial| (label, trial)));
            let skipped = self.refusal(candidate).filter(|record| record.status == Status::Skipped);
            records.extend(skipped.map(|record| Record { label: Some(label.into()), ..record }));
        }
        let mut before = self.now("confirming")?;
        let seconds = ((deadline - before) / SAMPLES_PER_RACE).min(LONGEST_SAMPLE);
        runners.iter_mut().for_each(|(_, trial)| trial.lengthen(seconds));
        for pass in 1..=self.samples.unwrap_or(CONFIRMING_SAMPLES) {
            for turn in self.bench.shuffled(runners.len()) {
                self.sample(&mut runners[turn].1)?;
            }
            let now = self.now("confirming")?;
            // Verifying costs about a pass too.
            let passes_to_come = if pass < FEWEST_FOR_INTERVAL { 1.0 } else { 2.0 };
            if now + passes_to_come * (now - before) > deadline || self.stopped() {
                break;
            }
            before = now;
        }
        for (label, trial) in runners {
            records.push(Record { label: Some(label.into()), ..trial.finish(self.bench)?.into() });
        }
        Ok(records)
    }
}
