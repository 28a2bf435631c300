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

use commlayer::simd::{Cpu, Vector, dispatch, prefetch};
use spectral::Transform;
use spectral::pass::{Grid, Input, POINTS, Pass, Values, curl, divergence, laplacian, value};

use crate::Result;
use crate::models::air::{GAS_CONSTANT, KAPPA};
use crate::models::ccm::cases::{RelaxedColumns, RelaxedLevel};
use crate::models::ccm::state::{DIVERGENCE, LOG_PRESSURE, TEMPERATURE, VORTICITY, cpu};
use crate::models::ccm::vertical::{Hydrostatic, REFERENCE_TEMPERATURE, hydrostatic, sigma};
use crate::models::ccm::{Case, Parameters};

/// The fields that the kernel makes. The first two are vectors.
const FORCE: usize = 0;
const HEAT_FLUX: usize = 2;
const ENERGY: usize = 4;
const WARMING: usize = 5;

/// The bytes by which rows are fetched ahead, since there are too many for the processor to notice.
/// An output stands one piece before the input in its row.
const LEAD: usize = size_of::<Values>() + 128;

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
    cpu: Cpu,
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
            cpu: cpu(transform),
            rotation: parameters.planet.rotation,
            hydrostatic: hydrostatic(levels),
            relaxation: (parameters.case == Case::HeldSuarez).then(|| relaxation.collect()),
            longitudes: (parameters.tracers > 0).then(|| [table(f64::cos), table(f64::sin)]),
        }
    }

    /// Makes F, Ta V, E, B and `<A>`. For tracers, it also writes the wind's three Cartesian
    /// components and d sigma/dt to the pass's arrays.
    pub fn tendencies(&self, mut grid: Grid<'_>) {
        let at = grid.at;
        let longitudes =
            self.longitudes.as_ref().map(|[cos, sin]| [at.by_longitude(cos), at.by_longitude(sin)]);
        dispatch!(self.cpu, V => {
            for first in (0..POINTS).step_by(V::LANES) {
                self.sweep::<V>(&mut grid, first, longitudes.as_ref());
            }
            if let Some(by_level) = &self.relaxation {
                let columns = RelaxedColumns::new(at.cosines(), grid.input.surface::<3>()[2]);
                for (k, &level) in by_level.iter().enumerate() {
                    let [.., t] = grid.input.level::<5>(k);
                    columns.add_heating(level, t, grid.output.get_mut(WARMING, k));
                }
            }
        });
    }

    /// Goes down one vector of columns, from the `first` on. What one level hands to the next stays
    /// in registers.
    #[inline(always)]
    fn sweep<V: Vector>(
        &self,
        grid: &mut Grid<'_>,
        first: usize,
        longitudes: Option<&[Values; 2]>,
    ) {
        let Grid { at, input, output, write, .. } = grid;
        let (input, levels) = (*input, self.hydrostatic.len());
        let ([p_east, p_north], per_level) =
            (load::<V, 2>(input.surface(), first), 1.0 / levels as f64);
        let [sin_lat, cos_lat] = load::<V, 2>([at.sines(), at.cosines()], first);
        let coriolis = sin_lat * (2.0 * self.rotation);

        let (mut sum_a, mut sum_d) = (V::zero(), V::zero());
        for k in 0..levels {
            let [u, v, _, d, _] = load::<V, 5>(input.level(k), first);
            (sum_a, sum_d) = (sum_a + u.mul_add(p_east, v * p_north), sum_d + d);
        }
        store(output.surface_mut(), first, [sum_a * per_level]);
        let mean_c = (sum_a + sum_d) * per_level;

        // The sums of C and of d over the levels above.
        let (mut c_above, mut d_above) = (V::zero(), V::zero());
        // K w / 2 at the layer's top, and that times the step in u, v and T across it.
        let (mut top, mut from_above) = (V::zero(), [V::zero(); 3]);
        let mut fields = load::<V, 5>(input.level(0), first);
        for (k, &h) in self.hydrostatic.iter().enumerate() {
            let [u, v, z, d, t] = fields;
            // The lowest level is its own neighbour, so nothing flows through the ground.
            fields = load(input.level((k + 1).min(levels - 1)), first);
            let a = u.mul_add(p_east, v * p_north);
            let (c, eta, ta) = (d + a, z + coriolis, t - REFERENCE_TEMPERATURE);
            let bottom = (mean_c - c).mul_add(V::splat(0.5), top);
            let from_below =
                [bottom * (fields[0] - u), bottom * (fields[1] - v), bottom * (fields[4] - t)];
            let [w_u, w_v, w_t] = [
                from_below[0] + from_above[0],
                from_below[1] + from_above[1],
                from_below[2] + from_above[2],
            ];
            let h_c = c.mul_add(V::splat(h.diagonal), c_above * h.above);
            let h_d = d.mul_add(V::splat(h.diagonal), d_above * h.above);
            let (buoyancy, compression) =
                (ta * GAS_CONSTANT, t.mul_add(a - h_c, h_d * REFERENCE_TEMPERATURE));
            let results = [
                eta * v - buoyancy.mul_add(p_east, w_u),
                -eta.mul_add(u, buoyancy.mul_add(p_north, w_v)),
                ta * u,
                ta * v,
                u.mul_add(u, v * v) * 0.5,
                ta.mul_add(d, compression * KAPPA - w_t),
            ];
            for field in output.level_mut::<6>(k) {
                prefetch(field[first..].as_ptr().addr() + LEAD);
            }
            store(output.level_mut(k), first, results);
            if let Some([cos_lon, sin_lon]) = longitudes {
                let ([cos_lon, sin_lon], inward) =
                    (load::<V, 2>([cos_lon, sin_lon], first), v * sin_lat);
                let sinking = if k + 1 < levels { top + bottom } else { top };
                let winds = [
                    -inward.mul_add(cos_lon, u * sin_lon),
                    inward.neg_mul_add(sin_lon, u * cos_lon),
                    v * cos_lat,
                    sinking * per_level,
                ];
                store(write.level_mut(k), first, winds);
            }
            (c_above, d_above, top, from_above) = (c_above + c, d_above + d, bottom, from_below);
        }
    }
}

/// One vector of each field, from its `first` point on.
#[inline(always)]
fn load<V: Vector, const N: usize>(fields: [&Values; N], first: usize) -> [V; N] {
    let mut vectors = [V::zero(); N];
    for (vector, field) in vectors.iter_mut().zip(fields) {
        *vector = V::load(&field[first..]);
    }
    vectors
}

#[inline(always)]
fn store<V: Vector, const N: usize>(fields: [&mut Values; N], first: usize, vectors: [V; N]) {
    for (field, vector) in fields.into_iter().zip(vectors) {
        vector.store(&mut field[first..]);
    }
}
