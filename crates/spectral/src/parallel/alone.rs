//! A job on a single rank, where no batch waits for another.

use std::ops::Range;

use commlayer::{Comm, ProfileMode, Threads};

use super::job::{Batch, Counts, Job};
use super::kernels::{Crew, Kernels};
use super::rows::{CACHE_BYTES, sheets, sheets_mut, timed};
use crate::Result;
use crate::kernels::scratch::Scratch;

/// The Fourier coefficients of one batch.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Store {
    cells: Scratch,
    /// The time between the Legendre transforms, if it is being measured.
    row_seconds: Option<f64>,
}

/// How many threads take whole batches of their own, and the levels in a batch.
///
/// Such threads share no data and never wait, so it is all of them, with batches down to half the
/// size, unless they would be idle for over an eighth of the time.
pub(super) fn share_levels(threads: usize, levels: usize, batch: usize) -> (usize, usize) {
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
/// A batch that fits the cache is transformed in place.
fn lengths(kernels: &Kernels, counts: Counts, levels: usize) -> [usize; 2] {
    let len =
        |fields| kernels.cells_len(kernels.waves().len(), kernels.own_blocks() * levels * fields);
    if len(counts.analyzed) * size_of::<f64>() > CACHE_BYTES {
        return [len(counts.synthesized), len(counts.analyzed)];
    }
    [len(counts.rows()), 0]
}

pub(super) fn reserve(
    kernels: &Kernels,
    stores: &mut [Store],
    counts: Counts,
    batch: usize,
) -> Result<()> {
    Ok(stores
        .iter_mut()
        .try_for_each(|store| store.cells.reserve(lengths(kernels, counts, batch).iter().sum()))?)
}

/// Runs the batches with one thread for each of `stores`, or with all threads on each if there is
/// just one.
pub(super) fn run(
    comm: &Comm,
    crew: &mut Crew<'_>,
    stores: &mut [Store],
    job: &dyn Job,
    batches: impl Iterator<Item = Range<usize>> + Send,
) {
    if let [store] = stores {
        return batches.for_each(|levels| run_batch(crew, store, job, levels));
    }
    let (kernels, profiler, count) = (crew.kernels, comm.profiler(), stores.len() as f64);
    let start = (profiler.mode() != ProfileMode::Off).then_some(0.0);
    stores.iter_mut().for_each(|store| store.row_seconds = start);
    let span = profiler.span("legendre");
    let mut workers: Vec<_> = stores.iter_mut().zip(crew.rooms.chunks_mut(1)).collect();
    crew.threads.for_each_with(&mut workers, batches, |(store, rooms), levels| {
        let mut crew = Crew { kernels, threads: &Threads::serial(), rooms, profiler: None };
        run_batch(&mut crew, store, job, levels);
    });
    drop(span);
    let seconds: f64 = stores.iter_mut().filter_map(|store| store.row_seconds.take()).sum();
    profiler.reassign("legendre", "fft", seconds / count);
}

fn run_batch(crew: &mut Crew<'_>, store: &mut Store, job: &dyn Job, levels: Range<usize>) {
    let (kernels, counts) = (crew.kernels, job.counts());
    let [first, second] = lengths(kernels, counts, levels.len());
    let (cells, apart) = store.cells.first(first + second).split_at_mut(first);
    let spacing = if apart.is_empty() { counts.rows() } else { counts.synthesized };
    let batch = &Batch { job, counts, held: levels.clone(), levels, spacing };
    crew.synthesize(batch, kernels.waves(), None, vec![cells]);
    timed(store.row_seconds.as_mut(), 1.0, || {
        if apart.is_empty() {
            return crew.through_grid(batch, &sheets_mut(&kernels.slots, vec![cells]), None);
        }
        let output = sheets_mut(&kernels.slots, vec![apart]);
        crew.through_grid(batch, &sheets(&kernels.slots, &[cells]), Some(&output));
    });
    crew.analyze(batch, kernels.waves(), &[if apart.is_empty() { cells } else { apart }], None);
}
