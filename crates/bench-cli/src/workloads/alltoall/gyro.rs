//! GYRO's redistribution of a five-dimensional array of complex numbers.
//!
//! As a matrix, the array has a row for each toroidal mode, pitch angle and energy, and a column
//! for each radius and orbit point. Ranks hold whole rows before, and whole columns after.

use std::ops::Range;

use commlayer::{Buffer, Overlap, Transpose, TransposeAlgorithm, share};

use super::Alltoall;
use crate::error::agree;
use crate::workloads::prelude::*;
use crate::workloads::traffic::MOST_BYTES;

/// A value is as large as a complex f64. It holds its place in the array, and a turn.
type Value = [u64; 2];

const PITCHES_AND_ENERGIES: usize = 8 * 8;
const ORBIT_POINTS: usize = 20;
/// The numbers of parts that divide the orbit points evenly.
pub const PIECES: [usize; 6] = [1, 2, 4, 5, 10, 20];

commlayer::choice! {
    /// The benchmark problems of GYRO.
    pub enum Shape ("shape") {
        /// 16 x 140 x 8 x 8 x 20.
        B1Std = "b1-std",
        /// 64 x 400 x 8 x 8 x 20.
        B3Gtc = "b3-gtc",
    }
}

impl Shape {
    /// The rows and the columns of one piece.
    fn matrix(self, pieces: usize) -> (usize, usize) {
        let (modes, radii) = match self {
            Self::B1Std => (16, 140),
            Self::B3Gtc => (64, 400),
        };
        (modes * PITCHES_AND_ENERGIES, radii * ORBIT_POINTS / pieces)
    }

    /// Chooses `pieces`, and gives the memory of a rank whose plan holds `copies` of its share.
    pub fn resolve(self, settings: &mut Alltoall, site: &Site, copies: u64) -> Result<u64> {
        let share = |pieces| {
            let (rows, columns) = self.matrix(pieces);
            let most =
                (rows.div_ceil(site.ranks) * columns).max(rows * columns.div_ceil(site.ranks));
            (most * size_of::<Value>()) as u64
        };
        let memory = |pieces| (2 + copies) * share(pieces);
        let fits = |&pieces: &usize| memory(pieces) <= site.memory && share(pieces) <= MOST_BYTES;
        let fewest = PIECES.into_iter().find(fits).unwrap_or(ORBIT_POINTS);
        let pieces = *settings.pieces.get_or_insert(fewest);

        let (rows, columns) = self.matrix(pieces);
        let even = rows.is_multiple_of(site.ranks) && columns.is_multiple_of(site.ranks);
        if !even && settings.algorithm == TransposeAlgorithm::Alltoall {
            return Err(Error::skip(format!(
                "algorithm alltoall needs equal blocks, but {} ranks do not divide the {rows} x \
                 {columns} values of {self}; choose alltoallv",
                site.ranks
            )));
        }
        Ok(memory(pieces))
    }
}

/// All pieces pass through the same two arrays, so an operation always moves the whole shape.
pub struct Redistribution {
    transpose: Transpose<Value>,
    /// This rank's rows, and its columns of all rows.
    before: Buffer<Value>,
    after: Buffer<Value>,
    /// By rank.
    columns: Vec<Range<usize>>,
    width: usize,
    rank: usize,
    pieces: usize,
    overlap: Overlap,
    turn: u64,
}

impl Redistribution {
    /// Collective.
    pub fn new(shape: Shape, settings: &Alltoall, comm: &Comm) -> Result<Self> {
        let (pieces, rank) = (settings.pieces.unwrap_or(1), comm.rank());
        let (height, width) = shape.matrix(pieces);
        let shares = |len| (0..comm.size()).map(move |rank| share(len, comm.size(), rank));
        let (rows, columns): (Vec<_>, Vec<_>) = (shares(height).collect(), shares(width).collect());
        let sends: Vec<_> = columns.iter().map(|theirs| rows[rank].len() * theirs.len()).collect();
        let receives: Vec<_> =
            rows.iter().map(|theirs| theirs.len() * columns[rank].len()).collect();
        let (algorithm, options) = (settings.algorithm, settings.common.options());
        let transpose = Transpose::new(comm, algorithm, &sends, &receives, options)?;

        let array =
            |lens: &[usize]| agree(comm, Buffer::new(lens.iter().sum()).map_err(Error::from));
        let (mut before, after) = (array(&sends)?, array(&receives)?);
        let places = (rows[rank].start * width) as u64..;
        before.iter_mut().zip(places).for_each(|(value, place)| *value = [place, !place]);
        let overlap = settings.common.overlap;
        Ok(Self { transpose, before, after, columns, width, rank, pieces, overlap, turn: 0 })
    }

    fn move_piece(&mut self) -> Result<()> {
        self.turn += 1;
        let turn = self.turn;
        self.transpose.start(|outbox| {
            for (block, columns) in outbox.iter_mut().zip(&self.columns) {
                let rows = self.before.chunks(self.width);
                for (to, row) in block.chunks_mut(columns.len().max(1)).zip(rows) {
                    let values = to.iter_mut().zip(&row[columns.clone()]);
                    values.for_each(|(to, from)| *to = from.map(|half| half.wrapping_add(turn)));
                }
            }
        })?;
        Ok(self.transpose.finish(|inbox| {
            let mut rest = &mut self.after[..];
            for block in inbox.iter() {
                let rows;
                (rows, rest) = rest.split_at_mut(block.len());
                rows.copy_from_slice(block);
            }
        })?)
    }
}

impl Job for Redistribution {
    fn run(&mut self, operations: u64) -> Result<()> {
        (0..operations * self.pieces as u64).try_for_each(|_| self.move_piece())
    }

    fn pause(&mut self) -> Result<Flow> {
        let own = &self.columns[self.rank];
        for (row, values) in self.after.chunks(own.len().max(1)).enumerate() {
            for (column, value) in own.clone().zip(values) {
                let place = (row * self.width + column) as u64;
                if *value != [place, !place].map(|half| half.wrapping_add(self.turn)) {
                    return Err(Error::failed(format!("wrong data in row {row}, column {column}")));
                }
            }
        }
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let kept = self.before.len() / self.width * self.columns[self.rank].len();
        let moved = (self.before.len() + self.after.len() - 2 * kept) * size_of::<Value>();
        super::record(outcome, self.transpose.report(), self.overlap, moved * self.pieces, timing);
        Ok(())
    }
}
