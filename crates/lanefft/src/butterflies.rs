//! Discrete Fourier transforms of 2, 3, 4, 5, 8 and 16 points.

use std::f64::consts::FRAC_1_SQRT_2;

use commlayer::simd::Packed;

use crate::Split;

const SIN_THIRD: f64 = 0.866_025_403_784_438_6;
/// The cosine and the sine of a sixteenth of a turn.
const SIXTEENTH: [f64; 2] = [0.923_879_532_511_286_7, 0.382_683_432_365_089_8];
const COS_FIFTHS: [f64; 2] = [0.309_016_994_374_947_45, -0.809_016_994_374_947_5];
const SIN_FIFTHS: [f64; 2] = [0.951_056_516_295_153_5, 0.587_785_252_292_473_1];

/// One butterfly of a pass, for `R` of 2, 3, 4, 5 or 8, with the `twiddles` of all its points but
/// the first. They come before a forward butterfly, and after an inverse one.
#[inline(always)]
pub fn twiddled_butterfly<V: Packed, const R: usize, const FORWARD: bool>(
    x: &mut [Split<V>; R],
    twiddles: &[[V::Real; 2]],
) {
    const { assert!(matches!(R, 2..=5 | 8)) };
    if !FORWARD {
        butterfly::<V, R, FORWARD>(x);
    }
    for point in 1..R {
        x[point] = x[point].rotate::<FORWARD>(twiddles[point - 1]);
    }
    if FORWARD {
        butterfly::<V, R, FORWARD>(x);
    }
}

/// Transforms `x` in place, with the kernel exp(-2 pi i jk / R) if `FORWARD`, else its conjugate.
/// `R` is 2, 3, 4, 5 or 8.
#[inline(always)]
pub fn butterfly<V: Packed, const R: usize, const FORWARD: bool>(x: &mut [Split<V>; R]) {
    const { assert!(matches!(R, 2..=5 | 8)) };
    let x = x.as_mut_slice();
    match R {
        2 => (x[0], x[1]) = (x[0] + x[1], x[0] - x[1]),
        3 => three::<V, FORWARD>(x),
        4 => [x[0], x[1], x[2], x[3]] = four::<V, FORWARD>([x[0], x[1], x[2], x[3]]),
        5 => five::<V, FORWARD>(x),
        _ => eight::<V, FORWARD>(x),
    }
}

/// `a` plus and minus `b` turned by a quarter.
#[inline(always)]
fn cross<V: Packed, const FORWARD: bool>(a: Split<V>, b: Split<V>) -> (Split<V>, Split<V>) {
    if FORWARD { (a.minus_i(b), a.plus_i(b)) } else { (a.plus_i(b), a.minus_i(b)) }
}

#[inline(always)]
fn three<V: Packed, const FORWARD: bool>(x: &mut [Split<V>]) {
    let (sum, difference) = (x[1] + x[2], x[1] - x[2]);
    let middle = x[0].minus(sum, V::constant(0.5));
    x[0] = x[0] + sum;
    (x[1], x[2]) = cross::<V, FORWARD>(middle, difference * V::constant(SIN_THIRD));
}

#[inline(always)]
fn four<V: Packed, const FORWARD: bool>([a, b, c, d]: [Split<V>; 4]) -> [Split<V>; 4] {
    let (even, odd) = (a + c, b + d);
    let (first, third) = cross::<V, FORWARD>(a - c, b - d);
    [even + odd, first, even - odd, third]
}

#[inline(always)]
fn five<V: Packed, const FORWARD: bool>(x: &mut [Split<V>]) {
    let [c1, c2] = [V::constant(COS_FIFTHS[0]), V::constant(COS_FIFTHS[1])];
    let [s1, s2] = [V::constant(SIN_FIFTHS[0]), V::constant(SIN_FIFTHS[1])];
    let (sum1, sum2) = (x[1] + x[4], x[2] + x[3]);
    let (difference1, difference2) = (x[1] - x[4], x[2] - x[3]);
    let (outer, inner) = (x[0].plus(sum1, c1).plus(sum2, c2), x[0].plus(sum1, c2).plus(sum2, c1));
    x[0] = x[0] + sum1 + sum2;
    (x[1], x[4]) = cross::<V, FORWARD>(outer, (difference1 * s1).plus(difference2, s2));
    (x[2], x[3]) = cross::<V, FORWARD>(inner, (difference1 * s2).minus(difference2, s1));
}

#[inline(always)]
fn eight<V: Packed, const FORWARD: bool>(x: &mut [Split<V>]) {
    let root = V::constant(FRAC_1_SQRT_2);
    let even = four::<V, FORWARD>([x[0], x[2], x[4], x[6]]);
    let odd = four::<V, FORWARD>([x[1], x[3], x[5], x[7]]);
    let first = cross::<V, FORWARD>(odd[1], odd[1]).0;
    let third = cross::<V, FORWARD>(odd[3], odd[3]).1;
    (x[0], x[4]) = (even[0] + odd[0], even[0] - odd[0]);
    (x[1], x[5]) = (even[1].plus(first, root), even[1].minus(first, root));
    (x[2], x[6]) = cross::<V, FORWARD>(even[2], odd[2]);
    (x[3], x[7]) = (even[3].minus(third, root), even[3].plus(third, root));
}

/// A transform of 16 points in place, as four by four. It stores each result as soon as it can, since
/// the points alone fill the registers.
#[inline(always)]
pub(crate) fn sixteen<V: Packed, const FORWARD: bool>(x: &mut [Split<V>; 16]) {
    let (root, cos, sin) =
        (V::constant(FRAC_1_SQRT_2), V::constant(SIXTEENTH[0]), V::constant(SIXTEENTH[1]));
    let (first, third) = (Split { re: cos, im: sin }, Split { re: sin, im: cos });
    let a = four::<V, FORWARD>([x[0], x[4], x[8], x[12]]);
    let b = four::<V, FORWARD>([x[1], x[5], x[9], x[13]]);
    let c = four::<V, FORWARD>([x[2], x[6], x[10], x[14]]);
    let d = four::<V, FORWARD>([x[3], x[7], x[11], x[15]]);
    [x[0], x[4], x[8], x[12]] = four::<V, FORWARD>([a[0], b[0], c[0], d[0]]);

    // Turned by one eighth and by three, and longer by the root of 2.
    let (once, thrice) = (cross::<V, FORWARD>(b[2], b[2]).0, cross::<V, FORWARD>(d[2], d[2]).1);
    let (even, odd) = cross::<V, FORWARD>(a[2], c[2]);
    (x[2], x[10]) = (even.plus(once - thrice, root), even.minus(once - thrice, root));
    (x[6], x[14]) = cross::<V, FORWARD>(odd, (once + thrice) * root);

    let (turned, p, q) = (
        cross::<V, FORWARD>(c[1], c[1]).0,
        b[1].times::<FORWARD>(first),
        d[1].times::<FORWARD>(third),
    );
    let (even, odd) = (a[1].plus(turned, root), a[1].minus(turned, root));
    (x[1], x[9]) = (even + (p + q), even - (p + q));
    (x[5], x[13]) = cross::<V, FORWARD>(odd, p - q);

    // Nine sixteenths of a turn are minus one sixteenth's factor.
    let (turned, p, q) = (
        cross::<V, FORWARD>(c[3], c[3]).1,
        b[3].times::<FORWARD>(third),
        d[3].times::<FORWARD>(first),
    );
    let (even, odd) = (a[3].minus(turned, root), a[3].plus(turned, root));
    (x[3], x[11]) = (even + (p - q), even - (p - q));
    (x[7], x[15]) = cross::<V, FORWARD>(odd, p + q);
}
