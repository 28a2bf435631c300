//! Point values, spectra, Helmholtz parts and conventions, against closed forms.

use std::f64::consts::{FRAC_PI_2, PI};

use commlayer::{Comm, InProcess};
use spectral::ndarray::{Array2, Array3};
use spectral::{Complex, Convention, LegendreAlgorithm, Normalization, Problem, Transform};

use crate::common::{assert_close, on_grid, parts, problem, random};

const RADIUS: f64 = 2.0;
/// Both poles, a point next to one, two on one latitude, and longitudes outside 0 to 2 pi.
const POINTS: [[f64; 2]; 6] = [
    [0.3, FRAC_PI_2],
    [4.0, -FRAC_PI_2],
    [1.0, FRAC_PI_2 - 1e-8],
    [-2.0, 0.4],
    [9.0, 0.4],
    [0.0, 0.0],
];

/// Runs `check` on one rank, on ranks that share out levels and wavenumbers, and on copies.
fn on_any_ranks(check: impl Fn(&mut Transform) + Send + Sync) {
    for (px, py, sums) in [(1, 1, false), (3, 2, false), (1, 2, true)] {
        let mut settings = on_grid(px, py);
        if sums {
            settings.legendre = LegendreAlgorithm::Halfsum;
        }
        let new =
            |comm| Transform::with_radius(&comm, problem("T10L2"), &settings, RADIUS).unwrap();
        InProcess::new(px * py).run(|comm| check(&mut new(comm))).unwrap();
    }
}

fn cartesian(lon: f64, lat: f64) -> [f64; 3] {
    [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
}

/// Level k holds k + 1 times the function.
fn sample(transform: &Transform, function: impl Fn(f64, f64) -> f64) -> Array3<f64> {
    transform.grid_from_fn(|level, lon, lat| (level + 1) as f64 * function(lon, lat))
}

fn at_points(function: impl Fn(f64, f64) -> f64) -> Array2<f64> {
    let value =
        |(level, at): (usize, usize)| (level + 1) as f64 * function(POINTS[at][0], POINTS[at][1]);
    Array2::from_shape_fn((2, POINTS.len()), value)
}

/// psi = x and chi = y z, which are of degrees 1 and 2. Their winds cross the poles.
fn rotational(lon: f64, lat: f64) -> [f64; 2] {
    [lat.sin() * lon.cos() / RADIUS, -lon.sin() / RADIUS]
}

fn divergent(lon: f64, lat: f64) -> [f64; 2] {
    [lat.sin() * lon.cos() / RADIUS, (2.0 * lat).cos() * lon.sin() / RADIUS]
}

fn wind(part: usize) -> impl Fn(f64, f64) -> f64 {
    move |lon, lat| rotational(lon, lat)[part] + divergent(lon, lat)[part]
}

fn analysed_wind(transform: &mut Transform) -> [Array2<Complex>; 2] {
    let [u, v] = [0, 1].map(|part| sample(transform, wind(part)));
    let [mut z, mut d] = [(); 2].map(|()| transform.spectral_zeros());
    transform.vector_analysis(u.view(), v.view(), z.view_mut(), d.view_mut()).unwrap();
    [z, d]
}

#[test]
fn a_polynomial_and_a_wind_have_their_values_at_any_point() {
    let polynomial = |lon, lat| {
        let [x, y, z] = cartesian(lon, lat);
        1.0 + x + y * z - (x * y).powi(3) * z + y.powi(10)
    };
    on_any_ranks(|transform| {
        let mut field = transform.spectral_zeros();
        transform.analysis(sample(transform, polynomial).view(), field.view_mut()).unwrap();
        let found = transform.values_at(field.view(), &POINTS).unwrap();
        assert_close(&found, &at_points(polynomial), 1e-13, "values");
        let [z, d] = analysed_wind(transform);
        let found = transform.winds_at(z.view(), d.view(), &POINTS).unwrap();
        (0..2).for_each(|part| assert_close(&found[part], &at_points(wind(part)), 1e-13, "wind"));
        let in_degrees = transform.values_at(field.view(), &[[10.0, 45.0]]).unwrap_err();
        assert!(in_degrees.to_string().contains("in radians"));
    });
}

#[test]
fn point_winds_match_the_transform_in_every_degree() {
    let whole = problem("T21");
    let mut transform =
        Transform::with_radius(&Comm::solo(), whole, &on_grid(1, 1), RADIUS).unwrap();
    let [z, d] = [1, 2].map(|seed| transform.spectral_from_fn(|k, m, n| random(seed, k, m, n)));
    let [mut u, mut v] = [(); 2].map(|()| transform.grid_zeros());
    transform.vector_synthesis(z.view(), d.view(), u.view_mut(), v.view_mut()).unwrap();
    let (lons, lats) = (transform.grid().longitudes(), transform.grid().latitudes());
    let points: Vec<_> =
        lats.iter().flat_map(|&lat| lons.iter().map(move |&lon| [lon, lat])).collect();
    let found = whole.winds_at(&z.row(0).to_vec(), &d.row(0).to_vec(), RADIUS, &points).unwrap();
    assert_close(found.iter().flatten(), u.iter().chain(&v), 1e-13, "wind");
}

#[test]
fn a_point_value_is_right_at_high_degree() {
    // The addition theorem: the coefficients P(m, n) / (2n + 1) of one latitude give 1 there.
    let (whole, n, lat) = (problem("T2047"), 2047, 1.2f64);
    let mut field = vec![Complex::ZERO; whole.coefficients()];
    let mut functions = vec![0.0; n + 1];
    for m in 0..=n {
        crate::common::legendre_functions(m, lat.sin(), &mut functions[m..]);
        field[whole.index(m, n)].re = functions[n] / (2 * n + 1) as f64;
    }
    assert_close(&whole.values_at(&field, &[[0.0, lat]]).unwrap(), &[1.0], 1e-11, "value");
}

#[test]
fn a_wind_splits_into_its_known_parts_and_energies() {
    on_any_ranks(|transform| {
        let [u, v] = [0, 1].map(|part| sample(transform, wind(part)));
        let found = transform.helmholtz(u.view(), v.view()).unwrap();
        let check = |found: &Array3<f64>, exact: &dyn Fn(f64, f64) -> f64| {
            assert_close(found, &sample(transform, exact), 1e-12, "part");
        };
        check(&found.stream_function, &|lon, lat| cartesian(lon, lat)[0]);
        check(&found.velocity_potential, &|lon, lat| cartesian(lon, lat)[1] * lat.sin());
        for part in 0..2 {
            check(&found.rotational[part], &|lon, lat| rotational(lon, lat)[part]);
            check(&found.divergent[part], &|lon, lat| divergent(lon, lat)[part]);
        }

        // The mean squares of x and y z are 1/3 and 1/15.
        let [z, d] = analysed_wind(transform);
        let by_degree = |of_degree: [f64; 2]| {
            let value = |n| if let 1 | 2 = n { of_degree[n - 1] } else { 0.0 };
            Array2::from_shape_fn((2, 11), |(level, n)| ((level + 1) as f64).powi(2) * value(n))
        };
        let energy = transform.kinetic_energy_spectrum(z.view(), d.view()).unwrap();
        let exact = [2.0 / 3.0, 6.0 / 15.0].map(|square| square / (2.0 * RADIUS * RADIUS));
        assert_close(&energy, &by_degree(exact), 1e-13, "energy");
        let power = transform.power_spectrum(d.view()).unwrap();
        assert_close(&power, &by_degree([0.0, 36.0 / 15.0 / RADIUS.powi(4)]), 1e-13, "power");
    });
}

#[test]
fn each_convention_gives_the_harmonics_of_the_textbooks() {
    let (whole, [lon, lat]) = (Problem::new(2, 1).unwrap(), [0.7f64, 0.4f64]);
    let (s, c) = lat.sin_cos();
    // The real harmonics of degree 2 with no phase, by m, and then the complex one with m = 1.
    let legendre = [1.5 * s * s - 0.5, s * c, c * c];
    let roots = |squares: [f64; 4]| squares.map(f64::sqrt);
    for (normalization, sizes) in [
        (Normalization::FourPi, roots([5.0, 15.0, 15.0 / 4.0, 15.0 / 2.0])),
        (Normalization::Schmidt, roots([1.0, 3.0, 3.0 / 4.0, 3.0 / 2.0])),
        (
            Normalization::Orthonormal,
            roots([5.0 / 4.0, 15.0 / 4.0, 15.0 / 16.0, 15.0 / 8.0].map(|x| x / PI)),
        ),
    ] {
        for (condon_shortley, sign) in [(false, 1.0), (true, -1.0)] {
            let convention = Convention { normalization, condon_shortley };
            let value = |ours: &[Complex]| whole.values_at(ours, &[[lon, lat]]).unwrap();
            for (part, m) in [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2)] {
                let mut real = Array3::zeros([2, 3, 3]);
                real[[part, 2, m]] = 1.0;
                let ours = convention.import_real(whole, real.view()).unwrap();
                let wave = [(m as f64 * lon).cos(), (m as f64 * lon).sin()][part];
                let exact = [1.0, sign, 1.0][m] * sizes[m] * legendre[m] * wave;
                assert_close(&value(&ours), &[exact], 1e-14, "real");
                assert_close(&convention.export_real(whole, &ours).unwrap(), &real, 1e-15, "back");
            }
            let mut complex = vec![Complex::ZERO; whole.coefficients()];
            complex[whole.index(1, 2)] = Complex::I;
            let ours = convention.import_complex(whole, &complex).unwrap();
            assert_close(
                &value(&ours),
                &[-2.0 * sign * sizes[3] * s * c * lon.sin()],
                1e-14,
                "complex",
            );
            let back = convention.export_complex(whole, &ours).unwrap();
            assert_close(parts(&back), parts(&complex), 1e-15, "back");
        }
    }
}
