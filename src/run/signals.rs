//! The signals that ask a run to save its work and stop.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use commlayer::Comm;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::{Error, Result};

/// A second Ctrl-C ends the process at once, unless it comes this soon after the first. Launchers
/// and `timeout` may deliver one signal twice.
const ECHO: Duration = Duration::from_secs(1);

/// Signals belong to the process, which in-process ranks share.
static PROCESS: Mutex<Process> =
    Mutex::new(Process { is_watched: false, listeners: 0, request: None });

struct Process {
    /// Whether the thread that waits for signals has been started.
    is_watched: bool,
    listeners: usize,
    /// The first signal that the present listeners heard, and when it came.
    request: Option<(i32, Instant)>,
}

fn process() -> MutexGuard<'static, Process> {
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hear(signal: i32) {
    let mut process = process();
    let insists = signal == SIGINT
        && process.request.is_some_and(|(first, at)| first == SIGINT && at.elapsed() > ECHO);
    if process.listeners == 0 || insists {
        // This ends the process, as the signal would with no handler.
        let _ = emulate_default_handler(signal);
    }
    process.request.get_or_insert((signal, Instant::now()));
}

/// While one is alive, SIGUSR1, SIGTERM and SIGINT (Ctrl-C) do not end the process, but are noted.
#[derive(Debug)]
pub struct StopRequests(());

impl StopRequests {
    /// Starts to listen.
    pub fn listen() -> Result<Self> {
        let mut process = process();
        if !process.is_watched {
            let watch = |mut signals: Signals| {
                std::thread::Builder::new().spawn(move || signals.forever().for_each(hear))
            };
            Signals::new([SIGUSR1, SIGTERM, SIGINT])
                .and_then(watch)
                .map_err(|error| Error::Failed(format!("cannot handle signals: {error}")))?;
            process.is_watched = true;
        }
        process.listeners += 1;
        Ok(Self(()))
    }

    /// The number of the first signal that this process has had, if any.
    pub fn received(&self) -> Option<i32> {
        process().request.map(|(signal, _)| signal)
    }

    /// Collective. Whether any rank has had a signal.
    pub fn agreed(&self, comm: &Comm) -> Result<bool> {
        Ok(comm.reduce(u8::from(self.received().is_some()), u8::max)? > 0)
    }
}

impl Drop for StopRequests {
    fn drop(&mut self) {
        let mut process = process();
        process.listeners -= 1;
        if process.listeners == 0 {
            process.request = None;
        }
    }
}
