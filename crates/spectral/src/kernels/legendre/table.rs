//! Legendre values, packed in the order in which the kernels read them.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use commlayer::Buffer;

use super::functions::Recurrence;
use super::latitudes::Latitudes;
use super::tiling::strips;
use super::{Direction, Legendre};
use crate::Result;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES, Vector, dispatch};

/// The values of one wavenumber, in strips.
///
/// For synthesis, a strip is two blocks of latitudes, and runs through the last whole pairs of
/// degrees. For analysis, each chunk has a strip for every few vectors of degrees. It runs to the
/// chunk's end, one latitude at a time, and has the weights multiplied in. What would come before a
/// strip is negligible.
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
    pub fn stored(cpu: Cpu, series: &[Series], latitudes: &Latitudes) -> Result<Self> {
        let store = |direction| -> Result<Stored> {
            let mut values = Buffer::new(series.iter().map(|&one| capacity(one, latitudes)).sum())?;
            let (mut builder, mut index, mut end) = (TableBuilder::default(), Vec::new(), 0);
            for &series in series {
                let len = builder.make(cpu, series, latitudes, direction, &mut values[end..]);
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
        let values = scratch.values.values(capacity(of.series[wave], &of.latitudes));
        let len = scratch.builder.make(of.cpu, of.series[wave], &of.latitudes, direction, values);
        Table { lengths: &scratch.builder.lengths, values: &values[..len] }
    }
}

/// The most values that a table of `series` can have.
fn capacity(series: Series, latitudes: &Latitudes) -> usize {
    series.padded * latitudes.sines.len()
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
    /// Writes a table to `out` and its strips' lengths to `self`, and returns the number of values.
    fn make(
        &mut self,
        cpu: Cpu,
        series: Series,
        latitudes: &Latitudes,
        direction: Direction,
        out: &mut [f64],
    ) -> usize {
        let lanes = cpu.lanes();
        self.recurrence.reset(series);
        self.lengths.clear();
        let mut len = 0;
        if direction == Direction::Synthesis {
            self.lengths.resize(latitudes.first_block(series.m) / 2, 0);
            for block in (2 * self.lengths.len()..latitudes.blocks()).step_by(2) {
                self.evaluate(cpu, series, &latitudes.sines[block * lanes..], 2);
                len += self.pack_for_synthesis(series, lanes, &mut out[len..]);
            }
        } else {
            for (_, blocks) in latitudes.reached(series.m) {
                self.evaluate(cpu, series, &latitudes.sines[blocks.start * lanes..], blocks.len());
                let (weights, out) =
                    (&latitudes.weights[blocks.start * lanes..blocks.end * lanes], &mut out[len..]);
                len += dispatch!(cpu, V => self.pack_for_analysis::<V>(series, weights, out));
            }
        }
        len
    }

    /// Makes the values of the first `blocks` of `sines`.
    fn evaluate(&mut self, cpu: Cpu, series: Series, sines: &[f64], blocks: usize) {
        self.first_degrees.clear();
        let untrimmed =
            self.untrimmed.values(series.padded * blocks.next_multiple_of(2) * cpu.lanes());
        dispatch!(cpu, V => {
            let strips = cast_slice_mut::<f64, [V; 2]>(untrimmed).chunks_exact_mut(series.padded);
            for (strip, sines) in strips.zip(sines.chunks_exact(2 * V::LANES)) {
                let (values, padding) = strip.split_at_mut(series.count);
                self.recurrence.fill::<V>(sines, values);
                padding.fill([V::zero(); 2]);
                for block in 0..2 {
                    let matters = |pair: &[V; 2]| pair[block].lanes().iter().fold(0, |any, p| any | p.to_bits()) != 0;
                    self.first_degrees.push(values.iter().position(matters).unwrap_or(series.count));
                }
            }
        });
    }

    fn pack_for_synthesis(&mut self, series: Series, lanes: usize, out: &mut [f64]) -> usize {
        let first = self.first_degrees[0].min(self.first_degrees[1]);
        let end = series.count.next_multiple_of(2);
        let start = if first == series.count { end } else { first & !1 };
        let values = &self.untrimmed.contents()[start * 2 * lanes..end * 2 * lanes];
        out[..values.len()].copy_from_slice(values);
        self.lengths.push(end - start);
        values.len()
    }

    #[inline(always)]
    fn pack_for_analysis<V: Vector>(
        &mut self,
        series: Series,
        weights: &[f64],
        out: &mut [f64],
    ) -> usize {
        let untrimmed: &[[V; 2]] = bytemuck::cast_slice(self.untrimmed.contents());
        let (out, mut len) = (cast_slice_mut::<f64, V>(out), 0);
        let blocks = weights.len() / V::LANES;
        for vectors in strips(series.padded / V::LANES, V::LANES) {
            let (k, width) = (vectors.start * V::LANES, vectors.len());
            let end = series.count.min(k + width * V::LANES);
            let start = self.first_degrees[..blocks]
                .iter()
                .position(|&first| first < end)
                .unwrap_or(blocks);
            self.lengths.push(blocks - start);
            for block in start..blocks {
                let weight = V::load(&weights[block * V::LANES..]);
                for vector in 0..width {
                    let degrees = &untrimmed[block / 2 * series.padded + k + vector * V::LANES..];
                    let mut square = [V::zero(); MAX_LANES];
                    for (row, pair) in square.iter_mut().zip(&degrees[..V::LANES]) {
                        *row = pair[block % 2] * weight;
                    }
                    V::transpose(&mut square);
                    for (lane, &row) in square[..V::LANES].iter().enumerate() {
                        out[len + lane * width + vector] = row;
                    }
                }
                len += width * V::LANES;
            }
        }
        len * V::LANES
    }
}
