//! What one rank computes by itself: its tables and its FFT, and the threads that apply them.

mod fourier;
mod legendre;

use std::ops::Range;

use commlayer::{Comm, Profiler, Span, Threads};

pub(crate) use self::fourier::CACHE_BYTES;
pub(super) use self::fourier::timed;
use super::Decomposition;
use crate::kernels::fourier::Fft;
use crate::kernels::legendre::{CELL, Latitudes, Legendre, TableUse, Workspace};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES};
use crate::{GaussianGrid, Result};

/// All that the serial stages of one rank read.
pub(crate) struct LocalKernels {
    pub cpu: Cpu,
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
    /// Of whole rows, or of this rank's longitudes for `dfft`.
    pub fft: Fft,
    /// 0, 1, 2 and so on, for each of this rank's longitudes.
    pub in_order: Vec<usize>,
    /// 1 / cos(lat) for this rank's northern latitudes, with zeros up to a whole block.
    secants: Vec<f64>,
}

impl LocalKernels {
    pub fn new(
        cpu: Cpu,
        parts: Decomposition,
        (x, y): (usize, usize),
        grid: &GaussianGrid,
        tables: TableUse,
    ) -> Result<Self> {
        let (lanes, groups, py) = (cpu.lanes(), parts.groups(x), parts.shape.py);
        let truncation = parts.problem.truncation();
        let (wavenumbers, rows) = match parts.transposes_column() {
            true => (groups[y].clone(), 0..py),
            false => (groups.concat(), y..y + 1),
        };
        let series: Vec<_> =
            wavenumbers.iter().map(|&m| Series::new(truncation, m, lanes)).collect();
        let mut offsets = vec![0];
        for (index, series) in series.iter().enumerate() {
            offsets.push(offsets[index] + series.packed_size());
        }
        let pairs: Vec<_> = (0..py).map(|y| parts.pairs(y)).collect();
        let mut secants: Vec<_> =
            grid.cosines()[parts.pairs(y)].iter().map(|c| c.recip()).collect();
        secants.resize(secants.len().next_multiple_of(lanes), 0.0);
        // The parallel Fourier transforms move all wavenumbers, also the negligible ones.
        let latitudes = Latitudes::new(grid, truncation, &pairs[rows], lanes, parts.fft.is_none());
        let (nlon, width) = (grid.nlon(), parts.longitudes(x).len());
        Ok(Self {
            cpu,
            parts,
            x,
            y,
            blocks: pairs.iter().map(|pairs| pairs.len().div_ceil(lanes)).collect(),
            groups,
            legendre: Legendre::new(cpu, series, latitudes, tables)?,
            offsets,
            fft: Fft::new(
                cpu,
                parts.fft.map_or(nlon, |fft| fft.local_length(nlon, parts.shape.px)),
            ),
            in_order: (0..width).collect(),
            secants,
        })
    }

    /// The values in a cell.
    pub fn cell(&self) -> usize {
        CELL * self.cpu.lanes()
    }

    /// The values in one point of a row.
    pub fn point(&self) -> usize {
        2 * self.cpu.lanes()
    }

    pub fn own_blocks(&self) -> usize {
        self.blocks[self.y]
    }

    /// For each of this rank's blocks: the first wavenumber that is negligible there.
    pub fn own_reaches(&self) -> &[usize] {
        let before = if self.parts.transposes_column() { &self.blocks[..self.y] } else { &[] };
        &self.legendre.latitudes.reaches[before.iter().sum()..][..self.own_blocks()]
    }

    /// What each lane of a row in `block` is multiplied by between the Legendre and the Fourier stage.
    pub fn scale(&self, (block, is_vector): (usize, bool)) -> &[f64] {
        if is_vector { &self.secants[block * self.cpu.lanes()..] } else { &[1.0; MAX_LANES] }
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
pub(crate) fn take_front<'a>(rest: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let first;
    (first, *rest) = std::mem::take(rest).split_at_mut(len);
    first
}
