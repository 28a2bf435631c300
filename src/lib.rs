//! The three halospec libraries under one name, and what joins them.
//!
//! - [`io`] reads and writes model data: NetCDF, checkpoints and maps.
//! - [`run`] gives any model that implements [`run::Simulation`] its output and restarts.
//! - [`models`] holds the built-in models, which implement that same trait.

mod error;
pub mod io;
pub mod models;
pub mod run;
#[cfg(test)]
mod testing;

pub use error::{Error, Result};
pub use {commlayer, fvgrid, spectral};

#[cfg(doctest)]
mod manual;
