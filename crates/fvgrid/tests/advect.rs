//! The accuracy, conservation and reproducibility of the transport scheme.

use fvgrid::Result;
use fvgrid::advect::{Advection, Case, Diagnostics, Limiter, Settings};
use fvgrid::commlayer::{Comm, Threads};

use crate::common::{all_options, assert_refused, on_ranks};

fn settings(nlat: usize, case: Case, limiter: Limiter) -> Settings {
    let mut settings = Settings::new(2 * nlat, nlat, 1);
    (settings.case, settings.limiter) = (case, limiter);
    settings
}

pub fn run(comm: &Comm, settings: Settings, steps: Option<usize>) -> Result<Diagnostics> {
    let mut advection = Advection::new(comm, settings)?;
    (0..steps.unwrap_or(advection.steps_per_period())).try_for_each(|_| advection.step())?;
    advection.diagnostics()
}

fn period(settings: Settings) -> Diagnostics {
    run(&Comm::solo(), settings, None).unwrap()
}

fn l2(diagnostics: Diagnostics) -> f64 {
    diagnostics.errors.unwrap().l2
}

#[test]
fn the_bell_crosses_the_poles_at_second_order() {
    for (limiter, limit) in [(Limiter::Monotone, 0.10), (Limiter::None, 0.08)] {
        let [coarse, fine] =
            [64, 128].map(|nlat| period(settings(nlat, Case::CosineBell, limiter)));
        assert!(l2(coarse) < limit && l2(fine) < l2(coarse) / 3.0, "{coarse:?} {fine:?}");
        assert!(coarse.mass_change.abs() < 1e-13 && fine.mass_change.abs() < 1e-13);
        assert_eq!(
            coarse.min > -5.0 && coarse.max < 1005.0,
            limiter == Limiter::Monotone,
            "{coarse:?}"
        );
    }
}

#[test]
fn the_bell_is_where_the_exact_solution_is_on_the_way() {
    for alpha in [0.0, 45.0, 90.0, -120.0] {
        let mut settings = settings(64, Case::CosineBell, Limiter::Monotone);
        settings.alpha = f64::to_radians(alpha);
        assert!(l2(run(&Comm::solo(), settings, Some(90)).unwrap()) < 0.1, "alpha {alpha}");
    }
}

#[test]
fn the_limited_bell_stays_in_its_range_at_any_tilt() -> Result<()> {
    for (nlat, alpha) in [(64, 45.0), (64, 60.0), (23, 20.0), (32, -105.0), (48, 90.0)] {
        let mut settings = settings(nlat, Case::CosineBell, Limiter::Monotone);
        settings.alpha = f64::to_radians(alpha);
        let mut bell = Advection::new(&Comm::solo(), settings)?;
        for step in 0..bell.steps_per_period() {
            bell.step()?;
            let outside = bell.tracer().into_iter().find(|q| !(-0.1..=1000.0).contains(*q));
            assert_eq!(outside, None, "alpha {alpha}, step {step}");
        }
        assert!(bell.diagnostics()?.mass_change.abs() < 1e-13);
    }
    Ok(())
}

#[test]
fn the_deforming_flow_brings_the_bells_back_at_second_order() {
    // Coarser grids cannot hold the filaments that the flow draws.
    let [coarse, fine] =
        [100, 200].map(|nlat| period(settings(nlat, Case::Deformation, Limiter::Monotone)));
    assert!(l2(fine) < l2(coarse) / 3.0, "{coarse:?} {fine:?}");
    assert!(fine.mass_change.abs() < 1e-13, "{fine:?}");
}

#[test]
fn the_limiter_removes_most_of_the_ripples_at_a_cliff() {
    let cylinders = |limiter| settings(60, Case::SlottedCylinder, limiter);
    let [limited, free] = [Limiter::Monotone, Limiter::None].map(|kind| period(cylinders(kind)));
    let overshoot = |result: Diagnostics| (0.1 - result.min).max(result.max - 1.0);
    assert!(overshoot(limited) < overshoot(free) / 10.0, "{limited:?} {free:?}");
    assert!(limited.mass_change.abs() < 1e-13, "{limited:?}");
    assert_eq!(run(&Comm::solo(), cylinders(Limiter::None), Some(1)).unwrap().errors, None);
}

#[test]
fn a_constant_stays_constant() -> Result<()> {
    for (case, limiter) in [
        (Case::CosineBell, Limiter::Monotone),
        (Case::CosineBell, Limiter::None),
        (Case::Deformation, Limiter::Monotone),
    ] {
        let mut advection = Advection::new(&Comm::solo(), settings(64, case, limiter))?;
        advection.set_tracer(|_, _| 0.7)?;
        (0..256).try_for_each(|_| advection.step())?;
        assert!(advection.tracer().iter().all(|value| (value - 0.7).abs() < 1e-12));
        assert!(advection.air().iter().all(|value| (value - 1.0).abs() < 1e-10));
    }
    Ok(())
}

/// Small, with uneven shares, and a flow that reaches every row within a few steps.
pub fn small(case: Case) -> Settings {
    let mut settings = Settings::new(38, 23, 3);
    (settings.case, settings.alpha) = (case, 80f64.to_radians());
    settings
}

#[test]
fn the_bits_are_the_same_on_all_ranks_threads_and_transports() {
    for case in [Case::CosineBell, Case::SlottedCylinder] {
        let reference = run(&Comm::solo(), small(case), Some(25)).unwrap();
        assert_ne!(reference.checksum, run(&Comm::solo(), small(case), Some(24)).unwrap().checksum);
        let layouts = [(2, 1), (1, 7), (3, 2), (7, 1), (2, 4)].into_iter().cycle();
        for (options, (ranks, threads)) in all_options(false).into_iter().zip(layouts) {
            let mut settings = small(case);
            settings.options = options;
            let results = on_ranks(ranks, |comm| {
                run(&comm.with_threads(Threads::new(threads)?)?, settings, Some(25))
            });
            assert_eq!(results[0], reference, "{ranks} ranks, {threads} threads, {options:?}");
        }
    }
}

#[test]
fn a_step_too_long_is_refused_and_the_limit_is_stable() {
    for (case, least) in [(Case::CosineBell, 160), (Case::Deformation, 204)] {
        let mut settings = settings(64, case, Limiter::Monotone);
        settings.steps_per_period = Some(least - 1);
        assert_refused(2, &format!("at least {least} steps"), |comm| {
            Advection::new(&comm, settings)
        });
        settings.steps_per_period = Some(least);
        let result = run(&Comm::solo(), settings, Some(3 * least)).unwrap();
        assert!(l2(result) < 0.6, "{result:?}");
    }
}

#[test]
fn the_longest_step_is_stable_at_the_poles_of_any_grid() {
    // Each of these blows up at a northward Courant number between 0.85 and 1.
    for (nlon, nlat) in [(34, 5), (18, 16), (66, 7), (66, 33), (400, 5)] {
        for &limiter in Limiter::ALL {
            let mut settings = Settings::new(nlon, nlat, 1);
            settings.limiter = limiter;
            let accepted = |&steps: &usize| {
                settings.steps_per_period = Some(steps);
                settings.check(1).is_ok()
            };
            (1..1000).find(accepted).unwrap();
            let result = run(&Comm::solo(), settings, Some(1500)).unwrap();
            assert!(result.conserved && result.min > -500.0 && result.max < 1000.0, "{result:?}");
        }
    }
}

#[test]
fn a_zonal_flow_takes_steps_of_any_length() {
    let mut settings = settings(64, Case::CosineBell, Limiter::Monotone);
    (settings.alpha, settings.steps_per_period) = (0.0, Some(3));
    assert!(l2(period(settings)) < 0.02);
}

#[test]
fn sizes_that_cannot_run_are_refused() {
    assert!([0, usize::MAX].iter().all(|&ranks| Settings::new(8, 8, 1).check(ranks).is_err()));
    assert_refused(1, "even number", |comm| Advection::new(&comm, Settings::new(9, 8, 1)));
    assert_refused(1, "at least 4x3x1", |comm| Advection::new(&comm, Settings::new(8, 8, 0)));
    assert_refused(3, "fewer ranks along latitude", |comm| {
        Advection::new(&comm, Settings::new(8, 8, 1))
    });
}
