//! Fields and winds at any points, by summing their series. A point costs as much as a latitude of
//! a transform, but points that follow each other on one latitude share that cost.

use ndarray::{Array2, ArrayView2, aview1};

use super::{Transform, check_shape};
use crate::kernels::legendre::legendre_functions;
use crate::{Complex, Error, Problem, Result};

const POLE: f64 = std::f64::consts::FRAC_PI_2;

impl Problem {
    /// A field's value at each `[longitude, latitude]`, in radians. The `coefficients` are all
    /// those of one level, in the order of [`Self::index`].
    pub fn values_at(self, coefficients: &[Complex], points: &[[f64; 2]]) -> Result<Vec<f64>> {
        check_shape("coefficients", &[coefficients.len()], &[self.coefficients()])?;
        Ok(Sums::whole(self).values(&[coefficients.to_vec()], points)?.concat())
    }

    /// As [`Self::values_at`], for the eastward and the northward wind on a sphere of this
    /// `radius`. At a pole, east and north are those of the point's longitude.
    pub fn winds_at(
        self,
        vorticity: &[Complex],
        divergence: &[Complex],
        radius: f64,
        points: &[[f64; 2]],
    ) -> Result<[Vec<f64>; 2]> {
        check_shape("vorticity", &[vorticity.len()], &[self.coefficients()])?;
        check_shape("divergence", &[divergence.len()], &[self.coefficients()])?;
        let levels = [[vorticity.to_vec(), divergence.to_vec()]];
        let mut winds = Sums::whole(self).winds(&levels, radius, points)?;
        Ok([winds.remove(0), winds.remove(0)])
    }
}

impl Transform {
    /// Collective; `points` must be the same on all ranks. A field's value at each `[longitude,
    /// latitude]` in radians, as `[level, point]`, on every rank.
    pub fn values_at(
        &self,
        coefficients: ArrayView2<'_, Complex>,
        points: &[[f64; 2]],
    ) -> Result<Array2<f64>> {
        self.check(&[("coefficients", coefficients.shape())])?;
        self.check_points(points)?;
        let levels: Vec<_> = coefficients.outer_iter().map(|level| level.to_vec()).collect();
        self.add_over_ranks(Sums::own(self).values(&levels, points)?.iter(), points.len())
    }

    /// Collective. As [`Self::values_at`], for the eastward and the northward wind. At a pole, east
    /// and north are those of the point's longitude.
    pub fn winds_at(
        &self,
        vorticity: ArrayView2<'_, Complex>,
        divergence: ArrayView2<'_, Complex>,
        points: &[[f64; 2]],
    ) -> Result<[Array2<f64>; 2]> {
        self.check(&[("vorticity", vorticity.shape()), ("divergence", divergence.shape())])?;
        self.check_points(points)?;
        let pairs = vorticity.outer_iter().zip(divergence.outer_iter());
        let levels: Vec<_> = pairs.map(|(z, d)| [z.to_vec(), d.to_vec()]).collect();
        let winds = Sums::own(self).winds(&levels, self.radius(), points)?;
        let total = |part| self.add_over_ranks(winds.iter().skip(part).step_by(2), points.len());
        Ok([total(0)?, total(1)?])
    }

    fn check_points(&self, points: &[[f64; 2]]) -> Result<()> {
        let first = self.comm().broadcast(0, points)?;
        let bits =
            |points: &[[f64; 2]]| Vec::from_iter(points.as_flattened().iter().map(|x| x.to_bits()));
        let differ = || Error::Invalid("the points must be the same on all ranks".into());
        self.comm().agree((bits(&first) == bits(points)).then_some(()).ok_or_else(differ))
    }

    /// Collective. Adds up the ranks' shares of `len` values for each level that they hold.
    fn add_over_ranks<'a>(
        &self,
        held: impl Iterator<Item = &'a Vec<f64>>,
        len: usize,
    ) -> Result<Array2<f64>> {
        let (layout, mut own) = (self.layout(), Array2::zeros([self.problem().levels(), len]));
        for (&level, values) in layout.levels().iter().zip(held).filter(|_| layout.is_primary()) {
            own.row_mut(level).assign(&aview1(values));
        }
        let sums = self.comm().reduce_each(&Vec::from_iter(own.iter().copied()), |a, b| a + b)?;
        Ok(Array2::from_shape_fn(own.dim(), |(level, at)| sums[level * len + at]))
    }
}

/// Sums over some wavenumbers of a truncation. Each field has all their degrees, one wavenumber
/// after another.
struct Sums {
    truncation: usize,
    wavenumbers: Vec<usize>,
}

/// One wavenumber at one latitude.
struct Wave<'a> {
    m: usize,
    latitude: f64,
    /// Where its coefficients begin in a field.
    start: usize,
    /// P(m, n) for n from m on.
    functions: &'a [f64],
}

impl Sums {
    fn whole(problem: Problem) -> Self {
        Self { truncation: problem.truncation(), wavenumbers: (0..=problem.truncation()).collect() }
    }

    fn own(transform: &Transform) -> Self {
        let wavenumbers = transform.layout().wavenumbers().to_vec();
        Self { truncation: transform.problem().truncation(), wavenumbers }
    }

    /// `[field][point]`
    fn values(&self, fields: &[Vec<Complex>], points: &[[f64; 2]]) -> Result<Vec<Vec<f64>>> {
        self.evaluate(fields.len(), points, |wave| {
            let sum = |field: &Vec<Complex>| {
                field[wave.start..].iter().zip(wave.functions).map(|(c, p)| c * p).sum()
            };
            fields.iter().map(sum).collect()
        })
    }

    /// `[u and v of the first level, then of the next][point]`, from each level's vorticity and
    /// divergence. The wind is k x grad(psi) + grad(chi), and these two are their inverse Laplacians.
    fn winds(
        &self,
        levels: &[[Vec<Complex>; 2]],
        radius: f64,
        points: &[[f64; 2]],
    ) -> Result<Vec<Vec<f64>>> {
        self.evaluate(2 * levels.len(), points, |&Wave { m, latitude, start, functions }| {
            let (sine, cosine) = latitude.sin_cos();
            // P(m + 1, n) for n from m on, where the first is zero.
            let mut above = vec![0.0; functions.len()];
            legendre_functions(m + 1, sine, cosine, &mut above[1..]);
            let mut winds = vec![Complex::ZERO; 2 * levels.len()];
            for (k, n) in (m..=self.truncation).enumerate().filter(|&(_, n)| n > 0) {
                // The slopes of a harmonic on the unit sphere. No f64 has a cosine of exactly 0.
                let east = Complex::new(0.0, m as f64 * functions[k] / cosine);
                let north = (((n - m) * (n + m + 1)) as f64).sqrt() * above[k] - sine * east.im;
                let scale = -radius / (n * (n + 1)) as f64;
                for ([u, v], [z, d]) in winds.as_chunks_mut().0.iter_mut().zip(levels) {
                    let (psi, chi) = (z[start + k] * scale, d[start + k] * scale);
                    *u += chi * east - psi * north;
                    *v += psi * east + chi * north;
                }
            }
            winds
        })
    }

    /// `[field][point]`, where `fourier` gives the Fourier coefficient of each of `count` fields.
    fn evaluate(
        &self,
        count: usize,
        points: &[[f64; 2]],
        fourier: impl Fn(&Wave) -> Vec<Complex>,
    ) -> Result<Vec<Vec<f64>>> {
        let is_valid = |[lon, lat]: &&[f64; 2]| lon.is_finite() && lat.abs() <= POLE + 1e-12;
        if let Some(point) = points.iter().find(|point| !is_valid(point)) {
            return Err(Error::Invalid(format!(
                "{point:?} is no point on the sphere; give [longitude, latitude] in radians"
            )));
        }
        let mut values = vec![vec![0.0; points.len()]; count];
        let (mut functions, mut first) = (vec![0.0; self.truncation + 1], 0);
        for row in points.chunk_by(|a, b| a[1] == b[1]) {
            let (latitude, mut start) = (row[0][1].clamp(-POLE, POLE), 0);
            for &m in &self.wavenumbers {
                let functions = &mut functions[m..];
                legendre_functions(m, latitude.sin(), latitude.cos(), functions);
                let coefficients = fourier(&Wave { m, latitude, start, functions });
                // Wavenumber -m adds the conjugate.
                let weight = if m == 0 { 1.0 } else { 2.0 };
                for (at, [longitude, _]) in (first..).zip(row) {
                    let phase = Complex::from_polar(weight, m as f64 * longitude);
                    values
                        .iter_mut()
                        .zip(&coefficients)
                        .for_each(|(field, c)| field[at] += (c * phase).re);
                }
                start += functions.len();
            }
            first += row.len();
        }
        Ok(values)
    }
}
