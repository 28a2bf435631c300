//! The one implementation of [`Vector`], and the macro that gives kernels its type.
//!
//! A vector can be made from nothing, so it is the type that must prove that the CPU has the
//! instructions. Each arm of `dispatch!` declares a marker type of its own after it has matched a
//! [`Proof`](super::sets::Proof). Code outside that arm cannot name the marker, nor its vectors.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable, cast, cast_mut, cast_slice, cast_slice_mut};
use pulp::Simd;

use super::packed::Singles;
use super::sets::InstructionSet;
use super::vector::Sealed;
use super::{MAX_LANES, Vector};

/// Evaluates an expression with a name for the [`Vector`] type of a [`Cpu`](crate::simd::Cpu).
///
/// `dispatch!(cpu, V => kernel::<V>(..))` compiles the expression once for each instruction set.
/// It is the body of a closure, so `return` and `?` end only the expression. For plain loops that the
/// compiler can vectorise by itself, write `_` in place of the name.
///
/// A profiler shows each version under the name of the enclosing function, as in `axpy::avx2`.
#[doc(hidden)]
#[macro_export]
macro_rules! __simd_dispatch {
    ($cpu:expr, _ => $body:expr) => {
        $crate::__simd_dispatch!($cpu, _Unused => $body)
    };
    ($cpu:expr, $vector:ident => $body:expr) => {
        match $crate::simd::Cpu::__proof($cpu) {
            $crate::simd::__support::Proof::Scalar => {
                let body = $crate::simd::__support::once(
                    #[inline(always)]
                    || {
                        type $vector = $crate::simd::__support::Lanes<()>;
                        $body
                    },
                );
                {
                    // This keeps the scalar version out of its caller's stack frame.
                    #[inline(never)]
                    fn scalar<R>(body: impl FnOnce() -> R) -> R {
                        body()
                    }
                    scalar(body)
                }
            }
            #[cfg(target_arch = "aarch64")]
            $crate::simd::__support::Proof::Neon(proof) => {
                $crate::__simd_dispatch!(@proven proof, aarch64::Neon, neon, $vector => $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::__support::Proof::Avx2(proof) => {
                $crate::__simd_dispatch!(@proven proof, x86::V3, avx2, $vector => $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::__support::Proof::Avx512(proof) => {
                $crate::__simd_dispatch!(@proven proof, x86::V4, avx512, $vector => $body)
            }
        }
    };
    // Declares the function that runs a closure with the features of one of pulp's sets.
    (@runner Neon, $name:ident) => { $crate::__simd_dispatch!(@features $name, "neon"); };
    (@runner V3, $name:ident) => {
        $crate::__simd_dispatch!(@features $name, "avx2,fma,bmi1,bmi2,lzcnt,popcnt");
    };
    (@runner V4, $name:ident) => {
        $crate::__simd_dispatch!(
            @features $name,
            "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl"
        );
    };
    (@features $name:ident, $features:literal) => {
        #[target_feature(enable = $features)]
        #[inline]
        fn $name<R>(body: impl FnOnce() -> R) -> R {
            $crate::simd::__support::align_stack();
            body()
        }
    };
    (@proven $proof:ident, $family:ident::$set:ident, $name:ident, $vector:ident => $body:expr) => {{
        let _: $crate::simd::__support::pulp::$family::$set = $proof;
        let body = $crate::simd::__support::once(
            #[inline(always)]
            || {
                #[derive(Clone, Copy)]
                #[allow(dead_code)]
                struct Proven;
                // SAFETY: only this closure can name the type, and it runs under the set's proof.
                unsafe impl $crate::simd::__support::Detected for Proven {
                    type Set = $crate::simd::__support::pulp::$family::$set;
                }
                type $vector = $crate::simd::__support::Lanes<Proven>;
                // An `impl` in the body could otherwise pass the type out.
                #[forbid(non_local_definitions)]
                {
                    $body
                }
            },
        );
        {
            $crate::__simd_dispatch!(@runner $set, $name);
            // SAFETY: the proof stands for all the features of its set.
            #[allow(unused_unsafe)]
            unsafe { $name(body) }
        }
    }};
}

/// Makes a closure `FnOnce` alone. Any other is called through a shim that is compiled without the
/// instruction set, and then runs fifty times slower.
#[inline(always)]
pub fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Makes the compiler align its caller's stack frame to a cache line. The vectors that it has no registers
/// for would otherwise straddle two lines, in the launches where the stack happens to start badly.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(64))]
    struct Line(#[allow(dead_code)] u8);
    std::hint::black_box(&std::mem::MaybeUninit::<Line>::uninit());
}

/// A marker of an instruction set that has been detected.
///
/// # Safety
/// Code that names the marker must run only on a CPU that has the set.
pub unsafe trait Detected: Copy + 'static {
    /// The instruction set.
    type Set: InstructionSet;
}

// SAFETY: every CPU has plain arithmetic.
unsafe impl Detected for () {
    type Set = pulp::Scalar128b;
}

#[inline(always)]
pub(super) fn set<D: Detected>() -> D::Set {
    // SAFETY: the promise of `Detected`.
    unsafe { D::Set::assume() }
}

/// The [`Vector`] of an instruction set.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lanes<D: Detected>(<D::Set as Simd>::f64s);

// SAFETY: a transparent wrapper of a `Pod` type.
unsafe impl<D: Detected> Zeroable for Lanes<D> {}
// SAFETY: a transparent wrapper of a `Pod` type.
unsafe impl<D: Detected> Pod for Lanes<D> {}

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<D: Detected> $name for Lanes<D> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(set::<D>().$instruction(self.0, other.0))
            }
        }

        impl<D: Detected> $name<f64> for Lanes<D> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::splat(other))
            }
        }
    };
}
operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<D: Detected> Neg for Lanes<D> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(set::<D>().xor_f64s(self.0, Self::splat(-0.0).0))
    }
}

impl<D: Detected> Sealed for Lanes<D> {}

impl<D: Detected> Vector for Lanes<D> {
    const LANES: usize = D::Set::F64_LANES;

    type Mask = <D::Set as Simd>::m64s;

    type Single = Singles<D>;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(set::<D>().splat_f64s(value))
    }

    #[inline(always)]
    fn splat_pair([first, second]: [f64; 2]) -> Self {
        cast(set::<D>().splat_c64s(pulp::c64::new(first, second)))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        if D::Set::HAS_FMA {
            Self(set::<D>().mul_add_f64s(self.0, factor.0, term.0))
        } else {
            self * factor + term
        }
    }

    #[inline(always)]
    fn neg_mul_add(self, factor: Self, term: Self) -> Self {
        if D::Set::HAS_FMA {
            Self(set::<D>().negate_mul_add_f64s(self.0, factor.0, term.0))
        } else {
            term - self * factor
        }
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(set::<D>().min_f64s(self.0, other.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(set::<D>().max_f64s(self.0, other.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        // pulp's own `abs_f64s` is not inlined.
        Self(set::<D>().and_f64s(self.0, Self::splat(f64::from_bits(u64::MAX >> 1)).0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(set::<D>().sqrt_f64s(self.0))
    }

    #[inline(always)]
    fn times_sign(self, other: Self) -> Self {
        let sign = set::<D>().and_f64s(other.0, Self::splat(-0.0).0);
        Self(set::<D>().xor_f64s(self.0, sign))
    }

    #[inline(always)]
    fn no_larger_than(self, limit: Self) -> Self {
        match set::<D>().no_larger_than(self.0, limit.0) {
            Some(result) => Self(result),
            None => self.max(-limit.abs()).min(limit.abs()),
        }
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> Self::Mask {
        set::<D>().less_than_f64s(self.0, other.0)
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(set::<D>().select_f64s(mask, yes.0, no.0))
    }

    #[inline(always)]
    fn interleave(a: Self, b: Self) -> [Self; 2] {
        cast(set::<D>().interleave(a.0, b.0))
    }

    #[inline(always)]
    fn zip(a: Self, b: Self) -> [Self; 2] {
        cast(set::<D>().zip(a.0, b.0))
    }

    #[inline(always)]
    fn predecessors(before: Self, a: Self) -> Self {
        Self(set::<D>().predecessors(before.0, a.0))
    }

    #[inline(always)]
    fn transpose(rows: &mut [Self; MAX_LANES]) {
        set::<D>().transpose(cast_mut(rows));
    }

    #[inline(always)]
    unsafe fn stream(self, place: *mut Self) {
        // SAFETY: the caller's.
        unsafe { set::<D>().stream(self.0, place.cast()) };
    }

    #[inline(always)]
    fn load_some(values: &[f64]) -> Self {
        cast(set::<D>().load_some(cast_slice(values)))
    }

    #[inline(always)]
    fn store_some(self, values: &mut [f64]) {
        set::<D>().store_some(cast_slice_mut(values), cast(self));
    }
}
