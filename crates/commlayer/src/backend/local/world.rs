//! How in-process ranks wait, and how they notice a deadlock.

use crate::{Error, Monitor, Result};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

/// Polls before a rank with a core of its own goes to sleep; some hundred microseconds.
const SPINS: usize = 10_000;
/// A sleeper looks again this often, to look for deadlock and in case it missed its wake-up.
const NAP: Duration = Duration::from_millis(2);

#[repr(align(128))]
struct Rank {
    monitor: Monitor,
    thread: OnceLock<Thread>,
    sleeping: AtomicBool,
    /// The state of its generator of delays.
    random: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    /// It found that it must wait, when [`Sleepers::changes`] had this value.
    Stuck(u64),
    Gone,
}

struct Sleepers {
    /// How often a rank has stopped running. Only a running rank can free another.
    changes: u64,
    statuses: Vec<Status>,
}

/// All the in-process ranks of one run.
pub(crate) struct World {
    ranks: Vec<Rank>,
    sleepers: Mutex<Sleepers>,
    failure: OnceLock<Error>,
    strict: bool,
    spins: usize,
}

impl World {
    pub fn new(size: usize, seed: Option<u64>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed.unwrap_or(0));
        let rank = |rank| Rank {
            monitor: Monitor::new(rank),
            thread: OnceLock::new(),
            sleeping: AtomicBool::new(false),
            random: AtomicU64::new(random.u64(..)),
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self {
            ranks: (0..size).map(rank).collect(),
            sleepers: Mutex::new(Sleepers { changes: 0, statuses: vec![Status::Running; size] }),
            failure: OnceLock::new(),
            strict: seed.is_some(),
            spins: if size <= cores && seed.is_none() { SPINS } else { 0 },
        }
    }

    /// Makes the calling thread `rank`.
    pub fn enter(&self, rank: usize) -> Monitor {
        self.ranks[rank].thread.get_or_init(thread::current);
        self.ranks[rank].monitor.clone()
    }

    pub fn leave(&self, rank: usize) {
        let mut sleepers = self.sleepers();
        sleepers.changes += 1;
        sleepers.statuses[rank] = Status::Gone;
    }

    /// Ends the run, unless it has failed already. Returns the first failure.
    pub fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }

    /// In strict mode, sometimes holds `rank` back.
    pub fn delay_randomly(&self, rank: usize) {
        if !self.strict {
            return;
        }
        let state = &self.ranks[rank].random;
        let mut random = fastrand::Rng::with_seed(state.load(Relaxed));
        if random.u8(..24) == 0 {
            thread::sleep(Duration::from_micros(random.u64(1..50)));
        }
        state.store(random.get_seed(), Relaxed);
    }

    pub fn wake(&self, rank: usize) {
        let Rank { sleeping, thread, .. } = &self.ranks[rank];
        if self.spins == 0 {
            // Orders the caller's store before this load. Spinning ranks are better off without:
            // they seldom sleep, and a nap covers the rare miss.
            std::sync::atomic::fence(SeqCst);
        }
        if let Some(thread) = thread.get().filter(|_| sleeping.load(Relaxed)) {
            thread.unpark();
        }
    }

    pub fn wait_until(&self, rank: usize, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        for _ in 0..=self.spins {
            if ready()? {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.ranks[rank].sleeping.store(true, Relaxed);
        std::sync::atomic::fence(SeqCst);
        let outcome = self.sleep_until(rank, ready);
        self.ranks[rank].sleeping.store(false, Relaxed);
        outcome
    }

    fn sleep_until(&self, rank: usize, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        loop {
            let mut sleepers = self.sleepers();
            let was = std::mem::replace(&mut sleepers.statuses[rank], Status::Running);
            if ready()? {
                return Ok(());
            }
            self.check()?;
            sleepers.changes += u64::from(was == Status::Running);
            let stuck = Status::Stuck(sleepers.changes);
            sleepers.statuses[rank] = stuck;
            if sleepers.statuses.iter().all(|&status| status == stuck || status == Status::Gone) {
                return Err(self.fail(Error::Deadlock(self.who_waits_for_whom())));
            }
            drop(sleepers);
            thread::park_timeout(NAP * self.ranks.len().div_ceil(8) as u32);
        }
    }

    fn who_waits_for_whom(&self) -> String {
        let states = self.ranks.iter().enumerate().map(|(rank, Rank { monitor, .. })| {
            let returned = || format!("rank {rank} has returned");
            let state = monitor.waiting().map_or_else(returned, |wait| wait.to_string());
            match monitor.refusal() {
                Some(message) => format!("{state}, after this error: {message}"),
                None => state,
            }
        });
        states.collect::<Vec<_>>().join("; ")
    }

    fn sleepers(&self) -> MutexGuard<'_, Sleepers> {
        self.sleepers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
