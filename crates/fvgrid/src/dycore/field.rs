//! A rank's rows of all levels, and their division into pieces of work.

use commlayer::Result;
use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis, s};

use super::health::Health;
use super::plane::{MARGIN, Plane, Rows, View, ViewMut, stride};
use crate::{Decomposition, Ghosts};

/// An edge's flux needs the parabola of the cell beyond it, and that needs two more cells.
pub(super) const GHOST_ROWS: usize = 3;

const CONTIGUOUS: &str = "whole rows of one level are contiguous";

/// One variable, with ghost rows and margins. A variable that a model lacks has no levels.
pub(super) struct Field {
    values: Array3<f64>,
    /// The global number of the southernmost ghost row.
    first: isize,
    nlon: usize,
}

impl Field {
    /// Collective.
    pub fn zeros(cells: &Decomposition, levels: usize) -> Result<Self> {
        let nlon = cells.grid().nlon;
        let room = Ghosts::new(MARGIN, stride(nlon) - nlon - MARGIN, GHOST_ROWS, GHOST_ROWS);
        let first = cells.share().lat.start as isize - GHOST_ROWS as isize;
        Ok(Self { values: cells.filled(levels, room, 0.0)?, first, nlon })
    }

    pub fn levels(&self) -> usize {
        self.values.len_of(Axis(0))
    }

    /// The distance between levels in memory.
    pub fn level_bytes(&self) -> usize {
        self.values.len_of(Axis(1)) * stride(self.nlon) * size_of::<f64>()
    }

    /// The rank's own rows, and `ghosts` more on each side.
    pub fn rows(&self, ghosts: usize) -> Rows {
        let skipped = (GHOST_ROWS - ghosts) as isize;
        self.first + skipped..self.first + self.values.len_of(Axis(1)) as isize - skipped
    }

    /// A level, or nothing if the field lacks it.
    pub fn level(&self, k: usize) -> View<'_> {
        let len = self.values.len_of(Axis(1)) * stride(self.nlon);
        let values = self.values.as_slice().expect(CONTIGUOUS).get(k * len..(k + 1) * len);
        Plane::new(values.unwrap_or_default(), self.first, self.nlon)
    }

    pub fn level_mut(&mut self, k: usize) -> ViewMut<'_> {
        let values = self.values.index_axis_mut(Axis(0), k).into_slice().expect(CONTIGUOUS);
        Plane::new(values, self.first, self.nlon)
    }

    /// The rank's own cells, with `ghosts` rows on each side.
    pub fn cells(&self, ghosts: usize) -> ArrayView3<'_, f64> {
        let rows = GHOST_ROWS - ghosts..self.values.len_of(Axis(1)) - GHOST_ROWS + ghosts;
        self.values.slice(s![.., rows, MARGIN..MARGIN + self.nlon])
    }

    pub fn cells_mut(&mut self, ghosts: usize) -> ArrayViewMut3<'_, f64> {
        let rows = GHOST_ROWS - ghosts..self.values.len_of(Axis(1)) - GHOST_ROWS + ghosts;
        self.values.slice_mut(s![.., rows, MARGIN..MARGIN + self.nlon])
    }

    /// Fills the margins of `rows` on every level.
    pub fn wrap(&mut self, rows: Rows) {
        for k in 0..self.levels() {
            let mut level = self.level_mut(k);
            rows.clone().for_each(|j| level.wrap(j));
        }
    }

    fn window(&mut self, rows: &Rows) -> ArrayViewMut3<'_, f64> {
        self.values.slice_mut(s![.., rows.start - self.first..rows.end - self.first, ..])
    }
}

/// `rows`, cut into pieces of `height`.
fn pieces(rows: Rows, height: usize) -> impl Iterator<Item = Rows> + Clone {
    rows.clone().step_by(height).map(move |start| start..rows.end.min(start + height as isize))
}

/// Some rows of one level, of each field that a piece of work writes.
pub(super) struct Tile<'a, const N: usize> {
    pub level: usize,
    pub rows: Rows,
    /// The rows that the thread is likely to work on next.
    pub next: Rows,
    pub planes: [ViewMut<'a>; N],
}

impl<const N: usize> Tile<'_, N> {
    /// Does `work` on parts of at most `tallest` rows, one after another. A level has `all` rows.
    pub fn in_parts(
        mut self,
        tallest: usize,
        all: usize,
        mut work: impl FnMut(Tile<N>) -> Health,
    ) -> Health {
        let height = self.rows.len().div_ceil(self.rows.len().div_ceil(tallest));
        pieces(self.rows.clone(), height).fold(Health::GOOD, |health, rows| {
            let next =
                if rows.end < self.rows.end { rows.end } else { self.rows.start + all as isize };
            let (next, planes) =
                (next..next + height as isize, self.planes.each_mut().map(Plane::lend));
            health.worst(work(Tile { level: self.level, rows, next, planes }))
        })
    }
}

/// Cuts `rows` of `fields` into tiles. The first field has all the levels.
pub(super) fn tiles<const N: usize>(
    fields: [&mut Field; N],
    rows: Rows,
    height: usize,
) -> impl ExactSizeIterator<Item = Tile<'_, N>> + Send {
    let (levels, nlon, per_level) =
        (fields[0].levels(), fields[0].nlon, rows.len().div_ceil(height));
    let mut parts = fields.map(|field| {
        let levels = field.window(&rows).into_outer_iter_mut();
        levels.flat_map(move |level| {
            level.into_slice().expect(CONTIGUOUS).chunks_mut(height * stride(nlon))
        })
    });
    let mut pieces = pieces(rows, height).cycle();
    (0..levels * per_level).map(move |index| {
        let rows = pieces.next().expect("a cycle has no end");
        let planes = parts
            .each_mut()
            .map(|part| Plane::new(part.next().unwrap_or_default(), rows.start, nlon));
        Tile { level: index / per_level, rows, next: 0..0, planes }
    })
}

/// Some rows of all the levels of a field.
pub(super) struct Band<'a> {
    values: ArrayViewMut3<'a, f64>,
    first: isize,
    nlon: usize,
}

impl Band<'_> {
    pub fn levels(&self) -> usize {
        self.values.len_of(Axis(0))
    }

    /// Where row `j` of level `k` starts in memory, even if the band lacks it.
    #[inline(always)]
    pub fn address(&self, k: usize, j: isize) -> usize {
        let offset =
            k as isize * self.values.strides()[0] + (j - self.first) * stride(self.nlon) as isize;
        self.values.as_ptr().wrapping_offset(offset).addr()
    }

    pub fn level(&mut self, k: usize) -> ViewMut<'_> {
        let values = self.values.index_axis_mut(Axis(0), k).into_slice().expect(CONTIGUOUS);
        Plane::new(values, self.first, self.nlon)
    }
}

/// Cuts `rows` of `fields` into bands, for work that needs whole columns.
///
/// They come from the two ends in turn. Polar bands take longest, so threads get to them first.
pub(super) fn bands<const N: usize>(
    fields: [&mut Field; N],
    mut rows: Rows,
    height: usize,
) -> impl ExactSizeIterator<Item = (Rows, [Band<'_>; N])> + Send {
    let (nlon, count) = (fields[0].nlon, rows.len().div_ceil(height));
    let mut rests = fields.map(|field| Some(field.window(&rows)));
    (0..count).map(move |index| {
        let (southern, height) = (index % 2 == 0, height.min(rows.len()));
        let cut = if southern { height } else { rows.len() - height };
        let (south, north) =
            (rows.start..rows.start + cut as isize, rows.start + cut as isize..rows.end);
        let own;
        (own, rows) = if southern { (south, north) } else { (north, south) };
        let bands = rests.each_mut().map(|rest| {
            let (south, north) = rest.take().expect("put back").split_at(Axis(1), cut);
            let (values, left) = if southern { (south, north) } else { (north, south) };
            *rest = Some(left);
            Band { values, first: own.start, nlon }
        });
        (own, bands)
    })
}
