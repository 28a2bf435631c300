//! What the parallel Fourier transforms, along a row of the process grid, have in common.
//!
//! On the grid's side they lend this rank's part of every row, listed as `[block][level][field]`.
//! Each call but `finish` ends by sending, so that another batch can compute meanwhile.

use std::ops::Range;

use commlayer::Report;

use super::Planner;
use super::column::ForwardColumn;
use super::dfft::Dfft;
use super::job::Batch;
use super::kernels::Crew;
use super::transposed::Transposed;
use crate::Result;
use crate::kernels::legendre::Direction;
use crate::parallel::settings::RowMethod;

pub(super) type Reader<'a> = &'a mut dyn FnMut(&mut Crew<'_>, &[&[f64]]) -> Result<()>;
pub(super) type Writer<'a> = &'a mut dyn FnMut(&mut Crew<'_>, Vec<&mut [f64]>);

/// A plan for one direction, of which only that direction's methods are called.
pub(super) trait RowPlan {
    /// How many calls of a `relay` method come between a start and a finish.
    fn relays(&self) -> usize;

    /// Takes the Fourier coefficients, as a piece for each group of wavenumbers.
    fn start_synthesis(&mut self, crew: &mut Crew<'_>, pieces: &[&[f64]]) -> Result<()>;

    fn relay_synthesis(&mut self, crew: &mut Crew<'_>, relay: usize) -> Result<()>;

    fn finish_synthesis(&mut self, crew: &mut Crew<'_>, read: Reader<'_>) -> Result<()>;

    fn start_analysis(&mut self, crew: &mut Crew<'_>, write: Writer<'_>) -> Result<()>;

    fn relay_analysis(&mut self, crew: &mut Crew<'_>, relay: usize) -> Result<()>;

    /// Starts `column` with the Fourier coefficients.
    fn finish_analysis(
        &mut self,
        crew: &mut Crew<'_>,
        batch: &Batch<'_>,
        column: &mut ForwardColumn,
    ) -> Result<()>;

    fn report(&self) -> &Report;
}

/// Collective. Plans for `fields` fields of each of `levels`; `None` if PX is 1.
pub(super) fn plan(
    planner: &Planner<'_>,
    way: Direction,
    levels: &Range<usize>,
    fields: usize,
) -> Result<Option<Box<dyn RowPlan>>> {
    Ok(match planner.kernels.parts.row {
        RowMethod::Local => None,
        RowMethod::Single(algorithm) | RowMethod::Double(algorithm) => {
            Some(Box::new(Transposed::new(planner, algorithm, way, levels, fields)?))
        }
        RowMethod::Distributed => Some(Box::new(Dfft::new(planner, way, levels.len() * fields)?)),
    })
}
