//! Who holds what, as plain arithmetic that any rank can do for any other.

use std::ops::Range;

use commlayer::{Shape, share};

use super::fft::FftMethod;
use super::legendre::{LegendreMethod, Placement, Serial};
use super::{Layout, Settings};
use crate::Problem;

/// Latitudes are dealt in units of this many pairs where there are enough, to fill the vectors.
const PAIRS_PER_UNIT: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Decomposition {
    pub problem: Problem,
    pub shape: Shape,
    /// `None` if PX is 1, so that each rank holds whole rows.
    pub fft: Option<&'static dyn FftMethod>,
    pub legendre: &'static dyn LegendreMethod,
}

impl Decomposition {
    pub fn new(problem: Problem, shape: Shape, settings: &Settings) -> Self {
        let fft = (shape.px > 1).then(|| settings.fft.method());
        let legendre = if shape.py > 1 { settings.legendre.method() } else { &Serial };
        Self { problem, shape, fft, legendre }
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
        self.fft.is_some_and(|fft| fft.splits_levels())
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
        let truncation = self.problem.truncation();
        match self.fft {
            Some(fft) => fft.wavenumbers(truncation, x, self.shape.px),
            None => (0..=truncation).collect(),
        }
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
        self.legendre.placement() == Placement::Replicated
    }

    /// Whether a rank's Legendre transforms have its own wavenumbers at all latitudes.
    pub fn transposes_column(&self) -> bool {
        self.legendre.placement() == Placement::OwnWavenumbers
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

/// Which of `parts` gets item `index`, when they are dealt as 0, 1, 2, 2, 1, 0, 0, 1 and so on. That
/// pairs the wavenumbers of many degrees with those of few.
pub(super) fn deal_to_and_fro(index: usize, parts: usize) -> usize {
    let place = index % (2 * parts);
    place.min(2 * parts - 1 - place)
}
