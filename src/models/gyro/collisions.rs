//! Pitch-angle scattering: nu d/dxi((1 - xi²) dh/dxi).
//!
//! The Legendre polynomials are its eigenfunctions, so a whole step is one matrix, which leaves the
//! mean over xi as it is.

use commlayer::Comm;
use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch};

use super::grid::Grid;
use super::linear::{WIDE, combine};

/// The values of each pitch angle that are set aside at once.
const PIECE: usize = 4 * WIDE * MAX_LANES;

#[derive(Debug)]
pub(super) struct Collisions {
    cpu: Cpu,
    pitches: usize,
    /// The change of h in one step.
    matrix: Vec<f64>,
    /// A piece of each pitch angle, for each thread.
    scratch: Vec<Vec<f64>>,
}

impl Collisions {
    pub fn new(comm: &Comm, grid: &Grid, dt: f64) -> Self {
        let (decay, pitches) = (-grid.parameters.collisions * dt, grid.size.pitch);
        Self {
            cpu: Cpu::detect(),
            pitches,
            matrix: grid
                .pitch_matrix(|degree, _, now, _| (decay * degree * (degree + 1.0)).exp_m1() * now),
            scratch: vec![vec![0.0; pitches * PIECE]; comm.threads().count()],
        }
    }

    /// Advances `h`, which has `blocks` blocks of one line of values for each pitch angle.
    pub fn apply(&mut self, comm: &Comm, blocks: usize, h: &mut [f64]) {
        let _span = comm.profiler().span("collisions");
        let Self { cpu, pitches, ref matrix, ref mut scratch } = *self;
        let len = h.len() / (blocks * pitches);
        comm.threads().for_each_with(
            scratch,
            h.chunks_exact_mut((len * pitches).max(1)),
            |old, h| {
                dispatch!(cpu, V => scatter::<V>(matrix, len, old, h));
            },
        );
    }
}

#[inline(always)]
fn scatter<V: Vector>(matrix: &[f64], len: usize, old: &mut [f64], h: &mut [f64]) {
    let (pitches, mut changes) = (old.len() / PIECE, [V::zero(); PIECE / 2]);
    let changes = &mut changes[..PIECE / V::LANES];
    for start in (0..len).step_by(PIECE) {
        let piece = start..len.min(start + PIECE);
        for (old, line) in old.chunks_exact_mut(PIECE).zip(h.chunks_exact(len)) {
            old[..piece.len()].copy_from_slice(&line[piece.clone()]);
        }
        for (factors, line) in matrix.chunks_exact(pitches).zip(h.chunks_exact_mut(len)) {
            combine(factors, old, PIECE, changes);
            let changes: &[f64] = bytemuck::cast_slice(changes);
            line[piece.clone()].iter_mut().zip(changes).for_each(|(h, change)| *h += change);
        }
    }
}
