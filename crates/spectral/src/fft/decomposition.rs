//! Which rank holds which part of the field and of the spectrum.

use std::ops::Range;

use commlayer::{Shape, share};

use super::planes::Rectangle;
use crate::{Error, Result};

/// The longest that an axis may be.
const LONGEST: usize = 1 << 24;
/// A batch's message to one rank is about this long, so that its cost is mostly that of its bytes.
const MESSAGE_BYTES: usize = 1 << 20;
/// Where such messages would hold most of a large array, it still goes in this many batches.
const FEWEST_BATCHES: usize = 4;
const LARGE_BYTES: usize = 4 << 20;

/// Checks a shape, and chooses a process grid for it unless one is `given`. `kept` is the length of
/// the spectrum's last axis.
pub(super) fn process_grid(
    shape: &[usize],
    kept: usize,
    ranks: usize,
    given: Option<Shape>,
) -> Result<Shape> {
    let bytes =
        shape.iter().try_fold(32_isize, |bytes, &len| bytes.checked_mul(len.try_into().ok()?));
    if bytes.is_none() || shape.iter().any(|len| !(1..=LONGEST).contains(len)) {
        return Err(Error::Invalid(format!(
            "an FFT cannot have the shape {shape:?}; each length must be from 1 to {LONGEST}, and \
             the array must fit in memory"
        )));
    }
    let most = Shape::new(if shape.len() == 3 { shape[1] } else { 1 }, shape[0]);
    let fits = |grid: &Shape| grid.px <= most.px && grid.py <= most.py;
    let is_busy = |grid: &Shape| shape.len() == 2 || grid.px <= kept && grid.py <= shape[1];
    let grids = given.map_or_else(|| Shape::all(ranks), |grid| vec![grid]);
    grids.into_iter().filter(fits).min_by_key(|grid| !is_busy(grid)).ok_or_else(|| {
        let cut = given.map_or(format!("{ranks} ranks"), |grid| format!("the process grid {grid}"));
        Error::Unsupported(format!(
            "an array of the shape {shape:?} cannot be cut for {cut}; its largest process grid is \
             {most}, so use fewer ranks or a larger array"
        ))
    })
}

/// The geometry of the exchange that makes the first axis whole. It goes in batches of that axis,
/// so that its buffers are small, and stay in the caches.
///
/// Widths count real values. In two dimensions, a plane of the spectrum is all that a rank has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Batches {
    pub ranks: usize,
    pub rank: usize,
    /// The length of the first axis.
    pub len: usize,
    /// The length of the second axis of three, which the ranks divide in the spectrum.
    pub height: Option<usize>,
    /// The complex values of the last axis that these ranks have between them.
    pub columns: usize,
    /// The indices of the first axis in a full batch.
    pub step: usize,
}

impl Batches {
    /// Sets the step, to a multiple of `grain`. `are_pencils` says that the batches also pass
    /// through an exchange among other ranks.
    pub fn sized(self, real_size: usize, grain: usize, are_pencils: bool) -> Self {
        let most = self.len.div_ceil(self.ranks);
        let bytes = most * self.values(0) * real_size;
        let fewest = if bytes * self.ranks >= LARGE_BYTES { FEWEST_BATCHES } else { 1 };
        let count =
            if self.ranks > 1 || are_pencils { fewest.max(bytes / MESSAGE_BYTES) } else { 1 };
        Self { step: most.div_ceil(count).next_multiple_of(grain).min(most), ..self }
    }

    pub fn count(self) -> usize {
        self.len.div_ceil(self.ranks).div_ceil(self.step)
    }

    /// A rank's indices of the first axis in one batch. The last batch may be short or empty.
    pub fn indices(self, rank: usize, batch: usize) -> Range<usize> {
        let Range { start, end } = share(self.len, self.ranks, rank);
        end.min(start + batch * self.step)..end.min(start + (batch + 1) * self.step)
    }

    /// A rank's planes of the spectrum, and its real columns of each.
    pub fn spectrum(self, rank: usize) -> [Range<usize>; 2] {
        match self.height {
            Some(height) => [share(height, self.ranks, rank), 0..2 * self.columns],
            None => [0..1, real_columns(self.columns, self.ranks, rank)],
        }
    }

    /// How many planes of the spectrum this rank has, and how many real columns of each.
    pub fn own_spectrum(self) -> [usize; 2] {
        self.spectrum(self.rank).map(|range| range.len())
    }

    /// For each rank, where its message of a batch has rows of this rank's spectrum.
    pub fn foreign_rows(self, batch: usize) -> impl Iterator<Item = Rectangle> {
        (0..self.ranks).map(move |peer| {
            let rows = if peer == self.rank { 0..0 } else { self.indices(peer, batch) };
            Rectangle::dense(rows, 0..self.own_spectrum()[1])
        })
    }

    /// The planes that `count` indices of the first axis are. In two dimensions they are rows.
    pub fn planes(self, count: usize) -> usize {
        if self.height.is_some() { count } else { 1 }
    }

    /// Where `peer`'s part of those planes lies. A message has the order of the spectrum, with only
    /// the batch's indices of the first axis. This rank's own part lies in the spectrum itself.
    pub fn rectangle(self, peer: usize, count: usize) -> Rectangle {
        let [rows, columns] = self.spectrum(peer);
        if self.height.is_none() {
            return Rectangle::dense(0..count, columns);
        }
        let indices = if peer == self.rank { self.len } else { count };
        Rectangle {
            row_stride: indices * columns.len(),
            plane_stride: columns.len(),
            rows,
            columns,
        }
    }

    /// The real values that a rank's spectrum has for each index of the first axis.
    pub fn values(self, rank: usize) -> usize {
        self.spectrum(rank).iter().map(Range::len).product()
    }
}

/// A rank's share of `columns` complex values, in real ones.
pub(super) fn real_columns(columns: usize, ranks: usize, rank: usize) -> Range<usize> {
    let Range { start, end } = share(columns, ranks, rank);
    2 * start..2 * end
}
