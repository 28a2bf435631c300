//! Transforms of real lines. An even line is taken as a complex one of half the length.

use bytemuck::{Pod, cast_slice_mut};
use commlayer::simd::{Packed, Vectors, dispatch_packed};

use crate::{Fft, Split, Turns, turn};

/// Transforms of one length, of one real line in each lane.
///
/// It works in place, in a buffer of [`buffer_len`](Self::buffer_len) real values. The points are
/// vectors, in the order of [`positions`](Self::positions). A spectrum is the wavenumbers from 0 to
/// half the length, as the first values of [`Split`] in the buffer.
pub struct RealFft {
    vectors: Vectors,
    fft: Fft,
    positions: Vec<usize>,
    /// Of an even length: the roots of unity up to a quarter turn.
    turns: Option<Turns>,
}

impl RealFft {
    /// Plans for lines of `len` points.
    ///
    /// # Panics
    /// If `len` is 0.
    pub fn new(vectors: Vectors, len: usize) -> Self {
        let parts = 2 - len % 2;
        let fft = Fft::new(vectors, len / parts);
        let positions = (0..len).map(|j| 2 * fft.positions()[j / parts] + j % parts).collect();
        let turns = || Turns::new(vectors.precision, (0..=len / 4).map(|k| turn(k, len)));
        Self { vectors, fft, positions, turns: (parts == 2).then(turns) }
    }

    /// Which vector of the buffer each point is.
    #[inline]
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// The real values in a buffer.
    pub fn buffer_len(&self) -> usize {
        2 * self.vectors.lanes() * (self.fft.len() + 1)
    }

    /// The real values of working memory that a transform needs.
    pub fn scratch_len(&self) -> usize {
        self.fft.scratch_len()
    }

    /// From points to spectra.
    ///
    /// # Panics
    /// If `buffer` or `scratch` is too short.
    #[inline]
    pub fn forward<T: Pod>(&self, buffer: &mut [T], scratch: &mut [T]) {
        self.run(true, cast_slice_mut(buffer), cast_slice_mut(scratch));
    }

    /// From spectra to points. The imaginary parts that no real line has are ignored.
    ///
    /// # Panics
    /// As [`Self::forward`].
    #[inline]
    pub fn inverse<T: Pod>(&self, buffer: &mut [T], scratch: &mut [T]) {
        self.run(false, cast_slice_mut(buffer), cast_slice_mut(scratch));
    }

    fn run(&self, is_forward: bool, buffer: &mut [u8], scratch: &mut [u8]) {
        let len = self.fft.len();
        dispatch_packed!(self.vectors, V => {
            let x: &mut [Split<V>] = cast_slice_mut(&mut V::slice_mut(buffer)[..2 * len + 2]);
            match (&self.turns, is_forward) {
                (Some(turns), false) => join(x, turns.get::<V>()),
                (None, false) => {
                    x[0].im = V::zero();
                    for k in 1..len.div_ceil(2) {
                        x[len - k] = conjugate(x[k]);
                    }
                }
                (None, true) => x.iter_mut().for_each(#[inline(always)] |x| x.im = V::zero()),
                (Some(_), true) => {}
            }
            let values: &mut [u8] = cast_slice_mut(&mut x[..len]);
            match is_forward {
                true => self.fft.forward(values, scratch),
                false => self.fft.inverse(values, scratch),
            }
            if let (Some(turns), true) = (&self.turns, is_forward) {
                separate(x, turns.get::<V>());
            }
        });
    }
}

#[inline(always)]
fn conjugate<V: Packed>(x: Split<V>) -> Split<V> {
    Split { re: x.re, im: V::zero() - x.im }
}

/// From the spectrum of the even points plus i times the odd ones, to that of the real line.
#[inline(always)]
fn separate<V: Packed>(x: &mut [Split<V>], turns: &[[V::Real; 2]]) {
    let (len, half) = (x.len() - 1, V::constant(0.5));
    x[len] = x[0];
    for (k, &turn) in turns.iter().enumerate() {
        let (a, b) = (x[k] * half, conjugate(x[len - k]) * half);
        let (even, odd) = (a + b, (a - b).rotate::<true>(turn));
        (x[k], x[len - k]) = (even.minus_i(odd), conjugate(even.plus_i(odd)));
    }
}

/// The reverse of [`separate`], times 2.
#[inline(always)]
fn join<V: Packed>(x: &mut [Split<V>], turns: &[[V::Real; 2]]) {
    let len = x.len() - 1;
    (x[0].im, x[len].im) = (V::zero(), V::zero());
    for (k, &turn) in turns.iter().enumerate() {
        let (a, b) = (x[k], conjugate(x[len - k]));
        let (even, odd) = (a + b, (a - b).rotate::<false>(turn));
        (x[k], x[len - k]) = (even.plus_i(odd), conjugate(even.minus_i(odd)));
    }
}
