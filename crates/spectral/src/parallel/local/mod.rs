//! What one rank computes by itself: its tables and its FFT, and the threads that apply them.

mod fourier;
mod legendre;
mod scales;

use std::ops::Range;

use commlayer::{Comm, Profiler, Shape, Span, Threads, share};

pub(super) use self::fourier::timed;
use self::scales::Scales;
use super::budgets::Budgets;
use super::decomposition::Decomposition;
use super::job::Batch;
use crate::kernels::fourier::{self as rows, LaneRows, LineRows, Row, Rows};
use crate::kernels::legendre::{Bands, CELL, Direction, Legendre, TableUse, Workspace};
use crate::kernels::meridian::Meridian;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::Vectors;
use crate::{Result, Rings};

/// All that the serial stages of one rank read.
pub(crate) struct LocalKernels {
    pub vectors: Vectors,
    pub budgets: Budgets,
    pub parts: Decomposition,
    /// This rank's place on the process grid.
    pub x: usize,
    pub y: usize,
    /// The number of blocks of latitudes of each process row.
    pub blocks: Vec<usize>,
    /// The wavenumbers of this process column, by the rank that holds their coefficients.
    pub groups: Vec<Vec<usize>>,
    /// With a transpose, for this rank's group at all latitudes; else for all groups at its own.
    pub legendre: Legendre,
    /// Where each wavenumber of `legendre` starts in a message of one field, and where all end.
    offsets: Vec<usize>,
    /// What takes the place of the weights on evenly spaced latitudes.
    meridian: Option<Meridian>,
    pub fft: Box<dyn Rows>,
    /// The width of the widest whole row.
    pub widest: usize,
    /// The order of this rank's part of a row: 0, 1, 2 and so on, or nothing in the order of `lines`.
    in_order: Vec<usize>,
    scales: Scales,
}

impl LocalKernels {
    pub fn new(
        (vectors, budgets): (Vectors, Budgets),
        parts: Decomposition,
        (x, y): (usize, usize),
        rings: &Rings,
        tables: TableUse,
    ) -> Result<Self> {
        let (groups, Shape { px, py }) = (parts.groups(x), parts.shape);
        let truncation = parts.problem.truncation();
        let (wavenumbers, rows) = match parts.transposes_column() {
            true => (groups[y].clone(), 0..py),
            false => (groups.concat(), y..y + 1),
        };
        let series: Vec<_> =
            wavenumbers.iter().map(|&m| Series::new(truncation, m, vectors)).collect();
        let mut offsets = vec![0];
        for (index, series) in series.iter().enumerate() {
            offsets.push(offsets[index] + series.packed_size());
        }
        let pairs: Vec<_> = (0..py).map(|y| parts.pairs(y)).collect();
        let blocks: Vec<_> =
            pairs.iter().map(|pairs| pairs.len().div_ceil(vectors.lanes())).collect();
        let meridian =
            rings.even_latitudes().map(|kind| Meridian::new(vectors, kind, rings.nlat()));
        // The parallel Fourier transforms move all wavenumbers, also the negligible ones, and the
        // meridian mixes all latitudes.
        let trims = px == 1 && meridian.is_none();
        let bands = Bands::new(rings.nodes(), truncation, &pairs[rows], vectors, trims);
        let fft: Box<dyn Rows> = match parts.problem.is_full_gaussian() {
            true => Box::new(LaneRows::new(vectors, rings.nlon(), truncation)),
            false => Box::new(LineRows::new(vectors, rings, parts.pairs(y), truncation)),
        };
        Ok(Self {
            vectors,
            budgets,
            x,
            y,
            groups,
            legendre: Legendre::new(vectors, series, bands, tables)?,
            offsets,
            meridian,
            widest: (0..blocks[y]).map(|block| fft.width(block, 0, 1)).max().unwrap_or(0),
            in_order: (0..share(fft.order()[0].len(), px, x).len()).collect(),
            scales: Scales::new(vectors, rings, parts.pairs(y)),
            fft,
            blocks,
            parts,
        })
    }

    /// The words in a cell.
    pub fn cell(&self) -> usize {
        CELL * self.vectors.cpu.lanes()
    }

    /// The words in each unit of a row's width.
    pub fn point(&self) -> usize {
        2 * self.vectors.cpu.lanes()
    }

    /// The words in process column `x`'s part of a row.
    pub fn part_len(&self, block: usize, x: usize) -> usize {
        self.fft.width(block, x, self.parts.shape.px) * self.point()
    }

    pub fn own_blocks(&self) -> usize {
        self.blocks[self.y]
    }

    /// For each of this rank's blocks: the first wavenumber that is negligible there.
    pub fn own_reaches(&self) -> &[usize] {
        let before = if self.parts.transposes_column() { &self.blocks[..self.y] } else { &[] };
        &self.legendre.bands.reaches[before.iter().sum()..][..self.own_blocks()]
    }

    /// The `index`-th row of a batch, whose rows are listed as `[block][level][field]`.
    pub fn row(&self, batch: &Batch<'_>, direction: Direction, index: usize) -> Row<'_> {
        let fields = batch.vector_fields[direction as usize].len();
        self.row_of(batch, direction, index / (fields * batch.levels.len()), index % fields)
    }

    fn row_of(
        &self,
        batch: &Batch<'_>,
        direction: Direction,
        block: usize,
        field: usize,
    ) -> Row<'_> {
        let is_vector = batch.vector_fields[direction as usize][field];
        let all = self.scales.get(direction, batch.is_adjoint, is_vector);
        Row { block, is_vector, scale: &all[block * self.vectors.cpu.lanes()..] }
    }

    /// All wavenumbers of the Legendre stage, by their index.
    pub fn waves(&self) -> Range<usize> {
        0..self.legendre.series.len()
    }

    /// The length of a message with `fields` series of each of `waves`.
    pub fn packed_len(&self, waves: Range<usize>, fields: usize) -> usize {
        (self.offsets[waves.end] - self.offsets[waves.start]) * fields
    }

    /// The length of the cells of `rows` rows. Each wavenumber may get a spare cell, because strides
    /// of a large power of two would crowd a few sets of the caches.
    pub fn cells_len(&self, waves: usize, rows: usize) -> usize {
        waves * (rows + usize::from(rows >= 32 && rows.is_multiple_of(2))) * self.cell()
    }

    /// For each group of wavenumbers: the length of its cells of `fields` fields at this rank's
    /// latitudes.
    pub fn piece_lens(&self, fields: usize) -> Vec<usize> {
        let len = |group: &Vec<usize>| self.cells_len(group.len(), self.own_blocks() * fields);
        self.groups.iter().map(len).collect()
    }
}

/// One thread's working memory.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct ThreadScratch {
    pub legendre: Workspace,
    pub fourier: rows::Workspace,
    pub meridian: Scratch,
    pub prefetcher: Prefetcher,
    pub panel: Scratch,
    pub kept: Scratch,
    pub rows: Scratch,
    /// For the job's own use.
    pub job: Scratch,
    /// The time in [`Job::on_grid`](super::Job::on_grid), if it is being measured.
    pub grid_seconds: Option<f64>,
}

/// A rank's threads, with the kernels that they apply.
pub(crate) struct Workers<'a> {
    pub local: &'a LocalKernels,
    pub threads: &'a Threads,
    pub scratch: &'a mut [ThreadScratch],
    /// `None` away from the rank's own thread.
    pub profiler: Option<&'a Profiler>,
}

impl<'a> Workers<'a> {
    pub fn new(comm: &'a Comm, local: &'a LocalKernels, scratch: &'a mut [ThreadScratch]) -> Self {
        Self { local, threads: comm.threads(), scratch, profiler: Some(comm.profiler()) }
    }

    pub fn span(&self, phase: &'static str) -> Option<Span> {
        self.profiler.map(|profiler| profiler.span(phase))
    }

    /// Calls `work` with each item and its number, charging the time to `phase`.
    pub fn each<I: Iterator<Item: Send> + Send>(
        &mut self,
        phase: &'static str,
        items: I,
        work: impl Fn(&mut ThreadScratch, usize, I::Item) + Sync,
    ) {
        let _span = self.span(phase);
        let work = |scratch: &mut ThreadScratch, (index, item)| work(scratch, index, item);
        self.threads.for_each_with(self.scratch, items.enumerate(), work);
    }
}

/// Is lent the buffers that a stage has filled.
pub(crate) type Reader<'a> = &'a mut dyn FnMut(&mut Workers<'_>, &[&[f64]]) -> Result<()>;
/// Is lent the buffers that a stage will read, and fills them.
pub(crate) type Writer<'a> = &'a mut dyn FnMut(&mut Workers<'_>, Vec<&mut [f64]>);

/// Cuts each piece into `count` equal parts, and lists them as `[part][piece]`.
pub(super) fn split_evenly(mut pieces: Vec<&mut [f64]>, count: usize) -> Vec<&mut [f64]> {
    let sizes: Vec<_> = pieces.iter().map(|piece| piece.len() / count.max(1)).collect();
    let mut parts = Vec::with_capacity(count * pieces.len());
    for _ in 0..count {
        parts.extend(pieces.iter_mut().zip(&sizes).map(|(piece, &size)| take_front(piece, size)));
    }
    parts
}

/// Takes the first `len` values off `rest`.
#[inline]
pub(crate) fn take_front<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let first;
    (first, *rest) = std::mem::take(rest).split_at_mut(len);
    first
}
