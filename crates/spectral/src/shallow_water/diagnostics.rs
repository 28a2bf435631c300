//! The state on the grid, and its means, extremes and errors.

use std::ops::Range;

use ndarray::{Array2, Array4, ArrayView3, Axis};

use super::Model;
use super::equations::{DIVERGENCE, GEOPOTENTIAL, SURFACE, VORTICITY};
use crate::pass::{Arrays, Grid, Input, Kernel, Pass};
use crate::{Result, Transform};

/// One level on the whole grid, as `[latitude, longitude]`, in m and s.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fields {
    /// The eastward wind.
    pub u: Array2<f64>,
    /// The northward wind.
    pub v: Array2<f64>,
    /// The height of the free surface.
    pub height: Array2<f64>,
    /// The relative vorticity.
    pub vorticity: Array2<f64>,
    /// The divergence.
    pub divergence: Array2<f64>,
    /// The height of the ground, truncated as the model sees it.
    pub orography: Array2<f64>,
}

/// Area means and extremes of one level, in m and s. H is the depth, h the free surface's height
/// and hs the ground's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The mean of H.
    pub mean_depth: f64,
    /// The mean of (H |V|^2 + g (h^2 - hs^2)) / 2.
    pub energy: f64,
    /// The mean of the absolute vorticity squared over 2 H.
    pub enstrophy: f64,
    /// The least h.
    pub height_min: f64,
    /// The greatest h.
    pub height_max: f64,
    /// The least relative vorticity.
    pub vorticity_min: f64,
    /// The greatest relative vorticity.
    pub vorticity_max: f64,
    /// The fastest wind.
    pub speed_max: f64,
}

/// Three sums and five maxima, in the order of [`Diagnostics`], with the minima negated.
type Tally = [f64; 8];
const NO_TALLY: Tally = [0.0, 0.0, 0.0, f64::MIN, f64::MIN, f64::MIN, f64::MIN, f64::MIN];

fn merge(a: Tally, b: Tally) -> Tally {
    // Unlike `f64::max`, this keeps a NaN.
    let larger = |a: f64, b: f64| if b > a || b.is_nan() { b } else { a };
    std::array::from_fn(|i| if i < 3 { a[i] + b[i] } else { larger(a[i], b[i]) })
}

impl Diagnostics {
    /// The means and the extremes over one or more levels.
    pub fn combine(levels: &[Self]) -> Self {
        let share = 1.0 / levels.len() as f64;
        let tally = |of: &Self| {
            let [depth, energy, enstrophy] =
                [of.mean_depth, of.energy, of.enstrophy].map(|mean| mean * share);
            [
                depth,
                energy,
                enstrophy,
                -of.height_min,
                of.height_max,
                -of.vorticity_min,
                of.vorticity_max,
                of.speed_max,
            ]
        };
        Self::from_tally(levels.iter().map(tally).fold(NO_TALLY, merge))
    }

    fn from_tally(tally: Tally) -> Self {
        let [mean_depth, energy, enstrophy, low, height_max, least, vorticity_max, speed_max] =
            tally;
        Self {
            mean_depth,
            energy,
            enstrophy,
            height_min: -low,
            height_max,
            vorticity_min: -least,
            vorticity_max,
            speed_max,
        }
    }
}

/// The normalised errors of Williamson et al. (1992), over all levels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorNorms {
    /// The mean absolute error over the mean absolute value.
    pub l1: f64,
    /// The root-mean-square error over the root-mean-square value.
    pub l2: f64,
    /// The largest error over the largest value.
    pub linf: f64,
}

impl Model {
    /// Collective; `root` and `level` must be the same on all ranks. Returns the level's current
    /// fields on the root.
    pub fn gather_level(&mut self, root: usize, level: usize) -> Result<Option<Fields>> {
        self.transform.check_level(root, level)?;
        let planes = self.synthesize(level..level + 1)?;
        Ok(self.transform.gather_planes(root, planes.index_axis(Axis(1), 0))?.map(|whole| {
            let [u, v, vorticity, divergence, height, orography] =
                std::array::from_fn(|field| whole.index_axis(Axis(0), field).to_owned());
            Fields { u, v, height, vorticity, divergence, orography }
        }))
    }

    /// Collective. The diagnostics of each level, on every rank.
    pub fn diagnostics(&mut self) -> Result<Vec<Diagnostics>> {
        let (grid, layout) = (self.transform.grid().clone(), self.transform.layout().clone());
        let (upright, leaning) =
            (self.coriolis.upright, self.coriolis.leaning[layout.longitudes()].to_vec());
        let gravity = self.parameters.gravity;
        let tallies = self.tally(|_, planes, row, column, area| {
            let [u, v, z, _, h, ground] = std::array::from_fn(|field| planes[[field, row, column]]);
            let lat = layout.latitudes()[row];
            let f = upright * grid.sines()[lat] + leaning[column] * grid.cosines()[lat];
            let (depth, square) = (h - ground, u * u + v * v);
            let energy = (depth * square + gravity * (h * h - ground * ground)) / 2.0;
            [
                area * depth,
                area * energy,
                area * (z + f) * (z + f) / (2.0 * depth),
                -h,
                h,
                -z,
                z,
                square.sqrt(),
            ]
        })?;
        Ok(tallies.into_iter().map(Diagnostics::from_tally).collect())
    }

    /// Collective. The [kinetic energy by degree](Transform::kinetic_energy_spectrum) of each
    /// level, on every rank.
    pub fn kinetic_energy_spectrum(&self) -> Result<Array2<f64>> {
        let [vorticity, divergence] = [VORTICITY, DIVERGENCE].map(|field| self.state.get(field));
        self.transform.kinetic_energy_spectrum(vorticity.view(), divergence.view())
    }

    /// Collective. How far the free surface is from `exact(level, longitude, latitude)`.
    pub fn height_errors(&mut self, exact: impl Fn(usize, f64, f64) -> f64) -> Result<ErrorNorms> {
        let (grid, layout) = (self.transform.grid().clone(), self.transform.layout().clone());
        let mut value_square = 0.0;
        let tallies = self.tally(|level, planes, row, column, area| {
            let lon = grid.longitudes()[layout.longitudes().start + column];
            let value = exact(level, lon, grid.latitudes()[layout.latitudes[row]]);
            let error = (planes[[4, row, column]] - value).abs();
            value_square += area * value * value;
            [
                area * error,
                area * value.abs(),
                area * error * error,
                error,
                value.abs(),
                0.0,
                0.0,
                0.0,
            ]
        })?;
        let value_square = self.transform.comm().reduce(value_square, |a, b| a + b)?;
        let [error, value, error_square, worst, largest, ..] =
            tallies.into_iter().fold(NO_TALLY, merge);
        Ok(ErrorNorms {
            l1: error / value,
            l2: (error_square / value_square).sqrt(),
            linf: worst / largest,
        })
    }

    /// Collective. Merges `point(level, planes, row, column, area)` over each level.
    fn tally(
        &mut self,
        mut point: impl FnMut(usize, &ArrayView3<'_, f64>, usize, usize, f64) -> Tally,
    ) -> Result<Vec<Tally>> {
        let mut own = Vec::new();
        for levels in self.small_batches() {
            let planes = self.synthesize(levels.clone())?;
            for (level, planes) in levels.zip(planes.axis_iter(Axis(1))) {
                let lines = areas(&self.transform).enumerate().map(|(row, area)| {
                    (0..planes.dim().2)
                        .map(|column| point(level, &planes, row, column, area))
                        .fold(NO_TALLY, merge)
                });
                own.push(lines.fold(NO_TALLY, merge));
            }
        }
        Ok(self.transform.comm().reduce_each(&own, merge)?)
    }

    /// Collective. This rank's u, v, vorticity, divergence, height and orography, each as
    /// `[level, latitude, longitude]`.
    fn synthesize(&mut self, levels: Range<usize>) -> Result<Array4<f64>> {
        let [_, rows, columns] = self.transform.grid_shape();
        let mut planes = Array4::zeros([6, levels.len(), rows, columns]);
        // Two fields at a time keep the buffers small.
        let pairs: [&[Input]; 3] = [
            &[Input::Wind(VORTICITY, DIVERGENCE)],
            &[Input::Value(VORTICITY), Input::Value(DIVERGENCE)],
            &[Input::Value(GEOPOTENTIAL), Input::Value(SURFACE)],
        ];
        for (pair, mut planes) in planes.axis_chunks_iter_mut(Axis(0), 2).enumerate() {
            let pass = Pass::by_level(&mut self.transform, pairs[pair], &[])?;
            let (write, levels) = (planes.outer_iter_mut().collect(), Some(levels.clone()));
            let arrays = Arrays { write, levels, ..Arrays::default() };
            let kernel = Synthesis { makes_heights: pair == 2, gravity: self.parameters.gravity };
            pass.run_with(&mut self.transform, &mut self.state, &kernel, arrays)?;
        }
        Ok(planes)
    }
}

/// Writes two fields to arrays, or the heights of the free surface and the ground from P and Ps.
struct Synthesis {
    makes_heights: bool,
    gravity: f64,
}

impl Kernel for Synthesis {
    fn on_grid(&self, mut grid: Grid<'_>) {
        for k in grid.levels {
            let [first, second] = grid.input.level(k);
            if self.makes_heights {
                grid.write
                    .fill(k, |i| [(first[i] + second[i]) / self.gravity, second[i] / self.gravity]);
            } else {
                grid.write.fill(k, |i| [first[i], second[i]]);
            }
        }
    }
}

/// The share of the sphere that a point stands for, in each of this rank's rows.
fn areas(transform: &Transform) -> impl Iterator<Item = f64> {
    let grid = transform.grid();
    transform.layout().latitudes().iter().map(|&lat| grid.weights()[lat] / grid.nlon() as f64)
}
