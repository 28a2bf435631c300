//! Ends the job when one rank has turned down a call that the others are waiting in.

use super::Comm;
use std::fmt::Display;

impl Comm {
    /// Returns `error`, with which a collective call turns down its arguments on this rank, before
    /// it has communicated. Not collective.
    ///
    /// If the other ranks turned the call down too, or this rank tries again, the program goes on.
    /// If not, they wait in that call, and this rank soon waits for them elsewhere. So should this
    /// rank be stuck for five seconds before its next control collective has completed, the job ends
    /// with the message of `error`. In-process ranks report it with their deadlock.
    #[cold]
    pub fn refuse<E: Display>(&self, error: E) -> E {
        let is_first = self.context.monitor.note_refusal(error.to_string());
        if is_first && self.is_mpi && self.size() > 1 {
            #[cfg(feature = "mpi")]
            watch(self.monitor());
        }
        error
    }
}

/// A blocked MPI call cannot be interrupted, so another thread watches it.
#[cfg(feature = "mpi")]
fn watch(monitor: crate::Monitor) {
    use std::io::Write;
    use std::time::{Duration, Instant};
    const STUCK: Duration = Duration::from_secs(5);
    const POLL: Duration = Duration::from_millis(100);

    // If no thread can be started, the caller still gets its error.
    _ = std::thread::Builder::new().name("refusal".into()).spawn(move || {
        let mut last = (None, Instant::now());
        while let Some(message) = monitor.refusal() {
            match monitor.waiting() {
                wait if wait != last.0 => last = (wait, Instant::now()),
                Some(wait) if last.1.elapsed() > STUCK => {
                    _ = writeln!(std::io::stderr(), "error: {wait}, after this error: {message}");
                    crate::backend::mpi::end_process();
                }
                _ => {}
            }
            std::thread::sleep(POLL);
        }
    });
}
