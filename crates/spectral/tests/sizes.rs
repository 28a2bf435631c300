//! Problems, grids, Legendre functions and settings.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spectral::{FftAlgorithm, LegendreAlgorithm, Model, Problem, Rings, Settings};

use crate::common::{assert_close, on_grid, problem};

#[test]
fn standard_problems_have_the_papers_grids_and_flop_counts() {
    let grid = |text| (problem(text).nlon(), problem(text).nlat());
    assert_eq!(
        ["T42", "t85l16", "T106", "T170", "T341"].map(grid),
        [(128, 64), (256, 128), (320, 160), (512, 256), (1024, 512)]
    );
    assert_eq!(
        ["T42", "T85L2"].map(|text| problem(text).flops_per_step()),
        [4_129_859.0, 2.0 * 24_235_477.0]
    );
    for bad in ["", "42", "T0", "T42L0", "T42L", "T42@84x43", "T42@85x42", "T99999999999999999999"]
    {
        assert!(bad.parse::<Problem>().is_err(), "{bad}");
    }
}

#[test]
fn gaussian_quadrature_is_exact_to_its_degree() {
    for nlat in [1, 2, 7, 64, 1921] {
        let grid = Rings::gaussian(1, nlat).unwrap();
        for power in [0, (nlat - 1).min(20) * 2] {
            let terms = grid
                .sines()
                .iter()
                .zip(grid.weights())
                .map(|(x, weight)| weight * x.powi(power as i32));
            assert_close([&terms.sum()], &[1.0 / (power + 1) as f64], 1e-13, "a moment");
        }
    }
}

#[test]
fn settings_are_read_by_the_names_of_experiment_files() {
    let mut expected = on_grid(2, 3);
    (expected.fft, expected.fft_transport) =
        (FftAlgorithm::DoubleLogtrans, "rma:fence".parse().ok());
    let text = "process-grid = '2x3'\nfft = 'double-logtrans'\nfft-transport = 'rma:fence'";
    assert_eq!(toml::from_str::<Settings>(text).unwrap(), expected);
    assert!(toml::from_str::<Settings>("ftt = 'dfft'").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_refused_or_read_back(text in "[Tt]?[0-9]{0,6}([Ll][0-9]{0,7})?(@([OHN][0-9]{0,5}|R?[0-9]{0,6}x[0-9]{0,6}))?|\\PC{0,12}") {
        if let Ok(problem) = text.parse::<Problem>() {
            prop_assert_eq!(problem.to_string().parse(), Ok(problem));
        }
    }

    #[test]
    fn any_size_resolves_at_once_or_is_refused(
        (truncation, levels) in (1..=20_000usize, 1..=100_000usize),
        ranks in prop_oneof![0..70usize, any::<usize>()],
        batch in proptest::option::of(prop_oneof![0..9usize, any::<usize>()]),
        fft in proptest::sample::select(FftAlgorithm::ALL),
        legendre in proptest::sample::select(LegendreAlgorithm::ALL),
    ) {
        let mut settings = Settings::default();
        (settings.batch, settings.fft, settings.legendre) = (batch, fft, legendre);
        let problem = Problem::new(truncation, levels).unwrap();
        if let Ok(found) = settings.resolve(problem, ranks) {
            prop_assert_eq!(found.process_grid.ranks(), ranks);
            let cost = Model::resolve(problem, &settings, ranks).unwrap();
            prop_assert!((1..=levels).contains(&cost.batch) && cost.bytes > 0);
        }
    }
}
