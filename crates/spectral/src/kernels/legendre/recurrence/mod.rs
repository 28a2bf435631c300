//! The Legendre transform with no table: the functions are made while they are summed.
//!
//! Large tables do not fit the caches, and then memory sets the pace. The recurrence here is
//! Ishioka's (2018), which takes two degrees in one step of two multiply-adds. With x the sine of
//! latitude, P(k) the function of order m and degree m + k, and e(k) its
//! [`epsilon`](super::epsilon), let P(2l + 1) = x s(l) p(l). Then, for well-chosen scales s,
//!
//! ```text
//! p(l + 1) = (a(l) x^2 + b(l)) p(l) + p(l - 1)
//! P(2l)    = e(2l + 1) s(l) p(l) + e(2l) s(l - 1) p(l - 1)
//! ```
//!
//! so the one *sequence* p serves both parities. It also serves the wavenumbers m - 1 and m + 1, as
//! [`weights`] explains. The wavenumbers that share a sequence are a *family*, and a *column* is one
//! field of one of them. A *tile* is two vectors of neighbouring latitudes. Its sequence starts from
//! stored values, at the step where the first of them stops being negligible.
//!
//! The recurrence is unstable in single precision, so it always runs in double. Panels and cells of
//! single precision are converted on their way in and out.
//!
//! The tiles are cut from all of the rank's latitudes, without the padding between bands. A
//! wavenumber uses the same sequence whether or not the rank has the rest of its family. A rank that
//! has every latitude therefore gets the same bits on any process grid.
// Loops over a constant range are unrolled into registers, and read best with indices.
#![allow(clippy::needless_range_loop)]

mod analysis;
mod cells;
mod seeds;
mod sink;
mod synthesis;
mod weights;

use std::ops::Range;

use commlayer::Buffer;

use self::seeds::{Factors, Placed, Seeder};
use self::sink::Column;
pub(super) use self::weights::{EXTRA_REACH, are_family};
use self::weights::{Member, order_of};
use super::bands::Bands;
use super::functions::negligible;
use crate::Result;
use crate::geometry::Node;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{MAX_PACKED_LANES, Precision, Vector, Vectors};

/// Tiles start at multiples of this many steps, and sequences are padded to such a multiple.
const STRIDE: usize = 4;
/// The vectors in a tile.
const TILE: usize = 2;

/// The recurrences of some wavenumbers at some latitudes.
pub(super) struct Recurrences {
    /// Those of the panels and the cells.
    vectors: Vectors,
    /// By latitude, with zeros up to a whole tile and a block more: the variable of the recurrence.
    /// That is x^2, or x^2 - 1 in the polar tiles, where it is more exact.
    squares: Buffer<f64>,
    /// Lists of the same kind, with the factors of the even and of the odd sums: 1 and x for the
    /// order of a sequence, and those over cos(lat) for its neighbours.
    factors: [[Buffer<f64>; 2]; 2],
    /// The same, with the two factors of each latitude side by side.
    factor_pairs: [Vec<[f64; 2]>; 2],
    tiles: usize,
    polar_tiles: usize,
    /// For each block: its band, and its number there.
    block_places: Vec<(usize, usize)>,
    /// Whether each block is one vector of a tile. Padding between bands shifts them apart, and
    /// a block in single precision is two vectors.
    is_aligned: bool,
    /// The numbers of all sequences and members, in the order in which they are used.
    values: Buffer<f64>,
    sequences: Vec<Placed>,
    /// One for each wavenumber.
    members: Vec<Member>,
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct RecurrenceScratch {
    /// For each column: the real and the imaginary terms that go with p.
    terms: Scratch,
    /// Each column's cells, as lists by latitude.
    cells: Scratch,
    p: Scratch,
    /// A panel of single precision, in double.
    panel: Scratch,
    columns: Vec<Column>,
}

/// The numbers of one sequence.
#[derive(Clone, Copy)]
struct Sequence<'a> {
    /// For each step: a, b for x^2 as the variable, and b for x^2 - 1.
    steps: &'a [[f64; 3]],
    /// The steps that are not padding.
    used: usize,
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
        let (nodes, width) = (&bands.nodes, TILE * cpu.lanes());
        let tiles = nodes.len().div_ceil(width);
        let polar_tiles = nodes.chunks(width).take_while(|tile| tile[0].sine.powi(2) > 0.5).count();
        let list = |value: &dyn Fn(usize, Node) -> f64| -> Result<_> {
            let mut list = Buffer::new(tiles * width + MAX_PACKED_LANES)?;
            nodes.iter().enumerate().for_each(|(index, &node)| list[index] = value(index, node));
            Ok(list)
        };
        let squares = list(&|index, node| match index < polar_tiles * width {
            true => -node.cosine_square,
            false => node.sine * node.sine,
        })?;
        // This is above the tables' limit. With `EXTRA_REACH`, a latitude that counts is therefore within
        // the reach of its block for the whole family, however the blocks are cut.
        let significant = 10.0 * negligible(precision);
        let seeder = Seeder { cpu, nodes, squares: &squares, polar_tiles, significant };

        let families = || series.chunk_by(are_family);
        let room = |family: &[Series]| {
            let steps = Factors::steps_of(family[0]);
            seeder.most_values(steps) + family.len() * Member::values(steps)
        };
        let (mut values, mut end) = (Buffer::new(families().map(room).sum())?, 0);
        let (mut sequences, mut members) = (Vec::new(), Vec::new());
        for family in families() {
            let factors = Factors::new(family[0]);
            let placed = seeder.place(&factors, &mut values, &mut end);
            for one in family.iter().map(|one| one.with(Vectors::of::<f64>(cpu))) {
                members.push(Member::place(one, sequences.len(), &factors, &mut values, &mut end));
            }
            sequences.push(placed);
        }
        let factors = [
            [list(&|_, _| 1.0)?, list(&|_, node| node.sine)?],
            [
                list(&|_, node| 1.0 / node.wind_factor())?,
                list(&|_, node| node.sine / node.wind_factor())?,
            ],
        ];
        let pairs = |[even, odd]: &[Buffer<f64>; 2]| {
            even.iter().zip(odd.iter()).map(|(&even, &odd)| [even, odd]).collect()
        };
        let sizes = bands.sizes.iter().enumerate();
        Ok(Self {
            vectors,
            factor_pairs: factors.each_ref().map(pairs),
            factors,
            squares,
            tiles,
            polar_tiles,
            block_places: sizes
                .flat_map(|(band, &blocks)| (0..blocks).map(move |block| (band, block)))
                .collect(),
            is_aligned: precision == Precision::F64
                && bands.block_starts.iter().all(|start| start % cpu.lanes() == 0),
            values,
            sequences,
            members,
        })
    }

    /// The sequence and the members of some `waves` of one family. It queues the numbers of the next
    /// family for prefetching.
    #[inline]
    fn family(
        &self,
        waves: Range<usize>,
        prefetcher: &mut Prefetcher,
    ) -> (Sequence<'_>, &[Member]) {
        let index = self.members[waves.start].sequence;
        if let Some(next) = self.sequences.get(index + 1) {
            let own = next.values.start - self.sequences[index].values.start;
            prefetcher.add(self.values[next.values.start..].as_ptr(), own);
        }
        (self.sequences[index].view(&self.values, self.tiles), &self.members[waves])
    }

    /// The latitudes in a list of [`RecurrenceScratch::cells`]. The last block of a band may reach
    /// beyond the last tile.
    #[inline]
    fn pitch(&self) -> usize {
        self.squares.len()
    }
}

/// p of the step after next.
#[inline(always)]
fn advance<V: Vector>(square: V, [a, b]: [V; 2], p: V, before: V) -> V {
    square.mul_add(a, b).mul_add(p, before)
}

/// The vectors of the tile that `values` start with.
#[inline(always)]
fn load_tile<V: Vector>(values: &[f64]) -> [V; TILE] {
    [V::load(values), V::load(&values[V::LANES..])]
}
