#![doc = include_str!("../README.md")]

pub mod advect;
pub mod benchmarks;
pub mod dycore;
mod grid;
mod halo;
pub mod pop;
mod transport;
mod tuning;

pub use commlayer::{self, Error, Result};
pub use grid::blocks::{Block, Blocks};
pub use grid::boxes::{Boxes, Levels};
pub use grid::decomposition::Decomposition;
pub use grid::field::{Field, FieldMut, Value};
pub use grid::file::{ByteOrder, FieldReader, FieldWriter};
pub use grid::ghosts::Ghosts;
pub use grid::mosaic::{Contact, Edge, Mosaic};
pub use grid::position::Position;
pub use grid::reduce::Points;
pub use grid::{Boundary, Grid, Region};
pub use halo::{Halo, HaloBuilder};
pub use ndarray;
pub use tuning::TunedBlocks;
