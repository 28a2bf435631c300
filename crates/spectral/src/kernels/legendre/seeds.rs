//! What the [recurrence](super::recurrence) of one wavenumber is set up with: its factors, and the
//! values that each tile of latitudes starts from.

use commlayer::Buffer;

use super::functions::{Scaled, epsilon, sectoral_norm};
use crate::Result;
use crate::gauss::Node;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES, Vector, dispatch};

/// A latitude counts from the step at which a function there first exceeds this. It is above the
/// tables' limit, so such a latitude is within the [reach](super::Latitudes::reaches) of its block.
const SIGNIFICANT: f64 = 1e-16;
/// The steps between two looks at the values' size. Tiles start, and end, at multiples of it.
const STRIDE: usize = 4;
const WIDEST_TILE: usize = tile_vectors(MAX_LANES) * MAX_LANES;

/// The vectors in a tile: as many as the registers hold, of which AVX-512 has twice as many.
pub(super) const fn tile_vectors(lanes: usize) -> usize {
    if lanes == 8 { 4 } else { 2 }
}

/// The factors of one step.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub a: f64,
    /// For x^2 as the variable, and for x^2 - 1.
    pub b: [f64; 2],
}

pub(super) struct WaveSeeds {
    pub series: Series,
    pub steps: Vec<Step>,
    /// By degree index k: the weight of p(k / 2) in P(k), and in P(k + 2) if k is even.
    own: Vec<f64>,
    next: Vec<f64>,
    /// The tiles before this one are negligible throughout.
    pub first_tile: usize,
    /// For each of the others: its first step.
    pub starts: Vec<usize>,
    /// For each of them: p at that step, and at the step before.
    pub seeds: Buffer<f64>,
}

impl WaveSeeds {
    /// `squares` is the variable of the recurrence, in whole tiles, of which some are polar.
    pub fn new(
        cpu: Cpu,
        series: Series,
        nodes: &[Node],
        squares: &[f64],
        polar_tiles: usize,
    ) -> Result<Self> {
        let count = series.count.div_ceil(2).next_multiple_of(STRIDE);
        let e: Vec<_> = (0..2 * count + 2).map(|k| epsilon(series.m, series.m + k)).collect();
        let (mut steps, mut own, mut next) = (Vec::new(), Vec::new(), Vec::new());
        // x^2 Q(l) = up Q(l + 1) + middle Q(l) + down Q(l - 1), where Q(l) = P(2l + 1) / x.
        let (mut scale_before, mut scale) = (0.0, 1.0);
        for l in 0..count {
            let [e0, e1, e2, e3] = [0, 1, 2, 3].map(|offset| e[2 * l + offset]);
            let (up, middle, down) = (e2 * e3, e1 * e1 + e2 * e2, e0 * e1);
            let scale_after = if l == 0 { 1.0 } else { -scale_before * down / up };
            let a = scale / (up * scale_after);
            steps.push(Step { a, b: [-a * middle, a * (1.0 - middle)] });
            own.extend([scale * e1, scale]);
            next.extend([scale * e2, 0.0]);
            (scale_before, scale) = (scale, scale_after);
        }

        // From the equator to the pole, until a tile is negligible throughout.
        let (width, norm) =
            (tile_vectors(cpu.lanes()) * cpu.lanes(), sectoral_norm(series.m) / e[1]);
        let mut tiles = Vec::new();
        for (number, (nodes, squares)) in
            nodes.chunks(width).zip(squares.chunks(width)).enumerate().rev()
        {
            let search =
                Search { steps: &steps, own: &own[..series.count], is_polar: number < polar_tiles };
            let first = nodes
                .iter()
                .map(|node| Scaled::sectoral(series.m, norm, node.cosine_square.sqrt()));
            let Some(found) = dispatch!(cpu, V => match V::LANES {
                8 => search.run::<32>(first, squares),
                4 => search.run::<8>(first, squares),
                _ => search.run::<4>(first, squares),
            }) else {
                break;
            };
            tiles.push(found);
        }
        let mut seeds = Buffer::new(2 * width * tiles.len())?;
        let lists = tiles.iter().rev().flat_map(|(_, seeds)| seeds);
        seeds
            .chunks_exact_mut(width)
            .zip(lists)
            .for_each(|(to, from)| to.copy_from_slice(&from[..width]));
        let (first_tile, starts) = (
            squares.len() / width - tiles.len(),
            tiles.iter().rev().map(|&(start, _)| start).collect(),
        );
        Ok(Self { series, steps, own, next, first_tile, starts, seeds })
    }

    /// From `coefficients` by degree index to the `terms` that multiply p(k / 2), or x times that.
    #[inline(always)]
    pub fn make_terms(&self, coefficients: &[f64], terms: &mut [f64]) {
        terms[coefficients.len()..].fill(0.0);
        for ((term, own), coefficient) in terms.iter_mut().zip(&self.own).zip(coefficients) {
            *term = own * coefficient;
        }
        for ((term, next), coefficient) in terms.iter_mut().zip(&self.next).zip(&coefficients[2..])
        {
            *term += next * coefficient;
        }
    }

    /// The transpose of [`Self::make_terms`]: from the integrals against p to the coefficients.
    #[inline(always)]
    pub fn collect_terms(&self, terms: &[f64], coefficients: &mut [f64]) {
        for ((coefficient, own), term) in coefficients.iter_mut().zip(&self.own).zip(terms) {
            *coefficient = own * term;
        }
        for ((coefficient, next), term) in coefficients[2..].iter_mut().zip(&self.next).zip(terms) {
            *coefficient += next * term;
        }
    }
}

/// Runs the recurrence through the range where `f64` would underflow, to find a tile's start.
struct Search<'a> {
    steps: &'a [Step],
    own: &'a [f64],
    is_polar: bool,
}

impl Search<'_> {
    /// Returns the first step and the seeds of a tile of `W` latitudes, unless it is negligible
    /// throughout. A latitude that is negligible throughout gets seeds of 0.
    #[inline(always)]
    fn run<const W: usize>(
        &self,
        first: impl Iterator<Item = Scaled>,
        squares: &[f64],
    ) -> Option<(usize, [[f64; WIDEST_TILE]; 2])> {
        let (mut p, mut before, mut depths) = ([0.0; W], [0.0; W], [0; W]);
        // Padding has nothing to wait for, and its values stay 0.
        let mut counts = [true; W];
        for (lane, scaled) in first.enumerate() {
            (p[lane], depths[lane], counts[lane]) = (scaled.value, scaled.depth, false);
        }
        let (squares, last) = (&squares[..W], (self.own.len() - 1) / 2);
        let (mut start, mut found) = ((0, p, before, depths), false);
        for l in 0..=last {
            if l % STRIDE == 0 || l == last {
                let limit = SIGNIFICANT / self.own[2 * l].abs();
                for lane in 0..W {
                    Scaled::rescale(&mut p[lane], &mut before[lane], &mut depths[lane]);
                    let is_significant = (depths[lane] == 0) & (p[lane].abs() > limit);
                    (counts[lane], found) = (counts[lane] | is_significant, found | is_significant);
                }
                if counts == [true; W] {
                    break;
                } else if !found && l % STRIDE == 0 {
                    start = (l, p, before, depths);
                }
            }
            let (a, b) = (self.steps[l].a, self.steps[l].b[usize::from(self.is_polar)]);
            for lane in 0..W {
                (before[lane], p[lane]) =
                    (p[lane], (a * squares[lane] + b) * p[lane] + before[lane]);
            }
        }
        let ((step, p, before, depths), mut seeds) = (start, [[0.0; WIDEST_TILE]; 2]);
        for lane in (0..W).filter(|&lane| counts[lane]) {
            let plain = |value| Scaled { value, depth: depths[lane] }.plain();
            (seeds[0][lane], seeds[1][lane]) = (plain(p[lane]), plain(before[lane]));
        }
        found.then_some((step, seeds))
    }
}
