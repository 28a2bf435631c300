//! Who holds what, as plain arithmetic that any rank can do for any other.

use std::ops::Range;

use commlayer::simd::Precision;
use commlayer::{Shape, share};

use super::layout::Layout;
use crate::Problem;

/// Latitudes are dealt in units of this many bytes of each where there are enough, to fill the vectors.
const UNIT_BYTES: usize = 32;
/// Rings of different lengths are dealt in such units only if a rank gets this many, since a unit
/// more or less is then a small part of its work.
const UNITS_PER_RANK: usize = 16;

/// How the process columns share the coefficients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowSplit {
    /// Each has every PX-th level.
    Levels,
    /// Each has some wavenumbers, which are dealt to and fro.
    Wavenumbers,
    /// Each has the wavenumbers of one residue modulo PX, which is a power of two.
    Residues,
}

/// Where an algorithm keeps a column's coefficients, and where it computes with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Each rank holds all of them, and transforms them at its own latitudes.
    Replicated,
    /// Each rank holds some wavenumbers, and transforms those at all latitudes.
    OwnWavenumbers,
    /// Each rank holds some wavenumbers, but transforms all of them at its own latitudes.
    OwnLatitudes,
}

#[derive(Clone)]
pub(crate) struct Decomposition {
    pub problem: Problem,
    pub shape: Shape,
    pub precision: Precision,
    split: RowSplit,
    placement: Placement,
    /// The points on each ring.
    lengths: Vec<usize>,
    /// The first northern latitude of each process row, and then the number of them all.
    bounds: Vec<usize>,
}

impl Decomposition {
    pub fn new(
        problem: Problem,
        lengths: Vec<usize>,
        shape: Shape,
        precision: Precision,
        (split, placement): (RowSplit, Placement),
    ) -> Self {
        let bounds = bounds(&lengths[..problem.pairs()], shape.py, UNIT_BYTES / precision.bytes());
        Self { problem, shape, precision, split, placement, lengths, bounds }
    }

    /// The northern latitudes of process row `y`. It holds their mirror images too.
    pub fn pairs(&self, y: usize) -> Range<usize> {
        self.bounds[y]..self.bounds[y + 1]
    }

    /// Whether process columns share the spectral domain by levels, not by wavenumbers.
    pub fn splits_levels(&self) -> bool {
        self.split == RowSplit::Levels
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
    fn column_wavenumbers(&self, x: usize) -> Vec<usize> {
        let px = self.shape.px;
        let is_own = |&m: &usize| match self.split {
            RowSplit::Levels => true,
            RowSplit::Wavenumbers => deal_to_and_fro(m, px) == x,
            RowSplit::Residues => m % px == reverse_bits(x, px),
        };
        (0..=self.problem.truncation()).filter(is_own).collect()
    }

    /// The wavenumbers of process column `x`, in one group for each rank that holds its own
    /// coefficients: PY groups, or one if they are replicated.
    pub fn groups(&self, x: usize) -> Vec<Vec<usize>> {
        let count = if self.replicates() { 1 } else { self.shape.py };
        let mut groups = vec![Vec::new(); count];
        for (index, m) in self.column_wavenumbers(x).into_iter().enumerate() {
            groups[deal_to_and_fro(index, count)].push(m);
        }
        groups
    }

    /// Whether all ranks of a process column hold the same coefficients.
    pub fn replicates(&self) -> bool {
        self.placement == Placement::Replicated
    }

    /// Whether a rank's Legendre transforms have its own wavenumbers at all latitudes.
    pub fn transposes_column(&self) -> bool {
        self.placement == Placement::OwnWavenumbers
    }

    pub fn layout(&self, x: usize, y: usize) -> Layout {
        let (pairs, nlat) = (self.pairs(y), self.problem.nlat());
        let south = (nlat - pairs.end).max(pairs.end)..nlat - pairs.start;
        let (first, step) = if self.splits_levels() { (x, self.shape.px) } else { (0, 1) };
        let latitudes: Vec<_> = pairs.chain(south).collect();
        Layout {
            truncation: self.problem.truncation(),
            spans: latitudes
                .iter()
                .map(|&ring| share(self.lengths[ring], self.shape.px, x))
                .collect(),
            latitudes,
            longitudes: share(self.problem.nlon(), self.shape.px, x),
            is_rectangular: self.problem.points() == self.problem.nlon() * nlat,
            levels: (first..self.problem.levels()).step_by(step).collect(),
            wavenumbers: self.groups(x).swap_remove(if self.replicates() { 0 } else { y }),
            primary: y == 0 || !self.replicates(),
        }
    }
}

/// Cuts the northern rings with these `lengths` into `py` bands of nearly equal points. The work of
/// the Fourier stage goes by the points, and so does that of a Legendre stage that keeps a rank's
/// latitudes, since it leaves out the negligible wavenumbers near the poles.
fn bounds(lengths: &[usize], py: usize, unit: usize) -> Vec<usize> {
    let pairs = lengths.len();
    if lengths.iter().all(|&len| len == lengths[0]) {
        let unit = if pairs.div_ceil(unit) < py { 1 } else { unit };
        let start = |y: usize| share(pairs.div_ceil(unit), py, y).start * unit;
        return (0..py).map(start).chain([pairs]).collect();
    }
    let unit = if pairs < UNITS_PER_RANK * unit * py { 1 } else { unit };
    let units: Vec<usize> = lengths.chunks(unit).map(|unit| unit.iter().sum()).collect();
    let (total, mut bounds, mut end, mut before) = (units.iter().sum::<usize>(), vec![0], 0, 0);
    for y in 1..py {
        // Each band gets a unit, leaves one for each later band, and ends nearest to its share.
        loop {
            (before, end) = (before + units[end], end + 1);
            if units.len() - end == py - y || (2 * before + units[end]) * py > 2 * total * y {
                break;
            }
        }
        bounds.push(end * unit);
    }
    bounds.push(pairs);
    bounds
}

/// Reverses the bits of `index`, which is below the power of two `count`.
pub(super) fn reverse_bits(index: usize, count: usize) -> usize {
    index.reverse_bits().checked_shr(usize::BITS - count.trailing_zeros()).unwrap_or(0)
}

/// Which of `parts` gets item `index`, when they are dealt as 0, 1, 2, 2, 1, 0, 0, 1 and so on. That
/// pairs the wavenumbers of many degrees with those of few.
fn deal_to_and_fro(index: usize, parts: usize) -> usize {
    let place = index % (2 * parts);
    place.min(2 * parts - 1 - place)
}
