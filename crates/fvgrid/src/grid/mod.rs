//! Grids, their division among ranks, and what can be done with a whole divided field.

pub(crate) mod blocks;
pub(crate) mod boxes;
pub(crate) mod decomposition;
pub(crate) mod domain;
pub(crate) mod field;
pub(crate) mod file;
mod gather;
pub(crate) mod ghosts;
pub(crate) mod mosaic;
pub(crate) mod position;
pub(crate) mod reduce;
mod seams;
mod shape;
pub(crate) mod threading;

pub use shape::{Boundary, Grid, Region};
