//! The explicit terms of the shallow-water equations.
//!
//! With vorticity z, divergence d, P = g x depth, its initial mean Pm, the wind V,
//! eta = z + f, E = |V|^2 / 2 and L = n (n + 1) / a^2:
//!
//! ```text
//! dz/dt = -div(eta V)
//! dd/dt = curl(eta V) + L E     + L (P + Ps)
//! dP/dt = -div((P - Pm) V)      - Pm d
//! ```
//!
//! The terms on the far right are the stepper's.

use bytemuck::cast_slice_mut;

use super::state::{DIVERGENCE, GEOPOTENTIAL, PREVIOUS, SERIES, Shared, VORTICITY, split_mut};
use crate::EARTH_ROTATION;
use crate::kernels::prefetch::Ahead;
use crate::kernels::series::Series;
use crate::parallel::{Counts, Job, Patch};
use crate::simd::{Split, Vector, dispatch};
use crate::transform::Geometry;

/// The wind, eta and P - Pm go to the grid; two fluxes and E come back, and make three tendencies.
pub(crate) const COUNTS: Counts = Counts { synthesized: 4, analyzed: 5, kept: 3 };

/// Is given a level, its panel of the state, and the tendencies of z, d and P.
pub(super) type Update<'a> = &'a (dyn Fn(Series, usize, &mut [f64], &[f64]) + Sync);

pub(super) struct Tendencies<'a> {
    pub geometry: &'a Geometry,
    pub state: Shared<'a>,
    /// Pm by held level.
    pub means: &'a [f64],
    /// L by degree, with zeros beyond the truncation.
    pub eigenvalues: &'a [f64],
    /// The coefficients of f, which is of degree 1, for wavenumbers 0 and 1.
    pub coriolis: [f64; 2],
    /// Whether to leave out the divergent part of the wind.
    pub is_rotational: bool,
    pub update: Update<'a>,
}

/// f = 2 Omega (sin(lat) cos(tilt) - cos(lon) cos(lat) sin(tilt))
pub(super) fn coriolis(tilt: f64) -> [f64; 2] {
    [tilt.cos() / 3f64.sqrt(), -tilt.sin() / 6f64.sqrt()].map(|share| 2.0 * EARTH_ROTATION * share)
}

impl Job for Tendencies<'_> {
    fn counts(&self) -> Counts {
        COUNTS
    }

    fn load(&self, series: Series, held: usize, panel: &mut [f64]) {
        let (state, mut rotational) = (self.state.panel(series, held), Vec::new());
        if self.is_rotational {
            rotational.extend_from_slice(&state);
            rotational[DIVERGENCE * series.size()..][..series.size()].fill(0.0);
        }
        let (state, stencil) = (
            if self.is_rotational { &rotational[..] } else { &state[..] },
            &self.geometry.wave(series).to_winds,
        );
        dispatch!(self.geometry.cpu, V => {
            let (state, mut panel) = (series.view::<V, PREVIOUS>(state), series.view_mut::<V, 4>(panel));
            for i in series.vectors::<V>() {
                let (u, v) = stencil.apply(&state, VORTICITY, i);
                panel.put(0, i, u);
                panel.put(1, i, v);
                panel.put(2, i, state.at(VORTICITY, i));
                panel.put(3, i, state.at(GEOPOTENTIAL, i));
            }
        });
        let [_, _, eta, excess] = split_mut(series, panel);
        if series.m <= 1 {
            eta[series.part(0) + 1 - series.m] += self.coriolis[series.m];
        }
        if series.m == 0 {
            excess[series.part(0)] -= self.means[held];
        }
    }

    /// The wind arrives times cos(lat), and the fluxes leave divided by it.
    fn on_grid(&self, patch: Patch<'_>) {
        dispatch!(self.geometry.cpu, V => {
            let secant = V::load(&self.geometry.secants[patch.block * V::LANES..]);
            let (metric, half, len) = (secant * secant, V::splat(0.5), 2 * patch.positions.len());
            let mut rows = patch.rows.chunks_exact_mut(patch.pitch);
            let [a, b, c, d, e] = std::array::from_fn(|_| &mut cast_slice_mut::<f64, V>(rows.next().unwrap_or_default())[..len]);
            for i in 0..len {
                let (u, v, eta, excess) = (a[i] * metric, b[i] * metric, c[i], d[i]);
                e[i] = a[i].mul_add(u, b[i] * v) * half;
                (a[i], b[i], c[i], d[i]) = (eta * u, eta * v, excess * u, excess * v);
            }
        });
    }

    fn condense<'a>(&self, series: Series, analyzed: &'a [f64], room: &'a mut [f64]) -> &'a [f64] {
        let (stencil, eigenvalues) =
            (&self.geometry.wave(series).from_winds, &self.eigenvalues[series.m..]);
        dispatch!(self.geometry.cpu, V => {
            let (analyzed, mut rates) = (series.view::<V, 5>(analyzed), series.view_mut::<V, 3>(room));
            for (i, eigenvalue) in series.vectors::<V>().zip(eigenvalues.chunks_exact(V::LANES)) {
                let (curl, divergence) = stencil.apply(&analyzed, 0, i);
                let (mass_divergence, energy) = (stencil.apply(&analyzed, 2, i).1, analyzed.at(4, i));
                rates.put(VORTICITY, i, Split::zero() - divergence);
                rates.put(DIVERGENCE, i, curl.plus(energy, V::load(eigenvalue)));
                rates.put(GEOPOTENTIAL, i, Split::zero() - mass_divergence);
            }
        });
        room
    }

    fn before_load(&self, series: Series, held: usize, ahead: &mut Ahead) {
        self.state.fetch(series, held, PREVIOUS, ahead);
    }

    fn before_store(&self, series: Series, held: usize, ahead: &mut Ahead) {
        self.state.fetch(series, held, SERIES, ahead);
    }

    fn store(&self, series: Series, held: usize, tendencies: &[f64]) {
        (self.update)(series, held, &mut self.state.panel(series, held), tendencies);
    }
}
