//! How many operations make a sample of a trial, and what its samples will cost.

use super::{SAMPLE_SECONDS, Trial};
use crate::error::Result;
use crate::measure::Bench;
use crate::workloads::Length;

/// A part of a batch has this many operations, so that ranks can still run ahead of each other.
const FEWEST_IN_A_BATCH: u64 = 4;
/// Ends calibration if operations take no time at all.
const MOST_OPERATIONS: u64 = 1 << 30;

impl Trial {
    /// Warms up for samples of about `seconds`, or the shortest that can be timed. Unlike a
    /// sweep's, they may be only a part of a job's batch.
    pub fn warm_up_for(&mut self, bench: &Bench, seconds: f64) -> Result<()> {
        let Length::Batches(whole) = self.length else {
            return self.warm_up(bench, 0).map(|()| self.lengthen(seconds));
        };
        // The first run touches the memory, and the second gives the pace.
        for _ in 0..2 {
            self.advance(bench, whole.min(FEWEST_IN_A_BATCH), false)?;
        }
        let wanted = (seconds.max(SAMPLE_SECONDS) / self.pace).ceil() as u64;
        self.per_sample = wanted.max(FEWEST_IN_A_BATCH).min(whole);
        Ok(())
    }

    /// Makes the brief samples of a simulation last this long, if it has the steps.
    pub fn lengthen(&mut self, seconds: f64) {
        if let Length::Steps(steps) = self.length {
            let most = (steps / 2).max(1);
            self.per_sample = self.per_sample.max((seconds / self.pace) as u64).min(most);
        }
    }

    /// The seconds of the operations in a sample of the calibrated length.
    fn brief_seconds(&self) -> f64 {
        if self.pace.is_finite() { self.pace * self.per_sample as f64 } else { 0.0 }
    }

    /// The seconds that such a sample takes, with the checks around it.
    pub fn brief_cost(&self) -> f64 {
        self.brief_seconds() + 2.0 * self.pause
    }

    /// The same for a sample of a whole batch.
    pub fn whole_cost(&self) -> f64 {
        match self.length {
            Length::Batches(whole) if self.pace.is_finite() => {
                self.pace * whole as f64 + self.pause
            }
            _ => 1.5 * self.brief_cost(),
        }
    }

    /// The seconds that each further sample adds to a run. A simulation's add none.
    pub fn sample_cost(&self) -> f64 {
        if matches!(self.length, Length::Steps(_)) { 0.0 } else { self.brief_cost() }
    }

    /// The seconds that the rest of the trial will take.
    pub fn cost(&self, samples: usize) -> f64 {
        match self.length {
            Length::Steps(_) if self.pace.is_finite() => self.pace * self.left() as f64,
            _ => self.sample_cost() * samples as f64,
        }
    }

    /// Touches the job's memory, and finds how many operations make a sample. A simulation
    /// keeps at least `samples` steps if it has more than that.
    pub fn warm_up(&mut self, bench: &Bench, samples: usize) -> Result<()> {
        match self.length {
            Length::Batches(operations) => {
                self.per_sample = operations;
                self.advance(bench, operations, false)?;
            }
            Length::Steps(steps) => {
                let spare = steps.saturating_sub(samples as u64);
                self.advance(bench, (steps / 20).min(spare).clamp(u64::from(steps > 1), 3), false)?;
                self.per_sample =
                    ((SAMPLE_SECONDS / self.pace).ceil() as u64).clamp(1, MOST_OPERATIONS);
            }
            Length::Open => {
                // Two long runs in a row, since one may be a first touch or an interruption.
                let mut long_runs = 0;
                while long_runs < 2 && self.left() > 0 && self.per_sample < MOST_OPERATIONS {
                    self.advance(bench, self.per_sample, false)?;
                    long_runs += 1;
                    if self.brief_seconds() < SAMPLE_SECONDS {
                        let short_by = (1.2 * SAMPLE_SECONDS / self.brief_seconds()).min(10.0);
                        self.per_sample = (self.per_sample as f64 * short_by).ceil() as u64;
                        long_runs = 0;
                    }
                }
            }
        }
        Ok(())
    }
}
