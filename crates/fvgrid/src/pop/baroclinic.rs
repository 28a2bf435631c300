//! The 3-D phase: a temperature carried east and mixed, by an explicit 7-point stencil.
//!
//! The walls hold the background temperature, and top and bottom are insulated. The field starts
//! as a few eigenvectors of the stencil, so its value after any number of steps is known.

use std::f64::consts::{PI, TAU};

use commlayer::simd::vectorized;
use commlayer::{Options, Overlap, Result, Threads};
use ndarray::{Array3, ArrayViewMut2, ArrayViewMut3, Axis, s};

use super::flat;
use crate::{Decomposition, Ghosts, Halo, Region};

pub(super) const GHOSTS: Ghosts = Ghosts::all(1);

const BACKGROUND: f64 = 2.0;
/// In cells and steps: the eastward speed, and the horizontal and vertical diffusivities.
const COURANT: f64 = 0.15;
const HORIZONTAL: f64 = 0.1;
const VERTICAL: f64 = 0.2;
/// Of each eigenvector: waves along longitude, and half waves along latitude and in the vertical.
const MODES: [[f64; 3]; 3] = [[3.0, 2.0, 0.0], [1.0, 1.0, 0.0], [5.0, 3.0, 1.0]];

/// RowLoop that go down through all levels together, so that three levels of them stay in cache.
const BAND: usize = 16;

pub(super) struct Baroclinic {
    pub temperature: Array3<f64>,
    next: Array3<f64>,
    /// The vertical mean of the temperature: one haloed plane.
    pub mean: Array3<f64>,
    halo: Halo<f64>,
    threads: Threads,
    overlap: bool,
}

impl Baroclinic {
    /// Collective.
    pub fn new(cells: &Decomposition, levels: usize, options: Options) -> Result<Self> {
        let (mut temperature, next) =
            (cells.filled(levels, GHOSTS, BACKGROUND)?, cells.filled(levels, GHOSTS, BACKGROUND)?);
        GHOSTS.owned_mut(&mut temperature).assign(&exact(cells, levels, 0));
        Ok(Self {
            halo: Halo::new(cells, GHOSTS, &[&temperature], options)?,
            mean: cells.filled(1, GHOSTS, 0.0)?,
            temperature,
            next,
            threads: cells.comm().threads().clone(),
            overlap: options.overlap == Overlap::Compute,
        })
    }

    /// Collective.
    pub fn step(&mut self) -> Result<()> {
        if self.overlap {
            self.halo.start(&[&self.temperature])?;
            self.advance(self.halo.interior());
            self.halo.finish(&mut [&mut self.temperature])?;
            self.halo.rim().for_each(|side| self.advance(side));
        } else {
            self.halo.update(&mut [&mut self.temperature])?;
            self.advance(self.halo.owned());
        }
        std::mem::swap(&mut self.temperature, &mut self.next);
        Ok(())
    }

    fn advance(&mut self, Region { lat, lon }: Region) {
        let mut next = self.next.slice_mut(s![.., lat.clone(), ..]);
        let mut mean = self.mean.slice_mut(s![0, lat.clone(), ..]);
        let bands =
            next.axis_chunks_iter_mut(Axis(1), BAND).zip(mean.axis_chunks_iter_mut(Axis(0), BAND));
        let old = &self.temperature;
        self.threads.for_each(bands.zip(lat.step_by(BAND)), |((next, mean), first)| {
            let band = Region { lat: first..first + mean.nrows(), lon: lon.clone() };
            vectorized(
                #[inline(always)]
                || advance_band(old, &band, next, mean),
            );
        });
    }
}

/// `next` and `mean` hold the band's whole rows.
#[inline(always)]
fn advance_band(
    old: &Array3<f64>,
    band: &Region,
    mut next: ArrayViewMut3<f64>,
    mut mean: ArrayViewMut2<f64>,
) {
    const CONTIGUOUS: &str = "whole rows of one level are contiguous";
    let ((levels, rows, stride), old) = (old.dim(), flat(old));
    let (n, weight) = (band.lon.len(), (levels as f64).recip());
    mean.slice_mut(s![.., band.lon.clone()]).fill(0.0);
    let mean = mean.into_slice().expect(CONTIGUOUS);
    for (k, next) in next.outer_iter_mut().enumerate() {
        let next = next.into_slice().expect(CONTIGUOUS).chunks_exact_mut(stride);
        for ((next, mean), j) in next.zip(mean.chunks_exact_mut(stride)).zip(band.lat.clone()) {
            let row = |k: usize, j: usize, i: usize| &old[(k * rows + j) * stride + i..][..n];
            let i = band.lon.start;
            let (west, here, east) = (row(k, j, i - 1), row(k, j, i), row(k, j, i + 1));
            let (south, north) = (row(k, j - 1, i), row(k, j + 1, i));
            let (above, below) =
                (row(k.saturating_sub(1), j, i), row((k + 1).min(levels - 1), j, i));
            let (next, mean) = (&mut next[i..][..n], &mut mean[i..][..n]);
            for i in 0..n {
                let value = (1.0 - 4.0 * HORIZONTAL - 2.0 * VERTICAL) * here[i]
                    + (HORIZONTAL + 0.5 * COURANT) * west[i]
                    + (HORIZONTAL - 0.5 * COURANT) * east[i]
                    + HORIZONTAL * (south[i] + north[i])
                    + VERTICAL * (above[i] + below[i]);
                next[i] = value;
                mean[i] += weight * value;
            }
        }
    }
}

/// This rank's temperature after `steps`, from the eigenvalues.
pub(super) fn exact(cells: &Decomposition, levels: usize, steps: usize) -> Array3<f64> {
    let (grid, Region { lat, lon }) = (cells.grid(), cells.share());
    let mut field = Array3::from_elem((levels, lat.len(), lon.len()), BACKGROUND);
    for [zonal, meridional, vertical] in MODES {
        let x = TAU * zonal / grid.nlon as f64;
        let (y, z) = (PI * meridional / (grid.nlat + 1) as f64, PI * vertical / levels as f64);
        let real =
            1.0 - 2.0 * HORIZONTAL * (2.0 - x.cos() - y.cos()) - 2.0 * VERTICAL * (1.0 - z.cos());
        let imaginary = -COURANT * x.sin();
        let (size, phase) =
            (real.hypot(imaginary).powf(steps as f64), imaginary.atan2(real) * steps as f64);
        let wave: ndarray::Array1<f64> =
            lon.clone().map(|i| size * (x * i as f64 + phase).cos()).collect();
        let rows = Region { lat: 0..levels, lon: lat.clone() }.indices();
        for (mut row, (k, j)) in field.rows_mut().into_iter().zip(rows) {
            row.scaled_add((y * (j + 1) as f64).sin() * (z * (k as f64 + 0.5)).cos(), &wave);
        }
    }
    field
}
