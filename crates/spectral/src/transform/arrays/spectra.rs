//! Between spectral arrays and the series of a panel.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::{ArrayView2, ArrayViewMut2};
use num_complex::Complex;

use super::{Claims, Untyped};
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::series::Series;
use crate::kernels::simd::{Packed, Real, dispatch_packed};
use crate::transform::portion::Portion;

impl Untyped<'_, 2> {
    /// Where a series starts on each of the levels `held`, in elements. All of it lies in the array.
    #[inline(always)]
    fn starts(
        &self,
        portion: &Portion,
        series: Series,
        held: Range<usize>,
    ) -> impl Iterator<Item = isize> {
        let (range, [level, step]) = (portion.coefficients(series), self.strides);
        assert!(held.end <= self.shape[0] && range.end <= self.shape[1]);
        held.map(move |held| held as isize * level + range.start as isize * step)
    }

    #[inline]
    fn prefetch_series(
        &self,
        portion: &Portion,
        series: Series,
        held: Range<usize>,
        prefetcher: &mut Prefetcher,
    ) {
        let levels = (self.strides[0], held.len());
        if let Some(start) =
            self.starts(portion, series, held).next().filter(|_| self.is_prefetched)
        {
            self.prefetch(start, series.count - 1, levels, prefetcher);
        }
    }
}

/// A spectral array that several threads write, each its own levels and wavenumbers.
pub struct SpectralWriter<'a> {
    portion: &'a Portion,
    array: Untyped<'a, 2>,
    claims: Claims,
}

impl<'a> SpectralWriter<'a> {
    pub fn new<R: Real>(portion: &'a Portion, array: ArrayViewMut2<'a, Complex<R>>) -> Self {
        let claims = Claims::new(array.dim().0 * (portion.layout.truncation + 1));
        Self { portion, array: Untyped::new_mut(array, portion.budgets.spectra), claims }
    }

    /// Writes wavenumber `m` of the levels `held`, whose series are `pitch` words apart in `panel`.
    pub fn write(&self, m: usize, held: Range<usize>, panel: &[f64], pitch: usize) {
        let Self { portion, array, claims } = self;
        let (series, step) = (portion.series(m), array.strides[1]);
        let starts = array.starts(portion, series, held.clone());
        claims.claim(m * array.shape[0] + held.start..m * array.shape[0] + held.end);
        dispatch_packed!(portion.vectors, V => for (level, start) in starts.enumerate() {
            let (series, values) = (series, &panel[level * pitch..]);
            let start = array.origin::<Complex<<V as Packed>::Real>>().wrapping_offset(start);
            if step == 1 {
                // SAFETY: the coefficients are in the array and contiguous, and this call has claimed them.
                let out = unsafe { std::slice::from_raw_parts_mut(start, series.count - 1) };
                series.copy_to_slice::<V>(cast_slice(values), out);
                continue;
            }
            for (k, value) in series.values(cast_slice(values)).enumerate() {
                // SAFETY: the coefficient is in the array, and this call has claimed it.
                unsafe { start.offset(k as isize * step).write(value) };
            }
        });
    }

    /// Asks for what [`Self::write`] will write.
    #[inline]
    pub fn prefetch(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        self.array.prefetch_series(self.portion, series, held, prefetcher);
    }
}

/// A spectral array that several threads read.
pub struct SpectralReader<'a> {
    portion: &'a Portion,
    array: Untyped<'a, 2>,
}

impl<'a> SpectralReader<'a> {
    pub fn new<R: Real>(portion: &'a Portion, array: ArrayView2<'a, Complex<R>>) -> Self {
        Self { portion, array: Untyped::new(array, portion.budgets.spectra) }
    }

    /// Overwrites a series for each of the levels `held`. They are `pitch` words apart in `panel`.
    pub fn read(&self, series: Series, held: Range<usize>, panel: &mut [f64], pitch: usize) {
        let Self { portion, array } = self;
        let (starts, step, len) =
            (array.starts(portion, series, held), array.strides[1], series.count - 1);
        dispatch_packed!(portion.vectors, V => for (level, start) in starts.enumerate() {
            let (series, out) = (series, &mut panel[level * pitch..]);
            let start = array.origin::<Complex<<V as Packed>::Real>>().wrapping_offset(start);
            if step == 1 {
                // SAFETY: the coefficients are in the array, which is borrowed, and contiguous.
                series.assign_slice::<V>(cast_slice_mut(out), unsafe { std::slice::from_raw_parts(start, len) });
            } else {
                // SAFETY: each coefficient is in the array, which is borrowed.
                series.assign(cast_slice_mut(out), (0..len).map(|k| unsafe { *start.offset(k as isize * step) }));
            }
        });
    }

    /// Asks for what [`Self::read`] will read.
    #[inline]
    pub fn prefetch(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        self.array.prefetch_series(self.portion, series, held, prefetcher);
    }
}
