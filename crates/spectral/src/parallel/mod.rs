//! Runs a [`Job`] on a process grid, in batches of levels.
//!
//! `waves` and `rows` loop over the serial kernels and know nothing of messages. `column` and `row`
//! are the parallel algorithms, which lend their message buffers to those loops.

mod alone;
mod column;
pub(crate) mod decomposition;
mod dfft;
mod job;
mod kernels;
mod lane;
pub(crate) mod layout;
mod ring;
mod row;
mod rows;
pub(crate) mod settings;
mod transposed;
mod waves;

use std::ops::Range;

use commlayer::{Options, Overlap, ProcessGrid, ProfileMode};

use self::job::Batch;
pub(crate) use self::job::{Counts, Job, Patch};
use self::kernels::{Crew, Kernels, Room};
use self::lane::Lane;
use crate::parallel::decomposition::Decomposition;
use crate::simd::Cpu;
use crate::{GaussianGrid, Result, Settings};

/// What plans are made from.
struct Planner<'a> {
    kernels: &'a Kernels,
    grid: &'a ProcessGrid,
    row: Options,
    column: Options,
}

impl Planner<'_> {
    /// Collective. Spreads the error of one row or column to all ranks.
    fn agree<T>(&self, result: Result<T>) -> Result<T> {
        self.grid.comm().agree(result)
    }
}

/// Batches with the same key can use the same plans, one after the other.
#[derive(PartialEq)]
struct Key {
    counts: Counts,
    half: usize,
    levels: usize,
    /// The process column that holds the first level, if that matters.
    first_holder: usize,
}

pub(crate) struct Engine {
    grid: ProcessGrid,
    settings: Settings,
    kernels: Kernels,
    /// One for each thread.
    rooms: Vec<Room>,
    stores: Vec<alone::Store>,
    lanes: Vec<(Key, Lane)>,
}

impl Engine {
    /// Collective.
    pub fn new(
        cpu: Cpu,
        parts: Decomposition,
        grid: ProcessGrid,
        points: &GaussianGrid,
        settings: &Settings,
        stores_tables: bool,
    ) -> Result<Self> {
        let kernels = Kernels::new(cpu, parts, (grid.x(), grid.y()), points, stores_tables);
        let threads = 0..grid.comm().threads().count();
        Ok(Self {
            kernels: grid.comm().agree(kernels)?,
            settings: settings.clone(),
            rooms: threads.clone().map(|_| Room::default()).collect(),
            stores: threads.map(|_| alone::Store::default()).collect(),
            lanes: Vec::new(),
            grid,
        })
    }

    pub fn grid(&self) -> &ProcessGrid {
        &self.grid
    }

    /// The transports in use for the Fourier and the Legendre stage.
    pub fn transports(&self) -> [Option<&str>; 2] {
        self.lanes.iter().find_map(|(_, lane)| lane.transports()).unwrap_or_default()
    }

    /// Collective. Frees the plans of all jobs but those with these `counts`.
    pub fn keep_only(&mut self, counts: Counts) -> Result<()> {
        self.lanes.retain(|(key, _)| key.counts == counts);
        Ok(self.grid.comm().collect()?)
    }

    /// Collective. Makes the plans and buffers that [`Self::run`] would make on its first call.
    pub fn prepare(&mut self, counts: Counts, levels: Range<usize>, batch: usize) -> Result<()> {
        if self.grid.comm().size() == 1 {
            let (workers, batch) = alone::share_levels(self.rooms.len(), levels.len(), batch);
            return alone::reserve(&self.kernels, &mut self.stores[..workers], counts, batch);
        }
        for levels in batches(levels, batch) {
            for (half, levels) in self.halves(levels).into_iter().enumerate() {
                self.lane(counts, half, &levels)?;
            }
        }
        Ok(())
    }

    /// Collective; `levels`, `batch` and the job's counts must be the same on all ranks.
    pub fn run(&mut self, job: &dyn Job, levels: Range<usize>, batch: usize) -> Result<()> {
        self.prepare(job.counts(), levels.clone(), batch)?;
        let is_timed = self.grid.comm().profiler().mode() != ProfileMode::Off;
        self.rooms.iter_mut().for_each(|room| room.grid_seconds = is_timed.then_some(0.0));
        if self.grid.comm().size() == 1 {
            let (workers, batch) = alone::share_levels(self.rooms.len(), levels.len(), batch);
            let mut crew = crew(&self.grid, &self.kernels, &mut self.rooms);
            alone::run(
                self.grid.comm(),
                &mut crew,
                &mut self.stores[..workers],
                job,
                batches(levels, batch),
            );
        } else {
            batches(levels, batch).try_for_each(|levels| self.run_batch(job, levels))?;
        }
        let seconds: f64 = self.rooms.iter().filter_map(|room| room.grid_seconds).sum();
        self.grid.comm().profiler().reassign("fft", "grid", seconds / self.rooms.len() as f64);
        Ok(())
    }

    fn run_batch(&mut self, job: &dyn Job, levels: Range<usize>) -> Result<()> {
        let (counts, halves) = (job.counts(), self.halves(levels));
        let keys: Vec<_> = halves
            .iter()
            .enumerate()
            .map(|(half, levels)| self.key(counts, half, levels))
            .collect();
        let mut lanes: Vec<_> =
            self.lanes.iter_mut().filter(|(key, _)| keys.contains(key)).collect();
        lanes.sort_by_key(|(key, _)| key.half);
        let batches = halves.into_iter().map(|levels| {
            let held = self.kernels.parts.held_levels(&levels, self.kernels.x);
            Batch { job, counts, levels, held, spacing: counts.synthesized }
        });
        let mut lanes: Vec<_> = lanes.into_iter().map(|(_, lane)| lane).zip(batches).collect();
        lane::run(&mut crew(&self.grid, &self.kernels, &mut self.rooms), &mut lanes)
    }

    fn halves(&self, levels: Range<usize>) -> Vec<Range<usize>> {
        let halves = if self.settings.overlap == Overlap::Compute { 2 } else { 1 };
        batches(levels.clone(), levels.len().div_ceil(halves)).collect()
    }

    fn key(&self, counts: Counts, half: usize, levels: &Range<usize>) -> Key {
        let parts = &self.kernels.parts;
        let matters = parts.splits_levels();
        let first_holder = if matters { levels.start % parts.shape.px } else { 0 };
        Key { counts, half, levels: levels.len(), first_holder }
    }

    /// Collective. Plans a lane unless there is one.
    fn lane(&mut self, counts: Counts, half: usize, levels: &Range<usize>) -> Result<()> {
        let (key, settings) = (self.key(counts, half, levels), &self.settings);
        if self.lanes.iter().all(|(known, _)| *known != key) {
            let (row, column) = (
                settings.options(settings.fft_transport),
                settings.options(settings.legendre_transport),
            );
            let planner = Planner { kernels: &self.kernels, grid: &self.grid, row, column };
            self.lanes.push((key, Lane::new(&planner, counts, levels)?));
        }
        Ok(())
    }
}

fn crew<'a>(grid: &'a ProcessGrid, kernels: &'a Kernels, rooms: &'a mut [Room]) -> Crew<'a> {
    Crew { kernels, threads: grid.comm().threads(), rooms, profiler: Some(grid.comm().profiler()) }
}

/// Cuts `levels` into runs of `batch`, of which the last may be shorter.
pub(crate) fn batches(
    levels: Range<usize>,
    batch: usize,
) -> impl Iterator<Item = Range<usize>> + Send {
    levels.clone().step_by(batch).map(move |start| start..levels.end.min(start + batch))
}
