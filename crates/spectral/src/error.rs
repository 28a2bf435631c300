//! What can go wrong.

use serde::{Deserialize, Serialize};

/// An error of this crate. Collective calls return the same one on every rank.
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

/// Collective: returns any rank's error on all ranks, and costs one small reduction otherwise.
pub(crate) fn agree(comm: &commlayer::Comm, local: Result<()>) -> Result<()> {
    if comm.size() == 1 {
        return local;
    }
    // This is where a rank with less work waits for the others.
    let _span = comm.profiler().span("wait");
    if comm.reduce(u8::from(local.is_err()), u8::max)? > 0 {
        return comm.agree(local);
    }
    local
}
