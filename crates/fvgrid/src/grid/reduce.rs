//! Global reductions of a decomposed field.

use commlayer::{Accumulator, Error, Result};
use ndarray::{ArrayRef, Dimension};

use crate::{Decomposition, Value};

/// Reductions over all cells and levels. Every rank gets the same result, and a NaN anywhere makes
/// it NaN.
impl Decomposition {
    /// The least value. Collective.
    pub fn min<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.extreme(owned, |a, b| a < b)
    }

    /// The greatest value. Collective.
    pub fn max<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<T> {
        self.extreme(owned, |a, b| a > b)
    }

    /// The sum, in `f64`. Its last bits depend on the decomposition. Collective.
    pub fn sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        self.check_owned(owned.shape())?;
        self.comm().reduce(owned.fold(0.0, |sum, &value| sum + value.widened()), |a, b| a + b)
    }

    /// The `f64` nearest to the true sum, and so the same bits on every decomposition. Collective.
    pub fn exact_sum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<f64> {
        self.check_owned(owned.shape())?;
        let mut terms = Accumulator::new();
        owned.for_each(|&value| terms.add(value.widened()));
        terms.total(self.comm())
    }

    /// A hash of every value's bits and its place in the global array, the same on every
    /// decomposition. It shows accidental differences, and is not cryptographic. Collective.
    pub fn checksum<T: Value, D: Dimension>(&self, owned: &ArrayRef<T, D>) -> Result<u64> {
        self.check_owned(owned.shape())?;
        let mut hash = 0u64;
        for (row, start) in owned.rows().into_iter().zip(self.row_starts(owned.shape())) {
            for (&value, place) in row.iter().zip(start + 1..) {
                hash = hash.wrapping_add(mix(mix(place) ^ value.widened().to_bits()));
            }
        }
        self.comm().reduce(hash, u64::wrapping_add)
    }

    fn extreme<T: Value, D: Dimension>(
        &self,
        owned: &ArrayRef<T, D>,
        beats: impl Fn(f64, f64) -> bool + Copy,
    ) -> Result<T> {
        self.check_owned(owned.shape())?;
        let pick = move |a: T, b: T| {
            if beats(b.widened(), a.widened()) || b.widened().is_nan() { b } else { a }
        };
        let no_levels = || Error::Invalid("an array of no levels has no extreme value".into());
        let first = *owned.first().ok_or_else(no_levels)?;
        self.comm().reduce(owned.fold(first, |a, &b| pick(a, b)), pick)
    }
}

/// The SplitMix64 finaliser: a bijection in which every input bit reaches every output bit.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
