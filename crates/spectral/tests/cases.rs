//! The test cases against published values and exact solutions.

use commlayer::{Comm, InProcess, Shape, TransportKind};
use spectral::cases::{Case, Flow, observed_parameters};
use spectral::{Diagnostics, Model, Parameters, Planet, Problem, Settings, Transform};

use crate::common::{on_grid, problem};

const DAY: f64 = 86_400.0;

fn start(
    comm: &Comm,
    flow: Flow,
    truncation: usize,
    settings: &Settings,
    parameters: Parameters,
) -> Model {
    let problem = Problem::new(truncation, 1).unwrap();
    let transform = Transform::with_radius(comm, problem, settings, flow.planet.radius).unwrap();
    let mut model = Model::new(transform, parameters).unwrap();
    model.set_every_level(|lon, lat| flow.initial(lon, lat)).unwrap();
    model
}

/// Runs a case on one rank, with its defaults as `change` leaves them.
fn run(flow: Flow, truncation: usize, seconds: f64, change: impl Fn(&mut Parameters)) -> Model {
    let mut parameters = flow.parameters(truncation);
    change(&mut parameters);
    let mut model = start(&Comm::solo(), flow, truncation, &Settings::default(), parameters);
    for _ in 0..(seconds / parameters.dt).round() as u64 {
        model.step().unwrap();
    }
    model.check().unwrap_or_else(|error| panic!("{} at T{truncation}: {error}", flow.case));
    model
}

fn bare(dt: f64) -> impl Fn(&mut Parameters) {
    move |p| (p.dt, p.asselin, p.del4) = (dt, 0.0, 0.0)
}

fn l2_error(flow: Flow, mut model: Model) -> f64 {
    let exact = flow.exact_height(model.time()).unwrap();
    model.height_errors(|_, lon, lat| exact(lon, lat)).unwrap().l2
}

fn diagnostics(mut model: Model) -> Diagnostics {
    model.diagnostics().unwrap()[0]
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    println!("{found:e} for {expected:e}");
    assert!(
        (found - expected).abs() <= tolerance,
        "{found:e} is not {expected:e} +- {tolerance:e}"
    );
}

/// STSWM 2.0's printed run of case 5 at T42, give or take one in the last digit.
fn check_stswm_table(comm: &Comm, shape: Shape, transport: TransportKind) {
    let flow = Flow::new(Case::Williamson5);
    let mut settings = Settings::default();
    (settings.process_grid, settings.transport) = (Some(shape), transport);
    let mut model = start(comm, flow, 42, &settings, Parameters::new(900.0));
    let (row, column) = (17, 91);
    let grid = model.transform().grid();
    let (lon, lat) = (grid.longitudes()[column], grid.latitudes()[row]);
    let cone = flow.initial(lon, lat).orography;
    assert_near(cone, 247.168464, 1e-6);
    for (step, energy, enstrophy, height) in [
        (1, 1.569075278e8, 7.204475098e-13, 5584.101706),
        (8, 1.569075293e8, 7.204476670e-13, 5606.652533),
        (24, 1.569075311e8, 7.204477303e-13, 5597.841409),
    ] {
        while model.steps() < step {
            model.step().unwrap();
        }
        let found = model.diagnostics().unwrap()[0];
        assert_near(found.mean_depth, 5619.934569, 1.5e-6);
        assert_near(found.energy, energy, 0.15);
        assert_near(found.enstrophy, enstrophy, 1.5e-22);
        if let Some(fields) = model.gather_level(0, 0).unwrap() {
            let depth = fields.height[[row, column]] - fields.orography[[row, column]];
            assert_near(depth + cone, height, 1.5e-6);
        }
    }
}

const GRIDS: [(usize, usize); 6] = [(1, 1), (2, 1), (1, 2), (2, 2), (3, 2), (1, 5)];

#[test]
fn case_5_reproduces_stswm_on_every_process_grid() {
    for shape in GRIDS.map(|(px, py)| Shape::new(px, py)) {
        let ranks = InProcess::new(shape.ranks());
        ranks.run(|comm| check_stswm_table(&comm, shape, TransportKind::Auto)).unwrap();
    }
}

#[cfg(feature = "mpi")]
#[test]
fn case_5_reproduces_stswm_on_every_mpi_transport() {
    use commlayer::testing;
    let ranks: &[usize] = if testing::oversubscribes_well() { &[1, 2, 4, 5, 6] } else { &[1, 2] };
    testing::on_mpi(ranks, std::time::Duration::from_secs(300), |comm| {
        let shapes = GRIDS.map(|(px, py)| Shape::new(px, py));
        for shape in shapes.into_iter().filter(|shape| shape.ranks() == comm.size()) {
            for &transport in TransportKind::ALL {
                check_stswm_table(&comm, shape, transport);
            }
        }
    })
    .unwrap();
}

#[test]
fn case_2_stays_steady_to_rounding_at_any_tilt() {
    for degrees in [45.0f64, 0.0, 90.0] {
        let mut flow = Flow::new(Case::Williamson2);
        flow.alpha = degrees.to_radians();
        assert_near(l2_error(flow, run(flow, 42, 5.0 * DAY, |_| ())), 0.0, 1e-12);
    }
}

#[test]
fn laeuter_converges_at_second_order() {
    let flow = Flow::new(Case::Laeuter);
    for (dt, error) in [(600.0, 1.58e-5), (300.0, 3.90e-6), (150.0, 9.72e-7)] {
        assert_near(l2_error(flow, run(flow, 42, DAY, bare(dt))), error, 0.01 * error);
    }
}

#[test]
fn the_forced_low_converges_to_its_exact_solution() {
    let flow = Flow::new(Case::Williamson4);
    // The low is small beside the mean height, so the error is judged against having no forcing.
    let unforced = l2_error(flow, run(flow, 42, DAY, |p| p.forces_travelling_low = false));
    let [coarse, fine] = [600.0, 300.0].map(|dt| l2_error(flow, run(flow, 63, DAY, bare(dt))));
    assert_near(coarse / fine, 4.0, 0.2);
    assert_near(fine, 0.0, 1e-3 * unforced);
    assert_near(l2_error(flow, run(flow, 42, 5.0 * DAY, |_| ())), 0.0, 3e-6);
}

#[test]
fn the_forced_low_has_the_same_bits_on_any_ranks() {
    let flow = Flow::new(Case::Williamson4);
    let checksum = |px, py| {
        let after_steps = |comm| {
            let transform = Transform::new(&comm, problem("T10L2"), &on_grid(px, py)).unwrap();
            let mut model = Model::new(transform, flow.parameters(10)).unwrap();
            model.set_every_level(|lon, lat| flow.initial(lon, lat)).unwrap();
            (0..3).for_each(|_| model.step().unwrap());
            model.checksum().unwrap()
        };
        InProcess::new(px * py).run(after_steps).unwrap()[0]
    };
    assert_eq!(checksum(1, 1), checksum(3, 2));
}

/// Each case's equations keep their form if the planet's constants change in these ways.
#[test]
fn a_flow_that_is_scaled_to_another_planet_gives_the_scaled_answer() {
    let Planet { radius, rotation, gravity } = Planet::EARTH;
    let small = Planet { radius: radius / 1000.0, rotation: 1000.0 * rotation, gravity };
    let heavy = Planet { gravity: 3.0 * gravity, ..Planet::EARTH };
    let wide = Planet { radius: 2.0 * radius, rotation, gravity: 4.0 * gravity };
    // The factors of the time, the heights and the winds.
    for (case, planet, [time, height, wind]) in [
        (Case::Williamson4, small, [1e-3, 1.0, 1.0]),
        (Case::Williamson5, small, [1e-3, 1.0, 1.0]),
        (Case::Galewsky, small, [1e-3, 1.0, 1.0]),
        (Case::Williamson3, heavy, [1.0, 1.0 / 3.0, 1.0]),
        (Case::Williamson4, heavy, [1.0, 1.0 / 3.0, 1.0]),
        (Case::Laeuter, heavy, [1.0, 1.0 / 3.0, 1.0]),
        (Case::Williamson1, wide, [1.0, 1.0, 2.0]),
        (Case::Williamson6, wide, [1.0, 1.0, 2.0]),
    ] {
        let mut flow = Flow::new(case);
        let earth = diagnostics(run(flow, 21, 12_000.0, |p| p.dt = 600.0));
        flow.planet = planet;
        let found = diagnostics(run(flow, 21, time * 12_000.0, |p| p.dt = time * 600.0));
        assert_near(found.height_max / earth.height_max, height, 1e-11);
        assert_near(found.speed_max / earth.speed_max, wind, 1e-11);
        assert_near(time * found.vorticity_max / earth.vorticity_max, 1.0, 1e-11);
        assert_near(found.energy / earth.energy, height * wind * wind, 1e-11);
    }
}

#[test]
fn exact_solutions_hold_on_mars_and_with_no_rotation() {
    let mars = Planet { radius: 3.3895e6, rotation: 7.088e-5, gravity: 3.71 };
    for planet in [mars, Planet { rotation: 0.0, ..mars }] {
        for (case, error) in
            [(Case::Williamson2, 1e-13), (Case::Williamson3, 1e-6), (Case::Laeuter, 1e-4)]
        {
            let mut flow = Flow::new(case);
            flow.planet = planet;
            assert_near(l2_error(flow, run(flow, 21, DAY, |_| ())), 0.0, error);
        }
    }
}

#[test]
fn galewsky_radiates_the_published_gravity_waves() {
    let found = diagnostics(run(Flow::new(Case::Galewsky), 85, 4.0 * 3600.0, bare(30.0)));
    assert_near(found.height_max, 10_182.5, 1.0);
    assert_near(found.height_min, 9052.0, 1.0);
    // The bump adds a third of a metre to the mean.
    assert_near(found.mean_depth, 10_000.333, 0.01);
}

#[test]
fn galewsky_rolls_up_into_the_published_vortices() {
    let viscous = |p: &mut Parameters| (p.dt, p.asselin, p.del2, p.del4) = (120.0, 0.001, 1e5, 0.0);
    let found = diagnostics(run(Flow::new(Case::Galewsky), 85, 6.0 * DAY, viscous));
    assert_near(found.vorticity_max, 9.30e-5, 9.3e-7);
    assert_near(found.vorticity_min, -7.35e-5, 7.35e-7);
}

#[test]
fn the_jets_are_balanced() {
    let flow = Flow::new(Case::Williamson3);
    assert_near(l2_error(flow, run(flow, 42, 5.0 * DAY, |_| ())), 0.0, 1e-8);
    let mut flow = Flow::new(Case::Galewsky);
    flow.perturbation = 0.0;
    assert_near(l2_error(flow, run(flow, 85, 3600.0, bare(300.0))), 0.0, 1e-6);
}

#[test]
fn the_bell_follows_its_exact_path() {
    // After 3 days at 90 degrees it stands on the North Pole. A misplaced bell has an error of 1.4.
    for (degrees, days) in [(90.0f64, 3.0), (45.0, 2.0), (0.0, 12.0)] {
        let mut flow = Flow::new(Case::Williamson1);
        flow.alpha = degrees.to_radians();
        assert_near(l2_error(flow, run(flow, 42, days * DAY, |_| ())), 0.0, 0.06);
    }
}

#[test]
fn the_rossby_haurwitz_height_is_the_balanced_one() {
    let flow = Flow::new(Case::Williamson6);
    let mut model = run(flow, 21, 0.0, |_| ());
    let depth = model.diagnostics().unwrap()[0].mean_depth;
    model.balance(depth).unwrap();
    let errors = model.height_errors(|_, lon, lat| flow.initial(lon, lat).height).unwrap();
    assert_near(errors.linf, 0.0, 1e-13);
}

fn check_defaults(truncations: &[usize], days: f64) {
    for &truncation in truncations {
        for &case in Case::ALL {
            let flow = Flow::new(case);
            let [first, last] =
                [0.0, days].map(|days| diagnostics(run(flow, truncation, days * DAY, |_| ())));
            println!("{case} T{truncation}: {} to {} m/s", first.speed_max, last.speed_max);
            assert_near(last.mean_depth, first.mean_depth, 1e-9);
            assert!(last.speed_max < 130.0 && last.height_max <= 1.3 * first.height_max);
        }
    }
}

#[test]
fn defaults_are_stable_at_low_truncations() {
    check_defaults(&[1, 2, 5, 10, 21], 15.0);
}

#[test]
#[ignore = "slow: every case for 15 days up to T106"]
fn defaults_are_stable_at_high_truncations() {
    check_defaults(&[31, 42, 43, 63, 85, 106], 15.0);
}

#[test]
fn defaults_follow_stswm() {
    let of = |case, truncation| Flow::new(case).parameters(truncation);
    let steps = [21, 42, 85, 170, 341].map(|truncation| of(Case::Williamson2, truncation).dt);
    assert_eq!(steps, [2400.0, 2400.0, 1200.0, 600.0, 300.0]);
    let (mountain, observed) =
        (of(Case::Williamson5, 42), observed_parameters(spectral::Planet::EARTH, 42, 60.0));
    assert_eq!((mountain.dt, mountain.del4), (1200.0, 0.5e16));
    assert_eq!((observed.dt, observed.asselin, observed.del4), (1200.0, 0.01, 0.5e16));
    assert_eq!(of(Case::Williamson5, 213).del4, 7.6e12);
    assert!(observed_parameters(spectral::Planet::EARTH, 42, 150.0).dt < 700.0);
}
