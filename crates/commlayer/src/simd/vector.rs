//! What kernels may ask of the CPU.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;

use super::MAX_LANES;

/// Keeps other crates from implementing [`Vector`], so that its users can rely on its layout.
pub trait Sealed {}

/// [`LANES`](Self::LANES) values of `f64` that one instruction works on.
///
/// No operation but the shuffles mixes two lanes, so a lane's result does not depend on its place.
/// Arithmetic takes two vectors, or a vector and then an `f64`. A vector has the size of its lanes
/// and the alignment of one of them.
pub trait Vector:
    Sealed
    + Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + Neg<Output = Self>
{
    /// The number of values: 2, 4 or 8.
    const LANES: usize;

    /// The result of a comparison, a truth value for each lane.
    type Mask: Copy;

    /// The vector of `f32` that has the same size.
    type Single: super::Packed<Real = f32>;

    /// The same value in every lane.
    fn splat(value: f64) -> Self;

    /// The two values in turn, as often as they fit.
    fn splat_pair(values: [f64; 2]) -> Self;

    /// `self * factor + term`, rounded once with all instructions but the scalar ones.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// `term - self * factor`, rounded like [`mul_add`](Self::mul_add).
    fn neg_mul_add(self, factor: Self, term: Self) -> Self;

    /// The smaller value. If one of them is a NaN, it may be either.
    fn min(self, other: Self) -> Self;

    /// The larger value. If one of them is a NaN, it may be either.
    fn max(self, other: Self) -> Self;

    /// The magnitude.
    fn abs(self) -> Self;

    /// The square root.
    fn sqrt(self) -> Self;

    /// Negated in the lanes where `other` has its sign bit set.
    fn times_sign(self, other: Self) -> Self;

    /// The smaller of the two magnitudes, with the sign of `self`. A NaN may be lost, as in `min`.
    fn no_larger_than(self, limit: Self) -> Self;

    /// Where `self < other`.
    fn less_than(self, other: Self) -> Self::Mask;

    /// `yes` where the mask holds, and `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// Zero in the lanes whose magnitude is below `limit`.
    #[inline(always)]
    fn flush(self, limit: Self) -> Self {
        Self::select(self.abs().less_than(limit), Self::zero(), self)
    }

    /// `[a0, b0, a2, b2, ..]` and `[a1, b1, a3, b3, ..]`
    fn interleave(a: Self, b: Self) -> [Self; 2];

    /// `[a0, b0, a1, b1, ..]` and its second half
    fn zip(a: Self, b: Self) -> [Self; 2];

    /// The last lane of `before`, and then all but the last of `a`. If the two are successive vectors
    /// of a row, each lane gets its predecessor.
    fn predecessors(before: Self, a: Self) -> Self;

    /// Transposes the square made by the first [`Self::LANES`] rows.
    fn transpose(rows: &mut [Self; MAX_LANES]);

    /// Overwrites `place` without fetching or caching it.
    ///
    /// # Safety
    /// `place` must be writable and aligned to its size, and nothing may use it again before this
    /// thread has called [`finish_streaming`].
    unsafe fn stream(self, place: *mut Self);

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::zeroed()
    }

    /// Reads the first [`Self::LANES`] values.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::LANES]))
    }

    /// Overwrites the first [`Self::LANES`] values.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[..Self::LANES].copy_from_slice(self.lanes());
    }

    /// Reads as many values as there are, and leaves zero in the other lanes.
    fn load_some(values: &[f64]) -> Self;

    /// Writes as many lanes as `values` has room for.
    fn store_some(self, values: &mut [f64]);

    /// The whole vectors that `values` begins with. Loops over slices that were cut to one length
    /// beforehand check no bounds.
    #[inline(always)]
    fn slice(values: &[f64]) -> &[Self] {
        bytemuck::cast_slice(&values[..values.len() / Self::LANES * Self::LANES])
    }

    /// As [`slice`](Self::slice), to write to.
    #[inline(always)]
    fn slice_mut(values: &mut [f64]) -> &mut [Self] {
        let whole = values.len() / Self::LANES * Self::LANES;
        bytemuck::cast_slice_mut(&mut values[..whole])
    }

    /// The values.
    #[inline(always)]
    fn lanes(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// The values, to write to.
    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}

/// Orders the stores of [`Vector::stream`] before all that follows.
#[inline(always)]
pub fn finish_streaming() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: every x86-64 CPU has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Asks for the cache line that holds `address`, without waiting for it. Any address is harmless.
/// That of `values[i]` is `values.as_ptr().wrapping_add(i).addr()`.
///
/// The line goes to the second-level cache, so it may be asked for long before it is used.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// As [`prefetch`], into the nearest cache. It is for the next turn of a loop.
#[inline(always)]
pub fn prefetch_near(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
