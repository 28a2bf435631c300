//! What the engine's callers supply: the two ends of a transform, and the work on the grid.

use std::ops::Range;

use crate::kernels::prefetch::Ahead;
use crate::kernels::series::Series;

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

    /// The rows of a [`Patch`].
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
    /// The values from one row to the next.
    pub pitch: usize,
    /// Where each longitude stands in a row.
    pub positions: &'a [usize],
}

/// A synthesis, work on the grid, and an analysis; either transform may have no fields.
///
/// In one run the engine makes each call once for each wavenumber or block and each level, from any
/// thread, and a level's `load` calls all come before its `store` calls. `held` counts the levels
/// of this rank's spectral arrays.
pub(crate) trait Job: Sync {
    fn counts(&self) -> Counts;

    /// Writes the series to synthesise.
    fn load(&self, _series: Series, _held: usize, _panel: &mut [f64]) {}

    fn on_grid(&self, patch: Patch<'_>);

    /// Maps the analysed series, linearly, to those that are kept, which it may put in `room`.
    /// It is given partial sums, also of wavenumbers that other ranks of the column hold.
    fn condense<'a>(
        &self,
        _series: Series,
        analyzed: &'a [f64],
        _room: &'a mut [f64],
    ) -> &'a [f64] {
        analyzed
    }

    /// Takes the kept series.
    fn store(&self, _series: Series, _held: usize, _panel: &[f64]) {}

    /// Names the memory that a coming [`Self::load`] will use.
    fn before_load(&self, _series: Series, _held: usize, _ahead: &mut Ahead) {}

    /// Names the memory that a coming [`Self::store`] will use.
    fn before_store(&self, _series: Series, _held: usize, _ahead: &mut Ahead) {}
}

/// The levels of a job that travel together.
pub(super) struct Batch<'a> {
    pub job: &'a dyn Job,
    pub counts: Counts,
    pub levels: Range<usize>,
    /// Those of them whose coefficients this rank holds, as it counts them.
    pub held: Range<usize>,
    /// The cells that synthesis gives each level: more than it fills, if analysis is to reuse them.
    pub spacing: usize,
}
