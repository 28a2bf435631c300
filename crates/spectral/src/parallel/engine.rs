//! Runs a [`Job`] on a process grid, in batches of levels, and keeps the plans for the next time.

use std::ops::Range;

use commlayer::{Overlap, ProcessGrid, ProfileMode};

use super::budgets::Budgets;
use super::decomposition::Decomposition;
use super::job::{Batch, Counts, Job};
use super::local::{LocalKernels, ThreadScratch, Workers};
use super::pipeline::{self, Pipeline};
use super::settings::Settings;
use super::single_rank::{self, CellBuffer};
use super::stages::Planner;
use crate::kernels::legendre::TableUse;
use crate::kernels::simd::Vectors;
use crate::{Result, Rings};

/// Batches of the same shape can use the same plans, one after the other.
#[derive(PartialEq)]
struct BatchShape {
    counts: Counts,
    /// Which of two overlapping halves it is.
    half: usize,
    levels: usize,
    /// The process column that holds the first level, if that matters.
    first_holder: usize,
}

pub(crate) struct Engine {
    grid: ProcessGrid,
    settings: Settings,
    local: LocalKernels,
    /// One for each thread.
    scratch: Vec<ThreadScratch>,
    /// One for each thread, if there is a single rank.
    buffers: Vec<CellBuffer>,
    pipelines: Vec<(BatchShape, Pipeline)>,
}

impl Engine {
    /// Collective.
    pub fn new(
        machine: (Vectors, Budgets),
        parts: Decomposition,
        grid: ProcessGrid,
        rings: &Rings,
        settings: &Settings,
        tables: TableUse,
    ) -> Result<Self> {
        let local = LocalKernels::new(machine, parts, (grid.x(), grid.y()), rings, tables);
        let threads = 0..grid.comm().threads().count();
        Ok(Self {
            local: grid.comm().agree(local)?,
            settings: settings.clone(),
            scratch: threads.clone().map(|_| ThreadScratch::default()).collect(),
            buffers: threads.map(|_| CellBuffer::default()).collect(),
            pipelines: Vec::new(),
            grid,
        })
    }

    pub fn grid(&self) -> &ProcessGrid {
        &self.grid
    }

    pub fn parts(&self) -> &Decomposition {
        &self.local.parts
    }

    /// The transports in use for the Fourier and the Legendre stage.
    pub fn transports(&self) -> [Option<&str>; 2] {
        self.pipelines.iter().find_map(|(_, pipeline)| pipeline.transports()).unwrap_or_default()
    }

    /// Collective. Frees the plans of all jobs but those with one of these `counts`.
    pub fn keep_only(&mut self, counts: &[Counts]) -> Result<()> {
        self.pipelines.retain(|(shape, _)| counts.contains(&shape.counts));
        Ok(self.grid.comm().collect()?)
    }

    /// Collective. Makes the plans and buffers that [`Self::run`] would make on its first call.
    pub fn prepare(&mut self, counts: Counts, levels: Range<usize>, batch: usize) -> Result<()> {
        if self.grid.comm().size() == 1 {
            let (threads, batch) = single_rank::share(self.scratch.len(), levels.len(), batch);
            return single_rank::reserve(&self.local, &mut self.buffers[..threads], counts, batch);
        }
        for levels in batches(levels, batch) {
            for (half, levels) in self.halves(levels).into_iter().enumerate() {
                self.plan(counts, half, &levels)?;
            }
        }
        Ok(())
    }

    /// Collective; `levels`, `batch` and the job's counts must be the same on all ranks.
    pub fn run(&mut self, job: &dyn Job, levels: Range<usize>, batch: usize) -> Result<()> {
        let (counts, vector_fields) = (job.counts(), &job.vector_fields());
        self.prepare(counts, levels.clone(), batch)?;
        let is_timed = self.grid.comm().profiler().mode() != ProfileMode::Off;
        self.scratch.iter_mut().for_each(|own| own.grid_seconds = is_timed.then_some(0.0));
        let batch_of = |local: &LocalKernels, levels: Range<usize>| {
            let (held, spacing) = (local.parts.held_levels(&levels, local.x), counts.synthesized);
            Batch {
                job,
                counts,
                is_adjoint: job.is_adjoint(),
                vector_fields,
                levels,
                held,
                spacing,
            }
        };
        if self.grid.comm().size() == 1 {
            let (threads, batch) = single_rank::share(self.scratch.len(), levels.len(), batch);
            let mut workers = Workers::new(self.grid.comm(), &self.local, &mut self.scratch);
            let batches = batches(levels, batch).map(|levels| batch_of(&self.local, levels));
            single_rank::run(&mut workers, &mut self.buffers[..threads], batches);
        } else {
            for levels in batches(levels, batch) {
                let halves =
                    self.halves(levels).into_iter().map(|half| batch_of(&self.local, half));
                self.run_halves(halves.collect())?;
            }
        }
        let seconds: f64 = self.scratch.iter().filter_map(|own| own.grid_seconds).sum();
        self.grid.comm().profiler().reassign("fft", "grid", seconds / self.scratch.len() as f64);
        Ok(())
    }

    /// The ranges of held levels that [`Self::run`] will give a job, in order.
    pub fn held_ranges(&self, levels: Range<usize>, batch: usize) -> Vec<Range<usize>> {
        if self.grid.comm().size() == 1 {
            let (_, batch) = single_rank::share(self.scratch.len(), levels.len(), batch);
            return batches(levels, batch).collect();
        }
        let halves = batches(levels, batch).flat_map(|levels| self.halves(levels));
        let held = halves.map(|levels| self.local.parts.held_levels(&levels, self.local.x));
        held.filter(|held| !held.is_empty()).collect()
    }

    fn run_halves(&mut self, halves: Vec<Batch<'_>>) -> Result<()> {
        let shape =
            |(half, batch): (usize, &Batch<'_>)| self.shape(batch.counts, half, &batch.levels);
        let shapes: Vec<_> = halves.iter().enumerate().map(shape).collect();
        let mut found: Vec<_> =
            self.pipelines.iter_mut().filter(|(shape, _)| shapes.contains(shape)).collect();
        found.sort_by_key(|(shape, _)| shape.half);
        let mut halves: Vec<_> = found.into_iter().map(|(_, plans)| plans).zip(halves).collect();
        let mut workers = Workers::new(self.grid.comm(), &self.local, &mut self.scratch);
        pipeline::run(&mut workers, &mut halves)
    }

    /// The whole batch, or its two halves if they are to overlap.
    fn halves(&self, levels: Range<usize>) -> Vec<Range<usize>> {
        let halves = if self.settings.overlap == Overlap::Compute { 2 } else { 1 };
        batches(levels.clone(), levels.len().div_ceil(halves)).collect()
    }

    fn shape(&self, counts: Counts, half: usize, levels: &Range<usize>) -> BatchShape {
        let parts = &self.local.parts;
        let first_holder = if parts.splits_levels() { levels.start % parts.shape.px } else { 0 };
        BatchShape { counts, half, levels: levels.len(), first_holder }
    }

    /// Collective. Plans for a batch, unless one of its shape has been planned for.
    fn plan(&mut self, counts: Counts, half: usize, levels: &Range<usize>) -> Result<()> {
        let (shape, settings) = (self.shape(counts, half, levels), &self.settings);
        if self.pipelines.iter().all(|(known, _)| *known != shape) {
            let planner = Planner {
                local: &self.local,
                grid: &self.grid,
                fft_options: settings.options(settings.fft_transport),
                legendre_options: settings.options(settings.legendre_transport),
            };
            self.pipelines.push((
                shape,
                Pipeline::new(&planner, settings.methods(self.local.parts.shape), counts, levels)?,
            ));
        }
        Ok(())
    }
}

/// Cuts `levels` into runs of `batch`, of which the last may be shorter.
fn batches(levels: Range<usize>, batch: usize) -> impl Iterator<Item = Range<usize>> + Send {
    levels.clone().step_by(batch).map(move |start| start..levels.end.min(start + batch))
}
