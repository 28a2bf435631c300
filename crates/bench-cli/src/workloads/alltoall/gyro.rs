//! GYRO's redistribution of a five-dimensional array of complex numbers.
//!
//! As a matrix, the array has a row for each toroidal mode, pitch angle and energy, and a column
//! for each radius and orbit point. Ranks hold whole rows before, and whole columns after.

use commlayer::{ArrayLayout, Buffer, Overlap, Redistribute, TransposeAlgorithm};
use halospec::models::gyro::{Benchmark, Size};

use super::Alltoall;
use crate::workloads::prelude::*;
use crate::workloads::traffic::MOST_BYTES;

/// A value is as large as a complex f64. It holds its place in the array, and a turn.
type Value = [u64; 2];

/// The numbers of parts that divide the orbit points evenly.
pub const PIECES: [usize; 6] = [1, 2, 4, 5, 10, 20];

/// The rows and the columns of one piece.
fn matrix(shape: Benchmark, pieces: usize) -> [usize; 2] {
    let Size { modes, radial, pitch, energy, orbit } = shape.size();
    [modes * pitch * energy, radial * orbit / pieces]
}

/// Chooses `pieces`, and gives the memory of a rank whose plan holds `copies` of its share.
pub fn resolve(shape: Benchmark, settings: &mut Alltoall, site: &Site, copies: u64) -> Result<u64> {
    let share = |pieces| {
        let [rows, columns] = matrix(shape, pieces);
        let most = (rows.div_ceil(site.ranks) * columns).max(rows * columns.div_ceil(site.ranks));
        (most * size_of::<Value>()) as u64
    };
    let memory = |pieces| (2 + copies) * share(pieces);
    let fits = |&pieces: &usize| memory(pieces) <= site.memory && share(pieces) <= MOST_BYTES;
    let fewest = PIECES.into_iter().find(fits).unwrap_or(shape.size().orbit);
    let pieces = *settings.pieces.get_or_insert(fewest);

    // Padded blocks would make `alltoall` move more than its rivals.
    let [rows, columns] = matrix(shape, pieces);
    let even = rows.is_multiple_of(site.ranks) && columns.is_multiple_of(site.ranks);
    if !even && settings.algorithm == TransposeAlgorithm::Alltoall {
        return Err(Error::skip(format!(
            "algorithm alltoall needs equal blocks, but {} ranks do not divide the {rows} x \
             {columns} values of {shape}; choose alltoallv",
            site.ranks
        )));
    }
    Ok(memory(pieces))
}

/// All pieces pass through the same two arrays, so an operation always moves the whole shape.
pub struct Redistribution {
    plan: Redistribute<Value>,
    /// This rank's rows, and its columns of all rows.
    layouts: [ArrayLayout<2>; 2],
    before: Buffer<Value>,
    after: Buffer<Value>,
    pieces: usize,
    overlap: Overlap,
    /// Counts the samples, so that data which an earlier one left cannot pass the check.
    turn: u64,
    has_run: bool,
}

impl Redistribution {
    /// Collective.
    pub fn new(shape: Benchmark, settings: &Alltoall, comm: &Comm) -> Result<Self> {
        let pieces = settings.pieces.unwrap_or(1);
        let layouts = [0, 1].map(|axis| ArrayLayout::slabs(comm, matrix(shape, pieces), axis));
        let ([rows, columns], options) = (&layouts, settings.common.options());
        let mut job = Self {
            plan: Redistribute::with_method(comm, rows, columns, settings.algorithm, options)?,
            before: comm.agree(Buffer::new(rows.len()))?,
            after: comm.agree(Buffer::new(columns.len()))?,
            layouts,
            pieces,
            overlap: options.overlap,
            turn: 0,
            has_run: false,
        };
        job.next_turn();
        Ok(job)
    }

    /// The values that one of the two layouts has in this turn.
    fn values(&self, side: usize) -> impl Iterator<Item = Value> + use<> {
        let ([_, width], turn) = (self.layouts[side].shape(), self.turn);
        let [rows, columns] = self.layouts[side].ranges().clone();
        let places =
            rows.flat_map(move |row| row * width + columns.start..row * width + columns.end);
        places.map(move |place| [place as u64, !(place as u64)].map(|half| half.wrapping_add(turn)))
    }

    fn next_turn(&mut self) {
        self.turn += 1;
        let values = self.values(0);
        self.before.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    }
}

impl Job for Redistribution {
    fn run(&mut self, operations: u64) -> Result<()> {
        self.has_run = true;
        let mut moves = 0..operations * self.pieces as u64;
        Ok(moves.try_for_each(|_| self.plan.run(&self.before, &mut self.after))?)
    }

    fn pause(&mut self) -> Result<Flow> {
        if !std::mem::take(&mut self.has_run) {
            return Ok(Flow::Continue);
        }
        let wrong = self.values(1).zip(&self.after[..]).position(|(right, found)| right != *found);
        if let Some([row, column]) = wrong.and_then(|place| self.layouts[1].indices().nth(place)) {
            return Err(Error::failed(format!("wrong data in row {row}, column {column}")));
        }
        self.next_turn();
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let kept = self.layouts[0].ranges()[0].len() * self.layouts[1].ranges()[1].len();
        let moved = (self.before.len() + self.after.len() - 2 * kept) * size_of::<Value>();
        super::record(outcome, self.plan.report(), self.overlap, moved * self.pieces, timing);
        Ok(())
    }
}
