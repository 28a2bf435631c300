//! How the matrix products are cut up to fit the registers.
//!
//! A *tile* holds two vectors of a table's strip against up to three fields in registers, and
//! broadcasts the fields' values. Every sum runs in one order, over degrees or over latitudes,
//! whatever the tile's size. So a result does not depend on which fields or latitudes travel with it.

use crate::kernels::prefetch::PrefetchCursor;

/// The least distance in bytes at which tables are prefetched.
const LEAD: usize = 2048;

/// How the fields are cut into tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The fields of a tile. The first `larger` tiles have one more.
    least: usize,
    larger: usize,
    pub tiles: usize,
    /// The bytes of the next strip to prefetch in each step of a tile, so that all tiles share it.
    pace: usize,
}

impl Tiling {
    /// For tiles that read `step` bytes of a strip at a time.
    #[inline(always)]
    pub fn new(fields: usize, step: usize) -> Self {
        let tiles = fields.div_ceil(3);
        Self { least: fields / tiles, larger: fields % tiles, tiles, pace: step.div_ceil(tiles) }
    }

    /// Fetches what follows `strip` while its tiles run.
    #[inline(always)]
    pub fn after<V>(self, strip: &[V]) -> PrefetchCursor {
        let lead = if self.tiles == 1 { LEAD } else { size_of_val(strip).max(LEAD) };
        PrefetchCursor { address: strip.as_ptr().addr() + lead, pace: self.pace }
    }

    /// Each tile's first field and its number of fields.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> {
        let Self { least, larger, .. } = self;
        (0..self.tiles)
            .map(move |tile| (tile * least + tile.min(larger), least + usize::from(tile < larger)))
    }
}
