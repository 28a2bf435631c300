//! How an ocean is stepped and shared out.

use commlayer::{Error, Options, Result, Shape, SumAlgorithm};

use crate::{Boundary, Ghosts, Grid};

/// The largest block that is chosen by default, as `[columns, rows]`. The planes that a level needs
/// then stay in the second-level cache.
const LARGEST_BLOCK: [usize; 2] = [40, 24];

commlayer::choice! {
    /// The form of the conjugate-gradient iteration.
    #[derive(Default)]
    pub enum Solver ("solver") {
        /// A halo update and two global sums of one value.
        #[default]
        Cg = "cg",
        /// Chronopoulos and Gear's form: a halo update and one global sum of two values.
        SingleReduction = "single-reduction",
    }
}

commlayer::choice! {
    /// What becomes of the blocks that have no sea.
    #[derive(Default)]
    pub enum LandBlocks ("land-blocks") {
        /// They take no memory, time or messages.
        #[default]
        Skip = "skip",
        /// They are stepped on all levels, which shows what skipping them saves.
        Keep = "keep",
    }
}

/// The settings of a [`Pop`](super::Pop). Nothing here is collective.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The time step in seconds.
    pub dt: f64,
    /// The gravity in m/s².
    pub gravity: f64,
    /// The form of the iteration.
    pub solver: Solver,
    /// The algorithm of the solver's global sums.
    pub sum: SumAlgorithm,
    /// The residual to reach, relative to the right-hand side: from 1e-13 to 0.1.
    pub tolerance: f64,
    /// The most `[columns, rows]` of a block. By default that is 40x24, or less if the ranks would
    /// have too few blocks to share evenly.
    pub block: Option<[usize; 2]>,
    /// What becomes of the blocks that have no sea.
    pub land_blocks: LandBlocks,
    /// How halo updates and sums communicate. With [`Overlap::Compute`](commlayer::Overlap), the halo
    /// of the 3-D fields travels during the solve, and that of [`Solver::Cg`] during a sum.
    pub options: Options,
}

impl Settings {
    /// Steps of `dt` seconds on Earth, with plain conjugate gradients to 1e-10 and the MPI library's
    /// own sum.
    pub fn new(dt: f64) -> Self {
        Self {
            dt,
            gravity: 9.80616,
            solver: Solver::Cg,
            sum: SumAlgorithm::Allreduce,
            tolerance: 1e-10,
            block: None,
            land_blocks: LandBlocks::Skip,
            options: Options::default(),
        }
    }

    /// Refuses settings, or a grid, with which no ocean could run.
    pub fn check(&self, grid: Grid) -> Result<()> {
        grid.check_blocks(Shape::new(1, 1), Ghosts::default())?;
        let is_plain = |end| matches!(end, Boundary::Closed | Boundary::Periodic);
        let fault = if !is_plain(grid.south)
            || !(is_plain(grid.north) || grid.north == Boundary::Fold)
        {
            "an ocean ends in walls, is periodic, or has a `Boundary::Fold` in the north".into()
        } else if ![self.dt, self.gravity].iter().all(|value| value.is_finite() && *value > 0.0) {
            "the time step and the gravity must be above 0".into()
        } else if !(1e-13..=0.1).contains(&self.tolerance) {
            format!("the tolerance must be from 1e-13 to 0.1, not {:e}", self.tolerance)
        } else {
            return Ok(());
        };
        Err(Error::Invalid(fault))
    }

    /// The most `[columns, rows]` of a block, on a process grid of this `shape`.
    pub fn block_size(&self, grid: Grid, shape: Shape) -> [usize; 2] {
        let side = |cells: usize, ranks: usize, largest: usize| match ranks {
            0 | 1 => largest,
            _ => cells.div_ceil(2 * ranks).clamp(4, largest),
        };
        let [columns, rows] = LARGEST_BLOCK;
        self.block.unwrap_or([side(grid.nlon, shape.px, columns), side(grid.nlat, shape.py, rows)])
    }
}
