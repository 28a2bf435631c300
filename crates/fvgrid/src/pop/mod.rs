//! A stand-in for the Parallel Ocean Program (POP): its pattern of communication, not its physics.
//!
//! A step has POP's two phases. The *baroclinic* one is an explicit 3-D stencil with one halo
//! update. The *barotropic* one solves a 2-D system with a 9-point operator by preconditioned
//! conjugate gradients, and is bound by the latency of halo updates and global sums. Its right-hand
//! side is made so that the solution is the vertical mean of the 3-D field, which is known in
//! closed form. The result has the same bits for any ranks, threads, transport, sum algorithm and
//! vector width.
//!
//! ```
//! use fvgrid::commlayer::{Comm, Mapping, ProcessGrid, Shape};
//! use fvgrid::pop::{Pop, Settings};
//!
//! let processes = ProcessGrid::new(&Comm::solo(), Shape::new(1, 1), Mapping::Row)?;
//! let mut pop = Pop::new(&processes, Settings::new(40, 48, 5))?;
//! pop.step()?;
//! assert!(pop.diagnostics()?.correct);
//! # Ok::<(), fvgrid::Error>(())
//! ```

mod baroclinic;
mod barotropic;
mod exact_dot;
mod operator;
mod row_loop;

use std::fmt;
use std::time::Instant;

use commlayer::{Error, Options, ProcessGrid, Report, Result, Shape, SumAlgorithm};
use ndarray::{Array3, ArrayRef3, Axis};

use self::baroclinic::{Baroclinic, GHOSTS};
use self::barotropic::Barotropic;
pub use self::barotropic::Solver;
use crate::{Decomposition, Grid};

/// The settings of a [`Pop`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Cells along longitude, which is periodic. POP's one-degree grid has 320.
    pub nlon: usize,
    /// Cells along latitude, between walls. POP's has 384.
    pub nlat: usize,
    /// Levels. POP's grid has 40.
    pub levels: usize,
    /// The form of the iteration.
    pub solver: Solver,
    /// The algorithm of the solver's global sums.
    pub sum: SumAlgorithm,
    /// The residual to reach, relative to the right-hand side: from 1e-13 to 0.1.
    pub tolerance: f64,
    /// How halo updates and sums communicate. With [`Overlap::Compute`](commlayer::Overlap), halos
    /// travel while interiors are computed.
    pub options: Options,
}

impl Settings {
    /// Plain conjugate gradients to 1e-10, with the MPI library's own sum. Not collective.
    pub fn new(nlon: usize, nlat: usize, levels: usize) -> Self {
        let (solver, sum, options) = (Solver::Cg, SumAlgorithm::Allreduce, Options::default());
        Self { nlon, nlat, levels, solver, sum, tolerance: 1e-10, options }
    }

    /// Refuses settings that could not run on a process grid of this `shape`. Not collective.
    pub fn check(&self, shape: Shape) -> Result<()> {
        Grid::channel(self.nlon, self.nlat).check_blocks(shape, GHOSTS)?;
        if self.levels == 0 {
            return Err(Error::Invalid("the ocean needs at least one level".into()));
        }
        if !(1e-13..=0.1).contains(&self.tolerance) {
            let fault =
                format!("the tolerance must be from 1e-13 to 0.1, not {:e}", self.tolerance);
            return Err(Error::Invalid(fault));
        }
        Ok(())
    }
}

/// What one step took on this rank.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The solver's iterations; the same on all ranks.
    pub iterations: usize,
    /// The seconds of the 3-D phase, communication included.
    pub baroclinic_seconds: f64,
    /// The seconds of the solve, communication included.
    pub barotropic_seconds: f64,
}

/// The state against its closed form. It has the same bits on every decomposition.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The last solve's true residual over its right-hand side, in the preconditioner's norm.
    pub residual: f64,
    /// The root-mean-square error of the last solve, relative to the known solution.
    pub solution_error: f64,
    /// The same of the 3-D field.
    pub temperature_error: f64,
    /// Whether both errors are within what rounding and the tolerance allow.
    pub correct: bool,
    /// A hash of the bits of the 3-D field and the solution.
    pub checksum: u64,
}

/// The two phases on a 2-D decomposition.
pub struct Pop {
    settings: Settings,
    cells: Decomposition,
    baroclinic: Baroclinic,
    barotropic: Barotropic,
    steps_taken: usize,
}

impl Pop {
    /// Sets up the initial state. Collective: the settings must agree on all ranks.
    pub fn new(processes: &ProcessGrid, settings: Settings) -> Result<Self> {
        processes.comm().require_same("the settings of pop", &settings)?;
        settings.check(processes.shape())?;
        let cells = Decomposition::blocks(processes, Grid::channel(settings.nlon, settings.nlat))?;
        let baroclinic = Baroclinic::new(&cells, settings.levels, settings.options)?;
        let barotropic = Barotropic::new(&cells, &settings)?;
        Ok(Self { settings, cells, baroclinic, barotropic, steps_taken: 0 })
    }

    /// Runs both phases once. Collective.
    pub fn step(&mut self) -> Result<Step> {
        let profiler = self.cells.comm().profiler();
        let (start, span) = (Instant::now(), profiler.span("baroclinic"));
        self.baroclinic.step()?;
        drop(span);
        let (middle, _span) = (Instant::now(), profiler.span("barotropic"));
        self.steps_taken += 1;
        self.barotropic.solve(&mut self.baroclinic.mean)?;
        Ok(Step {
            iterations: self.barotropic.iterations,
            baroclinic_seconds: (middle - start).as_secs_f64(),
            barotropic_seconds: middle.elapsed().as_secs_f64(),
        })
    }

    /// Compares the state with its closed form. Collective.
    pub fn diagnostics(&self) -> Result<Diagnostics> {
        let Settings { levels, tolerance, .. } = self.settings;
        let exact = baroclinic::exact(&self.cells, levels, self.steps_taken);
        let mean = (exact.sum_axis(Axis(0)) / levels as f64).insert_axis(Axis(0));
        let temperature = GHOSTS.owned(&self.baroclinic.temperature);
        let solution = GHOSTS.owned(&self.barotropic.solution);
        let temperature_error = self.error(&temperature, exact)?;
        let solution_error = if self.steps_taken == 0 { 0.0 } else { self.error(&solution, mean)? };
        // The stencil damps errors, so they grow by a few roundings a step at most. The solver's
        // error is at most its residual times the condition number.
        let rounding = 16.0 * f64::EPSILON * (self.steps_taken + levels) as f64;
        let allowed = rounding + tolerance * 2.0 * operator::GREATEST_DIAGONAL;
        Ok(Diagnostics {
            residual: self.barotropic.relative_residual,
            solution_error,
            temperature_error,
            correct: temperature_error <= rounding && solution_error <= allowed,
            checksum: self.cells.checksum(&temperature)?.rotate_left(1)
                ^ self.cells.checksum(&solution)?,
        })
    }

    /// The transport in use, and what the solver's halo update sends. Not collective.
    pub fn report(&self) -> &Report {
        self.barotropic.report()
    }

    fn error(&self, field: &ArrayRef3<f64>, mut exact: Array3<f64>) -> Result<f64> {
        let size = self.cells.exact_sum(&exact.mapv(|value| value * value))?;
        exact.zip_mut_with(field, |exact, value| *exact = (value - *exact).powi(2));
        Ok((self.cells.exact_sum(&exact)? / size).sqrt())
    }
}

impl fmt::Debug for Pop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pop({:?} at step {})", self.settings, self.steps_taken)
    }
}

fn flat(array: &Array3<f64>) -> &[f64] {
    array.as_slice().expect("made in row-major order")
}

fn flat_mut(array: &mut Array3<f64>) -> &mut [f64] {
    array.as_slice_mut().expect("made in row-major order")
}

#[cfg(test)]
mod tests {
    use commlayer::{Comm, Mapping};

    use super::*;

    #[test]
    fn one_wrong_cell_in_either_phase_shows() -> Result<()> {
        let processes = ProcessGrid::new(&Comm::solo(), Shape::new(1, 1), Mapping::Row)?;
        for errors in [[0.0, 0.0], [1e-10, 0.0], [0.0, 1e-5]] {
            let mut pop = Pop::new(&processes, Settings::new(12, 9, 2))?;
            pop.step()?;
            pop.baroclinic.temperature[[1, 3, 4]] += errors[0];
            pop.barotropic.solution[[0, 3, 4]] += errors[1];
            assert_eq!(pop.diagnostics()?.correct, errors == [0.0; 2], "{errors:?}");
        }
        Ok(())
    }
}
