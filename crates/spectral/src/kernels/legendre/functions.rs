//! Normalised associated Legendre functions, by a recurrence that cannot underflow.

use crate::geometry::Node;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_LANES, Precision, Real, Vector, convert};

/// 2^300
const LARGE: f64 = f64::from_bits((1023 + 300) << 52);
/// The degrees between two looks at the scale. No function grows by 2^200 in as many.
const DEGREES_PER_RESCALE: usize = 16;

/// Values below this are left out of the transforms. The functions have a mean square of 1.
pub(super) const fn negligible(precision: Precision) -> f64 {
    if matches!(precision, Precision::F32) { 1e-10 } else { 1e-17 }
}

/// e(n) in `sin(lat) P(n) = e(n + 1) P(n + 1) + e(n) P(n - 1)`.
pub(crate) fn epsilon(m: usize, n: usize) -> f64 {
    let (m, n) = (m as f64, n as f64);
    if n == m { 0.0 } else { ((n - m) * (n + m) / (4.0 * n * n - 1.0)).sqrt() }
}

/// Fills `values[k]` with P(m, m + k) at the latitude with this `sine` and `cosine`.
///
/// The functions have a mean square of 1 over the sphere and no Condon-Shortley sign. They are
/// right at any degree, although P(m, m) may be far below the range of `f64`; values under 1e-90
/// may come out as 0.
pub(crate) fn legendre_functions(m: usize, sine: f64, cosine: f64, values: &mut [f64]) {
    let Scaled { mut value, mut depth } = Scaled::sectoral(m, sectoral_norm(m), cosine);
    let mut previous = 0.0;
    for (n, out) in (m..).zip(values) {
        *out = if depth == 0 { value } else { 0.0 };
        (previous, value) = (value, (sine * value - epsilon(m, n) * previous) / epsilon(m, n + 1));
        Scaled::rescale(&mut value, &mut previous, &mut depth);
    }
}

/// The first wavenumber from which all values of a truncation are negligible, at this latitude and
/// nearer the pole.
pub(super) fn reach(truncation: usize, node: Node, precision: Precision) -> usize {
    let (wavenumbers, mut values): (Vec<_>, _) =
        ((0..=truncation).collect(), vec![0.0; truncation + 2]);
    wavenumbers.partition_point(|&m| {
        legendre_functions(m, node.sine, node.base(m), &mut values[m..]);
        // The margin covers the tables' other rounding.
        values[m..].iter().any(|value| value.abs() > negligible(precision) / 2.0)
    })
}

/// P(m, m) at the equator.
pub(super) fn sectoral_norm(m: usize) -> f64 {
    (1..=m).map(|k| 1.0 + 0.5 / k as f64).product::<f64>().sqrt()
}

/// The number `value / LARGE^(2 depth)`.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub value: f64,
    pub depth: u32,
}

impl Scaled {
    /// P(m, m) = norm cos(lat)^m
    pub fn sectoral(m: usize, norm: f64, cosine: f64) -> Self {
        let mut result = Self { value: norm, depth: 0 };
        let mut square = Self { value: cosine, depth: 0 };
        for bit in 0..usize::BITS - m.leading_zeros() {
            if m >> bit & 1 == 1 {
                result = result.times(square);
            }
            square = square.times(square);
        }
        result
    }

    fn times(self, other: Self) -> Self {
        let (value, depth) = (self.value * other.value, self.depth.saturating_add(other.depth));
        if value > 0.0 && value < 1.0 / LARGE {
            Self { value: value * (LARGE * LARGE), depth: depth.saturating_add(1) }
        } else if value > LARGE && depth > 0 {
            Self { value: value / (LARGE * LARGE), depth: depth - 1 }
        } else {
            Self { value, depth }
        }
    }

    /// As an `f64`, or 0 if it is far too small to matter.
    pub fn plain(self) -> f64 {
        match self.depth {
            0 => self.value,
            1 => self.value / (LARGE * LARGE),
            _ => 0.0,
        }
    }

    /// Keeps two successive values of a recurrence, which share a `depth`, within range.
    #[inline(always)]
    pub fn rescale(value: &mut f64, previous: &mut f64, depth: &mut u32) {
        let is_large = (*depth > 0) & (value.abs() > LARGE);
        let factor = if is_large { 1.0 / (LARGE * LARGE) } else { 1.0 };
        (*value, *previous, *depth) =
            (*value * factor, *previous * factor, *depth - u32::from(is_large));
    }
}

/// The recurrence of one wavenumber, for many latitudes at once.
#[derive(Default)]
pub(super) struct Recurrence {
    m: usize,
    norm: f64,
    /// a and b in `P(n + 1) = a sin(lat) P(n) + b P(n - 1)`.
    factors: Vec<[f64; 2]>,
}

impl Recurrence {
    pub fn reset(&mut self, series: Series) {
        let m = series.m;
        (self.m, self.norm) = (m, sectoral_norm(m));
        self.factors.clear();
        self.factors.extend((m..m + series.count).map(|n| {
            let next = epsilon(m, n + 1);
            [1.0 / next, -epsilon(m, n) / next]
        }));
    }

    /// Writes the values at two vectors of latitudes to the start of each run of `pitch` values, one
    /// run for each degree. Negligible values and padding are exact zeros.
    ///
    /// It computes in double precision, and no lane depends on another.
    #[inline(always)]
    pub fn fill<V: Vector, R: Real>(&self, nodes: &[Option<Node>], values: &mut [R], pitch: usize) {
        let mut blocks =
            [Block::<V>::new(self, &nodes[..V::LANES]), Block::new(self, &nodes[V::LANES..])];
        let limit = V::splat(negligible(R::PRECISION));
        let factors = self.factors.chunks(DEGREES_PER_RESCALE);
        for (values, factors) in values.chunks_mut(DEGREES_PER_RESCALE * pitch).zip(factors) {
            let [mut left, mut right] = [blocks[0].state, blocks[1].state];
            for (out, &[a, b]) in values.chunks_mut(pitch).zip(factors) {
                let (a, b) = (V::splat(a), V::splat(b));
                let both = [left.advance(a, b).flush(limit), right.advance(a, b).flush(limit)];
                convert::<f64, R>(bytemuck::cast_slice(&both), &mut out[..2 * V::LANES]);
            }
            blocks[0].rescale(left);
            blocks[1].rescale(right);
        }
    }
}

#[derive(Clone, Copy)]
struct State<V> {
    sine: V,
    value: V,
    previous: V,
    /// 1 in the lanes that are not scaled, and 0 in the others.
    visible: V,
}

impl<V: Vector> State<V> {
    /// Returns the present values and moves on one degree.
    #[inline(always)]
    fn advance(&mut self, a: V, b: V) -> V {
        let next = (a * self.sine).mul_add(self.value, b * self.previous);
        (self.previous, self.value) = (self.value, next);
        self.previous * self.visible
    }
}

struct Block<V> {
    state: State<V>,
    depths: [u32; MAX_LANES],
}

impl<V: Vector> Block<V> {
    #[inline(always)]
    fn new(recurrence: &Recurrence, nodes: &[Option<Node>]) -> Self {
        let zero = V::zero();
        let mut state = State { sine: zero, value: zero, previous: zero, visible: zero };
        let mut depths = [0; MAX_LANES];
        for (lane, node) in nodes[..V::LANES].iter().enumerate() {
            if let Some(node) = node {
                let start =
                    Scaled::sectoral(recurrence.m, recurrence.norm, node.base(recurrence.m));
                state.sine.lanes_mut()[lane] = node.sine;
                state.value.lanes_mut()[lane] = start.value;
                state.visible.lanes_mut()[lane] = f64::from(start.depth == 0);
                depths[lane] = start.depth;
            }
        }
        Self { state, depths }
    }

    #[inline(always)]
    fn rescale(&mut self, state: State<V>) {
        self.state = state;
        if self.depths == [0; MAX_LANES] {
            return;
        }
        let State { value, previous, visible, .. } = &mut self.state;
        for (lane, depth) in self.depths[..V::LANES].iter_mut().enumerate() {
            Scaled::rescale(&mut value.lanes_mut()[lane], &mut previous.lanes_mut()[lane], depth);
            visible.lanes_mut()[lane] = f64::from(*depth == 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::legendre_functions;

    /// By the addition theorem, the squares of one degree add up to 2n + 1 at any latitude. Here many
    /// that count start from a P(m, m) below the range of `f64`.
    #[test]
    fn legendre_functions_do_not_underflow() {
        let (n, (sine, cosine), mut values) = (3000, 1.2f64.sin_cos(), vec![0.0; 3001]);
        let square = |m: usize| {
            legendre_functions(m, sine, cosine, &mut values[m..]);
            values[n] * values[n] * if m == 0 { 1.0 } else { 2.0 }
        };
        assert!(((0..=n).map(square).sum::<f64>() / 6001.0 - 1.0).abs() < 1e-11);
    }
}
