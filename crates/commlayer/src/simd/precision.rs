//! Single and double precision, as types and as a run-time choice.

use std::fmt::{Debug, Display};
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

use bytemuck::Pod;

use super::vector::Sealed;
use super::{Cpu, Packed, Vector};

crate::choice! {
    /// The floating-point type of arrays, kernels and messages.
    #[derive(Default)]
    pub enum Precision ("precision") {
        /// Double precision.
        #[default]
        F64 = "f64",
        /// Single precision.
        F32 = "f32",
    }
}

impl Precision {
    /// The size of one value.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
        }
    }
}

/// `f64` or `f32`.
pub trait Real:
    Sealed
    + Pod
    + Send
    + Sync
    + Debug
    + Display
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// This type as a run-time value.
    const PRECISION: Precision;

    /// The vector of this type that has the size of `V`.
    type Vector<V: Vector>: Packed<Real = Self>;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;

    /// The same value in double precision.
    fn to_f64(self) -> f64;
}

impl Sealed for f64 {}

impl Real for f64 {
    const PRECISION: Precision = Precision::F64;

    type Vector<V: Vector> = V;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }
}

impl Sealed for f32 {}

impl Real for f32 {
    const PRECISION: Precision = Precision::F32;

    type Vector<V: Vector> = V::Single;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.into()
    }
}

/// An instruction set and a precision, which together name one [`Packed`] type.
#[derive(Clone, Copy, Debug)]
pub struct Vectors {
    /// The instruction set.
    pub cpu: Cpu,
    /// The type of each lane.
    pub precision: Precision,
}

impl Vectors {
    /// The vectors of `R` on `cpu`.
    #[inline]
    pub fn of<R: Real>(cpu: Cpu) -> Self {
        Self { cpu, precision: R::PRECISION }
    }

    /// Their [`Packed::LANES`].
    #[inline]
    pub fn lanes(self) -> usize {
        self.bytes() / self.precision.bytes()
    }

    /// The size of one vector, which is the same in both precisions.
    #[inline]
    pub fn bytes(self) -> usize {
        self.cpu.lanes() * size_of::<f64>()
    }
}
