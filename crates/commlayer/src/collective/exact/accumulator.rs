//! One rank's terms of a sum, added without rounding.
// The lint sees into `dispatch!` in the crate that defines it.
#![allow(unsafe_code)]

use super::digits::{DIGIT_BITS, DIGITS, Digits};
use crate::simd::{Cpu, dispatch};
use crate::{Comm, Result};

/// Enough limbs for every finite exponent.
const LIMBS: usize = 64;
/// The terms that have no place among the limbs.
pub(super) const NOT_FINITE: [f64; 3] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
/// Terms are added in chunks that stay in the first-level cache.
const CHUNK: usize = 512;
/// What is left of a chunk after this many vector passes is added term by term.
const PASSES: usize = 4;

/// A sum of `f64` that is rounded only when it is read, so that the order of its terms does not
/// matter. An [`ExactSum`](crate::ExactSum) adds up the accumulators of all ranks.
///
/// [`add_all`](Self::add_all) and [`add_products`](Self::add_products) use vector instructions, and
/// are several times faster than [`add`](Self::add). Give each thread its own accumulator, and
/// [`merge`](Self::merge) them. Only [`total`](Self::total) is collective.
#[derive(Clone, Debug)]
pub struct Accumulator {
    /// A fixed-point number in units of 2^-1074. Limb k counts units of 2^(32 k), and has room for
    /// 2^42 terms.
    limbs: [i128; LIMBS],
    /// Whether each of [`NOT_FINITE`] was among the terms.
    pub(super) seen: [bool; 3],
}

impl Default for Accumulator {
    fn default() -> Self {
        Self::new()
    }
}

impl Accumulator {
    /// A sum of no terms.
    pub const fn new() -> Self {
        Self { limbs: [0; LIMBS], seen: [false; 3] }
    }

    /// Adds one term.
    #[inline]
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.seen[if term.is_nan() { 2 } else { usize::from(term < 0.0) }] = true;
            return;
        }
        let bits = term.abs().to_bits();
        let shift = (bits >> 52).saturating_sub(1);
        let mantissa = (bits - (shift << 52)) as i64;
        self.add_units(if term < 0.0 { -mantissa } else { mantissa }, shift);
    }

    /// Adds all `terms`.
    pub fn add_all(&mut self, terms: &[f64]) {
        let mut chunk = [0.0; CHUNK];
        for terms in terms.chunks(CHUNK) {
            let chunk = &mut chunk[..terms.len()];
            dispatch!(Cpu::detect(), _ => {
                let largest = fill(chunk, terms.iter().copied());
                self.add_chunk(chunk, largest);
            });
        }
    }

    /// Adds each `a[i] * b[i]`, which is first rounded to an `f64`.
    ///
    /// # Panics
    /// If the slices differ in length.
    pub fn add_products(&mut self, a: &[f64], b: &[f64]) {
        assert_eq!(a.len(), b.len(), "the factors of a dot product must be equally many");
        let mut chunk = [0.0; CHUNK];
        for (a, b) in a.chunks(CHUNK).zip(b.chunks(CHUNK)) {
            let chunk = &mut chunk[..a.len()];
            dispatch!(Cpu::detect(), _ => {
                let largest = fill(chunk, a.iter().zip(b).map(|(a, b)| a * b));
                self.add_chunk(chunk, largest);
            });
        }
    }

    /// Adds the terms of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.limbs.iter_mut().zip(&other.limbs).for_each(|(limb, other)| *limb += other);
        self.seen.iter_mut().zip(other.seen).for_each(|(seen, other)| *seen |= other);
    }

    /// The `f64` nearest to the sum of this accumulator's terms.
    pub fn value(&self) -> f64 {
        not_finite(self.seen).unwrap_or_else(|| self.digits().nearest(0))
    }

    /// Collective. The `f64` nearest to the sum of all ranks' terms. This call allocates; in a
    /// loop, plan an [`ExactSum`](crate::ExactSum).
    pub fn total(&self, comm: &Comm) -> Result<f64> {
        let words = [&self.limbs[..], &self.seen.map(i128::from)].concat();
        let words = comm.reduce_each(&words, |a, b| a + b)?;
        let seen = std::array::from_fn(|kind| words[LIMBS + kind] > 0);
        Ok(Self { limbs: std::array::from_fn(|limb| words[limb]), seen }.value())
    }

    /// The sum of the finite terms.
    pub(super) fn digits(&self) -> Digits<DIGITS> {
        Digits::of(&self.limbs)
    }

    /// Adds `count` times 2^`shift` units.
    #[inline(always)]
    fn add_units(&mut self, count: i64, shift: u64) {
        self.limbs[shift as usize / DIGIT_BITS] +=
            i128::from(count) << (shift as usize % DIGIT_BITS);
    }

    /// Adds `terms`, of which the largest magnitude has the bits `largest`.
    ///
    /// Adding a large constant to a term rounds the term to a multiple of the constant's last bit,
    /// and leaves that multiple in the low bits of the result. The multiples are summed as integers.
    /// The rounding errors are exact, and become the terms of the next round. Each pass makes two
    /// rounds, and so takes the leading 103 bits of the chunk, which is usually all of it.
    #[inline(always)]
    fn add_chunk(&mut self, terms: &mut [f64], mut largest: u64) {
        for _ in 0..PASSES {
            let exponent = (largest >> 52) + 2;
            // Outside this range, a constant would not be a normal number.
            if !(53..2046).contains(&exponent) {
                break;
            }
            let constant = |exponent: u64| f64::from_bits(exponent << 52 | 1 << 51);
            let (coarse, fine) = (constant(exponent), constant(exponent - 52));
            let (mut coarse_bits, mut fine_bits) = (0u64, 0u64);
            largest = 0;
            for term in terms.iter_mut() {
                let first = *term + coarse;
                let rest = *term - (first - coarse);
                let second = rest + fine;
                *term = rest - (second - fine);
                coarse_bits = coarse_bits.wrapping_add(first.to_bits());
                fine_bits = fine_bits.wrapping_add(second.to_bits());
                largest = largest.max(term.abs().to_bits());
            }
            let count = |bits: u64, constant: f64| {
                bits.wrapping_sub(constant.to_bits().wrapping_mul(terms.len() as u64)) as i64
            };
            self.add_units(count(coarse_bits, coarse), exponent - 1);
            self.add_units(count(fine_bits, fine), exponent - 53);
        }
        if largest != 0 {
            terms.iter().for_each(|&term| self.add(term));
        }
    }
}

/// Writes `terms` to `chunk`, and returns the bits of the largest magnitude.
#[inline(always)]
fn fill(chunk: &mut [f64], terms: impl Iterator<Item = f64>) -> u64 {
    let mut largest = 0;
    for (place, term) in chunk.iter_mut().zip(terms) {
        *place = term;
        largest = largest.max(term.abs().to_bits());
    }
    largest
}

/// The sum of those of [`NOT_FINITE`] that were `seen`, if any was.
pub(super) fn not_finite(seen: [bool; 3]) -> Option<f64> {
    let values = NOT_FINITE.into_iter().zip(seen).filter(|(_, seen)| *seen);
    values.map(|(value, _)| value).reduce(|a, b| a + b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> f64 {
        let (mut singly, mut together) = (Accumulator::new(), Accumulator::new());
        terms.iter().for_each(|&term| singly.add(term));
        together.add_all(terms);
        assert_eq!(singly.value().to_bits(), together.value().to_bits(), "{terms:?}");
        singly.value()
    }

    #[test]
    fn a_pair_rounds_as_the_hardware_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bits = random.u64(..);
            let near = bits ^ (random.u64(..) >> random.u32(6..64)) ^ (random.u64(..2) << 63);
            let (a, b) = (f64::from_bits(bits), f64::from_bits(near));
            assert!(sum(&[a, b]) == a + b || (a + b).is_nan(), "{a:e} + {b:e}");
        }
    }

    #[test]
    fn nothing_is_lost_before_the_end() {
        assert_eq!(sum(&[]), 0.0);
        assert_eq!(sum(&[1e300, 5e-324, -1e300]), 5e-324);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]), f64::MAX);
        assert_eq!(sum(&[-f64::MAX, -f64::MAX]), f64::NEG_INFINITY);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0]), 1.0);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 1e-200]), 1.0 + f64::EPSILON);
    }

    #[test]
    fn the_vector_passes_lose_no_bit_at_any_range_of_sizes() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let lowest = random.u64(..2046);
            let exponents = lowest..(lowest + (1 << random.u32(..12))).min(2046);
            let terms = Vec::from_iter((0..random.usize(..1500)).map(|_| {
                let sign_and_mantissa = random.u64(..) & !(0x7ff << 52);
                f64::from_bits(sign_and_mantissa | random.u64(exponents.clone()) << 52)
            }));
            let mut difference = Accumulator::new();
            difference.add_products(&terms, &vec![-1.0; terms.len()]);
            terms.iter().for_each(|&term| difference.add(term));
            assert_eq!(difference.value(), 0.0, "{exponents:?}");
        }
    }

    #[test]
    fn infinities_and_nan_carry_through() {
        assert_eq!(sum(&[1.0, f64::INFINITY]), f64::INFINITY);
        assert!(sum(&[f64::NEG_INFINITY, f64::INFINITY]).is_nan());
        assert!(sum(&[1.0, f64::NAN]).is_nan());
    }
}
