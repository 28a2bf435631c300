//! The monotone piecewise parabolic method, as one sweep along a row or a meridian.
//!
//! It is the scheme of [`outflow_mean`](crate::transport::ppm::outflow_mean), arranged for winds whose
//! sign changes from lane to lane. A sweep makes each cell's parabola once, for both of its faces,
//! and keeps in registers what one cell hands to the next.

use commlayer::simd::{MAX_LANES, Vector};

/// The cells that a sweep must pass before the first edge that it gives.
pub(super) const LEAD_IN: usize = 3;

/// A cell's mean, and twice the rise from its first edge to the mean and from there to its last edge.
#[derive(Clone, Copy)]
pub(super) struct Parabola<V> {
    mean: V,
    first: V,
    last: V,
}

/// How the cell before each lane's is found: from what the sweep made last, and what it makes now.
pub(super) trait Direction {
    fn before<V: Vector>(last: V, now: V) -> V;
}

/// The lanes are successive cells of a row.
pub(super) struct Eastward;

impl Direction for Eastward {
    #[inline(always)]
    fn before<V: Vector>(last: V, now: V) -> V {
        V::predecessors(last, now)
    }
}

/// Each lane is a meridian of its own.
pub(super) struct Northward;

impl Direction for Northward {
    #[inline(always)]
    fn before<V: Vector>(last: V, _: V) -> V {
        last
    }
}

/// What a sweep keeps of its last step.
pub(super) struct Sweep<V> {
    /// Of the next cell: a quarter of its slope, and its first rise before it is limited.
    slope: V,
    rise: V,
    parabola: Parabola<V>,
}

impl<V: Vector> Sweep<V> {
    #[inline(always)]
    pub fn new() -> Self {
        let zero = V::zero();
        Self { slope: zero, rise: zero, parabola: Parabola { mean: zero, first: zero, last: zero } }
    }

    /// Moves on to the cell `here`, and gives the parabolas on both sides of its first edge.
    #[inline(always)]
    pub fn step<D: Direction>(&mut self, [here, next, beyond]: [V; 3]) -> [Parabola<V>; 2] {
        let (down, up, zero) = (next - here, beyond - next, V::zero());
        // At most either one-sided difference, and zero where their signs differ.
        let centred = (beyond - here) * 0.25;
        let next_slope = if V::LANES == MAX_LANES {
            // Only AVX-512 compares magnitudes in one instruction.
            let steepest = centred.no_larger_than(down.no_larger_than(up));
            V::select((down * up).less_than(zero), zero, steepest)
        } else {
            centred.max(down.max(up).min(zero)).min(down.min(up).max(zero))
        };
        let slope = D::before(self.slope, next_slope);
        let (bend, weight) = (next_slope - slope, V::splat(4.0 / 6.0));
        let next_rise = bend.mul_add(weight, down);
        let (first, last) = (D::before(self.rise, next_rise), bend.neg_mul_add(weight, down));
        // Both have the direction of the slope, and are kept to its size.
        let limit = slope * 4.0;
        let own = Parabola {
            mean: here,
            first: first.no_larger_than(limit),
            last: last.no_larger_than(limit),
        };
        let before = Parabola {
            mean: D::before(self.parabola.mean, own.mean),
            first: D::before(self.parabola.first, own.first),
            last: D::before(self.parabola.last, own.last),
        };
        *self = Self { slope: next_slope, rise: next_rise, parabola: own };
        [before, own]
    }
}

/// The mean of what crosses the edge between two cells, if the Courant number is between -1 and 1.
#[inline(always)]
pub(super) fn crossing<V: Vector>(courant: V, [before, after]: [Parabola<V>; 2]) -> V {
    let backward = courant.less_than(V::zero());
    let mean = V::select(backward, after.mean, before.mean);
    let near = V::select(backward, after.first, before.last);
    let far = V::select(backward, after.last, before.first);
    let half = V::select(backward, V::splat(-0.5), V::splat(0.5));
    courant.neg_mul_add(V::splat(0.5), half).mul_add(courant.abs().mul_add(far - near, near), mean)
}
