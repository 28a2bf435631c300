//! The crate's integration tests, in one binary.

mod algorithms;
mod cases;
mod common;
mod model;
mod pass;
mod regrid;
mod sizes;
mod transforms;
