//! Winds to and from vorticity and divergence, by the recurrence in degree.
//!
//! With e(n) = sqrt((n^2 - m^2) / (4 n^2 - 1)), the Legendre functions obey
//! `cos(lat) dP(n)/dlat = (n + 1) e(n) P(n - 1) - n e(n + 1) P(n + 1)`.
//! So a vector needs no table of derivatives, only one degree beyond the truncation.

use crate::kernels::legendre::{Direction, epsilon};
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{Packed, Split, Vectors, dispatch_packed, to_words};

/// The weights that tie each degree of one wavenumber to itself and to its two neighbours.
pub(crate) struct Stencil {
    series: Series,
    /// For each vector of degrees: the weights of the same degree, the one below and the one above.
    weights: Scratch,
}

/// The weights that take vorticity and divergence to degree `n` of u cos(lat) and v cos(lat). `top`
/// is the degree beyond the truncation.
fn to_winds(m: usize, n: usize, top: usize, radius: f64) -> [f64; 3] {
    let degree = n as f64;
    let same = if n > 0 && n < top { m as f64 / (degree * (degree + 1.0)) } else { 0.0 };
    let below = if n > 1 { epsilon(m, n) / degree } else { 0.0 };
    let above = if n + 1 < top { epsilon(m, n + 1) / (degree + 1.0) } else { 0.0 };
    [-radius * same, -radius * below, radius * above]
}

/// The weights that take u / cos(lat) and v / cos(lat) to degree `n` of vorticity and divergence.
fn from_winds(m: usize, n: usize, top: usize, radius: f64) -> [f64; 3] {
    let degree = n as f64;
    let weights = [m as f64, (degree + 1.0) * epsilon(m, n), -degree * epsilon(m, n + 1)];
    weights.map(|weight| if n < top { weight / radius } else { 0.0 })
}

impl Stencil {
    /// The stencil that comes before a Legendre synthesis, or after an analysis. In an adjoint
    /// transform, that is the conjugate transpose of the other direction's.
    pub fn new(
        series: Series,
        vectors: Vectors,
        radius: f64,
        direction: Direction,
        is_adjoint: bool,
    ) -> Self {
        let (m, top, lanes) = (series.m, series.m + series.count - 1, vectors.lanes());
        let rule =
            if (direction == Direction::Synthesis) != is_adjoint { to_winds } else { from_winds };
        let rows: Vec<_> = (m..=top).map(|n| rule(m, n, top, radius)).collect();
        let mut weights = vec![0.0; 3 * series.padded];
        for (k, &row) in rows.iter().enumerate() {
            let below = k.checked_sub(1).map_or(0.0, |below| rows[below][2]);
            let transposed = [-row[0], below, rows.get(k + 1).map_or(0.0, |above| above[1])];
            for (which, weight) in if is_adjoint { transposed } else { row }.into_iter().enumerate()
            {
                weights[(k / lanes * 3 + which) * lanes + k % lanes] = weight;
            }
        }
        let (words, mut weights) =
            (to_words(vectors.precision, weights.into_iter()), Scratch::default());
        weights.values(words.len()).copy_from_slice(&words);
        Self { series, weights }
    }

    pub fn weights(&self) -> &[f64] {
        self.weights.contents()
    }

    /// Those of some [`Self::weights`] that belong to vector `i`.
    #[inline(always)]
    pub fn at<V: Packed>(weights: &[f64], i: usize) -> [V; 3] {
        V::slice(weights).as_chunks().0[i]
    }

    /// Applies the weights of a vector of degrees to two series, each given with its neighbours in degree:
    /// `(vorticity, divergence)` gives `(u, v)`, or `(u, v)` gives `(vorticity, divergence)`. Both
    /// maps have this one form.
    #[inline(always)]
    pub fn apply<V: Packed>(
        [same, below, above]: [V; 3],
        [a_below, a, a_above]: [Split<V>; 3],
        [b_below, b, b_above]: [Split<V>; 3],
    ) -> (Split<V>, Split<V>) {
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
    pub fn map(&self, vectors: Vectors, panel: &mut [f64]) {
        dispatch_packed!(vectors, V => {
            let (mut panel, vectors) = (self.series.view_mut::<V, 2>(panel), self.series.vectors::<V>());
            // A vector is written only once the next, which reads its last degree, has been made.
            let mut made = Self::apply(Self::at(self.weights(), 0), panel.around(0, 0), panel.around(1, 0));
            for i in vectors.clone() {
                let next = if i + 1 == vectors.end { made } else { Self::apply(Self::at(self.weights(), i + 1), panel.around(0, i + 1), panel.around(1, i + 1)) };
                panel.put(0, i, made.0);
                panel.put(1, i, made.1);
                made = next;
            }
        });
    }
}
