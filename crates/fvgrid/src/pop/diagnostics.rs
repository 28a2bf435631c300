//! What can be read from an ocean, and the limits of its time step.

use std::f64::consts::PI;

use commlayer::{Accumulator, Error, Result};
use ndarray::{Array3, ArrayView3, Axis};

use super::mesh::Metrics;
use super::state::{SALINITY, TEMPERATURE, U, V};
use super::{DENSITY, Pop};
use crate::{Ghosts, Position};

/// The most radians by which a wave may turn in a step. Plain leapfrog allows 1, and the filter and the
/// coupling with the implicit surface take off the rest.
const STABLE_PHASE: f64 = 0.75;

/// A field that [`Pop::level`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variable {
    /// The velocity along the grid's x in m/s, as the mean of the cell's four corners.
    U,
    /// The same along y.
    V,
    /// The potential temperature in degrees Celsius.
    Temperature,
    /// The salinity in g/kg.
    Salinity,
    /// The height of the sea surface in m.
    Surface,
}

/// Figures of the whole ocean. They have the same bits on every decomposition.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The change of the heat since the first state, relative to the integral of the first
    /// temperature's magnitude.
    pub heat_change: f64,
    /// The same of the salt.
    pub salt_change: f64,
    /// The greatest speed in m/s.
    pub speed_max: f64,
    /// The iterations of the last solve.
    pub iterations: usize,
    /// The last solve's true residual over its right-hand side, in the preconditioner's norm.
    pub residual: f64,
}

impl Pop {
    /// One level of a variable at the centres of this rank's cells, as `[block, lat, lon]` without
    /// ghost cells. Land is NaN. Not collective.
    pub fn level(&self, variable: Variable, level: usize) -> Array3<f64> {
        let mut values = Array3::from_elem(self.blocks().shape(Ghosts::default()), f64::NAN);
        for (b, metrics) in self.mesh.metrics.iter().enumerate() {
            for (j, i, at) in sea(metrics, &metrics.centres.levels, level) {
                let corners = [at, at - 1, at - metrics.stride, at - metrics.stride - 1];
                let mean =
                    |n| corners.map(|at| self.velocity(b, level, at)[n]).iter().sum::<f64>() / 4.0;
                values[[b, j, i]] = match variable {
                    Variable::U => mean(U),
                    Variable::V => mean(V),
                    Variable::Temperature => self.value(TEMPERATURE, b, level, at),
                    Variable::Salinity => self.value(SALINITY, b, level, at),
                    Variable::Surface => self.state.surface[0][[0, b, j + 1, i + 1]],
                };
            }
        }
        values
    }

    /// How many levels of each of this rank's cells are sea, in the shape of [`Self::level`]. Not
    /// collective.
    pub fn sea_levels(&self) -> ArrayView3<'_, f64> {
        self.mesh.room.owned(&self.mesh.sea_levels).index_axis_move(Axis(0), 0)
    }

    /// Measures the ocean, and fails if it has blown up. Collective.
    pub fn diagnostics(&self) -> Result<Diagnostics> {
        let (speed_max, now) = (self.check()?, self.contents()?);
        let change = |n: usize| match now[n][0] - self.first_contents[n][0] {
            0.0 => 0.0,
            change => change / self.first_contents[n][1],
        };
        Ok(Diagnostics {
            heat_change: change(0),
            salt_change: change(1),
            speed_max,
            iterations: self.barotropic.iterations,
            residual: self.barotropic.residual,
        })
    }

    /// Gives the greatest speed. Fails if the water crosses more than a cell in a step, or if the top
    /// level has run dry. Collective.
    pub fn check(&self) -> Result<f64> {
        let (physics, mut most) = (&self.mesh.physics, [0.0; 3]);
        let larger = |a: f64, b: f64| if b > a || b.is_nan() { b } else { a };
        for (b, metrics) in self.mesh.metrics.iter().enumerate() {
            let [half_dy, half_dx] = &metrics.half_width;
            for level in 0..metrics.levels {
                sea(metrics, &metrics.corners.levels, level).for_each(|(_, _, at)| {
                    let [u, v] = self.velocity(b, level, at);
                    let flow = u.abs() * half_dy[at] + v.abs() * half_dx[at];
                    most[0] = larger(most[0], u * u + v * v);
                    most[1] = larger(most[1], 2.0 * flow * metrics.corners.inverse_area[at]);
                });
            }
        }
        most[2] = self.state.swell[0].fold(0.0, |most, swell| larger(most, -swell));
        let most = self.blocks().comm().reduce_each(&most, larger)?;
        let (speed, courant, fall) = (most[0].sqrt(), most[1] * physics.dt, most[2]);
        if courant > 1.0 || courant.is_nan() {
            return Err(self.blew_up());
        }
        if fall >= physics.thicknesses[0] {
            return Err(Error::Mismatch(format!(
                "at step {} the sea has fallen by {fall:.2} m, through its top level of {:.2} m; \
                 use fewer levels, or a smaller dt than {} s",
                self.steps, physics.thicknesses[0], physics.dt
            )));
        }
        Ok(speed)
    }

    /// A hash of the state's bits, which depends on neither the ranks nor the blocks. Collective.
    pub fn checksum(&mut self) -> Result<u64> {
        let (points, room) = (self.mesh.blocks.at(Position::Centre), self.mesh.room);
        self.state.arrays().try_fold(0, |hash: u64, array| {
            Ok(hash.rotate_left(3) ^ points.checksum(&room.owned(array))?)
        })
    }

    pub(super) fn blew_up(&self) -> Error {
        let dt = self.mesh.physics.dt;
        Error::Mismatch(format!(
            "the ocean blew up by step {}; start again with a smaller dt than {dt} s, such as {}",
            self.steps,
            dt / 2.0
        ))
    }

    /// Of the temperature and of the salinity: the integral, and that of the magnitude. Collective.
    pub(super) fn contents(&self) -> Result<[[f64; 2]; 2]> {
        let (thicknesses, comm) = (&self.mesh.physics.thicknesses, self.blocks().comm());
        let content = |field| {
            let (mut sums, mut terms) = ([Accumulator::new(), Accumulator::new()], Vec::new());
            for (b, metrics) in self.mesh.metrics.iter().enumerate() {
                for (level, thickness) in thicknesses.iter().enumerate().take(metrics.levels) {
                    terms.clear();
                    metrics.own_cells().for_each(|(j, i, at)| {
                        let swell = if level == 0 {
                            self.state.swell[0][[0, b, j + 1, i + 1]]
                        } else {
                            0.0
                        };
                        let volume = metrics.area[at] * (thickness + swell);
                        terms.push(volume * self.value(field, b, level, at));
                    });
                    sums[0].add_all(&terms);
                    terms.iter_mut().for_each(|term| *term = term.abs());
                    sums[1].add_all(&terms);
                }
            }
            Ok::<_, Error>([sums[0].total(comm)?, sums[1].total(comm)?])
        };
        Ok([content(TEMPERATURE)?, content(SALINITY)?])
    }

    /// Refuses a step that the first state's internal waves, rotation or mixing would make unstable.
    /// Collective.
    pub(super) fn check_step(&self) -> Result<()> {
        let (physics, mut fastest) = (&self.mesh.physics, 0.0);
        for (b, metrics) in self.mesh.metrics.iter().enumerate() {
            // The first internal wave's speed is about the integral of the buoyancy frequency over pi.
            let mut speeds = vec![0.0; metrics.area.len()];
            for level in 1..metrics.levels {
                let pressure = physics.pressure(physics.tops[level]);
                let distance = physics.middle(level) - physics.middle(level - 1);
                sea(metrics, &metrics.corners.levels, level).for_each(|(_, _, at)| {
                    let [upper, lower]: [f64; 2] = [level - 1, level].map(|k| {
                        let [t, s] = [TEMPERATURE, SALINITY].map(|n| self.value(n, b, k, at));
                        physics.equation.anomaly(t, s, pressure)
                    });
                    let buoyancy = physics.gravity * (lower - upper).max(0.0) / DENSITY;
                    speeds[at] += (buoyancy * distance).sqrt() / PI;
                });
            }
            for (_, _, at) in sea(metrics, &metrics.corners.levels, 0) {
                let narrowest = 2.0 * metrics.half_width[0][at].min(metrics.half_width[1][at]);
                let waves = metrics.coriolis[at].hypot(2.0 * speeds[at] / narrowest);
                let [x, y] = [0, 1].map(|axis| {
                    let rate = |cells: &super::mesh::Cells| {
                        4.0 * cells.conductance[axis][at] * cells.inverse_area[at]
                    };
                    rate(&metrics.corners).max(rate(&metrics.centres))
                });
                fastest = (waves / STABLE_PHASE + x.max(y)).max(x + y).max(fastest);
            }
        }
        let longest = 1.0 / self.blocks().comm().reduce(fastest, f64::max)?;
        if physics.dt <= longest {
            return Ok(());
        }
        let unit = 10f64.powi(longest.log10().floor() as i32 - 1);
        Err(Error::Invalid(format!(
            "a step of {} s is too long for this ocean's internal waves, rotation and mixing; use a \
             dt of at most {} s",
            physics.dt,
            ((longest / unit).floor() * unit) as f32
        )))
    }

    /// The element `at` of a plane of a 3-D field.
    #[inline]
    fn value(&self, field: usize, block: usize, level: usize, at: usize) -> f64 {
        let (blocks, len) = (self.mesh.metrics.len(), self.mesh.metrics[block].area.len());
        super::flat(&self.state.now[field])[(level * blocks + block) * len + at]
    }

    /// u and v at a corner.
    #[inline]
    fn velocity(&self, block: usize, level: usize, at: usize) -> [f64; 2] {
        let metrics = &self.mesh.metrics[block];
        if metrics.corners.levels[at] <= level as f64 {
            return [0.0; 2];
        }
        let correction =
            |n| super::flat(&self.state.correction[n])[block * metrics.area.len() + at];
        [U, V].map(|n| self.value(n, block, level, at) + correction(n))
    }
}

/// The own cells whose columns, of so many `levels`, reach `level`.
fn sea(
    metrics: &Metrics,
    levels: &[f64],
    level: usize,
) -> impl Iterator<Item = (usize, usize, usize)> {
    metrics.own_cells().filter(move |cell| levels[cell.2] > level as f64)
}
