//! Global reductions of a decomposed field.

use commlayer::{Accumulator, Error, Result};
use ndarray::{ArrayRef, ArrayView1, ArrayViewD, Axis, Dimension, Slice, s};

use super::domain::{Domain, Piece};
use crate::{Blocks, Decomposition, Ghosts, Mosaic, Position, Value};

/// The points of a grid at one [`Position`], for reductions over them on all levels.
///
/// A point that two cells share, as on a fold, counts once. The methods take a rank's own cells,
/// `ghosts.owned(&array)`, so they do not see a point that only a ghost cell holds. Every rank gets
/// the same result, and a NaN anywhere makes it NaN.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    domain: Domain<'a>,
    position: Position,
}

impl Blocks {
    /// The points at `position`, for reductions. Not collective.
    pub fn at(&self, position: Position) -> Points<'_> {
        Points { domain: Domain::Blocks(self), position }
    }
}

/// Reductions over the centres of all cells, on all levels.
impl Decomposition {
    /// The points at `position`, for the reductions of a staggered field. Not collective.
    pub fn at(&self, position: Position) -> Points<'_> {
        Points { domain: Domain::Rectangles(self), position }
    }

    /// As [`Points::min`]. Collective.
    pub fn min<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.at(Position::Centre).min(owned)
    }

    /// As [`Points::max`]. Collective.
    pub fn max<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.at(Position::Centre).max(owned)
    }

    /// As [`Points::sum`]. Collective.
    pub fn sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        self.at(Position::Centre).sum(owned)
    }

    /// As [`Points::exact_sum`]. Collective.
    pub fn exact_sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        self.at(Position::Centre).exact_sum(owned)
    }

    /// As [`Points::checksum`]. Collective.
    pub fn checksum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<u64> {
        self.at(Position::Centre).checksum(owned)
    }
}

impl Points<'_> {
    /// The least value. Collective.
    pub fn min<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.greatest(owned.view().into_dyn(), -1.0)
    }

    /// The greatest value. Collective.
    pub fn max<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.greatest(owned.view().into_dyn(), 1.0)
    }

    /// The sum, in `f64`. Its last bits depend on the decomposition. Collective.
    pub fn sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        let mut sum = 0.0;
        self.for_each_run(owned.view().into_dyn(), &mut |values, _| {
            sum = values.fold(sum, |sum, &value| sum + value.widened());
        })?;
        self.domain.comm().reduce(sum, |a, b| a + b)
    }

    /// The `f64` nearest to the true sum, and so the same bits on every decomposition. Collective.
    pub fn exact_sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        let (mut terms, mut run) = (Accumulator::new(), Vec::new());
        self.for_each_run(owned.view().into_dyn(), &mut |values, _| {
            run.clear();
            run.extend(values.iter().map(|&value| value.widened()));
            terms.add_all(&run);
        })?;
        terms.total(self.domain.comm())
    }

    /// A hash of every value's bits and its place in the global array, the same on every
    /// decomposition. It shows accidental differences, and is not cryptographic. On [`Blocks`], a
    /// zero counts for nothing, as a cell that is left out does. Collective.
    pub fn checksum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<u64> {
        let (mut hash, counts_zeros) = (0u64, !matches!(self.domain, Domain::Blocks(_)));
        self.for_each_run(owned.view().into_dyn(), &mut |values, first| {
            let values = values.iter().map(|&value| value.widened()).zip(first + 1..);
            for (value, place) in values.filter(|&(value, _)| counts_zeros || value != 0.0) {
                hash = hash.wrapping_add(mix(mix(place) ^ value.to_bits()));
            }
        })?;
        self.domain.comm().reduce(hash, u64::wrapping_add)
    }

    /// The value that is greatest when multiplied by `sign`.
    fn greatest<T: Value>(&self, owned: ArrayViewD<T>, sign: f64) -> Result<T> {
        let pick = |a: f64, b: f64| if sign * b > sign * a || b.is_nan() { b } else { a };
        let has_levels = owned.shape().iter().rev().skip(self.own_axes()).all(|&len| len > 0);
        let mut extreme = -sign * f64::INFINITY;
        self.for_each_run(owned, &mut |values, _| {
            extreme = values.fold(extreme, |a, &b| pick(a, b.widened()));
        })?;
        if !has_levels {
            return Err(Error::Invalid("an array of no levels has no extreme value".into()));
        }
        self.domain.comm().reduce(extreme, pick).map(T::narrowed)
    }

    /// How many of an array's last axes belong to the rank's cells.
    fn own_axes(&self) -> usize {
        if matches!(self.domain, Domain::Blocks(_)) { 3 } else { 2 }
    }

    /// Checks the array, and calls `visit` with each run of points of a row, and the run's place in
    /// the flattened global array, `[level][tile][row][column]`. Collective.
    fn for_each_run<T: Value>(
        &self,
        mut owned: ArrayViewD<T>,
        visit: &mut dyn FnMut(ArrayView1<T>, u64),
    ) -> Result<()> {
        match self.domain {
            Domain::Blocks(blocks) => {
                blocks.check_shape("the array", owned.shape(), Ghosts::default())?
            }
            Domain::Rectangles(cells) => {
                cells.check_owned(owned.shape())?;
                owned.insert_axis_inplace(Axis(owned.ndim() - 2));
            }
            Domain::Boxes(_) => unreachable!("boxes reduce over their slabs"),
        }
        let (mosaic, axes) = (self.domain.mosaic(), owned.ndim());
        let cells_before = |tile| mosaic.tiles().take(tile).map(|[x, y]| x as u64 * y as u64).sum();
        let level_cells: u64 = cells_before(usize::MAX);
        for piece in self.domain.pieces_of(self.domain.comm().rank()) {
            let [_, lat, lon] = piece.cells.clone();
            let nlon = mosaic.tiles[piece.tile].cells[0] as u64;
            let corner = cells_before(piece.tile) + lat.start as u64 * nlon + lon.start as u64;
            let mut block = owned.index_axis(Axis(axes - 3), piece.slot);
            block.slice_axis_inplace(Axis(axes - 3), Slice::from(..lat.len()));
            let copies = self.copies(&mosaic, &piece);
            for (index, row) in block.rows().into_iter().enumerate() {
                let (level, j) = (index / lat.len(), index % lat.len());
                let first = level as u64 * level_cells + corner + j as u64 * nlon;
                let mut start = 0;
                for end in copies[j].iter().copied().chain([lon.len()]) {
                    visit(row.slice(s![start..end]), first + start as u64);
                    start = end + 1;
                }
            }
        }
        Ok(())
    }

    /// For each row of a piece, the columns whose points another cell holds.
    fn copies(&self, mosaic: &Mosaic, piece: &Piece) -> Vec<Vec<usize>> {
        let (mut copies, mut known) = (vec![Vec::new(); piece.cells[1].len()], Vec::new());
        for [j, i] in mosaic.outermost_cells(piece) {
            let index = [j as isize, i as isize];
            let holder = mosaic.holder(piece.tile, index, self.position, |element| {
                let [j, i] = mosaic.cell_of(element);
                self.domain.find(element.tile, [0, j, i], &mut known)
            });
            if holder.is_some_and(|(holder, _)| (holder.tile, holder.index) != (piece.tile, index))
            {
                copies[j - piece.cells[1].start].push(i - piece.cells[2].start);
            }
        }
        copies
    }
}

/// The SplitMix64 finaliser: a bijection in which every input bit reaches every output bit.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
