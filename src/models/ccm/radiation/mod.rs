//! An idealised column radiation, and the swap that balances its cost between day and night.
//!
//! It stands in for the CCM's radiation model, CRM: it has that kind of arithmetic, and costs far
//! more where the sun shines. Its heating is not that of a real atmosphere.

mod column;

use std::f64::consts::TAU;

use commlayer::{Broadcast, Options, Reduce, Threads, combine};
use spectral::Transform;
use spectral::ndarray::{Array3, s};
use spectral::pass::{Arrays, Coefficients, Grid, Input, Kernel, Pass, Wave, value};

use self::column::Column;
use super::Parameters;
use super::cases::DAY;
use super::columns::{own_columns, pattern};
use super::state::{HEATING, LOG_PRESSURE, Synthesis, TEMPERATURE};
use crate::Result;

/// The columns that a thread takes at a time.
const COLUMNS_PER_TASK: usize = 16;

pub(super) struct Radiation {
    synthesis: Synthesis,
    analysis: Pass,
    /// `[lat, lon, place]`: each column's temperatures and then its ln ps. The heating replaces the
    /// temperatures.
    columns: Array3<f64>,
    /// The row and the longitude index of each, or `None` if another rank computes it.
    places: Vec<Option<(usize, usize)>>,
    swap: Option<Swap>,
    kernel: ColumnRadiation,
}

/// The radiation of a block of columns. It sends no messages, so it can be timed on its own.
#[derive(Debug)]
pub struct ColumnRadiation {
    levels: usize,
    threads: Threads,
    /// One for each thread.
    rooms: Vec<Column>,
}

impl ColumnRadiation {
    /// For columns of this many sigma levels, on a planet with this gravity in m/s^2.
    pub fn new(levels: usize, gravity: f64, threads: &Threads) -> Self {
        let rooms = vec![Column::new(levels, gravity); threads.count()];
        Self { levels, threads: threads.clone(), rooms }
    }

    /// Each of `columns` holds its temperatures in K, and then the logarithm of its surface
    /// pressure in Pa. The heating in K/s replaces the temperatures. `sun(i)` is the cosine of the
    /// sun's zenith angle in column `i`, or `None` for a column to leave as it is.
    pub fn heat(&mut self, columns: &mut [f64], sun: impl Fn(usize) -> Option<f64> + Sync) {
        let levels = self.levels;
        let tasks = columns.chunks_mut(COLUMNS_PER_TASK * (levels + 1)).enumerate();
        self.threads.for_each_with(&mut self.rooms, tasks, |room, (task, columns)| {
            for (index, column) in columns.chunks_exact_mut(levels + 1).enumerate() {
                let Some(mu) = sun(task * COLUMNS_PER_TASK + index) else { continue };
                let surface_pressure = column[levels].exp();
                room.heat(&mut column[..levels], surface_pressure, mu);
            }
        });
    }
}

/// The columns of odd longitude index that lie 180 degrees from this rank's own. Where it is day
/// here it is night there, so every rank gets about as many lit columns as dark ones.
struct Swap {
    columns: Vec<f64>,
    places: Vec<Option<(usize, usize)>>,
    fetch: Broadcast<f64>,
    give_back: Reduce<f64>,
}

impl Swap {
    /// Collective.
    fn new(transform: &Transform, options: Options) -> Result<Self> {
        let (nlon, height) = (transform.problem().nlon(), transform.problem().levels() + 1);
        let opposite = own_columns(transform).map(|(row, lon)| (row, (lon + nlon / 2) % nlon));
        let places: Vec<_> = opposite.filter(|(_, lon)| lon % 2 == 1).map(Some).collect();
        let pattern = pattern(transform, places.iter().flatten().copied().enumerate())?;
        Ok(Self {
            columns: vec![0.0; places.len() * height],
            places,
            fetch: pattern.broadcast(&[height], options)?,
            give_back: pattern.reduce(&[height], options)?,
        })
    }
}

impl Radiation {
    /// Collective.
    pub fn new(
        transform: &mut Transform,
        parameters: &Parameters,
        options: Options,
    ) -> Result<Self> {
        let swaps = parameters.swaps(transform.resolved().process_grid.px);
        let [levels, rows, columns] = transform.grid_shape();
        let stays = |&(_, lon): &(usize, usize)| !swaps || lon % 2 == 0;
        Ok(Self {
            synthesis: Synthesis::new(transform, &[Input::Value(TEMPERATURE)], LOG_PRESSURE)?,
            analysis: Pass::by_column(transform, &[], &[value(0)], &[], &[])?,
            columns: Array3::zeros((rows, columns, levels + 1)),
            places: own_columns(transform).map(|place| Some(place).filter(stays)).collect(),
            swap: swaps.then(|| Swap::new(transform, options)).transpose()?,
            kernel: ColumnRadiation::new(
                levels,
                parameters.planet.gravity,
                transform.comm().threads(),
            ),
        })
    }

    /// Collective. Sets the heating of `state` from its temperature and pressure, `time` seconds
    /// after midnight at longitude 0. Holding it as coefficients costs the steps between nothing.
    pub fn heat(
        &mut self,
        transform: &mut Transform,
        state: &mut Coefficients,
        time: f64,
    ) -> Result<()> {
        let _span = transform.comm().profiler().span("radiation");
        let temperature = self.columns.slice_mut(s![.., .., ..-1]).permuted_axes([2, 0, 1]);
        let log_pressure = self.synthesis.run(transform, state, &mut [temperature])?;
        self.columns.slice_mut(s![.., .., -1]).assign(&log_pressure);

        let (grid, hour_angle) = (transform.grid(), TAU * time / DAY);
        let mut compute = |columns: &mut [f64], places: &[Option<(usize, usize)>]| {
            self.kernel.heat(columns, |column| {
                let (row, lon) = places[column]?;
                Some(-grid.cosines()[row] * (grid.longitudes()[lon] + hour_angle).cos())
            });
        };
        let own = self.columns.as_slice_mut().expect("the array is contiguous");
        // No message is waited for between the two halves of the work: each half alone is as uneven
        // as day and night.
        if let Some(swap) = &mut self.swap {
            swap.fetch.run(&[own], &mut [&mut swap.columns])?;
            compute(&mut swap.columns, &swap.places);
        }
        compute(own, &self.places);
        if let Some(swap) = &mut self.swap {
            swap.give_back.run(&[&swap.columns], &mut [own], combine::replace)?;
        }

        let read = vec![self.columns.slice(s![.., .., ..-1]).permuted_axes([2, 0, 1])];
        Ok(self.analysis.run_with(
            transform,
            state,
            &KeepHeating,
            Arrays { read, ..Arrays::default() },
        )?)
    }
}

/// Analyses an array into the state's heating.
struct KeepHeating;

impl Kernel for KeepHeating {
    #[inline(always)]
    fn on_grid(&self, grid: Grid<'_>) {
        let Grid { levels, read, mut output, .. } = grid;
        for k in levels {
            *output.get_mut(0, k) = *read.get(0, k);
        }
    }

    #[inline(always)]
    fn update(&self, wave: Wave<'_>) {
        let Wave { levels, mut state, tendencies, .. } = wave;
        for k in levels {
            state.get_mut(HEATING, k).copy_from_slice(tendencies.get(0, k));
        }
    }
}
