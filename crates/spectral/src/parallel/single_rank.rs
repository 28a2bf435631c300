//! A job on a single rank, where no batch waits for another.

use commlayer::{ProfileMode, Threads};

use super::job::{Batch, Counts};
use super::local::{LocalKernels, Workers, timed};
use crate::Result;
use crate::kernels::scratch::Scratch;

/// Holds the Fourier coefficients of one batch.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CellBuffer {
    cells: Scratch,
    /// The time between the Legendre transforms, if it is being measured.
    fft_seconds: Option<f64>,
}

/// How many threads take whole batches of their own, and the levels in a batch.
///
/// Such threads share no data and never wait. So all threads work this way, with batches down to
/// half the size, unless they would then be idle for over an eighth of the time.
pub(super) fn share(threads: usize, levels: usize, batch: usize) -> (usize, usize) {
    let longest = |batch: usize| levels.div_ceil(batch).div_ceil(threads) * batch;
    let most = batch.min(levels.div_ceil(threads));
    match (most.div_ceil(2)..=most).rev().min_by_key(|&batch| longest(batch)) {
        Some(batch) if threads > 1 && 7 * longest(batch) * threads <= 8 * levels => {
            (threads, batch)
        }
        _ => (1, batch.min(levels)),
    }
}

/// The lengths of the cells that synthesis writes, and of those for analysis if they lie apart.
/// A batch that fits the cache is transformed in place, if its analysis fills the cells without gaps.
fn lengths(local: &LocalKernels, counts: Counts, levels: usize) -> [usize; 2] {
    let len = |fields| local.cells_len(local.waves().len(), local.own_blocks() * levels * fields);
    let most = if counts.synthesized == 0 { local.budgets.passing } else { local.budgets.in_place };
    if counts.analyzed < counts.synthesized || len(counts.analyzed) * size_of::<f64>() > most {
        return [len(counts.synthesized), len(counts.analyzed)];
    }
    [len(counts.rows()), 0]
}

pub(super) fn reserve(
    local: &LocalKernels,
    buffers: &mut [CellBuffer],
    counts: Counts,
    batch: usize,
) -> Result<()> {
    let len = lengths(local, counts, batch).iter().sum();
    Ok(buffers.iter_mut().try_for_each(|buffer| buffer.cells.reserve(len))?)
}

/// Runs the batches with one thread for each of `buffers`, or with all threads on each batch if
/// there is just one buffer.
pub(super) fn run<'a>(
    workers: &mut Workers<'_>,
    buffers: &mut [CellBuffer],
    batches: impl Iterator<Item = Batch<'a>> + Send,
) {
    if let [buffer] = buffers {
        return batches.for_each(|batch| run_batch(workers, buffer, batch));
    }
    let (local, count) = (workers.local, buffers.len() as f64);
    let profiler = workers.profiler.filter(|profiler| profiler.mode() != ProfileMode::Off);
    buffers.iter_mut().for_each(|buffer| buffer.fft_seconds = profiler.map(|_| 0.0));
    let span = workers.span("legendre");
    let mut threads: Vec<_> = buffers.iter_mut().zip(workers.scratch.chunks_mut(1)).collect();
    workers.threads.for_each_with(&mut threads, batches, |(buffer, scratch), batch| {
        let mut alone = Workers { local, threads: &Threads::serial(), scratch, profiler: None };
        run_batch(&mut alone, buffer, batch);
    });
    drop(span);
    let seconds: f64 = buffers.iter_mut().filter_map(|buffer| buffer.fft_seconds.take()).sum();
    profiler.inspect(|profiler| profiler.reassign("legendre", "fft", seconds / count));
}

fn run_batch(workers: &mut Workers<'_>, buffer: &mut CellBuffer, mut batch: Batch<'_>) {
    let (waves, [first, second]) =
        (workers.local.waves(), lengths(workers.local, batch.counts, batch.levels.len()));
    let (cells, apart) = buffer.cells.values(first + second).split_at_mut(first);
    if apart.is_empty() {
        batch.spacing = batch.counts.rows();
    }
    workers.synthesize(&batch, waves.clone(), None, vec![cells]);
    timed(buffer.fft_seconds.as_mut(), 1.0, || match apart.is_empty() {
        true => workers.through_grid_in_place(&batch, cells),
        false => workers.through_grid(&batch, &[cells], vec![apart]),
    });
    workers.analyze(&batch, waves, &[if apart.is_empty() { cells } else { apart }], None);
}
