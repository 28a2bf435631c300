//! Dot products whose bits depend on neither the decomposition nor the order of the sum.
//!
//! Each term is rounded to a whole number of *quanta*, as in fixed-point arithmetic. The quantum is a
//! power of two, and so large that every partial sum stays below 2^53 quanta. It is therefore exact
//! in the single `f64` that a global sum carries.

/// The fixed-point format of one dot product.
#[derive(Clone, Copy)]
pub(super) struct FixedPoint {
    /// 1.5 x 2^52 quanta: adding a term to it leaves the term's quanta in the low bits.
    offset: f64,
    size: f64,
}

impl FixedPoint {
    /// For terms whose sizes add up to at most `bound`, which must be the same on all ranks. That
    /// is 2^47 to 2^48 quanta, which leaves room for rounding in the bound itself.
    pub fn new(bound: f64) -> Self {
        const EXPONENT: u64 = 0x7ff << 52;
        let power = f64::from_bits((32.0 * bound.max(1e-280)).to_bits() & EXPONENT);
        Self { offset: 1.5 * power, size: power * f64::EPSILON }
    }

    /// `count` with the quanta of `term` added. Integer sums vectorise in any order.
    #[inline(always)]
    pub fn add(self, count: i64, term: f64) -> i64 {
        let quanta = (term + self.offset).to_bits().wrapping_sub(self.offset.to_bits());
        count.wrapping_add(quanta as i64)
    }

    /// What one quantum is worth.
    pub fn size(self) -> f64 {
        self.size
    }
}
