//! A spectral atmosphere in the shape of CCM/MP-2D.
//!
//! It has the dry primitive equations on sigma levels, semi-Lagrangian tracers, and an idealised
//! column radiation whose cost is balanced between day and night. `docs/ccm.md` has the scheme.
//!
//! ```
//! use halospec::commlayer::InProcess;
//! use halospec::models::ccm::{Case, Ccm, Parameters};
//! use halospec::run::Simulation;
//! use halospec::spectral::{Planet, Problem, Settings};
//!
//! let results = InProcess::new(2).run(|comm| -> halospec::Result<_> {
//!     let parameters = Parameters::new(Case::JwWave, 10, Planet::EARTH);
//!     let mut model = Ccm::new(&comm, Problem::new(10, 4)?, &Settings::default(), parameters)?;
//!     model.step()?;
//!     model.diagnostics()
//! })?;
//! assert!(results[0].as_ref().is_ok_and(|state| state.wind_max > 30.0));
//! # Ok::<(), halospec::Error>(())
//! ```

mod area;
mod cases;
mod columns;
mod diagnostics;
mod dynamics;
mod model;
mod moisture;
mod parameters;
mod radiation;
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod vertical;

pub use self::cases::Case;
pub use self::diagnostics::{Diagnostics, Fields};
pub use self::model::Ccm;
pub use self::parameters::{Balance, Parameters, Physics};
pub use self::radiation::ColumnRadiation;
