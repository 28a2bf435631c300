//! The nonlinear term on a rank's planes of ky and kx, and the potential that it needs there.

use std::ops::Range;

use commlayer::{Buffer, Comm, Options, Transpose, TransposeAlgorithm, share};

use super::bracket::{Bracket, Scratch};
use super::grid::Grid;
use super::layouts::{Layout, PITCH, SPEED, THETA};
use crate::Result;

#[derive(Debug)]
pub(super) struct Nonlinear {
    /// The row of the process grid.
    comm: Comm,
    bracket: Bracket,
    scratch: Vec<Scratch>,
    /// J on each plane.
    bessel: Buffer<f64>,
    /// The theta that each rank of the row has.
    thetas: Vec<Range<usize>>,
    /// Brings each rank the potential of all modes, at its own theta.
    spread: Transpose<f64>,
    /// `[theta][part][ky][kx]`
    potential: Vec<f64>,
}

impl Nonlinear {
    /// Collective over `row`, whose ranks divide the modes in the home layout.
    pub fn new(row: &Comm, grid: &Grid, planes: &Layout, options: Options) -> Result<Self> {
        let (size, plane) = (grid.size, grid.size.modes * grid.size.radial);
        let [speeds, pitches, own] =
            [SPEED, PITCH, THETA].map(|axis| planes.ranges()[axis].clone());
        let thetas = row.all_gather(&[own.start, own.end])?;
        let thetas: Vec<_> = thetas.iter().map(|ends| ends[0]..ends[1]).collect();
        let count = |from: usize, to: usize| {
            2 * share(size.modes, row.size(), from).len() * thetas[to].len() * size.radial
        };
        let sends: Vec<_> = (0..row.size()).map(|to| count(row.rank(), to)).collect();
        let receives: Vec<_> = (0..row.size()).map(|from| count(from, row.rank())).collect();
        let spread =
            Transpose::new(row, TransposeAlgorithm::default(), &sends, &receives, options)?;

        let mut bessel = Buffer::new(planes.len() / 2)?;
        row.threads().for_each(bessel.chunks_exact_mut(plane).enumerate(), |(index, values)| {
            let (velocity, theta) = (index / own.len(), own.start + index % own.len());
            let speed = speeds.start + velocity / pitches.len();
            let pitch = pitches.start + velocity % pitches.len();
            for (at, value) in values.iter_mut().enumerate() {
                *value = grid.bessel([at / size.radial, speed, pitch], (theta, at % size.radial));
            }
        });
        let bracket = Bracket::new(grid);
        let scratch =
            (0..row.threads().count()).map(|_| bracket.scratch()).collect::<Result<_>>()?;
        let potential = vec![0.0; 2 * own.len() * plane];
        Ok(Self { comm: row.clone(), bracket, scratch, bessel, thetas, spread, potential })
    }

    /// Collective over the row. Replaces g on each plane by its nonlinear term. `potential` is that
    /// of this rank's modes in the home layout.
    pub fn apply(&mut self, grid: &Grid, potential: &[f64], planes: &mut [f64]) -> Result<()> {
        let _span = self.comm.profiler().span("nonlinear");
        self.spread_potential(grid, potential)?;
        let Self { comm, bracket, scratch, bessel, thetas, potential, .. } = self;
        let (plane, own) = (grid.size.modes * grid.size.radial, thetas[comm.rank()].len());
        let planes = planes.chunks_exact_mut(2 * plane).zip(bessel.chunks_exact(plane));
        comm.threads().for_each_with(
            scratch,
            planes.enumerate(),
            |scratch, (index, (g, bessel))| {
                bracket.apply(
                    scratch,
                    &potential[index % own * 2 * plane..][..2 * plane],
                    bessel,
                    g,
                );
            },
        );
        Ok(())
    }

    fn spread_potential(&mut self, grid: &Grid, potential: &[f64]) -> Result<()> {
        let (size, radial, ranks) = (grid.size, grid.size.radial, self.comm.size());
        // A message is `[ky][part][theta][kx]`.
        self.spread.start(|outbox| {
            for (message, thetas) in outbox.iter_mut().zip(&self.thetas) {
                let pieces = message.chunks_exact_mut((thetas.len() * radial).max(1));
                for (piece, row) in pieces.zip(potential.chunks_exact(size.row())) {
                    piece.copy_from_slice(&row[thetas.start * radial..thetas.end * radial]);
                }
            }
        })?;
        let own = self.thetas[self.comm.rank()].len();
        Ok(self.spread.finish(|inbox| {
            for (rank, message) in inbox.iter().enumerate() {
                let first = share(size.modes, ranks, rank).start;
                for (index, line) in message.chunks_exact(radial).enumerate() {
                    let (mode, part, theta) =
                        (first + index / own / 2, index / own % 2, index % own);
                    let start = ((2 * theta + part) * size.modes + mode) * radial;
                    self.potential[start..][..radial].copy_from_slice(line);
                }
            }
        })?)
    }
}
