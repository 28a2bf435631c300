//! A Runge-Kutta stage: streaming, the mirror force, the drifts, the drive and the damping.
//!
//! A row is contiguous in theta and kx together. So a difference in theta is a sum of shifted rows,
//! and the vectors are full for any count of kx.

use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch};
use commlayer::{Buffer, Comm};

use super::field::{Bessel, add_moment};
use super::grid::Grid;
use super::layouts::Blocks;
use super::{Case, Size};
use crate::Result;

/// The points in theta that the differences reach to each side.
const REACH: usize = 3;
/// The vectors that share each element of a matrix over the pitch angles.
pub(super) const WIDE: usize = 4;
/// Rows are padded to a multiple of this many values.
const PADDING: usize = WIDE * MAX_LANES;
/// The values of a row whose rates are held at once.
const PIECE: usize = 8 * PADDING;

/// The coefficients of the linear terms. Their rows are padded.
#[derive(Debug)]
pub(super) struct Linear {
    cpu: Cpu,
    /// The length of a padded row.
    padded: usize,
    /// The room for ghosts before a row of scratch, and after it.
    margin: usize,
    /// (1 - xi²) d/dxi.
    derivative: Vec<f64>,
    /// eps B sin(theta) / (2 q).
    mirror: Vec<f64>,
    /// For each of this rank's modes, the rows of the drift and of the damping.
    modes: Vec<[Vec<f64>; 2]>,
}

/// One thread's copies, with ghosts: h for a whole block, and one row of g.
#[derive(Debug)]
pub(super) struct Scratch {
    h: Buffer<f64>,
    g: Buffer<f64>,
}

/// What a stage reads. It leaves `base + dt (L state + N)`, where `L` is the linear terms and `N` is
/// what its output holds beforehand, or zero in a case without the nonlinear term.
#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub grid: &'a Grid,
    pub blocks: &'a Blocks,
    pub bessel: &'a Bessel,
    pub potential: &'a [f64],
    pub state: &'a [f64],
    pub base: &'a [f64],
    pub dt: f64,
}

/// The factors of one pitch angle and one speed, for one of the two parts.
#[derive(Clone, Copy)]
struct Factors {
    speed: f64,
    /// v xi / q, over 60 steps in theta.
    streaming: f64,
    /// These multiply the other part, so they have the sign that multiplying by i gives it.
    drift: f64,
    drive: f64,
}

impl Linear {
    pub fn new(grid: &Grid, blocks: &Blocks) -> Self {
        let (parameters, padded) = (&grid.parameters, grid.size.row().next_multiple_of(PADDING));
        let row = |values: &mut dyn Iterator<Item = f64>| -> Vec<f64> {
            values.chain(std::iter::repeat(0.0)).take(padded).collect()
        };
        let mirror = |(theta, _): (usize, usize)| {
            parameters.epsilon * grid.field[theta] * grid.theta[theta].sin()
                / (2.0 * parameters.safety_factor)
        };
        let highest = [grid.kx[grid.size.radial - 1], grid.ky[grid.size.modes - 1]];
        let damping = |kx: f64, ky: f64| match parameters.case {
            Case::Turbulence => {
                parameters.damping * ((kx / highest[0]).powi(4) + (ky / highest[1]).powi(4))
            }
            Case::Linear | Case::Zonal => 0.0,
        };
        let of_mode = |mode: usize| {
            let mut dampings = grid.row().map(|(_, kx)| damping(grid.kx[kx], grid.ky[mode]));
            [row(&mut grid.drifts(mode)), row(&mut dampings)]
        };
        Self {
            cpu: Cpu::detect(),
            padded,
            margin: (REACH * grid.size.radial).next_multiple_of(MAX_LANES),
            derivative: grid.pitch_matrix(|degree, xi, now, below| degree * (below - xi * now)),
            mirror: row(&mut grid.row().map(mirror)),
            modes: blocks.modes.clone().map(of_mode).collect(),
        }
    }

    pub fn scratch(&self, size: Size) -> Result<Scratch> {
        Ok(Scratch {
            h: Buffer::new(2 * size.pitch * self.pitch())?,
            g: Buffer::new(self.pitch())?,
        })
    }

    /// The distance between rows of scratch.
    fn pitch(&self) -> usize {
        self.padded + 2 * self.margin
    }

    /// Does a stage on all blocks, and leaves the moments of its output.
    pub fn advance(
        &self,
        comm: &Comm,
        scratch: &mut [Scratch],
        stage: Stage<'_>,
        output: &mut [f64],
        moments: &mut [f64],
    ) {
        let _span = comm.profiler().span("linear");
        let size = stage.grid.size;
        let blocks =
            output.chunks_exact_mut(size.block()).zip(moments.chunks_exact_mut(2 * size.row()));
        comm.threads().for_each_with(scratch, blocks.enumerate(), |scratch, (block, (output, moments))| {
            dispatch!(self.cpu, V => self.advance_block::<V>(scratch, stage, block, output, moments));
        });
    }

    #[inline(always)]
    fn advance_block<V: Vector>(
        &self,
        scratch: &mut Scratch,
        stage: Stage<'_>,
        block: usize,
        output: &mut [f64],
        moments: &mut [f64],
    ) {
        let Stage { grid, blocks, bessel, dt, .. } = stage;
        let (size, row, (mode, speed)) = (grid.size, grid.size.row(), blocks.get(block));
        let own_mode = mode - blocks.modes.start;
        let state = &stage.state[block * size.block()..][..size.block()];
        let base = &stage.base[block * size.block()..][..size.block()];
        let potential = &stage.potential[own_mode * 2 * row..][..2 * row];
        let (h, g) = (&mut scratch.h[..], &mut scratch.g[..]);

        for (index, h) in h.chunks_exact_mut(self.pitch()).enumerate() {
            let (g, phi) = (&state[index * row..][..row], &potential[index % 2 * row..][..row]);
            let terms = g.iter().zip(bessel.row(grid, block, index / 2)).zip(phi);
            for (h, ((g, bessel), phi)) in h[self.margin..].iter_mut().zip(terms) {
                *h = g + bessel * phi;
            }
            self.fill_ghosts(grid, mode, h);
        }

        let mut rates = [V::zero(); PIECE / 2];
        for (index, output) in output.chunks_exact_mut(row).enumerate() {
            let (pitch, part) = (index / 2, index % 2);
            g[self.margin..][..row].copy_from_slice(&state[index * row..][..row]);
            self.fill_ghosts(grid, mode, g);
            let factors = Factors::new(grid, [mode, speed, pitch], part);
            let other_potential = &potential[(1 - part) * row..][..row];
            let bessel = bessel.row(grid, block, pitch);
            for (piece, output) in output.chunks_mut(PIECE).enumerate() {
                let start = piece * PIECE;
                let rates = &mut rates[..output.len().next_multiple_of(PADDING) / V::LANES];
                let derivative = &self.derivative[pitch * size.pitch..][..size.pitch];
                combine(
                    derivative,
                    &h[part * self.pitch() + self.margin + start..],
                    2 * self.pitch(),
                    rates,
                );
                self.add_rates(size, [own_mode, index, start], factors, [h, g], rates);

                let (rates, len): (&[f64], _) = (bytemuck::cast_slice(rates), output.len());
                let (rates, base) = (&rates[..len], &base[index * row + start..][..len]);
                let (bessel, phi) = (&bessel[start..][..len], &other_potential[start..][..len]);
                if grid.parameters.case != Case::Turbulence {
                    output.fill(0.0);
                }
                for at in 0..len {
                    let rate = rates[at] + factors.drive * bessel[at] * phi[at];
                    output[at] = base[at] + dt * (output[at] + rate);
                }
                add_moment(grid, pitch, bessel, output, &mut moments[part * row + start..][..len]);
            }
        }
    }

    /// Turns (1 - xi²) dh/dxi into the rates of all terms but the drive. They belong to row `index`
    /// of a block of this rank's `mode`, from the value `start` on.
    #[inline(always)]
    fn add_rates<V: Vector>(
        &self,
        size: Size,
        [mode, index, start]: [usize; 3],
        factors: Factors,
        [h, g]: [&[f64]; 2],
        rates: &mut [V],
    ) {
        let (count, centre) = (rates.len(), self.margin + start);
        let other = vectors::<V>(h, (index ^ 1) * self.pitch() + centre, count);
        let h = shifted::<V>(h, index * self.pitch() + centre, size.radial, count);
        let g = shifted::<V>(g, centre, size.radial, count);
        let mirror = vectors::<V>(&self.mirror, start, count);
        let drift = vectors::<V>(&self.modes[mode][0], start, count);
        let damping = vectors::<V>(&self.modes[mode][1], start, count);
        let (streaming, upwind) = (V::splat(factors.streaming), V::splat(factors.streaming.abs()));
        for at in 0..count {
            let slope = (h[5][at] - h[1][at]).neg_mul_add(V::splat(9.0), h[6][at] - h[0][at]);
            let slope = (h[4][at] - h[2][at]).mul_add(V::splat(45.0), slope);
            let sixth = (g[5][at] + g[1][at]).neg_mul_add(V::splat(6.0), g[6][at] + g[0][at]);
            let sixth = (g[4][at] + g[2][at]).mul_add(V::splat(15.0), sixth);
            let sixth = g[3][at].neg_mul_add(V::splat(20.0), sixth);
            let rate = slope.neg_mul_add(streaming, rates[at] * (mirror[at] * factors.speed));
            let rate = other[at].mul_add(drift[at] * factors.drift, sixth.mul_add(upwind, rate));
            rates[at] = g[3][at].neg_mul_add(damping[at], rate);
        }
    }

    /// Continues a row of scratch past both ends of theta: g(kx, theta + 2 pi) is g(kx + shift,
    /// theta), and zero past the last kx.
    #[inline(always)]
    fn fill_ghosts(&self, grid: &Grid, mode: usize, row: &mut [f64]) {
        let (radial, len, shift) = (grid.size.radial, grid.size.row(), grid.shifts[mode]);
        let (first, linked) =
            (grid.active.start, grid.active.len().saturating_sub(shift.unsigned_abs()));
        let high = grid.active.end - linked;
        let (source, target) = if shift >= 0 { (high, first) } else { (first, high) };
        row[self.margin - REACH * radial..self.margin].fill(0.0);
        row[self.margin + len..][..REACH * radial].fill(0.0);
        for ghost in 0..REACH {
            let (start, end) =
                (self.margin + ghost * radial, self.margin + len - (ghost + 1) * radial);
            row.copy_within(start + source..start + source + linked, start + len + target);
            row.copy_within(end + target..end + target + linked, end - len + source);
        }
    }
}

impl Factors {
    #[inline(always)]
    fn new(grid: &Grid, [mode, speed, pitch]: [usize; 3], part: usize) -> Self {
        let (parameters, speed, xi) = (&grid.parameters, grid.speeds[speed], grid.pitches[pitch]);
        let (energy, sign) = (0.5 * speed * speed, if part == 0 { -1.0 } else { 1.0 });
        let gradient =
            parameters.density_gradient + parameters.temperature_gradient * (energy - 1.5);
        Self {
            speed,
            streaming: speed * xi / (parameters.safety_factor * 60.0 * grid.theta_step),
            drift: -sign * energy * (1.0 + xi * xi),
            drive: sign * grid.ky[mode] * gradient,
        }
    }
}

/// The sum of the rows that lie `stride` apart in `rows`, each times its factor. The count of
/// `sums` must be a multiple of [`WIDE`].
#[inline(always)]
pub(super) fn combine<V: Vector>(factors: &[f64], rows: &[f64], stride: usize, sums: &mut [V]) {
    for (index, sums) in sums.as_chunks_mut::<WIDE>().0.iter_mut().enumerate() {
        let mut totals = [V::zero(); WIDE];
        for (row, &factor) in factors.iter().enumerate() {
            let values = vectors::<V>(rows, row * stride + index * WIDE * V::LANES, WIDE);
            for (total, value) in totals.iter_mut().zip(values) {
                *total = value.mul_add(V::splat(factor), *total);
            }
        }
        *sums = totals;
    }
}

#[inline(always)]
fn vectors<V: Vector>(values: &[f64], start: usize, count: usize) -> &[V] {
    &V::slice(&values[start..start + count * V::LANES])[..count]
}

/// The vectors from `centre` on, as seen from each point of the stencil.
#[inline(always)]
fn shifted<V: Vector>(values: &[f64], centre: usize, step: usize, count: usize) -> [&[V]; 7] {
    let first = centre - REACH * step;
    [
        vectors(values, first, count),
        vectors(values, first + step, count),
        vectors(values, first + 2 * step, count),
        vectors(values, centre, count),
        vectors(values, centre + step, count),
        vectors(values, centre + 2 * step, count),
        vectors(values, centre + 3 * step, count),
    ]
}
