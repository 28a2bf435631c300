//! An arctangent without branches or calls, so that loops over it become vector instructions.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

/// (atan(t) - t) / t^3 in rising powers of t^2, fitted at Chebyshev nodes up to t = tan(pi/8).
const SERIES: [f64; 11] = [
    -0.3333333333333333,
    0.19999999999995516,
    -0.14285714284665682,
    0.11111111015187018,
    -0.0909090457530649,
    0.07692183125376896,
    -0.06664510525508986,
    0.058581409048667925,
    -0.05085407834592107,
    0.03923044778487482,
    -0.01917540471121295,
];

/// `y.atan2(x)`, to 1e-15 radians.
#[inline(always)]
pub(super) fn atan2(y: f64, x: f64) -> f64 {
    let (short, long) = (min(x.abs(), y.abs()), max(max(x.abs(), y.abs()), f64::MIN_POSITIVE));
    // An angle above pi/8 is measured from the diagonal.
    let is_steep = short > (SQRT_2 - 1.0) * long;
    let t =
        if is_steep { short - long } else { short } / if is_steep { short + long } else { long };
    let (square, mut series) = (t * t, SERIES[10]);
    for power in (0..10).rev() {
        series = series * square + SERIES[power];
    }
    let angle = (t + t * square * series) + if is_steep { FRAC_PI_4 } else { 0.0 };
    let angle = if y.abs() > x.abs() { FRAC_PI_2 - angle } else { angle };
    (if x < 0.0 { PI - angle } else { angle }).copysign(y)
}

/// One instruction, which `f64::min` is not, because of its care for NaN.
#[inline(always)]
pub(super) fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// As [`min`].
#[inline(always)]
pub(super) fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_library_s_all_round_the_circle() {
        let circle = (0..10_000).map(|step| (f64::from(step) * 0.001).sin_cos());
        for (y, x) in circle.chain([(0.0, 0.0), (0.0, -2.0), (3.0, 0.0), (-1.0, -1.0)]) {
            assert!((super::atan2(y, x) - y.atan2(x)).abs() < 1e-15, "{y} {x}");
        }
    }
}
