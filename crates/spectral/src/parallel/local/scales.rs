//! What each ring's Fourier coefficients are multiplied by between the two stages.
//!
//! The Legendre and the Fourier kernels of one direction are the transposes of those of the other.
//! These factors alone tell a transform from the adjoint of its inverse.

use std::ops::Range;

use crate::Rings;
use crate::kernels::legendre::Direction;
use crate::kernels::simd::{Vectors, to_words};

/// `[direction][plain or adjoint][scalar or vector]`, each with a vector for every block. A lane that
/// stands for no latitude has 0.
pub(super) struct Scales([[[Vec<f64>; 2]; 2]; 2]);

impl Scales {
    /// For the northern rings `pairs`.
    pub fn new(vectors: Vectors, rings: &Rings, pairs: Range<usize>) -> Self {
        let scale = |direction: Direction, is_adjoint: bool, is_vector: bool, ring: usize| {
            let node = rings.nodes()[ring];
            // On evenly spaced latitudes, the Legendre stage has applied the weights.
            let weight = if rings.even_latitudes().is_some() { 1.0 } else { node.weight };
            let of_a_point = weight / rings.lengths()[ring] as f64;
            // The cells of analysis are doubled. The equator is its own mirror image, so it would
            // count twice more.
            let copies = if 2 * ring + 1 == rings.nlat() { 4.0 } else { 2.0 };
            // A stored coefficient stands for the wavenumbers m and -m, which gives an adjoint its
            // factor of 2. The job takes that back from wavenumber 0.
            let scale = match (direction, is_adjoint) {
                (Direction::Synthesis, false) => 1.0,
                (Direction::Analysis, false) => of_a_point / copies,
                (Direction::Synthesis, true) => of_a_point / 2.0,
                (Direction::Analysis, true) => 2.0 / copies,
            };
            if is_vector { scale / node.wind_factor() } else { scale }
        };
        let list = |direction, is_adjoint, is_vector| {
            let own = pairs.clone().map(|ring| scale(direction, is_adjoint, is_vector, ring));
            let padded = own.chain(std::iter::repeat(0.0));
            to_words(vectors.precision, padded.take(pairs.len().next_multiple_of(vectors.lanes())))
        };
        Self([Direction::Synthesis, Direction::Analysis].map(|direction| {
            [false, true]
                .map(|adjoint| [false, true].map(|vector| list(direction, adjoint, vector)))
        }))
    }

    #[inline]
    pub fn get(&self, direction: Direction, is_adjoint: bool, is_vector: bool) -> &[f64] {
        &self.0[direction as usize][usize::from(is_adjoint)][usize::from(is_vector)]
    }
}
