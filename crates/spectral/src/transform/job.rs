//! The plain transforms and their adjoints, as a job for the engine.

use std::ops::Range;

use super::arrays::{GridReader, GridWriter, SpectralReader, SpectralWriter};
use super::portion::Portion;
use crate::kernels::legendre::Direction;
use crate::kernels::prefetch::Prefetcher;
use crate::kernels::scratch::Scratch;
use crate::kernels::series::Series;
use crate::parallel::{Counts, INPUT_OFFSET, Job, Patch};

/// From coefficients to the grid, from the grid to coefficients, or from coefficients through the grid
/// and back, as its lists of arrays say.
///
/// One array in a list is a scalar, and two are a vector: its components on the grid, and its
/// vorticity and divergence as coefficients.
pub(super) struct Plain<'a> {
    pub portion: &'a Portion,
    pub is_adjoint: bool,
    pub from_spectra: &'a [SpectralReader<'a>],
    pub to_grid: &'a [GridWriter<'a>],
    pub from_grid: &'a [GridReader<'a>],
    pub to_spectra: &'a [SpectralWriter<'a>],
}

impl<'a> Plain<'a> {
    /// A job with no arrays yet.
    pub fn new(portion: &'a Portion, is_adjoint: bool) -> Self {
        Self {
            portion,
            is_adjoint,
            from_spectra: &[],
            to_grid: &[],
            from_grid: &[],
            to_spectra: &[],
        }
    }

    /// The work on the coefficients that comes before a Legendre synthesis, or after an analysis.
    fn on_series(&self, series: Series, direction: Direction, fields: usize, panel: &mut [f64]) {
        // The engine's adjoints have the factor of 2 that belongs to the other wavenumbers.
        if self.is_adjoint && series.m == 0 {
            series.scale(panel, if direction == Direction::Synthesis { 2.0 } else { 0.5 });
        }
        for level in panel.chunks_exact_mut(2 * series.words()).filter(|_| fields == 2) {
            self.portion
                .stencil(series, direction, self.is_adjoint)
                .map(self.portion.vectors, level);
        }
    }
}

impl Job for Plain<'_> {
    fn counts(&self) -> Counts {
        Counts { synthesized: self.from_spectra.len(), ..Counts::analysis(self.to_spectra.len()) }
    }

    fn is_adjoint(&self) -> bool {
        self.is_adjoint
    }

    fn vector_fields(&self) -> [Vec<bool>; 2] {
        [self.from_spectra.len(), self.to_spectra.len()].map(|fields| vec![fields == 2; fields])
    }

    fn load(&self, series: Series, held: Range<usize>, panel: &mut [f64]) {
        let (fields, words) = (self.from_spectra.len(), series.words());
        for (field, source) in self.from_spectra.iter().enumerate() {
            source.read(series, held.clone(), &mut panel[field * words..], fields * words);
        }
        self.on_series(series, Direction::Synthesis, fields, panel);
    }

    fn on_grid(&self, patch: Patch<'_>, _: &mut Scratch) {
        let (place, len) =
            (patch.place(patch.level), 2 * self.portion.vectors.cpu.lanes() * patch.width);
        for (field, row) in patch.rows.chunks_exact_mut(patch.pitch).enumerate() {
            match (self.to_grid.get(field), self.from_grid.get(field)) {
                (Some(target), _) => target.write(place, &row[INPUT_OFFSET..]),
                (_, Some(source)) => source.read(place, row),
                (None, None) => row.copy_within(INPUT_OFFSET..INPUT_OFFSET + len, 0),
            }
        }
    }

    fn condense<'a>(&self, series: Series, all: &'a mut [f64], _: &'a mut [f64]) -> &'a mut [f64] {
        self.on_series(series, Direction::Analysis, self.to_spectra.len(), all);
        all
    }

    fn store(&self, series: Series, held: Range<usize>, panel: &mut [f64], _: &mut Scratch) {
        let (fields, words) = (self.to_spectra.len(), series.words());
        for (field, target) in self.to_spectra.iter().enumerate() {
            target.write(series.m, held.clone(), &panel[field * words..], fields * words);
        }
    }

    fn before_load(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        self.from_spectra
            .iter()
            .for_each(|source| source.prefetch(series, held.clone(), prefetcher));
    }

    fn before_grid(&self, block: usize, level: usize, prefetcher: &mut Prefetcher) {
        self.to_grid.iter().for_each(|target| target.prefetch(level, block, prefetcher));
        self.from_grid.iter().for_each(|source| source.prefetch(level, block, prefetcher));
    }

    fn before_store(&self, series: Series, held: Range<usize>, prefetcher: &mut Prefetcher) {
        self.to_spectra.iter().for_each(|target| target.prefetch(series, held.clone(), prefetcher));
    }
}
