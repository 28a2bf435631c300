//! The crate's integration tests, in one binary.

mod algorithms;
mod cases;
mod closed_forms;
mod common;
mod fft;
mod model;
mod pass;
mod regrid;
mod rings;
mod sizes;
mod transforms;
mod tuning;
