//! When light work on memory is worth sharing among threads.

use commlayer::Threads;

/// Below this, waking threads costs more than it saves.
const THREADED_BYTES: usize = 512 << 10;

/// Calls `work` on every item: on all threads, if the `bytes` that it writes in all make that pay.
pub(crate) fn each<I: Send>(
    threads: &Threads,
    bytes: usize,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) + Send + Sync,
) {
    if bytes >= THREADED_BYTES { threads.for_each(items, work) } else { items.for_each(work) }
}
