//! Ends the job when one rank has turned down a call that the others are waiting in.

use super::Comm;
use std::fmt::Display;

impl Comm {
    /// Notes that a collective call rejects its arguments on this rank before it has communicated,
    /// and returns `error`. Not collective.
    ///
    /// If the other ranks rejected the call too, or if this rank repeats the call correctly, the
    /// program continues. Otherwise the other ranks wait in that call, and this rank soon waits for
    /// them somewhere else. To end that deadlock, the job stops with the message of `error` if this
    /// rank is blocked for five seconds before its next control collective completes. In-process
    /// ranks include the message in their deadlock report.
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
