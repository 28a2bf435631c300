//! Rows whose rings all have one length, and go through one FFT in the lanes of a vector.
//!
//! The FFT leaves the longitudes in its own order, which pointwise work does not mind.

use commlayer::share;
use lanefft::Fft;

use super::cell_row::{CellRow, CellRowMut};
use super::outer_pass::OuterPass;
use super::points::{gather_points, scatter_points};
use super::rows::{Row, Rows, Workspace};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::Vectors;

pub(crate) struct LaneRows {
    vectors: Vectors,
    fft: Fft,
    outer: Option<OuterPass>,
    scratch_len: usize,
    ticks: usize,
    longitudes: Vec<usize>,
    /// Where each wavenumber and its opposite stand in a spectrum.
    places: Vec<[usize; 2]>,
}

impl LaneRows {
    /// For rings of `len` points, which is over twice the `truncation`.
    pub fn new(vectors: Vectors, len: usize, truncation: usize) -> Self {
        let outer = OuterPass::new(vectors, len, truncation);
        let fft = match &outer {
            Some(outer) => Fft::with_outer_pass(vectors, len, outer.radix),
            None => Fft::new(vectors, len),
        };
        let mut longitudes = vec![0; len];
        fft.positions().iter().enumerate().for_each(|(lon, &position)| longitudes[position] = lon);
        let places = (0..len.div_ceil(2)).map(|m| [m, (len - m) % len]).collect();
        let ticks = fft.ticks(usize::from(outer.is_some()));
        Self { vectors, scratch_len: fft.scratch_len(), ticks, fft, outer, longitudes, places }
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
        if let Some(outer) = &self.outer {
            outer.read_cells(cells, row.scale, points);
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
        if let Some(outer) = &self.outer {
            self.run(true, 1, points, workspace, prefetcher);
            return outer.write_cells(points, row.scale, cells);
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
