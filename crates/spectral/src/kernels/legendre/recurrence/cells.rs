//! From cells to the lists by latitude that analysis reads, which are in double precision and have no
//! padding between the bands.

use bytemuck::cast_slice;

use super::Recurrences;
use crate::kernels::legendre::{Bands, CELL};
use crate::kernels::simd::{MAX_PACKED_LANES, Packed, Real, dispatch_packed};

impl Recurrences {
    /// Fills the `lists` from latitude `first` on, with one wavenumber's cells times the `factors` of
    /// the even and the odd part. They are `[field][real or imaginary][latitude][even or odd]`.
    pub(super) fn read_cells(
        &self,
        chunks: &[&[f64]],
        bands: &Bands,
        factors: &[[f64; 2]],
        first: usize,
        lists: &mut [f64],
    ) {
        let (pitch, lanes) = (self.pitch(), self.vectors.lanes());
        let (lists, words) = (lists.as_chunks_mut::<2>().0, chunks.iter().map(|chunk| chunk.len()));
        let fields = lists.len() / (2 * pitch);
        let count = words.sum::<usize>() / (fields * CELL * self.vectors.cpu.lanes());
        let mut starts = bands.block_starts[bands.blocks() - count..].iter();
        // The tiles may begin before the first block, and end after the last.
        let covered = starts
            .as_slice()
            .first()
            .map_or(pitch..pitch, |&start| start..bands.block_starts[bands.blocks() - 1] + lanes);
        for gap in [first..covered.start, covered.end..pitch - MAX_PACKED_LANES] {
            if !gap.is_empty() {
                lists.chunks_exact_mut(pitch).for_each(|list| list[gap.clone()].fill([0.0; 2]));
            }
        }
        // A block's padding is overwritten by the next block, or meets functions that are 0.
        dispatch_packed!(self.vectors, V => for chunk in chunks {
            let (mut cells, fields, pitch): (&[[[V; 2]; 2]], _, _) = (cast_slice(chunk), fields, pitch);
            while let (Some(block), Some(&start)) = (cells.split_off(..fields), starts.as_slice().first()) {
                let mut both = [0.0; 2 * MAX_PACKED_LANES];
                both[..2 * V::LANES].copy_from_slice(factors[start..start + V::LANES].as_flattened());
                for (number, &[a, b]) in block.as_flattened().iter().enumerate() {
                    let ([even, odd], first) = (V::interleave(a, b), number * pitch + start);
                    let (pairs, list) = (V::zip(even, odd), lists[first..first + V::LANES].as_flattened_mut());
                    for lane in 0..2 * V::LANES {
                        list[lane] = pairs[lane / V::LANES].lanes()[lane % V::LANES].to_f64() * both[lane];
                    }
                }
                starts.next();
            }
        });
    }
}
