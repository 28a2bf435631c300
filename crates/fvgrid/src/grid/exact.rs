//! A sum of `f64` with no rounding until the end, so that its order does not matter.

/// Bits of the fixed-point total that each limb stands for.
const STRIDE: usize = 32;
/// Enough limbs for every finite exponent.
const LIMBS: usize = 64;
/// After the limbs come the counts of these.
const NOT_FINITE: [f64; 3] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// A fixed-point number in units of 2^-1074. Limb k counts units of 2^(32 k), and has room for
/// 2^42 terms before it needs a carry.
pub(crate) struct ExactSum([i128; LIMBS + NOT_FINITE.len()]);

impl ExactSum {
    pub(crate) fn new() -> Self {
        Self([0; _])
    }

    #[inline]
    pub(crate) fn add(&mut self, value: f64) {
        if !value.is_finite() {
            self.0[LIMBS + if value.is_nan() { 2 } else { usize::from(value < 0.0) }] += 1;
            return;
        }
        let bits = value.abs().to_bits();
        let shift = (bits >> 52).saturating_sub(1);
        let mantissa = i128::from(bits - (shift << 52)) << (shift as usize % STRIDE);
        self.0[shift as usize / STRIDE] += if value < 0.0 { -mantissa } else { mantissa };
    }

    /// The state, to send to [`merge`](Self::merge) on another rank.
    pub(crate) fn limbs(&self) -> &[i128] {
        &self.0
    }

    pub(crate) fn merge(&mut self, limbs: &[i128]) {
        self.0.iter_mut().zip(limbs).for_each(|(total, limb)| *total += limb);
    }

    /// The `f64` nearest to the total.
    pub(crate) fn round(&self) -> f64 {
        let seen = NOT_FINITE.into_iter().zip(&self.0[LIMBS..]).filter(|(_, count)| **count > 0);
        if let Some(value) = seen.map(|(value, _)| value).reduce(|a, b| a + b) {
            return value;
        }
        match self.digits(1) {
            Some(digits) => nearest(&digits),
            None => -nearest(&self.digits(-1).expect("a total has one sign or the other")),
        }
    }

    /// The base-2^32 digits of `sign` times the total, lowest first, unless that is negative.
    fn digits(&self, sign: i128) -> Option<[u32; LIMBS + 4]> {
        let mut carry = 0;
        let digits = std::array::from_fn(|k| {
            let limb = carry + self.0[..LIMBS].get(k).map_or(0, |limb| sign * limb);
            carry = limb >> STRIDE;
            limb as u32
        });
        (carry == 0).then_some(digits)
    }
}

fn nearest(digits: &[u32]) -> f64 {
    let top = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0);
    let low = top.saturating_sub(2);
    let leading = digits[low..=top].iter().rev().fold(0, |sum, &d| sum << STRIDE | u128::from(d));
    // Three digits hold over 64 bits, so the lowest bit can stand for all that follow in a tie.
    let sticky = u128::from(digits[..low].iter().any(|&digit| digit != 0));
    let exponent = (STRIDE * low) as i64 - 1074;
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    (leading | sticky) as f64 * power(exponent / 2) * power(exponent - exponent / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[f64]) -> f64 {
        let mut total = ExactSum::new();
        values.iter().for_each(|&value| total.add(value));
        total.round()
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
    fn infinities_and_nan_carry_through() {
        assert_eq!(sum(&[1.0, f64::INFINITY]), f64::INFINITY);
        assert!(sum(&[f64::NEG_INFINITY, f64::INFINITY]).is_nan());
        assert!(sum(&[1.0, f64::NAN]).is_nan());
    }
}
