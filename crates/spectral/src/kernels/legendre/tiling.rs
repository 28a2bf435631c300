//! How the matrix products are cut up to fit the registers.
//!
//! A *tile* holds a few vectors of a table's strip against up to three fields in registers, and
//! broadcasts the fields' values. Every sum runs in one order, over degrees or over latitudes,
//! whatever the tile's size. So a result does not depend on which fields or latitudes travel with it.

use std::ops::Range;

use crate::kernels::prefetch::PrefetchCursor;

/// The least distance in bytes at which tables are prefetched.
const LEAD: usize = 2048;

/// Cuts the `vectors` of a series into the strips of analysis. They are as wide as the registers
/// allow, which is twice as wide if there are many registers.
#[inline(always)]
pub(super) fn strips(vectors: usize, is_wide: bool) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = vectors.div_ceil(if is_wide { 4 } else { 2 });
    let (least, wider, mut end) = (vectors / count, vectors % count, 0);
    (0..count).map(move |strip| {
        let start = end;
        end += least + usize::from(strip < wider);
        start..end
    })
}

/// How the fields are cut into tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The fields of a tile. The first `larger` tiles have one more.
    least: usize,
    larger: usize,
    pub tiles: usize,
    /// The bytes of the next strip to prefetch at each fetch of a tile, so that all tiles share it.
    pace: usize,
}

impl Tiling {
    /// For tiles that read `step` bytes of a strip from one fetch to the next.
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

    /// The fields of the larger tiles and those of the others, each with the fields in one tile.
    #[inline(always)]
    pub fn groups(self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let Self { least, larger, tiles, .. } = self;
        let middle = larger * (least + 1);
        let groups = [(0..middle, least + 1), (middle..tiles * least + larger, least)];
        groups.into_iter().filter(|(fields, _)| !fields.is_empty())
    }
}
