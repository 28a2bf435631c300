//! The vectors of [`commlayer::simd`], and helpers for a precision that is chosen at run time.

use std::sync::atomic::{Ordering, compiler_fence};

pub(crate) use commlayer::simd::{
    Cpu, MAX_LANES, MAX_PACKED_LANES, Packed, Precision, Real, Vector, Vectors, dispatch,
    dispatch_packed, finish_streaming, prefetch, prefetch_near,
};
pub(crate) use lanefft::Split;

/// Evaluates an expression with a name for the [`Real`] type of a [`Precision`].
macro_rules! with_real {
    ($precision:expr, $real:ident => $body:expr) => {
        if $precision == $crate::kernels::simd::Precision::F32 {
            type $real = f32;
            $body
        } else {
            type $real = f64;
            $body
        }
    };
}
pub(crate) use with_real;

/// Whether `V` is of AVX-512, which has twice as many registers as the other instruction sets.
#[inline(always)]
pub(crate) const fn has_many_registers<V>() -> bool {
    size_of::<V>() == MAX_LANES * size_of::<f64>()
}

/// Keeps the compiler from moving loads and stores across this point, and costs no instruction. In a loop
/// whose sums fill the registers, loads that come early would push some of the sums out to memory.
#[inline(always)]
pub(crate) fn keep_order() {
    compiler_fence(Ordering::SeqCst);
}

/// The words that hold an even number of `values`, rounded to a precision.
pub(crate) fn to_words(precision: Precision, values: impl Iterator<Item = f64>) -> Vec<f64> {
    with_real!(precision, R => {
        bytemuck::pod_collect_to_vec(&values.map(<R as Real>::from_f64).collect::<Vec<R>>())
    })
}

/// Copies values from one precision to another.
#[inline(always)]
pub(crate) fn convert<A: Real, B: Real>(from: &[A], to: &mut [B]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = B::from_f64(from.to_f64());
    }
}
