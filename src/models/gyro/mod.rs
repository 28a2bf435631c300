//! GYRO's arrays and redistributions: the electrostatic gyrokinetic equation for ions in a flux
//! tube, with adiabatic electrons. `docs/gyro.md` gives the equations.
//!
//! ```
//! use halospec::commlayer::{Comm, Mapping, Options, ProcessGrid, Shape, TransposeAlgorithm};
//! use halospec::models::gyro::{Case, Gyro, Parameters, Size};
//! use halospec::run::Simulation;
//!
//! let ranks = ProcessGrid::new(&Comm::solo(), Shape::new(1, 1), Mapping::Row)?;
//! let parameters = Parameters::new(Case::Turbulence, Size::new([4, 12, 4, 4, 8]));
//! let mut model = Gyro::new(&ranks, &parameters, TransposeAlgorithm::Srtrans, Options::default())?;
//! model.step()?;
//! assert!(model.transport()?.free_energy > 0.0);
//! # Ok::<(), halospec::Error>(())
//! ```

mod bracket;
mod collisions;
mod diagnostics;
mod field;
mod grid;
mod layouts;
mod linear;
mod model;
mod nonlinear;
mod parameters;
mod simulation;
mod size;
#[cfg(test)]
mod tests;

pub use diagnostics::{Eigenmode, Transport};
pub use model::Gyro;
pub use parameters::{Case, Parameters};
pub use size::{Benchmark, Size};
