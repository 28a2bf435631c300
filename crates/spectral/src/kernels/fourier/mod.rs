//! The serial Fourier transform.
//!
//! A *row* is one field in one block of latitudes: for each longitude, a complex vector whose real
//! part is the northern values and whose imaginary part is their mirror images. Each lane is thus
//! one complex transform of two real rows, and no lane depends on another.

mod butterflies;
mod cells;
mod fft;
mod half_butterfly;
mod passes;
mod points;

pub(crate) use cells::{CellAddresses, CellRows, CellRowsMut, Cells, CellsMut};
pub(crate) use fft::Fft;
pub(crate) use half_butterfly::HalfButterfly;
pub(crate) use points::{gather_points, scatter_points};
