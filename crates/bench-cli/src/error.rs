//! What can go wrong, sorted by what the program does about it.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// A message that names the setting, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// Bad input: nothing runs.
    #[error("{0}")]
    Input(String),
    /// This combination cannot run here: its row is skipped and the sweep goes on.
    #[error("{0}")]
    Skip(String),
    /// A wrong answer, a blow-up or a failed write: its row fails and the sweep goes on.
    #[error("{0}")]
    Failed(String),
    /// Communication is broken, so the ranks cannot even agree on the error: the job ends.
    #[error("{0}")]
    Fatal(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    pub fn skip(message: impl Display) -> Self {
        Self::Skip(message.to_string())
    }

    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) | Self::Skip(_) => 2,
            Self::Failed(_) | Self::Fatal(_) => 1,
        }
    }
}

impl From<commlayer::Error> for Error {
    fn from(error: commlayer::Error) -> Self {
        use commlayer::Error::{Invalid, Io, Mismatch, Unavailable};
        match error {
            Invalid(_) | Unavailable(_) => Self::skip(error),
            Mismatch(_) | Io(_) => Self::failed(error),
            _ => Self::Fatal(error.to_string()),
        }
    }
}

impl From<spectral::Error> for Error {
    fn from(error: spectral::Error) -> Self {
        match error {
            spectral::Error::Comm(error) => error.into(),
            spectral::Error::Invalid(_) => Self::input(error),
            spectral::Error::Unsupported(_) => Self::skip(error),
            _ => Self::failed(error),
        }
    }
}

impl From<halospec::Error> for Error {
    fn from(error: halospec::Error) -> Self {
        match error {
            halospec::Error::Comm(error) => error.into(),
            halospec::Error::Spectral(error) => error.into(),
            halospec::Error::Input(_) => Self::input(error),
            _ => Self::failed(error),
        }
    }
}

/// Collective: gives every rank the error of any rank. A fatal error is returned at once.
pub fn agree<T>(comm: &commlayer::Comm, result: Result<T>) -> Result<T> {
    match result {
        Err(Error::Fatal(_)) => result,
        _ => comm.agree(result),
    }
}
