//! Seeded data and comparisons.

use std::f64::consts::PI;

use commlayer::{Comm, Shape};
use spectral::{Complex, Fields, Model, Parameters, Point, Problem, Settings, Transform};

pub fn problem(text: &str) -> Problem {
    text.parse().unwrap()
}

pub fn on_grid(px: usize, py: usize) -> Settings {
    let mut settings = Settings::default();
    settings.process_grid = Some(Shape::new(px, py));
    // Unlike the default, a single transpose leaves the ranks with different levels.
    settings.fft = spectral::FftAlgorithm::Srtrans;
    settings
}

/// The coefficient of a real random field that is the same on any decomposition.
pub fn random(seed: u64, level: usize, m: usize, n: usize) -> Complex {
    let mut rng = fastrand::Rng::with_seed(seed << 48 | (level << 32 | m << 16 | n) as u64);
    Complex::new(rng.f64() - 0.5, if m == 0 { 0.0 } else { rng.f64() - 0.5 })
}

/// Fills `values[k]` with P(m, m + k) by the textbook recurrence, which shares no code with the crate.
pub fn legendre_functions(m: usize, sine: f64, values: &mut [f64]) {
    // This keeps P(m, m) from underflowing up to T2047.
    const SCALE: f64 = 1e280;
    let epsilon = |n: usize| ((n * n - m * m) as f64 / (4.0 * (n * n) as f64 - 1.0)).abs().sqrt();
    let step = |k: usize| ((1.0 + 0.5 / k as f64) * (1.0 - sine) * (1.0 + sine)).sqrt();
    let (mut before, mut value) = (0.0, (1..=m).fold(SCALE, |value, k| value * step(k)));
    for (n, out) in (m..).zip(values) {
        *out = value / SCALE;
        (before, value) = (value, (sine * value - epsilon(n) * before) / epsilon(n + 1));
    }
}

/// The largest magnitude; NaN if there is one.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

#[track_caller]
pub fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    tolerance: f64,
    what: &str,
) {
    let [found, expected]: [Vec<f64>; 2] =
        [found.into_iter().copied().collect(), expected.into_iter().copied().collect()];
    assert_eq!(found.len(), expected.len(), "{what}");
    let error = largest(found.iter().zip(&expected).map(|(a, b)| a - b));
    let size = largest(expected);
    assert!(error <= tolerance * size, "{what}: off by {error:e} of {size:e}");
}

pub fn parts<'a>(values: impl IntoIterator<Item = &'a Complex>) -> impl Iterator<Item = &'a f64> {
    values.into_iter().flat_map(|value| [&value.re, &value.im])
}

/// An unbalanced flow over hills, with no symmetry, that differs on every level.
pub fn weather(level: usize, lon: f64, lat: f64) -> Point {
    let (phase, cos) = (0.7 * level as f64 + 0.3, lat.cos());
    let bump = |lon0: f64, lat0: f64| {
        (12.0 * (lat.sin() * lat0.sin() + cos * lat0.cos() * (lon - lon0).cos() - 1.0)).exp()
    };
    Point::new(
        20.0 * cos + 30.0 * cos * bump(phase, 0.5),
        15.0 * cos * (3.0 * lon + phase).sin() * bump(PI - phase, -0.3),
        6000.0 + 300.0 * level as f64 + 400.0 * cos * cos + 200.0 * bump(2.0 * phase, -0.8),
        900.0 * bump(4.0 + phase, 0.4),
    )
}

/// A damped model of [`weather`].
pub fn start(comm: &Comm, problem: Problem, settings: &Settings) -> Model {
    let mut parameters = Parameters::new(600.0);
    (parameters.asselin, parameters.del2, parameters.del4, parameters.coriolis_tilt) =
        (0.02, 1e5, 1e16, 0.2);
    let mut model =
        Model::new(Transform::new(comm, problem, settings).unwrap(), parameters).unwrap();
    model.set_from_fn(weather).unwrap();
    model
}

/// What a short run ends with. The fields are on rank 0 alone.
pub struct Outcome {
    pub checksum: u64,
    pub levels: Vec<Fields>,
}

pub fn run(comm: &Comm, problem: Problem, settings: &Settings) -> Outcome {
    let mut model = start(comm, problem, settings);
    (0..3).for_each(|_| model.step().unwrap());
    model.check().unwrap();
    let levels =
        (0..problem.levels()).filter_map(|level| model.gather_level(0, level).unwrap()).collect();
    Outcome { checksum: model.checksum().unwrap(), levels }
}
