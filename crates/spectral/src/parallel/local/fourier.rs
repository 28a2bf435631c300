//! The Fourier stage and the grid on one rank: loops over patches.

use std::time::Instant;

use super::{LocalKernels, ThreadScratch, Workers};
use crate::kernels::fourier::{CellAddresses, CellRows, CellRowsMut, Cells, CellsMut};
use crate::kernels::legendre::Direction;
use crate::kernels::prefetch::Prefetcher;
use crate::parallel::job::{Batch, INPUT_OFFSET, Patch};

/// One patch in this many has its time on the grid measured. Reading the clock for all of them
/// would slow a small transform by a twentieth.
const SAMPLED: usize = 7;

impl LocalKernels {
    /// The values from one row of `points` to the next, off the powers of two.
    fn row_pitch(&self, points: usize) -> usize {
        (points * self.point()).next_multiple_of(INPUT_OFFSET) + INPUT_OFFSET + 16
    }

    fn patches(&self, batch: &Batch<'_>) -> usize {
        self.own_blocks() * batch.levels.len()
    }

    /// Whether cells are fetched only a row ahead, and not a whole patch.
    fn fetches_by_row(&self, batch: &Batch<'_>) -> bool {
        let rows = batch.job.rows();
        rows > 2 && rows * self.row_pitch(self.widest) * size_of::<f64>() > self.budgets.patch
    }

    /// The wavenumbers that matter in the `index`-th patch.
    fn reach(&self, batch: &Batch<'_>, index: usize) -> usize {
        self.own_reaches()[index / batch.levels.len()]
    }

    /// Lets the job name the memory that it will use next on the grid. That is for the `index`-th
    /// patch if a synthesis comes first, and else for this thread's next, `turn` patches on.
    fn before_grid(
        &self,
        batch: &Batch<'_>,
        index: usize,
        turn: usize,
        prefetcher: &mut Prefetcher,
    ) {
        let (levels, index) =
            (batch.levels.len(), index + if batch.counts.synthesized > 0 { 0 } else { turn });
        if index < self.patches(batch) {
            batch.job.before_grid(index / levels, batch.levels.start + index % levels, prefetcher);
        }
    }

    /// Transforms the `index`-th patch from `input` to the grid, and calls the job on it.
    fn to_grid(
        &self,
        batch: &Batch<'_>,
        index: usize,
        input: CellRows<'_>,
        by_row: Option<&CellAddresses<'_>>,
        own: &mut ThreadScratch,
    ) {
        let (levels, pitch) = (batch.levels.len(), self.row_pitch(self.widest));
        let (block, level) = (index / levels, batch.levels.start + index % levels);
        let (rows, reach) = (own.rows.values(batch.job.rows() * pitch), self.reach(batch, index));
        own.prefetcher
            .pace((batch.counts.synthesized + batch.counts.analyzed) * self.fft.ticks(block));
        for (field, points) in
            rows.chunks_exact_mut(pitch).take(batch.counts.synthesized).enumerate()
        {
            let (cells, row) =
                (input.row(field, reach), self.row_of(batch, Direction::Synthesis, block, field));
            if let Some(all) = by_row {
                let next = index * batch.spacing + field + 1;
                self.fetch_row(all, next, block, reach, &mut own.prefetcher);
            }
            let points = &mut points[INPUT_OFFSET..];
            self.fft.synthesize(row, cells, points, &mut own.fourier, &mut own.prefetcher);
        }
        let patches = self.patches(batch);
        let is_sampled = (patches - 1 - index).is_multiple_of(SAMPLED);
        let weight = patches as f64 / patches.div_ceil(SAMPLED) as f64;
        timed(own.grid_seconds.as_mut().filter(|_| is_sampled), weight, || {
            let ([positions, longitudes], width) = (self.fft.order(), self.fft.width(block, 0, 1));
            let patch = Patch { block, level, rows, pitch, width, positions, longitudes };
            batch.job.on_grid(patch, &mut own.job);
        });
    }

    /// Transforms the rows that the job has left in `own` into `output`.
    fn to_cells(
        &self,
        batch: &Batch<'_>,
        index: usize,
        mut output: CellRowsMut<'_>,
        by_row: Option<&CellAddresses<'_>>,
        own: &mut ThreadScratch,
    ) {
        let (block, pitch) = (index / batch.levels.len(), self.row_pitch(self.widest));
        let (rows, reach) = (own.rows.values(batch.job.rows() * pitch), self.reach(batch, index));
        for (field, points) in rows.chunks_exact_mut(pitch).take(batch.counts.analyzed).enumerate()
        {
            let (cells, row) = (
                output.row_mut(field, reach),
                self.row_of(batch, Direction::Analysis, block, field),
            );
            if let Some(all) = by_row {
                let next = index * batch.counts.analyzed + field + 1;
                self.fetch_row(all, next, block, reach, &mut own.prefetcher);
            }
            self.fft.analyze(row, points, cells, &mut own.fourier, &mut own.prefetcher);
        }
    }

    /// Has the coming FFT, which is of `block`, fetch the cells of a `row`.
    pub(crate) fn fetch_row(
        &self,
        cells: &CellAddresses<'_>,
        row: usize,
        block: usize,
        reach: usize,
        prefetcher: &mut Prefetcher,
    ) {
        prefetcher.clear();
        cells.prefetch(row, 1, reach, prefetcher);
        prefetcher.pace(self.fft.ticks(block));
    }
}

impl Workers<'_> {
    /// For ranks that hold whole rows: takes each patch from cells to the grid and back while it is
    /// in cache. `input` and `output` have a piece for each group of wavenumbers, or none.
    pub fn through_grid(&mut self, batch: &Batch<'_>, input: &[&[f64]], output: Vec<&mut [f64]>) {
        let (local, counts, turn) = (self.local, batch.counts, self.threads.count());
        let most = if local.parts.transposes_column() {
            local.budgets.messages
        } else if counts.synthesized == 0 {
            local.budgets.passing
        } else {
            local.budgets.cached
        };
        let streams = output.iter().map(|piece| size_of_val(*piece)).sum::<usize>() > most;
        let input = Cells::new(local.vectors, input, &local.groups);
        let mut output = CellsMut::new(local.vectors, output, &local.groups, streams);
        let (patches, output_addresses) = (local.patches(batch), output.addresses());
        let by_row = local.fetches_by_row(batch);
        self.each("fft", output.split(counts.analyzed, patches), |own, index, output| {
            let (next, prefetcher) = (index + turn, &mut own.prefetcher);
            prefetcher.clear();
            local.before_grid(batch, index, turn, prefetcher);
            if !by_row && next < patches {
                let reach = local.reach(batch, next);
                input.addresses().prefetch(next * batch.spacing, batch.spacing, reach, prefetcher);
                if !streams {
                    let count = counts.analyzed;
                    output_addresses.prefetch(next * count, count, reach, prefetcher);
                }
            }
            let cells = input.rows(index * batch.spacing, batch.spacing);
            local.to_grid(batch, index, cells, by_row.then_some(input.addresses()), own);
            local.to_cells(
                batch,
                index,
                output,
                (by_row && !streams).then_some(&output_addresses),
                own,
            );
        });
    }

    /// As [`Self::through_grid`], where each patch's output replaces its input.
    pub fn through_grid_in_place(&mut self, batch: &Batch<'_>, cells: &mut [f64]) {
        let (local, turn) = (self.local, self.threads.count());
        let is_far = size_of_val(cells) > local.budgets.near;
        let mut cells = CellsMut::new(local.vectors, vec![cells], &local.groups, false);
        let (patches, addresses) = (local.patches(batch), cells.addresses());
        let by_row = local.fetches_by_row(batch).then_some(&addresses);
        self.each("fft", cells.split(batch.spacing, patches), |own, index, cells| {
            let next = index + turn;
            own.prefetcher.clear();
            local.before_grid(batch, index, turn, &mut own.prefetcher);
            if is_far && by_row.is_none() && next < patches {
                let reach = local.reach(batch, next);
                addresses.prefetch(next * batch.spacing, batch.spacing, reach, &mut own.prefetcher);
            }
            local.to_grid(batch, index, cells.as_rows(), by_row, own);
            local.to_cells(batch, index, cells, by_row, own);
        });
    }

    /// For ranks that hold parts of rows, which are listed as `[block][level][field]`.
    pub fn on_grid(&mut self, batch: &Batch<'_>, input: &[&[f64]], mut output: Vec<&mut [f64]>) {
        let (local, counts, levels) = (self.local, batch.counts, batch.levels.len());
        let (positions, px) = (&local.in_order, local.parts.shape.px);
        let pitch = local.row_pitch(local.widest.div_ceil(px));
        let mut rest = &mut output[..];
        let outputs = (0..local.patches(batch))
            .map(|_| rest.split_off_mut(..counts.analyzed).unwrap_or_default());
        self.each("grid", outputs, |own, index, output| {
            let rows = own.rows.values(batch.job.rows() * pitch);
            let input = &input[index * counts.synthesized..][..counts.synthesized];
            for (row, input) in rows.chunks_exact_mut(pitch).zip(input) {
                row[INPUT_OFFSET..][..input.len()].copy_from_slice(input);
            }
            let (block, level) = (index / levels, batch.levels.start + index % levels);
            let width = local.fft.width(block, local.x, px);
            let patch =
                Patch { block, level, rows, pitch, width, positions, longitudes: positions };
            batch.job.on_grid(patch, &mut own.job);
            for (row, output) in rows.chunks_exact(pitch).zip(output) {
                output.copy_from_slice(&row[..output.len()]);
            }
        });
    }
}

/// Adds `weight` times the time of `work` to `seconds`, unless that is `None`.
pub(crate) fn timed(seconds: Option<&mut f64>, weight: f64, work: impl FnOnce()) {
    let start = seconds.as_ref().map(|_| Instant::now());
    work();
    if let (Some(seconds), Some(start)) = (seconds, start) {
        *seconds += weight * start.elapsed().as_secs_f64();
    }
}
