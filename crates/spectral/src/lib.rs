#![doc = include_str!("../README.md")]

mod error;
pub mod fft;
mod geometry;
mod kernels;
mod parallel;
mod planet;
pub mod regrid;
mod shallow_water;
mod transform;
mod tuning;

pub use commlayer::simd::{Precision, Real, Simd};
pub use error::{Error, Result};
pub use geometry::{Cutoff, Latitudes, Problem, Ring, Rings};
pub use parallel::{Algorithm, FftAlgorithm, Layout, LegendreAlgorithm, Settings};
pub use planet::Planet;
pub use shallow_water::{
    Diagnostics, ErrorNorms, Fields, LevelState, Model, Parameters, Point, Prognostic, cases,
};
pub use transform::{
    Blocks, Convention, Helmholtz, Normalization, PassCost, PassFields, Resolved, Transform, pass,
};
pub use tuning::Rounding;
pub use {commlayer, ndarray, num_complex};

/// A spectral coefficient in double precision. One in single is a [`num_complex::Complex32`].
pub type Complex = num_complex::Complex<f64>;

/// The Earth's radius in m.
pub const EARTH_RADIUS: f64 = 6.37122e6;
/// The Earth's angular velocity in 1/s.
pub const EARTH_ROTATION: f64 = 7.292e-5;
/// The acceleration of gravity in m/s^2.
pub const GRAVITY: f64 = 9.80616;
