//! Sets up and samples the trials of a search, and confirms its choice.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use commlayer::measure::{self, FEWEST_FOR_INTERVAL, Sample};

use super::space::{Candidate, Space};
use crate::error::{Error, Result};
use crate::measure::{Bench, State, Trial};
use crate::results::{Record, Status};
use crate::settings::Config;

/// The samples that confirm the choice, if time allows.
const CONFIRMING_SAMPLES: usize = 40;

/// Times the candidates of one problem. Every method that returns a `Result` is collective.
pub struct Timer<'a> {
    pub bench: &'a Bench<'a>,
    pub space: &'a Space,
    /// The budget of all problems, for the progress bar.
    budget: f64,
    samples: Option<usize>,
    /// The records of candidates that failed, or could not be set up.
    refused: RefCell<Vec<Record>>,
    /// By its key: what each candidate that has had its look came to.
    codes: RefCell<HashMap<String, String>>,
    /// Likewise, on rank 0: its settings, with the transport that `auto` became.
    used: RefCell<HashMap<String, Config>>,
    /// The seconds of the default's sample, if it is as long as a sweep's.
    whole_sample: Cell<Option<f64>>,
    stopped: Cell<bool>,
}

impl<'a> Timer<'a> {
    pub fn new(bench: &'a Bench, space: &'a Space, budget: f64, samples: Option<usize>) -> Self {
        let (refused, codes, used, whole_sample, stopped) = Default::default();
        Self { bench, space, budget, samples, refused, codes, used, whole_sample, stopped }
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

    /// Text that is equal for candidates that are known to run the same code.
    pub fn code(&self, candidate: &Candidate) -> String {
        self.codes.borrow().get(&candidate.key()).cloned().unwrap_or_else(|| candidate.key())
    }

    /// A candidate's record without a time, which names the transport that `auto` became.
    pub fn describe(&self, candidate: &Candidate) -> Record {
        let planned = Record::planned(&candidate.experiment);
        let used = self.used.borrow().get(&candidate.key()).cloned();
        Record { config: used.unwrap_or(planned.config.clone()), ..planned }
    }

    /// The seconds of one confirming sample.
    pub fn whole_sample(&self) -> f64 {
        self.whole_sample.get().unwrap_or(0.0)
    }

    /// Sets a candidate up, or notes why that cannot be done.
    fn set_up(&self, candidate: &Candidate) -> Result<Option<Trial>> {
        if self.refusal(candidate).is_some() {
            return Ok(None);
        }
        match Trial::new(self.bench, &candidate.experiment) {
            Ok(trial) if trial.left() == 0 => {
                Err(Error::input("steps: tune needs at least one step to time"))
            }
            Ok(trial) => Ok(Some(trial)),
            Err(fatal @ Error::Fatal(_)) => Err(fatal),
            Err(error) => {
                self.refused.borrow_mut().push(Record::refused(&candidate.experiment, &error));
                Ok(None)
            }
        }
    }

    /// Times new jobs of `candidates` side by side, and verifies them. Gives a record for each.
    pub fn confirm(&self, candidates: &[&Candidate], deadline: f64) -> Result<Vec<Record>> {
        use measure::Space;
        self.bench.session.comm.collect()?;
        let start = self.now()?;
        if candidates.len() > 1 && !self.fit_together(candidates) {
            let mut records = Vec::new();
            for (index, one) in candidates.chunks(1).enumerate() {
                let share = (index + 1) as f64 / candidates.len() as f64;
                records.extend(self.confirm(one, start + (deadline - start) * share)?);
            }
            return Ok(records);
        }
        let mut trials =
            candidates.iter().map(|one| self.set_up(one)).collect::<Result<Vec<_>>>()?;
        let mut runners: Vec<&mut Trial> = trials.iter_mut().flatten().collect();
        runners.iter_mut().try_for_each(|trial| trial.warm_up(self.bench, 0))?;
        let mut before = self.now()?;
        let seconds = measure::race_sample_seconds(deadline - before);
        runners.iter_mut().for_each(|trial| trial.lengthen(seconds));
        for pass in 1..=self.samples.unwrap_or(CONFIRMING_SAMPLES) {
            for turn in self.bench.shuffled(runners.len()) {
                self.sample(runners[turn])?;
            }
            let now = self.now()?;
            // Verifying costs about a pass too.
            let passes_to_come = if pass < FEWEST_FOR_INTERVAL { 1.0 } else { 2.0 };
            if now + passes_to_come * (now - before) > deadline || self.is_stopped() {
                break;
            }
            before = now;
        }
        let record = |(trial, candidate): (Option<Trial>, &&Candidate)| match trial {
            Some(trial) => Ok(trial.finish(self.bench)?.into()),
            None => Ok(self.refusal(candidate).expect("a refusal was noted")),
        };
        trials.into_iter().zip(candidates).map(record).collect()
    }
}

impl measure::Space for Timer<'_> {
    type Candidate = Candidate;
    type Trial = Trial;
    type Error = Error;

    fn key(&self, candidate: &Candidate) -> String {
        candidate.key()
    }

    fn axes(&self) -> usize {
        self.space.axes.len()
    }

    fn along(&self, axis: usize, from: &Candidate) -> Result<Vec<Candidate>> {
        self.space.along(&self.space.axes[axis], from, self.bench.session)
    }

    fn enter(&self, candidate: &Candidate, seconds: f64) -> Result<Option<Trial>> {
        let mut trial = self.set_up(candidate)?;
        trial.iter_mut().try_for_each(|trial| trial.warm_up_for(self.bench, seconds))?;
        Ok(trial)
    }

    fn sample(&self, trial: &mut Trial) -> Result<Option<Sample>> {
        trial.brief_sample(self.bench)?;
        self.stopped.set(self.bench.signal()?.is_some());
        Ok(trial.samples.last().copied().filter(|_| trial.state == State::Running))
    }

    fn leave(&self, trial: Trial) -> Result<Option<String>> {
        self.whole_sample.set(self.whole_sample.get().or(Some(trial.whole_cost())));
        let record = Record::from(trial.finish(self.bench)?);
        self.bench.session.comm.collect()?;
        if record.status != Status::Ok {
            self.refused.borrow_mut().push(record);
            return Ok(None);
        }
        // Only rank 0 has all the metrics.
        let code = self.bench.session.on_root(|| Ok(record.code()))?;
        self.codes.borrow_mut().insert(record.config.key(|_| true), code.clone());
        self.used.borrow_mut().insert(record.config.key(|_| true), record.used_config());
        Ok(Some(code))
    }

    /// It also moves the progress bar.
    fn now(&self) -> Result<f64> {
        let now = self.bench.elapsed()?;
        self.bench.session.progress.update((now / self.budget).min(1.0), "timing the candidates");
        Ok(now)
    }

    fn is_refused(&self, candidate: &Candidate) -> bool {
        self.refusal(candidate).is_some()
    }

    fn fit_together(&self, candidates: &[&Candidate]) -> bool {
        let memory: u64 = candidates.iter().map(|one| one.experiment.memory).sum();
        memory <= self.bench.session.memory / 2
    }

    fn is_stopped(&self) -> bool {
        self.stopped.get()
    }
}
