//! Who holds what, as plain arithmetic that any rank can do for any other.

use std::ops::Range;

use commlayer::{Shape, share};

use crate::parallel::settings::{ColumnMethod, RowMethod};
use crate::{Layout, Problem, Settings};

/// Latitudes are dealt in units of this many pairs where there are enough, to fill the vectors.
const PAIRS_PER_UNIT: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Decomposition {
    pub problem: Problem,
    pub shape: Shape,
    pub row: RowMethod,
    pub column: ColumnMethod,
}

impl Decomposition {
    pub fn new(problem: Problem, shape: Shape, settings: &Settings) -> Self {
        let (row, column) = (settings.fft.method(shape.px), settings.legendre.method(shape.py));
        Self { problem, shape, row, column }
    }

    /// The northern latitudes of process row `y`. It holds their mirror images too.
    pub fn pairs(&self, y: usize) -> Range<usize> {
        let pairs = self.problem.pairs();
        let units = pairs.div_ceil(PAIRS_PER_UNIT);
        if units < self.shape.py {
            return share(pairs, self.shape.py, y);
        }
        let mine = share(units, self.shape.py, y);
        mine.start * PAIRS_PER_UNIT..pairs.min(mine.end * PAIRS_PER_UNIT)
    }

    pub fn longitudes(&self, x: usize) -> Range<usize> {
        share(self.problem.nlon(), self.shape.px, x)
    }

    /// Whether process columns share the spectral domain by levels, not by wavenumbers.
    pub fn splits_levels(&self) -> bool {
        matches!(self.row, RowMethod::Single(_))
    }

    /// Where the part of `levels` that process column `x` holds lies among all that it holds.
    /// Levels are dealt in turn, so every batch is shared evenly.
    pub fn held_levels(&self, levels: &Range<usize>, x: usize) -> Range<usize> {
        if !self.splits_levels() {
            return levels.clone();
        }
        let before = |level: usize| level.saturating_sub(x).div_ceil(self.shape.px);
        before(levels.start)..before(levels.end)
    }

    /// The wavenumbers of process column `x`, ascending.
    pub fn column_wavenumbers(&self, x: usize) -> Vec<usize> {
        let all = 0..=self.problem.truncation();
        let px = self.shape.px;
        match self.row {
            RowMethod::Local | RowMethod::Single(_) => all.collect(),
            RowMethod::Double(_) => all.filter(|&m| snake(m, px) == x).collect(),
            RowMethod::Distributed => all.skip(reverse_bits(x, px)).step_by(px).collect(),
        }
    }

    /// The wavenumbers of process column `x`, in one group for each rank that holds its own
    /// coefficients: PY groups, or one if they are replicated.
    pub fn groups(&self, x: usize) -> Vec<Vec<usize>> {
        let count = if self.replicates() { 1 } else { self.shape.py };
        let mut groups = vec![Vec::new(); count];
        for (index, m) in self.column_wavenumbers(x).into_iter().enumerate() {
            groups[snake(index, count)].push(m);
        }
        groups
    }

    /// Whether all ranks of a process column hold the same coefficients.
    pub fn replicates(&self) -> bool {
        matches!(self.column, ColumnMethod::Sum(_))
    }

    /// Whether a rank's Legendre transforms have its own wavenumbers at all latitudes.
    pub fn transposes_column(&self) -> bool {
        matches!(self.column, ColumnMethod::Transpose(_))
    }

    pub fn layout(&self, x: usize, y: usize) -> Layout {
        let (pairs, nlat) = (self.pairs(y), self.problem.nlat());
        let south = (nlat - pairs.end).max(pairs.end)..nlat - pairs.start;
        let (first, step) = if self.splits_levels() { (x, self.shape.px) } else { (0, 1) };
        Layout {
            truncation: self.problem.truncation(),
            latitudes: pairs.chain(south).collect(),
            longitudes: self.longitudes(x),
            levels: (first..self.problem.levels()).step_by(step).collect(),
            wavenumbers: self.groups(x).swap_remove(if self.replicates() { 0 } else { y }),
            primary: y == 0 || !self.replicates(),
        }
    }
}

/// Deals to and fro, which pairs the long columns of the triangle with short ones.
fn snake(index: usize, parts: usize) -> usize {
    let place = index % (2 * parts);
    place.min(2 * parts - 1 - place)
}

/// Reverses the bits of `index`, which is below the power of two `count`.
pub(crate) fn reverse_bits(index: usize, count: usize) -> usize {
    index.reverse_bits().checked_shr(usize::BITS - count.trailing_zeros()).unwrap_or(0)
}
