//! Rows whose rings all have one length, and go through one FFT in the lanes of a vector.
//!
//! The FFT leaves the longitudes in its own order, which pointwise work does not mind. If its
//! outermost pass has a radix of 4, that pass is done here, where it reads and writes the cells.
#![allow(unsafe_code)]

use commlayer::share;
use lanefft::{Fft, Turns, twiddled_butterfly};

use super::cells::{CellRow, CellRowMut};
use super::points::{gather_points, scatter_points};
use super::rows::{Row, Rows, Workspace};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Packed, Split, Vectors, dispatch_packed};

pub(crate) struct LaneRows {
    vectors: Vectors,
    fft: Fft,
    scratch_len: usize,
    ticks: usize,
    longitudes: Vec<usize>,
    /// Where each wavenumber and its opposite stand in a spectrum.
    places: Vec<[usize; 2]>,
}

impl LaneRows {
    /// For rings of `len` points, which is over twice the largest wavenumber.
    pub fn new(vectors: Vectors, len: usize) -> Self {
        let (fft, mut longitudes) = (Fft::with_outer_pass(vectors, len), vec![0; len]);
        fft.positions().iter().enumerate().for_each(|(lon, &position)| longitudes[position] = lon);
        let places = (0..len.div_ceil(2)).map(|m| [m, (len - m) % len]).collect();
        let ticks = fft.ticks(usize::from(fft.outer_twiddles().is_some()));
        Self { vectors, scratch_len: fft.scratch_len(), ticks, fft, longitudes, places }
    }

    /// Transforms between a whole spectrum and the longitudes, in place.
    pub fn run_whole(&self, is_forward: bool, points: &mut [f64], workspace: &mut Workspace) {
        self.run(is_forward, 0, points, workspace, &mut Prefetcher::default());
    }

    fn run(
        &self,
        is_forward: bool,
        skipped: usize,
        points: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let points = &mut points[..2 * self.vectors.cpu.lanes() * self.fft.len()];
        self.fft.run(
            is_forward,
            skipped,
            points,
            workspace.fft.values(self.scratch_len),
            prefetcher,
        );
    }

    /// The first pass of an inverse transform, which takes its input from `cells`.
    ///
    /// A cell gives Z(m) and Z(-m). Those belong to the butterflies j and `step - j`, so the two go
    /// together.
    #[inline(never)]
    fn read_cells(&self, twiddles: &Turns, cells: CellRow<'_>, scale: &[f64], row: &mut [f64]) {
        dispatch_packed!(self.vectors, V => {
            let (twiddles, scale, cells) = (twiddles.get::<V>().as_chunks::<3>().0, V::slice(scale)[0], cells);
            let step = twiddles.len();
            let row = &mut bytemuck::cast_slice_mut::<V, Split<V>>(&mut V::slice_mut(row)[..8 * step])[..4 * step];
            let ([mean, _], [plus, minus]) = (cells.spectrum(0, scale), cells.spectrum(step, scale));
            put_inverse(row, 0, twiddles, [mean, plus, Split::zero(), minus]);
            for j in 1..step / 2 + 1 {
                let (a, b) = (cells.spectrum(j, scale), cells.spectrum(step - j, scale));
                let (c, d) = (cells.spectrum(step + j, scale), cells.spectrum(2 * step - j, scale));
                put_inverse(row, j, twiddles, [a[0], c[0], d[1], b[1]]);
                put_inverse(row, step - j, twiddles, [b[0], d[0], c[1], a[1]]);
            }
        });
    }

    /// The reverse of [`Self::read_cells`]: the last pass of a forward transform.
    #[inline(never)]
    fn write_cells(&self, twiddles: &Turns, row: &[f64], scale: &[f64], cells: CellRowMut<'_>) {
        dispatch_packed!(self.vectors, V => {
            let (twiddles, scale, mut cells) = (twiddles.get::<V>().as_chunks::<3>().0, V::slice(scale)[0], cells);
            let step = twiddles.len();
            let row = &bytemuck::cast_slice::<V, Split<V>>(&V::slice(row)[..8 * step])[..4 * step];
            let x = get_forward(row, 0, twiddles);
            cells.set(0, [x[0], x[0]], scale);
            cells.set(step, [x[1], x[3]], scale);
            for j in 1..step.div_ceil(2) {
                let (x, y) = (get_forward(row, j, twiddles), get_forward(row, step - j, twiddles));
                cells.set(j, [x[0], y[3]], scale);
                cells.set(step - j, [y[0], x[3]], scale);
                cells.set(step + j, [x[1], y[2]], scale);
                cells.set(2 * step - j, [y[1], x[2]], scale);
            }
            if step % 2 == 0 {
                let x = get_forward(row, step / 2, twiddles);
                cells.set(step / 2, [x[0], x[3]], scale);
                cells.set(3 * step / 2, [x[1], x[2]], scale);
            }
        });
    }

    /// Where the longitudes of a part stand in a whole row.
    fn positions(&self, x: usize, px: usize) -> &[usize] {
        &self.fft.positions()[share(self.fft.len(), px, x)]
    }
}

impl Rows for LaneRows {
    fn width(&self, _: usize, x: usize, px: usize) -> usize {
        self.positions(x, px).len()
    }

    fn order(&self) -> [&[usize]; 2] {
        [self.fft.positions(), &self.longitudes]
    }

    fn ticks(&self, _: usize) -> usize {
        self.ticks
    }

    fn synthesize(
        &self,
        row: Row<'_>,
        cells: CellRow<'_>,
        points: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        if let Some(twiddles) = self.fft.outer_twiddles() {
            self.read_cells(twiddles, cells, row.scale, points);
            return self.run(false, 1, points, workspace, prefetcher);
        }
        let (point, reach, len) = (2 * self.vectors.cpu.lanes(), cells.reach(), self.fft.len());
        cells.gather(row.scale, &self.places, &mut points[..len * point]);
        points[reach * point..(len + 1 - reach) * point].fill(0.0);
        self.run(false, 0, points, workspace, prefetcher);
    }

    fn analyze(
        &self,
        row: Row<'_>,
        points: &mut [f64],
        cells: CellRowMut<'_>,
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        if let Some(twiddles) = self.fft.outer_twiddles() {
            self.run(true, 1, points, workspace, prefetcher);
            return self.write_cells(twiddles, points, row.scale, cells);
        }
        self.run(true, 0, points, workspace, prefetcher);
        cells.scatter(row.scale, &self.places, points);
    }

    fn cut(&self, _: usize, points: &[f64], parts: &mut [&mut [f64]]) {
        let px = parts.len();
        for (x, part) in parts.iter_mut().enumerate() {
            gather_points(self.vectors.cpu, self.positions(x, px), points, part);
        }
    }

    fn join(&self, _: usize, parts: &[&[f64]], points: &mut [f64]) {
        for (x, part) in parts.iter().enumerate() {
            scatter_points(self.vectors.cpu, self.positions(x, parts.len()), part, points);
        }
    }
}

/// Writes the results of inverse butterfly `j` of `x` to a row.
#[inline(always)]
fn put_inverse<V: Packed>(
    row: &mut [Split<V>],
    j: usize,
    twiddles: &[[[V::Real; 2]; 3]],
    mut x: [Split<V>; 4],
) {
    twiddled_butterfly::<V, 4, false>(&mut x, &twiddles[j]);
    assert!(row.len() / 4 == twiddles.len());
    for (point, x) in x.iter().enumerate() {
        // SAFETY: j is below the number of twiddles, and the row has four times as many points.
        unsafe { *row.get_unchecked_mut(j + point * twiddles.len()) = *x };
    }
}

/// The results of forward butterfly `j` of a row.
#[inline(always)]
fn get_forward<V: Packed>(
    row: &[Split<V>],
    j: usize,
    twiddles: &[[[V::Real; 2]; 3]],
) -> [Split<V>; 4] {
    let (own, mut x) = (&twiddles[j], [Split::zero(); 4]);
    assert!(row.len() / 4 == twiddles.len());
    for (point, x) in x.iter_mut().enumerate() {
        // SAFETY: j is below the number of twiddles, and the row has four times as many points.
        *x = unsafe { *row.get_unchecked(j + point * twiddles.len()) };
    }
    twiddled_butterfly::<V, 4, true>(&mut x, own);
    x
}
