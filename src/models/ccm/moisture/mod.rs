//! Passive tracers, carried on the grid by a shape-preserving semi-Lagrangian scheme.
//!
//! The arrays are `[lat, lon, level]`, so that a halo is made of whole columns. A tracer's column
//! repeats its top and its bottom level, which the stencils reach beyond.

mod angle;
mod departure;
mod halo;
mod hermite;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;

use commlayer::simd::dispatch;
use commlayer::{Broadcast, Options};
use spectral::Transform;
use spectral::ndarray::{Array2, Array3, Array4, ArrayViewMut3, Axis, s};
use spectral::pass::Coefficients;

use self::departure::{Departures, RowOfWork, Upstream, Wind};
use self::halo::Halo;
use super::Parameters;
use super::area::AreaMeans;
use super::columns::pattern;
use super::dynamics::Stepper;
use super::state::{LOG_PRESSURE, Synthesis, cpu};
use super::vertical::sigma;
use crate::Result;
use crate::models::air::{REFERENCE_PRESSURE, initial_tracer};

pub(super) struct Moisture {
    /// Each tracer at the current time, and at the previous one.
    now: Vec<Array3<f64>>,
    old: Vec<Array3<f64>>,
    /// Each tracer's mean mixing ratio at the start, which the fixer keeps.
    pub first_means: Vec<f64>,
    /// The winds of the middle time, as `[lat, lon, level, component]`.
    winds: Array4<f64>,
    max_wind: f64,
    /// The winds and the old tracers in all columns of the halo.
    halo_winds: Vec<Wind>,
    halo_tracers: Vec<Vec<f64>>,
    exchange: Broadcast<f64>,
    departures: Departures,
    log_pressure: Synthesis,
    /// Of ps, of ps times each tracer, and of where the wind is too fast.
    means: AreaMeans,
}

impl Moisture {
    /// Collective. The tracers at the start, in the air of `state`.
    pub fn new(
        transform: &mut Transform,
        state: &mut Coefficients,
        parameters: &Parameters,
        options: Options,
    ) -> Result<Self> {
        let log_pressure = Synthesis::new(transform, &[], LOG_PRESSURE)?;
        let ([levels, rows, columns], count) = (transform.grid_shape(), parameters.tracers);
        let (grid, layout) = (transform.grid(), transform.layout());
        let half_way = parameters.dt * parameters.max_wind / parameters.planet.radius;
        let reach = if half_way < 1.0 { 2.0 * half_way.asin() } else { PI };
        let halo = Halo::new(grid, layout.latitudes(), layout.longitudes(), reach);
        let blocks = [vec![4 * levels], vec![levels + 2; count]].concat();
        let initial = |tracer| {
            Array3::from_shape_fn((rows, columns, levels + 2), |(row, column, place)| {
                let sigma = sigma(place.clamp(1, levels) - 1, levels);
                let lon = grid.longitudes()[layout.longitudes().start + column];
                initial_tracer(tracer, sigma, lon, grid.latitudes()[layout.latitudes()[row]])
            })
        };
        let now: Vec<_> = (0..count).map(initial).collect();
        let mut moisture = Self {
            old: now.clone(),
            now,
            first_means: Vec::new(),
            winds: Array4::zeros((rows, columns, levels, 4)),
            max_wind: parameters.max_wind,
            halo_winds: vec![[0.0; 4]; halo.len() * levels],
            halo_tracers: vec![vec![0.0; halo.len() * (levels + 2)]; count],
            exchange: pattern(transform, halo.sources())?.broadcast(&blocks, options)?,
            departures: Departures::new(cpu(transform), grid, layout.longitudes(), levels, &halo),
            log_pressure,
            means: AreaMeans::new(transform, count + 2, options)?,
        };
        moisture.first_means = moisture.mean_ratios(transform, state, false)?.unwrap_or_default();
        Ok(moisture)
    }

    /// The four `[level, lat, lon]` arrays that the dynamics fills for [`Self::advance`].
    pub fn winds(&mut self) -> Vec<ArrayViewMut3<'_, f64>> {
        self.winds.axis_iter_mut(Axis(3)).map(|wind| wind.permuted_axes([2, 0, 1])).collect()
    }

    /// Each tracer at the current time, and then each at the previous one, as `[level, lat, lon]`.
    /// Call [`Self::repeat_ends`] after changing them.
    pub fn fields(&mut self) -> impl Iterator<Item = ArrayViewMut3<'_, f64>> {
        let all = self.now.iter_mut().chain(&mut self.old);
        let levels = self.winds.len_of(Axis(2));
        all.map(move |tracer| tracer.slice_mut(s![.., .., 1..=levels]).permuted_axes([2, 0, 1]))
    }

    /// Fills the spare levels.
    pub fn repeat_ends(&mut self) {
        for tracer in self.now.iter_mut().chain(&mut self.old) {
            let height = tracer.dim().2;
            cells_mut(tracer).chunks_exact_mut(height).for_each(repeat_ends);
        }
    }

    /// The transport of the halos.
    pub fn report(&self) -> &commlayer::Report {
        self.exchange.report()
    }

    /// Collective. Takes the step that the dynamics has just taken to `state`. If a wind was too
    /// fast for the halos, the tracers are lost, and all ranks get the fastest speed.
    pub fn advance(
        &mut self,
        transform: &mut Transform,
        state: &mut Coefficients,
        stepper: &Stepper,
    ) -> Result<Option<f64>> {
        let _span = transform.comm().profiler().span("tracers");
        let own_winds = self.winds.as_slice().expect("the array is contiguous");
        let own: Vec<_> = std::iter::once(own_winds).chain(self.old.iter().map(cells)).collect();
        let tracers = self.halo_tracers.iter_mut().map(Vec::as_mut_slice);
        let mut halos: Vec<_> =
            std::iter::once(self.halo_winds.as_flattened_mut()).chain(tracers).collect();
        self.exchange.run(&own, &mut halos)?;
        if stepper.leaps {
            std::mem::swap(&mut self.old, &mut self.now);
        }
        // A rank that meets too fast a wind skips its work, and tells the others in the fixer's sum.
        let fastest = self.fastest_wind(transform);
        if fastest <= self.max_wind {
            self.transport(transform, stepper.seconds);
        }
        let Some(means) = self.mean_ratios(transform, state, fastest > self.max_wind)? else {
            return Ok(Some(transform.comm().reduce(fastest, f64::max)?));
        };
        for ((tracer, mean), first) in self.now.iter_mut().zip(means).zip(&self.first_means) {
            let (height, factor) = (tracer.dim().2, first / mean);
            for column in cells_mut(tracer).chunks_exact_mut(height) {
                repeat_ends(column);
            }
            *tracer *= factor;
        }
        Ok(None)
    }

    /// The largest speed in the halo. It is infinite if one of them is no number.
    fn fastest_wind(&self, transform: &Transform) -> f64 {
        // The bits of numbers that are not negative sort as the numbers do, with NaN last.
        let square = |[x, y, z, _]: &Wind| (x * x + y * y + z * z).abs().to_bits();
        let most =
            dispatch!(cpu(transform), _ => self.halo_winds.iter().map(square).fold(0, u64::max));
        f64::from_bits(most.min(f64::INFINITY.to_bits())).sqrt()
    }

    /// Gives the current time the old tracers' values at the departure points.
    fn transport(&mut self, transform: &Transform, seconds: f64) {
        let (grid, radius) = (transform.grid(), transform.radius());
        let upstream =
            Upstream { winds: &self.halo_winds, tracers: &self.halo_tracers, seconds, radius };
        let [levels, _, columns] = transform.grid_shape();
        let (winds, _) = self.winds.as_slice().expect("the array is contiguous").as_chunks();
        let mut tracers: Vec<_> = self
            .now
            .iter_mut()
            .map(|tracer| cells_mut(tracer).chunks_exact_mut(columns * (levels + 2)))
            .collect();
        let rows = transform.layout().latitudes().iter().zip(winds.chunks_exact(columns * levels));
        let rows = rows.map(|(&row, winds)| RowOfWork {
            sin_lat: grid.sines()[row],
            cos_lat: grid.cosines()[row],
            winds,
            tracers: tracers.iter_mut().filter_map(Iterator::next).collect(),
        });
        let departures = &self.departures;
        transform.comm().threads().for_each(rows, |row| departures.transport(&upstream, row));
    }

    /// Collective. Each tracer's mass over that of the air, unless some rank `has_failed`.
    pub fn mean_ratios(
        &mut self,
        transform: &mut Transform,
        state: &mut Coefficients,
        has_failed: bool,
    ) -> Result<Option<Vec<f64>>> {
        let mut air: Array2<f64> = self.log_pressure.run(transform, state, &mut [])?;
        air.mapv_inplace(|log| log.exp() / REFERENCE_PRESSURE);
        let ([levels, _, columns], count) = (transform.grid_shape(), self.now.len());
        let tracers: Vec<_> = self.now.iter().map(cells).collect();
        let means = self.means.of(|quantity, row, column| match tracers.get(quantity) {
            Some(tracer) => {
                let values = &tracer[(row * columns + column) * (levels + 2) + 1..][..levels];
                air[[row, column]] * values.iter().sum::<f64>() / (levels as f64 * TYPICAL)
            }
            None if quantity == count => air[[row, column]],
            None => f64::from(has_failed),
        })?;
        let ratios = means[..count].iter().map(|mass| TYPICAL * mass / means[count]);
        Ok((means[count + 1] == 0.0).then(|| ratios.collect()))
    }
}

/// The order of a mixing ratio.
const TYPICAL: f64 = 0.005;

fn cells(tracer: &Array3<f64>) -> &[f64] {
    tracer.as_slice().expect("the array is contiguous")
}

fn cells_mut(tracer: &mut Array3<f64>) -> &mut [f64] {
    tracer.as_slice_mut().expect("the array is contiguous")
}

fn repeat_ends(column: &mut [f64]) {
    let last = column.len() - 1;
    (column[0], column[last]) = (column[1], column[last - 1]);
}
