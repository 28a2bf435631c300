//! What can go wrong.

use serde::{Deserialize, Serialize};

/// An error of this crate. A collective call returns the same one on every rank, except for an
/// array of the wrong shape, which is an error on the ranks that passed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bad argument.
    #[error("{0}")]
    Invalid(String),
    /// The algorithms cannot run this problem on this process grid.
    #[error("{0}")]
    Unsupported(String),
    /// The model's state grew without bound.
    #[error("the model blew up at step {step}; use a smaller dt")]
    BlewUp {
        /// The first step whose result was unphysical, counted from 1.
        step: u64,
    },
    /// Communication failed.
    #[error(transparent)]
    Comm(#[from] commlayer::Error),
}

/// The result of a call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The one policy for the arguments of a collective call. Each rank checks its own, without
/// communicating, so a correct call pays nothing. See [`commlayer::Comm::refuse`].
#[inline]
pub(crate) fn accept<T>(comm: &commlayer::Comm, checked: Result<T>) -> Result<T> {
    checked.map_err(|error| comm.refuse(error))
}
