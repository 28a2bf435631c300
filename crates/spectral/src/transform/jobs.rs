//! Plain synthesis into grid arrays, and plain analysis of them.

use ndarray::ArrayView3;

use super::arrays::{Target, read_grid};
use super::footprint::Footprint;
use super::geometry::Geometry;
use crate::kernels::prefetch::Ahead;
use crate::kernels::series::Series;
use crate::parallel::{Counts, Job, Patch};

pub(crate) type Load<'a> = &'a (dyn Fn(Series, usize, &mut [f64]) + Sync);
pub(crate) type Store<'a> = &'a (dyn Fn(Series, usize, &[f64]) + Sync);

pub(crate) struct ToGrid<'a> {
    pub geometry: &'a Geometry,
    pub load: Load<'a>,
    /// The caller's arrays that `load` reads.
    pub coefficients: &'a [Footprint],
    pub targets: &'a [Target<'a, f64, 3>],
    /// The level that the arrays begin with.
    pub first_level: usize,
    /// Whether the first two fields are a vector, loaded as its components times cos(lat).
    pub has_vector: bool,
}

impl Job for ToGrid<'_> {
    fn counts(&self) -> Counts {
        Counts::synthesis(self.targets.len())
    }

    fn load(&self, series: Series, held: usize, panel: &mut [f64]) {
        (self.load)(series, held, panel);
    }

    fn before_load(&self, series: Series, held: usize, ahead: &mut Ahead) {
        self.coefficients.iter().for_each(|array| array.fetch(self.geometry, series, held, ahead));
    }

    fn on_grid(&self, patch: Patch<'_>) {
        for (field, target) in self.targets.iter().enumerate() {
            let is_wind = self.has_vector && field < 2;
            target.write(self.geometry, patch.level - self.first_level, &patch, field, is_wind);
        }
    }
}

pub(crate) struct FromGrid<'a> {
    pub geometry: &'a Geometry,
    pub sources: &'a [ArrayView3<'a, f64>],
    pub store: Store<'a>,
    /// The caller's arrays that `store` writes.
    pub coefficients: &'a [Footprint],
    /// The level that the arrays begin with.
    pub first_level: usize,
    /// Whether the first two fields are a vector, stored as its vorticity and divergence.
    pub has_vector: bool,
}

impl Job for FromGrid<'_> {
    fn counts(&self) -> Counts {
        Counts::analysis(self.sources.len())
    }

    fn on_grid(&self, mut patch: Patch<'_>) {
        for (field, source) in self.sources.iter().enumerate() {
            let (level, is_wind) = (patch.level - self.first_level, self.has_vector && field < 2);
            read_grid(self.geometry, source, level, &mut patch, field, is_wind);
        }
    }

    fn condense<'a>(&self, series: Series, analyzed: &'a [f64], room: &'a mut [f64]) -> &'a [f64] {
        if !self.has_vector {
            return analyzed;
        }
        room.copy_from_slice(analyzed);
        self.geometry.wave(series).from_winds.map(self.geometry.cpu, room);
        room
    }

    fn before_store(&self, series: Series, held: usize, ahead: &mut Ahead) {
        self.coefficients.iter().for_each(|array| array.fetch(self.geometry, series, held, ahead));
    }

    fn store(&self, series: Series, held: usize, panel: &[f64]) {
        (self.store)(series, held, panel);
    }
}
