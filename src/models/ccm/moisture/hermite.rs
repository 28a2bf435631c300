//! Shape-preserving cubic interpolation between the middle two of four points.

use commlayer::simd::Vector;

/// How the end slopes of the middle interval follow from the three differences of four values.
/// They are the slopes of the cubic through all four, times the length of that interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slopes {
    left: [f64; 3],
    right: [f64; 3],
}

impl Slopes {
    /// For equally spaced points.
    pub const EVEN: Self = Self {
        left: [2.0 / 6.0, 5.0 / 6.0, -1.0 / 6.0],
        right: [-1.0 / 6.0, 5.0 / 6.0, 2.0 / 6.0],
    };

    /// For points at the ascending places `x`.
    pub fn new(x: [f64; 4]) -> Self {
        // The outer intervals in units of the middle one.
        let (a, b) = ((x[1] - x[0]) / (x[2] - x[1]), (x[3] - x[2]) / (x[2] - x[1]));
        // Each outer secant slope counts with these shares, and the middle one with the rest.
        let (west, east) = (1.0 / ((1.0 + a) * (1.0 + a + b)), 1.0 / ((1.0 + b) * (1.0 + a + b)));
        let weights = |first: f64, last: f64| [first / a, 1.0 - first - last, last / b];
        Self {
            left: weights((1.0 + b) * west, -a * east),
            right: weights(-b * west, (1.0 + a) * east),
        }
    }
}

/// The Hermite basis at one place in the middle interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Basis<V> {
    rise: V,
    left: V,
    right: V,
}

impl<V: Vector> Basis<V> {
    /// At the `fraction` of the interval, from 0 to 1.
    #[inline(always)]
    pub fn at(fraction: V) -> Self {
        let bulge = fraction.neg_mul_add(fraction, fraction);
        let right = -(bulge * fraction);
        let left = bulge + right;
        Self { rise: fraction - (left + right), left, right }
    }

    /// The cubic through the middle two values. Its slopes are held between 0 and 3 times the
    /// secant slope, which keeps it between those values.
    #[inline(always)]
    pub fn interpolate(self, slopes: &Slopes, q: [V; 4]) -> V {
        let steps = [q[1] - q[0], q[2] - q[1], q[3] - q[2]];
        let (least, most) = ((steps[1] * 3.0).min(V::zero()), (steps[1] * 3.0).max(V::zero()));
        let left = weigh(slopes.left, steps).max(least).min(most);
        let right = weigh(slopes.right, steps).max(least).min(most);
        self.right.mul_add(right, self.left.mul_add(left, self.rise.mul_add(steps[1], q[1])))
    }
}

#[inline(always)]
fn weigh<V: Vector>(weights: [f64; 3], steps: [V; 3]) -> V {
    let first = steps[0] * weights[0];
    steps[2].mul_add(V::splat(weights[2]), steps[1].mul_add(V::splat(weights[1]), first))
}

#[cfg(test)]
mod tests {
    use commlayer::simd::{Cpu, dispatch};

    use super::*;

    fn interpolate(fraction: f64, slopes: &Slopes, q: [f64; 4]) -> f64 {
        dispatch!(Cpu::detect(), V => {
            Basis::at(V::splat(fraction)).interpolate(slopes, q.map(V::splat)).lanes()[0]
        })
    }

    #[test]
    fn a_gentle_cubic_is_exact() {
        let cubic = |x: f64| 1.0 + x + 0.1 * x * x + 0.02 * x.powi(3);
        let (even, uneven) = ([0.0, 0.5, 1.0, 1.5], [-0.3, 0.5, 1.0, 1.2]);
        for (x, slopes) in [(even, Slopes::EVEN), (uneven, Slopes::new(uneven))] {
            let value = interpolate(0.3, &slopes, x.map(cubic));
            assert!((value - cubic(0.65)).abs() < 1e-15);
        }
    }

    #[test]
    fn no_value_leaves_the_range_of_its_neighbours() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let q = [(); 4].map(|()| random.f64().powi(4));
            let value = interpolate(random.f64(), &Slopes::EVEN, q);
            assert!((q[1].min(q[2]) - 1e-15..=q[1].max(q[2]) + 1e-15).contains(&value));
        }
    }
}
