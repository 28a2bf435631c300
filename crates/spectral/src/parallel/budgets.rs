//! How much of each kind of data the caches hold. The budgets change the speed, and never a result.

use commlayer::Caches;

/// A virtual machine reports all of its host's last-level cache, but shares that with other guests.
const LARGEST_SHARE: usize = 32 << 20;

/// Sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budgets {
    /// Larger rows of a patch fill the second-level cache, and would push out what is fetched for the
    /// next patch before it is used.
    pub patch: usize,
    /// A caller's coefficients are used in short pieces, so prefetching them pays from this size on.
    pub spectra: usize,
    /// A rank's own cells and grids up to this size are near enough that prefetching them only costs time.
    pub near: usize,
    /// Cells up to this size are transformed in place, since much of them stays in the last-level cache.
    pub in_place: usize,
    /// Larger arrays leave the last-level cache before they are read, so they are written past it.
    pub cached: usize,
    /// That pays sooner for cells that are written while tables or a caller's grids pass through the cache.
    pub passing: usize,
    /// It also pays sooner for messages, whose lines another core has read last.
    pub messages: usize,
    /// The Fourier coefficients of a default batch, which should stay in the last-level cache.
    pub batch: usize,
    /// Larger tables come from memory for each batch.
    pub tables: usize,
}

impl Budgets {
    pub fn new(Caches { second, last, .. }: Caches) -> Self {
        let last = last.min(LARGEST_SHARE).max(second);
        Self {
            patch: second / 2,
            spectra: second / 2,
            near: (last / 8).max(second * 3 / 4),
            in_place: last * 3 / 4,
            cached: last / 2,
            passing: last / 4,
            messages: 2 * second,
            batch: last * 3 / 16,
            tables: last * 3 / 4,
        }
    }
}
