//! Transforms that choose their own settings.

use std::time::Duration;

use spectral::commlayer::measure::Tuning;
use spectral::commlayer::{Comm, InProcess, Shape, TransportKind};
use spectral::pass::{Input, Pass};
use spectral::{
    FftAlgorithm, LegendreAlgorithm, Precision, Problem, Result, Rounding, Settings, Transform,
};

/// An idle machine tries every candidate in a small part of this time. A busy one may leave some
/// untried, so a test misses a candidate only if the search was complete.
const BUDGET: Duration = Duration::from_secs(10);

fn problem() -> Problem {
    "T5L2".parse().unwrap()
}

/// The bits of a grid field after analysis and synthesis, by level, row and column.
fn smoothed(transform: &mut Transform) -> Result<Vec<([usize; 3], u64)>> {
    let mut grid = transform.grid_from_fn(|level, lon, lat| (level as f64 + lon.sin() + lat).exp());
    let mut spectra = transform.spectral_zeros();
    transform.analysis(grid.view(), spectra.view_mut())?;
    transform.synthesis(spectra.view(), grid.view_mut())?;
    let layout = transform.layout();
    let place = |(k, j, i): (usize, usize, usize)| {
        [k, layout.latitudes()[j], layout.longitudes().start + i]
    };
    Ok(grid.indexed_iter().map(|(index, value)| (place(index), value.to_bits())).collect())
}

/// Asserts that what `make` gives on two ranks has the bits of a serial transform.
fn assert_serial_bits(make: impl Fn(&Comm) -> Result<Transform> + Sync) {
    let serial = Transform::new(&Comm::solo(), problem(), &Settings::default());
    let mut parts = InProcess::new(2).try_run(|comm| smoothed(&mut make(&comm)?)).unwrap().concat();
    let mut expected = smoothed(&mut serial.unwrap()).unwrap();
    parts.sort_unstable();
    expected.sort_unstable();
    assert_eq!(parts, expected);
}

#[test]
fn a_transform_measures_its_transport() {
    assert_serial_bits(|comm| {
        let comm = comm.with_tuning(Tuning::default().with_budget(Duration::from_millis(50)));
        let mut settings = Settings::default();
        settings.transport = TransportKind::Measure;
        let transform = Transform::new(&comm, problem(), &settings)?;
        assert!(TransportKind::ALL.contains(&transform.settings().transport));
        Ok(transform)
    });
}

#[test]
fn tuning_tries_what_is_open_and_changes_bits_only_if_allowed() {
    let tune = |comm: &Comm, rounding, change: fn(&mut Settings)| -> Result<_> {
        let comm = comm.with_tuning(Tuning::default().with_budget(BUDGET));
        let mut settings = Settings::default();
        settings.transport = TransportKind::Persistent;
        change(&mut settings);
        let (transform, findings) = Transform::tuned(&comm, problem(), &settings, rounding)?;
        let read = |(text, _): &(String, f64)| serde_json::from_str::<Settings>(text).unwrap();
        let tried: Vec<_> = findings.timings.iter().map(read).collect();
        assert!(tried.contains(transform.settings()));
        assert!(tried.iter().all(|one| one.transport == TransportKind::Persistent));
        Ok((transform, tried, findings.untried > 0))
    };
    let sums = |one: &Settings| one.legendre == LegendreAlgorithm::Halfsum;
    assert_serial_bits(|comm| {
        let (transform, tried, is_cut_short) = tune(comm, Rounding::Identical, |_| ())?;
        let has_grid = |&grid: &Shape| tried.iter().any(|one| one.process_grid == Some(grid));
        assert!(is_cut_short || Shape::all(2).iter().all(has_grid));
        assert!(is_cut_short || tried.iter().any(|one| one.batch == Some(1)));
        assert!(!tried.iter().any(|one| sums(one) || one.fft.name() == "dfft"));
        Ok(transform)
    });
    let checks = InProcess::new(2).try_run(|comm| -> Result<()> {
        let on_one_column = |settings: &mut Settings| {
            (settings.process_grid, settings.batch) = (Some(Shape::new(1, 2)), Some(2));
        };
        let (_, tried, is_cut_short) = tune(&comm, Rounding::MayDiffer, on_one_column)?;
        assert!(is_cut_short || tried.iter().any(sums));
        assert!(tried.iter().all(|one| one.batch == Some(2)));
        // The bits of a sum depend on the process grid, so that stays too.
        let (_, tried, _) = tune(&comm, Rounding::Identical, |settings| {
            settings.legendre = LegendreAlgorithm::Halfsum
        })?;
        assert!(tried.iter().all(|one| sums(one) && one.process_grid == Some(Shape::new(1, 2))));
        Ok(())
    });
    checks.unwrap();
}

#[test]
fn a_tuned_transform_serves_a_pass_by_column_if_the_given_settings_do() {
    let checks = InProcess::new(2).try_run(|comm| -> Result<()> {
        let comm = comm.with_tuning(Tuning::default().with_budget(BUDGET));
        let tune = |precision| -> Result<_> {
            let mut given = Settings::default();
            (given.process_grid, given.batch) = (Some(Shape::new(2, 1)), Some(2));
            (given.transport, given.precision) = (TransportKind::Persistent, precision);
            let (transform, findings) =
                Transform::tuned(&comm, problem(), &given, Rounding::Identical)?;
            let fft =
                |(text, _): &(String, f64)| serde_json::from_str::<Settings>(text).unwrap().fft;
            Ok((transform, Vec::from_iter(findings.timings.iter().map(fft)), findings.untried > 0))
        };
        let (mut transform, tried, is_cut_short) = tune(Precision::F64)?;
        assert!(is_cut_short || tried.contains(&FftAlgorithm::DoubleSwtrans));
        assert!(!tried.iter().any(|fft| fft.splits_levels()), "{tried:?}");
        Pass::by_column(&mut transform, &[Input::Value(0)], &[], &[], &[])?;
        // No pass runs in single precision, so nothing is ruled out there.
        let (_, tried, is_cut_short) = tune(Precision::F32)?;
        assert!(is_cut_short || tried.contains(&FftAlgorithm::Srtrans));
        Ok(())
    });
    checks.unwrap();
}
