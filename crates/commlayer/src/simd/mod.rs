//! Vectors of `f64` and `f32`, for instructions that are chosen at run time.
//!
//! Write a kernel once, generic over [`Vector`], and call it through [`dispatch!`], which compiles
//! it for every instruction set and runs the version that a [`Cpu`] names.
//!
//! ```
//! use commlayer::simd::{Cpu, Vector, dispatch};
//!
//! /// y += a x
//! #[inline(always)]
//! fn axpy<V: Vector>(a: f64, x: &[f64], y: &mut [f64]) {
//!     for (x, y) in x.chunks(V::LANES).zip(y.chunks_mut(V::LANES)) {
//!         V::load_some(x).mul_add(V::splat(a), V::load_some(y)).store_some(y);
//!     }
//! }
//!
//! let (x, mut y) = ([1.0; 11], [2.0; 11]);
//! dispatch!(Cpu::detect(), V => axpy::<V>(3.0, &x, &mut y));
//! assert_eq!(y, [5.0; 11]);
//! ```
//!
//! A kernel for both precisions is generic over [`Packed`] instead, and is called through
//! [`dispatch_packed!`].
//!
//! **A kernel, and every function and closure that it calls, must be `#[inline(always)]`.** A part
//! that is not inlined is compiled for the oldest processors. That part gives the same result, but
//! is many times slower.

#[allow(unsafe_code)]
mod lanes;
mod math;
#[allow(unsafe_code)]
mod packed;
mod precision;
#[allow(unsafe_code)]
mod sets;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
#[allow(unsafe_code)]
mod vector;

pub use self::math::{exp, ln};
pub use self::packed::{MAX_PACKED_LANES, Packed};
pub use self::precision::{Precision, Real, Vectors};
pub use self::vector::{Vector, finish_streaming, prefetch, prefetch_near};
#[doc(inline)]
pub use crate::__simd_dispatch as dispatch;
#[doc(inline)]
pub use crate::__simd_dispatch_packed as dispatch_packed;

/// What the expansion of [`dispatch!`] refers to.
#[doc(hidden)]
pub mod __support {
    pub use pulp;

    pub use super::lanes::{Detected, Lanes, align_stack, once};
    pub use super::sets::Proof;
}

use self::sets::Proof;

/// The most lanes that any [`Vector`] has.
pub const MAX_LANES: usize = 8;

crate::choice! {
    /// The vector instructions that the kernels use.
    pub enum Simd ("simd") {
        /// Plain arithmetic, for any CPU.
        Scalar = "scalar",
        /// Arm's NEON.
        Neon = "neon",
        /// x86's AVX2 and FMA.
        Avx2 = "avx2",
        /// x86's AVX-512.
        Avx512 = "avx512",
    }
}

impl Simd {
    /// Whether this CPU has these instructions.
    #[inline]
    pub fn is_available(self) -> bool {
        Cpu::new(self).is_some()
    }
}

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Proof);

impl Cpu {
    /// Plain arithmetic, which every CPU has.
    pub const SCALAR: Self = Self(Proof::Scalar);

    /// These instructions, if this CPU has them.
    #[inline]
    pub fn new(simd: Simd) -> Option<Self> {
        let proof = match simd {
            Simd::Scalar => Proof::Scalar,
            #[cfg(target_arch = "aarch64")]
            Simd::Neon => Proof::Neon(pulp::aarch64::Neon::try_new()?),
            #[cfg(target_arch = "x86_64")]
            Simd::Avx2 => Proof::Avx2(pulp::x86::V3::try_new()?),
            #[cfg(target_arch = "x86_64")]
            Simd::Avx512 => Proof::Avx512(pulp::x86::V4::try_new()?),
            _ => return None,
        };
        Some(Self(proof))
    }

    /// The widest instructions that this CPU has.
    #[inline]
    pub fn detect() -> Self {
        Self::available().next_back().unwrap_or(Self::SCALAR)
    }

    /// All the instruction sets that this CPU has, from the narrowest to the widest.
    #[inline]
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        Simd::ALL.iter().copied().filter_map(Self::new)
    }

    /// Which instructions these are.
    pub fn simd(self) -> Simd {
        match self.0 {
            Proof::Scalar => Simd::Scalar,
            #[cfg(target_arch = "aarch64")]
            Proof::Neon(_) => Simd::Neon,
            #[cfg(target_arch = "x86_64")]
            Proof::Avx2(_) => Simd::Avx2,
            #[cfg(target_arch = "x86_64")]
            Proof::Avx512(_) => Simd::Avx512,
        }
    }

    /// The [`Vector::LANES`] of these instructions.
    #[inline]
    pub fn lanes(self) -> usize {
        match self.0 {
            Proof::Scalar => 2,
            #[cfg(target_arch = "aarch64")]
            Proof::Neon(_) => 2,
            #[cfg(target_arch = "x86_64")]
            Proof::Avx2(_) => 4,
            #[cfg(target_arch = "x86_64")]
            Proof::Avx512(_) => 8,
        }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __proof(self) -> Proof {
        self.0
    }
}
