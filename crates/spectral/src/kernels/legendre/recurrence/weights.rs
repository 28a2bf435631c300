//! Between a wavenumber's coefficients and the *terms* that go with its family's sequence.
//!
//! With P(n) the function of order m and degree n, those of the two neighbouring orders are
//!
//! ```text
//! cos(lat) P(m + 1, n) = r(n + m, n) P(n - 1)     - r(n - m, n + 1) P(n + 1)
//! cos(lat) P(m - 1, n) = r(n + m, n + 1) P(n + 1) - r(n - m, n) P(n - 1)
//! ```
//!
//! where r(i, n) = sqrt(i (i + 1) / (4 n^2 - 1)). So three wavenumbers share the cost of one
//! recurrence. Term k multiplies p(k / 2), and x too if k is odd. It is a weighted sum of three
//! coefficients, two degrees apart.

use std::ops::Range;

use super::STRIDE;
use super::seeds::Factors;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_LANES, Vector};

/// Lower wavenumbers have a sequence each. They matter so near the poles that the division by
/// cos(lat) would enlarge their rounding errors.
const SHARED_FROM: usize = 5;

/// A sequence matters at a latitude for at most this many wavenumbers beyond that latitude's reach.
pub(in crate::kernels::legendre) const EXTRA_REACH: usize = 2;

/// The coefficients in a term.
const TAPS: usize = 3;
/// The zeros before and after each list of weights, and of the terms of analysis.
pub(super) const GUARD: usize = MAX_LANES;

/// The real and the imaginary terms of one column, for the steps of one stride.
pub(super) type Terms = [[f64; 2 * STRIDE]; 2];

/// The order of the sequence that wavenumber `m` uses.
#[inline]
pub(super) fn order_of(m: usize) -> usize {
    if m < SHARED_FROM { m } else { (m + 1) / 3 * 3 }
}

/// Whether two wavenumbers use the same sequence.
#[inline]
pub(in crate::kernels::legendre) fn are_family(a: &Series, b: &Series) -> bool {
    order_of(a.m) == order_of(b.m)
}

/// One wavenumber of a family.
pub(super) struct Member {
    /// Its layout in double precision.
    pub series: Series,
    pub sequence: usize,
    /// Where its lists of weights lie.
    weights: Range<usize>,
}

impl Member {
    /// The values that the weights take up, for a sequence of this many `steps`.
    pub fn values(steps: usize) -> usize {
        TAPS * (GUARD + 2 * steps) + GUARD
    }

    /// Writes the weights to the zeroed `values` at `end`, and moves that on.
    pub fn place(
        series: Series,
        sequence: usize,
        factors: &Factors,
        values: &mut [f64],
        end: &mut usize,
    ) -> Self {
        let weights = *end..*end + Self::values(factors.steps.len());
        let (member, m) = (Self { series, sequence, weights }, factors.m);
        let (lists, pitch) = (&mut values[*end + GUARD..], GUARD + 2 * factors.steps.len());
        let root = |i: usize, n: usize| ((i * (i + 1)) as f64 / (4 * n * n - 1) as f64).sqrt();
        for (index, n) in (series.m..).enumerate().take(series.count) {
            // Adds the share of this coefficient that goes to the sequence's function of `degree`.
            let mut add = |degree: usize, share: f64| {
                let k = degree - m;
                let mut put = |term: usize, weight: f64| {
                    lists[(index + member.shift() - term) / 2 * pitch + term] += share * weight;
                };
                put(k, factors.own[k]);
                if k >= 2 {
                    put(k - 2, factors.next[k - 2]);
                }
            };
            if series.m == m {
                add(n, 1.0);
            } else if series.m > m {
                add(n - 1, root(n + m, n));
                add(n + 1, -root(n - m, n + 1));
            } else {
                add(n + 1, root(n + m, n + 1));
                if n > m {
                    add(n - 1, -root(n - m, n));
                }
            }
        }
        *end = member.weights.end;
        member
    }

    /// Whether it is not the order of its sequence.
    #[inline(always)]
    pub fn is_neighbor(&self) -> bool {
        self.series.m != order_of(self.series.m)
    }

    /// Term k is made of the coefficients from index `k - shift` on.
    #[inline(always)]
    fn shift(&self) -> usize {
        if self.series.m > order_of(self.series.m) { 2 } else { 0 }
    }

    /// Each tap's weights by term, with a guard at both ends.
    #[inline(always)]
    fn lists<'a>(&self, values: &'a [f64]) -> [&'a [f64]; TAPS] {
        let all = &values[self.weights.clone()];
        let (pitch, mut lists) = ((all.len() - GUARD) / TAPS, [all; TAPS]);
        for tap in 0..TAPS {
            lists[tap] = &all[tap * pitch..][..pitch + GUARD];
        }
        lists
    }

    /// From the coefficients of one `field` to its `terms`, which are `columns` apart.
    #[inline(always)]
    pub fn make_terms<V: Vector>(
        &self,
        values: &[f64],
        field: &[f64],
        terms: &mut [Terms],
        columns: usize,
    ) {
        let (series, lists) = (self.series, self.lists(values));
        let count = (lists[0].len() - 2 * GUARD) / V::LANES;
        let values = &field[series.part(0) - self.shift()..series.part(2)];
        let parts = [values, &values[series.padded..]];
        // All but the last few vectors of terms have whole vectors of coefficients.
        let whole = count.min(parts[1].len().saturating_sub(2 * (TAPS - 1)) / V::LANES);
        let (mut weights, mut taps): ([&[V]; TAPS], [[&[V]; TAPS]; 2]) =
            ([&[]; TAPS], [[&[]; TAPS]; 2]);
        for tap in 0..TAPS {
            weights[tap] = &V::slice(&lists[tap][GUARD..])[..count];
            for part in 0..2 {
                taps[part][tap] =
                    &V::slice(parts[part].get(2 * tap..).unwrap_or_default())[..whole];
            }
        }
        for i in 0..count {
            let (weights, first) = ([weights[0][i], weights[1][i], weights[2][i]], i * V::LANES);
            let terms = &mut terms[first / (2 * STRIDE) * columns];
            for part in 0..2 {
                let mut values = [V::zero(); TAPS];
                for tap in 0..TAPS {
                    values[tap] = match i < whole {
                        true => taps[part][tap][i],
                        false => {
                            V::load_some(&parts[part][parts[part].len().min(first + 2 * tap)..])
                        }
                    };
                }
                dot(weights, values).store(&mut terms[part][first % (2 * STRIDE)..]);
            }
        }
    }

    /// The transpose of [`Self::make_terms`], which overwrites all of `panel`. Each list of `terms`
    /// has a guard at both ends.
    #[inline(always)]
    pub fn collect_terms<V: Vector>(&self, values: &[f64], terms: &[f64], panel: &mut [f64]) {
        let (series, lists) = (self.series, self.lists(values));
        let (len, count) = (lists[0].len(), series.vectors::<V>().len());
        for (field, terms) in panel.chunks_exact_mut(series.size()).zip(terms.chunks_exact(2 * len))
        {
            V::zero().store(field);
            V::zero().store(&mut field[series.part(2)..]);
            // For each tap: its weights, its real terms and its imaginary terms.
            let mut taps: [[&[V]; TAPS]; 3] = [[&[]; TAPS]; 3];
            for tap in 0..TAPS {
                for (kind, list) in [lists[tap], terms, &terms[len..]].into_iter().enumerate() {
                    taps[kind][tap] = &V::slice(&list[GUARD + self.shift() - 2 * tap..])[..count];
                }
            }
            let (real, imaginary) = V::slice_mut(&mut field[series.part(0)..]).split_at_mut(count);
            for (i, (real, imaginary)) in real.iter_mut().zip(imaginary).enumerate() {
                let mut values = [[V::zero(); TAPS]; 3];
                for tap in 0..3 * TAPS {
                    values[tap / TAPS][tap % TAPS] = taps[tap / TAPS][tap % TAPS][i];
                }
                (*real, *imaginary) = (dot(values[0], values[1]), dot(values[0], values[2]));
            }
        }
    }
}

#[inline(always)]
fn dot<V: Vector>(a: [V; TAPS], b: [V; TAPS]) -> V {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}
