//! The latitudes that a rank's Legendre transforms cover.

use std::ops::Range;

use commlayer::share;

use super::functions::reach;
use crate::gauss::{GaussianGrid, Node};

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
pub(crate) struct Latitudes {
    /// NaN for padding.
    pub(super) sines: Vec<f64>,
    /// 0 for padding.
    pub(super) weights: Vec<f64>,
    /// The latitudes again, more exactly and without padding. Their weights are scaled as above.
    pub(super) nodes: Vec<Node>,
    /// For each block: its first latitude in `nodes`.
    pub(super) block_starts: Vec<usize>,
    /// The blocks in each band.
    pub bands: Vec<usize>,
    pub chunks: Vec<Chunk>,
    /// For each block: the cells from this wavenumber on are neither written nor read.
    pub reaches: Vec<usize>,
}

impl Latitudes {
    /// If it `trims`, the negligible wavenumbers near the poles are left out.
    pub fn new(
        grid: &GaussianGrid,
        truncation: usize,
        pairs: &[Range<usize>],
        lanes: usize,
        trims: bool,
    ) -> Self {
        let (mut sines, mut weights, mut bands, mut chunks) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut nodes, mut block_starts) = (Vec::new(), Vec::new());
        for (band, pairs) in pairs.iter().enumerate() {
            let (band_start, blocks) = (sines.len() / lanes, pairs.len().div_ceil(lanes));
            block_starts.extend((0..blocks).map(|block| nodes.len() + block * lanes));
            for pair in pairs.clone() {
                // The weights undo the FFT's factor of `nlon` and the doubling in the cells. The
                // equator is its own mirror image, so it would count twice more.
                let copies = if 2 * pair + 1 == grid.nlat() { 4 } else { 2 };
                sines.push(grid.sines()[pair]);
                weights.push(grid.weights()[pair] / (copies * grid.nlon()) as f64);
                let node = grid.node(pair);
                nodes.push(Node { weight: node.weight / (copies * grid.nlon()) as f64, ..node });
            }
            sines.resize((band_start + blocks) * lanes, f64::NAN);
            weights.resize(sines.len(), 0.0);
            bands.push(blocks);
            let count = blocks.div_ceil(CHUNK / lanes);
            for own in (0..count).map(|chunk| share(blocks, count, chunk)) {
                chunks.push(Chunk {
                    band,
                    band_start,
                    blocks: band_start + own.start..band_start + own.end,
                });
            }
        }
        let lowest = sines.chunks(lanes).map(|block| block.iter().copied().fold(1.0, f64::min));
        let reaches = lowest
            .map(|sine| if trims { reach(truncation, sine) } else { truncation + 1 })
            .collect();
        // Blocks are evaluated in pairs.
        sines.resize(sines.len() + lanes, f64::NAN);
        Self { sines, weights, nodes, block_starts, bands, chunks, reaches }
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
