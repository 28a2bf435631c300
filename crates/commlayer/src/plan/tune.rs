//! Finds the fastest transport for one schedule.

use crate::{Comm, Element, Error, Options, Plan, Result, Schedule};
use std::hint::black_box;
use std::time::{Duration, Instant};

/// How many samples of each candidate the budget is meant to hold.
const PASSES: usize = 15;

/// How one candidate did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The candidate.
    pub options: Options,
    /// The median time of an exchange on the slowest rank.
    pub seconds: f64,
}

struct Candidate<T> {
    options: Options,
    plan: Plan<T>,
    repeats: usize,
    samples: Vec<f64>,
}

/// Collective; `candidates` and `budget` must be the same on all ranks. Times `schedule` with each
/// candidate, and returns the same list on every rank, fastest first.
///
/// Each exchange writes all that it sends and reads all that it gets. The candidates are sampled in
/// shuffled passes, so that drift favours none; all their plans are alive at once. Those that are
/// [unavailable](Error::Unavailable) here are left out. The budget is overrun only if it cannot hold
/// the planning and three exchanges of each.
///
/// ```
/// use commlayer::{InProcess, Options, Schedule, TransportKind, time_transports};
/// use std::time::Duration;
///
/// let candidates: Vec<Options> = TransportKind::ALL.iter().map(|&kind| kind.into()).collect();
/// let best = InProcess::new(2).run(|comm| {
///     let schedule = Schedule::swap(1 - comm.rank(), 1024);
///     let timings = time_transports::<f64>(&comm, &schedule, &candidates, Duration::from_millis(50));
///     timings.map(|timings| timings[0].options)
/// })?;
/// assert_eq!(best[0].clone()?, best[1].clone()?);
/// # Ok::<(), commlayer::Error>(())
/// ```
pub fn time_transports<T: Element>(
    comm: &Comm,
    schedule: &Schedule,
    candidates: &[Options],
    budget: Duration,
) -> Result<Vec<Timing>> {
    let begun = Instant::now();
    comm.require_same("the candidates and the budget", &(candidates, budget))?;
    let left = || comm.reduce(budget.saturating_sub(begun.elapsed()).as_secs_f64(), f64::min);
    let mut planned = Vec::<Candidate<T>>::new();
    let mut refusal =
        Error::Invalid("there is nothing to time; give at least one candidate".into());
    for &options in candidates {
        match Plan::new(comm, schedule, options) {
            Ok(plan) => planned.push(Candidate { options, plan, repeats: 1, samples: Vec::new() }),
            Err(error @ Error::Unavailable(_)) => refusal = error,
            Err(error) => return Err(error),
        }
    }
    if planned.is_empty() {
        return Err(refusal);
    }
    // The first exchanges also touch the buffers.
    planned.iter_mut().try_for_each(|candidate| candidate.sample(comm).map(drop))?;
    let mut random = fastrand::Rng::with_seed(0);
    for pass in 0..=PASSES {
        let left = left()?;
        if pass >= 2 && left == 0.0 {
            break;
        }
        let allowance = left / ((PASSES + 1 - pass) * planned.len()) as f64;
        random.shuffle(&mut planned);
        for candidate in &mut planned {
            if let Some(seconds) = candidate.samples.iter().copied().reduce(f64::max) {
                candidate.repeats = ((allowance / seconds.max(1e-8)) as usize).max(1);
            }
            let seconds = candidate.sample(comm)?;
            // The first pass only calibrates the second.
            candidate.samples.truncate(pass.saturating_sub(1));
            candidate.samples.push(seconds);
        }
    }
    let mut timings: Vec<_> = planned.into_iter().map(Candidate::timing).collect();
    timings.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(timings)
}

impl<T: Element> Candidate<T> {
    fn sample(&mut self, comm: &Comm) -> Result<f64> {
        let write =
            |message: &mut [T]| bytemuck::cast_slice_mut::<T, u8>(message).fill(black_box(1));
        let read = |message: &[T]| {
            black_box(
                bytemuck::cast_slice::<T, u8>(message).iter().fold(0, |all, byte| all ^ byte),
            );
        };
        comm.barrier()?;
        let begun = Instant::now();
        for _ in 0..self.repeats {
            self.plan.start(|outbox| outbox.iter_mut().for_each(write))?;
            for _ in 1..self.plan.rounds() {
                self.plan.advance(|inbox, outbox| {
                    inbox.iter().for_each(read);
                    outbox.iter_mut().for_each(write);
                })?;
            }
            self.plan.finish(|inbox| inbox.iter().for_each(read))?;
        }
        comm.reduce(begun.elapsed().as_secs_f64() / self.repeats as f64, f64::max)
    }

    fn timing(mut self) -> Timing {
        self.samples.sort_by(f64::total_cmp);
        Timing { options: self.options, seconds: self.samples[self.samples.len() / 2] }
    }
}
