//! The shallow-water equations, and their semi-implicit leapfrog step.
//!
//! With vorticity z, divergence d, P = g x depth, its initial mean Pm, Ps = g x orography, the wind
//! V, eta = z + f and E = |V|^2 / 2, the explicit tendencies are:
//!
//! ```text
//! Z = -div(eta V)        D = curl(eta V) - laplacian(E)        Q = -div((P - Pm) V)
//! ```
//!
//! With L = n (n + 1) / a^2, a step of length t from the old time then gives:
//!
//! ```text
//! z_new = z_old + t Z
//! M     = P_old + t Q - (t/2) Pm d_old
//! d_new = (d_old + t (D + L (Ps + (P_old + M) / 2))) / (1 + (t/2)^2 Pm L)
//! P_new = M - (t/2) Pm d_new
//! ```
//!
//! Implicit diffusion and the Robert-Asselin filter follow.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Parameters;
use super::forcing::Forcing;
use crate::pass::{ByDegree, Grid, Input, Kernel, Pass, Wave, curl, divergence, laplacian};
use crate::{EARTH_RADIUS, Result, Transform};

// The fields of the state: three of the current time, three of the previous time, and Ps.
pub(super) const VORTICITY: usize = 0;
pub(super) const DIVERGENCE: usize = 1;
pub(super) const GEOPOTENTIAL: usize = 2;
pub(super) const PREVIOUS: usize = 3;
pub(super) const SURFACE: usize = 6;
pub(super) const FIELDS: usize = 7;

// The products on the grid: two vectors and a scalar.
const VORTICITY_FLUX: usize = 0;
const MASS_FLUX: usize = 2;
const ENERGY: usize = 4;

/// No flow on Earth has a root-mean-square vorticity or divergence above this in one wavenumber, in 1/s...
const LARGEST_RATE: f64 = 1e-2;
/// ...or a geopotential above this, in m^2/s^2.
const LARGEST_GEOPOTENTIAL: f64 = 1e9;

/// Collective. The pass that gives Z, D and Q, for the wind whose divergence is the field `diverging`.
pub(super) fn tendencies(transform: &mut Transform, diverging: usize) -> Result<Pass> {
    Pass::by_level(
        transform,
        &[Input::Wind(VORTICITY, diverging), Input::Value(VORTICITY), Input::Value(GEOPOTENTIAL)],
        &[
            -divergence(VORTICITY_FLUX),
            curl(VORTICITY_FLUX) - laplacian(ENERGY),
            -divergence(MASS_FLUX),
        ],
    )
}

/// The Coriolis parameter, f = 2 Omega (sin(lat) cos(tilt) - cos(lon) cos(lat) sin(tilt)).
pub(super) struct Coriolis {
    /// The factor of sin(lat).
    pub upright: f64,
    /// The factor of cos(lat), by longitude.
    pub leaning: Vec<f64>,
    is_tilted: bool,
}

impl Coriolis {
    pub fn new(transform: &Transform, parameters: &Parameters) -> Self {
        let Parameters { rotation, coriolis_tilt: tilt, .. } = *parameters;
        let lean = |lon: &f64| -2.0 * rotation * tilt.sin() * lon.cos();
        Self {
            upright: 2.0 * rotation * tilt.cos(),
            leaning: transform.grid().longitudes().iter().map(lean).collect(),
            is_tilted: tilt != 0.0,
        }
    }

    /// Makes the products of the explicit terms, given Pm by level.
    #[inline(always)]
    pub fn products(&self, means: &[f64], grid: Grid<'_>) {
        let Grid { levels, at, input, mut output, .. } = grid;
        let (sines, upright) = (at.sines(), self.upright);
        // A pass by level gives one level at a time.
        let k = levels.start;
        let ([u, v, z, p], mean) = (input.level(k), means[k]);
        let products = |i: usize, f: f64| {
            let (eta, excess) = (z[i] + f, p[i] - mean);
            let energy = 0.5 * (u[i] * u[i] + v[i] * v[i]);
            [eta * u[i], eta * v[i], excess * u[i], excess * v[i], energy]
        };
        if self.is_tilted {
            let (cosines, leaning) = (at.cosines(), at.by_longitude(&self.leaning));
            output.fill(k, |i| products(i, upright * sines[i] + leaning[i] * cosines[i]));
        } else {
            output.fill(k, |i| products(i, upright * sines[i]));
        }
    }
}

/// One step of `length` seconds from the previous time.
pub(super) struct Step<'a> {
    coriolis: &'a Coriolis,
    /// Pm by level.
    means: &'a [f64],
    length: f64,
    advection_only: bool,
    /// The weights of the old, the middle and the new time in what becomes the previous time.
    filter: [f64; 3],
    eigenvalues: ByDegree,
    /// What diffusion leaves of z and d, and what it takes of P + Ps.
    wind_left: ByDegree,
    height_taken: ByDegree,
    /// One over the squares of the z, d and P that count as a blow-up.
    inverse_limits: [f64; 3],
    /// A forcing, and the time at which to take it.
    pub forcing: Option<(&'a Forcing, f64)>,
    pub blew_up: AtomicBool,
}

impl<'a> Step<'a> {
    /// The previous time moves on only if the step `leaps` over the current one.
    pub fn new(
        transform: &Transform,
        parameters: &Parameters,
        (coriolis, means): (&'a Coriolis, &'a [f64]),
        length: f64,
        leaps: bool,
    ) -> Self {
        let Parameters { del2, del4, asselin, advection_only, .. } = *parameters;
        let damping =
            |l: f64, spared: f64| length * (del4 * (l * l - spared * spared) + del2 * (l - spared));
        // Solid rotation, of degree 1, is not damped.
        let solid = 2.0 / (transform.radius() * transform.radius());
        let wind_left = |n, l| if n == 0 { 1.0 } else { 1.0 / (1.0 + damping(l, solid)) };
        // Rates are larger on a small planet.
        let largest_rate = LARGEST_RATE * (EARTH_RADIUS / transform.radius()).max(1.0);
        let rate = if advection_only { 0.0 } else { largest_rate.powi(-2) };
        Self {
            coriolis,
            means,
            length,
            advection_only,
            filter: if leaps { [asselin, 1.0 - 2.0 * asselin, asselin] } else { [1.0, 0.0, 0.0] },
            eigenvalues: ByDegree::new(transform, |_, l| l),
            wind_left: ByDegree::new(transform, wind_left),
            height_taken: ByDegree::new(transform, |_, l| 1.0 - 1.0 / (1.0 + damping(l, 0.0))),
            inverse_limits: [rate, rate, LARGEST_GEOPOTENTIAL.powi(-2)],
            forcing: None,
            blew_up: AtomicBool::new(false),
        }
    }
}

impl Kernel for Step<'_> {
    #[inline(always)]
    fn on_grid(&self, grid: Grid<'_>) {
        self.coriolis.products(self.means, grid);
    }

    #[inline(always)]
    fn update(&self, mut wave: Wave<'_>) {
        if let Some((forcing, seconds)) = self.forcing {
            forcing.add(seconds, &mut wave);
        }
        let (t, [a, b, c]) = (self.length, self.filter);
        let filtered = |old: f64, middle: f64, new: f64| a * old + b * middle + c * new;
        let tables = [&self.eigenvalues, &self.wind_left, &self.height_taken];
        for k in wave.levels.clone() {
            let coupling = t / 2.0 * self.means[k];
            if self.advection_only {
                // The winds are fixed, so nothing is implicit.
                wave.map(
                    k,
                    tables,
                    |[z, d, p, z_old, d_old, p_old, ps], [_, _, q], [_, _, taken]| {
                        let p_new = p_old + t * q;
                        let p_new = p_new - taken * (p_new + ps);
                        [z, d, p_new, z_old, d_old, filtered(p_old, p, p_new)]
                    },
                );
            } else {
                wave.map(
                    k,
                    tables,
                    #[inline(always)]
                    |[z, d, p, z_old, d_old, p_old, ps], [z_rate, d_rate, q], [l, left, taken]| {
                        let m = p_old + t * q - coupling * d_old;
                        let d_new = (d_old + t * (d_rate + l * (ps + 0.5 * (p_old + m))))
                            / (1.0 + t / 2.0 * coupling * l);
                        let p_new = m - coupling * d_new;

                        let (z_new, d_new) = (left * (z_old + t * z_rate), left * d_new);
                        let p_new = p_new - taken * (p_new + ps);
                        let [z, d, p] = [
                            filtered(z_old, z, z_new),
                            filtered(d_old, d, d_new),
                            filtered(p_old, p, p_new),
                        ];
                        [z_new, d_new, p_new, z, d, p]
                    },
                );
            }
            let size = wave.state.sum_of_squares(k, self.inverse_limits);
            if size > 1.0 || size.is_nan() {
                self.blew_up.store(true, Ordering::Relaxed);
            }
        }
    }
}
