//! An in-place FFT of whole vectors, which needs no shuffles and no reordering pass.
//!
//! The inverse decimates in frequency and leaves the longitudes in digit-reversed order; the
//! forward transform takes them so. Pointwise work in between does not mind.
#![allow(unsafe_code)]

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::butterflies::butterfly;
use super::cells::{CellRow, CellRowMut};
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Cpu, Split, Vector, dispatch};
use crate::problem::is_smooth;

/// The passes that span at most this many bytes are run together, a span at a time.
const CACHED_BYTES: usize = 16 << 10;

/// exp(2 pi i `part` / `whole`), exact at the quarters.
pub(crate) fn turn(part: usize, whole: usize) -> Complex {
    let quarters = (4 * part + whole / 2) / whole;
    let rest = ((4 * part) as f64 - (quarters * whole) as f64) / whole as f64;
    Complex::from_polar(1.0, FRAC_PI_2 * rest) * Complex::i().powu(quarters as u32 % 4)
}

struct Pass {
    radix: usize,
    /// The length of the transforms that this pass splits.
    span: usize,
    /// `[butterfly][leg - 1]`
    twiddles: Vec<Complex>,
}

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
        let passes = passes(len);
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

    /// How often a transform calls [`Prefetcher::step`].
    pub fn steps(&self) -> usize {
        let Method::Vectors(passes) = &self.method else { return 0 };
        let (wide, narrow) = by_width(self.cpu, passes);
        wide.len()
            + narrow.first().map_or(0, |pass| self.positions.len() / pass.span * narrow.len())
    }

    /// From a row's cells, each lane times `scale`, to its longitudes.
    pub fn synthesize(
        &self,
        cells: CellRow<'_>,
        scale: &[f64],
        row: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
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

    fn run<const FORWARD: bool>(&self, row: &mut [f64], prefetcher: &mut Prefetcher) {
        let lanes = self.cpu.lanes();
        let row = &mut row[..2 * lanes * self.positions.len()];
        match &self.method {
            Method::Vectors(passes) => transform::<FORWARD>(self.cpu, passes, row, prefetcher),
            Method::LaneByLane(plans) => lane_by_lane(&*plans[usize::from(FORWARD)], lanes, row),
        }
    }
}

fn passes(len: usize) -> Vec<Pass> {
    let (mut passes, mut span) = (Vec::new(), len);
    while span > 1 {
        let fitting = [5, 3, 4].into_iter().find(|&radix| span.is_multiple_of(radix));
        let radix = if span == 8 { 8 } else { fitting.unwrap_or(2) };
        let legs = |j| (1..radix).map(move |leg| turn(j * leg, span));
        passes.push(Pass { radix, span, twiddles: (0..span / radix).flat_map(legs).collect() });
        span /= radix;
    }
    passes
}

/// The passes that each sweep the whole row, and those that are run together.
fn by_width(cpu: Cpu, passes: &[Pass]) -> (&[Pass], &[Pass]) {
    passes.split_at(passes.partition_point(|pass| pass.span * 16 * cpu.lanes() > CACHED_BYTES))
}

fn transform<const FORWARD: bool>(
    cpu: Cpu,
    passes: &[Pass],
    row: &mut [f64],
    prefetcher: &mut Prefetcher,
) {
    let (wide, narrow) = by_width(cpu, passes);
    let mut run = |pass: &Pass, data: &mut [f64]| {
        prefetcher.step();
        pass.run::<FORWARD>(cpu, data);
    };
    if !FORWARD {
        wide.iter().for_each(|pass| run(pass, row));
    }
    for span in row.chunks_exact_mut(narrow.first().map_or(1, |pass| pass.span) * 2 * cpu.lanes()) {
        for index in 0..narrow.len() {
            run(&narrow[if FORWARD { narrow.len() - 1 - index } else { index }], span);
        }
    }
    if FORWARD {
        wide.iter().rev().for_each(|pass| run(pass, row));
    }
}

impl Pass {
    #[inline(never)]
    fn run<const FORWARD: bool>(&self, cpu: Cpu, data: &mut [f64]) {
        dispatch!(cpu, V => {
            let data = cast_slice_mut::<f64, Split<V>>(data);
            match (self.radix, self.span) {
                (2, _) => last::<V, 2, FORWARD>(data),
                (8, _) => last::<V, 8, FORWARD>(data),
                (4, 4) => last::<V, 4, FORWARD>(data),
                (4, _) => self.twiddled::<V, 4, FORWARD>(data),
                (3, _) => self.twiddled::<V, 3, FORWARD>(data),
                (_, _) => self.twiddled::<V, 5, FORWARD>(data),
            }
        });
    }

    #[inline(always)]
    fn twiddled<V: Vector, const R: usize, const FORWARD: bool>(&self, data: &mut [Split<V>]) {
        let step = self.twiddles.len() / (R - 1);
        for span in data.chunks_exact_mut(R * step) {
            for (j, twiddles) in self.twiddles.chunks_exact(R - 1).enumerate() {
                let mut x = [Split::zero(); R];
                for (leg, x) in x.iter_mut().enumerate() {
                    // SAFETY: j < step and leg < R, and the span has R * step points.
                    *x = unsafe { *span.get_unchecked(j + leg * step) };
                    if FORWARD && leg > 0 {
                        *x = x.rotate::<true>(twiddles[leg - 1]);
                    }
                }
                butterfly::<V, R, FORWARD>(&mut x);
                for (leg, mut x) in x.into_iter().enumerate() {
                    if !FORWARD && leg > 0 {
                        x = x.rotate::<false>(twiddles[leg - 1]);
                    }
                    // SAFETY: as above.
                    unsafe { *span.get_unchecked_mut(j + leg * step) = x };
                }
            }
        }
    }
}

/// The pass whose twiddles are all 1.
#[inline(always)]
fn last<V: Vector, const R: usize, const FORWARD: bool>(data: &mut [Split<V>]) {
    for points in data.as_chunks_mut::<R>().0 {
        let mut x = *points;
        butterfly::<V, R, FORWARD>(&mut x);
        *points = x;
    }
}

fn lane_by_lane(plan: &dyn rustfft::Fft<f64>, lanes: usize, row: &mut [f64]) {
    let mut room = vec![Complex::ZERO; plan.len() + plan.get_inplace_scratch_len()];
    let (values, scratch) = room.split_at_mut(plan.len());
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
