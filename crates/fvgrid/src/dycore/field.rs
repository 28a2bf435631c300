//! A rank's rows of all levels, and their division into pieces of work.

use commlayer::{Result, share};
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

    fn band(&mut self, rows: &Rows) -> Band<'_> {
        let window = s![.., rows.start - self.first..rows.end - self.first, ..];
        Band { values: self.values.slice_mut(window), first: rows.start, nlon: self.nlon }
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

/// Cuts a slab into its levels. The first field has all of them.
pub(super) fn tiles<const N: usize>(
    (rows, bands): Slab<'_, N>,
) -> impl ExactSizeIterator<Item = Tile<'_, N>> + Send {
    let (count, nlon) = (bands[0].levels(), bands[0].nlon);
    let mut levels = bands.map(|band| band.values.into_outer_iter_mut());
    (0..count).map(move |level| {
        let planes = levels.each_mut().map(|levels| {
            let values = levels.next().map(|values| values.into_slice().expect(CONTIGUOUS));
            Plane::new(values.unwrap_or_default(), rows.start, nlon)
        });
        Tile { level, rows: rows.clone(), next: 0..0, planes }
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

/// Some rows, and those rows of each field that a piece of work writes.
pub(super) type Slab<'a, const N: usize> = (Rows, [Band<'a>; N]);

pub(super) fn slab<const N: usize>(fields: [&mut Field; N], rows: Rows) -> Slab<'_, N> {
    (rows.clone(), fields.map(|field| field.band(&rows)))
}

/// Cuts a slab into `count` of near-equal height, from south to north.
pub(super) fn cut<const N: usize>(
    (all, bands): Slab<'_, N>,
    count: usize,
) -> impl ExactSizeIterator<Item = Slab<'_, N>> + Send {
    let nlon = bands[0].nlon;
    let mut rests = bands.map(|band| Some(band.values));
    (0..count).map(move |index| {
        let own = share(all.len(), count, index);
        let first = all.start + own.start as isize;
        let bands = rests.each_mut().map(|rest| {
            let (values, north) = rest.take().expect("put back").split_at(Axis(1), own.len());
            *rest = Some(north);
            Band { values, first, nlon }
        });
        (first..first + own.len() as isize, bands)
    })
}
