//! Rows whose rings differ, so that each has an FFT of its own.
//!
//! The cells have the rings in their lanes, and are transposed into *waves*: for each ring, the real
//! and the imaginary parts of Z(m) by ascending m, and those of Z(-m) by descending m. These are
//! then folded into the ring's spectrum, which aliases the wavenumbers that it is too short for.
// Loops over the lanes are unrolled into registers, and read best with indices.
#![allow(clippy::needless_range_loop)]

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use commlayer::share;
use lanefft::LineFft;

use super::cell_row::{CellRow, CellRowMut};
use super::rows::{Row, Rows, Workspace};
use crate::Rings;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{
    MAX_PACKED_LANES, Packed, Real, Split, Vectors, dispatch_packed, to_words, with_real,
};

/// The phase of wavenumber m is that of m modulo this, times that of the rest.
const FINE_PHASES: usize = 32;

/// A ring and its mirror image.
struct Line {
    fft: Arc<LineFft>,
    /// The wavenumbers that it takes of a scalar, and of a vector.
    wavenumbers: [Range<usize>; 2],
}

impl Line {
    fn wavenumbers(&self, is_vector: bool, reach: usize) -> Range<usize> {
        let own = &self.wavenumbers[usize::from(is_vector)];
        own.start.min(own.end).min(reach)..own.end.min(reach)
    }
}

struct Block {
    lines: Vec<Line>,
    /// The points on its longest ring.
    width: usize,
    ticks: usize,
    scratch_len: usize,
    /// Complex vectors of exp(i m lon) at each ring's first longitude: for every m below
    /// [`FINE_PHASES`], and then for the multiples of that. It is empty if all rings start at 0.
    phases: Vec<f64>,
}

pub(crate) struct LineRows {
    vectors: Vectors,
    blocks: Vec<Block>,
}

impl LineRows {
    /// For the northern rings `pairs` of a grid, and the wavenumbers up to `truncation`.
    pub fn new(vectors: Vectors, rings: &Rings, pairs: Range<usize>, truncation: usize) -> Self {
        let (lanes, mut ffts) = (vectors.lanes(), HashMap::new());
        let mut line = |ring: usize| {
            let len = rings.lengths()[ring];
            let fft = ffts.entry(len).or_insert_with(|| Arc::new(LineFft::new(vectors, len)));
            let end =
                rings.wavenumber(ring).map_or(usize::MAX, |largest| largest.saturating_add(1));
            let is_pole = rings.nodes()[ring].is_pole();
            let wavenumbers = if is_pole { [0..1, 1..end.min(2)] } else { [0..end, 0..end] };
            Line { fft: fft.clone(), wavenumbers }
        };
        let block = |first: usize| {
            let own = first..pairs.end.min(first + lanes);
            let mut starts: Vec<_> = own.clone().map(|ring| rings.longitude(ring, 0)).collect();
            starts.resize(lanes, 0.0);
            let (lines, mut phases): (Vec<_>, _) = (own.map(&mut line).collect(), Vec::new());
            if starts.iter().any(|&start| start != 0.0) {
                for m in (0..FINE_PHASES).chain((0..truncation + lanes).step_by(FINE_PHASES)) {
                    phases.extend(starts.iter().map(|start| (m as f64 * start).cos()));
                    phases.extend(starts.iter().map(|start| (m as f64 * start).sin()));
                }
            }
            let most = |of: fn(&LineFft) -> usize| lines.iter().map(|line| of(&line.fft)).max();
            Block {
                width: most(LineFft::len).unwrap_or(0),
                scratch_len: most(LineFft::scratch_len).unwrap_or(0),
                ticks: lines.iter().map(|line| line.fft.ticks()).sum(),
                phases: to_words(vectors.precision, phases.into_iter()),
                lines,
            }
        };
        Self { vectors, blocks: pairs.clone().step_by(lanes).map(block).collect() }
    }

    /// Calls `copy` with where each piece of part `x` lies in a whole row, and where in the part.
    fn pieces(
        &self,
        block: usize,
        x: usize,
        px: usize,
        mut copy: impl FnMut(Range<usize>, Range<usize>),
    ) {
        let (own, width) = (&self.blocks[block], self.width(block, x, px));
        for (lane, line) in own.lines.iter().enumerate() {
            let span = share(line.fft.len(), px, x);
            for side in 2 * lane..2 * lane + 2 {
                let whole = side * own.width;
                copy(whole + span.start..whole + span.end, side * width..side * width + span.len());
            }
        }
    }
}

impl Rows for LineRows {
    fn width(&self, block: usize, _: usize, px: usize) -> usize {
        self.blocks[block].width.div_ceil(px)
    }

    fn ticks(&self, block: usize) -> usize {
        self.blocks[block].ticks
    }

    fn synthesize(
        &self,
        row: Row<'_>,
        cells: CellRow<'_>,
        points: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let block = &self.blocks[row.block];
        dispatch_packed!(self.vectors, V => {
            let mut work = Work::<V>::new(block, cells.reach(), workspace);
            work.read_cells(cells, V::slice(row.scale)[0]);
            let lines = cast_slice_mut(points).chunks_exact_mut(2 * block.width);
            for (lane, (line, points)) in block.lines.iter().zip(lines).enumerate() {
                work.fold(lane, line.fft.len(), line.wavenumbers(row.is_vector, cells.reach()));
                let (north, south) = points.split_at_mut(block.width);
                let [re, im] = &work.spectrum;
                line.fft.run(false, [&**re, &**im], [north, south], work.scratch, prefetcher);
            }
        });
    }

    fn analyze(
        &self,
        row: Row<'_>,
        points: &mut [f64],
        cells: CellRowMut<'_>,
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let (block, reach) = (&self.blocks[row.block], cells.reach());
        dispatch_packed!(self.vectors, V => {
            let mut work = Work::<V>::new(block, reach, workspace);
            let lines = cast_slice(points).chunks_exact(2 * block.width);
            for (lane, (line, points)) in block.lines.iter().zip(lines).enumerate() {
                let (north, south) = points.split_at(block.width);
                let [re, im] = &mut work.spectrum;
                line.fft.run(true, [north, south], [&mut **re, &mut **im], work.scratch, prefetcher);
                work.unfold(lane, line.fft.len(), line.wavenumbers(row.is_vector, reach));
            }
            work.waves[4 * block.lines.len() * work.pitch..].fill(Default::default());
            work.write_cells(cells, V::slice(row.scale)[0]);
        });
    }

    fn cut(&self, block: usize, points: &[f64], parts: &mut [&mut [f64]]) {
        let px = parts.len();
        with_real!(self.vectors.precision, R => for (x, part) in parts.iter_mut().enumerate() {
            let (points, part) = (cast_slice::<f64, R>(points), cast_slice_mut::<f64, R>(part));
            self.pieces(block, x, px, |whole, own| part[own].copy_from_slice(&points[whole]));
        });
    }

    fn join(&self, block: usize, parts: &[&[f64]], points: &mut [f64]) {
        with_real!(self.vectors.precision, R => for (x, part) in parts.iter().enumerate() {
            let (points, part) = (cast_slice_mut::<f64, R>(points), cast_slice::<f64, R>(part));
            self.pieces(block, x, parts.len(), |whole, own| points[whole].copy_from_slice(&part[own]));
        });
    }
}

/// The buffers of one row's transform.
struct Work<'a, V: Packed> {
    /// `[ring][part]`, with `pitch` values for each part, of which the first `len` are used.
    waves: &'a mut [V::Real],
    len: usize,
    pitch: usize,
    /// The real and the imaginary parts of one ring's spectrum.
    spectrum: [&'a mut [V::Real]; 2],
    scratch: &'a mut [V::Real],
    phases: &'a [Split<V>],
}

impl<'a, V: Packed> Work<'a, V> {
    #[inline(always)]
    fn new(block: &'a Block, reach: usize, workspace: &'a mut Workspace) -> Self {
        let (len, width) =
            (reach.next_multiple_of(V::LANES), block.width.next_multiple_of(V::LANES));
        // An odd number of vectors spreads the parts over the sets of the cache.
        let pitch = ((len / V::LANES) | 1) * V::LANES;
        let values = 4 * V::LANES * pitch + 2 * width;
        let all = cast_slice_mut(
            workspace.waves.values(values * size_of::<V::Real>() / size_of::<f64>()),
        );
        let (waves, spectrum) = all.split_at_mut(4 * V::LANES * pitch);
        Self {
            waves,
            len,
            pitch,
            spectrum: spectrum.split_at_mut(width).into(),
            scratch: cast_slice_mut(workspace.fft.values(block.scratch_len)),
            phases: cast_slice(&block.phases),
        }
    }

    /// Turns Z(m) and Z(-m) from longitude 0 to the rings' first longitudes, or `BACK`.
    #[inline(always)]
    fn shift<const BACK: bool>(&self, m: usize, [plus, minus]: [Split<V>; 2]) -> [Split<V>; 2] {
        if self.phases.is_empty() {
            return [plus, minus];
        }
        let coarse = self.phases[FINE_PHASES + m / FINE_PHASES];
        let phase = self.phases[m % FINE_PHASES].times::<false>(coarse);
        match BACK {
            false => [plus.times::<false>(phase), minus.times::<true>(phase)],
            true => [plus.times::<true>(phase), minus.times::<false>(phase)],
        }
    }

    /// Where the vector of wavenumbers from `first` on lies in a part of a ring's waves.
    #[inline(always)]
    fn place(&self, lane: usize, part: usize, first: usize) -> usize {
        (4 * lane + part) * self.pitch + if part < 2 { first } else { self.len - V::LANES - first }
    }

    #[inline(always)]
    fn read_cells(&mut self, cells: CellRow<'_>, scale: V) {
        for first in (0..self.len).step_by(V::LANES) {
            let mut squares = [[V::zero(); MAX_PACKED_LANES]; 4];
            for k in 0..V::LANES {
                let [plus, minus] =
                    self.shift::<false>(first + k, cells.spectrum(first + k, scale));
                (squares[0][k], squares[1][k]) = (plus.re, plus.im);
                (squares[2][V::LANES - 1 - k], squares[3][V::LANES - 1 - k]) = (minus.re, minus.im);
            }
            for part in 0..4 {
                V::transpose(&mut squares[part]);
                for lane in 0..V::LANES {
                    let place = self.place(lane, part, first);
                    squares[part][lane].store(&mut self.waves[place..]);
                }
            }
        }
    }

    #[inline(always)]
    fn write_cells(&self, mut cells: CellRowMut<'_>, scale: V) {
        for first in (0..self.len).step_by(V::LANES) {
            let mut squares = [[V::zero(); MAX_PACKED_LANES]; 4];
            for part in 0..4 {
                for lane in 0..V::LANES {
                    squares[part][lane] = V::load(&self.waves[self.place(lane, part, first)..]);
                }
                V::transpose(&mut squares[part]);
            }
            for k in 0..V::LANES {
                let plus = Split { re: squares[0][k], im: squares[1][k] };
                let minus =
                    Split { re: squares[2][V::LANES - 1 - k], im: squares[3][V::LANES - 1 - k] };
                cells.set(first + k, self.shift::<true>(first + k, [plus, minus]), scale);
            }
        }
    }

    /// Makes the spectrum of a ring of `points` from its `wavenumbers`, which start at 0 or 1.
    #[inline(always)]
    fn fold(&mut self, lane: usize, points: usize, wavenumbers: Range<usize>) {
        let (len, pitch) = (self.len, self.pitch);
        for part in 0..2 {
            let spectrum = &mut self.spectrum[part][..points];
            let waves = &mut self.waves[(4 * lane + part) * pitch..];
            waves[..wavenumbers.start].fill(Default::default());
            let (plus, aliased) = waves[..wavenumbers.end].split_at(points.min(wavenumbers.end));
            spectrum[..plus.len()].copy_from_slice(plus);
            spectrum[plus.len()..].fill(Default::default());
            for run in aliased.chunks(points) {
                add(spectrum, run);
            }
            // Z(0) is not added a second time.
            for run in waves[2 * pitch..][len - wavenumbers.end.max(1)..len - 1].rchunks(points) {
                add(&mut spectrum[points - run.len()..], run);
            }
        }
    }

    /// The transpose of [`Self::fold`].
    #[inline(always)]
    fn unfold(&mut self, lane: usize, points: usize, wavenumbers: Range<usize>) {
        let (len, pitch, zero) = (self.len, self.pitch, Default::default());
        for part in 0..2 {
            let spectrum = &self.spectrum[part][..points];
            let (plus, minus) = self.waves[(4 * lane + part) * pitch..].split_at_mut(2 * pitch);
            for run in plus[..wavenumbers.end].chunks_mut(points) {
                run.copy_from_slice(&spectrum[..run.len()]);
            }
            plus[..wavenumbers.start].fill(zero);
            plus[wavenumbers.end..len].fill(zero);
            let (beyond, minus) = minus[..len].split_at_mut(len - wavenumbers.end.max(1));
            beyond.fill(zero);
            let (minus, mean) = minus.split_at_mut(minus.len() - 1);
            mean[0] = plus[0];
            for run in minus.rchunks_mut(points) {
                run.copy_from_slice(&spectrum[points - run.len()..]);
            }
        }
    }
}

#[inline(always)]
fn add<R: Real>(sums: &mut [R], terms: &[R]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}
