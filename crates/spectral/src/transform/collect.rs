//! Whole fields on one rank, and sums over all ranks. These allocate, so they suit input and output.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, s};

use super::{Transform, check_shape};
use crate::error::accept;
use crate::{Complex, Error, Layout, Result};

impl Transform {
    /// Collective; `root` must be the same on all ranks. Returns the whole field on the root.
    pub fn gather_grid(
        &self,
        root: usize,
        field: ArrayView3<'_, f64>,
    ) -> Result<Option<Array3<f64>>> {
        self.check(&[("field", field.shape())])?;
        self.gather_planes(root, field)
    }

    /// Collective. As [`Self::gather_grid`], for any number of planes in place of the levels. That
    /// number must be the same on all ranks.
    pub fn gather_planes(
        &self,
        root: usize,
        planes: ArrayView3<'_, f64>,
    ) -> Result<Option<Array3<f64>>> {
        let ([_, rows, columns], count) = (self.grid_shape(), planes.dim().0);
        self.comm().require_same("the root and the number of planes", &(root, count))?;
        accept(self.comm(), check_shape("planes", planes.shape(), &[count, rows, columns]))?;
        let mut whole = None;
        let [rows, columns] = self.grid.shape();
        for (index, plane) in planes.outer_iter().enumerate() {
            let parts = self.comm().gather(root, &plane.iter().copied().collect::<Vec<_>>())?;
            for (rank, part) in parts.iter().flatten().enumerate() {
                let (layout, whole) = (
                    self.layout_of(rank),
                    whole.get_or_insert_with(|| Array3::zeros([count, rows, columns])),
                );
                let mut part = &part[..];
                for (row, columns) in self.places_in_whole(&layout) {
                    let line = part.split_off(..columns.len()).unwrap_or_default();
                    whole.slice_mut(s![index, row, columns]).assign(&ndarray::aview1(line));
                }
            }
        }
        Ok(whole)
    }

    /// Collective; `root` must be the same on all ranks. Returns this rank's part of the root's
    /// `whole` field, which has the levels and the grid's [shape](crate::Rings::shape). Other ranks pass `None`.
    pub fn scatter_grid(
        &self,
        root: usize,
        whole: Option<ArrayView3<'_, f64>>,
    ) -> Result<Array3<f64>> {
        let [rows, columns] = self.grid.shape();
        let whole = self.on_root(root, whole, |whole| {
            check_shape("whole", whole.shape(), &[self.problem().levels(), rows, columns])
        })?;
        let mut field = self.grid_zeros();
        for (level, mut plane) in field.outer_iter_mut().enumerate() {
            let parts = self.parts_of(whole.as_ref(), |whole, layout| {
                let line =
                    |(row, columns): (usize, Range<usize>)| whole.slice(s![level, row, columns]);
                self.places_in_whole(layout).into_iter().flat_map(line).copied().collect()
            });
            plane
                .iter_mut()
                .zip(self.comm().scatter(root, &parts)?)
                .for_each(|(to, from)| *to = from);
        }
        Ok(field)
    }

    /// Collective; `root` must be the same on all ranks. Returns all coefficients on the root, as
    /// `[level, Problem::index(m, n)]`.
    pub fn gather_spectral(
        &self,
        root: usize,
        coefficients: ArrayView2<'_, Complex>,
    ) -> Result<Option<Array2<Complex>>> {
        self.comm().require_same("the root", &root)?;
        self.check(&[("coefficients", coefficients.shape())])?;
        let (problem, mut whole) = (self.problem(), None);
        for level in 0..problem.levels() {
            let own = self.layout().level_index(level).map(|held| coefficients.row(held).to_vec());
            if let Some(values) = self.gather_modes(root, level, &own.unwrap_or_default())? {
                let whole =
                    whole.get_or_insert_with(|| Array2::zeros([problem.levels(), values.len()]));
                whole.row_mut(level).assign(&ndarray::aview1(&values));
            }
        }
        Ok(whole)
    }

    /// Collective; `root` must be the same on all ranks. Returns this rank's part of the root's
    /// `whole` coefficients, which are `[level, Problem::index(m, n)]`. Other ranks pass `None`.
    pub fn scatter_spectral(
        &self,
        root: usize,
        whole: Option<ArrayView2<'_, Complex>>,
    ) -> Result<Array2<Complex>> {
        let problem = self.problem();
        let whole = self.on_root(root, whole, |whole| {
            check_shape("whole", whole.shape(), &[problem.levels(), problem.coefficients()])
        })?;
        let mut coefficients = self.spectral_zeros();
        for level in 0..problem.levels() {
            let values = whole.map(|whole| whole.row(level).to_vec());
            let own = self.scatter_modes(root, level, values.as_deref())?;
            if let Some(held) = self.layout().level_index(level) {
                coefficients.row_mut(held).assign(&ndarray::aview1(&own));
            }
        }
        Ok(coefficients)
    }

    /// Collective. The mean square of a field, as `[level, degree]`, on every rank.
    pub fn power_spectrum(&self, coefficients: ArrayView2<'_, Complex>) -> Result<Array2<f64>> {
        self.check(&[("coefficients", coefficients.shape())])?;
        let (layout, shape) =
            (self.layout(), [self.problem().levels(), self.problem().truncation() + 1]);
        let mut power = Array2::zeros(shape);
        for (&level, values) in
            layout.levels.iter().zip(coefficients.rows()).filter(|_| layout.primary)
        {
            for ((m, n), value) in layout.modes().zip(values) {
                power[[level, n]] +=
                    if m == 0 { value.re * value.re } else { 2.0 * value.norm_sqr() };
            }
        }
        let sums = self.comm().reduce_each(&Vec::from_iter(power), |a, b| a + b)?;
        Ok(Array2::from_shape_fn(shape, |(level, n)| sums[level * shape[1] + n]))
    }

    /// Collective; `root` and `level` must be the same on all ranks. Returns one level's coefficients
    /// on the root, by [`Problem::index`](crate::Problem::index). `own` are this rank's, in the
    /// order of [`Layout::modes`]; a rank that does not hold the level may pass none.
    pub fn gather_modes(
        &self,
        root: usize,
        level: usize,
        own: &[Complex],
    ) -> Result<Option<Vec<Complex>>> {
        self.check_level(root, level)?;
        let count = self.layout().coefficients();
        let holds = self.layout().level_index(level).is_some();
        accept(
            self.comm(),
            if holds { check_shape("own", &[own.len()], &[count]) } else { Ok(()) },
        )?;
        let own: Vec<_> = own
            .iter()
            .filter(|_| self.layout().primary)
            .map(|value| [value.re, value.im])
            .collect();
        let Some(parts) = self.comm().gather(root, &own)? else { return Ok(None) };
        let mut whole = vec![Complex::ZERO; self.problem().coefficients()];
        for (rank, part) in parts.into_iter().enumerate() {
            let layout = self.layout_of(rank);
            for ((m, n), [re, im]) in
                layout.modes().zip(part).filter(|_| layout.level_index(level).is_some())
            {
                whole[self.problem().index(m, n)] = Complex::new(re, im);
            }
        }
        Ok(Some(whole))
    }

    /// Collective; `root` and `level` must be the same on all ranks. Returns this rank's part of one
    /// level's coefficients, which the root has `whole`. Other ranks pass `None`.
    pub fn scatter_modes(
        &self,
        root: usize,
        level: usize,
        whole: Option<&[Complex]>,
    ) -> Result<Vec<Complex>> {
        self.check_level(root, level)?;
        let count = self.problem().coefficients();
        let whole =
            self.on_root(root, whole, |whole| check_shape("whole", &[whole.len()], &[count]))?;
        let parts = self.parts_of(whole, |whole, layout| {
            let modes = layout.level_index(level).into_iter().flat_map(|_| layout.modes());
            modes
                .map(|(m, n)| whole[self.problem().index(m, n)])
                .map(|value| [value.re, value.im])
                .collect()
        });
        Ok(self
            .comm()
            .scatter(root, &parts)?
            .into_iter()
            .map(|[re, im]| Complex::new(re, im))
            .collect())
    }

    /// Collective. Checks that all ranks name the same root, and the same level, which exists.
    pub fn check_level(&self, root: usize, level: usize) -> Result<()> {
        self.comm().require_same("the root and the level", &(root, level))?;
        let problem = self.problem();
        if level >= problem.levels() {
            return Err(Error::Invalid(format!(
                "{problem} has no level {level}; levels count from 0"
            )));
        }
        Ok(())
    }

    /// For each ring of a rank: the row and the columns of a whole field that it holds.
    fn places_in_whole(&self, layout: &Layout) -> Vec<(usize, Range<usize>)> {
        let (mut start, mut next) = (0, 0);
        let place = |(&ring, span): (&usize, &Range<usize>)| {
            start += self.grid.lengths()[next..ring].iter().sum::<usize>();
            next = ring;
            if layout.is_rectangular {
                (ring, span.clone())
            } else {
                (0, start + span.start..start + span.end)
            }
        };
        layout.latitudes.iter().zip(&layout.spans).map(place).collect()
    }

    /// Collective. Checks that the root has a good `value`, and returns it there alone.
    fn on_root<T>(
        &self,
        root: usize,
        value: Option<T>,
        check: impl FnOnce(&T) -> Result<()>,
    ) -> Result<Option<T>> {
        self.comm().require_same("the root", &root)?;
        let is_root = self.comm().rank() == root;
        let missing =
            || Err(Error::Invalid(format!("rank {root} is the root, so it must pass the values")));
        self.comm().agree(if is_root {
            value.as_ref().map_or_else(missing, check)
        } else {
            Ok(())
        })?;
        Ok(value.filter(|_| is_root))
    }

    /// Each rank's part of `whole`, if there is one.
    fn parts_of<W: ?Sized, T>(
        &self,
        whole: Option<&W>,
        part: impl Fn(&W, &Layout) -> Vec<T>,
    ) -> Vec<Vec<T>> {
        let ranks = 0..self.comm().size();
        whole
            .map(|whole| ranks.map(|rank| part(whole, &self.layout_of(rank))).collect())
            .unwrap_or_default()
    }
}
