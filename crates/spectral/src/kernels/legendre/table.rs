//! Legendre values, packed in the order in which the kernels read them.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use commlayer::Buffer;

use super::bands::Bands;
use super::functions::Recurrence;
use super::tiling::strips;
use super::{Direction, Legendre};
use crate::Result;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{
    MAX_PACKED_LANES, Packed, Vectors, dispatch, dispatch_packed, has_many_registers, with_real,
};

/// The values of one wavenumber, in strips.
///
/// For synthesis, a strip is two blocks of latitudes, and runs through the last whole pairs of
/// degrees. For analysis, each chunk has a strip for every few vectors of degrees. It runs to the
/// chunk's end, one latitude at a time. What would come before a strip is negligible.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    /// The degrees or the blocks in each strip.
    pub lengths: &'a [usize],
    pub values: &'a [f64],
}

/// One thread's working memory for tables that are not stored.
#[derive(Default)]
pub(super) struct TableScratch {
    builder: TableBuilder,
    values: Scratch,
}

/// The tables of one direction.
pub(super) struct Stored {
    /// For each wavenumber: where its values lie, and its strips' lengths.
    index: Vec<(Range<usize>, Vec<usize>)>,
    values: Buffer<f64>,
}

/// The values of some wavenumbers at some latitudes. Both kinds give the same bits.
pub(super) enum Tables {
    Stored(Box<[Stored; 2]>),
    /// They are made when they are needed.
    Remade,
}

impl Tables {
    pub fn stored(vectors: Vectors, series: &[Series], bands: &Bands) -> Result<Self> {
        let store = |direction| -> Result<Stored> {
            let mut values =
                Buffer::new(series.iter().map(|&one| capacity(vectors, one, bands)).sum())?;
            let (mut builder, mut index, mut end) = (TableBuilder::default(), Vec::new(), 0);
            for &series in series {
                let len = builder.make(vectors, series, bands, direction, &mut values[end..]);
                index.push((end..end + len, builder.lengths.clone()));
                end += len;
            }
            Ok(Stored { index, values })
        };
        Ok(Self::Stored(Box::new([store(Direction::Synthesis)?, store(Direction::Analysis)?])))
    }

    pub fn get<'a>(
        &'a self,
        of: &Legendre,
        wave: usize,
        direction: Direction,
        scratch: &'a mut TableScratch,
    ) -> Table<'a> {
        if let Self::Stored(stored) = self {
            let Stored { index, values } = &stored[direction as usize];
            let (range, lengths) = &index[wave];
            return Table { lengths, values: &values[range.clone()] };
        }
        let values = scratch.values.values(capacity(of.vectors, of.series[wave], &of.bands));
        let len = scratch.builder.make(of.vectors, of.series[wave], &of.bands, direction, values);
        Table { lengths: &scratch.builder.lengths, values: &values[..len] }
    }
}

/// The most words that a table of `series` can have.
fn capacity(vectors: Vectors, series: Series, bands: &Bands) -> usize {
    series.padded * (bands.blocks() + 1) * vectors.cpu.lanes()
}

#[derive(Default)]
struct TableBuilder {
    recurrence: Recurrence,
    /// `[pair of blocks][degree][2]` vectors.
    untrimmed: Scratch,
    /// For each block, the first degree index that is not negligible.
    first_degrees: Vec<usize>,
    lengths: Vec<usize>,
}

impl TableBuilder {
    /// Writes a table to `out` and its strips' lengths to `self`, and returns the number of words.
    fn make(
        &mut self,
        vectors: Vectors,
        series: Series,
        bands: &Bands,
        direction: Direction,
        out: &mut [f64],
    ) -> usize {
        self.recurrence.reset(series);
        self.lengths.clear();
        let mut len = 0;
        if direction == Direction::Synthesis {
            self.lengths.resize(bands.first_block(series.m) / 2, 0);
            for block in (2 * self.lengths.len()..bands.blocks()).step_by(2) {
                self.evaluate(vectors, series, bands, block..block + 2);
                len += self.pack_for_synthesis(series, vectors.cpu.lanes(), &mut out[len..]);
            }
        } else {
            for (_, blocks) in bands.reached(series.m) {
                self.evaluate(vectors, series, bands, blocks.clone());
                let out = &mut out[len..];
                len += dispatch_packed!(vectors, V => self.pack_for_analysis::<V>(series, blocks.len(), out));
            }
        }
        len
    }

    /// Makes the values of some blocks.
    fn evaluate(&mut self, vectors: Vectors, series: Series, bands: &Bands, blocks: Range<usize>) {
        self.first_degrees.clear();
        let (lanes, words) = (vectors.lanes(), vectors.cpu.lanes());
        let untrimmed =
            self.untrimmed.values(series.padded * blocks.len().next_multiple_of(2) * words);
        let nodes = bands.padded[blocks.start * lanes..].chunks_exact(2 * lanes);
        for (strip, nodes) in untrimmed.chunks_exact_mut(series.padded * 2 * words).zip(nodes) {
            let (values, padding) = strip.split_at_mut(series.count * 2 * words);
            padding.fill(0.0);
            for lane in (0..2 * lanes).step_by(2 * words) {
                with_real!(vectors.precision, R => dispatch!(vectors.cpu, V => {
                    self.recurrence.fill::<V, R>(&nodes[lane..], &mut cast_slice_mut(values)[lane..], 2 * lanes);
                }));
            }
            for block in 0..2 {
                let matters = |pair: &[f64]| {
                    pair[block * words..][..words].iter().any(|word| word.to_bits() != 0)
                };
                let first = values.chunks_exact(2 * words).position(matters);
                self.first_degrees.push(first.unwrap_or(series.count));
            }
        }
    }

    /// A vector has this many `words`.
    fn pack_for_synthesis(&mut self, series: Series, words: usize, out: &mut [f64]) -> usize {
        let first = self.first_degrees[0].min(self.first_degrees[1]);
        let end = series.count.next_multiple_of(2);
        let start = if first == series.count { end } else { first & !1 };
        let values = &self.untrimmed.contents()[start * 2 * words..end * 2 * words];
        out[..values.len()].copy_from_slice(values);
        self.lengths.push(end - start);
        values.len()
    }

    #[inline(always)]
    fn pack_for_analysis<V: Packed>(
        &mut self,
        series: Series,
        blocks: usize,
        out: &mut [f64],
    ) -> usize {
        let untrimmed: &[[V; 2]] = V::slice(self.untrimmed.contents()).as_chunks().0;
        let (out, mut len) = (V::slice_mut(out), 0);
        for vectors in strips(series.padded / V::LANES, has_many_registers::<V>()) {
            let (k, width) = (vectors.start * V::LANES, vectors.len());
            let end = series.count.min(k + width * V::LANES);
            let start = self.first_degrees[..blocks]
                .iter()
                .position(|&first| first < end)
                .unwrap_or(blocks);
            self.lengths.push(blocks - start);
            for block in start..blocks {
                for vector in 0..width {
                    let degrees = &untrimmed[block / 2 * series.padded + k + vector * V::LANES..];
                    let mut square = [V::zero(); MAX_PACKED_LANES];
                    for (row, pair) in square.iter_mut().zip(&degrees[..V::LANES]) {
                        *row = pair[block % 2];
                    }
                    V::transpose(&mut square);
                    for (lane, &row) in square[..V::LANES].iter().enumerate() {
                        out[len + lane * width + vector] = row;
                    }
                }
                len += width * V::LANES;
            }
        }
        size_of_val(&out[..len]) / size_of::<f64>()
    }
}
