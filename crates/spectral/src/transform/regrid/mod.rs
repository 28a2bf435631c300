//! Spherical harmonic coefficients of fields on other grids. Nothing here communicates.
//!
//! The analysis is exact for every field within the degree that the grid resolves, whether that is
//! above the truncation or below it. Coefficients are in the global order of
//! [`Problem::index`](crate::Problem::index), and zero beyond the grid's degree.

mod grid;
mod meridian;

use std::sync::Arc;

pub use grid::{Latitudes, SourceGrid};
use ndarray::{Array2, ArrayView1, ArrayView2};
use rustfft::{Fft, FftPlanner};

use crate::{Complex, EARTH_RADIUS, Error, GaussianGrid, Problem, Result, legendre_functions};

/// The analysis from one grid to one truncation. Fields are `[lat, lon]`, from north to south
/// and eastwards, with any strides.
pub struct Regrid {
    grid: SourceGrid,
    problem: Problem,
    /// The highest degree that is computed.
    degree: usize,
    fft: Arc<dyn Fft<f64>>,
    /// Latitudes on which every integral is exact.
    quadrature: GaussianGrid,
    /// From the grid's rows to those, by parity; `None` if they are the same.
    interpolation: Option<[Array2<f64>; 2]>,
}

/// The coefficients of a wind field on the Earth, in 1/s.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Winds {
    /// Relative vorticity.
    pub vorticity: Vec<Complex>,
    /// Divergence.
    pub divergence: Vec<Complex>,
    /// The share of the kinetic energy that the truncation removed.
    pub removed: f64,
}

/// The coefficients of a scalar field.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scalar {
    /// In the field's units.
    pub coefficients: Vec<Complex>,
    /// The share of the variance that the truncation removed.
    pub removed: f64,
}

impl Regrid {
    /// Prepares the analysis to `problem`'s truncation; its levels and grid do not matter.
    pub fn new(grid: SourceGrid, problem: Problem) -> Self {
        let degree = grid.degree().min(problem.truncation());
        let is_gaussian = grid.latitudes == Latitudes::Gaussian;
        let nodes = if is_gaussian { grid.nlat } else { (grid.nlat + degree) / 2 + 2 };
        let quadrature = GaussianGrid::new(1, nodes);
        let interpolation =
            (!is_gaussian).then(|| meridian::interpolation(&grid, quadrature.latitudes()));
        let fft = FftPlanner::new().plan_fft_forward(grid.nlon);
        Self { grid, problem, degree, fft, quadrature, interpolation }
    }

    /// Analyses a scalar field.
    pub fn scalar(&self, field: ArrayView2<f64>) -> Result<Scalar> {
        let fourier = self.fourier(field)?;
        let mut coefficients = vec![Complex::ZERO; self.problem.coefficients()];
        for m in 0..=self.degree {
            let [sums] = self.project(m, [self.on_nodes(fourier.row(m), m % 2)], |_| 1.0);
            coefficients[self.problem.index(m, m)..=self.problem.index(m, self.degree)]
                .copy_from_slice(&sums[..=self.degree - m]);
        }
        let mean = coefficients[0].re;
        let kept = self.power(&coefficients, |_| 1.0);
        // Variations at the level of rounding are no variance to speak of.
        let variance = self.mean_square(field, mean).max(kept);
        let removed = if variance > (1e-12 * mean).powi(2) { 1.0 - kept / variance } else { 0.0 };
        Ok(Scalar { coefficients, removed })
    }

    /// Analyses an eastward and a northward wind in m/s.
    pub fn winds(&self, u: ArrayView2<f64>, v: ArrayView2<f64>) -> Result<Winds> {
        let fourier = [self.fourier(u)?, self.fourier(v)?];
        let mut vorticity = vec![Complex::ZERO; self.problem.coefficients()];
        let mut divergence = vorticity.clone();
        for m in 0..=self.degree {
            // A wind changes sign over the pole, so its parity is the opposite of a scalar's.
            let columns = fourier.each_ref().map(|wind| self.on_nodes(wind.row(m), (m + 1) % 2));
            let [u, v] = self.project(m, columns, |cosine| 1.0 / (EARTH_RADIUS * cosine));
            let epsilon = |n: usize| ((n * n - m * m) as f64 / (4.0 * (n * n) as f64 - 1.0)).sqrt();
            // (1 - mu^2) dP(n)/dmu = (n + 1) epsilon(n) P(n - 1) - n epsilon(n + 1) P(n + 1)
            let derivative = |sums: &[Complex], n: usize| {
                let below = if n > m { sums[n - m - 1] * epsilon(n) } else { Complex::ZERO };
                below * (n + 1) as f64 - sums[n - m + 1] * (n as f64 * epsilon(n + 1))
            };
            let im = Complex::new(0.0, m as f64);
            for n in m..=self.degree {
                vorticity[self.problem.index(m, n)] = im * v[n - m] + derivative(&u, n);
                divergence[self.problem.index(m, n)] = im * u[n - m] - derivative(&v, n);
            }
        }
        let to_energy = |n: f64| EARTH_RADIUS * EARTH_RADIUS / (n * (n + 1.0));
        let kept = self.power(&vorticity, to_energy) + self.power(&divergence, to_energy);
        let energy = (self.mean_square(u, 0.0) + self.mean_square(v, 0.0)).max(kept);
        let removed = if energy > 0.0 { 1.0 - kept / energy } else { 0.0 };
        Ok(Winds { vorticity, divergence, removed })
    }

    /// Fourier coefficients as `[m, row]`, with phases counted from longitude 0.
    fn fourier(&self, field: ArrayView2<f64>) -> Result<Array2<Complex>> {
        let SourceGrid { nlon, nlat, first_longitude, .. } = self.grid;
        if field.dim() != (nlat, nlon) {
            let shape = field.shape();
            return Err(Error::Invalid(format!(
                "the field is {shape:?}, not the grid's [{nlat}, {nlon}]"
            )));
        }
        let shift =
            |m: usize| Complex::from_polar(1.0 / nlon as f64, -(m as f64) * first_longitude);
        let shifts: Vec<_> = (0..=self.degree).map(shift).collect();
        let mut fourier = Array2::zeros((self.degree + 1, nlat));
        for (row, mut waves) in field.rows().into_iter().zip(fourier.columns_mut()) {
            let mut buffer: Vec<_> = row.iter().map(Complex::from).collect();
            self.fft.process(&mut buffer);
            for (m, wave) in waves.iter_mut().enumerate() {
                *wave = buffer[m] * shifts[m];
            }
        }
        // The zonal mean is real, whatever the FFT's rounding says.
        fourier.row_mut(0).map_inplace(|wave: &mut Complex| wave.im = 0.0);
        Ok(fourier)
    }

    /// One wavenumber's values on the quadrature's latitudes.
    fn on_nodes(&self, rows: ArrayView1<Complex>, parity: usize) -> Vec<Complex> {
        let Some(weights) = &self.interpolation else { return rows.to_vec() };
        let node = |weights: ArrayView1<f64>| rows.iter().zip(weights).map(|(a, w)| a * w).sum();
        weights[parity].rows().into_iter().map(node).collect()
    }

    /// The means of `column * factor(cos lat) * P(n, m)`, for n from m to one beyond the degree.
    fn project<const N: usize>(
        &self,
        m: usize,
        columns: [Vec<Complex>; N],
        factor: impl Fn(f64) -> f64,
    ) -> [Vec<Complex>; N] {
        let nodes = &self.quadrature;
        let mut functions = vec![0.0; self.degree + 2 - m];
        let mut sums = [(); N].map(|()| vec![Complex::ZERO; functions.len()]);
        for node in 0..nodes.nlat() {
            legendre_functions(m, nodes.sines()[node], &mut functions);
            for (sums, column) in sums.iter_mut().zip(&columns) {
                let value = column[node] * (nodes.weights()[node] * factor(nodes.cosines()[node]));
                sums.iter_mut().zip(&functions).for_each(|(sum, p)| *sum += value * p);
            }
        }
        sums
    }

    /// The area mean of `(field - centre)^2`.
    fn mean_square(&self, field: ArrayView2<f64>, centre: f64) -> f64 {
        let square =
            |row: ArrayView1<f64>| row.fold(0.0, |sum, value| sum + (value - centre).powi(2));
        let rows: Vec<_> = field.rows().into_iter().map(|row| Complex::from(square(row))).collect();
        let nodes = self.on_nodes(ArrayView1::from(&rows), 0);
        let sum: f64 = nodes.iter().zip(self.quadrature.weights()).map(|(a, w)| a.re * w).sum();
        sum / self.grid.nlon as f64
    }

    /// The sum of `weight(n) |coefficient|^2` over all modes but the mean, negative m included.
    fn power(&self, coefficients: &[Complex], weight: impl Fn(f64) -> f64) -> f64 {
        let modes = (1..=self.degree).flat_map(|n| (0..=n).map(move |m| (m, n)));
        let power = |(m, n): (usize, usize)| {
            let copies = if m == 0 { 1.0 } else { 2.0 };
            copies * weight(n as f64) * coefficients[self.problem.index(m, n)].norm_sqr()
        };
        modes.map(power).sum()
    }
}
