//! Winds to and from vorticity and divergence, by the recurrence in degree.
//!
//! With e(n) = sqrt((n^2 - m^2) / (4 n^2 - 1)), the Legendre functions obey
//! `cos(lat) dP(n)/dlat = (n + 1) e(n) P(n - 1) - n e(n + 1) P(n + 1)`.
//! So a vector needs no table of derivatives, only one degree beyond the truncation.

use crate::kernels::legendre::epsilon;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, Split, Vector, dispatch};

/// The weights that tie each degree of one wavenumber to itself and to its two neighbours.
pub(crate) struct Stencil {
    series: Series,
    /// For each vector of degrees: the weights of the same degree, the one below and the one above.
    weights: Scratch,
}

impl Stencil {
    fn new(series: Series, lanes: usize, weights_at: impl Fn(usize) -> [f64; 3]) -> Self {
        let mut aligned = Scratch::default();
        let weights = aligned.values(3 * series.padded);
        weights.fill(0.0);
        for k in 0..series.count {
            for (which, weight) in weights_at(series.m + k).into_iter().enumerate() {
                weights[(k / lanes * 3 + which) * lanes + k % lanes] = weight;
            }
        }
        Self { series, weights: aligned }
    }

    pub fn weights(&self) -> &[f64] {
        self.weights.contents()
    }

    /// Takes vorticity and divergence to u cos(lat) and v cos(lat).
    pub fn to_winds(series: Series, lanes: usize, radius: f64) -> Self {
        let m = series.m;
        let top = m + series.count - 1;
        Self::new(series, lanes, |n| {
            let degree = n as f64;
            let same = if n > 0 && n < top { m as f64 / (degree * (degree + 1.0)) } else { 0.0 };
            let below = if n > 1 { epsilon(m, n) / degree } else { 0.0 };
            let above = if n + 1 < top { epsilon(m, n + 1) / (degree + 1.0) } else { 0.0 };
            [-radius * same, -radius * below, radius * above]
        })
    }

    /// Takes u / cos(lat) and v / cos(lat) to vorticity and divergence.
    pub fn from_winds(series: Series, lanes: usize, radius: f64) -> Self {
        let m = series.m;
        let top = m + series.count - 1;
        Self::new(series, lanes, |n| {
            let degree = n as f64;
            let weights = [m as f64, (degree + 1.0) * epsilon(m, n), -degree * epsilon(m, n + 1)];
            weights.map(|weight| if n < top { weight / radius } else { 0.0 })
        })
    }

    /// Applies some `weights` to vector `i` of two series, each given with its neighbours in degree:
    /// `(vorticity, divergence)` gives `(u, v)`, or `(u, v)` gives `(vorticity, divergence)`. Both
    /// maps have this one form.
    #[inline(always)]
    pub fn apply<V: Vector>(
        weights: &[f64],
        [a_below, a, a_above]: [Split<V>; 3],
        [b_below, b, b_above]: [Split<V>; 3],
        i: usize,
    ) -> (Split<V>, Split<V>) {
        let [same, below, above] = V::slice(weights).as_chunks().0[i];
        let slope_a = (a_below * below).plus(a_above, above);
        let slope_b = (b_below * below).plus(b_above, above);
        let first =
            Split { re: b.im.neg_mul_add(same, slope_a.re), im: b.re.mul_add(same, slope_a.im) };
        let second = Split {
            re: a.im.neg_mul_add(same, V::zero() - slope_b.re),
            im: a.re.mul_add(same, V::zero() - slope_b.im),
        };
        (first, second)
    }

    /// Applies the stencil to the first two series of `panel`, and replaces them.
    pub fn map(&self, cpu: Cpu, panel: &mut [f64]) {
        dispatch!(cpu, V => {
            let (mut panel, vectors) = (self.series.view_mut::<V, 2>(panel), self.series.vectors::<V>());
            // A vector is written only once the next, which reads its last degree, has been made.
            let mut made = Self::apply(self.weights(), panel.around(0, 0), panel.around(1, 0), 0);
            for i in vectors.clone() {
                let next = if i + 1 == vectors.end { made } else { Self::apply(self.weights(), panel.around(0, i + 1), panel.around(1, i + 1), i + 1) };
                panel.put(0, i, made.0);
                panel.put(1, i, made.1);
                made = next;
            }
        });
    }
}
