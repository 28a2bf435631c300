//! The Legendre transform with no table: the functions are made in registers while they are summed.
//!
//! Large tables do not fit the caches, and then memory sets the pace. The recurrence here is
//! Ishioka's (2018), which takes two degrees in one step of two multiply-adds. With x the sine of
//! latitude, P(k) the function of degree m + k and e(k) its [`epsilon`](super::epsilon), let
//! P(2l + 1) = x s(l) p(l). Then, for well-chosen scales s,
//!
//! ```text
//! p(l + 1) = (a(l) x^2 + b(l)) p(l) + p(l - 1)
//! P(2l)    = e(2l + 1) s(l) p(l) + e(2l) s(l - 1) p(l - 1)
//! ```
//!
//! so the one sequence p serves both parities. The first field of a batch makes p as it goes, and
//! leaves it in cache for the others. A *tile* is a few vectors of neighbouring latitudes. Its sums
//! start from stored values, at the step where the first of them stops being negligible.
//!
//! The recurrence is unstable in single precision, so it always runs in double. Panels and cells of
//! single precision are converted on their way in and out.
//!
//! The tiles are cut from all of the rank's latitudes, without the padding between bands. A rank
//! that has every latitude therefore gets the same bits however they are dealt to the process rows.
// Loops over a constant range are unrolled into registers, and read best with indices.
#![allow(clippy::needless_range_loop)]

mod analysis;
mod cells;
mod seeds;
mod synthesis;

use std::ops::Range;

use commlayer::Buffer;

use self::seeds::Placed;
use super::bands::Bands;
use super::functions::negligible;
use crate::Result;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_PACKED_LANES, Precision, Vector, Vectors};

/// Tiles start, and end, at multiples of this many steps.
const STRIDE: usize = 4;

/// What a kernel does about p.
type Role = u8;
/// It makes p for itself alone.
const ALONE: Role = 0;
/// It makes p, and stores it for the other fields.
const FIRST: Role = 1;
/// It reads what the first field has stored.
const LATER: Role = 2;

/// The vectors in a tile: as many as the registers hold, of which AVX-512 has twice as many.
const fn tile_vectors(lanes: usize) -> usize {
    if lanes == 8 { 4 } else { 2 }
}

/// The recurrences of some wavenumbers at some latitudes.
pub(super) struct Recurrences {
    /// Those of the panels and the cells.
    vectors: Vectors,
    /// By latitude, with zeros up to a whole tile and a block more: x, and the variable of the
    /// recurrence. That is x^2, or x^2 - 1 in the polar tiles, where it is more exact.
    sines: Buffer<f64>,
    squares: Buffer<f64>,
    tiles: usize,
    polar_tiles: usize,
    /// For each block of cells: its first latitude in those lists.
    block_starts: Vec<usize>,
    /// For each block: its band, and its number there.
    block_places: Vec<(usize, usize)>,
    /// Whether each block is one vector of a tile. Padding between bands shifts them apart, and
    /// a block in single precision is two vectors.
    is_aligned: bool,
    /// The numbers of all wavenumbers, one after the other.
    values: Buffer<f64>,
    waves: Vec<Placed>,
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct RecurrenceScratch {
    /// For each field: the real and the imaginary parts that go with p, by degree index.
    terms: Scratch,
    /// For each field: `[even real, even imaginary, odd real, odd imaginary][latitude]`.
    cells: Scratch,
    p: Scratch,
    /// A panel of single precision, in double.
    panel: Scratch,
}

/// The numbers of one wavenumber.
#[derive(Clone, Copy)]
struct Wave<'a> {
    series: Series,
    /// For each step: a, b for x^2 as the variable, and b for x^2 - 1.
    steps: &'a [[f64; 3]],
    /// By degree index k: the weight of p(k / 2) in P(k), and in P(k + 2) if k is even. Both are 0
    /// for degrees beyond the series. `next` has a vector of zeros in front.
    own: &'a [f64],
    next: &'a [f64],
    /// The tiles before this one are negligible throughout.
    first_tile: usize,
    /// For each of the others: its first step. They descend.
    starts: &'a [usize],
    /// For each of them: p at that step, and at the step before.
    seeds: &'a [f64],
}

impl Recurrences {
    pub fn new(vectors: Vectors, series: &[Series], bands: &Bands) -> Result<Self> {
        let Vectors { cpu, precision } = vectors;
        let series: Vec<_> = series.iter().map(|one| one.with(Vectors::of::<f64>(cpu))).collect();
        let (nodes, width) = (&bands.nodes, tile_vectors(cpu.lanes()) * cpu.lanes());
        let tiles = nodes.len().div_ceil(width);
        let polar_tiles = nodes.chunks(width).take_while(|tile| tile[0].sine.powi(2) > 0.5).count();
        let list = |value: &dyn Fn(usize) -> f64| -> Result<_> {
            let mut list = Buffer::new(tiles * width + MAX_PACKED_LANES)?;
            (0..nodes.len()).for_each(|index| list[index] = value(index));
            Ok(list)
        };
        let squares = list(&|index| match index < polar_tiles * width {
            true => -nodes[index].cosine_square,
            false => nodes[index].sine * nodes[index].sine,
        })?;
        // It is above the tables' limit, so a latitude that counts is within the reach of its block.
        let significant = 10.0 * negligible(precision);
        let (values, waves) =
            seeds::set_up(cpu, &series, nodes, &squares, polar_tiles, significant)?;
        let sizes = bands.sizes.iter().enumerate();
        Ok(Self {
            vectors,
            sines: list(&|index| nodes[index].sine)?,
            squares,
            tiles,
            polar_tiles,
            block_starts: bands.block_starts.clone(),
            block_places: sizes
                .flat_map(|(band, &blocks)| (0..blocks).map(move |block| (band, block)))
                .collect(),
            is_aligned: precision == Precision::F64
                && bands.block_starts.iter().all(|start| start % cpu.lanes() == 0),
            values,
            waves,
        })
    }

    /// The numbers of the `index`-th wavenumber. It queues those of the next for prefetching.
    fn wave(&self, index: usize, prefetcher: &mut Prefetcher) -> Wave<'_> {
        if let Some(Placed { values: Range { start, end }, .. }) = self.waves.get(index + 1) {
            prefetcher.add(self.values[*start..].as_ptr(), end - start);
        }
        self.waves[index].view(&self.values, self.tiles)
    }

    /// The values from one part of [`RecurrenceScratch::cells`] to the next. The last block of a
    /// band may reach beyond the last tile.
    fn pitch(&self) -> usize {
        self.sines.len()
    }
}

/// p of the step after next.
#[inline(always)]
fn advance<V: Vector>(square: V, [a, b]: [V; 2], p: V, before: V) -> V {
    square.mul_add(a, b).mul_add(p, before)
}
