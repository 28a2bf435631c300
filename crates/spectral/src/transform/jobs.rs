//! Plain synthesis into grid arrays, and plain analysis of them. One field is a scalar, and two are
//! a vector: its components on the grid, and its vorticity and divergence as coefficients.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3};

use super::arrays::{
    GridWriter, SpectralWriter, prefetch_grid, prefetch_spectral, read_grid, read_spectral,
};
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

    fn load(&self, series: Series, held: Range<usize>, panel: &mut [f64]) {
        let level = self.sources.len() * series.size();
        for (field, source) in self.sources.iter().enumerate() {
            read_spectral(
                self.geometry,
                source,
                series,
                held.clone(),
                &mut panel[field * series.size()..],
                level,
            );
        }
        for panel in panel.chunks_exact_mut(level).filter(|_| self.sources.len() == 2) {
            self.geometry.stencils(series).to_winds.map(self.geometry.cpu, panel);
        }
    }

    fn before_load(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        for source in self.sources {
            prefetch_spectral(self.geometry, source, series, held.clone(), prefetcher);
        }
    }

    fn before_grid(&self, block: usize, level: usize, prefetcher: &mut Prefetcher) {
        self.targets.iter().for_each(|target| target.prefetch(level, block, prefetcher));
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

    fn before_grid(&self, block: usize, level: usize, prefetcher: &mut Prefetcher) {
        for source in self.sources {
            prefetch_grid(self.geometry, source, level, block, prefetcher);
        }
    }

    fn condense<'a>(&self, series: Series, all: &'a mut [f64], _: &'a mut [f64]) -> &'a mut [f64] {
        for panel in all.chunks_exact_mut(2 * series.size()).filter(|_| self.sources.len() == 2) {
            self.geometry.stencils(series).from_winds.map(self.geometry.cpu, panel);
        }
        all
    }

    fn before_store(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        self.targets.iter().for_each(|target| target.prefetch(series, held.clone(), prefetcher));
    }

    fn store(&self, series: Series, held: Range<usize>, panel: &mut [f64], _: &mut Scratch) {
        let level = self.targets.len() * series.size();
        for (field, target) in self.targets.iter().enumerate() {
            target.write(series.m, held.clone(), &panel[field * series.size()..], level);
        }
    }
}
