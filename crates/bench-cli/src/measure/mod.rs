//! Timing jobs so that a ranking of them can be trusted.

mod bench;
mod experiment;
mod trace;
mod trial;

pub use bench::Bench;
pub use experiment::Experiment;
pub use trace::Trace;
pub use trial::{Measured, State, Trial};

use commlayer::measure::{Sample, unsettled};

use crate::error::Result;

/// Samples of each job, unless they would take longer than [`SECONDS_PER_JOB`].
const USUAL_SAMPLES: usize = 40;
pub const FEWEST_SAMPLES: usize = 9;
const SECONDS_PER_JOB: f64 = 1.0;
/// Rivals whose ranking is still open get up to this many times the usual number of further passes.
const FURTHER_ROUNDS: usize = 5;

/// Is shown the trials, and the fraction of their samples that has been taken.
pub type Report<'a> = &'a mut dyn FnMut(&[Trial], f64);

/// How many samples to take of each of these warmed-up trials, if the user does not say.
pub fn default_samples(trials: &[Trial]) -> usize {
    let pass: f64 = trials.iter().map(Trial::sample_cost).sum();
    let affordable = (SECONDS_PER_JOB * trials.len() as f64 / pass) as usize;
    let possible = trials.iter().map(Trial::room_for_samples).fold(affordable, usize::min);
    possible.clamp(FEWEST_SAMPLES, USUAL_SAMPLES)
}

/// Collective: samples each trial in each of `passes`, and takes every simulation to its last step.
/// If the user gave no number of samples, close rivals get more. Ends early if a job asks to stop.
pub fn sample(bench: &Bench, trials: &mut [Trial], passes: usize, report: Report) -> Result<()> {
    let all: Vec<usize> = (0..trials.len()).collect();
    for pass in 0..passes {
        let report = &mut |trials: &[Trial], part: f64| {
            report(trials, (pass as f64 + part) / passes as f64);
        };
        take_pass(bench, trials, &all, passes - pass, report)?;
    }
    for index in all {
        if !is_stopped(trials) {
            trials[index].complete(bench)?;
        }
    }
    if trials.iter().all(|trial| trial.experiment.samples.is_none() && !trial.is_simulation()) {
        settle(bench, trials, &mut |trials, _| report(trials, 1.0))?;
    }
    Ok(())
}

fn is_stopped(trials: &[Trial]) -> bool {
    trials.iter().any(|trial| trial.state == State::Stopped)
}

/// Samples the trials at the indices `chosen` once, in a new order so that drift favours none.
fn take_pass(
    bench: &Bench,
    trials: &mut [Trial],
    chosen: &[usize],
    remaining: usize,
    report: Report,
) -> Result<()> {
    for (turn, place) in bench.shuffled(chosen.len()).into_iter().enumerate() {
        if !is_stopped(trials) {
            report(trials, turn as f64 / chosen.len() as f64);
            trials[chosen[place]].sample(bench, remaining)?;
        }
    }
    Ok(())
}

/// Goes on sampling the rivals that may yet tie with the fastest or lose to it. A trial that drops
/// out does not come back, so samples with one index always come from one pass.
fn settle(bench: &Bench, trials: &mut [Trial], report: Report) -> Result<()> {
    const PASSES: usize = USUAL_SAMPLES / 4;
    // With more threads than cores, no further sample would be undisturbed either.
    if bench.session.comm.any(trials.iter().any(|trial| trial.crowding(bench).is_some()))? {
        return Ok(());
    }
    let (mut open, mut spent) = (Vec::from_iter(0..trials.len()), 0.0);
    for _ in 0..FURTHER_ROUNDS * USUAL_SAMPLES / PASSES {
        open.retain(|&index| trials[index].state == State::Running);
        let samples: Vec<&[Sample]> = open.iter().map(|&index| &*trials[index].samples).collect();
        open = unsettled(&samples).into_iter().map(|place| open[place]).collect();
        spent += PASSES as f64 * open.iter().map(|&index| trials[index].sample_cost()).sum::<f64>();
        if open.is_empty() || spent > SECONDS_PER_JOB * trials.len() as f64 {
            break;
        }
        (0..PASSES).try_for_each(|_| take_pass(bench, trials, &open, 1, report))?;
    }
    Ok(())
}
