//! Butterflies whose two halves lie on different ranks.

use bytemuck::cast_slice_mut;

use super::passes::turn;
use crate::Complex;
use crate::kernels::legendre::Direction;
use crate::kernels::simd::{Cpu, Split, dispatch};

/// One rank's half of a radix-2 pass: the lower rank makes sums, and the upper one differences.
pub(crate) struct HalfButterfly {
    cpu: Cpu,
    /// For each point on the upper rank; empty on the lower.
    twiddles: Vec<Complex>,
}

impl HalfButterfly {
    /// For rank `x` and the one `distance` away, each with `width` successive points.
    pub fn new(cpu: Cpu, x: usize, distance: usize, width: usize) -> Self {
        let (first, count) = (x % distance * width, if x & distance == 0 { 0 } else { width });
        Self {
            cpu,
            twiddles: (first..first + count).map(|j| turn(j, 2 * distance * width)).collect(),
        }
    }

    pub fn combine(&self, own: &mut [f64], other: &[f64]) {
        let sign = if self.twiddles.is_empty() { 1.0 } else { -1.0 };
        own.iter_mut().zip(other).for_each(|(own, other)| *own = other + sign * *own);
    }

    /// Comes before [`Self::combine`] in synthesis, and after it in analysis.
    pub fn twiddle(&self, direction: Direction, row: &mut [f64]) {
        dispatch!(self.cpu, V => {
            for (point, &turn) in cast_slice_mut::<f64, Split<V>>(row).iter_mut().zip(&self.twiddles) {
                *point = point.rotate::<false>(if direction == Direction::Analysis { turn.conj() } else { turn });
            }
        });
    }
}
