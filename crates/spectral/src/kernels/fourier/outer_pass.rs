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
use crate::kernels::legendre::CELL;
use crate::kernels::simd::{
    MAX_LANES, Packed, Split, Vectors, dispatch_packed, has_many_registers,
};

/// The length at which a radix of 8 leaves just one more pass. At the others it gains nothing.
const TWO_PASSES: usize = 128;

pub(super) struct OuterPass {
    vectors: Vectors,
    pub radix: usize,
    /// For each butterfly: the factors of all its points but the first, times 1 + i.
    twiddles: Turns,
}

impl OuterPass {
    /// The pass for rows of `len` points, if they have one.
    pub fn new(vectors: Vectors, len: usize, truncation: usize) -> Option<Self> {
        // The registers have room if the wavenumbers reach at most three steps, as on a quadratic grid.
        let takes_eight =
            vectors.cpu.lanes() == MAX_LANES && len == TWO_PASSES && truncation < 3 * len / 8;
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
            let (scale, row) = (V::slice(scale)[0], cast_slice_mut(row));
            match self.radix {
                8 if has_many_registers::<V>() => Butterflies::<V, 8, 3>::new(self).read(cells, scale, row),
                _ => Butterflies::<V, 4, 2>::new(self).read(cells, scale, row),
            }
        });
    }

    /// The reverse of [`Self::read_cells`]: the last pass of a forward transform.
    #[inline(never)]
    pub fn write_cells(&self, row: &[f64], scale: &[f64], cells: CellRowMut<'_>) {
        dispatch_packed!(self.vectors, V => {
            let (scale, row) = (V::slice(scale)[0], cast_slice(row));
            match self.radix {
                8 if has_many_registers::<V>() => Butterflies::<V, 8, 3>::new(self).write(row, scale, cells),
                _ => Butterflies::<V, 4, 2>::new(self).write(row, scale, cells),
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

    #[inline(always)]
    fn read(&self, cells: CellRow<'_>, scale: V, row: &mut [Split<V>]) {
        let (step, mut x) = (self.step, [Split::zero(); R]);
        let row = &mut row[..R * step];
        for k in 0..STEPS {
            let [plus, minus] = Self::get(cells, k * step, scale);
            (x[(R - k) % R], x[k]) = (minus, plus);
        }
        self.inverse(row, 0, x);
        for j in 1..step.div_ceil(2) {
            // The compiler would otherwise keep a counter for every address, and run out of registers.
            let (j, mut x, mut y) = (black_box(j), [Split::zero(); R], [Split::zero(); R]);
            for k in 0..STEPS {
                [x[k], y[R - 1 - k]] = Self::get(cells, k * step + j, scale);
                [y[k], x[R - 1 - k]] = Self::get(cells, (k + 1) * step - j, scale);
            }
            // A turn of radix 8 is too long for the processor to look ahead to the next one's cells.
            for k in 0..if R == 8 { STEPS } else { 0 } {
                cells.prefetch::<V>(k * step + j + 1);
            }
            self.inverse(row, j, x);
            for k in 0..if R == 8 { STEPS } else { 0 } {
                cells.prefetch::<V>((k + 1) * step - j - 1);
            }
            self.inverse(row, step - j, y);
        }
        if step % 2 == 0 {
            let mut x = [Split::zero(); R];
            for k in 0..STEPS {
                [x[k], x[R - 1 - k]] = Self::get(cells, k * step + step / 2, scale);
            }
            self.inverse(row, step / 2, x);
        }
    }

    #[inline(always)]
    fn write(&self, row: &[Split<V>], scale: V, mut cells: CellRowMut<'_>) {
        let (step, cells, spare) = (self.step, &mut cells, &mut [V::zero(); CELL]);
        let row = &row[..R * step];
        let x = self.forward(row, 0);
        for k in 0..STEPS {
            Self::set(cells, k * step, [x[k], x[(R - k) % R]], scale, spare);
        }
        for j in 1..step.div_ceil(2) {
            let j = black_box(j);
            let (x, y) = (self.forward(row, j), self.forward(row, step - j));
            for k in 0..STEPS {
                Self::set(cells, k * step + j, [x[k], y[R - 1 - k]], scale, spare);
                Self::set(cells, (k + 1) * step - j, [y[k], x[R - 1 - k]], scale, spare);
            }
        }
        if step % 2 == 0 {
            let x = self.forward(row, step / 2);
            for k in 0..STEPS {
                Self::set(cells, k * step + step / 2, [x[k], x[R - 1 - k]], scale, spare);
            }
        }
    }

    #[inline(always)]
    fn get(cells: CellRow<'_>, m: usize, scale: V) -> [Split<V>; 2] {
        if R == 8 || m < cells.reach() { cells.bare(m, scale) } else { [Split::zero(); 2] }
    }

    #[inline(always)]
    fn set(
        cells: &mut CellRowMut<'_>,
        m: usize,
        values: [Split<V>; 2],
        scale: V,
        spare: &mut [V; CELL],
    ) {
        match R {
            8 => cells.set_bare_or(m, values, scale, spare),
            _ => cells.set_bare(m, values, scale),
        }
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
