//! Coefficients as other libraries and published models give them.

use std::f64::consts::{PI, SQRT_2};

use ndarray::{Array3, ArrayView3};

use super::check_shape;
use crate::{Complex, Problem, Result};

/// How large a spherical harmonic of degree n is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalization {
    /// Its mean square over the sphere is 1, as in geodesy and in this crate.
    FourPi,
    /// Its mean square is 1 / (2n + 1), as in geomagnetism.
    Schmidt,
    /// Its square integrates to 1 over the unit sphere, as in physics and seismology.
    Orthonormal,
}

/// A normalisation and a phase, to convert this crate's coefficients to and from.
///
/// This crate's own coefficients are all those of one level, in the order of [`Problem::index`].
///
/// ```
/// use spectral::{Convention, Normalization, Problem, ndarray::Array3};
///
/// // A dipole along the axis, as a geomagnetic model lists it: g(1, 0) = -29,000 nT.
/// let (problem, mut gauss) = (Problem::new(1, 1)?, Array3::zeros([2, 2, 2]));
/// gauss[[0, 1, 0]] = -29_000.0;
/// let schmidt = Convention { normalization: Normalization::Schmidt, condon_shortley: false };
/// let field = schmidt.import_real(problem, gauss.view())?;
/// let at_pole = problem.values_at(&field, &[[0.0, 90f64.to_radians()]])?;
/// assert!((at_pole[0] + 29_000.0).abs() < 1e-9);
/// # Ok::<(), spectral::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The size of the harmonics.
    pub normalization: Normalization,
    /// Whether the harmonics carry the Condon-Shortley phase, (-1)^m.
    pub condon_shortley: bool,
}

impl Convention {
    /// What this crate's complex coefficient of wavenumber `m` and degree `n` is multiplied by to
    /// give this convention's. With [`Layout::modes`](crate::Layout::modes) it converts a rank's
    /// own share.
    pub fn factor(self, m: usize, n: usize) -> f64 {
        let size = match self.normalization {
            Normalization::FourPi => 1.0,
            Normalization::Schmidt => ((2 * n + 1) as f64).sqrt(),
            Normalization::Orthonormal => (4.0 * PI).sqrt(),
        };
        if self.condon_shortley && m % 2 == 1 { -size } else { size }
    }

    /// This convention's coefficients of the complex harmonics with m >= 0, in the same order.
    /// SHTns and ducc0 store them so, and by default are orthonormal with the phase.
    pub fn export_complex(self, problem: Problem, ours: &[Complex]) -> Result<Vec<Complex>> {
        check_shape("coefficients", &[ours.len()], &[problem.coefficients()])?;
        Ok(modes(problem).zip(ours).map(|((m, n), value)| value * self.factor(m, n)).collect())
    }

    /// The reverse of [`Self::export_complex`].
    pub fn import_complex(self, problem: Problem, theirs: &[Complex]) -> Result<Vec<Complex>> {
        check_shape("coefficients", &[theirs.len()], &[problem.coefficients()])?;
        Ok(modes(problem).zip(theirs).map(|((m, n), value)| value / self.factor(m, n)).collect())
    }

    /// This convention's coefficients of the real harmonics, as `[cosine or sine, n, m]`. pyshtools
    /// stores them so, and by default is 4-pi with no phase.
    pub fn export_real(self, problem: Problem, ours: &[Complex]) -> Result<Array3<f64>> {
        let mut theirs = Array3::zeros(real_shape(problem));
        for ((m, n), value) in modes(problem).zip(self.export_complex(problem, ours)?) {
            (theirs[[0, n, m]], theirs[[1, n, m]]) = match m {
                0 => (value.re, 0.0),
                _ => (SQRT_2 * value.re, -SQRT_2 * value.im),
            };
        }
        Ok(theirs)
    }

    /// The reverse of [`Self::export_real`].
    pub fn import_real(
        self,
        problem: Problem,
        theirs: ArrayView3<'_, f64>,
    ) -> Result<Vec<Complex>> {
        check_shape("coefficients", theirs.shape(), &real_shape(problem))?;
        let complex = |(m, n)| match m {
            0 => Complex::from(theirs[[0, n, 0]]),
            _ => Complex::new(theirs[[0, n, m]], -theirs[[1, n, m]]) / SQRT_2,
        };
        self.import_complex(problem, &modes(problem).map(complex).collect::<Vec<_>>())
    }
}

fn real_shape(problem: Problem) -> [usize; 3] {
    [2, problem.truncation() + 1, problem.truncation() + 1]
}

/// Each `(m, n)`, in the order of [`Problem::index`].
fn modes(problem: Problem) -> impl Iterator<Item = (usize, usize)> {
    let last = problem.truncation();
    (0..=last).flat_map(move |m| (m..=last).map(move |n| (m, n)))
}
