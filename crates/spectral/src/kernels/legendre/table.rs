//! Legendre values, packed in the order in which the kernels read them.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use commlayer::Buffer;

use super::functions::Recurrence;
use super::latitudes::Latitudes;
use crate::Result;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::simd::{Cpu, MAX_LANES, Vector, dispatch};

/// Which way a transform goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// From coefficients to the grid.
    Synthesis,
    /// From the grid to coefficients.
    Analysis,
}

/// The values of one wavenumber, in strips that are two vectors wide.
///
/// For synthesis, a strip is two blocks of latitudes, and runs from an even degree index to the
/// last. For analysis, each chunk has a strip for every two vectors of degrees. It runs to the
/// chunk's end, one latitude at a time, and has the weights multiplied in. What would come before a
/// strip is negligible.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    /// The degrees or the blocks in each strip.
    pub lengths: &'a [usize],
    pub values: &'a [f64],
}

/// One thread's room for making values.
#[derive(Default)]
pub(crate) struct Workspace {
    maker: Maker,
    values: Scratch,
}

struct Stored {
    /// For each wavenumber: where its values lie, and its strips' lengths.
    index: Vec<(Range<usize>, Vec<usize>)>,
    values: Buffer<f64>,
}

/// The values of some wavenumbers at some latitudes, stored or made when needed.
/// Both ways give the same bits.
pub(crate) struct Tables {
    cpu: Cpu,
    /// The wavenumbers, in the order that [`Tables::get`] counts them.
    pub series: Vec<Series>,
    pub latitudes: Latitudes,
    stored: Option<[Stored; 2]>,
}

impl Tables {
    pub fn new(cpu: Cpu, series: Vec<Series>, latitudes: Latitudes, store: bool) -> Result<Self> {
        let mut tables = Self { cpu, series, latitudes, stored: None };
        if store {
            tables.stored =
                Some([tables.store(Direction::Synthesis)?, tables.store(Direction::Analysis)?]);
        }
        Ok(tables)
    }

    pub fn get<'a>(&'a self, index: usize, way: Direction, room: &'a mut Workspace) -> Table<'a> {
        if let Some(stored) = &self.stored {
            let Stored { index: entries, values } = &stored[way as usize];
            let (range, lengths) = &entries[index];
            return Table { lengths, values: &values[range.clone()] };
        }
        let values = room.values.first(self.capacity(self.series[index]));
        let len = self.make(self.series[index], way, &mut room.maker, values);
        Table { lengths: &room.maker.lengths, values: &values[..len] }
    }

    /// The most values that a table of `series` can have.
    fn capacity(&self, series: Series) -> usize {
        series.padded * self.latitudes.sines.len()
    }

    fn store(&self, way: Direction) -> Result<Stored> {
        let mut values =
            Buffer::new(self.series.iter().map(|&series| self.capacity(series)).sum())?;
        let (mut maker, mut index, mut end) = (Maker::default(), Vec::new(), 0);
        for &series in &self.series {
            let len = self.make(series, way, &mut maker, &mut values[end..]);
            index.push((end..end + len, maker.lengths.clone()));
            end += len;
        }
        Ok(Stored { index, values })
    }

    /// Returns the number of values.
    fn make(&self, series: Series, way: Direction, maker: &mut Maker, out: &mut [f64]) -> usize {
        let (cpu, latitudes, lanes) = (self.cpu, &self.latitudes, self.cpu.lanes());
        maker.recurrence.reset(series);
        maker.lengths.clear();
        let mut len = 0;
        if way == Direction::Synthesis {
            maker.lengths.resize(latitudes.first_block(series.m) / 2, 0);
            for block in (2 * maker.lengths.len()..latitudes.blocks()).step_by(2) {
                maker.evaluate(cpu, series, &latitudes.sines[block * lanes..], 2);
                len += maker.pack_for_synthesis(series, lanes, &mut out[len..]);
            }
        } else {
            for (_, blocks) in latitudes.reached(series.m) {
                maker.evaluate(cpu, series, &latitudes.sines[blocks.start * lanes..], blocks.len());
                let (weights, out) =
                    (&latitudes.weights[blocks.start * lanes..blocks.end * lanes], &mut out[len..]);
                len += dispatch!(cpu, V => maker.pack_for_analysis::<V>(series, weights, out));
            }
        }
        len
    }
}

#[derive(Default)]
struct Maker {
    recurrence: Recurrence,
    /// `[pair of blocks][degree][2]` vectors.
    untrimmed: Scratch,
    /// For each block, the first degree index that is not negligible.
    first_degrees: Vec<usize>,
    lengths: Vec<usize>,
}

impl Maker {
    /// Makes the values of the first `blocks` of `sines`.
    fn evaluate(&mut self, cpu: Cpu, series: Series, sines: &[f64], blocks: usize) {
        self.first_degrees.clear();
        let untrimmed =
            self.untrimmed.first(series.padded * blocks.next_multiple_of(2) * cpu.lanes());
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
        let start = if first == series.count { first } else { first & !1 };
        let values = &self.untrimmed.values()[start * 2 * lanes..series.count * 2 * lanes];
        out[..values.len()].copy_from_slice(values);
        self.lengths.push(series.count - start);
        values.len()
    }

    #[inline(always)]
    fn pack_for_analysis<V: Vector>(
        &mut self,
        series: Series,
        weights: &[f64],
        out: &mut [f64],
    ) -> usize {
        let untrimmed: &[[V; 2]] = bytemuck::cast_slice(self.untrimmed.values());
        let (out, mut len) = (cast_slice_mut::<f64, V>(out), 0);
        let blocks = weights.len() / V::LANES;
        for k in (0..series.padded).step_by(2 * V::LANES) {
            let width = ((series.padded - k) / V::LANES).min(2);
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
