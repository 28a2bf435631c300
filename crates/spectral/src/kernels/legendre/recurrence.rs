//! The Legendre transform with no table: the functions are made in registers while they are summed.
//!
//! With few fields, a table is read once for little work, and memory sets the pace. The recurrence
//! here is Ishioka's (2018), which takes two degrees in one step of two multiply-adds. With x the
//! sine of latitude, P(k) the function of degree m + k and e(k) its [`epsilon`], let
//! P(2l + 1) = x s(l) p(l). Then, for well-chosen scales s,
//!
//! ```text
//! p(l + 1) = (a(l) x^2 + b(l)) p(l) + p(l - 1)
//! P(2l)    = e(2l + 1) s(l) p(l) + e(2l) s(l - 1) p(l - 1)
//! ```
//!
//! so the one sequence p serves both parities. A *tile* is a few vectors of neighbouring latitudes.
//! Its sums start from stored values, at the step where the first of them stops being negligible.
//!
//! The tiles are cut from all of the rank's latitudes, without the padding between bands. A rank
//! that has every latitude therefore gets the same bits however they are dealt to the process rows.
// Loops over a constant range are unrolled into registers, and read best with indices.
#![allow(clippy::needless_range_loop)]

use bytemuck::{cast_slice, cast_slice_mut};

use super::latitudes::Latitudes;
use super::seeds::{Step, WaveSeeds, tile_vectors};
use super::{CELL, CellsIn, CellsOut};
use crate::Result;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::kernels::simd::{Cpu, MAX_LANES, Vector, dispatch};

/// Analysis takes this many steps at all latitudes at a time, so that their sums stay in cache.
const STEPS_PER_SWEEP: usize = 64;

/// The recurrences of some wavenumbers at some latitudes.
pub(super) struct Recurrences {
    cpu: Cpu,
    /// By latitude, with zeros up to a whole tile: x, the quadrature's weight, and the variable of
    /// the recurrence. That is x^2, or x^2 - 1 in the polar tiles, where that is more exact.
    sines: Vec<f64>,
    weights: Vec<f64>,
    squares: Vec<f64>,
    polar_tiles: usize,
    /// For each block of cells: its first latitude in those lists.
    block_starts: Vec<usize>,
    waves: Vec<WaveSeeds>,
}

/// One thread's working memory.
#[derive(Default)]
pub(super) struct RecurrenceScratch {
    /// One field's real and imaginary parts, as they multiply p: by degree index.
    series: Scratch,
    /// One field's cells, as `[even real, even imaginary, odd real, odd imaginary][latitude]`.
    cells: Scratch,
    /// In analysis: each tile's p between two sweeps, and then a sweep's sums.
    sums: Scratch,
}

impl Recurrences {
    pub fn new(cpu: Cpu, series: &[Series], latitudes: &Latitudes) -> Result<Self> {
        let (nodes, tile) = (&latitudes.nodes, tile_vectors(cpu.lanes()) * cpu.lanes());
        let polar_tiles = nodes.chunks(tile).take_while(|tile| tile[0].sine.powi(2) > 0.5).count();
        let list = |value: &dyn Fn(usize) -> f64| {
            let mut list: Vec<_> = (0..nodes.len()).map(value).collect();
            list.resize(nodes.len().next_multiple_of(tile), 0.0);
            list
        };
        let squares = list(&|index| match index < polar_tiles * tile {
            true => -nodes[index].cosine_square,
            false => nodes[index].sine * nodes[index].sine,
        });
        let seeds = |&series: &Series| WaveSeeds::new(cpu, series, nodes, &squares, polar_tiles);
        Ok(Self {
            cpu,
            waves: series.iter().map(seeds).collect::<Result<_>>()?,
            sines: list(&|index| nodes[index].sine),
            weights: list(&|index| nodes[index].weight),
            squares,
            polar_tiles,
            block_starts: latitudes.block_starts.clone(),
        })
    }

    /// The values from one part of [`RecurrenceScratch::cells`] to the next. The last block of a
    /// band may reach beyond the last tile.
    fn pitch(&self) -> usize {
        self.sines.len() + MAX_LANES
    }

    /// Sums the series in `panel` at the latitudes from `first_block` on.
    pub fn synthesize(
        &self,
        wave: usize,
        panel: &[f64],
        out: CellsOut<'_, '_>,
        first_block: usize,
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (wave, pitch) = (&self.waves[wave], self.pitch());
        let series = wave.series;
        let terms = scratch.series.values(4 * wave.steps.len());
        let cells = scratch.cells.values(CELL * pitch);
        prefetcher.spread(out.places.len() * wave.starts.len());
        for (field, &place) in panel.chunks_exact(series.size()).zip(out.places) {
            dispatch!(self.cpu, V => {
                for (part, terms) in terms.chunks_exact_mut(2 * wave.steps.len()).enumerate() {
                    wave.make_terms(&field[series.part(part)..][..series.count], terms);
                }
                match tile_vectors(V::LANES) {
                    4 => self.sum_tiles::<V, 4>(wave, terms, cells, prefetcher),
                    _ => self.sum_tiles::<V, 2>(wave, terms, cells, prefetcher),
                }
                let pieces = out.pieces.iter_mut();
                let blocks = pieces.flat_map(|piece| cast_slice_mut::<f64, [V; CELL]>(piece).chunks_exact_mut(out.width));
                for (block, &start) in blocks.zip(&self.block_starts).skip(first_block) {
                    for part in 0..CELL {
                        block[place][part] = V::load(&cells[part * pitch + start..]);
                    }
                }
            });
        }
    }

    #[inline(always)]
    fn sum_tiles<V: Vector, const W: usize>(
        &self,
        wave: &WaveSeeds,
        terms: &[f64],
        cells: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        let (pitch, width) = (self.pitch(), W * V::LANES);
        for part in cells.chunks_exact_mut(pitch) {
            part[..wave.first_tile * width].fill(0.0);
            part[self.sines.len()..].fill(0.0);
        }
        let (real, imaginary) = terms.as_chunks::<4>().0.split_at(wave.steps.len() / 2);
        let steps = wave.steps.as_chunks::<2>().0;
        for (live, &start) in wave.starts.iter().enumerate() {
            prefetcher.step();
            let number = wave.first_tile + live;
            let mut tile = self.tile::<V, W>(number, &wave.seeds[2 * width * live..]);
            let mut sums = [[V::zero(); W]; CELL];
            let terms = real[start / 2..].iter().zip(&imaginary[start / 2..]);
            for (steps, (real, imaginary)) in steps[start / 2..].iter().zip(terms) {
                for turn in 0..2 {
                    let (even, odd) = (2 * turn, 2 * turn + 1);
                    let terms = [real[even], imaginary[even], real[odd], imaginary[odd]];
                    for part in 0..CELL {
                        let term = V::splat(terms[part]);
                        for vector in 0..W {
                            sums[part][vector] =
                                tile.p[turn][vector].mul_add(term, sums[part][vector]);
                        }
                    }
                    tile.advance(turn, &steps[turn]);
                }
            }
            for vector in 0..W {
                let at = number * width + vector * V::LANES;
                let sine = V::load(&self.sines[at..]);
                for part in 0..CELL {
                    let sum = if part < 2 { sums[part][vector] } else { sums[part][vector] * sine };
                    sum.store(&mut cells[part * pitch + at..]);
                }
            }
        }
    }

    /// Integrates over latitude, overwriting all of `panel`.
    pub fn analyze(
        &self,
        wave: usize,
        input: CellsIn<'_>,
        panel: &mut [f64],
        scratch: &mut RecurrenceScratch,
        prefetcher: &mut Prefetcher,
    ) {
        let (wave, pitch) = (&self.waves[wave], self.pitch());
        let (series, lanes) = (wave.series, self.cpu.lanes());
        let fields = panel.len() / series.size();
        let terms = scratch.series.values(4 * wave.steps.len());
        let cells = scratch.cells.values(CELL * pitch);
        let sums = scratch.sums.values(wave.seeds.len() + STEPS_PER_SWEEP * CELL * lanes);
        let blocks =
            input.chunks.iter().map(|chunk| chunk.len()).sum::<usize>() / (fields * CELL * lanes);
        let starts = &self.block_starts[self.block_starts.len() - blocks..];
        prefetcher
            .spread(fields * wave.starts.len() * wave.steps.len().div_ceil(STEPS_PER_SWEEP) / 2);
        for (number, field) in panel.chunks_exact_mut(series.size()).enumerate() {
            dispatch!(self.cpu, V => {
                for part in cells.chunks_exact_mut(pitch) {
                    part[..starts.first().map_or(pitch, |&start| start)].fill(0.0);
                    part[starts.last().map_or(pitch, |&start| start)..].fill(0.0);
                }
                // A block's padding is overwritten by the next block, or has a weight of 0.
                let blocks = input.chunks.iter().flat_map(|chunk| cast_slice::<f64, [V; CELL]>(chunk).chunks_exact(fields));
                for (block, &start) in blocks.zip(starts) {
                    let [a, b, c, d] = block[number];
                    let ([even_re, odd_re], [even_im, odd_im]) = (V::interleave(a, b), V::interleave(c, d));
                    for (part, values) in [even_re, even_im, odd_re, odd_im].into_iter().enumerate() {
                        values.store(&mut cells[part * pitch + start..]);
                    }
                }
                match tile_vectors(V::LANES) {
                    4 => self.integrate_tiles::<V, 4>(wave, cells, sums, terms, prefetcher),
                    _ => self.integrate_tiles::<V, 2>(wave, cells, sums, terms, prefetcher),
                }
                field.fill(0.0);
                for (part, terms) in terms.chunks_exact(2 * wave.steps.len()).enumerate() {
                    wave.collect_terms(terms, &mut field[series.part(part)..][..series.count]);
                }
            });
        }
    }

    #[inline(always)]
    fn integrate_tiles<V: Vector, const W: usize>(
        &self,
        wave: &WaveSeeds,
        cells: &mut [f64],
        scratch: &mut [f64],
        terms: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        let (pitch, width, count) = (self.pitch(), W * V::LANES, wave.steps.len());
        for at in (wave.first_tile * width..self.sines.len()).step_by(V::LANES) {
            let even = V::load(&self.weights[at..]);
            let odd = even * V::load(&self.sines[at..]);
            for part in 0..CELL {
                let values = &mut cells[part * pitch + at..];
                (V::load(values) * if part < 2 { even } else { odd }).store(values);
            }
        }
        let (saved, sums) = scratch.split_at_mut(wave.seeds.len());
        saved.copy_from_slice(&wave.seeds);
        for first in (0..count).step_by(STEPS_PER_SWEEP) {
            let end = count.min(first + STEPS_PER_SWEEP);
            let sums = &mut cast_slice_mut::<f64, [V; CELL]>(sums)[..end - first];
            sums.fill([V::zero(); CELL]);
            for (live, &start) in wave.starts.iter().enumerate().filter(|(_, start)| **start < end)
            {
                prefetcher.step();
                let (number, start) = (wave.first_tile + live, start.max(first));
                let saved = &mut saved[2 * width * live..][..2 * width];
                let mut tile = self.tile::<V, W>(number, saved);
                let mut values = [[V::zero(); W]; CELL];
                for part in 0..CELL {
                    values[part] = load_vectors(&cells[part * pitch + number * width..]);
                }
                let steps = wave.steps[start..end].as_chunks::<2>().0;
                for (steps, sums) in steps.iter().zip(sums[start - first..].as_chunks_mut::<2>().0)
                {
                    for turn in 0..2 {
                        for part in 0..CELL {
                            let mut sum = sums[turn][part];
                            for vector in 0..W {
                                sum = tile.p[turn][vector].mul_add(values[part][vector], sum);
                            }
                            sums[turn][part] = sum;
                        }
                        tile.advance(turn, &steps[turn]);
                    }
                }
                saved.copy_from_slice(cast_slice(tile.p.as_flattened()));
            }
            add_lanes(sums, first, terms);
        }
    }

    #[inline(always)]
    fn tile<V: Vector, const W: usize>(&self, number: usize, p: &[f64]) -> Tile<V, W> {
        Tile {
            squares: load_vectors(&self.squares[number * W * V::LANES..]),
            p: [load_vectors(p), load_vectors(&p[W * V::LANES..])],
            is_polar: number < self.polar_tiles,
        }
    }
}

/// The recurrence at `W` vectors of latitudes.
struct Tile<V, const W: usize> {
    squares: [V; W],
    /// p at the latest even step, and at the latest odd one.
    p: [[V; W]; 2],
    is_polar: bool,
}

impl<V: Vector, const W: usize> Tile<V, W> {
    /// Makes p of the next step, from that of a step whose parity is `turn`.
    #[inline(always)]
    fn advance(&mut self, turn: usize, step: &Step) {
        let (a, b) = (V::splat(step.a), V::splat(step.b[usize::from(self.is_polar)]));
        for vector in 0..W {
            let factor = self.squares[vector].mul_add(a, b);
            self.p[1 - turn][vector] =
                factor.mul_add(self.p[turn][vector], self.p[1 - turn][vector]);
        }
    }
}

#[inline(always)]
fn load_vectors<V: Vector, const W: usize>(values: &[f64]) -> [V; W] {
    let mut vectors = [V::zero(); W];
    vectors.copy_from_slice(V::slice(&values[..W * V::LANES]));
    vectors
}

/// Adds up the lanes of each of `sums`, which are those of the steps from `first` on, into `terms`.
#[inline(always)]
fn add_lanes<V: Vector>(sums: &[[V; CELL]], first: usize, terms: &mut [f64]) {
    let half = terms.len() / 2;
    for (number, sums) in sums.chunks_exact(V::LANES / 2).enumerate() {
        for part in 0..2 {
            let mut square = [V::zero(); MAX_LANES];
            for degree in 0..V::LANES {
                square[degree] = sums[degree / 2][2 * (degree % 2) + part];
            }
            V::transpose(&mut square);
            let mut total = square[0];
            for &lane in &square[1..V::LANES] {
                total = total + lane;
            }
            total.store(&mut terms[part * half + 2 * first + number * V::LANES..]);
        }
    }
}
