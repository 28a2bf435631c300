//! Between cells and the recurrence's own lists of them by latitude, which are in double precision and
//! have no padding between the bands.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Recurrences;
use crate::kernels::legendre::{CELL, CellsOut};
use crate::kernels::simd::{MAX_PACKED_LANES, Packed, Real, convert, dispatch_packed};

impl Recurrences {
    /// The cells of all fields in one block of a family's `member`.
    #[inline(always)]
    pub(super) fn cells_of<'a, V: Packed>(
        &self,
        member: usize,
        block: usize,
        out: &'a mut CellsOut<'_, '_>,
    ) -> &'a mut [[V; CELL]] {
        let ((band, number), len) =
            (self.block_places[block], out.width * size_of::<[V; CELL]>() / size_of::<f64>());
        cast_slice_mut(&mut out.pieces[member * self.bands + band][number * len..][..len])
    }

    /// Fills a `member`'s cells from `first_block` on. The `lists` are `[field][vector of a cell]`.
    pub(super) fn write_cells(
        &self,
        lists: &[f64],
        member: usize,
        out: &mut CellsOut<'_, '_>,
        first_block: usize,
    ) {
        let (pitch, places) = (self.pitch(), out.places);
        dispatch_packed!(self.vectors, V => for block in first_block..self.block_starts.len() {
            let (cells, start) = (self.cells_of::<V>(member, block, out), self.block_starts[block]);
            for (lists, &place) in lists.chunks_exact(CELL * pitch).zip(places) {
                for part in 0..CELL {
                    convert(&lists[part * pitch + start..][..V::LANES], cells[place][part].lanes_mut());
                }
            }
        });
    }

    /// Fills the `lists` from latitude `first` on, with one wavenumber's cells times the `factors` of
    /// the even and the odd part. They are `[field][real or imaginary][latitude][even or odd]`.
    pub(super) fn read_cells(
        &self,
        chunks: &[&[f64]],
        factors: [&[f64]; 2],
        first: usize,
        lists: &mut [f64],
    ) {
        let (pitch, lanes) = (self.pitch(), self.vectors.lanes());
        let (lists, words) = (lists.as_chunks_mut::<2>().0, chunks.iter().map(|chunk| chunk.len()));
        let fields = lists.len() / (2 * pitch);
        let count = words.sum::<usize>() / (fields * CELL * self.vectors.cpu.lanes());
        let mut starts = self.block_starts[self.block_starts.len() - count..].iter();
        // The tiles may begin before the first block, and end after the last.
        let covered = starts.as_slice().first().map_or(pitch..pitch, |&start| {
            start..self.block_starts[self.block_starts.len() - 1] + lanes
        });
        for gap in [first..covered.start, covered.end..pitch - MAX_PACKED_LANES] {
            if !gap.is_empty() {
                lists.chunks_exact_mut(pitch).for_each(|list| list[gap.clone()].fill([0.0; 2]));
            }
        }
        // A block's padding is overwritten by the next block, or meets functions that are 0.
        dispatch_packed!(self.vectors, V => for chunk in chunks {
            for (block, &start) in cast_slice::<f64, [V; CELL]>(chunk).chunks_exact(fields).zip(&mut starts) {
                let (even, odd) = (&factors[0][start..][..V::LANES], &factors[1][start..][..V::LANES]);
                let mut both = [[0.0; 2]; MAX_PACKED_LANES];
                for lane in 0..V::LANES {
                    both[lane] = [even[lane], odd[lane]];
                }
                for (&[a, b], list) in block.as_flattened().as_chunks().0.iter().zip(lists.chunks_exact_mut(pitch)) {
                    let [even, odd] = V::interleave(a, b);
                    let (pairs, list) = (V::zip(even, odd), list[start..][..V::LANES].as_flattened_mut());
                    for lane in 0..2 * V::LANES {
                        list[lane] = pairs[lane / V::LANES].lanes()[lane % V::LANES].to_f64() * both.as_flattened()[lane];
                    }
                }
            }
        });
    }
}
