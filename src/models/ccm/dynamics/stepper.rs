//! The semi-implicit leapfrog step, with implicit diffusion and the Robert-Asselin filter.
//!
//! With L = n (n + 1) / a^2, the ground's geopotential Ps, the matrix of ones J, and the explicit
//! tendencies z', d', T' and P', a step of length t from the old time gives:
//!
//! ```text
//! z_new = z_old + t z'
//! T1    = T_old + t T' - (t/2) kappa Tr H'd_old
//! P1    = P_old + t P' - (t/2) <d_old>
//! D     = d_old + t (d' + L Ps) + (t/2) L R (H (T_old + T1) + Tr (P_old + P1))
//! d_new = inverse(I + (t/2)^2 L R Tr (kappa H H' + J/K)) D
//! T_new = T1 - (t/2) kappa Tr H'd_new        P_new = P1 - (t/2) <d_new>
//! ```
#![allow(clippy::needless_range_loop)]

use commlayer::simd::{Cpu, Vector, dispatch};
use spectral::Transform;
use spectral::pass::{ByDegree, Spectra, Wave};

use crate::models::air::{GAS_CONSTANT, KAPPA};
use crate::models::ccm::state::{DIVERGENCE, HEATING, OLD, OLD_LOG_PRESSURE, TEMPERATURE, cpu};
use crate::models::ccm::vertical::{
    Hydrostatic, REFERENCE_TEMPERATURE, eliminate, hydrostatic, sigma,
};
use crate::models::ccm::{Parameters, Physics};

/// No flow has a coefficient of vorticity or divergence above this many times 1/dt...
const LARGEST_RATE: f64 = 100.0;
/// ...or one of temperature above this, in K, or one of ln ps above this.
const LARGEST_TEMPERATURE: f64 = 1e4;
const LARGEST_LOG_PRESSURE: f64 = 30.0;

/// The constants of a step of one length.
pub(in crate::models::ccm) struct Stepper {
    /// The length t in s.
    pub seconds: f64,
    /// Whether the middle time, filtered, becomes the old one. The two steps of the start leave it.
    pub leaps: bool,
    cpu: Cpu,
    asselin: f64,
    is_heated: bool,
    hydrostatic: Vec<Hydrostatic>,
    /// By level: t times the rate of friction.
    friction: Vec<f64>,
    /// L, and t times the rates at which diffusion damps the wind and the temperature.
    by_degree: [ByDegree; 3],
    /// By level: the `scale` and the `link` of the elimination that gives d_new.
    elimination: Vec<[ByDegree; 2]>,
}

impl Stepper {
    pub fn new(transform: &Transform, parameters: &Parameters, seconds: f64, leaps: bool) -> Self {
        let (levels, truncation) = (transform.problem().levels(), transform.problem().truncation());
        let eigenvalue = |n: usize| (n * (n + 1)) as f64 / transform.radius().powi(2);
        let (hydrostatic, factor) = (hydrostatic(levels), seconds * seconds / 4.0);
        let solves: Vec<_> =
            (0..=truncation).map(|n| eliminate(&hydrostatic, factor * eigenvalue(n))).collect();
        let elimination = (0..levels).map(|k| {
            [
                ByDegree::new(transform, |n, _| solves[n][k].scale),
                ByDegree::new(transform, |n, _| solves[n][k].link),
            ]
        });
        // Solid rotation, of degree 1, is not damped.
        let (damping, solid) = (seconds * parameters.del4, eigenvalue(1));
        Self {
            seconds,
            leaps,
            cpu: cpu(transform),
            asselin: parameters.asselin,
            is_heated: parameters.physics == Physics::Radiation,
            hydrostatic,
            friction: (0..levels)
                .map(|k| seconds * parameters.case.friction(sigma(k, levels)))
                .collect(),
            by_degree: [
                ByDegree::new(transform, |_, l| l),
                ByDegree::new(transform, |_, l| damping * (l * l - solid * solid).max(0.0)),
                ByDegree::new(transform, |_, l| damping * l * l),
            ],
            elimination: elimination.collect(),
        }
    }

    /// Advances one zonal wavenumber, and says whether the result is still physical.
    pub fn advance(&self, wave: Wave<'_>) -> bool {
        let Wave { mut state, mut tendencies, scratch, .. } = wave;
        let len = 2 * state.half();
        let (first, second) = scratch.values(2 * len).split_at_mut(len);
        dispatch!(self.cpu, V => {
            let (first, second) = (V::slice_mut(first), V::slice_mut(second));
            self.step_explicitly(&state, &mut tendencies, first);
            self.eliminate_upwards(&state, &mut tendencies, [first, second]);
            let size = self.finish_downwards(&mut state, &tendencies, first);
            size.lanes().iter().all(|&size| size <= 1.0)
        })
    }

    /// The factors of H'd in T, and of the sum of d in P.
    #[inline(always)]
    fn couplings(&self) -> (f64, f64) {
        let half_step = self.seconds / 2.0;
        (half_step * KAPPA * REFERENCE_TEMPERATURE, half_step / self.hydrostatic.len() as f64)
    }

    /// Replaces T' with T1, and P' with P1.
    #[inline(always)]
    fn step_explicitly<V: Vector>(&self, state: &Spectra, rates: &mut Spectra, d_above: &mut [V]) {
        let (t, (cooling, thinning), len) = (self.seconds, self.couplings(), d_above.len());
        d_above.fill(V::zero());
        for (k, h) in self.hydrostatic.iter().enumerate() {
            let d_old = vectors::<V>(state.get(OLD + DIVERGENCE, k), len);
            let t_old = vectors::<V>(state.get(OLD + TEMPERATURE, k), len);
            let warming = vectors_mut::<V>(rates.get_mut(TEMPERATURE, k), len);
            if self.is_heated {
                let heating = vectors::<V>(state.get(HEATING, k), len);
                for i in 0..len {
                    warming[i] = warming[i] + heating[i];
                }
            }
            for i in 0..len {
                let expansion = d_old[i] * h.diagonal + d_above[i] * h.above;
                warming[i] = t_old[i] + warming[i] * t - expansion * cooling;
                d_above[i] = d_above[i] + d_old[i];
            }
        }
        let p_old = vectors::<V>(state.surface::<2>()[OLD_LOG_PRESSURE], len);
        let p1 = vectors_mut::<V>(rates.surface_mut::<1>()[0], len);
        for i in 0..len {
            p1[i] = p_old[i] + p1[i] * t - d_above[i] * thinning;
        }
    }

    /// Makes D, and replaces d' with the elimination's y.
    #[inline(always)]
    fn eliminate_upwards<V: Vector>(
        &self,
        state: &Spectra,
        rates: &mut Spectra,
        [below, carried]: [&mut [V]; 2],
    ) {
        let (t, len, half_r) = (self.seconds, below.len(), GAS_CONSTANT / 2.0);
        let ([_, p_old, ground], [p1]) = (state.surface(), rates.surface());
        let (p_old, p1) = (vectors::<V>(p_old, len), vectors::<V>(p1, len));
        let (ground, carried) = (vectors::<V>(ground, len), &mut carried[..len]);
        // `below` gathers all of the geopotential but the level's own part.
        for i in 0..len {
            below[i] = ground[i] + (p_old[i] + p1[i]) * (half_r * REFERENCE_TEMPERATURE);
            carried[i] = V::zero();
        }
        let l = V::slice(state.by_degree(&self.by_degree[0]));
        for (k, (h, [_, link])) in self.hydrostatic.iter().zip(&self.elimination).enumerate().rev()
        {
            let d_old = vectors::<V>(state.get(OLD + DIVERGENCE, k), len);
            let t_old = vectors::<V>(state.get(OLD + TEMPERATURE, k), len);
            let ([_, y, t1], link) = (rates.level_mut(k), V::slice(state.by_degree(link)));
            let (y, t1) = (vectors_mut::<V>(y, len), vectors::<V>(t1, len));
            for i in 0..len {
                let (degrees, thickness) = (degrees_of(i, len), (t_old[i] + t1[i]) * half_r);
                let forcing =
                    d_old[i] + (y[i] + l[degrees] * (below[i] + thickness * h.diagonal)) * t;
                y[i] = forcing - carried[i];
                carried[i] = link[degrees].neg_mul_add(y[i], forcing);
                below[i] = below[i] + thickness * h.above;
            }
        }
    }

    /// Finds the new values, damps them and stores them. Gives the sum of their squares, in units of
    /// the largest that they may be.
    #[inline(always)]
    fn finish_downwards<V: Vector>(
        &self,
        state: &mut Spectra,
        rates: &Spectra,
        d_above: &mut [V],
    ) -> V {
        let (t, (cooling, thinning), len) = (self.seconds, self.couplings(), d_above.len());
        let wind_damping = V::slice(state.by_degree(&self.by_degree[1]));
        let heat_damping = V::slice(state.by_degree(&self.by_degree[2]));
        let (one, mut winds, mut heat, mut pressure) =
            (V::splat(1.0), V::zero(), V::zero(), V::zero());
        d_above.fill(V::zero());
        for (k, (h, [scale, link])) in self.hydrostatic.iter().zip(&self.elimination).enumerate() {
            let (scale, link) = (V::slice(state.by_degree(scale)), V::slice(state.by_degree(link)));
            let [z_rate, y, t1] = rates.level(k);
            let [z_rate, y, t1] = [vectors::<V>(z_rate, len), vectors(y, len), vectors(t1, len)];
            let [z_now, d_now, t_now, z_old, d_old, t_old] = state.level_mut(k);
            let [z_now, z_old] = [vectors_mut::<V>(z_now, len), vectors_mut(z_old, len)];
            let [d_now, d_old] = [vectors_mut::<V>(d_now, len), vectors_mut(d_old, len)];
            let [t_now, t_old] = [vectors_mut::<V>(t_now, len), vectors_mut(t_old, len)];
            let wind_divisor = 1.0 + self.friction[k];
            for i in 0..len {
                let degrees = degrees_of(i, len);
                let sum = link[degrees].mul_add(d_above[i], scale[degrees] * y[i]);
                let (z, d) = (z_old[i] + z_rate[i] * t, sum - d_above[i]);
                let temperature = t1[i] - (d * h.diagonal + d_above[i] * h.above) * cooling;
                d_above[i] = sum;
                let wind_left = one / (wind_damping[degrees] + wind_divisor);
                self.shift(&mut z_old[i], &mut z_now[i], z * wind_left);
                self.shift(&mut d_old[i], &mut d_now[i], d * wind_left);
                self.shift(
                    &mut t_old[i],
                    &mut t_now[i],
                    temperature / (heat_damping[degrees] + one),
                );
                (winds, heat) = (winds + (z * z + d * d), heat + temperature * temperature);
            }
        }
        let ([p_now, p_old], p1) =
            (state.surface_mut(), vectors::<V>(rates.surface::<1>()[0], len));
        let (p_now, p_old) = (vectors_mut::<V>(p_now, len), vectors_mut::<V>(p_old, len));
        for i in 0..len {
            let p = p1[i] - d_above[i] * thinning;
            self.shift(&mut p_old[i], &mut p_now[i], p);
            pressure = pressure + p * p;
        }
        let levels = self.hydrostatic.len() as f64;
        (winds * (t / LARGEST_RATE).powi(2) + heat * LARGEST_TEMPERATURE.powi(-2)) / levels
            + pressure * LARGEST_LOG_PRESSURE.powi(-2)
    }

    /// Makes `new` the current time and, in a leap, the filtered current time the old one.
    #[inline(always)]
    fn shift<V: Vector>(&self, old: &mut V, now: &mut V, new: V) {
        if self.leaps {
            *old = *now + ((*old - *now) + (new - *now)) * self.asselin;
        }
        *now = new;
    }
}

/// The vector of a table that goes with vector `i` of a field's `len`. The real and the imaginary
/// parts obey the same equations.
#[inline(always)]
fn degrees_of(i: usize, len: usize) -> usize {
    if i < len / 2 { i } else { i - len / 2 }
}

/// A field as `len` vectors. With the length in sight, loops need no checks of bounds.
#[inline(always)]
fn vectors<V: Vector>(field: &[f64], len: usize) -> &[V] {
    &V::slice(field)[..len]
}

#[inline(always)]
fn vectors_mut<V: Vector>(field: &mut [f64], len: usize) -> &mut [V] {
    &mut V::slice_mut(field)[..len]
}
