//! A rank's rows of all levels, and their division into pieces of work.

use std::ops::Range;

use commlayer::{Buffer, Result, share};
use ndarray::{ArrayView3, ArrayViewMut3, Axis, s};

use super::health::Health;
use super::plane::{MARGIN, Plane, Rows, View, ViewMut, stride};
use crate::Decomposition;

/// An edge's flux needs the parabola of the cell beyond it, and that needs two more cells.
pub(super) const GHOST_ROWS: usize = 3;

const CONTIGUOUS: &str = "whole rows of one level are contiguous";
const FITS: &str = "the memory was made for the shape";

/// The values in a small page.
const PAGE: usize = 4096 / size_of::<f64>();
/// Fields of this many values or more start at different offsets, and so in different sets of the caches.
const LARGE: usize = 128 * PAGE;

/// One variable, with ghost rows and margins. A variable that a model lacks has no levels.
pub(super) struct Field {
    memory: Buffer<f64>,
    /// Where the values start in it.
    start: usize,
    /// Levels, rows and columns.
    shape: [usize; 3],
    /// The global number of the southernmost ghost row.
    first: isize,
    nlon: usize,
}

impl Field {
    /// Collective. Fields that are used together should have different `number`s, which keep the same
    /// rows of each out of the same sets of the caches.
    pub fn zeros(cells: &Decomposition, levels: usize, number: usize) -> Result<Self> {
        let (nlon, own) = (cells.grid().nlon, &cells.share().lat);
        let shape = [levels, own.len() + 2 * GHOST_ROWS, stride(nlon)];
        let len = shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
        // A stage reads a dozen fields at once, and small pages would cost it a twentieth of its time.
        let start = if len < LARGE { 0 } else { 3 * PAGE * number };
        let memory = cells.comm().agree(Buffer::in_huge_pages(len.saturating_add(start)))?;
        Ok(Self { memory, start, shape, first: own.start as isize - GHOST_ROWS as isize, nlon })
    }

    pub fn levels(&self) -> usize {
        self.shape[0]
    }

    /// The distance between levels in memory.
    pub fn level_bytes(&self) -> usize {
        self.shape[1] * self.shape[2] * size_of::<f64>()
    }

    /// The rank's own rows, and `ghosts` more on each side.
    pub fn rows(&self, ghosts: usize) -> Rows {
        let skipped = (GHOST_ROWS - ghosts) as isize;
        self.first + skipped..self.first + self.shape[1] as isize - skipped
    }

    /// Where a level lies in the memory. It is empty if the field lacks the level.
    fn place(&self, k: usize) -> Range<usize> {
        let len = self.shape[1] * self.shape[2];
        if k < self.levels() { self.start + k * len..self.start + (k + 1) * len } else { 0..0 }
    }

    /// A level, or nothing if the field lacks it.
    pub fn level(&self, k: usize) -> View<'_> {
        Plane::new(&self.memory[self.place(k)], self.first, self.nlon)
    }

    pub fn level_mut(&mut self, k: usize) -> ViewMut<'_> {
        let place = self.place(k);
        Plane::new(&mut self.memory[place], self.first, self.nlon)
    }

    fn all_mut(&mut self) -> ArrayViewMut3<'_, f64> {
        ArrayViewMut3::from_shape(self.shape, &mut self.memory[self.start..]).expect(FITS)
    }

    /// The rank's own cells, with `ghosts` rows on each side.
    pub fn cells(&self, ghosts: usize) -> ArrayView3<'_, f64> {
        let rows = GHOST_ROWS - ghosts..self.shape[1] - GHOST_ROWS + ghosts;
        let all = ArrayView3::from_shape(self.shape, &self.memory[self.start..]).expect(FITS);
        all.slice_move(s![.., rows, MARGIN..MARGIN + self.nlon])
    }

    pub fn cells_mut(&mut self, ghosts: usize) -> ArrayViewMut3<'_, f64> {
        let rows = GHOST_ROWS - ghosts..self.shape[1] - GHOST_ROWS + ghosts;
        let window = s![.., rows, MARGIN..MARGIN + self.nlon];
        self.all_mut().slice_move(window)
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
        Band { first: rows.start, nlon: self.nlon, values: self.all_mut().slice_move(window) }
    }
}

/// `rows`, cut into pieces of `height`.
pub(super) fn pieces(rows: Rows, height: usize) -> impl Iterator<Item = Rows> + Clone {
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
