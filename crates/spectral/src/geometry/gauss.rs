//! Latitudes with their weights, and those of Gaussian quadrature.

use std::f64::consts::PI;

/// A northern latitude. Near a pole, the rounding of its sine alone would put an error of 1e-10 into
/// the cosine and the weight of a fine grid; these are free of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Node {
    pub sine: f64,
    pub cosine_square: f64,
    pub weight: f64,
}

impl Node {
    /// The `index`-th of `nlat` Gaussian latitudes, counted from the north pole.
    pub fn gaussian(nlat: usize, index: usize) -> Self {
        let (sine, weight, excess) = root(nlat, index);
        let cosine_square = (1.0 - sine + excess) * (1.0 + sine);
        Self { sine, cosine_square, weight: weight * (1.0 + 2.0 * sine * excess / cosine_square) }
    }

    pub fn is_pole(self) -> bool {
        self.cosine_square == 0.0
    }

    /// What a wind is multiplied by before its Legendre transform: the cosine, or 1 on a pole.
    ///
    /// A pole has only wavenumber 0 of a scalar and wavenumber 1 of a wind. The Legendre functions
    /// of wavenumber 1 are taken there without their factor of the cosine, which gives the limit.
    pub fn wind_factor(self) -> f64 {
        if self.is_pole() { 1.0 } else { self.cosine_square.sqrt() }
    }

    /// The number whose `m`-th power is a factor of the Legendre functions of wavenumber `m`.
    pub fn base(self, m: usize) -> f64 {
        if m == 1 { self.wind_factor() } else { self.cosine_square.sqrt() }
    }
}

/// The `index`-th root of the Legendre polynomial of degree `n`, by Newton's method. With it come
/// its weight and what is left of its error.
fn root(n: usize, index: usize) -> (f64, f64, f64) {
    let degree = n as f64;
    let guess = (PI * (index as f64 + 0.75) / (degree + 0.5)).cos();
    let mut x = if 2 * index + 1 == n { 0.0 } else { guess };
    for _ in 0..20 {
        let (value, slope) = polynomial(n, x);
        let change = value / slope;
        x -= change;
        if change.abs() <= f64::EPSILON {
            break;
        }
    }
    let (value, slope) = polynomial(n, x);
    (x, 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope), value / slope)
}

/// The Legendre polynomial of degree `n` and its derivative.
fn polynomial(n: usize, x: f64) -> (f64, f64) {
    let (mut previous, mut value) = (1.0, x);
    for k in 2..=n {
        let ratio = (k - 1) as f64 / k as f64;
        (previous, value) = (value, x * value + ratio * (x * value - previous));
    }
    (value, n as f64 * (previous - x * value) / ((1.0 - x) * (1.0 + x)))
}
