//! What can go wrong in a model's run.

use serde::{Deserialize, Serialize};

/// Why a run could not start or go on. Collective calls return the same error on every rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or a file was refused. The message gives the cause and the way out.
    #[error("{0}")]
    Input(String),
    /// The model blew up or gave a wrong answer, or a file could not be written.
    #[error("{0}")]
    Failed(String),
    /// An error of the spectral transform.
    #[error(transparent)]
    Spectral(#[from] spectral::Error),
    /// An error of the communication layer or of a grid.
    #[error(transparent)]
    Comm(#[from] commlayer::Error),
}

/// The result of a call of this package.
pub type Result<T, E = Error> = std::result::Result<T, E>;
