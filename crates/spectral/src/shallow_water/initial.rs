//! Initial states.

use std::ops::Range;

use ndarray::{Array4, Axis};

use super::Model;
use super::equations::{self, Coriolis, DIVERGENCE, FIELDS, GEOPOTENTIAL, PREVIOUS};
use crate::pass::{Arrays, ByDegree, Grid, Kernel, Pass, Wave, curl, divergence, value};
use crate::{Error, Result};

/// The state at one place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Point {
    /// The eastward wind in m/s.
    pub u: f64,
    /// The northward wind in m/s.
    pub v: f64,
    /// The height of the free surface in m.
    pub height: f64,
    /// The height of the ground in m.
    pub orography: f64,
}

impl Point {
    /// The wind, the height of the free surface and that of the ground.
    pub const fn new(u: f64, v: f64, height: f64, orography: f64) -> Self {
        Self { u, v, height, orography }
    }
}

impl Model {
    /// Collective. Starts afresh from `point(level, longitude, latitude)`, truncated. The angles
    /// are in radians.
    pub fn set_from_fn(&mut self, point: impl Fn(usize, f64, f64) -> Point + Sync) -> Result<()> {
        for levels in self.small_batches() {
            let values = self.sample(levels.clone(), &point);
            self.analyze(levels, &values)?;
        }
        self.begin()
    }

    /// Collective. As [`Self::set_from_fn`], with one `point(longitude, latitude)` for all levels,
    /// which is asked once for each place.
    pub fn set_every_level(&mut self, point: impl Fn(f64, f64) -> Point + Sync) -> Result<()> {
        let values = self.sample(0..1, &|_, lon, lat| point(lon, lat));
        // Each process column needs to analyse only one of the levels that it holds.
        self.analyze(self.small_batches().next().unwrap_or(0..1), &values)?;
        if let [first, others @ ..] = self.transform.layout().levels() {
            for field in 0..FIELDS {
                let own = self.state.level(field, *first).unwrap_or_default();
                others.iter().try_for_each(|&level| self.state.set_level(field, level, &own))?;
            }
        }
        self.begin()
    }

    /// Collective. Starts afresh with the height that is in nonlinear balance with the rotational
    /// part of the current wind, and whose mean is `mean_height` metres.
    pub fn balance(&mut self, mean_height: f64) -> Result<()> {
        self.transform.comm().require_same("the mean height", &mean_height)?;
        if !mean_height.is_finite() {
            return Err(Error::Invalid(format!(
                "the mean height must be finite, not {mean_height}"
            )));
        }

        // The previous time is about to be forgotten, so it can hold a divergence of zero.
        self.state.set(PREVIOUS + DIVERGENCE, self.transform.spectral_zeros().view())?;
        let pass = equations::tendencies(&mut self.transform, PREVIOUS + DIVERGENCE)?;
        let balance = Balance {
            coriolis: &self.coriolis,
            means: &self.means,
            mean_surface: self.parameters.gravity * mean_height,
            inverses: ByDegree::new(&self.transform, |n, l| if n == 0 { 0.0 } else { 1.0 / l }),
        };
        pass.run(&mut self.transform, &mut self.state, &balance)?;
        self.begin()
    }

    /// `[u, v, P or Ps][level, latitude, longitude]`
    fn sample(
        &self,
        levels: Range<usize>,
        point: &(dyn Fn(usize, f64, f64) -> Point + Sync),
    ) -> Array4<f64> {
        let [_, rows, columns] = self.transform.grid_shape();
        let (grid, layout) = (self.transform.grid(), self.transform.layout());
        let gravity = self.parameters.gravity;
        let mut values = Array4::zeros([4, levels.len(), rows, columns]);
        for (level, mut plane) in levels.zip(values.axis_iter_mut(Axis(1))) {
            let lines = plane.axis_iter_mut(Axis(1)).zip(layout.latitudes());
            self.transform.comm().threads().for_each(lines, |(mut line, &row)| {
                for (column, &lon) in grid.longitudes()[layout.longitudes()].iter().enumerate() {
                    let Point { u, v, height, orography } =
                        point(level, lon, grid.latitudes()[row]);
                    let fields = [u, v, gravity * (height - orography), gravity * orography];
                    fields
                        .into_iter()
                        .enumerate()
                        .for_each(|(field, value)| line[[field, column]] = value);
                }
            });
        }
        values
    }

    /// Collective. Sets the current time of `levels` from a [`Self::sample`] of them, or of one.
    fn analyze(&mut self, levels: Range<usize>, values: &Array4<f64>) -> Result<()> {
        let [_, rows, columns] = self.transform.grid_shape();
        let planes: Vec<_> = values.outer_iter().collect();
        let shape = [levels.len(), rows, columns];
        let read = planes.iter().filter_map(|planes| planes.broadcast(shape)).collect();
        let pass = Pass::by_level(
            &mut self.transform,
            &[],
            &[curl(0), divergence(0), value(2), value(3)],
        )?;
        let arrays = Arrays { read, levels: Some(levels), ..Arrays::default() };
        pass.run_with(&mut self.transform, &mut self.state, &Analysis, arrays)
    }

    /// Collective. Makes the current time the initial state.
    fn begin(&mut self) -> Result<()> {
        // A mean is the first coefficient of wavenumber 0, which only some ranks hold.
        let layout = self.transform.layout();
        let levels = layout.levels().iter().filter(|_| layout.wavenumbers().first() == Some(&0));
        let mean = |&k: &usize| Some([k as f64, self.state.level(GEOPOTENTIAL, k)?[0].re]);
        let own: Vec<_> = levels.filter_map(mean).collect();
        let comm = self.transform.comm();
        let all = comm.gather(0, &own)?.unwrap_or_default().concat();
        for [level, mean] in comm.broadcast(0, &all)? {
            self.means[level as usize] = mean;
        }
        self.forget_previous();
        self.set_steps(0);
        self.transform.keep_plans(&[&self.pass])
    }
}

/// Sets the current time and the ground from arrays of u, v, P and Ps.
struct Analysis;

impl Kernel for Analysis {
    fn on_grid(&self, mut grid: Grid<'_>) {
        for k in grid.levels {
            (0..4).for_each(|field| *grid.output.get_mut(field, k) = *grid.read.get(field, k));
        }
    }

    fn update(&self, mut wave: Wave<'_>) {
        for k in wave.levels.clone() {
            wave.map(k, [], |_: [f64; FIELDS], [z, d, p, ps], []| [z, d, p, z, d, p, ps]);
        }
    }
}

/// Sets P so that the divergence does not change: its explicit tendency D must be -L (P + Ps).
struct Balance<'a> {
    coriolis: &'a Coriolis,
    means: &'a [f64],
    /// The mean of P + Ps.
    mean_surface: f64,
    /// 1 / L, but 0 for the mean.
    inverses: ByDegree,
}

impl Kernel for Balance<'_> {
    fn on_grid(&self, grid: Grid<'_>) {
        self.coriolis.products(self.means, grid);
    }

    fn update(&self, mut wave: Wave<'_>) {
        for k in wave.levels.clone() {
            wave.map(k, [&self.inverses], |[z, d, _, _, _, _, ps], [_, d_rate], [inverse]| {
                [z, d, -d_rate * inverse - ps]
            });
            if wave.m == 0 {
                wave.state.get_mut(GEOPOTENTIAL, k)[0] += self.mean_surface;
            }
        }
    }
}
