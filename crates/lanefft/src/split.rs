//! Complex arithmetic on vectors, and roots of unity.
#![allow(unsafe_code)]

use std::f64::consts::FRAC_PI_2;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast, cast_slice};
use commlayer::simd::{Packed, Precision};

/// The cosine and the sine of `part / whole` of a full turn. They are exact at the quarters.
pub fn turn(part: usize, whole: usize) -> [f64; 2] {
    let quarters = (4 * part + whole / 2) / whole;
    let rest = ((4 * part) as f64 - (quarters * whole) as f64) / whole as f64;
    let (sin, cos) = (FRAC_PI_2 * rest).sin_cos();
    [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][quarters % 4]
}

/// A table of complex factors, rounded to one precision.
#[derive(Clone, Debug, Default)]
pub struct Turns(Vec<u64>);

impl Turns {
    /// Each value is a real and an imaginary part.
    pub fn new(precision: Precision, values: impl Iterator<Item = [f64; 2]>) -> Self {
        Self(match precision {
            Precision::F32 => values.map(|[re, im]| cast([re as f32, im as f32])).collect(),
            _ => values.flatten().map(f64::to_bits).collect(),
        })
    }

    /// The values, for vectors of the precision that the table was made in.
    #[inline(always)]
    pub fn get<V: Packed>(&self) -> &[[V::Real; 2]] {
        cast_slice(&self.0)
    }
}

/// A vector of complex numbers, with the real and the imaginary parts apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Split<V> {
    /// The real parts.
    pub re: V,
    /// The imaginary parts.
    pub im: V,
}

// SAFETY: two fields of one `Pod` type, so there is no padding.
unsafe impl<V: Packed> Zeroable for Split<V> {}
// SAFETY: two fields of one `Pod` type, so there is no padding.
unsafe impl<V: Packed> Pod for Split<V> {}

impl<V: Packed> Split<V> {
    /// Zero in every lane.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { re: V::zero(), im: V::zero() }
    }

    /// `self + i other`
    #[inline(always)]
    pub fn plus_i(self, other: Self) -> Self {
        Self { re: self.re - other.im, im: self.im + other.re }
    }

    /// `self - i other`
    #[inline(always)]
    pub fn minus_i(self, other: Self) -> Self {
        Self { re: self.re + other.im, im: self.im - other.re }
    }

    /// `self + other * factor`
    #[inline(always)]
    pub fn plus(self, other: Self, factor: V) -> Self {
        Self { re: other.re.mul_add(factor, self.re), im: other.im.mul_add(factor, self.im) }
    }

    /// `self - other * factor`
    #[inline(always)]
    pub fn minus(self, other: Self, factor: V) -> Self {
        let re = other.re.neg_mul_add(factor, self.re);
        Self { re, im: other.im.neg_mul_add(factor, self.im) }
    }

    /// Every lane times `cos + i sin`, or times its conjugate if `BACK`.
    #[inline(always)]
    pub fn rotate<const BACK: bool>(self, [cos, sin]: [V::Real; 2]) -> Self {
        self.times::<BACK>(Self { re: V::splat(cos), im: V::splat(sin) })
    }

    /// `self * other`, or `self * conj(other)` if `BACK`
    #[inline(always)]
    pub fn times<const BACK: bool>(self, other: Self) -> Self {
        let (Self { re, im }, Self { re: cos, im: sin }) = (self, other);
        if BACK {
            Self { re: im.mul_add(sin, re * cos), im: re.neg_mul_add(sin, im * cos) }
        } else {
            Self { re: im.neg_mul_add(sin, re * cos), im: re.mul_add(sin, im * cos) }
        }
    }
}

impl<V: Packed> Add for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<V: Packed> Sub for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<V: Packed> Mul<V> for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: V) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}
