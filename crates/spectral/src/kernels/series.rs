//! How the coefficients of one zonal wavenumber lie in memory.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex;

use crate::kernels::simd::{Packed, Precision, Real, Split, Vectors, convert, with_real};

/// The layout of one field's coefficients of wavenumber `m`, for degrees m to T + 1.
///
/// A series is a vector of zeros, the real parts, the imaginary parts and another vector of zeros.
/// Both parts are padded with zeros to whole vectors, and the guards let a recurrence read one
/// degree up or down. Index `k` stands for degree m + k. Only winds use degree T + 1.
/// Several series back to back are a *panel*.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    pub m: usize,
    /// The number of degrees, T + 2 - m.
    pub count: usize,
    /// `count`, rounded up to whole vectors.
    pub padded: usize,
    lanes: usize,
    precision: Precision,
}

impl Series {
    #[inline]
    pub fn new(truncation: usize, m: usize, vectors: Vectors) -> Self {
        let (count, lanes) = (truncation + 2 - m, vectors.lanes());
        Self {
            m,
            count,
            padded: (count + lanes - 1) & !(lanes - 1),
            lanes,
            precision: vectors.precision,
        }
    }

    /// The layout of the same coefficients for other vectors.
    #[inline]
    pub fn with(self, vectors: Vectors) -> Self {
        Self::new(self.m + self.count - 2, self.m, vectors)
    }

    /// The words that one series takes up.
    #[inline(always)]
    pub fn words(self) -> usize {
        self.size() * self.precision.bytes() / size_of::<f64>()
    }

    /// The values that one series takes up.
    #[inline(always)]
    pub fn size(self) -> usize {
        2 * (self.padded + self.lanes)
    }

    /// Where the real (0) or imaginary (1) part starts.
    #[inline(always)]
    pub fn part(self, part: usize) -> usize {
        self.lanes + part * self.padded
    }

    /// The values that one series takes up in a message, which has no padding. Such messages carry
    /// partial sums, so they are always in double precision.
    pub fn packed_size(self) -> usize {
        2 * self.count
    }

    /// The numbers of the vectors of degrees.
    #[inline(always)]
    pub fn vectors<V: Packed>(self) -> Range<usize> {
        0..self.padded / V::LANES
    }

    /// The first `N` series of `panel`, to read and write.
    #[inline(always)]
    pub fn view_mut<V: Packed, const N: usize>(self, panel: &mut [f64]) -> ViewMut<'_, V, N> {
        self.views_mut(panel, (N * self.words(), 1)).next().expect("there is one level")
    }

    /// The first `N` series of each of `count` levels, which are `step` values apart in `panel`.
    #[inline(always)]
    pub fn views<V: Packed, const N: usize>(
        self,
        panel: &[f64],
        (step, count): (usize, usize),
    ) -> impl Iterator<Item = View<'_, V, N>> {
        // SAFETY: the panel is borrowed for as long as the views live, which only read it.
        unsafe { View::each(self, std::ptr::from_ref(panel).cast_mut(), step, count) }
    }

    /// As [`Self::views`], to read and write.
    #[inline(always)]
    pub fn views_mut<V: Packed, const N: usize>(
        self,
        panel: &mut [f64],
        (step, count): (usize, usize),
    ) -> impl Iterator<Item = ViewMut<'_, V, N>> {
        assert!(step >= N * self.words());
        // SAFETY: the panel is borrowed mutably while the views live, and the levels do not overlap.
        unsafe { View::each(self, panel, step, count) }.map(ViewMut)
    }

    /// The series of degrees up to T, as numbers.
    #[inline(always)]
    pub fn values<R: Real>(self, series: &[R]) -> impl Iterator<Item = Complex<R>> {
        let (re, im) = (&series[self.part(0)..][..self.count - 1], &series[self.part(1)..]);
        re.iter().zip(im).map(|(&re, &im)| Complex::new(re, im))
    }

    /// Overwrites a whole series, guards included, with the coefficients of degrees up to T.
    pub fn assign<R: Real>(self, series: &mut [R], values: impl Iterator<Item = Complex<R>>) {
        series[..self.size()].fill(R::default());
        let (re, im) = series[self.part(0)..].split_at_mut(self.padded);
        for ((re, im), value) in re[..self.count - 1].iter_mut().zip(im).zip(values) {
            (*re, *im) = (value.re, if self.m == 0 { R::default() } else { value.im });
        }
    }

    /// As [`Self::assign`], and faster.
    #[inline(always)]
    pub fn assign_slice<V: Packed>(self, series: &mut [V::Real], values: &[Complex<V::Real>]) {
        let (real, rest) =
            V::slice_mut(&mut series[..self.size()]).split_at_mut(1 + self.padded / V::LANES);
        (real[0], rest[rest.len() - 1]) = (V::zero(), V::zero());
        // There is one degree more than there are values, so the last vector is never full.
        let (last, real) = real[1..].split_last_mut().expect("a series has a degree");
        let (imaginary, rest) = rest.split_at_mut(real.len());
        let (whole, tail) = cast_slice::<_, V::Real>(values).split_at(2 * V::LANES * real.len());
        for ((real, imaginary), &pair) in
            real.iter_mut().zip(&mut *imaginary).zip(cast_slice(whole))
        {
            [*real, *imaginary] = unzip(pair);
        }
        let high = &tail[tail.len().min(V::LANES)..];
        [*last, rest[0]] = unzip([V::load_some(tail), V::load_some(high)]);
        if self.m == 0 {
            imaginary.fill(V::zero());
            rest[0] = V::zero();
        }
    }

    /// Fills `out` with [`Self::values`], and faster.
    #[inline(always)]
    pub fn copy_to_slice<V: Packed>(self, series: &[V::Real], out: &mut [Complex<V::Real>]) {
        let (real, imaginary) = V::slice(series)[1..].split_at(self.padded / V::LANES);
        let (last, real) = real.split_last().expect("a series has a degree");
        let (imaginary, rest) = imaginary.split_at(real.len());
        let (whole, tail) =
            cast_slice_mut::<_, V::Real>(out).split_at_mut(2 * V::LANES * real.len());
        for ((&real, &imaginary), pair) in real.iter().zip(imaginary).zip(cast_slice_mut(whole)) {
            *pair = V::zip(real, imaginary);
        }
        let [low, high] = V::zip(*last, rest[0]);
        let (first, second) = tail.split_at_mut(tail.len().min(V::LANES));
        low.store_some(first);
        high.store_some(second);
    }

    /// Multiplies all series of a panel by `factor`.
    pub fn scale(self, panel: &mut [f64], factor: f64) {
        with_real!(self.precision, R => {
            cast_slice_mut::<f64, R>(panel).iter_mut().for_each(|value| *value *= R::from_f64(factor));
        });
    }

    /// Copies a panel into one of the layout `to`.
    #[inline(always)]
    pub fn convert<A: Real, B: Real>(self, panel: &[A], to: Self, out: &mut [B]) {
        out.fill(B::default());
        for (from, out) in panel.chunks_exact(self.size()).zip(out.chunks_exact_mut(to.size())) {
            for part in 0..2 {
                convert(&from[self.part(part)..][..self.count], &mut out[to.part(part)..]);
            }
        }
    }

    /// Copies a panel into a message.
    pub fn pack(self, panel: &[f64], message: &mut [f64]) {
        let packed = message.chunks_exact_mut(self.packed_size());
        for (series, packed) in panel.chunks_exact(self.words()).zip(packed) {
            for (part, values) in packed.chunks_exact_mut(self.count).enumerate() {
                with_real!(self.precision, R => convert::<R, f64>(&cast_slice(series)[self.part(part)..], values));
            }
        }
    }

    /// Fills a panel from a message.
    pub fn unpack(self, message: &[f64], panel: &mut [f64]) {
        let packed = message.chunks_exact(self.packed_size());
        for (series, packed) in panel.chunks_exact_mut(self.words()).zip(packed) {
            series.fill(0.0);
            for (part, values) in packed.chunks_exact(self.count).enumerate() {
                with_real!(self.precision, R => convert::<f64, R>(values, &mut cast_slice_mut(series)[self.part(part)..]));
            }
        }
    }
}

/// The even and the odd lanes of two vectors. Zipping often enough undoes a zip.
#[inline(always)]
fn unzip<V: Packed>(mut parts: [V; 2]) -> [V; 2] {
    for _ in 0..V::LANES.ilog2() {
        parts = V::zip(parts[0], parts[1]);
    }
    parts
}

/// `N` series as vectors of degrees, whose bounds are checked once.
pub(crate) struct View<'a, V, const N: usize> {
    start: *mut V,
    /// The vectors in each part of a series.
    vectors: usize,
    _borrow: PhantomData<&'a [V]>,
}

impl<V: Packed, const N: usize> View<'_, V, N> {
    /// # Safety
    /// `panel` must stay valid while the views live, and nothing else may write it.
    #[inline(always)]
    unsafe fn each(
        series: Series,
        panel: *mut [f64],
        step: usize,
        count: usize,
    ) -> impl Iterator<Item = Self> {
        let (vectors, last) =
            (series.padded / V::LANES, step.saturating_mul(count.saturating_sub(1)));
        let room = panel.len().saturating_sub(last) / (N * 2 * size_of::<V>() / size_of::<f64>());
        assert!(count == 0 || vectors < room);
        let start = move |level: usize| panel.cast::<f64>().wrapping_add(level * step).cast();
        (0..count).map(move |level| Self { start: start(level), vectors, _borrow: PhantomData })
    }

    /// The two parts of vector `i` of a series. They lie in the panel, a vector or more from its ends.
    #[inline(always)]
    fn places(&self, field: usize, i: usize) -> [*mut V::Real; 2] {
        assert!(field < N && i < self.vectors);
        let re = self.start.wrapping_add(field * 2 * (self.vectors + 1) + 1 + i);
        [re.cast(), re.wrapping_add(self.vectors).cast()]
    }

    /// Vector `i` of a series, from `SHIFT` degrees higher.
    #[inline(always)]
    fn shifted<const SHIFT: isize>(&self, field: usize, i: usize) -> Split<V> {
        const { assert!(SHIFT.abs() <= 1) };
        let [re, im] = self.places(field, i);
        // SAFETY: the guards keep a shift of one degree inside the panel.
        unsafe {
            Split {
                re: re.offset(SHIFT).cast::<V>().read_unaligned(),
                im: im.offset(SHIFT).cast::<V>().read_unaligned(),
            }
        }
    }

    #[inline(always)]
    pub fn at(&self, field: usize, i: usize) -> Split<V> {
        self.shifted::<0>(field, i)
    }

    /// Vector `i` of a series from one degree lower, as it is, and from one degree higher.
    #[inline(always)]
    pub fn around(&self, field: usize, i: usize) -> [Split<V>; 3] {
        [self.shifted::<-1>(field, i), self.at(field, i), self.shifted::<1>(field, i)]
    }
}

/// A [`View`] of a mutable panel.
pub(crate) struct ViewMut<'a, V, const N: usize>(View<'a, V, N>);

impl<V: Packed, const N: usize> ViewMut<'_, V, N> {
    #[inline(always)]
    pub fn put(&mut self, field: usize, i: usize, value: Split<V>) {
        let [re, im] = self.places(field, i);
        // SAFETY: the places lie in the panel, which is borrowed mutably.
        unsafe {
            re.cast::<V>().write_unaligned(value.re);
            im.cast::<V>().write_unaligned(value.im);
        }
    }
}

impl<'a, V, const N: usize> Deref for ViewMut<'a, V, N> {
    type Target = View<'a, V, N>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
