//! The answers on one rank.

use spectral::Simd;
use spectral::ndarray::{Array, Dimension};

use super::slow_model::SlowModel;
use super::*;
use crate::models::ccm::{Fields, Physics};

/// The largest difference, over the largest value of the second array.
fn difference<D: Dimension>(a: &Array<f64, D>, b: &Array<f64, D>) -> f64 {
    assert!(a.iter().chain(b).all(|value| value.is_finite()));
    let largest = |values: &Array<f64, D>| values.fold(0.0, |most: f64, x| most.max(x.abs()));
    largest(&(a - b)) / largest(b).max(f64::MIN_POSITIVE)
}

fn assert_close(a: &Fields, b: &Fields, tolerance: f64) {
    let mut differences = vec![
        difference(&a.u, &b.u),
        difference(&(&a.u + &a.v), &(&b.u + &b.v)),
        difference(&a.temperature, &b.temperature),
        difference(&a.surface_pressure, &b.surface_pressure),
    ];
    assert_eq!(a.tracers.len(), b.tracers.len());
    differences.extend(a.tracers.iter().zip(&b.tracers).map(|(a, b)| difference(a, b)));
    assert!(differences.iter().all(|&difference| difference < tolerance), "{differences:?}");
}

/// These come from an independent code, which agrees with Dinosaur 1.5.1 to 1e-10.
#[test]
fn the_reference_values_hold_to_their_last_digit() {
    let table = [
        (Case::JwSteady, 1, [999.9923559, 1000.0178631, 10197.671668, 2.615215306e9, 34.57462998]),
        (Case::JwWave, 1, [999.0708735, 1000.8661969, 10197.671661, 2.615215966e9, 34.77111643]),
        (Case::JwWave, 72, [999.6809148, 1000.1119531, 10197.671610, 2.615213563e9, 34.85440974]),
        (
            Case::HeldSuarez,
            72,
            [998.6712413, 1001.0544667, 10197.671596, 3.051139577e9, 0.94393730],
        ),
    ];
    for (case, steps, expected) in table {
        let state = on_one_rank(|comm| {
            let mut model =
                after(&comm, problem("T21L8"), &Settings::default(), parameters(case, 0), steps);
            model.diagnostics().unwrap()
        });
        let values = [state.ps_min, state.ps_max, state.mass, state.energy, state.wind_max];
        for (i, last_digit) in [1e-7, 1e-7, 1e-6, 1.0, 1e-8].into_iter().enumerate() {
            assert!((values[i] - expected[i]).abs() <= last_digit, "{case} {steps}: {values:?}");
        }
    }
}

#[test]
fn every_part_agrees_with_the_slow_model_on_every_instruction_set() {
    let mars = Planet { radius: 3.39e6, rotation: 7.09e-5, gravity: 3.72 };
    let runs = [
        ("T7L2", Case::JwWave, Physics::None, Planet::EARTH),
        ("T5L7@18x9", Case::JwWave, Physics::Radiation, mars),
        ("T8L5", Case::HeldSuarez, Physics::Radiation, Planet::EARTH),
    ];
    for (size, case, physics, planet) in runs {
        let parameters = Parameters { physics, planet, radiation_every: 2, ..parameters(case, 2) };
        on_one_rank(|comm| {
            let mut slow = SlowModel::new(&comm, problem(size), parameters);
            (0..4).for_each(|_| slow.step());
            let expected = slow.fields();
            for &simd in Simd::ALL.iter().filter(|simd| simd.is_available()) {
                let mut settings = Settings::default();
                settings.simd = Some(simd);
                let fields =
                    after(&comm, problem(size), &settings, parameters, 4).fields().unwrap();
                assert_close(&fields, &expected, 1e-10);
                assert!(difference(&fields.orography, &expected.orography) < 1e-13);
            }
        });
    }
}

#[test]
fn a_smaller_and_faster_planet_gives_the_same_fields() {
    let earth = Planet::EARTH;
    let small = Planet { radius: earth.radius / 2.0, rotation: 2.0 * earth.rotation, ..earth };
    let [a, b] = [earth, small].map(|planet| {
        let parameters = Parameters::new(Case::JwWave, 10, planet);
        on_one_rank(|comm| {
            after(&comm, problem("T10L4"), &Settings::default(), parameters, 5).fields().unwrap()
        })
    });
    assert_close(&a, &b, 1e-12);
}

#[test]
fn the_balanced_jets_stay_zonal_and_steady() {
    on_one_rank(|comm| {
        let mut model =
            after(&comm, problem("T21L8"), &Settings::default(), parameters(Case::JwSteady, 0), 0);
        let first = model.fields().unwrap();
        (0..48).for_each(|_| model.step().unwrap());
        let last = model.fields().unwrap();
        assert!(difference(&last.u, &first.u) < 0.02);
        assert!(difference(&last.surface_pressure, &first.surface_pressure) < 5e-4);
        assert!(last.u.rows().into_iter().all(|row| row.iter().all(|u| (u - row[0]).abs() < 1e-9)));
    });
}

#[test]
fn tracers_keep_their_mass_and_their_range() {
    on_one_rank(|comm| {
        let mut model =
            after(&comm, problem("T10L4"), &Settings::default(), parameters(Case::JwWave, 2), 0);
        let ratios = |model: &mut Ccm| -> Vec<f64> {
            let (fields, weights) = (model.fields().unwrap(), model.transform().grid().weights());
            let air = Array::from_shape_fn(fields.u.dim(), |(_, j, i)| {
                weights[j] * fields.surface_pressure[[j, i]]
            });
            fields.tracers.iter().map(|q| (q * &air).sum() / air.sum()).collect()
        };
        let (first, first_ratios) = (model.diagnostics().unwrap(), ratios(&mut model));
        (0..30).for_each(|_| model.step().unwrap());
        let last = model.diagnostics().unwrap();
        assert!(
            ratios(&mut model).iter().zip(first_ratios).all(|(a, b)| (a / b - 1.0).abs() < 1e-14)
        );
        assert!(last.tracer_mass_change.unwrap() < 1e-15);
        // Only the fixer can take a value out of the first range.
        assert!(last.q_min.unwrap() > 0.999 * first.q_min.unwrap());
        assert!(last.q_max.unwrap() < 1.001 * first.q_max.unwrap());
    });
}
