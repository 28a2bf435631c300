//! An in-place FFT of whole vectors, which needs no shuffles and no reordering pass.
//!
//! The inverse decimates in frequency and leaves the longitudes in digit-reversed order; the
//! forward transform takes them so. Pointwise work in between does not mind.

use std::sync::Arc;

use super::cells::{CellRow, CellRowMut};
use super::passes::Pass;
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::Cpu;
use crate::problem::is_smooth;

/// A part of a row of at most this size stays in the nearest cache.
const CACHED_BYTES: usize = 16 << 10;

enum Method {
    Vectors(Vec<Pass>),
    /// For lengths with a prime factor above 5: the inverse and the forward plan.
    LaneByLane([Arc<dyn rustfft::Fft<f64>>; 2]),
}

/// Unnormalised transforms of rows of one length.
pub(crate) struct Fft {
    cpu: Cpu,
    method: Method,
    positions: Vec<usize>,
    longitudes: Vec<usize>,
    /// Where each wavenumber and its opposite stand in a spectrum.
    places: Vec<[usize; 2]>,
}

impl Fft {
    pub fn new(cpu: Cpu, len: usize) -> Self {
        if !is_smooth(len) {
            let mut planner = rustfft::FftPlanner::new();
            let plans = [planner.plan_fft_inverse(len), planner.plan_fft_forward(len)];
            return Self::with(cpu, Method::LaneByLane(plans), (0..len).collect());
        }
        let passes = Pass::plan(cpu, len);
        let position = |mut index: usize| {
            let mut position = 0;
            for pass in &passes {
                position += index % pass.radix * (pass.span / pass.radix);
                index /= pass.radix;
            }
            position
        };
        let positions = (0..len).map(position).collect();
        Self::with(cpu, Method::Vectors(passes), positions)
    }

    fn with(cpu: Cpu, method: Method, positions: Vec<usize>) -> Self {
        let (len, mut longitudes) = (positions.len(), positions.clone());
        positions.iter().enumerate().for_each(|(lon, &position)| longitudes[position] = lon);
        let places = (0..len.div_ceil(2)).map(|m| [m, (len - m) % len]).collect();
        Self { cpu, method, positions, longitudes, places }
    }

    /// The points in a row.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Which longitude stands at each position of a row.
    pub fn longitudes(&self) -> &[usize] {
        &self.longitudes
    }

    /// Where each longitude stands in a row.
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// From a row's cells, each lane times `scale`, to its longitudes.
    pub fn synthesize(
        &self,
        cells: CellRow<'_>,
        scale: &[f64],
        row: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        if let Some((first, rest)) = self.cell_pass() {
            first.read_cells(self.cpu, cells, scale, &mut row[..self.values()]);
            return transform::<false>(self.cpu, rest, &mut row[..self.values()], prefetcher);
        }
        let (point, reach) = (2 * self.cpu.lanes(), cells.reach());
        cells.gather(scale, &self.places, row);
        row[reach * point..(self.len() + 1 - reach) * point].fill(0.0);
        self.run::<false>(row, prefetcher);
    }

    /// From a row's longitudes, which are overwritten, to its cells, each lane times `scale`.
    pub fn analyze(
        &self,
        row: &mut [f64],
        scale: &[f64],
        cells: CellRowMut<'_>,
        prefetcher: &mut Prefetcher,
    ) {
        if let Some((last, rest)) = self.cell_pass() {
            transform::<true>(self.cpu, rest, &mut row[..self.values()], prefetcher);
            return last.write_cells(self.cpu, &row[..self.values()], scale, cells);
        }
        self.run::<true>(row, prefetcher);
        cells.scatter(scale, &self.places, row);
    }

    /// From a whole spectrum to longitudes.
    pub fn inverse(&self, row: &mut [f64]) {
        self.run::<false>(row, &mut Prefetcher::default());
    }

    /// From longitudes to a whole spectrum.
    pub fn forward(&self, row: &mut [f64]) {
        self.run::<true>(row, &mut Prefetcher::default());
    }

    /// How often the transform of a row calls [`Prefetcher::tick`].
    pub fn ticks(&self) -> usize {
        let passes = match (self.cell_pass(), &self.method) {
            (Some((_, rest)), _) => rest,
            (None, Method::Vectors(passes)) => passes,
            (None, Method::LaneByLane(_)) => &[],
        };
        passes.iter().map(|pass| self.len() / pass.radix).sum()
    }

    /// The values in a row.
    fn values(&self) -> usize {
        2 * self.cpu.lanes() * self.len()
    }

    /// The pass that can read and write the cells itself, if there is one, and the others.
    fn cell_pass(&self) -> Option<(&Pass, &[Pass])> {
        let Method::Vectors(passes) = &self.method else { return None };
        passes.split_first().filter(|(first, _)| first.radix == 4)
    }

    fn run<const FORWARD: bool>(&self, row: &mut [f64], prefetcher: &mut Prefetcher) {
        let (lanes, row) = (self.cpu.lanes(), &mut row[..self.values()]);
        match &self.method {
            Method::Vectors(passes) => transform::<FORWARD>(self.cpu, passes, row, prefetcher),
            Method::LaneByLane(plans) => lane_by_lane(&*plans[usize::from(FORWARD)], lanes, row),
        }
    }
}

/// Runs each pass on all of `row`, depth first, so that a part that fits the nearest cache goes
/// through all its passes before the next part starts.
fn transform<const FORWARD: bool>(
    cpu: Cpu,
    passes: &[Pass],
    row: &mut [f64],
    prefetcher: &mut Prefetcher,
) {
    let Some((widest, rest)) = passes.split_first() else { return };
    let span = widest.span * 2 * cpu.lanes();
    let part = if rest.is_empty() || size_of_val(row) <= CACHED_BYTES { row.len() } else { span };
    for part in row.chunks_exact_mut(part) {
        if FORWARD {
            transform::<FORWARD>(cpu, rest, part, prefetcher);
        }
        widest.run::<FORWARD>(cpu, part, prefetcher);
        if !FORWARD {
            transform::<FORWARD>(cpu, rest, part, prefetcher);
        }
    }
}

fn lane_by_lane(plan: &dyn rustfft::Fft<f64>, lanes: usize, row: &mut [f64]) {
    let mut buffer = vec![Complex::ZERO; plan.len() + plan.get_inplace_scratch_len()];
    let (values, scratch) = buffer.split_at_mut(plan.len());
    for lane in 0..lanes {
        for (value, point) in values.iter_mut().zip(row.chunks_exact(2 * lanes)) {
            *value = Complex::new(point[lane], point[lanes + lane]);
        }
        plan.process_with_scratch(values, scratch);
        for (value, point) in values.iter().zip(row.chunks_exact_mut(2 * lanes)) {
            (point[lane], point[lanes + lane]) = (value.re, value.im);
        }
    }
}
