//! Butterflies whose two halves lie on different ranks.

use bytemuck::{cast_slice, cast_slice_mut};
use lanefft::{Turns, turn};

use crate::kernels::legendre::Direction;
use crate::kernels::simd::{Split, Vectors, dispatch_packed};

/// One rank's half of a radix-2 pass: the lower rank makes sums, and the upper one differences.
pub(crate) struct HalfButterfly {
    vectors: Vectors,
    is_upper: bool,
    /// For each point on the upper rank; empty on the lower.
    twiddles: Turns,
}

impl HalfButterfly {
    /// For rank `x` and the one `distance` away, each with `width` successive points.
    pub fn new(vectors: Vectors, x: usize, distance: usize, width: usize) -> Self {
        let (first, is_upper) = (x % distance * width, x & distance != 0);
        let points = first..first + if is_upper { width } else { 0 };
        let turns = points.map(|j| turn(j, 2 * distance * width));
        Self { vectors, is_upper, twiddles: Turns::new(vectors.precision, turns) }
    }

    pub fn combine(&self, own: &mut [f64], other: &[f64]) {
        dispatch_packed!(self.vectors, V => {
            for (own, &other) in cast_slice_mut::<f64, V>(own).iter_mut().zip(cast_slice::<f64, V>(other)) {
                *own = if self.is_upper { other - *own } else { other + *own };
            }
        });
    }

    /// Comes before [`Self::combine`] in synthesis, and after it in analysis.
    pub fn twiddle(&self, direction: Direction, row: &mut [f64]) {
        dispatch_packed!(self.vectors, V => {
            for (point, &turn) in cast_slice_mut::<f64, Split<V>>(row).iter_mut().zip(self.twiddles.get::<V>()) {
                *point = match direction {
                    Direction::Synthesis => point.rotate::<false>(turn),
                    Direction::Analysis => point.rotate::<true>(turn),
                };
            }
        });
    }
}
