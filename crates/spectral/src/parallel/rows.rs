//! The Fourier stage and the grid on one rank: loops over rows.

use std::time::Instant;

use super::job::{Batch, Patch};
use super::kernels::{Crew, Kernels};
use crate::kernels::fourier::{Sheet, Slots, Stream};
use crate::kernels::prefetch::Ahead;

/// A rank's own cells up to this size are still in cache, where prefetching only costs time.
const NEAR_BYTES: usize = 4 << 20;
/// Beyond this size they leave the cache before they are read, so they are written past it.
pub(super) const CACHE_BYTES: usize = 16 << 20;
/// That pays sooner for messages, whose lines another core has read last.
const SHARED_BYTES: usize = 2 << 20;
/// One patch in this many has its time on the grid measured. Reading the clock for all of them
/// would slow a small transform by a twentieth.
const SAMPLED: usize = 7;

/// Pairs the pieces with the slots of their wavenumbers.
pub(super) fn sheets<'a>(slots: &'a [Slots], pieces: &[&'a [f64]]) -> Vec<Sheet<'a>> {
    slots.iter().zip(pieces).map(|(slots, cells)| Sheet::new(slots, cells)).collect()
}

/// As [`sheets`], to write.
pub(super) fn sheets_mut<'a>(slots: &'a [Slots], pieces: Vec<&'a mut [f64]>) -> Vec<Sheet<'a>> {
    slots.iter().zip(pieces).map(|(slots, cells)| Sheet::new_mut(slots, cells)).collect()
}

impl Kernels {
    /// The values from one row of `points` to the next, off the powers of two.
    fn row_pitch(&self, points: usize) -> usize {
        (points + 5) * self.point()
    }

    /// Makes the `index`-th whole row from the wavenumbers below `reach`, which `sheets` hold.
    pub fn inverse_row(
        &self,
        sheets: &[Sheet<'_>],
        index: usize,
        reach: usize,
        row: &mut [f64],
        ahead: &mut Ahead,
    ) {
        sheets.iter().for_each(|sheet| sheet.gather(self.cpu, index, row));
        row[reach * self.point()..(self.parts.problem.nlon() + 1 - reach) * self.point()].fill(0.0);
        self.fft.inverse(row, ahead);
    }

    /// Transforms a whole row, and makes it the `index`-th of `sheets`.
    pub fn forward_row(
        &self,
        sheets: &[Sheet<'_>],
        index: usize,
        row: &mut [f64],
        stream: Option<&Stream>,
        ahead: &mut Ahead,
    ) {
        self.fft.forward(row, ahead);
        sheets.iter().for_each(|sheet| sheet.scatter(self.cpu, index, row, stream));
    }
}

impl Crew<'_> {
    /// For ranks that hold whole rows: takes each patch from cells to the grid and back while it is
    /// in cache. There is a sheet for each group, or none; without `output`, `input` is overwritten.
    pub fn through_grid(
        &mut self,
        batch: &Batch<'_>,
        input: &[Sheet<'_>],
        output: Option<&[Sheet<'_>]>,
    ) {
        let (kernels, counts, levels) = (self.kernels, batch.counts, batch.levels.len());
        let (patches, positions, turn) =
            (kernels.own_blocks() * levels, kernels.fft.positions(), self.threads.count());
        let (pitch, reaches) = (kernels.row_pitch(positions.len()), kernels.own_reaches());
        let (inputs, outputs) = (trim(input, reaches), trim(output.unwrap_or(input), reaches));
        let most = if kernels.parts.transposes_column() { SHARED_BYTES } else { CACHE_BYTES };
        let streams = output
            .is_some_and(|output| output.iter().map(|sheet| sheet.bytes()).sum::<usize>() > most);
        let fetched = output.filter(|_| !streams).map_or(0, <[_]>::len);
        let is_far = output.is_some() || input.iter().any(|sheet| sheet.bytes() > NEAR_BYTES);
        let weight = patches as f64 / patches.div_ceil(SAMPLED) as f64;
        self.each("fft", 0..patches, |room, index, _| {
            let (rows, ahead) = (room.rows.first(counts.rows() * pitch), &mut room.ahead);
            ahead.clear();
            if is_far && index + turn < patches {
                let (next, block) = (index + turn, (index + turn) / levels);
                for sheet in &inputs[block * input.len()..][..input.len()] {
                    sheet.fetch(kernels.cpu, next * batch.spacing, batch.spacing, ahead);
                }
                for sheet in &outputs[block * fetched..][..fetched] {
                    sheet.fetch(kernels.cpu, next * counts.analyzed, counts.analyzed, ahead);
                }
            }
            ahead.spread((counts.synthesized + counts.analyzed) * kernels.fft.steps());

            let (block, level) = (index / levels, batch.levels.start + index % levels);
            let [inputs, outputs] = [&inputs, &outputs]
                .map(|all| &all[commlayer::share(all.len(), reaches.len(), block)]);
            for (field, row) in rows.chunks_exact_mut(pitch).take(counts.synthesized).enumerate() {
                kernels.inverse_row(
                    inputs,
                    index * batch.spacing + field,
                    reaches[block],
                    row,
                    ahead,
                );
            }
            let is_sampled = (patches - 1 - index).is_multiple_of(SAMPLED);
            timed(room.grid_seconds.as_mut().filter(|_| is_sampled), weight, || {
                batch.job.on_grid(Patch { block, level, rows, pitch, positions });
            });
            let stream = if streams { Some(Stream) } else { None };
            for (field, row) in rows.chunks_exact_mut(pitch).take(counts.analyzed).enumerate() {
                kernels.forward_row(
                    outputs,
                    index * counts.analyzed + field,
                    row,
                    stream.as_ref(),
                    ahead,
                );
            }
        });
    }

    /// For ranks that hold parts of rows, which are listed as `[block][level][field]`.
    pub fn on_grid(&mut self, batch: &Batch<'_>, input: &[&[f64]], mut output: Vec<&mut [f64]>) {
        let (kernels, counts, levels) = (self.kernels, batch.counts, batch.levels.len());
        let (patches, positions) = (kernels.own_blocks() * levels, &kernels.in_order);
        let pitch = kernels.row_pitch(positions.len());
        self.each("grid", runs(&mut output, counts.analyzed, patches), |room, index, output| {
            let rows = room.rows.first(counts.rows() * pitch);
            let input = &input[index * counts.synthesized..][..counts.synthesized];
            for (row, input) in rows.chunks_exact_mut(pitch).zip(input) {
                row[..input.len()].copy_from_slice(input);
            }
            let (block, level) = (index / levels, batch.levels.start + index % levels);
            batch.job.on_grid(Patch { block, level, rows, pitch, positions });
            for (row, output) in rows.chunks_exact(pitch).zip(output) {
                output.copy_from_slice(&row[..output.len()]);
            }
        });
    }
}

/// `count` runs of `len` items, which may be 0.
fn runs<T: Send>(
    mut items: &mut [T],
    len: usize,
    count: usize,
) -> impl Iterator<Item = &mut [T]> + Send {
    (0..count).map(move |_| items.split_off_mut(..len).unwrap_or_default())
}

/// Adds `weight` times the time of `work` to `seconds`, unless that is `None`.
pub(super) fn timed(seconds: Option<&mut f64>, weight: f64, work: impl FnOnce()) {
    let start = seconds.as_ref().map(|_| Instant::now());
    work();
    if let (Some(seconds), Some(start)) = (seconds, start) {
        *seconds += weight * start.elapsed().as_secs_f64();
    }
}

/// `[block][sheet]`: the part of each sheet that matters in each block.
fn trim<'a>(sheets: &[Sheet<'a>], reaches: &[usize]) -> Vec<Sheet<'a>> {
    reaches.iter().flat_map(|&reach| sheets.iter().map(move |sheet| sheet.below(reach))).collect()
}
