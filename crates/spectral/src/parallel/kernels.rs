//! One rank's tables and FFT, and the threads that apply them.

use std::ops::Range;

use commlayer::{Profiler, Span, Threads};

use crate::kernels::fourier::{Fft, Slots};
use crate::kernels::legendre::{CELL, Latitudes, Tables, Workspace};
use crate::kernels::prefetch::Ahead;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::parallel::decomposition::Decomposition;
use crate::parallel::settings::{ColumnMethod, RowMethod};
use crate::simd::Cpu;
use crate::{GaussianGrid, Result};

/// All that the serial stages read.
pub(super) struct Kernels {
    pub cpu: Cpu,
    pub parts: Decomposition,
    /// This rank's place on the process grid.
    pub x: usize,
    pub y: usize,
    /// The blocks of latitudes of each process row.
    pub blocks: Vec<usize>,
    /// The wavenumbers of this process column, by the rank that holds their coefficients.
    pub groups: Vec<Vec<usize>>,
    /// For each group, its place in the spectrum of a whole row.
    pub slots: Vec<Slots>,
    /// With a transpose, this rank's group at all latitudes; else all groups at this rank's.
    pub tables: Tables,

    /// Where each wavenumber of the tables starts in a message of one field, and where all end.
    offsets: Vec<usize>,
    /// Of whole rows, or of this rank's longitudes for `dfft`.
    pub fft: Fft,
    /// 0, 1, 2 and so on, for each of this rank's longitudes.
    pub in_order: Vec<usize>,
}

impl Kernels {
    pub fn new(
        cpu: Cpu,
        parts: Decomposition,
        (x, y): (usize, usize),
        grid: &GaussianGrid,
        stores_tables: bool,
    ) -> Result<Self> {
        let (lanes, groups, py) = (cpu.lanes(), parts.groups(x), parts.shape.py);
        let (wavenumbers, rows) = match parts.column {
            ColumnMethod::Transpose(_) => (groups[y].clone(), 0..py),
            _ => (groups.concat(), y..y + 1),
        };
        let series = |&m| Series::new(parts.problem.truncation(), m, lanes);
        let series: Vec<_> = wavenumbers.iter().map(series).collect();
        let mut offsets = vec![0];
        for (index, series) in series.iter().enumerate() {
            offsets.push(offsets[index] + series.packed_size());
        }
        let pairs: Vec<_> = (0..py).map(|y| parts.pairs(y)).collect();
        // The parallel Fourier transforms move all wavenumbers.
        let trims = parts.row == RowMethod::Local;
        let latitudes =
            Latitudes::new(grid, parts.problem.truncation(), &pairs[rows], lanes, trims);
        let (nlon, width) = (grid.nlon(), parts.longitudes(x).len());
        Ok(Self {
            cpu,
            parts,
            x,
            y,
            blocks: pairs.iter().map(|pairs| pairs.len().div_ceil(lanes)).collect(),
            slots: groups.iter().map(|group| whole_row_slots(group, nlon)).collect(),
            groups,
            tables: Tables::new(cpu, series, latitudes, stores_tables)?,
            offsets,
            fft: Fft::new(cpu, if parts.row == RowMethod::Distributed { width } else { nlon }),
            in_order: (0..width).collect(),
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

    pub fn own_reaches(&self) -> &[usize] {
        let before = if self.parts.transposes_column() { &self.blocks[..self.y] } else { &[] };
        &self.tables.latitudes.reaches[before.iter().sum()..][..self.own_blocks()]
    }

    /// All wavenumbers of the tables, by their index.
    pub fn waves(&self) -> Range<usize> {
        0..self.tables.series.len()
    }

    /// The length of a message with `fields` series of each of `waves`.
    pub fn packed_len(&self, waves: Range<usize>, fields: usize) -> usize {
        (self.offsets[waves.end] - self.offsets[waves.start]) * fields
    }

    /// The length of a sheet. Strides of a large power of two would crowd a few sets of the caches.
    pub fn cells_len(&self, waves: usize, rows: usize) -> usize {
        waves * (rows + usize::from(rows >= 32 && rows.is_multiple_of(2))) * self.cell()
    }
}

pub(super) fn whole_row_slots(wavenumbers: &[usize], nlon: usize) -> Slots {
    wavenumbers.iter().map(|&m| [m, (nlon - m) % nlon]).collect()
}

/// One thread's working memory.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Room {
    pub workspace: Workspace,
    pub ahead: Ahead,
    pub panel: Scratch,
    pub kept: Scratch,
    pub rows: Scratch,
    /// The time in [`Job::on_grid`](super::Job::on_grid), if it is being measured.
    pub grid_seconds: Option<f64>,
}

/// Threads that apply the kernels.
pub(super) struct Crew<'a> {
    pub kernels: &'a Kernels,
    pub threads: &'a Threads,
    pub rooms: &'a mut [Room],
    /// `None` away from the rank's own thread.
    pub profiler: Option<&'a Profiler>,
}

impl Crew<'_> {
    pub fn span(&self, phase: &'static str) -> Option<Span> {
        self.profiler.map(|profiler| profiler.span(phase))
    }

    /// Calls `work` with each item and its number, charging the time to `phase`.
    pub fn each<I: Iterator<Item: Send> + Send>(
        &mut self,
        phase: &'static str,
        items: I,
        work: impl Fn(&mut Room, usize, I::Item) + Sync,
    ) {
        let _span = self.span(phase);
        let work = |room: &mut Room, (index, item)| work(room, index, item);
        self.threads.for_each_with(self.rooms, items.enumerate(), work);
    }
}

/// Cuts each piece into `count` equal parts, and lists them as `[part][piece]`.
pub(super) fn deal(mut pieces: Vec<&mut [f64]>, count: usize) -> Vec<&mut [f64]> {
    let sizes: Vec<_> = pieces.iter().map(|piece| piece.len() / count.max(1)).collect();
    let mut parts = Vec::with_capacity(count * pieces.len());
    for _ in 0..count {
        parts.extend(pieces.iter_mut().zip(&sizes).map(|(piece, &size)| cut(piece, size)));
    }
    parts
}

/// Takes the first `len` values off `rest`.
pub(super) fn cut<'a>(rest: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let first;
    (first, *rest) = std::mem::take(rest).split_at_mut(len);
    first
}
