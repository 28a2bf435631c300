//! The serial Legendre transform of one zonal wavenumber, for many fields.
//!
//! A *block* is as many northern latitudes as a vector has lanes, with their mirror images.
//! A *cell* is one field's Fourier coefficient in one block, as four vectors: the real and the
//! imaginary part of what is even about the equator, and of what is odd.
//!
//! At a low degree it is a matrix product with a `table`, which `synthesis` and `analysis` compute.
//! At a high degree the `recurrence` in registers is faster. Either way, a result does not depend
//! on which fields travel with it.

mod analysis;
mod bands;
mod functions;
mod recurrence;
mod synthesis;
mod table;
mod tiling;

pub(crate) use self::bands::Bands;
pub(crate) use self::functions::{epsilon, legendre_functions};
use self::recurrence::{RecurrenceScratch, Recurrences};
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

/// Where one wavenumber's cells go. Their vectors are: even real, even imaginary, odd real, odd
/// imaginary.
pub(crate) struct CellsOut<'a, 'b> {
    /// Whole blocks, of `width` cells each.
    pub pieces: &'a mut [&'b mut [f64]],
    pub width: usize,
    /// Each field's place in a block.
    pub places: &'a [usize],
}

/// One wavenumber's cells, to analyse. A cell has the real parts and then the imaginary parts, each
/// as the `Vector::interleave` of what is even and what is odd.
#[derive(Clone, Copy)]
pub(crate) struct CellsIn<'a> {
    /// For each chunk, the blocks that the wavenumber reaches, with a cell for each field.
    pub chunks: &'a [&'a [f64]],
    /// The chunks that will be read after these.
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
        bands: Bands,
        tables: TableUse,
    ) -> Result<Self> {
        let method = match tables {
            TableUse::Stored => Method::Tables(Tables::stored(vectors, &series, &bands)?),
            TableUse::Remade => Method::Tables(Tables::Remade),
            TableUse::None => {
                Method::Recurrences(Box::new(Recurrences::new(vectors, &series, &bands)?))
            }
        };
        Ok(Self { vectors, series, bands, method })
    }

    /// Sums the series in `panel` at every latitude that the wavenumber reaches.
    pub fn synthesize(
        &self,
        wave: usize,
        panel: &[f64],
        out: CellsOut<'_, '_>,
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        let (vectors, series) = (self.vectors, self.series[wave]);
        let first_block = self.bands.first_block(series.m);
        match &self.method {
            Method::Tables(tables) => {
                let table = tables.get(self, wave, Direction::Synthesis, &mut workspace.table);
                synthesis::synthesize(vectors, series, table, panel, out, first_block, prefetcher);
            }
            Method::Recurrences(all) => {
                all.synthesize(
                    wave,
                    panel,
                    out,
                    first_block,
                    &mut workspace.recurrence,
                    prefetcher,
                );
            }
        }
    }

    /// Sums one wavenumber over the latitudes, overwriting all of `panel`. It is the transpose of
    /// [`Self::synthesize`]: the cells bring the weights of the quadrature with them.
    pub fn analyze(
        &self,
        wave: usize,
        input: CellsIn<'_>,
        panel: &mut [f64],
        workspace: &mut Workspace,
        prefetcher: &mut Prefetcher,
    ) {
        match &self.method {
            Method::Tables(tables) => {
                let table = tables.get(self, wave, Direction::Analysis, &mut workspace.table);
                analysis::analyze(self.vectors, self.series[wave], table, input, panel, prefetcher);
            }
            Method::Recurrences(all) => {
                all.analyze(wave, input, panel, &mut workspace.recurrence, prefetcher);
            }
        }
    }
}
