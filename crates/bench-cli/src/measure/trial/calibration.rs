//! How many operations make a sample of a trial, and what its samples will cost.

use commlayer::measure::{Calibration, Lap};

use super::{SAMPLE_SECONDS, Stretch, Trial};
use crate::error::Result;
use crate::measure::Bench;
use crate::workloads::Length;

/// A part of a batch has this many operations, so that ranks can still run ahead of each other.
const FEWEST_IN_A_BATCH: u64 = 4;

impl Trial {
    /// Touches the job's memory, and finds how many operations make a sample. A simulation
    /// keeps at least `samples` steps if it has more than that.
    pub fn warm_up(&mut self, bench: &Bench, samples: usize) -> Result<()> {
        match self.length {
            Length::Batches(operations) => {
                self.calibration = self.calibration.within(operations, operations);
                self.advance(bench, operations, false)?;
            }
            Length::Steps(steps) => {
                let spare = steps.saturating_sub(samples as u64);
                self.advance(bench, (steps / 20).min(spare).clamp(u64::from(steps > 1), 3), false)?;
                self.lengthen(0.0);
            }
            Length::Open => self.find_length(bench)?,
        }
        Ok(())
    }

    /// Warms up for samples of about `seconds`, or the shortest that can be timed. Unlike a
    /// sweep's, they may be only a part of a job's batch.
    pub fn warm_up_for(&mut self, bench: &Bench, seconds: f64) -> Result<()> {
        let Length::Batches(whole) = self.length else {
            return self.warm_up(bench, 0).map(|()| self.lengthen(seconds));
        };
        let calibration = Calibration::new(seconds.max(SAMPLE_SECONDS));
        self.calibration = calibration.within(whole.min(FEWEST_IN_A_BATCH), whole);
        self.find_length(bench)
    }

    /// Makes the brief samples of a simulation last this long, if it has the steps.
    pub fn lengthen(&mut self, seconds: f64) {
        if let Length::Steps(steps) = self.length {
            let calibration = Calibration::new(seconds.max(SAMPLE_SECONDS));
            self.calibration = calibration.within(1, steps / 2);
        }
    }

    /// Runs until two runs in a row are long enough, since one may be the first touch of the memory.
    fn find_length(&mut self, bench: &Bench) -> Result<()> {
        let mut long_runs = 0;
        while long_runs < 2 && self.left() > 0 {
            let stretch = self.advance(bench, self.calibration.operations(), false)?;
            long_runs = if self.calibrate(stretch) { long_runs + 1 } else { 0 };
        }
        Ok(())
    }

    /// Corrects the length of later samples, and tells whether `stretch` was long enough to keep.
    pub(super) fn calibrate(&mut self, Stretch { lap, flush, .. }: Stretch) -> bool {
        self.calibration.accepts(Lap { seconds: lap.seconds + flush, ..lap })
    }

    /// The seconds of the operations in a sample of the calibrated length.
    fn brief_seconds(&self) -> f64 {
        if self.pace.is_finite() { self.pace * self.calibration.operations() as f64 } else { 0.0 }
    }

    /// The seconds that such a sample takes, with the checks around it.
    fn brief_cost(&self) -> f64 {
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
}
