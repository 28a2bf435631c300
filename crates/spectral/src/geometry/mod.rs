//! Grids and problems. Nothing here knows of ranks or of vector instructions.

mod gauss;
mod latitudes;
mod problem;
mod rings;

pub(crate) use gauss::Node;
pub use latitudes::Latitudes;
pub use problem::Problem;
pub(crate) use problem::is_smooth;
pub(crate) use rings::Quadrature;
pub use rings::{Cutoff, Ring, Rings};
