//! A long fixed-point number as a sign and digits, and its rounding to an `f64`.

/// Digits of this size can be summed exactly, as `f64`, over two million ranks.
pub(super) const DIGIT_BITS: usize = 32;
/// Enough digits, counted from 2^-1074, for any sum of finite terms.
pub(super) const DIGITS: usize = 68;

/// A number in base 2^32.
pub(super) struct Digits<const N: usize> {
    pub is_negative: bool,
    /// The digits of the magnitude, lowest first.
    pub digits: [u32; N],
}

impl<const N: usize> Digits<N> {
    /// The sum of `limbs[k]` times 2^(32 k), which must fit in `N` digits.
    pub fn of(limbs: &[i128]) -> Self {
        let mut carry = 0;
        let mut digits = std::array::from_fn(|k| {
            let limb = carry + limbs.get(k).unwrap_or(&0);
            carry = limb >> DIGIT_BITS;
            limb as u32
        });
        let is_negative = carry < 0;
        if is_negative {
            // The digits are a two's complement.
            let mut carry = true;
            for digit in &mut digits {
                (*digit, carry) = (!*digit).overflowing_add(carry.into());
            }
        }
        Self { is_negative, digits }
    }

    /// Digit `k` with the number's sign.
    pub fn signed(&self, k: usize) -> f64 {
        let digit = f64::from(self.digits[k]);
        if self.is_negative { -digit } else { digit }
    }

    /// The place of the highest digit that is not zero.
    pub fn top(&self) -> Option<usize> {
        self.digits.iter().rposition(|&digit| digit != 0)
    }

    /// The nearest `f64`, if the lowest digit counts units of 2^(32 `first` - 1074).
    pub fn nearest(&self, first: usize) -> f64 {
        let top = self.top().unwrap_or(0);
        let low = top.saturating_sub(2);
        let leading = (self.digits[low..=top].iter().rev())
            .fold(0, |sum, &digit| sum << DIGIT_BITS | u128::from(digit));
        // Three digits hold over 64 bits, so the lowest bit can stand for all that follow in a tie.
        let sticky = u128::from(self.digits[..low].iter().any(|&digit| digit != 0));
        let exponent = (DIGIT_BITS * (first + low)) as i64 - 1074;
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        let size = (leading | sticky) as f64 * power(exponent / 2) * power(exponent - exponent / 2);
        if self.is_negative { -size } else { size }
    }
}
