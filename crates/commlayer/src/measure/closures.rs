//! A [`Space`] made of the caller's closures. Candidates are text, so that none of this is generic.

use super::{Calibration, Lap, Sample, Search, Space, Stopwatch, Verdict};
use crate::{Comm, Error, Result};
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

/// A sample lasts at least this many seconds. That is long beside the skew of a barrier, and short
/// beside a time slice, so that some samples stay undisturbed on a busy node.
const SAMPLE_SECONDS: f64 = 4e-4;
/// The default budget is this many times what a full look at every candidate takes, within bounds.
const BUDGET_IN_SURVEYS: f64 = 2.0;
const SHORTEST_BUDGET: f64 = 0.3;
const LONGEST_BUDGET: f64 = 5.0;

/// A candidate that is set up. It does the given number of operations.
pub(super) type Operation<'a> = Box<dyn FnMut(u64) -> Result<()> + 'a>;

/// What the caller wants searched.
pub(super) struct Problem<'a> {
    pub starts: Vec<String>,
    pub axes: usize,
    pub along: &'a dyn Fn(usize, &str) -> Result<Vec<String>>,
    pub set_up: &'a dyn Fn(&str) -> Result<Operation<'a>>,
    /// Whether every start and single change is timed, however short the budget.
    pub is_exhaustive: bool,
}

/// What a search found.
pub(super) struct Outcome {
    pub choice: String,
    pub verdict: Verdict,
    /// Fastest first.
    pub timings: Vec<(String, f64)>,
    pub skipped: Vec<(String, Error)>,
    pub untried: usize,
    pub disturbed_share: f64,
}

struct Closures<'a> {
    comm: &'a Comm,
    problem: &'a Problem<'a>,
    begun: Instant,
    stopwatch: RefCell<Stopwatch>,
    /// The sum of all samples.
    sampled: Cell<Lap>,
    skipped: RefCell<Vec<(String, Error)>>,
}

struct Trial<'a> {
    candidate: String,
    operation: Operation<'a>,
    calibration: Calibration,
    set_up_seconds: f64,
    samples: usize,
    /// The seconds of one operation in the latest lap.
    pace: f64,
}

/// Collective. Searches within `budget`, or else within the default budget.
pub(super) fn search<'a>(
    comm: &'a Comm,
    problem: &'a Problem<'a>,
    budget: Option<Duration>,
) -> Result<Outcome> {
    let _unrecorded = comm.profiler().suspend();
    let space = Closures {
        comm,
        problem,
        begun: Instant::now(),
        stopwatch: Stopwatch::new(comm).into(),
        sampled: Cell::default(),
        skipped: RefCell::default(),
    };
    let mut search = Search::begin(&space, problem.starts.clone())?;
    let ample = (BUDGET_IN_SURVEYS * search.ample_seconds()).clamp(SHORTEST_BUDGET, LONGEST_BUDGET);
    let end = budget.map_or(ample, |budget| budget.as_secs_f64());
    // The default budget is an estimate from one candidate, so the others may overrun it.
    let survey_end = if budget.is_some() { end } else { LONGEST_BUDGET };
    search.survey(if problem.is_exhaustive { f64::INFINITY } else { survey_end })?;
    let now = space.now()?;
    let end = if budget.is_some() { end } else { end.max(1.5 * now).min(LONGEST_BUDGET) };
    search.refine(now + 0.6 * (end - now))?;
    let chosen = search.choose(&|_| true, end)?;

    let unit = search.looks().first().map_or(0.0, |default| default.seconds / default.ratio);
    let mut timings: Vec<_> =
        search.looks().iter().map(|look| (look.candidate.clone(), look.ratio * unit)).collect();
    timings.sort_by(|a, b| a.1.total_cmp(&b.1));
    comm.collect()?;
    let skipped = space.skipped.take();
    let Some((choice, verdict)) = chosen else {
        let none =
            || Error::Invalid("there is nothing to time; give at least one candidate".into());
        return Err(skipped.into_iter().next().map_or_else(none, |(_, error)| error));
    };
    let (untried, disturbed_share) = (search.untried(), space.sampled.get().disturbed_share());
    Ok(Outcome { choice, verdict, timings, skipped, untried, disturbed_share })
}

/// Collective. Agrees on the outcome of a set-up. The inner error says that this candidate cannot
/// run, and the outer one that nothing can.
pub(super) fn agree_on_set_up<V>(comm: &Comm, outcome: Result<V>) -> Result<Result<V>> {
    match comm.agree(outcome.map_err(|error| comm.refuse(error))) {
        Err(
            error @ (Error::Mpi(_) | Error::Deadlock(_) | Error::Aborted(_) | Error::Finalized),
        ) => Err(error),
        outcome => Ok(outcome),
    }
}

impl Closures<'_> {
    /// Collective. Times operations until a lap is long enough to keep.
    fn lap(&self, trial: &mut Trial<'_>) -> Result<Lap> {
        loop {
            let count = trial.calibration.operations();
            let lap = self.stopwatch.borrow_mut().time(|| (trial.operation)(count))?;
            if trial.calibration.accepts(lap) {
                trial.pace = lap.seconds / count as f64;
                return Ok(lap);
            }
        }
    }
}

impl<'a> Space for Closures<'a> {
    type Candidate = String;
    type Trial = Trial<'a>;
    type Error = Error;

    fn key(&self, candidate: &String) -> String {
        candidate.clone()
    }

    fn axes(&self) -> usize {
        self.problem.axes
    }

    fn along(&self, axis: usize, from: &String) -> Result<Vec<String>> {
        let varied = self.comm.agree((self.problem.along)(axis, from))?;
        self.comm.require_same("the candidates of a search", &varied)?;
        Ok(varied)
    }

    fn enter(&self, candidate: &String, seconds: f64) -> Result<Option<Trial<'a>>> {
        let start = self.now()?;
        let operation = match agree_on_set_up(self.comm, (self.problem.set_up)(candidate))? {
            Ok(operation) => operation,
            Err(error) => {
                self.skipped.borrow_mut().push((candidate.clone(), error));
                return Ok(None);
            }
        };
        let mut trial = Trial {
            candidate: candidate.clone(),
            operation,
            calibration: Calibration::new(seconds.max(SAMPLE_SECONDS)),
            set_up_seconds: self.now()? - start,
            samples: 0,
            pace: f64::INFINITY,
        };
        // The first operations touch the memory.
        self.lap(&mut trial)?;
        Ok(Some(trial))
    }

    fn sample(&self, trial: &mut Trial<'a>) -> Result<Option<Sample>> {
        if trial.calibration.is_renewal_due(trial.samples, trial.pace, trial.set_up_seconds) {
            // If there is no room for a second set-up, the first one goes on.
            if let Ok(fresh) = agree_on_set_up(self.comm, (self.problem.set_up)(&trial.candidate))?
            {
                trial.operation = fresh;
            }
        }
        let lead_in = trial.calibration.lead_in(trial.pace);
        if lead_in > 0 {
            let outcome = (trial.operation)(lead_in);
            self.comm.agree(outcome.map_err(|error| self.comm.refuse(error)))?;
        }
        let lap = self.lap(trial)?;
        trial.samples += 1;
        let mut sampled = self.sampled.get();
        sampled += lap;
        self.sampled.set(sampled);
        Ok(Some(Sample { seconds: trial.pace, disturbed: lap.is_disturbed() }))
    }

    fn leave(&self, trial: Trial<'a>) -> Result<Option<String>> {
        Ok(Some(trial.candidate))
    }

    fn now(&self) -> Result<f64> {
        self.comm.reduce(self.begun.elapsed().as_secs_f64(), f64::max)
    }

    fn is_refused(&self, candidate: &String) -> bool {
        self.skipped.borrow().iter().any(|(skipped, _)| skipped == candidate)
    }
}
