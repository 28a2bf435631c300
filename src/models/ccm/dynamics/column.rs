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
use spectral::pass::{
    Grid, GridFields, Input, POINTS, Pass, Values, curl, divergence, laplacian, value,
};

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

/// The bytes from an output to the next piece of input in its row. The rows are fetched ahead, since there
/// are too many for the processor to notice.
const LEAD: usize = 2 * size_of::<Values>();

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
            let mut descent = self.start::<V>(&mut grid);
            for k in 0..self.hydrostatic.len() {
                self.descend::<V>(&mut grid, k, &mut descent);
                if let Some(longitudes) = &longitudes {
                    self.write_winds::<V>(&mut grid, k, &descent, longitudes);
                }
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

    /// Makes `<A>`, and the state at the top of the columns.
    #[inline(always)]
    fn start<V: Vector>(&self, grid: &mut Grid<'_>) -> Descent {
        let (input, levels, zeros) = (grid.input, self.hydrostatic.len(), [0.0; POINTS]);
        let mut descent =
            Descent { mean_c: zeros, coriolis: zeros, d_above: zeros, faces: [zeros; 2] };
        let (sum_u, sum_v) = (column_sums(input, 0, levels), column_sums(input, 1, levels));
        let (sum_d, per_level) = (column_sums(input, 3, levels), 1.0 / levels as f64);
        for first in (0..POINTS).step_by(V::LANES) {
            let [u, v, d, sin_lat] = load::<V, 4>([&sum_u, &sum_v, &sum_d, grid.at.sines()], first);
            let [p_east, p_north] = load(input.surface(), first);
            let a = u.mul_add(p_east, v * p_north);
            store(grid.output.surface_mut(), first, [a * per_level]);
            let values = [(a + d) * per_level, sin_lat * (2.0 * self.rotation)];
            store([&mut descent.mean_c, &mut descent.coriolis], first, values);
        }
        descent
    }

    /// Makes the fields of level `k`. All columns take a level together, so that its rows are found once.
    #[inline(always)]
    fn descend<V: Vector>(&self, grid: &mut Grid<'_>, k: usize, descent: &mut Descent) {
        let Descent { mean_c, coriolis, d_above, faces: [even, odd] } = descent;
        let (tops, bottoms) = if k.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        let (input, h, heat) = (grid.input, self.hydrostatic[k], KAPPA * REFERENCE_TEMPERATURE);
        // The highest and the lowest level are their own neighbours, so nothing flows through.
        let [u_up, v_up, _, _, t_up] = input.level(k.saturating_sub(1));
        let [u_down, v_down, _, _, t_down] = input.level((k + 1).min(self.hydrostatic.len() - 1));
        let (fields, gradient) = (input.level(k), input.surface());
        let mut outputs = grid.output.level_mut::<6>(k);
        for first in (0..POINTS).step_by(V::LANES) {
            let ([u, v, z, d, t], [p_east, p_north]) =
                (load::<V, 5>(fields, first), load(gradient, first));
            let [mean_c, coriolis, d_sum, top] =
                load::<V, 4>([mean_c, coriolis, d_above, tops], first);
            let (eta, ta) = (z + coriolis, t - REFERENCE_TEMPERATURE);
            let c = u.mul_add(p_east, v.mul_add(p_north, d));
            let bottom = c.mul_add(V::splat(-0.5), mean_c.mul_add(V::splat(0.5), top));
            store([d_above, bottoms], first, [d_sum + d, bottom]);

            // A - H'C, where the sum of C over the levels above is k <C> - 2 `top`.
            let rest = top.mul_add(V::splat(-2.0 * h.above), d);
            let rest = mean_c.mul_add(V::splat(k as f64 * h.above), rest);
            let compression = c.mul_add(V::splat(1.0 - h.diagonal), -rest);
            // Ta d + kappa Tr H'd
            let expansion = d.mul_add(ta + heat * h.diagonal, d_sum * (heat * h.above));
            let warming = compression.mul_add(t * KAPPA, expansion);
            let (faces, buoyancy) = ([top, bottom], ta * GAS_CONSTANT);
            let (east, north) =
                (buoyancy.neg_mul_add(p_east, eta * v), -buoyancy.mul_add(p_north, eta * u));
            let results = [
                advect(east, faces, u, load([u_up, u_down], first)),
                advect(north, faces, v, load([v_up, v_down], first)),
                ta * u,
                ta * v,
                u.mul_add(u, v * v) * 0.5,
                advect(warming, faces, t, load([t_up, t_down], first)),
            ];
            for (output, result) in outputs.iter_mut().zip(results) {
                result.store(&mut output[first..]);
                prefetch(output[first..].as_ptr().addr() + LEAD);
            }
        }
    }

    /// Writes the winds of level `k`, which the `descent` has just passed.
    #[inline(always)]
    fn write_winds<V: Vector>(
        &self,
        grid: &mut Grid<'_>,
        k: usize,
        descent: &Descent,
        longitudes: &[Values; 2],
    ) {
        let (levels, faces) =
            (self.hydrostatic.len(), [&descent.faces[k % 2], &descent.faces[1 - k % 2]]);
        for first in (0..POINTS).step_by(V::LANES) {
            let ([u, v], [top, bottom]) =
                (load::<V, 2>(grid.input.level(k), first), load::<V, 2>(faces, first));
            let [cos_lat, sin_lat] = load::<V, 2>([grid.at.cosines(), grid.at.sines()], first);
            let ([cos_lon, sin_lon], inward) =
                (load::<V, 2>(longitudes.each_ref(), first), v * sin_lat);
            let sinking = if k + 1 < levels { top + bottom } else { top };
            let winds = [
                -inward.mul_add(cos_lon, u * sin_lon),
                inward.neg_mul_add(sin_lon, u * cos_lon),
                v * cos_lat,
                sinking * (1.0 / levels as f64),
            ];
            store(grid.write.level_mut(k), first, winds);
        }
    }
}

/// What the columns carry from one level to the next.
#[repr(C, align(64))]
struct Descent {
    mean_c: Values,
    coriolis: Values,
    /// The sum of d over the levels above.
    d_above: Values,
    /// K w / 2 at the top of the last even layer, and of the last odd one.
    faces: [Values; 2],
}

/// The sum of a `field` over all `levels`.
#[inline(always)]
fn column_sums(input: GridFields<'_>, field: usize, levels: usize) -> Values {
    let mut sums = [0.0; POINTS];
    for k in 0..levels {
        sums.iter_mut().zip(input.get(field, k)).for_each(|(sum, value)| *sum += value);
    }
    sums
}

/// `rate` - W(X), from K w / 2 at a layer's top and bottom, and from X there, above and below.
#[inline(always)]
fn advect<V: Vector>(rate: V, [top, bottom]: [V; 2], x: V, [above, below]: [V; 2]) -> V {
    bottom.neg_mul_add(below - x, top.neg_mul_add(x - above, rate))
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
