//! A complex Fourier transform of as many rows at once as a vector has lanes.
//!
//! It works in place and leaves the spectrum in a scrambled order, which costs a filter nothing.
//! Lanes never mix, so a row's result does not depend on the rows beside it.

use std::f64::consts::TAU;

use commlayer::simd::Vector;

use super::ahead::{Fetcher, SHORT_LOOP};

/// The real and the imaginary parts.
pub(super) type Complex<V> = [V; 2];

pub(super) struct Fft {
    passes: Vec<Pass>,
}

/// Splits each block of `radix * part` values into `radix` transforms of `part` values.
struct Pass {
    radix: usize,
    part: usize,
    /// The cosine and sine of the radix's roots of unity.
    roots: Vec<[f64; 2]>,
    /// The same of the block's, for each butterfly and each of its outputs.
    twiddles: Vec<[f64; 2]>,
}

fn root(turns: usize, of: usize) -> [f64; 2] {
    let angle = TAU * turns as f64 / of as f64;
    [angle.cos(), angle.sin()]
}

impl Fft {
    pub fn new(len: usize) -> Self {
        let (mut passes, mut block) = (Vec::new(), len);
        while let Some(radix) = [4].into_iter().chain(2..=block).find(|radix| block % radix == 0) {
            let part = block / radix;
            let roots = (0..radix).map(|r| root(r, radix)).collect();
            let twiddles = (0..block).map(|n| root(n / radix * (n % radix), block)).collect();
            passes.push(Pass { radix, part, roots, twiddles });
            block = part;
        }
        Self { passes }
    }

    /// Where [`forward`](Self::forward) leaves a wavenumber.
    pub fn place(&self, mut wavenumber: usize) -> usize {
        let digit = |pass: &Pass| {
            let place = wavenumber % pass.radix * pass.part;
            wavenumber /= pass.radix;
            place
        };
        self.passes.iter().map(digit).sum()
    }

    /// `spare` needs twice the length of `values`.
    #[inline(always)]
    pub fn forward<V: Vector>(&self, values: &mut [Complex<V>], spare: &mut [Complex<V>]) {
        for pass in &self.passes {
            pass.run::<V, false>(values, spare);
        }
    }

    /// Undoes [`forward`](Self::forward), but for a factor of the length.
    #[inline(always)]
    pub fn backward<V: Vector>(&self, values: &mut [Complex<V>], spare: &mut [Complex<V>]) {
        for pass in self.passes.iter().rev() {
            pass.run::<V, true>(values, spare);
        }
    }
}

impl Pass {
    #[inline(always)]
    fn run<V: Vector, const BACK: bool>(
        &self,
        values: &mut [Complex<V>],
        spare: &mut [Complex<V>],
    ) {
        // Arrays of a constant length stay in registers.
        let zero = [V::zero(); 2];
        match self.radix {
            2 => self.butterflies::<V, BACK>(values, &mut [zero; 2], &mut [zero; 2]),
            3 => self.butterflies::<V, BACK>(values, &mut [zero; 3], &mut [zero; 3]),
            4 => self.butterflies::<V, BACK>(values, &mut [zero; 4], &mut [zero; 4]),
            5 => self.butterflies::<V, BACK>(values, &mut [zero; 5], &mut [zero; 5]),
            radix => {
                let (before, after) = spare[..2 * radix].split_at_mut(radix);
                self.butterflies::<V, BACK>(values, before, after);
            }
        }
    }

    #[inline(always)]
    fn butterflies<V: Vector, const BACK: bool>(
        &self,
        values: &mut [Complex<V>],
        before: &mut [Complex<V>],
        after: &mut [Complex<V>],
    ) {
        let (radix, part) = (before.len(), self.part);
        let roots = &self.roots[..radix];
        let step = (SHORT_LOOP * radix / 2).min(8) * V::LANES;
        let mut soon = Fetcher::from_list(step, values.len() / radix);
        for (i, twiddles) in self.twiddles.chunks_exact(radix).enumerate() {
            let mut first = i;
            while let Some(legs) = values.get_mut(first..=first + (radix - 1) * part) {
                for r in 0..radix {
                    let turns = BACK && r > 0 && i > 0;
                    before[r] = if turns {
                        turned(legs[r * part], twiddles[r], 1.0)
                    } else {
                        legs[r * part]
                    };
                }
                soon.fetch();
                butterfly(before, roots, after);
                for r in 0..radix {
                    // The inverse transform is the forward one with its outputs reversed.
                    let value = after[if BACK && r > 0 { radix - r } else { r }];
                    let turns = !BACK && r > 0 && i > 0;
                    legs[r * part] = if turns { turned(value, twiddles[r], -1.0) } else { value };
                }
                first += radix * part;
            }
        }
    }
}

/// `value` turned by an angle, anticlockwise if `sign` is 1.
#[inline(always)]
fn turned<V: Vector>([re, im]: Complex<V>, [cos, sin]: [f64; 2], sign: f64) -> Complex<V> {
    let (cos, sin) = (V::splat(cos), V::splat(sign * sin));
    [im.neg_mul_add(sin, re * cos), re.mul_add(sin, im * cos)]
}

#[inline(always)]
fn sum_and_difference<V: Vector>(a: Complex<V>, b: Complex<V>) -> [Complex<V>; 2] {
    [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]]
}

/// `a - i b` and `a + i b`
#[inline(always)]
fn quarter_turns<V: Vector>(a: Complex<V>, b: Complex<V>) -> [Complex<V>; 2] {
    [[a[0] + b[1], a[1] - b[0]], [a[0] - b[1], a[1] + b[0]]]
}

/// The transform of two, four or an odd number of values.
#[inline(always)]
fn butterfly<V: Vector>(x: &[Complex<V>], roots: &[[f64; 2]], out: &mut [Complex<V>]) {
    let radix = x.len();
    if radix == 2 {
        [out[0], out[1]] = sum_and_difference(x[0], x[1]);
    } else if radix == 4 {
        let (even, odd) = (sum_and_difference(x[0], x[2]), sum_and_difference(x[1], x[3]));
        [out[0], out[2]] = sum_and_difference(even[0], odd[0]);
        [out[1], out[3]] = quarter_turns(even[1], odd[1]);
    } else {
        out[0] = x[0];
        for k in 1..radix.div_ceil(2) {
            out[0] = sum_and_difference(out[0], sum_and_difference(x[k], x[radix - k])[0])[0];
            let (mut even, mut odd) = (x[0], [V::zero(); 2]);
            for n in 1..radix.div_ceil(2) {
                let [sum, difference] = sum_and_difference(x[n], x[radix - n]);
                let [cos, sin] = roots[n * k % radix];
                for part in 0..2 {
                    even[part] = sum[part].mul_add(V::splat(cos), even[part]);
                    odd[part] = difference[part].mul_add(V::splat(sin), odd[part]);
                }
            }
            [out[k], out[radix - k]] = quarter_turns(even, odd);
        }
    }
}
