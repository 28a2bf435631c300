//! The first state, and the fields that never change.

use std::ops::Range;

use commlayer::{Error, Result};
use ndarray::{ArrayViewMut2, s};

use super::field::{Field, GHOST_ROWS};
use super::mesh::Mesh;
use super::{Dycore, Equations, Fixed, Settings};

/// A state to start from, as functions of longitude and latitude in radians.
///
/// `pressure` is that of the middle of a layer, in pascals. In shallow water it is zero.
#[allow(unused_variables)]
pub trait Initial {
    /// The depth of shallow water in metres, or the surface pressure in pascals.
    fn column(&self, lon: f64, lat: f64) -> f64;

    /// The eastward and the northward wind.
    fn wind(&self, lon: f64, lat: f64, pressure: f64) -> [f64; 2];

    /// The temperature in kelvins. Shallow water has none.
    fn temperature(&self, lon: f64, lat: f64, pressure: f64) -> f64 {
        288.0
    }

    /// The mixing ratio of tracer `index`.
    fn tracer(&self, index: usize, lon: f64, lat: f64, pressure: f64) -> f64 {
        0.0
    }

    /// The height of the ground in metres.
    fn orography(&self, lon: f64, lat: f64) -> f64 {
        0.0
    }

    /// The sine of the latitude about the planet's axis of rotation, which a test may tilt.
    fn axial_sine(&self, lon: f64, lat: f64) -> f64 {
        lat.sin()
    }
}

/// How far a variable's points lie west and south of the centres, in cells.
type Offset = (f64, f64);

const CENTRES: Offset = (0.0, 0.0);
const FACES: Offset = (0.5, 0.0);
const EDGES: Offset = (0.0, 0.5);
const CORNERS: Offset = (0.5, 0.5);

/// Sets the own rows and `ghosts` more to `value(level, lon, lat)`. A cap is sampled at longitude 0.
fn sample(
    field: &mut Field,
    mesh: &Mesh,
    ((west, south), ghosts): (Offset, usize),
    value: impl Fn(usize, f64, f64) -> f64,
) {
    let rows = field.rows(ghosts);
    let rows = if south > 0.0 { mesh.edges(rows) } else { mesh.cells(rows) };
    for k in 0..field.levels() {
        let mut level = field.level_mut(k);
        for j in rows.clone() {
            let lat = mesh.lat(j) - south * mesh.dlat;
            if south == 0.0 && (j == 0 || j == mesh.last) {
                level.fill(j, value(k, 0.0, lat));
                continue;
            }
            for (i, cell) in level.row_mut(j)[..mesh.nlon].iter_mut().enumerate() {
                *cell = value(
                    k,
                    ((i as f64 - west) * mesh.dlon).rem_euclid(std::f64::consts::TAU),
                    lat,
                );
            }
            level.wrap(j);
        }
    }
}

impl Settings {
    /// The temperature over theta, in a layer between two pressures.
    pub(super) fn mean_exner(&self, top: f64, bottom: f64) -> f64 {
        let kappa = self.kappa();
        (bottom.powf(kappa) - top.powf(kappa)) / (kappa * (bottom / top).ln())
    }
}

impl Dycore {
    /// Lends each field that no step changes, to save or restore it: gravity times the orography,
    /// and the Coriolis parameter at centres and at corners. Not collective.
    ///
    /// `visit` also gets the global rows of the array, which include the neighbours' nearest.
    pub fn with_constants<E>(
        &mut self,
        mut visit: impl FnMut(Range<usize>, ArrayViewMut2<'_, f64>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Fixed { mesh, coriolis, corner_coriolis, surface_geopotential, .. } = &mut self.fixed;
        for (field, ghosts) in
            [(surface_geopotential, 1), (coriolis, GHOST_ROWS), (corner_coriolis, 1)]
        {
            let (held, rows) = (field.rows(ghosts), mesh.cells(field.rows(ghosts)));
            let window = s![0, rows.start - held.start..rows.end - held.start, ..];
            visit(
                rows.start as usize..rows.end as usize,
                field.cells_mut(ghosts).slice_move(window),
            )?;
            field.wrap(rows);
        }
        Ok(())
    }

    /// Collective.
    pub(super) fn start_from(&mut self, initial: &dyn Initial) -> Result<()> {
        let Fixed { mesh, settings, coriolis, corner_coriolis, surface_geopotential, .. } =
            &mut self.fixed;
        let f = |_, lon, lat| 2.0 * settings.rotation * initial.axial_sine(lon, lat);
        sample(coriolis, mesh, (CENTRES, GHOST_ROWS), f);
        sample(corner_coriolis, mesh, (CORNERS, 1), f);
        let ground = |_, lon, lat| settings.gravity * initial.orography(lon, lat);
        sample(surface_geopotential, mesh, (CENTRES, 1), ground);

        let layered = settings.equations == Equations::Hydrostatic;
        let top = if layered { settings.top_pressure } else { 0.0 };
        let mass = |lon, lat| (initial.column(lon, lat) - top) / settings.levels as f64;
        let middle =
            |k, lon, lat| if layered { top + (k as f64 + 0.5) * mass(lon, lat) } else { 0.0 };
        let state = &mut self.state;
        sample(&mut state.mass, mesh, (CENTRES, 0), |_, lon, lat| mass(lon, lat));
        sample(&mut state.u, mesh, (EDGES, 0), |k, lon, lat| {
            initial.wind(lon, lat, middle(k, lon, lat))[0]
        });
        sample(&mut state.v, mesh, (FACES, 0), |k, lon, lat| {
            initial.wind(lon, lat, middle(k, lon, lat))[1]
        });
        sample(&mut state.theta, mesh, (CENTRES, 0), |k, lon, lat| {
            let (pressure, half) = (middle(k, lon, lat), mass(lon, lat) / 2.0);
            initial.temperature(lon, lat, pressure)
                / settings.mean_exner(pressure - half, pressure + half)
        });
        sample(&mut state.tracers, mesh, (CENTRES, 0), |level, lon, lat| {
            let (index, k) = (level / settings.levels, level % settings.levels);
            initial.tracer(index, lon, lat, middle(k, lon, lat))
        });

        if self.cells.min(&state.mass.cells(0))? <= 0.0 {
            let needs = if layered {
                "a surface pressure above that of the top"
            } else {
                "a positive depth"
            };
            return Err(Error::Invalid(format!("the first state needs {needs} everywhere")));
        }
        self.refresh()?;
        self.check()
    }
}
