//! Taking one sample: how long it is, and whether another process got in its way.

use crate::{Comm, Result};
use std::ops::AddAssign;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A sample is disturbed if a thread waited for a core during more than this share of it.
const DISTURBED_SHARE: f64 = 0.05;
/// A node is busy if threads waited for a core during more than this share of many samples.
pub const BUSY_SHARE: f64 = 0.15;

/// One timing of an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The time of one operation on the slowest rank.
    pub seconds: f64,
    /// Whether a thread was kept from running; see [`Lap::is_disturbed`].
    pub disturbed: bool,
}

/// A stretch of time, or the sum of several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lap {
    /// Its length.
    pub seconds: f64,
    /// The longest that any thread was ready to run in it and did not. This is NaN where the
    /// operating system does not tell; Linux does.
    pub waited: f64,
}

impl Lap {
    /// A lap in which a thread `waited`, at most for the whole of it.
    pub fn new(seconds: f64, waited: f64) -> Self {
        Self { seconds, waited: if waited > seconds { seconds } else { waited } }
    }

    /// The share of it, from 0 to 1, in which a thread waited for a core.
    pub fn disturbed_share(self) -> f64 {
        self.waited / self.seconds.max(f64::MIN_POSITIVE)
    }

    /// Whether that share is above 5%, so that the lap must not decide a ranking.
    pub fn is_disturbed(self) -> bool {
        self.disturbed_share() > DISTURBED_SHARE
    }
}

impl AddAssign for Lap {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.waited += other.waited;
    }
}

/// Tells how long the threads that a rank computes with are kept from running.
///
/// It reads the kernel's count of each thread's time in the run queue. Other threads of the process,
/// such as MPI's own, are not watched.
#[derive(Debug)]
pub struct Stopwatch {
    comm: Comm,
    /// The file of each thread's count. A worker adds its own as soon as it is free.
    counters: Arc<Mutex<Vec<std::path::PathBuf>>>,
    /// The counts at the start of the lap.
    marks: Vec<f64>,
}

impl Stopwatch {
    /// Watches the calling thread and the [threads](Comm::threads) of `comm`. Not collective.
    pub fn new(comm: &Comm) -> Self {
        let counters = Arc::<Mutex<Vec<_>>>::default();
        let list = counters.clone();
        let enrol = move || {
            let thread = std::fs::canonicalize("/proc/thread-self");
            let mut list = list.lock().unwrap_or_else(PoisonError::into_inner);
            list.extend(thread.map(|folder| folder.join("schedstat")));
        };
        enrol();
        comm.threads().tell_workers(enrol);
        Self { comm: comm.clone(), counters, marks: Vec::new() }
    }

    /// Collective. Starts a lap on all ranks together.
    pub fn start(&mut self) -> Result<()> {
        // The lap must include the last barrier, because the other ranks' clocks run while one
        // rank is kept from leaving it. The first barrier makes that one short.
        self.comm.barrier()?;
        self.marks = self.counts();
        self.comm.barrier()
    }

    /// This rank's [`Lap::waited`] since [`Self::start`]. Not collective.
    pub fn waited(&self) -> f64 {
        let waits = self.counts().into_iter().zip(&self.marks).map(|(now, mark)| now - mark);
        waits.fold(f64::NAN, f64::max)
    }

    /// Collective. Times `work` on all ranks, and returns the slowest rank's time and the longest
    /// wait. An error of `work` on any rank is returned on all.
    pub fn time(&mut self, work: impl FnOnce() -> Result<()>) -> Result<Lap> {
        self.start()?;
        let begun = Instant::now();
        let outcome = work();
        let own = [begun.elapsed().as_secs_f64(), self.waited()];
        // The other ranks may still be waiting for this one inside their `work`.
        self.comm.agree(outcome.map_err(|error| self.comm.refuse(error)))?;
        let [seconds, waited] = self.comm.reduce(own, |a, b| [a[0].max(b[0]), a[1].max(b[1])])?;
        Ok(Lap::new(seconds, waited))
    }

    fn counts(&self) -> Vec<f64> {
        let count = |path| {
            let nanoseconds: u64 =
                std::fs::read_to_string(path).ok()?.split(' ').nth(1)?.parse().ok()?;
            Some(nanoseconds as f64 * 1e-9)
        };
        let counters = self.counters.lock().unwrap_or_else(PoisonError::into_inner);
        counters.iter().map(|path| count(path).unwrap_or(f64::NAN)).collect()
    }
}

/// Collective. Keeps every rank's core occupied for `length`, and returns the share of that time in
/// which a rank was kept from running. Above [`BUSY_SHARE`], a node is busy.
pub fn load_probe(comm: &Comm, length: Duration) -> Result<f64> {
    let lap = Stopwatch::new(comm).time(|| {
        let begun = Instant::now();
        while begun.elapsed() < length {}
        Ok(())
    })?;
    Ok(lap.disturbed_share())
}

/// How many operations make a sample of a given length, and what must come before a sample.
///
/// Every sample corrects the count. So an interruption during the warm-up cannot leave one candidate
/// with shorter samples than its rivals, which would escape the next interruption more often.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    seconds: f64,
    operations: u64,
    limits: [u64; 2],
}

impl Calibration {
    /// Ends the growth of the count if operations take no time at all.
    const MOST_OPERATIONS: u64 = 1 << 30;
    /// Only an operation that takes less than this many seconds depends on where its memory lies.
    const SHORT_OPERATION: f64 = 50e-6;
    /// A set-up that takes longer than this many seconds is never repeated.
    const CHEAP_SET_UP: f64 = 0.05;
    const SAMPLES_PER_SET_UP: usize = 5;
    /// Refilling the caches adds little to an operation that takes longer than this many seconds.
    const LONG_OPERATION: f64 = 0.02;

    /// For samples of at least `seconds`. The count starts at one operation.
    pub fn new(seconds: f64) -> Self {
        Self { seconds, operations: 1, limits: [1, Self::MOST_OPERATIONS] }
    }

    /// Keeps the count from `fewest` to `most`, however long that makes a sample.
    #[must_use]
    pub fn within(self, fewest: u64, most: u64) -> Self {
        Self { operations: fewest, limits: [fewest, most.max(fewest)], ..self }
    }

    /// The operations of the next sample.
    pub fn operations(&self) -> u64 {
        self.operations
    }

    /// The untimed operations to do before a sample, which bring back into the caches what other
    /// trials pushed out. `pace` is the seconds of one operation. A long operation needs none.
    pub fn lead_in(&self, pace: f64) -> u64 {
        if pace <= Self::LONG_OPERATION { self.operations.div_ceil(4) } else { 0 }
    }

    /// Whether a trial that has given so many `samples` is to be set up anew before its next one.
    /// `pace` and `set_up` are the seconds of one operation and of the set-up.
    ///
    /// Where a trial's few cache lines happen to lie moves a short operation by up to a tenth. So a
    /// short operation is set up anew for every sample if that takes less time than a sample, and
    /// for every fifth sample if the set-up is still cheap.
    pub fn is_renewal_due(&self, samples: usize, pace: f64, set_up: f64) -> bool {
        let period = if set_up < self.seconds { 1 } else { Self::SAMPLES_PER_SET_UP };
        let is_worthwhile = pace < Self::SHORT_OPERATION && set_up < Self::CHEAP_SET_UP;
        is_worthwhile && samples > 0 && samples.is_multiple_of(period)
    }

    /// Takes note of a `lap` of [`Self::operations`], and tells whether it was long enough to keep.
    pub fn accepts(&mut self, lap: Lap) -> bool {
        let [fewest, most] = self.limits;
        let is_short = lap.seconds < self.seconds && self.operations < most;
        // A disturbed lap says little about the operations, unless it is too long to afford.
        let is_long = lap.seconds > self.seconds * if lap.is_disturbed() { 20.0 } else { 2.0 };
        if is_short || is_long {
            let factor = (1.25 * self.seconds / lap.seconds).min(10.0);
            let operations = (self.operations as f64 * factor).ceil() as u64;
            self.operations = operations.clamp(fewest, most);
        }
        !is_short
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn undisturbed_samples_are_equally_long_however_the_warm_up_went() {
        let mut random = fastrand::Rng::with_seed(1);
        for disturbed_at_first in [0, 2, 10] {
            let (mut calibration, mut kept) = (Calibration::new(2e-3), 0);
            for turn in 0..200 {
                let is_hit = turn < disturbed_at_first || random.f64() < 0.3;
                let waited = if is_hit { 3e-3 + 0.1 * random.f64().powi(8) } else { 0.0 };
                let lap = Lap::new(calibration.operations() as f64 * 1e-6 + waited, waited);
                if calibration.accepts(lap) && !lap.is_disturbed() {
                    assert!((2e-3..2.6e-3).contains(&lap.seconds), "{lap:?}");
                    kept += 1;
                }
            }
            assert!(kept > 90, "{kept}");
        }
    }

    #[test]
    fn only_short_operations_are_renewed_and_led_in() {
        let calibration = Calibration::new(2e-3).within(9, 9);
        let due = |pace, set_up| {
            Vec::from_iter((0..=10).filter(|&done| calibration.is_renewal_due(done, pace, set_up)))
        };
        assert_eq!(due(1e-6, 1e-3), Vec::from_iter(1..=10));
        assert_eq!(due(1e-6, 1e-2), [5, 10]);
        assert!(due(1e-6, 0.1).is_empty() && due(1e-4, 1e-3).is_empty());
        assert_eq!([1e-6, 0.1].map(|pace| calibration.lead_in(pace)), [3, 0]);
    }

    #[test]
    fn an_operation_that_takes_no_time_ends_its_calibration() {
        let mut calibration = Calibration::new(1.0);
        assert!((0..20).any(|_| calibration.accepts(Lap::default())));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn ranks_that_outnumber_the_cores_are_seen_to_wait_and_a_sleeper_is_not() {
        let ranks = 4 * std::thread::available_parallelism().unwrap().get().min(256);
        let probe = |comm| load_probe(&comm, Duration::from_millis(50));
        let shares = crate::InProcess::new(ranks).try_run(probe).unwrap();
        assert!(shares.iter().all(|&share| share == shares[0]));
        assert!((BUSY_SHARE..=1.0).contains(&shares[0]), "{shares:?}");

        let comm = Comm::solo().with_threads(crate::Threads::serial()).unwrap();
        let sleep = || {
            std::thread::sleep(Duration::from_millis(100));
            Ok(())
        };
        // On a busy machine the sleeper waits too, but that adds to the time of the whole call.
        let begun = Instant::now();
        let lap = Stopwatch::new(&comm).time(sleep).unwrap();
        assert!(lap.waited < begun.elapsed().as_secs_f64() - 0.09, "{lap:?}");
    }

    #[test]
    fn every_rank_gets_the_lap_of_the_slowest() {
        let laps = crate::InProcess::new(3).try_run(|comm| {
            Stopwatch::new(&comm).time(|| {
                std::thread::sleep(Duration::from_millis(if comm.rank() == 1 { 40 } else { 0 }));
                Ok(())
            })
        });
        assert!(laps.unwrap().iter().all(|lap| lap.seconds >= 0.04));
    }
}
