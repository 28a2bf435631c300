//! Plain slices as the arrays of a transform, for callers that do not use ndarray.

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};
use num_complex::Complex;

use super::Transform;
use crate::error::accept;
use crate::{Error, Real, Result};

const CHECKED: &str = "the length has been checked";

/// A slice holds this rank's array in row-major order, level after level. A spectral one holds the
/// real and the imaginary part of each coefficient in turn. A wrong length is treated like a wrong
/// shape in the call that the view is for.
impl Transform {
    /// A slice as a grid array.
    pub fn grid_view<'a, R: Real>(&self, values: &'a [R]) -> Result<ArrayView3<'a, R>> {
        self.check_len("grid", values.len(), &self.grid_shape())?;
        Ok(ArrayView3::from_shape(self.grid_shape(), values).expect(CHECKED))
    }

    /// A slice as a grid array to write to.
    pub fn grid_view_mut<'a, R: Real>(&self, values: &'a mut [R]) -> Result<ArrayViewMut3<'a, R>> {
        self.check_len("grid", values.len(), &self.grid_shape())?;
        Ok(ArrayViewMut3::from_shape(self.grid_shape(), values).expect(CHECKED))
    }

    /// A slice as a spectral array.
    pub fn spectral_view<'a, R: Real>(
        &self,
        values: &'a [R],
    ) -> Result<ArrayView2<'a, Complex<R>>> {
        let [levels, modes] = self.spectral_shape();
        self.check_len("spectral", values.len(), &[levels, modes, 2])?;
        Ok(ArrayView2::from_shape([levels, modes], cast_slice(values)).expect(CHECKED))
    }

    /// A slice as a spectral array to write to.
    pub fn spectral_view_mut<'a, R: Real>(
        &self,
        values: &'a mut [R],
    ) -> Result<ArrayViewMut2<'a, Complex<R>>> {
        let [levels, modes] = self.spectral_shape();
        self.check_len("spectral", values.len(), &[levels, modes, 2])?;
        Ok(ArrayViewMut2::from_shape([levels, modes], cast_slice_mut(values)).expect(CHECKED))
    }

    fn check_len(&self, kind: &str, len: usize, shape: &[usize]) -> Result<()> {
        let (problem, needed) = (self.problem(), shape.iter().product::<usize>());
        let wrong = || {
            Error::Invalid(format!(
                "a {kind} array of {problem} has {len} numbers on a rank where it must have \
                 {needed}, as {shape:?}"
            ))
        };
        accept(self.comm(), (len == needed).then_some(()).ok_or_else(wrong))
    }
}
