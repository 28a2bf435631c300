//! Sets up a sequence: its factors, and the values that each tile starts from.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{STRIDE, Sequence, TILE, order_of};
use crate::geometry::Node;
use crate::kernels::legendre::functions::{Scaled, epsilon, sectoral_norm};
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES, Vector, dispatch};

const WIDEST_TILE: usize = TILE * MAX_LANES;

/// The factors of the sequence of order `m`.
pub(super) struct Factors {
    pub m: usize,
    /// The number of degrees, from m to T + 2. Only the neighbours need the last.
    count: usize,
    /// As [`Sequence::steps`].
    pub steps: Vec<[f64; 3]>,
    /// By degree index k: the weight of p(k / 2) in P(k), and in P(k + 2), which is 0 if k is odd.
    pub own: Vec<f64>,
    pub next: Vec<f64>,
}

impl Factors {
    fn degrees_of(series: Series) -> usize {
        series.m + series.count + 1 - order_of(series.m)
    }

    /// The steps of the sequence that `series` uses, with padding.
    pub fn steps_of(series: Series) -> usize {
        Self::degrees_of(series).div_ceil(2).next_multiple_of(STRIDE)
    }

    /// Those of the sequence that `series` uses.
    pub fn new(series: Series) -> Self {
        let (m, len) = (order_of(series.m), Self::steps_of(series));
        let (mut steps, mut own, mut next) = (Vec::new(), Vec::new(), Vec::new());
        let e: Vec<_> = (0..2 * len + 2).map(|k| epsilon(m, m + k)).collect();
        // x^2 Q(l) = up Q(l + 1) + middle Q(l) + down Q(l - 1), where Q(l) = P(2l + 1) / x = s(l) p(l).
        let (mut scale_before, mut scale) = (0.0, 1.0);
        for l in 0..len {
            let [e0, e1, e2, e3] = [0, 1, 2, 3].map(|offset| e[2 * l + offset]);
            let (up, middle, down) = (e2 * e3, e1 * e1 + e2 * e2, e0 * e1);
            let scale_after = if l == 0 { 1.0 } else { -scale_before * down / up };
            let a = scale / (up * scale_after);
            steps.push([a, -a * middle, a * (1.0 - middle)]);
            own.extend([scale * e1, scale]);
            next.extend([scale * e2, 0.0]);
            (scale_before, scale) = (scale, scale_after);
        }
        Self { m, count: Self::degrees_of(series), steps, own, next }
    }
}

/// Where the numbers of a [`Sequence`] lie: its starts, its steps and its seeds, in that order.
pub(super) struct Placed {
    pub values: Range<usize>,
    used: usize,
    /// The tiles that are not negligible.
    live: usize,
}

impl Placed {
    #[inline]
    pub fn view<'a>(&'a self, values: &'a [f64], tiles: usize) -> Sequence<'a> {
        let (used, len) = (self.used, self.used.next_multiple_of(STRIDE));
        let (starts, rest) = values[self.values.clone()].split_at(whole(self.live));
        let (steps, seeds) = rest.split_at(whole(3 * len));
        let (steps, starts) = (&steps.as_chunks().0[..len], &cast_slice(starts)[..self.live]);
        Sequence { steps, used, first_tile: tiles - self.live, starts, seeds }
    }
}

/// Rounds up to whole vectors.
fn whole(values: usize) -> usize {
    values.next_multiple_of(MAX_LANES)
}

/// Finds where sequences start at some latitudes.
pub(super) struct Seeder<'a> {
    pub cpu: Cpu,
    pub nodes: &'a [Node],
    /// The variable of the recurrence at the `nodes`.
    pub squares: &'a [f64],
    pub polar_tiles: usize,
    /// A latitude counts from the step at which a function there first exceeds this.
    pub significant: f64,
}

impl Seeder<'_> {
    /// The most values that a sequence of so many `steps` takes up.
    pub fn most_values(&self, steps: usize) -> usize {
        whole(self.nodes.len()) + whole(3 * steps) + whole(2 * self.squares.len())
    }

    /// Writes the numbers of a sequence to `values` at `end`, and moves that on.
    pub fn place(&self, factors: &Factors, values: &mut [f64], end: &mut usize) -> Placed {
        let (Factors { m, count, steps, own, .. }, width) = (factors, TILE * self.cpu.lanes());
        // From the equator to the pole, until a tile is negligible throughout.
        let norm = sectoral_norm(*m) / own[0];
        let mut tiles: Vec<(usize, _)> = Vec::new();
        for (number, nodes) in self.nodes.chunks(width).enumerate().rev() {
            let search = Search {
                steps,
                own: &own[..*count],
                significant: self.significant,
                is_polar: number < self.polar_tiles,
                earliest: tiles.last().map_or(0, |&(start, _)| start),
            };
            let first = nodes.iter().map(|node| Scaled::sectoral(*m, norm, node.base(*m)));
            let squares = &self.squares[number * width..];
            let found = dispatch!(self.cpu, V => search.run::<{ TILE * V::LANES }>(first, squares));
            let Some(found) = found else { break };
            tiles.push(found);
        }
        tiles.reverse();

        let (start, live) = (*end, tiles.len());
        let seeds = start + whole(live) + whole(3 * steps.len());
        for (to, &(step, _)) in cast_slice_mut(&mut values[start..]).iter_mut().zip(&tiles) {
            *to = step;
        }
        values[start + whole(live)..][..3 * steps.len()].copy_from_slice(steps.as_flattened());
        let lists = tiles.iter().flat_map(|(_, p)| p);
        for (to, from) in values[seeds..].chunks_exact_mut(width).zip(lists) {
            to.copy_from_slice(&from[..width]);
        }
        *end = whole(seeds + 2 * width * live);
        Placed { values: start..*end, used: count.div_ceil(2), live }
    }
}

/// Runs the recurrence through the range where `f64` would underflow, to find a tile's start.
struct Search<'a> {
    steps: &'a [[f64; 3]],
    own: &'a [f64],
    significant: f64,
    is_polar: bool,
    /// The first step of the tile next to it towards the equator. It does not start before that.
    earliest: usize,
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
                let limit = self.significant / self.own[2 * l].abs();
                for lane in 0..W {
                    Scaled::rescale(&mut p[lane], &mut before[lane], &mut depths[lane]);
                    let is_significant = (depths[lane] == 0) & (p[lane].abs() > limit);
                    (counts[lane], found) = (counts[lane] | is_significant, found | is_significant);
                }
                if l % STRIDE == 0 && (!found || l <= self.earliest) {
                    start = (l, p, before, depths);
                }
                if counts == [true; W] && l >= self.earliest {
                    break;
                }
            }
            let (a, b) = (self.steps[l][0], self.steps[l][1 + usize::from(self.is_polar)]);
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
