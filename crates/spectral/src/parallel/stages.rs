//! What the parallel algorithms of the two stages implement, and what they plan with.

use std::ops::Range;

use commlayer::{Options, ProcessGrid, Report};

use super::decomposition::{Placement, RowSplit};
use super::job::Batch;
use super::local::{LocalKernels, Reader, Workers, Writer};
use crate::kernels::legendre::Direction;
use crate::{Problem, Result};

/// The algorithms that run on one process grid.
#[derive(Clone, Copy)]
pub(crate) struct Methods {
    /// `None` if PX is 1, so that each rank holds whole rows.
    pub fft: Option<&'static dyn FftMethod>,
    pub legendre: &'static dyn LegendreMethod,
}

/// What an algorithm makes its plans from.
pub(crate) struct Planner<'a> {
    pub local: &'a LocalKernels,
    pub grid: &'a ProcessGrid,
    pub fft_options: Options,
    pub legendre_options: Options,
}

/// The bytes that one field of a batch takes up on a rank, in each of the three domains.
#[derive(Clone, Copy)]
pub(crate) struct FieldBytes {
    pub grid: f64,
    pub fourier: f64,
    pub spectral: f64,
}

/// A family of parallel Fourier transforms, for a row of `px` ranks.
pub(crate) trait FftMethod: Sync {
    /// How the process columns end up sharing the coefficients.
    fn split(&self) -> RowSplit;

    /// Whether MPI's own collective moves the data.
    fn is_native(&self) -> bool {
        false
    }

    /// The longest row of ranks that `problem` can feed.
    fn largest_px(&self, problem: Problem) -> usize {
        problem.truncation() + 1
    }

    /// Why `problem` cannot run on such a row, if that is so.
    fn refusal(&self, _problem: Problem, _px: usize) -> Option<String> {
        None
    }

    /// An estimate of a plan's memory for each field.
    fn buffer_bytes(&self, field: FieldBytes, px: usize) -> f64;

    /// Collective over the row. Plans for `fields` fields of each of `levels`.
    fn plan(
        &self,
        planner: &Planner<'_>,
        direction: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Box<dyn FftPlan>>;
}

/// A plan for one direction, of which only that direction's methods are called. Each call but
/// `finish` ends by sending, so that another batch can compute meanwhile.
pub(crate) trait FftPlan {
    /// How many calls of a `relay` method come between a start and a finish.
    fn relays(&self) -> usize;

    /// Takes the Fourier coefficients, as a piece for each group of wavenumbers.
    fn start_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        pieces: &[&[f64]],
    ) -> Result<()>;

    fn relay_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        relay: usize,
    ) -> Result<()>;

    fn finish_synthesis(&mut self, workers: &mut Workers<'_>, read: Reader<'_>) -> Result<()>;

    fn start_analysis(&mut self, workers: &mut Workers<'_>, write: Writer<'_>) -> Result<()>;

    fn relay_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        relay: usize,
    ) -> Result<()>;

    /// Starts `legendre` with the Fourier coefficients.
    fn finish_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        legendre: &mut dyn AnalysisPlan,
    ) -> Result<()>;

    fn report(&self) -> &Report;
}

/// A family of parallel Legendre transforms. `fields` and `kept` count all levels of a batch that
/// the process column holds.
pub(crate) trait LegendreMethod: Sync {
    fn placement(&self) -> Placement;

    /// Whether MPI's own collective moves the data.
    fn is_native(&self) -> bool {
        false
    }

    /// Whether it computes while its own messages fly, with no need for a second batch.
    fn overlaps_itself(&self) -> bool {
        false
    }

    /// An estimate of a plan's memory for each field, on a column of `py` ranks.
    fn buffer_bytes(&self, field: FieldBytes, py: usize) -> f64;

    /// Collective over the column.
    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>>;

    /// Collective over the column.
    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>>;
}

/// From coefficients to Fourier coefficients. Another batch may compute between the two calls.
pub(crate) trait SynthesisPlan {
    fn start(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()>;

    fn finish(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        read: Reader<'_>,
    ) -> Result<()>;
}

/// From Fourier coefficients to coefficients. Another batch may compute between the two calls.
pub(crate) trait AnalysisPlan {
    fn start(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        write: Writer<'_>,
    ) -> Result<()>;

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()>;

    /// What its messages are, if it has any.
    fn report(&self) -> Option<&Report>;
}
