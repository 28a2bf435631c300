//! Times transports on one schedule, with arbitrary data.

use crate::{Comm, Element, Inbox, Options, Outbox, Plan, Result, Schedule, measure};
use std::hint::black_box;
use std::time::Duration;

/// How one candidate did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The candidate.
    pub options: Options,
    /// The time of an exchange on the slowest rank.
    pub seconds: f64,
}

/// Collective; `candidates` and `budget` must be the same on all ranks. Times `schedule` with each
/// candidate, and returns the same list on every rank, fastest first.
///
/// Each exchange writes every value that it sends and reads every value that it receives. Every
/// candidate is timed briefly, even if that overruns the budget, and the rest of the budget goes to
/// the best few. Candidates that are [unavailable](crate::Error::Unavailable) here are left out. A
/// plan that only needs the fastest transport can ask for
/// [`measure`](crate::TransportKind::Measure) instead.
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
    let timings = measure::time_options(comm, candidates, budget, &|options| {
        let mut plan = Plan::<T>::new(comm, schedule, options)?;
        Ok(Box::new(move |count| (0..count).try_for_each(|_| plan.rehearse())))
    })?;
    Ok(timings.into_iter().map(|(options, seconds)| Timing { options, seconds }).collect())
}

impl<T: Element> Plan<T> {
    /// Collective. One exchange of arbitrary data.
    pub(super) fn rehearse(&mut self) -> Result<()> {
        self.start(write_all)?;
        for _ in 1..self.rounds() {
            self.advance(|inbox, outbox| {
                read_all(inbox);
                write_all(outbox);
            })?;
        }
        self.finish(read_all)
    }
}

/// Stands in for a caller's packing.
pub(crate) fn write_all<T: Element>(outbox: &mut Outbox<'_, T>) {
    for message in outbox.iter_mut() {
        bytemuck::cast_slice_mut::<T, u8>(message).fill(black_box(1));
    }
}

/// Stands in for a caller's unpacking.
pub(crate) fn read_all<T: Element>(inbox: &Inbox<'_, T>) {
    for message in inbox.iter() {
        black_box(bytemuck::cast_slice::<T, u8>(message).iter().fold(0, |all, byte| all ^ byte));
    }
}
