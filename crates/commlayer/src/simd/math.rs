//! The exponential and the logarithm of whole vectors.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::Vector;

/// ln 2 in two parts. The first has so few digits that its product with an exponent is exact.
const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];

/// Adding this rounds a small number to a whole one, which then stands in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Changes the bits of every lane.
#[inline(always)]
fn map_bits<V: Vector>(mut vector: V, change: impl Fn(u64) -> u64) -> V {
    for lane in vector.lanes_mut() {
        *lane = f64::from_bits(change(lane.to_bits()));
    }
    vector
}

/// The polynomial with these coefficients, the constant one first. Its even and odd terms are
/// summed apart, which halves the time that one result waits for the next.
#[inline(always)]
fn polynomial<V: Vector, const PAIRS: usize>(x: V, coefficients: [[f64; 2]; PAIRS]) -> V {
    let (square, [even, odd]) = (x * x, coefficients[PAIRS - 1]);
    let (mut even, mut odd) = (V::splat(even), V::splat(odd));
    for pair in (0..PAIRS - 1).rev() {
        even = even.mul_add(square, V::splat(coefficients[pair][0]));
        odd = odd.mul_add(square, V::splat(coefficients[pair][1]));
    }
    odd.mul_add(x, even)
}

/// e to the power of `x`, with a relative error under 5e-16. Outside -708 to 709, where the result
/// is no normal number, it is meaningless.
#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    /// 1 / n!, from n = 2.
    const SERIES: [[f64; 2]; 6] = {
        let (mut terms, mut n, mut factorial) = ([[0.0; 2]; 6], 0, 1.0);
        while n < 12 {
            factorial *= (n + 2) as f64;
            terms[n / 2][n % 2] = 1.0 / factorial;
            n += 1;
        }
        terms
    };
    // x = n ln 2 + rest, with a whole n and a rest of at most half of ln 2.
    let rounded = x.mul_add(V::splat(LOG2_E), V::splat(ROUNDER));
    let n = rounded - ROUNDER;
    let rest = n.neg_mul_add(V::splat(LN_2[1]), n.neg_mul_add(V::splat(LN_2[0]), x));
    let power_of_two = map_bits(rounded, |bits| bits.wrapping_add(1023) << 52);
    (rest * rest).mul_add(polynomial(rest, SERIES), rest).mul_add(power_of_two, power_of_two)
}

/// The natural logarithm of `x`, with a relative error under 5e-16. Unless `x` is a positive normal
/// number, the result is meaningless.
#[inline(always)]
pub fn ln<V: Vector>(x: V) -> V {
    /// 2 / (2 n + 3), from n = 0.
    const SERIES: [[f64; 2]; 5] = {
        let (mut terms, mut n) = ([[0.0; 2]; 5], 0);
        while n < 10 {
            terms[n / 2][n % 2] = 2.0 / (2 * n + 3) as f64;
            n += 1;
        }
        terms
    };
    // x = 2^n m, with a whole n and an m between the square roots of a half and of two.
    let (low, one) = (FRAC_1_SQRT_2.to_bits(), 1f64.to_bits());
    let n = map_bits(x, |bits| bits.wrapping_add(one - low) >> 52 | ROUNDER.to_bits());
    let n = n - (ROUNDER + 1023.0);
    let m = map_bits(x, |bits| (bits.wrapping_sub(low) & ((1 << 52) - 1)) + low);
    // ln m = 2 atanh s.
    let s = (m - 1.0) / (m + 1.0);
    let square = s * s;
    let small = (s * square).mul_add(polynomial(square, SERIES), n * LN_2[1]);
    n.mul_add(V::splat(LN_2[0]), s.mul_add(V::splat(2.0), small))
}
