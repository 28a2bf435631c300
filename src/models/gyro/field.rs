//! The gyro-average, and the equation for the potential: `(2 - <J²>) phi - [phi] = <J g>`.

use commlayer::simd::{Cpu, dispatch};
use commlayer::{
    ArrayLayout, Buffer, Comm, Options, Redistribute, Transpose, TransposeAlgorithm, share,
};

use super::grid::Grid;
use super::layouts::Blocks;
use crate::Result;

/// The gyro-average J on the blocks of the home layout.
#[derive(Debug)]
pub(super) struct Bessel {
    /// By block: a row for each pair of opposite pitch angles.
    values: Buffer<f64>,
    block: usize,
}

impl Bessel {
    /// Collective.
    pub fn new(comm: &Comm, grid: &Grid, blocks: &Blocks) -> Result<Self> {
        let (pairs, row) = (grid.size.pitch.div_ceil(2), grid.size.row());
        let mut values = comm.agree(Buffer::new(blocks.len() * pairs * row))?;
        comm.threads().for_each(values.chunks_exact_mut(row).enumerate(), |(index, values)| {
            let (mode, speed) = blocks.get(index / pairs);
            for (value, at) in values.iter_mut().zip(grid.row()) {
                *value = grid.bessel([mode, speed, index % pairs], at);
            }
        });
        Ok(Self { values, block: pairs * row })
    }

    #[inline(always)]
    pub fn row(&self, grid: &Grid, block: usize, pitch: usize) -> &[f64] {
        let row = grid.size.row();
        &self.values[block * self.block + grid.folded(pitch) * row..][..row]
    }
}

/// Adds one row's share to the mean of J g over the pitch angles. The first pitch angle starts it.
#[inline(always)]
pub(super) fn add_moment(grid: &Grid, pitch: usize, bessel: &[f64], g: &[f64], moment: &mut [f64]) {
    let weight = grid.pitch_weights[pitch];
    if pitch == 0 {
        moment.fill(0.0);
    }
    for ((moment, bessel), g) in moment.iter_mut().zip(bessel).zip(g) {
        *moment += weight * bessel * g;
    }
}

/// A mean over the speeds, which the ranks of a column of the process grid divide among them.
///
/// One rank adds all the terms of a value, in the order of the speeds, so the bits do not depend on
/// the process grid.
#[derive(Debug)]
struct SpeedMean {
    weights: Vec<f64>,
    /// The values of one mode and one speed.
    len: usize,
    /// `None` if this rank has all speeds.
    shared: Option<SharedMean>,
}

#[derive(Debug)]
struct SharedMean {
    ranks: usize,
    /// Brings all speeds of this rank's share of the values to `terms`.
    collect: Redistribute<f64>,
    terms: Vec<f64>,
    means: Vec<f64>,
    /// Gives every rank the `means` of all.
    spread: Transpose<f64>,
}

impl SpeedMean {
    /// Collective over `column`.
    fn new(column: &Comm, grid: &Grid, modes: usize, options: Options) -> Result<Self> {
        let (ranks, len) = (column.size(), 2 * grid.size.row());
        let plan = || -> Result<SharedMean> {
            let shape = [modes, grid.size.energy, len];
            let [from, to] = [1, 2].map(|axis| ArrayLayout::slabs(column, shape, axis));
            let counts: Vec<_> =
                (0..ranks).map(|rank| modes * share(len, ranks, rank).len()).collect();
            let (own, algorithm) = (counts[column.rank()], TransposeAlgorithm::default());
            Ok(SharedMean {
                ranks,
                collect: Redistribute::with_method(column, &from, &to, algorithm, options)?,
                terms: vec![0.0; to.len()],
                means: vec![0.0; own],
                spread: Transpose::new(column, algorithm, &vec![own; ranks], &counts, options)?,
            })
        };
        let shared = (ranks > 1).then(plan).transpose()?;
        Ok(Self { weights: grid.speed_weights.clone(), len, shared })
    }

    /// Collective over the column. From `[mode][speed][value]` to `[mode][value]`.
    fn run(&mut self, comm: &Comm, terms: &[f64], means: &mut [f64]) -> Result<()> {
        let Some(shared) = &mut self.shared else {
            add_up(comm, &self.weights, self.len, terms, means);
            return Ok(());
        };
        shared.collect.run(terms, &mut shared.terms)?;
        let own = shared.means.len() / (means.len() / self.len);
        add_up(comm, &self.weights, own.max(1), &shared.terms, &mut shared.means);
        let send = |block: &mut [f64]| block.copy_from_slice(&shared.means);
        shared.spread.start(|outbox| outbox.iter_mut().for_each(send))?;
        Ok(shared.spread.finish(|inbox| {
            for (rank, block) in inbox.iter().enumerate() {
                let part = share(self.len, shared.ranks, rank);
                for (from, to) in block.chunks(part.len().max(1)).zip(means.chunks_mut(self.len)) {
                    to[part.clone()].copy_from_slice(from);
                }
            }
        })?)
    }
}

fn add_up(comm: &Comm, weights: &[f64], len: usize, terms: &[f64], means: &mut [f64]) {
    let modes = terms.chunks(weights.len() * len).zip(means.chunks_mut(len));
    comm.threads().for_each(modes, |(terms, means)| {
        means.fill(0.0);
        dispatch!(Cpu::detect(), _ => {
            for (terms, weight) in terms.chunks(len).zip(weights) {
                means.iter_mut().zip(terms).for_each(|(mean, term)| *mean += weight * term);
            }
        });
    });
}

/// The potential of this rank's modes.
#[derive(Debug)]
pub(super) struct Field {
    comm: Comm,
    mean: SpeedMean,
    /// By mode, a row of 1/(2 - <J²>).
    response: Vec<f64>,
    /// If this rank has ky = 0: for each kx, the factor from [<J g>/(2 - <J²>)] to [phi].
    zonal: Option<Vec<f64>>,
    /// By block, the real and the imaginary row of the mean of J g over the pitch angles.
    pub moments: Buffer<f64>,
    /// By mode, the real and the imaginary row of phi.
    pub potential: Vec<f64>,
}

impl Field {
    /// Collective over `column`, whose ranks have the same modes.
    pub fn new(
        column: &Comm,
        grid: &Grid,
        blocks: &Blocks,
        bessel: &Bessel,
        options: Options,
    ) -> Result<Self> {
        let (row, modes) = (grid.size.row(), blocks.modes.len());
        let mut mean = SpeedMean::new(column, grid, modes, options)?;
        let mut moments = column.agree(Buffer::new(blocks.len() * 2 * row))?;
        for (block, moment) in moments.chunks_exact_mut(2 * row).enumerate() {
            for pitch in 0..grid.size.pitch {
                let bessel = bessel.row(grid, block, pitch);
                add_moment(grid, pitch, bessel, bessel, &mut moment[..row]);
            }
        }
        let mut potential = vec![0.0; modes * 2 * row];
        mean.run(column, &moments, &mut potential)?;
        let squares = potential.chunks_exact(2 * row).flat_map(|rows| &rows[..row]);
        let response: Vec<_> = squares.map(|square| 1.0 / (2.0 - square)).collect();
        // A potential that is the same everywhere has no effect, and is left at zero.
        let factor = |kx: usize| match grid.kx[kx] {
            0.0 => 0.0,
            _ => 1.0 / (1.0 - surface_mean(grid, &response, kx)),
        };
        let zonal = (grid.ky[blocks.modes.start] == 0.0)
            .then(|| (0..grid.size.radial).map(factor).collect());
        Ok(Self { comm: column.clone(), mean, response, zonal, moments, potential })
    }

    /// Collective over the column. Finds the potential from the moments.
    pub fn solve(&mut self, grid: &Grid) -> Result<()> {
        let _span = self.comm.profiler().span("field");
        let row = grid.size.row();
        self.mean.run(&self.comm, &self.moments, &mut self.potential)?;
        for (index, phi) in self.potential.chunks_exact_mut(row).enumerate() {
            let response = &self.response[index / 2 * row..][..row];
            phi.iter_mut().zip(response).for_each(|(phi, response)| *phi *= response);
            let Some(zonal) = self.zonal.as_ref().filter(|_| index < 2) else { continue };
            for (kx, factor) in zonal.iter().enumerate() {
                let mean = factor * surface_mean(grid, phi, kx);
                (kx..row).step_by(zonal.len()).for_each(|at| phi[at] += mean * response[at]);
            }
        }
        Ok(())
    }
}

/// The mean over theta of one kx of a row.
pub(super) fn surface_mean(grid: &Grid, row: &[f64], kx: usize) -> f64 {
    let values = row[kx..].iter().step_by(grid.size.radial);
    values.zip(&grid.theta_weights).map(|(value, weight)| value * weight).sum()
}
