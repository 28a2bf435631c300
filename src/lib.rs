//! The three halospec libraries under one name, and what joins them.

pub mod io;
#[cfg(test)]
mod testing;

pub mod models;

pub use {commlayer, fvgrid, spectral};
