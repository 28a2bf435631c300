//! The operators cell by cell, in the notation of Colella and Woodward (1984), to check kernels by.

use super::ppm::Limiter;

/// The cells along a line, by their distance from one of them.
pub(crate) type Line<'a> = &'a dyn Fn(isize) -> f64;

fn slope(q: Line, k: isize, limiter: Limiter) -> f64 {
    let centred = (q(k + 1) - q(k - 1)) / 2.0;
    let (least, most) = (q(k - 1).min(q(k)).min(q(k + 1)), q(k - 1).max(q(k)).max(q(k + 1)));
    match limiter {
        Limiter::None => centred,
        _ => centred.abs().min(2.0 * (q(k) - least)).min(2.0 * (most - q(k))).copysign(centred),
    }
}

/// The integral of cell `k`'s parabola from its lower edge over `x` of its width.
fn integral(q: Line, k: isize, x: f64, limiter: Limiter) -> f64 {
    let edge =
        |k| (q(k - 1) + q(k)) / 2.0 + (slope(q, k - 1, limiter) - slope(q, k, limiter)) / 6.0;
    let (mut left, mut right) = (edge(k), edge(k + 1));
    if limiter == Limiter::Monotone {
        let bound = slope(q, k, limiter);
        left = q(k) - bound.abs().min((left - q(k)).abs()).copysign(bound);
        right = q(k) + bound.abs().min((right - q(k)).abs()).copysign(bound);
    }
    let curvature = 6.0 * (q(k) - (left + right) / 2.0);
    left * x + (right - left + curvature) * x * x / 2.0 - curvature * x.powi(3) / 3.0
}

/// The mean of what crosses the lower face of cell 0.
pub(crate) fn crossing(q: Line, courant: f64, limiter: Limiter) -> f64 {
    if courant < 0.0 {
        let whole = -courant as isize;
        let part = integral(q, whole, -courant.fract(), limiter);
        return ((0..whole).map(q).sum::<f64>() + part) / -courant;
    }
    if courant == 0.0 { 0.0 } else { crossing(&|k| q(-1 - k), -courant, limiter) }
}

/// The mean of cell 0 and of the line at its departure point.
pub(crate) fn half_step(q: Line, courant: f64) -> f64 {
    let below = (-courant).floor();
    let (k, x) = (below as isize, -courant - below);
    (q(0) + (1.0 - x) * q(k) + x * q(k + 1)) / 2.0
}
