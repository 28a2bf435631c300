//! The explicit terms of the primitive equations, on the grid.
//!
//! With vorticity z, divergence d, the wind V = (u, v), temperature T, Ta = T - Tr, P = ln ps,
//! K levels, and `<X>` for the mean of X over them:
//!
//! ```text
//! eta = z + f    E = |V|^2 / 2    A = V . grad P    C = d + A
//! w_k    = (k <C> - the sum of C above level k) / K        d sigma/dt at the top of layer k
//! W(X)_k = (K/2) (w_(k+1) (X_(k+1) - X_k) + w_k (X_k - X_(k-1)))
//! F      = (eta v - W(u), -eta u - W(v)) - R Ta grad P
//! B      = Ta d - W(T) + kappa (T (A - H'C) + Tr H'd) + heating
//!
//! dz/dt = curl F        dd/dt = div F - laplacian E        dT/dt = B - div(Ta V)        dP/dt = -<A>
//! ```
//!
//! The stepper adds the terms of the gravity waves.
#![allow(clippy::needless_range_loop)]

use spectral::Transform;
use spectral::pass::{
    Grid, Input, POINTS, Pass, Values, curl, divergence, laplacian, pointwise, value,
};

use crate::Result;
use crate::models::air::{GAS_CONSTANT, KAPPA};
use crate::models::ccm::cases::{RelaxedColumns, RelaxedLevel};
use crate::models::ccm::state::{DIVERGENCE, LOG_PRESSURE, TEMPERATURE, VORTICITY};
use crate::models::ccm::vertical::{Hydrostatic, REFERENCE_TEMPERATURE, hydrostatic, sigma};
use crate::models::ccm::{Case, Parameters};

/// The fields that the kernel makes. The first two are vectors.
const FORCE: usize = 0;
const HEAT_FLUX: usize = 2;
const ENERGY: usize = 4;
const WARMING: usize = 5;

/// Collective. Plans the eleven transforms of each level, and the four of the surface.
pub(super) fn plan(transform: &mut Transform) -> Result<Pass> {
    let inputs = [
        Input::Wind(VORTICITY, DIVERGENCE),
        Input::Value(VORTICITY),
        Input::Value(DIVERGENCE),
        Input::Value(TEMPERATURE),
    ];
    let tendencies = [
        curl(FORCE),
        divergence(FORCE) - laplacian(ENERGY),
        value(WARMING) - divergence(HEAT_FLUX),
    ];
    let surface = [Input::Gradient(LOG_PRESSURE), Input::Value(LOG_PRESSURE)];
    Ok(Pass::by_column(transform, &inputs, &tendencies, &surface, &[-value(0)])?)
}

/// The constants of the work on the grid.
pub(super) struct Columns {
    rotation: f64,
    hydrostatic: Vec<Hydrostatic>,
    /// By level, if the case relaxes the temperature.
    relaxation: Option<Vec<RelaxedLevel>>,
    /// The cosine and the sine of each longitude, if tracers need the winds.
    longitudes: Option<[Vec<f64>; 2]>,
}

impl Columns {
    pub fn new(transform: &Transform, parameters: &Parameters) -> Self {
        let levels = transform.problem().levels();
        let relaxation = (0..levels).map(|k| RelaxedLevel::new(sigma(k, levels)));
        let table =
            |f: fn(f64) -> f64| transform.grid().longitudes().iter().map(|&x| f(x)).collect();
        Self {
            rotation: parameters.planet.rotation,
            hydrostatic: hydrostatic(levels),
            relaxation: (parameters.case == Case::HeldSuarez).then(|| relaxation.collect()),
            longitudes: (parameters.tracers > 0).then(|| [table(f64::cos), table(f64::sin)]),
        }
    }

    /// Makes F, Ta V, E, B and `<A>`. For tracers, it also writes the wind's three Cartesian
    /// components and d sigma/dt to the pass's arrays.
    #[inline(always)]
    pub fn tendencies(&self, grid: Grid<'_>) {
        let Grid { at, input, mut output, mut write, .. } = grid;
        let (levels, sin_lat, cos_lat) = (self.hydrostatic.len(), at.sines(), at.cosines());
        let (per_level, twice_rotation) = (1.0 / levels as f64, 2.0 * self.rotation);
        let [p_east, p_north, log_pressure] = input.surface();
        let relaxation = self
            .relaxation
            .as_ref()
            .map(|by_level| (by_level, RelaxedColumns::new(cos_lat, log_pressure)));
        let longitudes =
            self.longitudes.as_ref().map(|[cos, sin]| (at.by_longitude(cos), at.by_longitude(sin)));

        let (mut mean_a, mut mean_c) = ([0.0; POINTS], [0.0; POINTS]);
        for k in 0..levels {
            let [u, v, _, d, _] = input.level(k);
            for i in 0..POINTS {
                let a = u[i] * p_east[i] + v[i] * p_north[i];
                mean_a[i] += per_level * a;
                mean_c[i] += per_level * (d[i] + a);
            }
        }
        *output.surface_mut::<1>()[0] = mean_a;

        // The sums of C and of d over the levels above.
        let (mut c_above, mut d_above): (Values, Values) = ([0.0; POINTS], [0.0; POINTS]);
        for (k, &h) in self.hydrostatic.iter().enumerate() {
            let [u, v, z, d, t] = input.level(k);
            // At the top and the bottom a level is its own neighbour, so nothing flows through.
            let [u_up, v_up, _, _, t_up] = input.level(k.saturating_sub(1));
            let [u_down, v_down, _, _, t_down] = input.level((k + 1).min(levels - 1));
            let (mut a, mut top, mut bottom) = ([0.0; POINTS], [0.0; POINTS], [0.0; POINTS]);
            // `top` and `bottom` are K w / 2 at the layer's faces.
            for i in 0..POINTS {
                a[i] = u[i] * p_east[i] + v[i] * p_north[i];
                top[i] = 0.5 * (k as f64 * mean_c[i] - c_above[i]);
                bottom[i] = top[i] + 0.5 * (mean_c[i] - (d[i] + a[i]));
            }
            output.fill(
                k,
                #[inline(always)]
                |i| {
                    let w_u = bottom[i] * (u_down[i] - u[i]) + top[i] * (u[i] - u_up[i]);
                    let w_v = bottom[i] * (v_down[i] - v[i]) + top[i] * (v[i] - v_up[i]);
                    let w_t = bottom[i] * (t_down[i] - t[i]) + top[i] * (t[i] - t_up[i]);
                    let (eta, ta) =
                        (z[i] + twice_rotation * sin_lat[i], t[i] - REFERENCE_TEMPERATURE);
                    let h_c = h.diagonal * (d[i] + a[i]) + h.above * c_above[i];
                    let h_d = h.diagonal * d[i] + h.above * d_above[i];
                    [
                        eta * v[i] - w_u - GAS_CONSTANT * ta * p_east[i],
                        -eta * u[i] - w_v - GAS_CONSTANT * ta * p_north[i],
                        ta * u[i],
                        ta * v[i],
                        0.5 * (u[i] * u[i] + v[i] * v[i]),
                        ta * d[i] - w_t
                            + KAPPA * (t[i] * (a[i] - h_c) + REFERENCE_TEMPERATURE * h_d),
                    ]
                },
            );
            for i in 0..POINTS {
                c_above[i] += d[i] + a[i];
                d_above[i] += d[i];
            }
            if let Some((by_level, columns)) = &relaxation {
                columns.add_heating(by_level[k], t, output.get_mut(WARMING, k));
            }
            if let Some((cos_lon, sin_lon)) = &longitudes {
                // Nothing flows through the ground.
                let is_open = f64::from(k + 1 < levels);
                pointwise(
                    write.level_mut(k),
                    #[inline(always)]
                    |i| {
                        let outward = -v[i] * sin_lat[i];
                        [
                            outward * cos_lon[i] - u[i] * sin_lon[i],
                            outward * sin_lon[i] + u[i] * cos_lon[i],
                            v[i] * cos_lat[i],
                            per_level * (top[i] + is_open * bottom[i]),
                        ]
                    },
                );
            }
        }
    }
}
