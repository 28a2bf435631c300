//! Keeps the copies of a large, irregular pattern within the caches.
//!
//! If a message followed its leaves, each of its roots would miss the cache and the TLB. So such a
//! message is sorted by *regions* of the roots, and by leaf within each. The roots' rank then works
//! through one region after another. The leaves' rank does the same with its own regions, by visiting
//! the pieces of the message, the *tiles*, out of order.

use std::ops::Range;

/// A region has at least this many points. As `f64`, they fill a part of any second-level cache.
const SMALLEST_REGION: usize = 1 << 14;
/// Fewer points than this stay in the caches in any order.
const FEWEST_POINTS: usize = 4 * SMALLEST_REGION;
/// Shorter tiles would cost more than they save.
const SHORTEST_TILE: usize = 64;
/// Between two tiles, a part of the next region is prefetched.
const LONGEST_TILE: usize = 256;

/// The size of the regions by which a message of `roots` is to be sorted, if it needs sorting.
pub(super) fn region_for(roots: &[usize]) -> Option<usize> {
    let jumps = roots.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) > SMALLEST_REGION).count();
    if roots.len() < FEWEST_POINTS || 4 * jumps < roots.len() {
        return None;
    }
    // There is a tile for each pair of regions.
    let regions = (roots.len() / (2 * SHORTEST_TILE)).isqrt();
    Some((roots.iter().max()? / regions).max(SMALLEST_REGION).next_power_of_two())
}

/// A piece of a list of points.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// Its places in the list.
    pub places: Range<usize>,
    /// The points to prefetch with it.
    pub ahead: Range<usize>,
}

/// The tiles of `points`, region by region. Equal points keep their order.
pub(super) fn tiles(points: &[u32]) -> Vec<Tile> {
    let whole = || vec![Tile { places: 0..points.len(), ahead: 0..0 }];
    if points.len() < FEWEST_POINTS {
        return whole();
    }
    let end = points.iter().max().map_or(0, |&last| last as usize + 1);
    let pieces =
        |size: usize| points.chunk_by(move |&a, &b| a as usize / size == b as usize / size);
    let mut sizes = region_sizes(end);
    let Some(size) = sizes.find(|&size| pieces(size).count() * SHORTEST_TILE <= points.len())
    else {
        return whole();
    };

    let (mut by_region, mut done) = (vec![Vec::new(); end.div_ceil(size)], 0);
    for piece in pieces(size).flat_map(|piece| piece.chunks(LONGEST_TILE)) {
        by_region[piece[0] as usize / size].push(done..done + piece.len());
        done += piece.len();
    }
    let mut tiles = Vec::new();
    for (region, own) in by_region.iter().enumerate() {
        // A region with few points is not worth fetching whole.
        let next = by_region.get(region + 1).into_iter().flatten().map(Range::len).sum::<usize>();
        let (start, len) = ((region + 1) * size, if 8 * next >= size { size } else { 0 });
        let part = |index: usize| start + index * len / own.len();
        tiles.extend(own.iter().enumerate().map(|(index, places)| Tile {
            places: places.clone(),
            ahead: part(index)..part(index + 1),
        }));
    }
    tiles
}

fn region_sizes(end: usize) -> impl Iterator<Item = usize> {
    (0..).map(|doublings| SMALLEST_REGION << doublings).take_while(move |size| 2 * size < end)
}
