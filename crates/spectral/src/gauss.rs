//! The Gaussian grid.

use std::f64::consts::{PI, TAU};

/// Equally spaced longitudes from 0 eastwards, and Gauss-Legendre latitudes from north to south.
///
/// Angles are in radians.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianGrid {
    longitudes: Vec<f64>,
    latitudes: Vec<f64>,
    sines: Vec<f64>,
    cosines: Vec<f64>,
    weights: Vec<f64>,
    /// By how much each northern sine exceeds the true root, which lies between two numbers.
    excesses: Vec<f64>,
}

/// A northern latitude. Near a pole, the rounding of its sine alone would put an error of 1e-10 into
/// the cosine and the weight of a fine grid; these are free of it.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub sine: f64,
    pub cosine_square: f64,
    pub weight: f64,
}

impl GaussianGrid {
    /// The grid with `nlon` longitudes and `nlat` latitudes.
    pub fn new(nlon: usize, nlat: usize) -> Self {
        let (mut sines, mut weights) = (vec![0.0; nlat], vec![0.0; nlat]);
        let mut excesses = Vec::new();
        for north in 0..nlat.div_ceil(2) {
            let (sine, weight, excess) = root(nlat, north);
            excesses.push(excess);
            let south = nlat - 1 - north;
            (sines[south], weights[south]) = (-sine, weight);
            (sines[north], weights[north]) = (sine, weight);
        }
        Self {
            longitudes: (0..nlon).map(|i| TAU * i as f64 / nlon as f64).collect(),
            latitudes: sines.iter().map(|sine| sine.asin()).collect(),
            cosines: sines.iter().map(|&sine| cosine(sine)).collect(),
            sines,
            weights,
            excesses,
        }
    }

    /// The number of longitudes.
    pub fn nlon(&self) -> usize {
        self.longitudes.len()
    }

    /// The number of latitudes.
    pub fn nlat(&self) -> usize {
        self.latitudes.len()
    }

    /// The longitudes, in [0, 2 pi).
    pub fn longitudes(&self) -> &[f64] {
        &self.longitudes
    }

    /// The latitudes, descending.
    pub fn latitudes(&self) -> &[f64] {
        &self.latitudes
    }

    /// The sine of each latitude: the Gauss nodes.
    pub fn sines(&self) -> &[f64] {
        &self.sines
    }

    /// The cosine of each latitude.
    pub fn cosines(&self) -> &[f64] {
        &self.cosines
    }

    /// The share of the sphere that each latitude stands for. They add up to 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub(crate) fn node(&self, north: usize) -> Node {
        let (sine, excess) = (self.sines[north], self.excesses[north]);
        let cosine_square = (1.0 - sine + excess) * (1.0 + sine);
        let weight = self.weights[north] * (1.0 + 2.0 * sine * excess / cosine_square);
        Node { sine, cosine_square, weight }
    }
}

/// The cosine of a latitude from its sine, without cancellation near the poles.
pub(crate) fn cosine(sine: f64) -> f64 {
    ((1.0 - sine) * (1.0 + sine)).sqrt()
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
