//! What the engine's callers supply: the two ends of a transform, and the work on the grid.

use std::ops::Range;

use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;

/// A synthesised row starts this many values into its place in a [`Patch`], and a row to analyse
/// starts at 0. A job can thus write its results over values that it has just finished with.
pub(crate) const INPUT_OFFSET: usize = 64;

/// How many fields of each level a job moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counts {
    pub synthesized: usize,
    pub analyzed: usize,
    /// What [`Job::condense`] makes of the analysed fields.
    pub kept: usize,
}

impl Counts {
    pub const fn synthesis(fields: usize) -> Self {
        Self { synthesized: fields, analyzed: 0, kept: 0 }
    }

    pub const fn analysis(fields: usize) -> Self {
        Self { synthesized: 0, analyzed: fields, kept: fields }
    }

    /// The larger of the two numbers of fields on the grid.
    pub fn rows(self) -> usize {
        self.synthesized.max(self.analyzed)
    }
}

/// One level's rows in one block of latitudes, at this rank's longitudes.
pub(crate) struct Patch<'a> {
    pub block: usize,
    pub level: usize,
    /// The synthesised rows on entry, and those to analyse on return. Lanes that stand for no
    /// latitude must be left finite.
    pub rows: &'a mut [f64],
    /// The values from one row to the next. It leaves room to fill up a row to a multiple of
    /// [`INPUT_OFFSET`].
    pub pitch: usize,
    /// The [width](crate::kernels::fourier) of each row.
    pub width: usize,
    /// Where each longitude stands in a row. It is empty for rows in the order of `lines`.
    pub positions: &'a [usize],
    /// Which longitude stands at each position.
    pub longitudes: &'a [usize],
}

/// A synthesis, work on the grid, and an analysis; either transform may have no fields.
///
/// In one run the engine makes the calls for a wavenumber once for each batch, and `on_grid` once for
/// each block and level, from any thread. A batch's `load` calls all come before its `store` calls.
/// `held` are the batch's levels of this rank's spectral arrays, which a panel has one after another.
pub(crate) trait Job: Sync {
    fn counts(&self) -> Counts;

    /// Whether its synthesis is the adjoint of an analysis, and its analysis that of a synthesis.
    fn is_adjoint(&self) -> bool {
        false
    }

    /// The rows that [`Self::on_grid`] needs in a patch.
    fn rows(&self) -> usize {
        self.counts().rows()
    }

    /// For each field of the synthesis, and of the analysis: whether it is a component of a vector.
    /// The engine divides those by cos(lat), on their way to the grid and on their way back.
    fn vector_fields(&self) -> [Vec<bool>; 2];

    /// Writes the series to synthesise.
    fn load(&self, _series: Series, _held: Range<usize>, _panel: &mut [f64]) {}

    fn on_grid(&self, patch: Patch<'_>, scratch: &mut Scratch);

    /// Maps the analysed series, linearly, to those that are kept, in place or into `_kept`.
    /// It is given partial sums, also of wavenumbers that other ranks of the column hold.
    fn condense<'a>(&self, _: Series, all: &'a mut [f64], _kept: &'a mut [f64]) -> &'a mut [f64] {
        all
    }

    /// Takes the kept series, which it may overwrite.
    fn store(
        &self,
        _series: Series,
        _held: Range<usize>,
        _panel: &mut [f64],
        _scratch: &mut Scratch,
    ) {
    }

    /// Names the memory that a coming [`Self::load`] will use.
    fn before_load(&self, _series: Series, _held: Range<usize>, _prefetcher: &mut Prefetcher) {}

    /// Names the memory that a coming [`Self::on_grid`] will use.
    fn before_grid(&self, _block: usize, _level: usize, _prefetcher: &mut Prefetcher) {}

    /// Names the memory that a coming [`Self::store`] will use.
    fn before_store(&self, _series: Series, _held: Range<usize>, _prefetcher: &mut Prefetcher) {}
}

/// The levels of a job that travel together. Their rows are listed as `[block][level][field]`.
pub(crate) struct Batch<'a> {
    pub job: &'a dyn Job,
    pub counts: Counts,
    pub is_adjoint: bool,
    /// The job's [`Job::vector_fields`].
    pub vector_fields: &'a [Vec<bool>; 2],
    pub levels: Range<usize>,
    /// Those of them whose coefficients this rank holds, as it counts them.
    pub held: Range<usize>,
    /// The cells that synthesis gives each level: more than it fills, if analysis is to reuse them.
    pub spacing: usize,
}
