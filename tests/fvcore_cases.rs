//! The cases of `fvcore` against their reference values. A limit is twice the error of another
//! implementation of the scheme, and the surface pressures are those of CAM's finite-volume core.

use commlayer::Comm;
use fvgrid::dycore::Settings;
use fvgrid::ndarray::Array2;
use spectral::cases::Flow;
use spectral::{Model, Transform};

use halospec::models::fvcore::{Case, Diagnostics, Fvcore};
use halospec::run::{DAY, Simulation};

fn start(case: Case, settings: Settings, alpha: f64) -> Fvcore {
    Fvcore::of_case(&Comm::solo(), settings, case, f64::to_radians(alpha)).unwrap()
}

fn run_until(model: &mut Fvcore, days: f64) -> Diagnostics {
    while (model.steps() as f64 + 0.5) * model.core.settings().dt < days * DAY {
        model.step().unwrap();
    }
    let state = model.verified_diagnostics().unwrap();
    assert!(state.mass_change.abs() < 1e-12, "{state:?}");
    assert!(state.tracer_mass_change.unwrap_or(0.0).abs() < 1e-12, "{state:?}");
    state
}

fn steady_error(nlon: usize, nlat: usize, alpha: f64) -> f64 {
    let mut model = start(Case::Williamson2, Settings::shallow_water(nlon, nlat), alpha);
    run_until(&mut model, 5.0).l2_error.unwrap()
}

#[test]
fn solid_rotation_converges_at_second_order() {
    for (alpha, limits) in [(45.0, [16.8e-4, 4.4e-4]), (0.0, [5.8e-4, 16.4e-5])] {
        let errors = [steady_error(72, 46, alpha), steady_error(144, 91, alpha)];
        assert!(errors[0] < limits[0] && errors[1] < limits[1], "{errors:?} at {alpha}");
        assert!(errors[0] / errors[1] > 3.4, "{errors:?} at {alpha}");
    }
}

#[test]
#[ignore = "slow"]
fn solid_rotation_converges_further() {
    assert!(steady_error(288, 181, 45.0) < 11.2e-5);
}

/// The spectral model's height at T85, interpolated by cubics to the centres of a grid.
fn spectral_height(case: spectral::cases::Case, days: f64) -> impl Fn(usize, usize) -> Array2<f64> {
    let transform =
        Transform::new(&Comm::solo(), "T85".parse().unwrap(), &Default::default()).unwrap();
    let (flow, latitudes) = (Flow::new(case), transform.grid().latitudes().to_vec());
    let mut model = Model::new(transform, flow.parameters(85)).unwrap();
    model.set_every_level(|lon, lat| flow.initial(lon, lat)).unwrap();
    (0..(days * DAY / flow.parameters(85).dt).round() as u64).for_each(|_| model.step().unwrap());
    let height = model.gather_level(0, 0).unwrap().unwrap().height;
    move |nlon, nlat| {
        let columns = height.ncols();
        Array2::from_shape_fn((nlat, nlon), |(j, i)| {
            let lat = (180.0 * j as f64 / (nlat - 1) as f64 - 90.0).to_radians();
            let x = (i * columns) as f64 / nlon as f64;
            let mut rows: Vec<_> = (0..latitudes.len()).collect();
            rows.sort_by(|&a, &b| {
                (latitudes[a] - lat).abs().total_cmp(&(latitudes[b] - lat).abs())
            });
            let along = |row: usize| {
                let at = |offset: f64| x.floor() + offset;
                let value =
                    |column: f64| height[[row, (column + columns as f64) as usize % columns]];
                cubic([-1.0, 0.0, 1.0, 2.0].map(|offset| (at(offset), value(at(offset)))), x)
            };
            cubic([0, 1, 2, 3].map(|n| (latitudes[rows[n]], along(rows[n]))), lat)
        })
    }
}

fn cubic(points: [(f64, f64); 4], x: f64) -> f64 {
    let weight = |own: f64| -> f64 {
        points
            .iter()
            .filter(|other| other.0 != own)
            .map(|other| (x - other.0) / (own - other.0))
            .product()
    };
    points.iter().map(|&(at, value)| weight(at) * value).sum()
}

#[test]
#[ignore = "slow"]
fn the_mountain_and_the_wave_agree_with_the_spectral_model() {
    use spectral::cases::Case::{Williamson5, Williamson6};
    let mountain = &[(72, 46, 9.4e-3), (144, 91, 2.8e-3), (288, 181, 15e-4)][..];
    let wave = &[(144, 91, 4.2e-3), (288, 181, 14.2e-4)][..];
    for (case, twin, days, grids) in [
        (Case::Williamson5, Williamson5, 15.0, mountain),
        (Case::Williamson6, Williamson6, 7.0, wave),
    ] {
        let reference = spectral_height(twin, days);
        for &(nlon, nlat, limit) in grids {
            let mut model = start(case, Settings::shallow_water(nlon, nlat), 0.0);
            run_until(&mut model, days);
            let error = model.l2_error(&reference(nlon, nlat)).unwrap();
            println!("{case} at {nlon}x{nlat}: {error:.2e}");
            assert!(error < limit);
        }
    }
}

fn assert_baroclinic_wave(nlon: usize, nlat: usize, [day_7, day_9]: [f64; 2]) {
    let mut model = start(Case::JwWave, Settings::hydrostatic(nlon, nlat, 26), 0.0);
    for (days, expected, tolerance) in [(7.0, day_7, 2.0), (9.0, day_9, 4.0)] {
        let lowest = run_until(&mut model, days).surface[0] / 100.0;
        println!("jw-wave at {nlon}x{nlat}, day {days}: {lowest:.2} hPa");
        assert!((lowest - expected).abs() < tolerance);
    }
}

#[test]
fn the_baroclinic_wave_deepens_as_in_cam() {
    assert_baroclinic_wave(72, 46, [995.13, 985.30]);
}

#[test]
#[ignore = "slow"]
fn the_baroclinic_wave_deepens_as_in_cam_on_a_finer_grid() {
    assert_baroclinic_wave(144, 91, [989.49, 957.79]);
}

#[test]
fn the_balanced_jets_stay() {
    let state = run_until(&mut start(Case::JwSteady, Settings::hydrostatic(48, 31, 12), 0.0), 2.0);
    assert!(state.surface.iter().all(|pressure| (pressure - 1e5).abs() < 100.0), "{state:?}");
    assert!((state.wind_max - 35.0).abs() < 1.0, "{state:?}");
}

#[test]
fn half_the_planet_at_twice_the_spin_gives_the_same_fields() {
    // Cases 2 and 6 fix an angular velocity, so their winds change with the radius.
    for case in [Case::Williamson5, Case::Galewsky, Case::JwWave] {
        let earth = if case.is_shallow() {
            Settings::shallow_water(32, 21)
        } else {
            Settings::hydrostatic(32, 21, 5)
        };
        let mut small = earth;
        (small.radius, small.rotation, small.dt) =
            (earth.radius / 2.0, earth.rotation * 2.0, earth.dt / 2.0);
        let [earth, small] = [earth, small].map(|settings| {
            let mut model = start(case, settings, 45.0);
            (0..8).for_each(|_| model.step().unwrap());
            model
        });
        assert!(earth.l2_error(&small.surface()).unwrap() < 1e-12, "{case}");
    }
}
