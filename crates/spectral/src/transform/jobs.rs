//! Plain synthesis into grid arrays, and plain analysis of them. One field is a scalar, and two are
//! a vector: its components on the grid, and its vorticity and divergence as coefficients.

use ndarray::{ArrayView2, ArrayView3};

use super::arrays::{GridWriter, SpectralWriter, prefetch_spectral, read_grid, read_spectral};
use super::geometry::Geometry;
use crate::Complex;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::parallel::{Counts, INPUT_OFFSET, Job, Patch};

pub(super) struct ToGrid<'a> {
    pub geometry: &'a Geometry,
    pub sources: &'a [ArrayView2<'a, Complex>],
    pub targets: &'a [GridWriter<'a>],
}

impl Job for ToGrid<'_> {
    fn counts(&self) -> Counts {
        Counts::synthesis(self.sources.len())
    }

    fn vector_fields(&self) -> [Vec<bool>; 2] {
        [vec![self.sources.len() == 2; self.sources.len()], Vec::new()]
    }

    fn load(&self, series: Series, held: usize, panel: &mut [f64]) {
        for (source, out) in self.sources.iter().zip(panel.chunks_exact_mut(series.size())) {
            read_spectral(self.geometry, source, series, held, out);
        }
        if self.sources.len() == 2 {
            self.geometry.stencils(series).to_winds.map(self.geometry.cpu, panel);
        }
    }

    fn before_load(&self, series: Series, held: usize, prefetcher: &mut Prefetcher) {
        for source in self.sources {
            prefetch_spectral(self.geometry, source, series, held, prefetcher);
        }
    }

    fn on_grid(&self, patch: Patch<'_>, _: &mut Scratch) {
        for (target, row) in self.targets.iter().zip(patch.rows.chunks_exact(patch.pitch)) {
            target.write(patch.level, patch.block, patch.positions, &row[INPUT_OFFSET..]);
        }
    }
}

pub(super) struct FromGrid<'a> {
    pub geometry: &'a Geometry,
    pub sources: &'a [ArrayView3<'a, f64>],
    pub targets: &'a [SpectralWriter<'a>],
}

impl Job for FromGrid<'_> {
    fn counts(&self) -> Counts {
        Counts::analysis(self.sources.len())
    }

    fn vector_fields(&self) -> [Vec<bool>; 2] {
        [Vec::new(), vec![self.sources.len() == 2; self.sources.len()]]
    }

    fn on_grid(&self, patch: Patch<'_>, _: &mut Scratch) {
        for (source, row) in self.sources.iter().zip(patch.rows.chunks_exact_mut(patch.pitch)) {
            read_grid(self.geometry, source, patch.level, patch.block, patch.positions, row);
        }
    }

    fn condense<'a>(&self, series: Series, all: &'a mut [f64], _: &'a mut [f64]) -> &'a mut [f64] {
        if self.sources.len() == 2 {
            self.geometry.stencils(series).from_winds.map(self.geometry.cpu, all);
        }
        all
    }

    fn before_store(&self, series: Series, held: usize, prefetcher: &mut Prefetcher) {
        self.targets.iter().for_each(|target| target.prefetch(series, held, prefetcher));
    }

    fn store(&self, series: Series, held: usize, panel: &mut [f64], _: &mut Scratch) {
        for (target, values) in self.targets.iter().zip(panel.chunks_exact(series.size())) {
            target.write(series.m, held, values);
        }
    }
}
