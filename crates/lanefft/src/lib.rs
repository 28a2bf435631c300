//! The serial FFT of halospec, for any length and in single or double precision.
//!
//! | Type | Transforms |
//! |---|---|
//! | [`Fft`] | as many complex lines as a vector has lanes |
//! | [`RealFft`] | as many real lines as a vector has lanes |
//! | [`LineFft`] | one complex line, whose own points fill the lanes |
//!
//! A forward transform has the kernel exp(-2 pi i jk / n), and an inverse one its conjugate.
//! Neither is normalised. A call allocates nothing, and a line's result does not depend on the lines
//! beside it. The slices of [`Fft`] and [`RealFft`] may be of any plain type: their bytes are read
//! as the vectors that the transform was made for.
//!
//! ```
//! use commlayer::simd::{Cpu, Vectors};
//!
//! let vectors = Vectors::of::<f64>(Cpu::detect());
//! let (fft, lanes) = (lanefft::Fft::new(vectors, 7), vectors.lanes());
//! // `[point][real or imaginary][lane]`, with a constant in the first lane.
//! let (mut lines, mut scratch) = (vec![0.0; 7 * 2 * lanes], vec![0.0; fft.scratch_len()]);
//! for &position in fft.positions() {
//!     lines[position * 2 * lanes] = 1.0;
//! }
//! fft.forward(&mut lines, &mut scratch);
//! assert_eq!(lines[0], 7.0);
//! ```

mod butterflies;
mod complex;
mod line;
mod passes;
mod prefetch;
mod prime;
mod real;
mod split;
#[cfg(test)]
mod tests;

pub use butterflies::{butterfly, twiddled_butterfly};
pub use complex::Fft;
pub use line::LineFft;
pub use prefetch::Prefetcher;
pub use real::RealFft;
pub use split::{Split, Turns, turn};
