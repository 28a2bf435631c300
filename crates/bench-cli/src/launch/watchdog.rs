//! Ends a job whose exchange has stalled. A blocked MPI call cannot be polled, so a thread
//! watches what the rank is waiting for.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use commlayer::Comm;

use super::tell;
use crate::units::spell_duration;

const LONGEST_TICK: Duration = Duration::from_millis(250);

/// Watches this rank until the result is dropped.
pub fn watch(comm: &Comm, timeout: Duration) -> Sender<()> {
    let monitor = comm.monitor();
    let tick = (timeout / 8).clamp(Duration::from_micros(100), LONGEST_TICK);
    // Later ranks wait a little longer, so that one message stands for the job.
    let patience =
        timeout + LONGEST_TICK * 2 * comm.rank().min(8) as u32 * u32::from(comm.is_mpi());
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        // Ticks are counted, not the clock: a job that was suspended has not stalled.
        let (mut last, mut stalled) = (None, Duration::ZERO);
        while dropped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
            let wait = monitor.waiting();
            stalled = if wait == last { stalled + tick } else { Duration::ZERO };
            if let Some(wait) = wait.as_ref().filter(|_| stalled >= patience) {
                give_up(&wait.to_string(), timeout);
            }
            last = wait;
        }
    });
    alive
}

fn give_up(wait: &str, timeout: Duration) -> ! {
    static FIRST: Mutex<()> = Mutex::new(());
    let _first = FIRST.lock();
    tell(&format!(
        "error: stalled for {}: {wait}; check that rank and its link, or raise --timeout",
        spell_duration(timeout.as_secs_f64())
    ));
    super::launcher::end_if_it_lingers();
    // The usual exit would wait for the main thread, if that is stalled in its own.
    signal_hook::low_level::exit(1)
}
