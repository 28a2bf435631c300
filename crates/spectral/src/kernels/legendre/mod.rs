//! The serial Legendre transform, for many fields.
//!
//! A *block* is as many northern latitudes as a vector has lanes, with their mirror images.
//! A *cell* is one field's Fourier coefficient in one block, as four vectors: the real and the
//! imaginary part of what is even about the equator, and of what is odd.
//!
//! At a low degree it is a matrix product with a `table`, which `synthesis` and `analysis` compute.
//! At a high degree the `recurrence` in registers is faster. Either way, a result does not depend
//! on which fields travel with it. A call takes one *family* of wavenumbers: a single one with
//! tables, and up to three neighbours with the recurrence.

mod analysis;
mod bands;
mod functions;
mod recurrence;
mod synthesis;
mod table;
mod tiling;

use std::ops::Range;

pub(crate) use self::bands::Bands;
pub(crate) use self::functions::{epsilon, legendre_functions};
use self::recurrence::{EXTRA_REACH, RecurrenceScratch, Recurrences, are_family};
use self::table::{TableScratch, Tables};
use super::prefetch::Prefetcher;
use super::series::Series;
use crate::Result;
use crate::kernels::simd::Vectors;

/// The vectors in a cell.
pub(crate) const CELL: usize = 4;

/// Which way a transform goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// From coefficients to the grid.
    Synthesis,
    /// From the grid to coefficients.
    Analysis,
}

/// Where the values of the Legendre functions come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableUse {
    /// Tables that are made once.
    Stored,
    /// The same tables, made anew for each wavenumber of each batch.
    Remade,
    /// No tables, but the recurrence in registers. It rounds differently.
    None,
}

/// Where a family's cells go. Their vectors are: even real, even imaginary, odd real, odd
/// imaginary.
pub(crate) struct CellsOut<'a, 'b> {
    /// For each wavenumber and band: whole blocks, of `width` cells each.
    pub pieces: &'a mut [&'b mut [f64]],
    pub width: usize,
    /// Each field's place in a block.
    pub places: &'a [usize],
    /// Whether they are far enough from this core that prefetching them pays.
    pub are_far: bool,
    /// Whether they would leave the caches before they are read. The tables' kernel, which is short of
    /// bandwidth, then writes past the caches.
    pub are_large: bool,
}

/// A family's cells, to analyse. A cell has the real parts and then the imaginary parts, each
/// as the `Vector::interleave` of what is even and what is odd.
#[derive(Clone, Copy)]
pub(crate) struct CellsIn<'a> {
    /// For each wavenumber and chunk: the blocks that it reaches, with a cell for each field.
    pub chunks: &'a [&'a [f64]],
    /// Those of the family that will be read next, if there is one.
    pub following: &'a [&'a [f64]],
}

/// One thread's working memory.
#[derive(Default)]
pub(crate) struct Workspace {
    table: TableScratch,
    recurrence: RecurrenceScratch,
}

enum Method {
    Tables(Tables),
    Recurrences(Box<Recurrences>),
}

/// The transforms of some wavenumbers at some latitudes.
pub(crate) struct Legendre {
    vectors: Vectors,
    /// The wavenumbers. A `wave` is an index into them.
    pub series: Vec<Series>,
    pub bands: Bands,
    method: Method,
}

impl Legendre {
    pub fn new(
        vectors: Vectors,
        series: Vec<Series>,
        mut bands: Bands,
        tables: TableUse,
    ) -> Result<Self> {
        let method = match tables {
            TableUse::Stored => Method::Tables(Tables::stored(vectors, &series, &bands)?),
            TableUse::Remade => Method::Tables(Tables::Remade),
            TableUse::None => {
                bands.widen(EXTRA_REACH);
                Method::Recurrences(Box::new(Recurrences::new(vectors, &series, &bands)?))
            }
        };
        Ok(Self { vectors, series, bands, method })
    }

    /// Cuts `waves` into families.
    pub fn families(&self, waves: Range<usize>) -> impl Iterator<Item = Range<usize>> + Send {
        let (shares, mut end) = (matches!(self.method, Method::Recurrences(_)), waves.start);
        let runs = self.series[waves].chunk_by(move |a, b| shares && are_family(a, b));
        runs.map(move |run| {
            end += run.len();
            end - run.len()..end
        })
    }

    /// Sums the series of a `family` at every latitude that they reach. Its `panels` follow one another.
    pub fn synthesize(
        &self,
        family: Range<usize>,
        panels: &[f64],
        out: CellsOut<'_, '_>,
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let (vectors, bands, wave) = (self.vectors, &self.bands, family.start);
        match &self.method {
            Method::Tables(tables) => {
                let table = tables.get(self, wave, Direction::Synthesis, &mut workspace.table);
                let (series, first) = (self.series[wave], bands.first_block(self.series[wave].m));
                synthesis::synthesize(vectors, series, table, panels, out, first, prefetcher);
            }
            Method::Recurrences(all) => {
                all.synthesize(family, panels, out, bands, &mut workspace.recurrence, prefetcher);
            }
        }
    }

    /// Sums this many `fields` of a `family` over the latitudes, overwriting all of its `panels`. It is
    /// the transpose of [`Self::synthesize`]: the cells bring the weights of the quadrature with them.
    pub fn analyze(
        &self,
        (family, fields): (Range<usize>, usize),
        input: CellsIn<'_>,
        panels: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let (vectors, wave) = (self.vectors, family.start);
        match &self.method {
            Method::Tables(tables) => {
                let table = tables.get(self, wave, Direction::Analysis, &mut workspace.table);
                analysis::analyze(vectors, self.series[wave], table, input, panels, prefetcher);
            }
            Method::Recurrences(all) => {
                let scratch = &mut workspace.recurrence;
                all.analyze((family, fields), input, panels, &self.bands, scratch, prefetcher);
            }
        }
    }
}
