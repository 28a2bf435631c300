//! Timing jobs so that a ranking of them can be trusted.

mod bench;
mod experiment;
mod trace;
mod trial;

pub use bench::Bench;
pub use experiment::Experiment;
pub use trace::Trace;
pub use trial::{Measured, State, Trial};

use crate::error::Result;

/// Samples of each job, unless they would take longer than [`SECONDS_PER_JOB`].
const USUAL_SAMPLES: usize = 40;
pub const FEWEST_SAMPLES: usize = 9;
const SECONDS_PER_JOB: f64 = 1.0;

/// How many samples to take of each of these warmed-up trials, if the user does not say.
pub fn default_samples(trials: &[Trial]) -> usize {
    let pass: f64 = trials.iter().map(Trial::sample_cost).sum();
    let affordable = (SECONDS_PER_JOB * trials.len() as f64 / pass) as usize;
    let possible = trials.iter().map(Trial::room_for_samples).fold(affordable, usize::min);
    possible.clamp(FEWEST_SAMPLES, USUAL_SAMPLES)
}

/// Collective: samples each trial once a pass, in a new order each time so that drift favours
/// none. `report` is shown the trials and the fraction done. Ends early if a job asks to stop.
pub fn interleave(
    bench: &Bench,
    trials: &mut [Trial],
    passes: usize,
    report: &mut dyn FnMut(&[Trial], f64),
) -> Result<()> {
    for pass in 0..passes {
        for (turn, index) in bench.shuffled(trials.len()).into_iter().enumerate() {
            report(trials, (pass as f64 + turn as f64 / trials.len() as f64) / passes as f64);
            trials[index].sample(bench, passes - pass)?;
            if trials[index].state == State::Stopped {
                return Ok(());
            }
        }
    }
    Ok(())
}
