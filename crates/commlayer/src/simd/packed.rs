//! Vectors of either precision.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast};
use pulp::Simd;

use super::lanes::{Detected, Lanes, set};
use super::sets::InstructionSet;
use super::vector::Sealed;
use super::{MAX_LANES, Real, Vector};

/// The most lanes that any [`Packed`] vector has.
pub const MAX_PACKED_LANES: usize = 2 * MAX_LANES;

/// Evaluates an expression with a name for the [`Packed`] type of some
/// [`Vectors`](crate::simd::Vectors).
///
/// It is [`dispatch!`](crate::simd::dispatch) for a precision that is chosen at run time, and
/// compiles the expression once for each instruction set and precision.
#[doc(hidden)]
#[macro_export]
macro_rules! __simd_dispatch_packed {
    ($vectors:expr, $vector:ident => $body:expr) => {{
        let $crate::simd::Vectors { cpu, precision } = $vectors;
        if precision == $crate::simd::Precision::F32 {
            $crate::__simd_dispatch!(cpu, Double => {
                type $vector = <Double as $crate::simd::Vector>::Single;
                $body
            })
        } else {
            $crate::__simd_dispatch!(cpu, $vector => $body)
        }
    }};
}

/// A vector of `f64` or of `f32`, for kernels that serve both precisions.
///
/// Every [`Vector`] is one, and methods of the same name do the same. So a module imports only one
/// of the two traits.
pub trait Packed:
    Sealed + Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The type of each lane.
    type Real: Real;

    /// The number of values: 2, 4, 8 or 16.
    const LANES: usize;

    /// The same value in every lane.
    fn splat(value: Self::Real) -> Self;

    /// The two values in turn, as often as they fit.
    fn splat_pair(values: [Self::Real; 2]) -> Self;

    /// `self * factor + term`
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// `term - self * factor`
    fn neg_mul_add(self, factor: Self, term: Self) -> Self;

    /// `[a0, b0, a2, b2, ..]` and `[a1, b1, a3, b3, ..]`
    fn interleave(a: Self, b: Self) -> [Self; 2];

    /// `[a0, b0, a1, b1, ..]` and its second half
    fn zip(a: Self, b: Self) -> [Self; 2];

    /// Transposes the square made by the first [`Self::LANES`] rows.
    ///
    /// # Panics
    /// If there are fewer.
    fn transpose(rows: &mut [Self]);

    /// Overwrites `place` without fetching or caching it.
    ///
    /// # Safety
    /// As for [`Vector::stream`].
    unsafe fn stream(self, place: *mut Self);

    /// Reads as many values as there are, and leaves zero in the other lanes.
    fn load_some(values: &[Self::Real]) -> Self;

    /// Writes as many lanes as `values` has room for.
    fn store_some(self, values: &mut [Self::Real]);

    /// The nearest value of this precision, in every lane.
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Real::from_f64(value))
    }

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
    fn load(values: &[Self::Real]) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::LANES]))
    }

    /// Overwrites the first [`Self::LANES`] values.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline(always)]
    fn store(self, values: &mut [Self::Real]) {
        values[..Self::LANES].copy_from_slice(self.lanes());
    }

    /// The whole vectors that the bytes of `values` begin with.
    #[inline(always)]
    fn slice<T: Pod>(values: &[T]) -> &[Self] {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        bytemuck::cast_slice(&bytes[..bytes.len() / size_of::<Self>() * size_of::<Self>()])
    }

    /// As [`slice`](Self::slice), to write to.
    #[inline(always)]
    fn slice_mut<T: Pod>(values: &mut [T]) -> &mut [Self] {
        let whole = size_of_val(values) / size_of::<Self>() * size_of::<Self>();
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<T, u8>(values)[..whole])
    }

    /// The values.
    #[inline(always)]
    fn lanes(&self) -> &[Self::Real] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// The values, to write to.
    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [Self::Real] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}

impl<V: Vector> Packed for V {
    type Real = f64;

    const LANES: usize = <V as Vector>::LANES;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Vector::splat(value)
    }

    #[inline(always)]
    fn splat_pair(values: [f64; 2]) -> Self {
        Vector::splat_pair(values)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Vector::mul_add(self, factor, term)
    }

    #[inline(always)]
    fn neg_mul_add(self, factor: Self, term: Self) -> Self {
        Vector::neg_mul_add(self, factor, term)
    }

    #[inline(always)]
    fn interleave(a: Self, b: Self) -> [Self; 2] {
        Vector::interleave(a, b)
    }

    #[inline(always)]
    fn zip(a: Self, b: Self) -> [Self; 2] {
        Vector::zip(a, b)
    }

    #[inline(always)]
    fn transpose(rows: &mut [Self]) {
        let (mut square, lanes) = ([rows[0]; MAX_LANES], <V as Vector>::LANES);
        square[..lanes].copy_from_slice(&rows[..lanes]);
        Vector::transpose(&mut square);
        rows[..lanes].copy_from_slice(&square[..lanes]);
    }

    #[inline(always)]
    unsafe fn stream(self, place: *mut Self) {
        // SAFETY: the caller's.
        unsafe { Vector::stream(self, place) };
    }

    #[inline(always)]
    fn load_some(values: &[f64]) -> Self {
        Vector::load_some(values)
    }

    #[inline(always)]
    fn store_some(self, values: &mut [f64]) {
        Vector::store_some(self, values);
    }
}

/// The vector of `f32` of an instruction set. Its shuffles move pairs of lanes as values of `f64`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Singles<D: Detected>(<D::Set as Simd>::f32s);

// SAFETY: a transparent wrapper of a `Pod` type.
unsafe impl<D: Detected> Zeroable for Singles<D> {}
// SAFETY: a transparent wrapper of a `Pod` type.
unsafe impl<D: Detected> Pod for Singles<D> {}

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<D: Detected> $name for Singles<D> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(set::<D>().$instruction(self.0, other.0))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);

impl<D: Detected> Sealed for Singles<D> {}

impl<D: Detected> Packed for Singles<D> {
    type Real = f32;

    const LANES: usize = D::Set::F32_LANES;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(set::<D>().splat_f32s(value))
    }

    #[inline(always)]
    fn splat_pair(values: [f32; 2]) -> Self {
        cast(set::<D>().splat_f64s(cast(values)))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        if D::Set::HAS_FMA {
            Self(set::<D>().mul_add_f32s(self.0, factor.0, term.0))
        } else {
            self * factor + term
        }
    }

    #[inline(always)]
    fn neg_mul_add(self, factor: Self, term: Self) -> Self {
        if D::Set::HAS_FMA {
            Self(set::<D>().negate_mul_add_f32s(self.0, factor.0, term.0))
        } else {
            term - self * factor
        }
    }

    #[inline(always)]
    fn interleave(a: Self, b: Self) -> [Self; 2] {
        cast(set::<D>().interleave_singles(a.0, b.0))
    }

    #[inline(always)]
    fn zip(a: Self, b: Self) -> [Self; 2] {
        let [even, odd] = cast(Self::interleave(a, b));
        cast(set::<D>().zip(even, odd))
    }

    #[inline(always)]
    fn transpose(rows: &mut [Self]) {
        let zero: Lanes<D> = Zeroable::zeroed();
        let (mut even, mut odd) = ([zero; MAX_LANES], [zero; MAX_LANES]);
        for pair in 0..Self::LANES / 2 {
            [even[pair], odd[pair]] = cast(Self::interleave(rows[2 * pair], rows[2 * pair + 1]));
        }
        Vector::transpose(&mut even);
        Vector::transpose(&mut odd);
        for pair in 0..Self::LANES / 2 {
            [rows[2 * pair], rows[2 * pair + 1]] = cast([even[pair], odd[pair]]);
        }
    }

    #[inline(always)]
    unsafe fn stream(self, place: *mut Self) {
        // SAFETY: the caller's. Both kinds of vector have one size, so the place is aligned.
        unsafe { set::<D>().stream(cast(self), place.cast()) };
    }

    #[inline(always)]
    fn load_some(values: &[f32]) -> Self {
        Self(set::<D>().load_some(values))
    }

    #[inline(always)]
    fn store_some(self, values: &mut [f32]) {
        set::<D>().store_some(values, self.0);
    }
}

#[cfg(test)]
mod tests {
    use crate::simd::{Cpu, Packed, Precision, Real, Vectors, dispatch_packed};

    #[inline(always)]
    fn ramp<V: Packed>(first: usize) -> V {
        V::load(&std::array::from_fn::<_, 16, _>(|lane| Real::from_f64((first + lane) as f64)))
    }

    #[inline(always)]
    fn check<V: Packed>(found: V, expected: impl Fn(usize) -> usize) {
        let expected: Vec<_> = (0..V::LANES).map(|i| Real::from_f64(expected(i) as f64)).collect();
        assert_eq!(found.lanes(), expected);
    }

    #[test]
    fn both_precisions_compute_and_shuffle_the_lanes_they_name() {
        let precisions =
            |cpu| Precision::ALL.iter().map(move |&precision| Vectors { cpu, precision });
        for vectors in Cpu::available().flat_map(precisions) {
            dispatch_packed!(vectors, V => {
                assert_eq!((V::LANES, size_of::<V>()), (vectors.lanes(), vectors.bytes()));
                let (a, b) = (ramp::<V>(0), ramp::<V>(100));
                check(a.mul_add(a, b) + a.neg_mul_add(V::constant(1.0), b), |i| i * i + i + 200);
                check(V::splat_pair([3.0, 4.0]) * b - a, |i| (3 + i % 2) * (100 + i) - i);
                check(V::load_some(&[7.0]), |i| if i == 0 { 7 } else { 0 });
                for half in 0..2 {
                    check(V::interleave(a, b)[half], |i| i / 2 * 2 + half + i % 2 * 100);
                    check(V::zip(a, b)[half], |i| (half * V::LANES + i) / 2 + i % 2 * 100);
                }
                let mut rows: [V; 16] = std::array::from_fn(|row| ramp(100 * row));
                V::transpose(&mut rows);
                for (row, &found) in rows.iter().enumerate().take(V::LANES) {
                    check(found, |i| 100 * i + row);
                }
            });
        }
    }
}
