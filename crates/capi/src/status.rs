//! Turns errors and panics into a status and a text.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use commlayer::{Error, Result};

/// The call succeeded.
pub const HALOSPEC_OK: c_int = 0;
/// An argument makes no sense, a handle is not alive, or a call came out of turn.
pub const HALOSPEC_INVALID: c_int = 1;
/// The request is sound, but this MPI library, launch or machine cannot serve it.
pub const HALOSPEC_UNAVAILABLE: c_int = 2;
/// The ranks disagree about an argument that must be the same on all of them.
pub const HALOSPEC_MISMATCH: c_int = 3;
/// The MPI library reported a failure.
pub const HALOSPEC_MPI: c_int = 4;
/// A file could not be read or written.
pub const HALOSPEC_IO: c_int = 5;
/// MPI was finalized before the call.
pub const HALOSPEC_FINALIZED: c_int = 6;
/// The library has a fault. Abort the job, since other ranks may be waiting.
pub const HALOSPEC_INTERNAL: c_int = 7;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's latest failed call, and the way out. The text is valid until another
/// call fails.
#[unsafe(no_mangle)]
pub extern "C" fn halospec_last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function.
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> c_int {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| panic::set_hook(Box::new(|_| ())));
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => HALOSPEC_OK,
        Ok(Err(error)) => fail(status_of(&error), &error.to_string()),
        Err(cause) => {
            let text = cause.downcast_ref::<String>().map(String::as_str);
            let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or_default();
            fail(HALOSPEC_INTERNAL, &format!("a fault in halospec: {text}"))
        }
    }
}

fn status_of(error: &Error) -> c_int {
    match error {
        Error::Invalid(_) => HALOSPEC_INVALID,
        Error::Unavailable(_) => HALOSPEC_UNAVAILABLE,
        Error::Mismatch(_) => HALOSPEC_MISMATCH,
        Error::Mpi(_) => HALOSPEC_MPI,
        Error::Io(_) => HALOSPEC_IO,
        Error::Finalized => HALOSPEC_FINALIZED,
        _ => HALOSPEC_INTERNAL,
    }
}

fn fail(status: c_int, text: &str) -> c_int {
    _ = LAST_ERROR.try_with(|last| last.replace(CString::new(text).unwrap_or_default()));
    status
}

pub(crate) fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(cause.into()))
}

/// An error of `spectral`, as one of `commlayer`.
pub(crate) fn flatten(error: spectral::Error) -> Error {
    match error {
        spectral::Error::Comm(error) => error,
        spectral::Error::Unsupported(cause) => Error::Unavailable(cause),
        other => Error::Invalid(other.to_string()),
    }
}
