//! The semi-implicit leapfrog step, with implicit diffusion and the Robert-Asselin filter.
//!
//! From the explicit tendencies Z, D and Q, a step of length t from the old time gives:
//!
//! ```text
//! z_new = z_old + t Z
//! M     = P_old + t Q - (t/2) Pm d_old
//! d_new = (d_old + t (D + L (Ps + P_old / 2)) + (t/2) L M) / (1 + (t/2)^2 Pm L)
//! P_new = M - (t/2) Pm d_new
//! ```

use super::Parameters;
use super::state::{DIVERGENCE as D, GEOPOTENTIAL as P, PREVIOUS, SERIES, SURFACE, VORTICITY as Z};
use crate::kernels::series::{Series, ViewMut};
use crate::simd::{Cpu, MAX_LANES, Split, Vector, dispatch};
use crate::transform::Geometry;

/// No flow has a root-mean-square vorticity or divergence above this in one wavenumber, in 1/s...
const LARGEST_RATE: f64 = 1e-2;
/// ...or a geopotential above this, in m^2/s^2.
const LARGEST_GEOPOTENTIAL: f64 = 1e9;

/// `value(n, L)` by degree, with zeros for a vector's length beyond the truncation.
pub(super) fn by_degree(geometry: &Geometry, value: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let values = (0..=geometry.layout.truncation).map(|n| value(n, geometry.eigenvalue(n)));
    values.chain([0.0; MAX_LANES + 1]).collect()
}

pub(super) struct Stepper {
    cpu: Cpu,
    length: f64,
    /// The filter's coefficient; `None` leaves the old time as it is.
    asselin: Option<f64>,
    advection_only: bool,
    eigenvalues: Vec<f64>,
    /// By degree: what diffusion leaves of z and d, and what it takes of P + Ps.
    wind_left: Vec<f64>,
    height_taken: Vec<f64>,
}

impl Stepper {
    /// A step of `length` seconds, which replaces the old time if it `leaps`.
    pub fn new(geometry: &Geometry, parameters: &Parameters, length: f64, leaps: bool) -> Self {
        let Parameters { del2, del4, asselin, advection_only, .. } = *parameters;
        // Solid rotation, of degree 1, is not damped.
        let rate =
            |l: f64, spared: f64| length * (del4 * (l * l - spared * spared) + del2 * (l - spared));
        let solid = geometry.eigenvalue(1);
        Self {
            cpu: geometry.cpu,
            length,
            asselin: leaps.then_some(asselin),
            advection_only,
            eigenvalues: by_degree(geometry, |_, l| l),
            wind_left: by_degree(
                geometry,
                |n, l| if n == 0 { 1.0 } else { 1.0 / (1.0 + rate(l, solid)) },
            ),
            height_taken: by_degree(geometry, |_, l| 1.0 - 1.0 / (1.0 + rate(l, 0.0))),
        }
    }

    /// Advances one panel of the state, and says whether the result is still physical.
    pub fn advance(
        &self,
        series: Series,
        mean: f64,
        state: &mut [f64],
        tendencies: &[f64],
    ) -> bool {
        dispatch!(self.cpu, V => self.advance_with::<V>(series, mean, state, tendencies))
    }

    #[inline(always)]
    fn advance_with<V: Vector>(
        &self,
        series: Series,
        mean: f64,
        state: &mut [f64],
        tendencies: &[f64],
    ) -> bool {
        let (mut state, rates) =
            (series.view_mut::<V, SERIES>(state), series.view::<V, 3>(tendencies));
        let (t, half_t, half) = (V::splat(self.length), V::splat(self.length / 2.0), V::splat(0.5));
        let (one, coupling) = (V::splat(1.0), V::splat(self.length / 2.0 * mean));
        let (asselin, advection_only) = (self.asselin, self.advection_only);
        let by_degree =
            |values| <[f64]>::chunks_exact(&Vec::as_slice(values)[series.m..], V::LANES);
        let factors = by_degree(&self.eigenvalues)
            .zip(by_degree(&self.wind_left))
            .zip(by_degree(&self.height_taken));
        let (mut winds, mut heights) = (V::zero(), V::zero());
        for (i, ((l, wind_left), height_taken)) in series.vectors::<V>().zip(factors) {
            let (d_old, p_old, ground) =
                (state.at(PREVIOUS + D, i), state.at(PREVIOUS + P, i), state.at(SURFACE, i));
            let mut p = p_old.plus(rates.at(P, i), t).minus(d_old, coupling);
            if !advection_only {
                let (l, wind_left) = (V::load(l), V::load(wind_left));
                let forcing = rates.at(D, i).plus(ground.plus(p_old + p, half), l);
                let d = d_old.plus(forcing, t) * (one / (half_t * coupling).mul_add(l, one));
                p = p.minus(d, coupling);
                let (z, d) =
                    (state.at(PREVIOUS + Z, i).plus(rates.at(Z, i), t) * wind_left, d * wind_left);
                shift(&mut state, Z, i, z, asselin);
                shift(&mut state, D, i, d, asselin);
                winds = winds + (z.norm_sqr() + d.norm_sqr());
            }
            p = p.minus(p + ground, V::load(height_taken));
            shift(&mut state, P, i, p, asselin);
            heights = heights + p.norm_sqr();
        }
        let size = winds.mul_add(
            V::splat(LARGEST_RATE.powi(-2)),
            heights * V::splat(LARGEST_GEOPOTENTIAL.powi(-2)),
        );
        size.lanes().iter().sum::<f64>() <= 1.0
    }
}

/// Makes `new` the current time and, given a filter, the filtered current time the previous one.
#[inline(always)]
fn shift<V: Vector>(
    state: &mut ViewMut<'_, V, SERIES>,
    field: usize,
    i: usize,
    new: Split<V>,
    asselin: Option<f64>,
) {
    if let Some(asselin) = asselin {
        let (old, middle) = (state.at(PREVIOUS + field, i), state.at(field, i));
        state.put(
            PREVIOUS + field,
            i,
            middle.plus((old - middle) + (new - middle), V::splat(asselin)),
        );
    }
    state.put(field, i, new);
}
