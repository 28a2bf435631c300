//! Writing to standard output and standard error, which a launcher may pass on.

use std::io::{self, Write};

use super::launcher;
use crate::error::{Error, Result};

/// Writes to standard output. A reader that has gone away, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    launcher::let_it_catch_up();
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error in one piece, so that a launcher does not cut it up.
pub fn tell(line: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
