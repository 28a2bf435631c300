//! The one error type.

use serde::{Deserialize, Serialize};

/// What every fallible call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Planning gives every rank the same error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument makes no sense, or a call came out of turn.
    #[error("{0}")]
    Invalid(String),
    /// The request is valid, but this MPI library, launch or machine does not support it. The
    /// message says how to enable it.
    #[error("{0}")]
    Unavailable(String),
    /// The ranks disagree about something that must be the same on all of them.
    #[error("{0}")]
    Mismatch(String),
    /// The MPI library reported a failure, or in-process ranks broke one of MPI's rules.
    #[error("{0}")]
    Mpi(String),
    /// A file could not be opened, read or written.
    #[error("{0}")]
    Io(String),
    /// No in-process rank can go on. Says who waits for whom.
    #[error("deadlock: {0}")]
    Deadlock(String),
    /// A rank panicked or aborted, or a test ran out of time.
    #[error("{0}")]
    Aborted(String),
    /// MPI was finalized before the call.
    #[error(
        "MPI has been finalized; keep the universe alive while communicators and plans are used"
    )]
    Finalized,
}
