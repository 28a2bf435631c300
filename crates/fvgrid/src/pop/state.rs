//! What a step reads and writes, and the halos that keep its ghost cells.

use commlayer::{Options, Result};
use ndarray::Array4;

use super::mesh::Mesh;
use super::{FILTER, GHOSTS, Ocean, planes_mut};
use crate::Halo;
use crate::Position::{Centre, NorthEast};

/// The places of the 3-D fields in [`State::now`] and [`State::past`].
pub(super) const U: usize = 0;
pub(super) const V: usize = 1;
pub(super) const TEMPERATURE: usize = 2;
pub(super) const SALINITY: usize = 3;

/// Every array is zero on land.
///
/// The time filter replaces x(n) by x(n) + `FILTER` (x(n-1) - 2 x(n) + x(n+1)). A step stores all
/// of that but the last term, which the next step adds as it reads. So the 3-D fields need two arrays
/// each instead of three, and a step goes through them once.
pub(super) struct State {
    /// u and v are without the `correction`.
    pub now: [Array4<f64>; 4],
    /// The partly filtered fields of the step before. In the top level, temperature and salinity
    /// are weighted by its relative thickness, so that the filter keeps heat and salt.
    pub past: [Array4<f64>; 4],
    /// What the top level is thicker than at rest, now and partly filtered. It follows the surface,
    /// but is stepped with the fluxes that carry the tracers, whatever the solver's tolerance.
    pub swell: [Array4<f64>; 2],
    /// The height of the surface now, and filtered a step before.
    pub surface: [Array4<f64>; 2],
    /// What the implicit part of the surface's slope adds to u and v on every level.
    pub correction: [Array4<f64>; 2],
    /// The vertical integrals of u and v.
    pub transport: [Array4<f64>; 2],
}

impl State {
    /// The ocean at rest, as it also was a step earlier. The ghost cells are not set. Collective.
    pub fn new(mesh: &Mesh, ocean: &dyn Ocean) -> Result<Self> {
        let levels = mesh.physics.thicknesses.len();
        let fields = || -> Result<_> {
            Ok([mesh.zeros(levels)?, mesh.zeros(levels)?, mesh.zeros(levels)?, mesh.zeros(levels)?])
        };
        let pair = || -> Result<_> { Ok([mesh.zeros(1)?, mesh.zeros(1)?]) };
        let (mut now, mut past, mut surface, mut swell) = (fields()?, fields()?, pair()?, pair()?);
        for (b, (block, metrics)) in mesh.blocks.own().iter().zip(&mesh.metrics).enumerate() {
            for level in 0..metrics.levels {
                let is_sea = |cell: &(_, _, usize)| metrics.centres.levels[cell.2] > level as f64;
                for (j, i, _) in metrics.own_cells().filter(is_sea) {
                    let place = [block.cells.lon.start + i, block.cells.lat.start + j];
                    let (place, at) = (place.map(|n| n as f64 + 0.5), [level, b, j + 1, i + 1]);
                    let mut weight = 1.0 - FILTER;
                    if level == 0 {
                        let height = ocean.surface(place);
                        (surface[0][at], surface[1][at]) = (height, height);
                        (swell[0][at], swell[1][at]) = (height, weight * height);
                        weight *= 1.0 + height / mesh.physics.thicknesses[0];
                    }
                    let water = ocean.water(place, mesh.physics.middle(level));
                    for (field, value) in [TEMPERATURE, SALINITY].into_iter().zip(water) {
                        (now[field][at], past[field][at]) = (value, weight * value);
                    }
                }
            }
        }
        Ok(Self { now, past, swell, surface, correction: pair()?, transport: pair()? })
    }

    /// All arrays, in the order of checkpoints.
    pub fn arrays(&mut self) -> impl Iterator<Item = &mut Array4<f64>> {
        let Self { now, past, swell, surface, correction, transport } = self;
        let planes = [swell, surface, correction, transport].into_iter().flatten();
        now.iter_mut().chain(past).chain(planes)
    }

    /// Takes the `new` surface, and filters the one before it.
    pub fn advance_surface(&mut self, new: &Array4<f64>) {
        let [now, past] = &mut self.surface;
        let pairs = planes_mut(now).flatten().zip(planes_mut(past).flatten());
        for ((now, past), &new) in pairs.zip(super::flat(new)) {
            (*past, *now) = (*now + FILTER * (*past - 2.0 * *now + new), new);
        }
    }
}

pub(super) struct Halos {
    /// For the four 3-D fields and the swell.
    pub fields: Halo<f64>,
    /// For a 2-D vector at the corners.
    pub vector: Halo<f64>,
    /// For a 2-D scalar at the centres.
    pub scalar: Halo<f64>,
}

impl Halos {
    /// Collective.
    pub fn new(mesh: &Mesh, state: &State, options: Options) -> Result<Self> {
        let (list, [u, v, t, s], plane) =
            (|| mesh.blocks.halo(GHOSTS), &state.now, &state.swell[0]);
        let fields = list().vector((u, NorthEast), (v, NorthEast));
        Ok(Self {
            fields: fields
                .scalar(t, Centre)
                .scalar(s, Centre)
                .scalar(plane, Centre)
                .plan(options)?,
            vector: list().vector((plane, NorthEast), (plane, NorthEast)).plan(options)?,
            scalar: list().scalar(plane, Centre).plan(options)?,
        })
    }

    /// Fills the ghost cells of a whole state. Collective.
    pub fn update_all(&mut self, state: &mut State) -> Result<()> {
        let State { now, past, swell, surface, correction, transport } = state;
        for ([u, v, t, s], swell) in [now, past].into_iter().zip(swell) {
            self.fields.update(&mut [u, v, t, s, swell])?;
        }
        for [x, y] in [correction, transport] {
            self.vector.update(&mut [x, y])?;
        }
        surface.iter_mut().try_for_each(|surface| self.scalar.update(&mut [surface]))
    }
}
