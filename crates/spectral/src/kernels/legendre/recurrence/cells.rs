//! Between cells and the recurrence's own lists of them, which are `[field][part][latitude]` in
//! double precision, with no padding between the bands.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Recurrences;
use crate::kernels::legendre::{CELL, CellsIn, CellsOut};
use crate::kernels::simd::{MAX_PACKED_LANES, Packed, Real, convert, dispatch_packed};

impl Recurrences {
    /// The cells of all fields in one block.
    #[inline(always)]
    pub(super) fn cells_of<'a, V: Packed>(
        &self,
        block: usize,
        out: &'a mut CellsOut<'_, '_>,
    ) -> &'a mut [[V; CELL]] {
        let ((band, number), len) =
            (self.block_places[block], out.width * size_of::<[V; CELL]>() / size_of::<f64>());
        cast_slice_mut(&mut out.pieces[band][number * len..][..len])
    }

    /// Fills the cells from `first_block` on from the `lists`.
    pub(super) fn write_cells(&self, lists: &[f64], mut out: CellsOut<'_, '_>, first_block: usize) {
        let (pitch, places) = (self.pitch(), out.places);
        dispatch_packed!(self.vectors, V => for block in first_block..self.block_starts.len() {
            let (cells, start) = (self.cells_of::<V>(block, &mut out), self.block_starts[block]);
            for (lists, &place) in lists.chunks_exact(CELL * pitch).zip(places) {
                for part in 0..CELL {
                    convert(&lists[part * pitch + start..][..V::LANES], cells[place][part].lanes_mut());
                }
            }
        });
    }

    /// Fills the `lists` from latitude `first` on. The odd parts are multiplied by x.
    pub(super) fn read_cells(&self, input: CellsIn<'_>, first: usize, lists: &mut [f64]) {
        let (pitch, lanes) = (self.pitch(), self.vectors.lanes());
        let fields = lists.len() / (CELL * pitch);
        let words = input.chunks.iter().map(|chunk| chunk.len()).sum::<usize>();
        let count = words / (fields * CELL * self.vectors.cpu.lanes());
        let mut starts = self.block_starts[self.block_starts.len() - count..].iter();
        // The tiles may begin before the first block, and end after the last.
        let covered = starts.as_slice().first().map_or(pitch..pitch, |&start| {
            start..self.block_starts[self.block_starts.len() - 1] + lanes
        });
        for gap in [first..covered.start, covered.end..pitch - MAX_PACKED_LANES] {
            if !gap.is_empty() {
                lists.chunks_exact_mut(pitch).for_each(|part| part[gap.clone()].fill(0.0));
            }
        }
        // A block's padding is overwritten by the next block, or meets functions that are 0.
        dispatch_packed!(self.vectors, V => for chunk in input.chunks {
            for (block, &start) in cast_slice::<f64, [V; CELL]>(chunk).chunks_exact(fields).zip(&mut starts) {
                let mut sines = [0.0; MAX_PACKED_LANES];
                sines[..V::LANES].copy_from_slice(&self.sines[start..][..V::LANES]);
                for (&[a, b, c, d], lists) in block.iter().zip(lists.chunks_exact_mut(CELL * pitch)) {
                    let (real, imaginary) = (V::interleave(a, b), V::interleave(c, d));
                    let parts = [real[0], imaginary[0], real[1], imaginary[1]];
                    for part in 0..CELL {
                        let list = &mut lists[part * pitch + start..][..V::LANES];
                        for lane in 0..V::LANES {
                            list[lane] = parts[part].lanes()[lane].to_f64() * if part < 2 { 1.0 } else { sines[lane] };
                        }
                    }
                }
            }
        });
    }
}
