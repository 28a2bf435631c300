//! Analysis from other grids, against fields evaluated point by point.

use std::f64::consts::TAU;

use ndarray::Array2;
use spectral::regrid::Regrid;
use spectral::{Complex, EARTH_RADIUS, Latitudes, Problem, Rings};

use crate::common::{assert_close, legendre_functions, parts};

const FIRST_LONGITUDE: f64 = -3.0;

/// A real field with every mode up to a degree.
struct Series {
    problem: Problem,
    coefficients: Vec<Complex>,
}

impl Series {
    fn random(degree: usize, seed: u64) -> Self {
        let (problem, mut rng) = (Problem::new(degree, 1).unwrap(), fastrand::Rng::with_seed(seed));
        let random =
            |k| Complex::new(rng.f64() - 0.5, if k > degree { rng.f64() - 0.5 } else { 0.0 });
        Self { problem, coefficients: (0..problem.coefficients()).map(random).collect() }
    }

    /// The value and its derivatives by longitude and by latitude, the last by an identity in
    /// the order m, which the analysis does not use.
    fn at(&self, lon: f64, lat: f64) -> [f64; 3] {
        let degree = self.problem.truncation();
        let functions = |m: usize| {
            let mut values = vec![0.0; degree + 2];
            legendre_functions(m, lat.sin(), &mut values[m..]);
            values
        };
        let p: Vec<_> = (0..=degree + 1).map(functions).collect();
        let mut sums = [0.0; 3];
        for (m, n) in (0..=degree).flat_map(|m| (m..=degree).map(move |n| (m, n))) {
            let wave = self.coefficients[self.problem.index(m, n)]
                * Complex::from_polar(if m == 0 { 1.0 } else { 2.0 }, m as f64 * lon);
            let up = (((n - m) * (n + m + 1)) as f64).sqrt() * p[m + 1][n];
            let down =
                if m == 0 { -up } else { (((n + m) * (n - m + 1)) as f64).sqrt() * p[m - 1][n] };
            // m P(n, m) / cos(lat), in a form that holds on the poles too.
            let over_cosine = if m == 0 {
                0.0
            } else {
                m as f64 * lat.cos() * p[m][n] + lat.sin() * (up + down) / 2.0
            };
            sums[0] += wave.re * p[m][n];
            sums[1] -= wave.im * over_cosine;
            sums[2] += wave.re * (up - down) / 2.0;
        }
        sums
    }

    /// The largest difference from `found`, after multiplying each mode by `factor(n)`.
    fn distance(&self, found: &[Complex], to: Problem, factor: impl Fn(f64) -> f64) -> f64 {
        let modes = (0..=to.truncation()).flat_map(|n| (0..=n).map(move |m| (m, n)));
        let error = |(m, n)| {
            let known = n <= self.problem.truncation();
            let exact =
                if known { self.coefficients[self.problem.index(m, n)] } else { Complex::ZERO };
            (found[to.index(m, n)] - exact * factor(n as f64)).norm()
        };
        modes.map(error).fold(0.0, |worst, error| if error <= worst { worst } else { error })
    }
}

fn sample(kind: Latitudes, nlon: usize, nlat: usize, f: impl Fn(f64, f64) -> f64) -> Array2<f64> {
    let latitudes = kind.values(nlat);
    Array2::from_shape_fn((nlat, nlon), |(j, i)| {
        f(FIRST_LONGITUDE + TAU * i as f64 / nlon as f64, latitudes[j])
    })
}

#[test]
fn every_degree_that_a_grid_resolves_is_analysed_exactly() {
    for &kind in Latitudes::ALL {
        for (nlon, nlat) in [(24, 12), (25, 13), (14, 17)] {
            let grid = Rings::rectangular(kind, nlon, nlat, FIRST_LONGITUDE).unwrap();
            let (stream, potential) =
                (Series::random(grid.degree(), 1), Series::random(grid.degree(), 2));
            let field = sample(kind, nlon, nlat, |lon, lat| stream.at(lon, lat)[0]);
            let u = sample(kind, nlon, nlat, |lon, lat| {
                potential.at(lon, lat)[1] - stream.at(lon, lat)[2]
            });
            let v = sample(kind, nlon, nlat, |lon, lat| {
                potential.at(lon, lat)[2] + stream.at(lon, lat)[1]
            });
            for truncation in [3, grid.degree(), 20] {
                let problem = Problem::new(truncation, 1).unwrap();
                let regrid = Regrid::new(&grid, problem);
                let scalar = regrid.scalar(field.view()).unwrap().coefficients;
                let error = stream.distance(&scalar, problem, |_| 1.0);
                assert!(error < 1e-13, "{kind:?} {grid} to {problem}: {error:e}");

                let winds = regrid.winds(u.view(), v.view()).unwrap();
                if truncation >= grid.degree() {
                    assert_close(
                        &regrid.synthesis(&scalar).unwrap(),
                        &field,
                        1e-13,
                        "the way back",
                    );
                    let back = regrid.wind_synthesis(&winds.vorticity, &winds.divergence).unwrap();
                    assert_close(back.iter().flatten(), u.iter().chain(&v), 1e-12, "the winds");
                }
                let laplacian = |n: f64| -n * (n + 1.0) / EARTH_RADIUS;
                for (series, found) in [(&stream, winds.vorticity), (&potential, winds.divergence)]
                {
                    let error = series.distance(&found, problem, laplacian) * EARTH_RADIUS;
                    assert!(error < 1e-11, "winds on {kind:?} {grid} to {problem}: {error:e}");
                }
            }
        }
    }
}

#[test]
fn the_removed_share_is_that_of_the_modes_beyond_the_truncation() {
    for &kind in Latitudes::ALL {
        let grid = Rings::rectangular(kind, 24, 13, FIRST_LONGITUDE).unwrap();
        let regrid = Regrid::new(&grid, Problem::new(1, 1).unwrap());
        // Degrees 1 and 2, with mean squares of 1/3 and 4/45.
        let field = sample(kind, 24, 13, |_, lat| 7.0 + lat.sin() + lat.sin().powi(2));
        assert!((regrid.scalar(field.view()).unwrap().removed - 4.0 / 19.0).abs() < 1e-12);
        // The same degrees, with mean squares of 2/3 and 2/15.
        let u = sample(kind, 24, 13, |_, lat| lat.cos() * (1.0 + lat.sin()));
        let winds = regrid.winds(u.view(), Array2::zeros((13, 24)).view()).unwrap();
        assert!((winds.removed - 1.0 / 6.0).abs() < 1e-12);
    }
}

#[test]
fn impossible_grids_and_wrong_shapes_are_errors() {
    assert!(Rings::rectangular(Latitudes::Poles, 8, 1, 0.0).is_err());
    assert!(Rings::rectangular(Latitudes::Poles, 8, 5, f64::NAN).is_err());
    let grid = Rings::rectangular(Latitudes::Poles, 8, 5, 0.0).unwrap();
    let regrid = Regrid::new(&grid, Problem::new(2, 1).unwrap());
    assert!(regrid.scalar(Array2::zeros((8, 5)).view()).is_err());
}

#[test]
fn staggered_winds_are_analysed_exactly() {
    let (series, problem) = (Series::random(10, 3), Problem::new(12, 1).unwrap());
    let on = |kind, nlat, axis: usize| {
        let grid = Rings::rectangular(kind, 24, nlat, FIRST_LONGITUDE).unwrap();
        (Regrid::new(&grid, problem), sample(kind, 24, nlat, |lon, lat| series.at(lon, lat)[axis]))
    };
    let ((east, u), (north, v)) = (on(Latitudes::Centred, 12, 1), on(Latitudes::Poles, 13, 2));
    let found = east.staggered_winds(u.view(), &north, v.view()).unwrap();
    let together = north.winds(on(Latitudes::Poles, 13, 1).1.view(), v.view()).unwrap();
    assert_close(parts(&found.divergence), parts(&together.divergence), 1e-13, "the divergence");
    assert!(found.vorticity.iter().all(|value| value.norm() * EARTH_RADIUS < 1e-11));
}
