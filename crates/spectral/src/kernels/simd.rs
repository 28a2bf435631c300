//! The vectors of [`commlayer::simd`], and complex arithmetic on them.
#![allow(unsafe_code)]

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
pub(crate) use commlayer::simd::{Cpu, MAX_LANES, Vector, dispatch, finish_streaming, prefetch};

use crate::Complex;

/// A vector of complex numbers, with the real and the imaginary parts apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Split<V> {
    pub re: V,
    pub im: V,
}

// SAFETY: two fields of one `Pod` type, so there is no padding.
unsafe impl<V: Vector> Zeroable for Split<V> {}
// SAFETY: two fields of one `Pod` type, so there is no padding.
unsafe impl<V: Vector> Pod for Split<V> {}

impl<V: Vector> Split<V> {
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

    /// `self * turn`, or `self * conj(turn)` if `BACK`
    #[inline(always)]
    pub fn rotate<const BACK: bool>(self, turn: Complex) -> Self {
        let (Self { re, im }, cos, sin) = (self, V::splat(turn.re), V::splat(turn.im));
        if BACK {
            Self { re: im.mul_add(sin, re * cos), im: re.neg_mul_add(sin, im * cos) }
        } else {
            Self { re: im.neg_mul_add(sin, re * cos), im: re.mul_add(sin, im * cos) }
        }
    }
}

impl<V: Vector> Add for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<V: Vector> Sub for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<V: Vector> Mul<V> for Split<V> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: V) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}
