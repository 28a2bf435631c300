//! The passes of the FFT. Each splits transforms of one length into `radix` shorter ones.
#![allow(unsafe_code)]

use std::f64::consts::FRAC_PI_2;

use bytemuck::{cast_slice, cast_slice_mut};

use super::butterflies::butterfly;
use super::cells::{CellRow, CellRowMut};
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::simd::{Cpu, Split, Vector, dispatch};

/// exp(2 pi i `part` / `whole`), exact at the quarters.
pub(super) fn turn(part: usize, whole: usize) -> Complex {
    let quarters = (4 * part + whole / 2) / whole;
    let rest = ((4 * part) as f64 - (quarters * whole) as f64) / whole as f64;
    Complex::from_polar(1.0, FRAC_PI_2 * rest) * Complex::i().powu(quarters as u32 % 4)
}

pub(super) struct Pass {
    pub radix: usize,
    /// The length of the transforms that this pass splits.
    pub span: usize,
    /// For each butterfly: the factors of all its points but the first.
    twiddles: Vec<Complex>,
}

impl Pass {
    /// The passes of an inverse transform of `len` points, which has no prime factor above 5.
    pub fn plan(cpu: Cpu, len: usize) -> Vec<Self> {
        let (mut passes, mut span) = (Vec::new(), len);
        while span > 1 {
            // Only AVX-512 has the registers for a butterfly of 8 with twiddles.
            let takes_eight = span == 8 || cpu.lanes() == 8 && span.trailing_zeros() % 3 == 0;
            let choices: &[usize] = match span {
                // A first radix of 4 lets the pass read the cells itself.
                _ if span == len => &[4, 5, 3],
                _ if takes_eight => &[5, 3, 8],
                _ => &[5, 3, 4],
            };
            let radix = choices.iter().copied().find(|&radix| span % radix == 0).unwrap_or(2);
            let factors = |j| (1..radix).map(move |point| turn(j * point, span));
            passes.push(Self {
                radix,
                span,
                twiddles: (0..span / radix).flat_map(factors).collect(),
            });
            span /= radix;
        }
        passes
    }

    #[inline(never)]
    pub fn run<const FORWARD: bool>(
        &self,
        cpu: Cpu,
        data: &mut [f64],
        prefetcher: &mut Prefetcher,
    ) {
        dispatch!(cpu, V => {
            let data = cast_slice_mut::<f64, Split<V>>(data);
            match (self.radix, self.span) {
                (2, _) => last::<V, 2, FORWARD>(data, prefetcher),
                (4, 4) => last::<V, 4, FORWARD>(data, prefetcher),
                (8, 8) => last::<V, 8, FORWARD>(data, prefetcher),
                (3, _) => self.twiddled::<V, 3, FORWARD>(data, prefetcher),
                (5, _) => self.twiddled::<V, 5, FORWARD>(data, prefetcher),
                (8, _) if V::LANES == 8 => self.twiddled::<V, 8, FORWARD>(data, prefetcher),
                (_, _) => self.twiddled::<V, 4, FORWARD>(data, prefetcher),
            }
        });
    }

    #[inline(always)]
    fn twiddled<V: Vector, const R: usize, const FORWARD: bool>(
        &self,
        data: &mut [Split<V>],
        prefetcher: &mut Prefetcher,
    ) {
        let step = self.twiddles.len() / (R - 1);
        for span in data.chunks_exact_mut(R * step) {
            for (j, twiddles) in self.twiddles.chunks_exact(R - 1).enumerate() {
                prefetcher.tick();
                let mut x = [Split::zero(); R];
                for (point, x) in x.iter_mut().enumerate() {
                    // SAFETY: j < step and point < R, and the span has R * step points.
                    *x = unsafe { *span.get_unchecked(j + point * step) };
                }
                twiddled_butterfly::<V, R, FORWARD>(&mut x, twiddles);
                for (point, x) in x.iter().enumerate() {
                    // SAFETY: as above.
                    unsafe { *span.get_unchecked_mut(j + point * step) = *x };
                }
            }
        }
    }

    /// The first pass of an inverse transform, of radix 4, which takes its input from `cells`.
    ///
    /// A cell gives Z(m) and Z(-m). Those belong to the butterflies j and `step - j`, so the two go
    /// together.
    #[inline(never)]
    pub fn read_cells(&self, cpu: Cpu, cells: CellRow<'_>, scale: &[f64], row: &mut [f64]) {
        dispatch!(cpu, V => {
            let (twiddles, scale, cells) = (self.twiddles.as_chunks::<3>().0, V::load(scale), cells);
            let step = twiddles.len();
            let row = &mut cast_slice_mut::<f64, Split<V>>(row)[..4 * step];
            let ([mean, _], [plus, minus]) = (cells.spectrum(0, scale), cells.spectrum(step, scale));
            put_inverse(row, 0, twiddles, [mean, plus, Split::zero(), minus]);
            for j in 1..step / 2 + 1 {
                let (a, b) = (cells.spectrum(j, scale), cells.spectrum(step - j, scale));
                let (c, d) = (cells.spectrum(step + j, scale), cells.spectrum(2 * step - j, scale));
                put_inverse(row, j, twiddles, [a[0], c[0], d[1], b[1]]);
                put_inverse(row, step - j, twiddles, [b[0], d[0], c[1], a[1]]);
            }
        });
    }

    /// The reverse of [`Self::read_cells`]: the last pass of a forward transform.
    #[inline(never)]
    pub fn write_cells(&self, cpu: Cpu, row: &[f64], scale: &[f64], cells: CellRowMut<'_>) {
        dispatch!(cpu, V => {
            let (twiddles, scale, mut cells) = (self.twiddles.as_chunks::<3>().0, V::load(scale), cells);
            let step = twiddles.len();
            let row = &cast_slice::<f64, Split<V>>(row)[..4 * step];
            let x = get_forward(row, 0, twiddles);
            cells.set(0, [x[0], x[0]], scale);
            cells.set(step, [x[1], x[3]], scale);
            for j in 1..step.div_ceil(2) {
                let (x, y) = (get_forward(row, j, twiddles), get_forward(row, step - j, twiddles));
                cells.set(j, [x[0], y[3]], scale);
                cells.set(step - j, [y[0], x[3]], scale);
                cells.set(step + j, [x[1], y[2]], scale);
                cells.set(2 * step - j, [y[1], x[2]], scale);
            }
            if step % 2 == 0 {
                let x = get_forward(row, step / 2, twiddles);
                cells.set(step / 2, [x[0], x[3]], scale);
                cells.set(3 * step / 2, [x[1], x[2]], scale);
            }
        });
    }
}

/// The twiddles come before a forward butterfly, and after an inverse one.
#[inline(always)]
fn twiddled_butterfly<V: Vector, const R: usize, const FORWARD: bool>(
    x: &mut [Split<V>; R],
    twiddles: &[Complex],
) {
    if !FORWARD {
        butterfly::<V, R, FORWARD>(x);
    }
    for point in 1..R {
        x[point] = x[point].rotate::<FORWARD>(twiddles[point - 1]);
    }
    if FORWARD {
        butterfly::<V, R, FORWARD>(x);
    }
}

/// Writes the results of inverse butterfly `j` of `x` to a row.
#[inline(always)]
fn put_inverse<V: Vector>(
    row: &mut [Split<V>],
    j: usize,
    twiddles: &[[Complex; 3]],
    mut x: [Split<V>; 4],
) {
    twiddled_butterfly::<V, 4, false>(&mut x, &twiddles[j]);
    assert!(row.len() / 4 == twiddles.len());
    for (point, x) in x.iter().enumerate() {
        // SAFETY: j is below the number of twiddles, and the row has four times as many points.
        unsafe { *row.get_unchecked_mut(j + point * twiddles.len()) = *x };
    }
}

/// The results of forward butterfly `j` of a row.
#[inline(always)]
fn get_forward<V: Vector>(row: &[Split<V>], j: usize, twiddles: &[[Complex; 3]]) -> [Split<V>; 4] {
    let (own, mut x) = (&twiddles[j], [Split::zero(); 4]);
    assert!(row.len() / 4 == twiddles.len());
    for (point, x) in x.iter_mut().enumerate() {
        // SAFETY: j is below the number of twiddles, and the row has four times as many points.
        *x = unsafe { *row.get_unchecked(j + point * twiddles.len()) };
    }
    twiddled_butterfly::<V, 4, true>(&mut x, own);
    x
}

/// The pass whose twiddles are all 1.
#[inline(always)]
fn last<V: Vector, const R: usize, const FORWARD: bool>(
    data: &mut [Split<V>],
    prefetcher: &mut Prefetcher,
) {
    for points in data.as_chunks_mut::<R>().0 {
        prefetcher.tick();
        let mut x = *points;
        butterfly::<V, R, FORWARD>(&mut x);
        *points = x;
    }
}
