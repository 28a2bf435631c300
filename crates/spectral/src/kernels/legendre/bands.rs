//! The latitudes that a rank's Legendre transforms cover.

use std::ops::Range;

use commlayer::share;

use super::functions::reach;
use crate::geometry::Node;
use crate::kernels::simd::Vectors;

/// The most latitudes in a chunk.
const CHUNK: usize = 64;

/// Blocks of one band that analysis takes together, so that their cells stay in cache.
pub(crate) struct Chunk {
    pub band: usize,
    /// The first block of that band.
    pub band_start: usize,
    pub blocks: Range<usize>,
}

/// Northern latitudes from the pole on, in *bands* of whole blocks: one for each process row.
pub(crate) struct Bands {
    pub nodes: Vec<Node>,
    /// The same by lane, with `None` for padding, and one more block of it at the end.
    pub(super) padded: Vec<Option<Node>>,
    /// For each block: its first latitude in `nodes`.
    pub block_starts: Vec<usize>,
    /// The blocks in each band.
    pub sizes: Vec<usize>,
    pub chunks: Vec<Chunk>,
    /// For each block: the cells from this wavenumber on are not read, and need not be written.
    pub reaches: Vec<usize>,
    truncation: usize,
}

impl Bands {
    /// The bands have the `pairs` among `all` the grid's northern latitudes. If it `trims`, the
    /// negligible wavenumbers near the poles are left out.
    pub fn new(
        all: &[Node],
        truncation: usize,
        pairs: &[Range<usize>],
        vectors: Vectors,
        trims: bool,
    ) -> Self {
        let (mut nodes, mut padded, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        let (lanes, mut block_starts, mut chunks) = (vectors.lanes(), Vec::new(), Vec::new());
        for (band, pairs) in pairs.iter().enumerate() {
            let (band_start, blocks) = (padded.len() / lanes, pairs.len().div_ceil(lanes));
            block_starts.extend((0..blocks).map(|block| nodes.len() + block * lanes));
            nodes.extend(&all[pairs.clone()]);
            padded.extend(all[pairs.clone()].iter().copied().map(Some));
            padded.resize((band_start + blocks) * lanes, None);
            sizes.push(blocks);
            let count = blocks.div_ceil(CHUNK / lanes);
            for own in (0..count).map(|chunk| share(blocks, count, chunk)) {
                chunks.push(Chunk {
                    band,
                    band_start,
                    blocks: band_start + own.start..band_start + own.end,
                });
            }
        }
        let lowest = padded.chunks(lanes).filter_map(|block| block.iter().flatten().next_back());
        let reach = |&node| match trims {
            true => reach(truncation, node, vectors.precision),
            false => truncation + 1,
        };
        let reaches = lowest.map(reach).collect();
        // Blocks are evaluated in pairs.
        padded.resize(padded.len() + lanes, None);
        Self { nodes, padded, block_starts, sizes, chunks, reaches, truncation }
    }

    /// Lets each block reach so many `more` wavenumbers.
    pub(super) fn widen(&mut self, more: usize) {
        self.reaches.iter_mut().for_each(|reach| *reach = (*reach + more).min(self.truncation + 1));
    }

    /// Where the latitudes of a block stand in `nodes`.
    pub fn block(&self, block: usize) -> Range<usize> {
        self.block_starts[block]..*self.block_starts.get(block + 1).unwrap_or(&self.nodes.len())
    }

    pub fn blocks(&self) -> usize {
        self.reaches.len()
    }

    /// The first block that wavenumber `m` reaches.
    #[inline]
    pub fn first_block(&self, m: usize) -> usize {
        self.reaches.partition_point(|&reach| reach <= m)
    }

    /// Each chunk with those of its blocks that wavenumber `m` reaches.
    #[inline]
    pub fn reached(&self, m: usize) -> impl Iterator<Item = (&Chunk, Range<usize>)> {
        let first = self.first_block(m);
        self.chunks.iter().map(move |chunk| {
            (chunk, first.clamp(chunk.blocks.start, chunk.blocks.end)..chunk.blocks.end)
        })
    }
}
