//! The serial Fourier transform.
//!
//! A *row* is one field in one block of latitudes. Each ring and its mirror image are the real and
//! the imaginary part of one complex FFT, and no ring's result depends on another's. A row of a
//! given *width* takes up two vectors for each unit of it, in one of two orders:
//!
//! - `lanes`: `[longitude][north or south][ring]`. All rings have one length, and go through the FFT
//!   together, one in each lane. The full Gaussian grid has this order.
//! - `lines`: `[ring][north or south][longitude]`. Each ring has an FFT of its own, whose points fill
//!   the lanes. Every other grid has this order.

mod cell_row;
mod cells;
mod half_butterfly;
mod lanes;
mod lines;
mod outer_pass;
mod points;
mod rows;

pub(crate) use cells::{CellAddresses, CellRows, CellRowsMut, Cells, CellsMut};
pub(crate) use half_butterfly::HalfButterfly;
pub(crate) use lanes::LaneRows;
pub(crate) use lines::LineRows;
pub(crate) use points::{gather_points, scatter_points};
pub(crate) use rows::{Row, Rows, Workspace};
