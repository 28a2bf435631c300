//! The same answers and the same refusals on any ranks.

use commlayer::{Shape, Threads};
use spectral::{Algorithm, FftAlgorithm};

use super::*;
use crate::Error;
use crate::models::ccm::{Balance, Physics};

fn on_grid(px: usize, py: usize) -> Settings {
    let mut settings = Settings::default();
    (settings.process_grid, settings.fft) = (Some(Shape::new(px, py)), FftAlgorithm::DoubleSrtrans);
    settings
}

/// What every rank gets, which must be the same on all.
fn on_ranks<T: Send + PartialEq + std::fmt::Debug>(
    settings: &Settings,
    work: impl Fn(Comm) -> T + Sync,
) -> T {
    let shape = settings.process_grid.unwrap();
    let mut results = InProcess::new(shape.px * shape.py).run(work).unwrap();
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    results.remove(0)
}

fn everything() -> Parameters {
    Parameters { physics: Physics::Radiation, radiation_every: 2, ..parameters(Case::JwWave, 2) }
}

#[test]
fn the_bits_do_not_depend_on_ranks_threads_halos_or_balance() {
    let run = |size, (px, py, threads), balance, max_wind| {
        let (settings, parameters) =
            (on_grid(px, py), Parameters { balance, max_wind, ..everything() });
        on_ranks(&settings, |comm| {
            let comm = comm.with_threads(Threads::new(threads).unwrap()).unwrap();
            let mut model = after(&comm, problem(size), &settings, parameters, 3);
            (model.checksum().unwrap(), model.diagnostics().unwrap())
        })
    };
    for size in ["T7L3", "T5L2@18x9"] {
        let serial = run(size, (1, 1, 1), Balance::None, 150.0);
        assert_eq!(run(size, (1, 1, 3), Balance::Swap, 1e4), serial);
        assert_eq!(run(size, (2, 1, 2), Balance::None, 40.0), serial);
        assert_eq!(run(size, (1, 5, 1), Balance::Swap, 150.0), serial);
        assert_eq!(run(size, (3, 2, 1), Balance::Swap, 150.0), serial);
        assert_eq!(run(size, (6, 1, 1), Balance::Swap, 1500.0), serial);
    }
}

#[test]
fn the_papers_algorithms_agree_to_rounding() {
    let run = |settings: &Settings| {
        let state = on_ranks(settings, |comm| {
            after(&comm, problem("T7L3"), settings, everything(), 3).diagnostics().unwrap()
        });
        [state.ps_min, state.wind_max, state.energy, state.q_max.unwrap()]
    };
    let serial = run(&on_grid(1, 1));
    for algorithm in [Algorithm::Dth, Algorithm::Dr] {
        let mut settings = on_grid(2, 3);
        (settings.fft, settings.legendre) = algorithm.stages();
        assert!(run(&settings).iter().zip(serial).all(|(a, b)| (a / b - 1.0).abs() < 1e-12));
    }
}

#[test]
fn each_failure_has_one_message_on_every_rank() {
    let message = |size, settings: Settings, parameters| {
        on_ranks(&settings, |comm| {
            let run = || -> Result<(), Error> {
                let mut model = Ccm::new(&comm, problem(size), &settings, parameters)?;
                (0..40).try_for_each(|_| model.step())?;
                model.check()
            };
            run().unwrap_err().to_string()
        })
    };
    let (moist, mut single) = (parameters(Case::JwWave, 1), on_grid(2, 1));
    single.fft = FftAlgorithm::Srtrans;
    let failures = [
        ("T10L3", on_grid(2, 4), Parameters { max_wind: 30.0, ..moist }, "above max-wind = 30 m/s"),
        ("T10L3", on_grid(2, 2), Parameters { dt: 4e4, tracers: 0, ..moist }, "blew up at step"),
        (
            "T10L3",
            on_grid(2, 2),
            Parameters { dt: 4e4, max_wind: 1e300, ..moist },
            "blew up at step",
        ),
        ("T10L1", on_grid(1, 2), moist, "2 to 256 levels"),
        ("T5L2@17x9", on_grid(1, 2), moist, "even number of longitudes"),
        ("T5L2@17x9", on_grid(2, 1), Parameters { tracers: 0, ..everything() }, "balance none"),
        ("T10L3", single, moist, "double-"),
    ];
    for (size, settings, parameters, expected) in failures {
        let message = message(size, settings, parameters);
        assert!(message.contains(expected), "{message}");
    }
}
