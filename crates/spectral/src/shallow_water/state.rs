//! This rank's coefficients of the model.

use std::sync::{Mutex, MutexGuard, PoisonError};

use commlayer::Buffer;

use crate::Result;
use crate::kernels::prefetch::Ahead;
use crate::kernels::series::Series;
use crate::transform::Geometry;

/// The order of the series of one wavenumber and level: the three of the current time, those of the
/// previous time, and the geopotential of the ground.
pub(super) const VORTICITY: usize = 0;
pub(super) const DIVERGENCE: usize = 1;
pub(super) const GEOPOTENTIAL: usize = 2;
pub(super) const PREVIOUS: usize = 3;
pub(super) const SURFACE: usize = 6;
pub(super) const SERIES: usize = 7;

/// `[held level][wavenumber]` panels of [`SERIES`] series.
pub(super) struct State {
    values: Buffer<f64>,
    series: Vec<Series>,
    /// By wavenumber: its index in `series`.
    indices: Vec<usize>,
    /// The values of one level.
    len: usize,
}

impl State {
    pub fn zeros(geometry: &Geometry) -> Result<Self> {
        let layout = &geometry.layout;
        let series: Vec<_> = layout.wavenumbers.iter().map(|&m| geometry.series(m)).collect();
        let indices = (0..=layout.truncation)
            .map(|m| layout.wavenumbers.partition_point(|&w| w < m))
            .collect();
        let len = series.iter().map(|series| SERIES * series.size()).sum();
        Ok(Self { values: Buffer::new(len * layout.levels.len())?, series, indices, len })
    }

    /// The panels of one level.
    pub fn level(&mut self, held: usize) -> impl Iterator<Item = (Series, &mut [f64])> {
        panels(self.series.iter(), &mut self.values[held * self.len..][..self.len])
    }

    /// The panels of all levels.
    pub fn all(&mut self) -> impl Iterator<Item = (Series, &mut [f64])> {
        panels(self.series.iter().cycle(), &mut self.values)
    }

    pub fn repeat_first_level(&mut self) {
        for start in (0..self.values.len()).step_by(self.len.max(1)).skip(1) {
            self.values.copy_within(..self.len, start);
        }
    }

    /// Lends the panels to the threads of a job.
    pub fn share(&mut self) -> Shared<'_> {
        let mut shared =
            Vec::with_capacity(self.values.len() / self.len.max(1) * self.series.len());
        shared.extend(
            panels(self.series.iter().cycle(), &mut self.values)
                .map(|(_, panel)| (panel.as_ptr().addr(), Mutex::new(panel))),
        );
        Shared { panels: shared, indices: &self.indices, waves: self.series.len() }
    }
}

fn panels<'a>(
    series: impl Iterator<Item = &'a Series>,
    mut values: &'a mut [f64],
) -> impl Iterator<Item = (Series, &'a mut [f64])> {
    series.map_while(move |&series| Some((series, values.split_off_mut(..SERIES * series.size())?)))
}

/// No two threads ever want the same panel, so the locks never wait.
pub(super) struct Shared<'a> {
    /// Each with its address.
    panels: Vec<(usize, Mutex<&'a mut [f64]>)>,
    indices: &'a [usize],
    waves: usize,
}

impl<'a> Shared<'a> {
    /// Asks for the first `count` series of a panel.
    #[inline]
    pub fn fetch(&self, series: Series, held: usize, count: usize, ahead: &mut Ahead) {
        let (address, _) = self.panels[held * self.waves + self.indices[series.m]];

        ahead.add(std::ptr::without_provenance(address), count * series.size());
    }

    #[inline]
    pub fn panel(&self, series: Series, held: usize) -> MutexGuard<'_, &'a mut [f64]> {
        let (_, panel) = &self.panels[held * self.waves + self.indices[series.m]];
        panel.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Cuts a panel into its first `N` series.
#[inline(always)]
pub(super) fn split<const N: usize>(series: Series, panel: &[f64]) -> [&[f64]; N] {
    std::array::from_fn(|index| &panel[index * series.size()..][..series.size()])
}

/// Cuts a panel into its first `N` series.
#[inline(always)]
pub(super) fn split_mut<const N: usize>(series: Series, mut panel: &mut [f64]) -> [&mut [f64]; N] {
    std::array::from_fn(|_| {
        let first;
        (first, panel) = std::mem::take(&mut panel).split_at_mut(series.size());
        first
    })
}
