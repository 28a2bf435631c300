//! Sets up each wavenumber's recurrence: its factors, and the values that each tile starts from.

use std::ops::Range;

use commlayer::Buffer;

use super::{STRIDE, Wave, tile_vectors};
use crate::Result;
use crate::geometry::Node;
use crate::kernels::legendre::functions::{Scaled, epsilon, sectoral_norm};
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES, Vector, dispatch};

const WIDEST_TILE: usize = tile_vectors(MAX_LANES) * MAX_LANES;

/// Where the numbers of a [`Wave`] lie: its steps, `own`, `next` and its seeds, in that order.
pub(super) struct Placed {
    series: Series,
    pub values: Range<usize>,
    starts: Vec<usize>,
}

impl Placed {
    pub fn view<'a>(&'a self, values: &'a [f64], tiles: usize) -> Wave<'a> {
        let [steps, own, next] = lengths(self.series);
        let (steps, rest) = values[self.values.clone()].split_at(steps);
        let (own, rest) = rest.split_at(own);
        let (next, seeds) = rest.split_at(next);
        let (steps, starts) = (&steps.as_chunks().0[..own.len() / 2], &self.starts);
        Wave {
            series: self.series,
            steps,
            own,
            next,
            first_tile: tiles - starts.len(),
            starts,
            seeds,
        }
    }
}

/// The values that the steps, `own` and `next` take up. Each is a whole number of vectors.
fn lengths(series: Series) -> [usize; 3] {
    let steps = series.count.div_ceil(2).next_multiple_of(STRIDE);
    [(3 * steps).next_multiple_of(MAX_LANES), 2 * steps, MAX_LANES + 2 * steps]
}

/// Returns the numbers of all wavenumbers. `squares` is the variable of the recurrence at `nodes`.
/// A latitude counts from the step at which a function there first exceeds `significant`.
pub(super) fn set_up(
    cpu: Cpu,
    series: &[Series],
    nodes: &[Node],
    squares: &[f64],
    polar_tiles: usize,
    significant: f64,
) -> Result<(Buffer<f64>, Vec<Placed>)> {
    let width = tile_vectors(cpu.lanes()) * cpu.lanes();
    let most = |&series: &Series| lengths(series).iter().sum::<usize>() + 2 * squares.len();
    let (mut values, mut waves, mut end) =
        (Buffer::new(series.iter().map(most).sum())?, Vec::new(), 0);
    for &series in series {
        let [steps, own, next] = lengths(series);
        let (start, len) = (end, steps + own + next);
        let (steps, rest) = values[start..].split_at_mut(steps);
        let (own, rest) = rest.split_at_mut(own);
        let (next, seeds) = rest.split_at_mut(next);
        let steps = &mut steps.as_chunks_mut().0[..own.len() / 2];
        make_factors(series, steps, own, &mut next[MAX_LANES..]);

        // From the equator to the pole, until a tile is negligible throughout.
        let norm = sectoral_norm(series.m) / own[0];
        let mut tiles: Vec<(usize, _)> = Vec::new();
        for (number, nodes) in nodes.chunks(width).enumerate().rev() {
            let search = Search {
                steps,
                own: &own[..series.count],
                significant,
                is_polar: number < polar_tiles,
                earliest: tiles.last().map_or(0, |&(start, _)| start),
            };
            let first =
                nodes.iter().map(|node| Scaled::sectoral(series.m, norm, node.base(series.m)));
            let squares = &squares[number * width..];
            let found = dispatch!(cpu, V => match V::LANES {
                8 => search.run::<32>(first, squares),
                4 => search.run::<8>(first, squares),
                _ => search.run::<4>(first, squares),
            });
            let Some(found) = found else { break };
            tiles.push(found);
        }
        tiles.reverse();
        for (to, from) in seeds.chunks_exact_mut(width).zip(tiles.iter().flat_map(|(_, p)| p)) {
            to.copy_from_slice(&from[..width]);
        }
        end += len + 2 * width * tiles.len();
        waves.push(Placed {
            series,
            values: start..end,
            starts: tiles.iter().map(|tile| tile.0).collect(),
        });
    }
    Ok((values, waves))
}

/// Fills the lists that [`Wave`] describes.
fn make_factors(series: Series, steps: &mut [[f64; 3]], own: &mut [f64], next: &mut [f64]) {
    let e: Vec<_> = (0..own.len() + 2).map(|k| epsilon(series.m, series.m + k)).collect();
    // x^2 Q(l) = up Q(l + 1) + middle Q(l) + down Q(l - 1), where Q(l) = P(2l + 1) / x = s(l) p(l).
    let (mut scale_before, mut scale) = (0.0, 1.0);
    for (l, step) in steps.iter_mut().enumerate() {
        let [e0, e1, e2, e3] = [0, 1, 2, 3].map(|offset| e[2 * l + offset]);
        let (up, middle, down) = (e2 * e3, e1 * e1 + e2 * e2, e0 * e1);
        let scale_after = if l == 0 { 1.0 } else { -scale_before * down / up };
        let a = scale / (up * scale_after);
        *step = [a, -a * middle, a * (1.0 - middle)];
        (own[2 * l], own[2 * l + 1], next[2 * l]) = (scale * e1, scale, scale * e2);
        (scale_before, scale) = (scale, scale_after);
    }
    own[series.count..].fill(0.0);
    next[series.count - 2..own.len()].fill(0.0);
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
