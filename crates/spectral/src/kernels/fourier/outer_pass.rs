//! The FFT's pass nearest to the spectrum, which reads and writes the cells themselves.
//!
//! With a radix of R and a *step* of a row's length over R, butterfly j has the wavenumbers j, j + step
//! and so on, and then the negative ones up to j - step. The opposite wavenumbers, which share their
//! cells, belong to butterfly `step - j`, so the two go together.
//!
//! Two butterflies of radix 8 fill the registers of AVX-512. With any branch between them, the compiler
//! moves their values to memory, so these treat a wavenumber beyond the reach like any other.
#![allow(unsafe_code, clippy::needless_range_loop)]

use std::hint::black_box;

use bytemuck::{cast_slice, cast_slice_mut};
use lanefft::{Turns, butterfly, turn};

use super::cell_row::{CellRow, CellRowMut};
use crate::kernels::simd::{
    MAX_LANES, Packed, Split, Vectors, dispatch_packed, has_many_registers,
};

/// The length at which a radix of 8 leaves just one more pass. At the others it gains nothing.
const TWO_PASSES: usize = 128;
/// The registers have room for a radix of 8 if the wavenumbers reach three steps, as on a quadratic grid.
const REACH_OF_EIGHT: usize = 3 * TWO_PASSES / 8;

pub(super) struct OuterPass {
    vectors: Vectors,
    pub radix: usize,
    /// For each butterfly: the factors of all its points but the first, times 1 + i.
    twiddles: Turns,
}

impl OuterPass {
    /// The pass for rows of `len` points, if they have one.
    pub fn new(vectors: Vectors, len: usize, truncation: usize) -> Option<Self> {
        let is_wide = vectors.cpu.lanes() == MAX_LANES;
        let takes_eight = is_wide && len == TWO_PASSES && truncation < REACH_OF_EIGHT;
        let radix = if takes_eight { 8 } else { 4 };
        let turns = (0..len / radix).flat_map(|j| (1..radix).map(move |k| turn(j * k, len)));
        let twiddles = turns.map(|[cos, sin]| [cos - sin, cos + sin]);
        let pass = || Self { vectors, radix, twiddles: Turns::new(vectors.precision, twiddles) };
        len.is_multiple_of(radix).then(pass)
    }

    /// The first pass of an inverse transform, which takes its input from `cells`.
    #[inline(never)]
    pub fn read_cells(&self, cells: CellRow<'_>, scale: &[f64], row: &mut [f64]) {
        dispatch_packed!(self.vectors, V => {
            let (cells, scale, row) = (cells, V::slice(scale)[0], cast_slice_mut(row));
            if has_many_registers::<V>() && self.radix == 8 {
                let cells = cells.padded::<V, REACH_OF_EIGHT>();
                // A turn is too long for the processor to look ahead to the next one's cells by itself.
                Butterflies::<V, 8, 3>::new(self).read(row, #[inline(always)] |m| cells.prefetch(m), #[inline(always)] |m| cells.bare(m, scale));
            } else {
                Butterflies::<V, 4, 2>::new(self).read(row, |_| {}, #[inline(always)] |m| cells.bare(m, scale));
            }
        });
    }

    /// The reverse of [`Self::read_cells`]: the last pass of a forward transform.
    #[inline(never)]
    pub fn write_cells(&self, row: &[f64], scale: &[f64], cells: CellRowMut<'_>) {
        dispatch_packed!(self.vectors, V => {
            let (mut cells, scale, row) = (cells, V::slice(scale)[0], cast_slice(row));
            if has_many_registers::<V>() && self.radix == 8 {
                let spare = &mut [Split::zero(); 2];
                let mut cells = cells.padded::<V, REACH_OF_EIGHT>(spare);
                Butterflies::<V, 8, 3>::new(self).write(row, #[inline(always)] |m, z| cells.set_bare(m, z, scale));
            } else {
                Butterflies::<V, 4, 2>::new(self).write(row, #[inline(always)] |m, z| cells.set_bare(m, z, scale));
            }
        });
    }
}

/// The butterflies of radix `R`, for wavenumbers that reach at most so many `STEPS`.
struct Butterflies<'a, V: Packed, const R: usize, const STEPS: usize> {
    /// There are R - 1 for each point of a step.
    twiddles: &'a [[V::Real; 2]],
    step: usize,
}

impl<'a, V: Packed, const R: usize, const STEPS: usize> Butterflies<'a, V, R, STEPS> {
    #[inline(always)]
    fn new(pass: &'a OuterPass) -> Self {
        let twiddles = pass.twiddles.get::<V>();
        let step = if R == 8 { TWO_PASSES / R } else { twiddles.len() / (R - 1) };
        Self { twiddles: &twiddles[..(R - 1) * step], step }
    }

    /// Fills a row from what `get` gives for each wavenumber. It lets the caller `ask` for the next ones.
    #[inline(always)]
    fn read(
        &self,
        row: &mut [Split<V>],
        ask: impl Fn(usize),
        get: impl Fn(usize) -> [Split<V>; 2],
    ) {
        let (step, mut x) = (self.step, [Split::zero(); R]);
        let row = &mut row[..R * step];
        for k in 0..STEPS {
            let [plus, minus] = get(k * step);
            (x[(R - k) % R], x[k]) = (minus, plus);
        }
        self.inverse(row, 0, x);
        for j in 1..step.div_ceil(2) {
            let (j, mut x, mut y) = (Self::hide(j), [Split::zero(); R], [Split::zero(); R]);
            for k in 0..STEPS {
                [x[k], y[R - 1 - k]] = get(k * step + j);
                [y[k], x[R - 1 - k]] = get((k + 1) * step - j);
            }
            for k in 0..STEPS {
                ask(k * step + j + 1);
            }
            self.inverse(row, j, x);
            for k in 0..STEPS {
                ask((k + 1) * step - j - 1);
            }
            self.inverse(row, step - j, y);
        }
        if step % 2 == 0 {
            let mut x = [Split::zero(); R];
            for k in 0..STEPS {
                [x[k], x[R - 1 - k]] = get(k * step + step / 2);
            }
            self.inverse(row, step / 2, x);
        }
    }

    /// The reverse of [`Self::read`].
    #[inline(always)]
    fn write(&self, row: &[Split<V>], mut set: impl FnMut(usize, [Split<V>; 2])) {
        let (step, row) = (self.step, &row[..R * self.step]);
        let x = self.forward(row, 0);
        for k in 0..STEPS {
            set(k * step, [x[k], x[(R - k) % R]]);
        }
        for j in 1..step.div_ceil(2) {
            let j = Self::hide(j);
            let (x, y) = (self.forward(row, j), self.forward(row, step - j));
            for k in 0..STEPS {
                set(k * step + j, [x[k], y[R - 1 - k]]);
                set((k + 1) * step - j, [y[k], x[R - 1 - k]]);
            }
        }
        if step % 2 == 0 {
            let x = self.forward(row, step / 2);
            for k in 0..STEPS {
                set(k * step + step / 2, [x[k], x[R - 1 - k]]);
            }
        }
    }

    /// With a step that is not a constant, the compiler would keep a counter for every address, and run
    /// out of registers.
    #[inline(always)]
    fn hide(j: usize) -> usize {
        if R == 8 { j } else { black_box(j) }
    }

    /// Writes the results of inverse butterfly `j` of `x` to a row.
    #[inline(always)]
    fn inverse(&self, row: &mut [Split<V>], j: usize, mut x: [Split<V>; R]) {
        assert!(j < self.step && row.len() == R * self.step);
        butterfly::<V, R, false>(&mut x);
        // SAFETY: j is below the step, for which there are enough points and twiddles.
        unsafe {
            let (points, twiddles) =
                (row.as_mut_ptr().add(j), self.twiddles.as_ptr().add((R - 1) * j));
            *points = x[0].plus_i(x[0]);
            for k in 1..R {
                *points.add(k * self.step) = x[k].rotate::<false>(*twiddles.add(k - 1));
            }
        }
    }

    /// The results of forward butterfly `j` of a row.
    #[inline(always)]
    fn forward(&self, row: &[Split<V>], j: usize) -> [Split<V>; R] {
        assert!(j < self.step && row.len() == R * self.step);
        let mut x = [Split::zero(); R];
        // SAFETY: as in `inverse`.
        unsafe {
            let (points, twiddles) = (row.as_ptr().add(j), self.twiddles.as_ptr().add((R - 1) * j));
            x[0] = (*points).minus_i(*points);
            for k in 1..R {
                x[k] = (*points.add(k * self.step)).rotate::<true>(*twiddles.add(k - 1));
            }
        }
        butterfly::<V, R, true>(&mut x);
        x
    }
}
