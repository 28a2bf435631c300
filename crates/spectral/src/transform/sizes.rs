//! The default batch, and estimates of memory, for the rank that holds most.

use commlayer::Overlap;

use crate::kernels::legendre::TableUse;
use crate::parallel::{Budgets, Counts, Decomposition, FieldBytes, Methods};
use crate::{Precision, Settings};

/// From each of these truncations on, the recurrence in registers is faster than tables for at most
/// that many levels. The tables no longer fit the caches, and at the last not their default limit.
const RECURRENCE_FROM: [(usize, usize); 3] = [(120, 1), (256, 2), (352, usize::MAX)];
/// The same in single precision, which halves the tables and does nothing for the recurrence.
const SINGLE_RECURRENCE_FROM: [(usize, usize); 3] = [(152, 1), (323, 2), (444, usize::MAX)];
/// From this truncation on, at most this share of the values at all latitudes is not negligible.
const STORED_SHARE: (usize, f64) = (256, 0.85);
/// But it needs this many pairs of latitudes on a rank to fill its tiles.
const RECURRENCE_PAIRS: f64 = 64.0;
/// The fields of a batch that make its cost small.
const RECURRENCE_FIELDS: usize = 4;
const DEFAULT_TABLE_LIMIT: u64 = 256 << 20;
/// Each pass over the tables should serve at least this many fields, and twice as many if the tables
/// are too large for the caches, or made on the fly.
const BATCH_FIELDS: usize = 16;
/// More fields than this save only messages, and a single rank sends none.
const AMPLE_FIELDS: usize = 40;
/// For plans, stencils, threads' working memory, and pages that are partly used.
const OVERHEAD_BYTES: f64 = 8e6;

pub(super) struct Sizes<'a> {
    parts: &'a Decomposition,
    settings: &'a Settings,
    /// Pairs of latitudes.
    pairs: f64,
    /// The wavenumbers of a process column.
    wavenumbers: f64,
    /// The mean number of degrees of a wavenumber, with padding.
    degrees: f64,
}

impl<'a> Sizes<'a> {
    pub fn new(parts: &'a Decomposition, settings: &'a Settings) -> Self {
        let all = parts.problem.truncation() + 1;
        let wavenumbers = if parts.splits_levels() { all } else { all.div_ceil(parts.shape.px) };
        let pairs = parts.pairs(0).len().next_multiple_of(4) as f64;
        Self {
            parts,
            settings,
            pairs,
            wavenumbers: wavenumbers as f64,
            degrees: all as f64 / 2.0 + 4.0,
        }
    }

    pub fn table_use(&self) -> TableUse {
        // The recurrence rounds in its own way, so only the problem may decide for it wherever the
        // same bits are promised. There, a rank transforms at all latitudes.
        let Decomposition { problem, shape, .. } = *self.parts;
        let has_all = shape.py == 1 || self.parts.transposes_column();
        let pays = |&(truncation, levels): &(usize, usize)| {
            problem.truncation() >= truncation && problem.levels() <= levels
        };
        let is_single = self.parts.precision == Precision::F32;
        let thresholds = if is_single { SINGLE_RECURRENCE_FROM } else { RECURRENCE_FROM };
        let share = if problem.truncation() >= STORED_SHARE.0 { STORED_SHARE.1 } else { 1.0 };
        // A grid with many latitudes reaches the limit of one rank's tables at a lower truncation.
        let values = (problem.truncation() + 1) as f64 * self.degrees * problem.pairs() as f64;
        let is_large = share * values * 2.0 * self.real_bytes() > DEFAULT_TABLE_LIMIT as f64;
        let stored = self.table_bytes() * if has_all { share } else { 1.0 };
        if (is_large || thresholds.iter().any(pays)) && (has_all || self.pairs >= RECURRENCE_PAIRS)
        {
            TableUse::None
        } else if stored <= self.settings.table_limit.unwrap_or(DEFAULT_TABLE_LIMIT) as f64 {
            TableUse::Stored
        } else {
            TableUse::Remade
        }
    }

    /// The levels in one exchange of a job with these many fields on each.
    pub fn batch(&self, fields: usize, budgets: Budgets) -> usize {
        let fields = fields.max(1);
        let levels = self.parts.problem.levels();
        if let Some(batch) = self.settings.batch {
            return batch.min(levels);
        }
        let least = match self.table_use() {
            TableUse::None => RECURRENCE_FIELDS.div_ceil(fields),
            TableUse::Stored if self.table_bytes() <= budgets.tables as f64 => {
                BATCH_FIELDS.div_ceil(fields)
            }
            _ => 2 * BATCH_FIELDS.div_ceil(fields),
        };
        let fitting = (budgets.batch as f64 / (self.fourier_bytes() * fields as f64)) as usize;
        let most = if self.parts.shape.ranks() == 1 { AMPLE_FIELDS / fields } else { usize::MAX };
        let held = fitting.min(most).max(least);
        let unit = self.sharers() * if self.settings.overlap == Overlap::Compute { 2 } else { 1 };
        // Equal batches need only one set of plans.
        let fewest = levels.div_ceil(held * unit);
        let batches = (fewest..=2 * fewest).find(|count| levels.is_multiple_of(count * unit));
        levels.div_ceil(batches.unwrap_or(fewest)).next_multiple_of(unit).min(levels)
    }

    /// The tables, and the buffers of a job.
    pub fn job_bytes(&self, batch: usize, counts: Counts) -> f64 {
        self.fixed_bytes() + self.exchange_bytes(batch, counts) * self.plans(batch)
    }

    /// The coefficients of these many fields on each level.
    pub fn state_bytes(&self, fields: usize) -> f64 {
        let owners = if self.parts.replicates() { 1 } else { self.parts.shape.py };
        let coefficients = (self.wavenumbers / owners as f64).ceil() * (self.degrees + 4.0);
        coefficients * 16.0 * fields as f64 * self.held_levels(self.parts.problem.levels())
    }

    /// The process columns that share the levels.
    fn sharers(&self) -> usize {
        if self.parts.splits_levels() { self.parts.shape.px } else { 1 }
    }

    fn held_levels(&self, levels: usize) -> f64 {
        levels.div_ceil(self.sharers()) as f64
    }

    /// One field of one level in the Fourier domain.
    fn fourier_bytes(&self) -> f64 {
        self.wavenumbers * self.pairs * 4.0 * self.real_bytes()
    }

    /// One field on the grid.
    fn grid_bytes(&self, levels: usize) -> f64 {
        let Decomposition { problem, shape, .. } = self.parts;
        let mean_length = problem.points().div_ceil(problem.nlat()).div_ceil(shape.px);
        mean_length as f64 * levels as f64 * self.pairs * 2.0 * self.real_bytes()
    }

    /// Both tables, before the negligible values are left out.
    fn table_bytes(&self) -> f64 {
        self.wavenumbers * self.degrees * self.pairs * 2.0 * self.real_bytes()
    }

    fn real_bytes(&self) -> f64 {
        self.parts.precision.bytes() as f64
    }

    fn fixed_bytes(&self) -> f64 {
        let one_wavenumber = 16.0 * self.degrees * self.parts.problem.pairs() as f64;
        let stencils = 48.0 * self.wavenumbers * self.degrees;
        let legendre = match self.table_use() {
            TableUse::Stored => self.table_bytes(),
            TableUse::Remade => one_wavenumber,
            // The factors and weights of each degree, and the seeds of each latitude.
            TableUse::None => self.wavenumbers * (36.0 * self.degrees + 16.0 * self.pairs),
        };
        // Rings of different lengths have twiddles of their own.
        let twiddles = if self.parts.problem.is_full_gaussian() {
            0.0
        } else {
            2.0 * self.grid_bytes(self.parts.shape.px)
        };
        OVERHEAD_BYTES + stencils + legendre + twiddles
    }

    /// The sets of buffers, in full batches. A shorter last batch has its own, and so has each batch
    /// that starts on another process column.
    fn plans(&self, batch: usize) -> f64 {
        let levels = self.parts.problem.levels();
        if self.parts.shape.ranks() == 1 {
            return 1.0;
        }
        let starts =
            (1..levels / batch).find(|count| (count * batch).is_multiple_of(self.sharers()));
        starts.unwrap_or(levels / batch) as f64 + (levels % batch) as f64 / batch as f64
    }

    /// The buffers of one batch, in both directions.
    fn exchange_bytes(&self, batch: usize, counts: Counts) -> f64 {
        let shape = self.parts.shape;
        let Methods { fft, legendre } = self.settings.methods(shape);
        let field = FieldBytes {
            grid: self.grid_bytes(batch),
            fourier: self.fourier_bytes() * self.held_levels(batch),
            spectral: self.wavenumbers * self.degrees * 16.0 * self.held_levels(batch),
        };
        let fft = fft.map_or(0.0, |fft| fft.buffer_bytes(field, shape.px));
        (fft + legendre.buffer_bytes(field, shape.py))
            * (counts.synthesized + counts.analyzed) as f64
    }
}
