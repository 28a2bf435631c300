//! What one rank holds.

use std::ops::Range;

/// The part of the grid and of the coefficients that one rank holds.
///
/// Its grid arrays have all levels. They are `[level, latitude, longitude]` if all rings have one
/// length, and otherwise `[level, 1, point]`, with the [spans](Self::spans) of its rings one after
/// another. Its spectral arrays are `[level, coefficient]`,
/// with the levels and the modes listed here; they may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) truncation: usize,
    pub(crate) latitudes: Vec<usize>,
    pub(crate) longitudes: Range<usize>,
    pub(crate) spans: Vec<Range<usize>>,
    pub(crate) is_rectangular: bool,
    pub(crate) levels: Vec<usize>,
    pub(crate) wavenumbers: Vec<usize>,
    pub(crate) primary: bool,
}

impl Layout {
    /// The global index of each latitude, ascending: a northern band, then its mirror image.
    pub fn latitudes(&self) -> &[usize] {
        &self.latitudes
    }

    /// The global indices of the longitudes, on a grid whose rings have one length.
    pub fn longitudes(&self) -> Range<usize> {
        self.longitudes.clone()
    }

    /// For each of its latitudes: which points of that ring it holds.
    pub fn spans(&self) -> &[Range<usize>] {
        &self.spans
    }

    /// The global index of each level of the spectral arrays, ascending.
    pub fn levels(&self) -> &[usize] {
        &self.levels
    }

    /// The zonal wavenumbers, ascending. A rank holds all degrees of each.
    pub fn wavenumbers(&self) -> &[usize] {
        &self.wavenumbers
    }

    /// The wavenumber and the degree `(m, n)` of each coefficient, in the arrays' order.
    pub fn modes(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.wavenumbers.iter().flat_map(|&m| (m..=self.truncation).map(move |n| (m, n)))
    }

    /// False if the coefficients are a copy of another rank's, as the sum algorithms make them.
    /// Count them only where this is true, and keep the copies equal.
    pub fn is_primary(&self) -> bool {
        self.primary
    }

    /// Where a global level stands in the spectral arrays, if this rank holds it.
    pub fn level_index(&self, level: usize) -> Option<usize> {
        self.levels.binary_search(&level).ok()
    }

    /// The last two axes of a grid array.
    pub(crate) fn plane(&self) -> [usize; 2] {
        match self.is_rectangular {
            true => [self.latitudes.len(), self.longitudes.len()],
            false => [1, self.spans.iter().map(Range::len).sum()],
        }
    }

    pub(crate) fn coefficients(&self) -> usize {
        self.wavenumbers.iter().map(|m| self.truncation + 1 - m).sum()
    }
}
