//! What all the trials of a run share: the clock, the threads, the replicas' ranks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Instant;

use commlayer::measure::Stopwatch;
use commlayer::{Caches, Comm, Threads};
use halospec::run::StopRequests;
use rustix::process::Signal;

use super::Trace;
use crate::error::{Result, agree};
use crate::launch::Session;
use crate::workloads::Context;

pub struct Bench<'a> {
    pub session: &'a Session,
    pub trace: Option<RefCell<Trace>>,
    /// Whether the run takes up a sweep that was cut short.
    pub resumes: bool,
    /// Whether models replace their old files with no backup.
    pub overwrites: bool,
    /// Whether a signal stops each trial at its next pause. If not, the caller looks for signals.
    pub stops_trials: bool,
    pub(super) signals: StopRequests,
    pub clock: Box<dyn Fn() -> f64>,
    /// Reads how long this rank was kept from running. Tests replace it, as they do the clock.
    pub waited: fn(&Stopwatch) -> f64,
    seed: u64,
    /// In the same state on every rank.
    rng: RefCell<fastrand::Rng>,
    /// By replicas and threads, so that jobs share their thread pools.
    comms: RefCell<HashMap<(usize, usize), Comm>>,
    evictor: RefCell<Vec<u64>>,
}

impl<'a> Bench<'a> {
    /// Collective: the ranks' clocks start together.
    pub fn new(session: &'a Session, seed: u64) -> Result<Self> {
        session.comm.barrier()?;
        let start = Instant::now();
        Ok(Self {
            session,
            trace: None,
            resumes: false,
            overwrites: false,
            stops_trials: true,
            signals: session.comm.agree(StopRequests::listen())?,
            clock: Box::new(move || start.elapsed().as_secs_f64()),
            waited: Stopwatch::waited,
            seed,
            rng: RefCell::new(fastrand::Rng::with_seed(seed)),
            comms: RefCell::default(),
            evictor: RefCell::default(),
        })
    }

    /// Collective: the seconds since the start, the same on every rank.
    pub fn elapsed(&self) -> Result<f64> {
        Ok(self.session.comm.reduce((self.clock)(), f64::max)?)
    }

    /// Collective: the number of a signal that has asked any rank to stop.
    pub fn signal(&self) -> Result<Option<i32>> {
        let own = self.signals.received().unwrap_or(0);
        Ok(Some(self.session.comm.reduce(own, i32::max)?).filter(|&signal| signal > 0))
    }

    /// Collective: the exit status that a shell gives for the signal that has stopped the run.
    /// SIGUSR1 has none, because it asks for a planned stop.
    pub fn interruption(&self) -> Result<Option<u8>> {
        let unplanned = self.signal()?.filter(|&signal| signal != Signal::USR1.as_raw());
        Ok(unplanned.map(|signal| 128 + signal as u8))
    }

    /// The numbers below `count` in a new order, the same on every rank.
    pub fn shuffled(&self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        self.rng.borrow_mut().shuffle(&mut order);
        order
    }

    /// Collective: this rank's replica, with its threads.
    pub(super) fn context(&self, replicas: usize, threads: usize) -> Result<Context> {
        let world = &self.session.comm;
        let known = self.comms.borrow().get(&(replicas, threads)).cloned();
        let comm = match known {
            Some(comm) => comm,
            None => {
                let comm = match replicas {
                    1 => world.clone(),
                    _ => world.split(world.rank() / (world.size() / replicas), world.rank())?,
                };
                let pool = if threads == 1 { Ok(Threads::serial()) } else { Threads::new(threads) };
                let pool = agree(world, pool.map_err(Into::into))?;
                agree(world, comm.with_threads(pool).map_err(Into::into))?
            }
        };
        self.comms.borrow_mut().insert((replicas, threads), comm.clone());
        Ok(Context {
            comm,
            seed: self.seed,
            resumes: self.resumes,
            overwrites: self.overwrites,
            progress: self.session.progress.clone(),
        })
    }

    /// The bytes that a rank sweeps to flush its caches: twice the largest.
    pub fn flush_bytes() -> u64 {
        2 * (Caches::shared_by(1, 1).last as u64).min(256 << 20)
    }

    /// Pushes everything else out of the caches of this rank's threads.
    pub(super) fn flush_caches(&self, threads: &Threads) {
        let mut evictor = self.evictor.borrow_mut();
        if evictor.is_empty() {
            evictor.resize(Self::flush_bytes() as usize / 8, 0);
        }
        threads.for_each(evictor.chunks_mut(1 << 17), |chunk| {
            // Read and written, since a plain fill may bypass the caches.
            chunk.iter_mut().step_by(8).for_each(|word| *word = word.wrapping_add(1));
            std::hint::black_box(chunk);
        });
    }
}
