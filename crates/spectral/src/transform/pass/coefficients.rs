//! The state of a spectral model.

use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use commlayer::Buffer;
use ndarray::{Array2, ArrayView2};

use crate::kernels::series::Series;
use crate::parallel::take_front;
use crate::transform::check_shape;
use crate::{Complex, Error, Layout, Result, Transform};

/// This rank's coefficients of several fields, in the order in which a [`Pass`](super::Pass) reads
/// them: by wavenumber, then by level, then by field.
///
/// Levels are given by their global index. Methods panic if a field does not exist.
pub struct Coefficients {
    values: Buffer<f64>,
    layout: Layout,
    lanes: usize,
    fields: usize,
    surface_fields: usize,
    /// Each of this rank's wavenumbers, and where its values start.
    waves: Vec<(Series, usize)>,
}

impl Coefficients {
    /// Collective. Zeros for `fields` fields on each level, and `surface_fields` of one level.
    pub fn zeros(transform: &Transform, fields: usize, surface_fields: usize) -> Result<Self> {
        transform.settings().check_pass(transform.problem())?;
        let (layout, portion) = (transform.layout().clone(), &transform.portion);
        let count = layout.levels().len().saturating_mul(fields).saturating_add(surface_fields);
        let (mut waves, mut len) = (Vec::new(), 0usize);
        for &m in layout.wavenumbers() {
            waves.push((portion.series(m), len));
            len = len.saturating_add(count.saturating_mul(portion.series(m).size()));
        }
        let values = transform.comm().agree(Buffer::new(len))?;
        Ok(Self { values, layout, lanes: portion.vectors.lanes(), fields, surface_fields, waves })
    }

    /// The number of fields on each level.
    pub fn fields(&self) -> usize {
        self.fields
    }

    /// The number of fields of one level.
    pub fn surface_fields(&self) -> usize {
        self.surface_fields
    }

    /// One field, as a spectral array of the transform.
    pub fn get(&self, field: usize) -> Array2<Complex> {
        let mut array = Array2::zeros(self.shape());
        for (held, row) in array.rows_mut().into_iter().enumerate() {
            let values = self.read(self.slot(field, held));
            row.into_iter().zip(values).for_each(|(to, value)| *to = value);
        }
        array
    }

    /// Sets one field from a spectral array of the transform.
    pub fn set(&mut self, field: usize, values: ArrayView2<'_, Complex>) -> Result<()> {
        check_shape("values", values.shape(), &self.shape())?;
        for (held, row) in values.rows().into_iter().enumerate() {
            self.write(self.slot(field, held), row.iter().copied());
        }
        Ok(())
    }

    /// One field of level `k`, in the order of [`Layout::modes`], if this rank holds that level.
    pub fn level(&self, field: usize, k: usize) -> Option<Vec<Complex>> {
        Some(self.read(self.slot(field, self.layout.level_index(k)?)).collect())
    }

    /// Sets one field of level `k`, if this rank holds that level.
    pub fn set_level(&mut self, field: usize, k: usize, values: &[Complex]) -> Result<()> {
        if let Some(held) = self.layout.level_index(k) {
            check_shape("values", &[values.len()], &self.shape()[1..])?;
            self.write(self.slot(field, held), values.iter().copied());
        }
        Ok(())
    }

    /// One surface field, in the order of [`Layout::modes`].
    pub fn surface(&self, field: usize) -> Vec<Complex> {
        self.read(self.surface_slot(field)).collect()
    }

    /// Sets one surface field.
    pub fn set_surface(&mut self, field: usize, values: &[Complex]) -> Result<()> {
        check_shape("values", &[values.len()], &self.shape()[1..])?;
        self.write(self.surface_slot(field), values.iter().copied());
        Ok(())
    }

    /// Copies one field to another, on all levels.
    pub fn copy(&mut self, from: usize, to: usize) {
        for held in 0..self.layout.levels().len() {
            self.copy_slot(self.slot(from, held), self.slot(to, held));
        }
    }

    /// Copies one surface field to another.
    pub fn copy_surface(&mut self, from: usize, to: usize) {
        self.copy_slot(self.surface_slot(from), self.surface_slot(to));
    }

    /// Collective. A hash of the bits of all fields, each at its global place. Equal coefficients
    /// give equal hashes on any decomposition.
    pub fn checksum(&self, transform: &Transform) -> Result<u64> {
        let levels = self.layout.levels().iter().enumerate();
        let mut lists: Vec<_> =
            levels.map(|(held, &k)| (k as u64, held * self.fields, self.fields)).collect();
        // Where ranks hold different levels, each has a copy of the surface fields.
        if self.surface_fields > 0 && self.layout.level_index(0).is_some() {
            lists.push((u64::MAX, self.surface_slot(0), self.surface_fields));
        }
        let mut sum = 0u64;
        for (level, first, count) in lists.into_iter().filter(|_| self.layout.is_primary()) {
            for &(series, start) in &self.waves {
                let slots = (first..first + count).map(|slot| place(series, start, slot));
                let values = slots.flat_map(|place| series.values(&self.values[place]));
                // Adding zero makes -0 into 0.
                let words = values.flat_map(|c| [c.re, c.im]).map(|part| (part + 0.0).to_bits());
                sum = sum.wrapping_add(words.fold(mix(mix(1, level), series.m as u64), mix));
            }
        }
        Ok(transform.comm().reduce(sum, u64::wrapping_add)?)
    }

    pub(super) fn check_fits(&self, transform: &Transform) -> Result<()> {
        if self.layout == *transform.layout() && self.lanes == transform.portion.vectors.lanes() {
            return Ok(());
        }
        Err(Error::Invalid("the coefficients were made for another transform".into()))
    }

    /// Lends the values to the threads of a pass, in one part for each wavenumber and each of the
    /// successive `batches` of held levels. If the pass `has_columns`, a wavenumber is one part.
    pub(super) fn share(&mut self, batches: &[Range<usize>], has_columns: bool) -> Shared<'_> {
        let all = self.layout.levels().len() * self.fields + self.surface_fields;
        let per_level = if has_columns { all } else { self.fields };
        let mut parts = Vec::with_capacity(batches.len() * self.waves.len());
        let (mut firsts, mut rest) = (vec![0; self.layout.truncation + 1], &mut self.values[..]);
        for &(series, _) in &self.waves {
            firsts[series.m] = parts.len();
            let (mut wave, level) =
                (take_front(&mut rest, all * series.size()), per_level * series.size());
            take_front(&mut wave, batches.first().map_or(0, |batch| batch.start) * level);
            for batch in batches {
                let part = take_front(&mut wave, batch.len() * level);
                parts.push((part.as_ptr().addr(), Mutex::new(part)));
            }
        }
        Shared { parts, firsts, starts: batches.iter().map(|batch| batch.start).collect() }
    }

    fn shape(&self) -> [usize; 2] {
        [self.layout.levels().len(), self.layout.coefficients()]
    }

    /// Where a field of the `held`-th level stands among the series of a wavenumber.
    #[track_caller]
    fn slot(&self, field: usize, held: usize) -> usize {
        assert!(field < self.fields, "there is no field {field} among {}", self.fields);
        held * self.fields + field
    }

    #[track_caller]
    fn surface_slot(&self, field: usize) -> usize {
        let count = self.surface_fields;
        assert!(field < count, "there is no surface field {field} among {count}");
        self.layout.levels().len() * self.fields + field
    }

    fn read(&self, slot: usize) -> impl Iterator<Item = Complex> {
        let waves = self.waves.iter();
        waves.flat_map(move |&(series, start)| {
            series.values(&self.values[place(series, start, slot)])
        })
    }

    fn write(&mut self, slot: usize, mut values: impl Iterator<Item = Complex>) {
        for &(series, start) in &self.waves {
            let values = values.by_ref().take(series.count - 1);
            series.assign(&mut self.values[place(series, start, slot)], values);
        }
    }

    fn copy_slot(&mut self, from: usize, to: usize) {
        for &(series, start) in &self.waves {
            self.values.copy_within(place(series, start, from), place(series, start, to).start);
        }
    }
}

impl fmt::Debug for Coefficients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Coefficients({} fields, {} surface fields)", self.fields, self.surface_fields)
    }
}

fn place(series: Series, start: usize, slot: usize) -> Range<usize> {
    start + slot * series.size()..start + (slot + 1) * series.size()
}

/// One round of SplitMix64's finaliser over a running hash.
fn mix(hash: u64, word: u64) -> u64 {
    let mut x = (hash ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The coefficients while a pass runs. No two threads want the same part, so no lock ever waits.
pub(super) struct Shared<'a> {
    /// Each with its address.
    parts: Vec<(usize, Mutex<&'a mut [f64]>)>,
    /// By wavenumber: the index of its first part.
    firsts: Vec<usize>,
    /// The first held level of each batch.
    starts: Vec<usize>,
}

impl<'a> Shared<'a> {
    #[inline]
    pub fn lock(&self, series: Series, held: &Range<usize>) -> MutexGuard<'_, &'a mut [f64]> {
        self.part(series, held).1.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where a part lies, to prefetch it.
    #[inline]
    pub fn address(&self, series: Series, held: &Range<usize>) -> *const f64 {
        std::ptr::without_provenance(self.part(series, held).0)
    }

    #[inline]
    fn part(&self, series: Series, held: &Range<usize>) -> &(usize, Mutex<&'a mut [f64]>) {
        &self.parts
            [self.firsts[series.m] + self.starts.partition_point(|&start| start < held.start)]
    }
}
