//! Tests of the public API on several ranks.

mod advect;
mod collectives;
mod common;
mod dycore;
mod geometry;
mod halo;
mod halo_boxes;
#[cfg(feature = "mpi")]
mod mpi;
mod pop;
mod tuning;
