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

use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch};
use spectral::Transform;
use spectral::ndarray::Array2;
use spectral::pass::{ByDegree, Wave};

use crate::models::air::{GAS_CONSTANT, KAPPA};
use crate::models::ccm::state::{DIVERGENCE, HEATING, OLD, TEMPERATURE, VORTICITY, cpu};
use crate::models::ccm::vertical::{
    Hydrostatic, REFERENCE_TEMPERATURE, gravity_waves, hydrostatic, inverse, sigma,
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
    /// The inverse matrices as `[row, column, degree]`, with zeros for a vector beyond the truncation.
    inverses: Vec<f64>,
}

impl Stepper {
    pub fn new(transform: &Transform, parameters: &Parameters, seconds: f64, leaps: bool) -> Self {
        let (levels, truncation) = (transform.problem().levels(), transform.problem().truncation());
        let eigenvalue = |n: usize| (n * (n + 1)) as f64 / transform.radius().powi(2);
        let (hydrostatic, degrees) = (hydrostatic(levels), truncation + 1 + MAX_LANES);
        let (waves, mut inverses) =
            (gravity_waves(&hydrostatic), vec![0.0; levels * levels * degrees]);
        for n in 0..=truncation {
            let matrix = Array2::eye(levels) + &waves * (seconds * seconds / 4.0 * eigenvalue(n));
            let places = inverses[n..].iter_mut().step_by(degrees);
            places.zip(inverse(matrix)).for_each(|(place, value)| *place = value);
        }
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
            inverses,
        }
    }

    /// Advances one zonal wavenumber, and says whether the result is still physical.
    pub fn advance(&self, mut wave: Wave<'_>) -> bool {
        let half = wave.state.half();
        dispatch!(self.cpu, V => {
            let mut size = V::zero();
            for degree in (0..half).step_by(V::LANES) {
                // The real and the imaginary parts obey the same equations.
                for part in [0, half] {
                    size = size + self.advance_degrees::<V>(&mut wave, degree, part + degree);
                }
            }
            size.lanes().iter().all(|&size| size <= 1.0)
        })
    }

    /// Advances all levels of the vector at `at`, whose degrees start at m + `degree`. Gives the sum
    /// of the new values' squares, in units of the largest that they may be.
    #[inline(always)]
    fn advance_degrees<V: Vector>(&self, wave: &mut Wave<'_>, degree: usize, at: usize) -> V {
        let Wave { m, state, tendencies, scratch, .. } = wave;
        let (levels, t) = (self.hydrostatic.len(), self.seconds);
        let (cooling, thinning) =
            (t / 2.0 * KAPPA * REFERENCE_TEMPERATURE, t / 2.0 / levels as f64);
        let l = V::load(&state.by_degree(&self.by_degree[0])[degree..]);
        let wind_divisor = V::load(&state.by_degree(&self.by_degree[1])[degree..]) + 1.0;
        let heat_left =
            V::splat(1.0) / (V::load(&state.by_degree(&self.by_degree[2])[degree..]) + 1.0);
        let (t1, forcing) =
            V::slice_mut(scratch.values(2 * levels * V::LANES)).split_at_mut(levels);

        let mut d_above = V::zero();
        for (k, h) in self.hydrostatic.iter().enumerate() {
            let d_old = V::load(&state.get(OLD + DIVERGENCE, k)[at..]);
            let mut warming = V::load(&tendencies.get(TEMPERATURE, k)[at..]);
            if self.is_heated {
                warming = warming + V::load(&state.get(HEATING, k)[at..]);
            }
            t1[k] = V::load(&state.get(OLD + TEMPERATURE, k)[at..]) + warming * t
                - (d_old * h.diagonal + d_above * h.above) * cooling;
            d_above = d_above + d_old;
        }
        let [_, p_old, ground] = state.surface();
        let (p_old, ground) = (V::load(&p_old[at..]), V::load(&ground[at..]));
        let p1 = p_old + V::load(&tendencies.surface::<1>()[0][at..]) * t - d_above * thinning;

        // Upwards, `below` gathers all of the last bracket of D but the level's own part.
        let mut below = (p_old + p1) * REFERENCE_TEMPERATURE;
        for (k, h) in self.hydrostatic.iter().enumerate().rev() {
            let temperatures = V::load(&state.get(OLD + TEMPERATURE, k)[at..]) + t1[k];
            let geopotential = ground + (below + temperatures * h.diagonal) * (GAS_CONSTANT / 2.0);
            forcing[k] = V::load(&state.get(OLD + DIVERGENCE, k)[at..])
                + (V::load(&tendencies.get(DIVERGENCE, k)[at..]) + l * geopotential) * t;
            below = below + temperatures * h.above;
        }

        let degrees = self.inverses.len() / (levels * levels);
        let (mut d_above, mut winds, mut heat) = (V::zero(), V::zero(), V::zero());
        let rows = self.inverses.chunks_exact(levels * degrees);
        for (k, (h, row)) in self.hydrostatic.iter().zip(rows).enumerate() {
            let mut d = V::zero();
            for (entry, &term) in row.chunks_exact(degrees).zip(&*forcing) {
                d = V::load(&entry[*m + degree..]).mul_add(term, d);
            }
            let temperature = t1[k] - (d * h.diagonal + d_above * h.above) * cooling;
            d_above = d_above + d;
            let [z_now, d_now, t_now, z_old, d_old, t_old] = state.level_mut(k);
            let z = V::load(&z_old[at..]) + V::load(&tendencies.get(VORTICITY, k)[at..]) * t;
            let wind_left = V::splat(1.0) / (wind_divisor + self.friction[k]);
            self.shift(&mut z_old[at..], &mut z_now[at..], z * wind_left);
            self.shift(&mut d_old[at..], &mut d_now[at..], d * wind_left);
            self.shift(&mut t_old[at..], &mut t_now[at..], temperature * heat_left);
            (winds, heat) = (winds + z * z + d * d, heat + temperature * temperature);
        }
        let (p, [p_now, p_old]) = (p1 - d_above * thinning, state.surface_mut());
        self.shift(&mut p_old[at..], &mut p_now[at..], p);
        (winds * (t / LARGEST_RATE).powi(2) + heat * LARGEST_TEMPERATURE.powi(-2)) / levels as f64
            + p * p * LARGEST_LOG_PRESSURE.powi(-2)
    }

    /// Makes `new` the current time and, in a leap, the filtered current time the old one.
    #[inline(always)]
    fn shift<V: Vector>(&self, old: &mut [f64], now: &mut [f64], new: V) {
        if self.leaps {
            let middle = V::load(now);
            (middle + ((V::load(old) - middle) + (new - middle)) * self.asselin).store(old);
        }
        new.store(now);
    }
}
