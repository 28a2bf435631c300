//! Initial states.

use std::ops::Range;

use ndarray::{Array4, Axis};

use super::state::{GEOPOTENTIAL, split, split_mut};
use super::{COUNTS, Model};
use crate::kernels::series::Series;
use crate::parallel::batches;
use crate::transform::FromGrid;
use crate::{Error, GRAVITY, Result};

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
        for levels in batches(0..self.transform.problem().levels(), self.small_batch()) {
            let values = self.sample(levels.clone(), &point);
            self.analyze(levels, &values)?;
        }
        self.begin()
    }

    /// Collective. As [`Self::set_from_fn`], with one `point(longitude, latitude)` for all levels,
    /// which is asked once for each place.
    pub fn set_every_level(&mut self, point: impl Fn(f64, f64) -> Point + Sync) -> Result<()> {
        let values = self.sample(0..1, &|_, lon, lat| point(lon, lat));
        let all = 0..self.transform.problem().levels();
        // Each process column needs to analyse only one of the levels that it holds.
        self.analyze(0..self.small_batch().min(all.end), &values)?;
        self.state.repeat_first_level();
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

        let (means, eigenvalues) = (self.means.clone(), self.eigenvalues.clone());
        // The divergence stays zero where its explicit tendency D equals -L (P + Ps).
        self.with_tendencies(&means, true, &|series, _, state, tendencies| {
            let ([_, _, p, _, _, _, surface], [_, rate, _]) =
                (split_mut(series, state), split(series, tendencies));
            for (k, part) in (0..series.count - 1).flat_map(|k| [(k, 0), (k, 1)]) {
                let (n, at) = (series.m + k, series.part(part) + k);
                let mean = if part == 0 { GRAVITY * mean_height } else { 0.0 };
                p[at] = if n == 0 { mean } else { -rate[at] / eigenvalues[n] } - surface[at];
            }
        })?;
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
        let mut values = Array4::zeros([4, levels.len(), rows, columns]);
        for (level, mut plane) in levels.zip(values.axis_iter_mut(Axis(1))) {
            let lines = plane.axis_iter_mut(Axis(1)).zip(layout.latitudes());
            self.transform.comm().threads().for_each(lines, |(mut line, &row)| {
                for (column, &lon) in grid.longitudes()[layout.longitudes()].iter().enumerate() {
                    let Point { u, v, height, orography } =
                        point(level, lon, grid.latitudes()[row]);
                    let fields = [u, v, GRAVITY * (height - orography), GRAVITY * orography];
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
        let sources: Vec<_> = planes
            .iter()
            .filter_map(|planes| planes.broadcast([levels.len(), rows, columns]))
            .collect();
        let state = self.state.share();
        let store = &|series: Series, held, panel: &[f64]| {
            let mut state = state.panel(series, held);
            let [z, d, p, _, _, _, surface] = split_mut(series, &mut state);
            for (to, from) in [z, d, p, surface].into_iter().zip(split::<4>(series, panel)) {
                series.assign(to, series.values(from));
            }
        };
        let geometry = &self.transform.geometry;
        let job = FromGrid {
            coefficients: &[],
            geometry,
            sources: &sources,
            store,
            first_level: levels.start,
            has_vector: true,
        };
        self.transform.engine.run(&job, levels.clone(), levels.len())
    }

    /// Collective. Makes the current time the initial state.
    fn begin(&mut self) -> Result<()> {
        let levels = self.transform.layout().levels();
        let mut own = Vec::new();
        for (held, &level) in levels.iter().enumerate() {
            let zonal = self.state.level(held).next().filter(|(series, _)| series.m == 0);
            own.extend(zonal.map(|(series, panel)| {
                [level as f64, panel[GEOPOTENTIAL * series.size() + series.part(0)]]
            }));
        }
        for [level, mean] in self.transform.comm().all_gather(&own)?.concat() {
            if let Some(held) = self.transform.layout().held(level as usize) {
                self.means[held] = mean;
            }
        }
        self.forget_previous();
        self.set_steps(0);
        self.transform.engine.keep_only(COUNTS)
    }
}
