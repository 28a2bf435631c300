//! The model's state, its damping, its alarms and its accounts. `cases` checks its dynamics.

use commlayer::{Comm, InProcess, ProfileMode, Threads};
use spectral::{
    Complex, EARTH_RADIUS, Error, FftAlgorithm, GRAVITY, LegendreAlgorithm, LevelState, Model,
    Parameters, Point, Settings, Transform,
};

use crate::common::{assert_close, on_grid, problem, start, weather};

fn model(comm: &Comm, text: &str, settings: &Settings, parameters: Parameters) -> Model {
    Model::new(Transform::new(comm, problem(text), settings).unwrap(), parameters).unwrap()
}

fn advance(model: &mut Model, steps: usize) -> u64 {
    (0..steps).for_each(|_| model.step().unwrap());
    model.checksum().unwrap()
}

#[test]
fn an_exported_state_continues_with_the_same_bits_on_another_process_grid() {
    let mut serial = start(&Comm::solo(), problem("T15L3"), &Settings::default());
    let half_way = advance(&mut serial, 3);
    let export = |model: &mut Model, root| {
        (0..3).filter_map(|level| model.export_level(root, level).unwrap()).collect()
    };
    let saved: Vec<LevelState> = export(&mut serial, 0);
    let (end, parameters) = (advance(&mut serial, 2), *serial.parameters());
    assert_ne!(half_way, end);
    for (fft, legendre) in [
        (FftAlgorithm::Srtrans, LegendreAlgorithm::Srtrans),
        (FftAlgorithm::Dfft, LegendreAlgorithm::Halfsum),
    ] {
        let run = |comm: Comm| {
            let mut settings = on_grid(2, 2);
            (settings.fft, settings.legendre) = (fft, legendre);
            let mut model = model(&comm, "T15L3", &settings, parameters);
            for (level, state) in saved.iter().enumerate() {
                model.import_level(1, level, (comm.rank() == 1).then_some(state)).unwrap();
            }
            model.set_steps(3);
            assert_eq!(model.checksum().unwrap(), half_way);
            assert_eq!(export(&mut model, 3) == saved, comm.rank() == 3);
            assert!(advance(&mut model, 2) == end || fft == FftAlgorithm::Dfft);
            assert!(model.export_level(0, 3).unwrap_err().to_string().contains("no level 3"));
            assert!(model.import_level(0, 0, None).is_err());
        };
        InProcess::new(4).run(run).unwrap();
    }
}

#[test]
fn the_checksum_sees_one_bit_and_the_order_of_the_levels() {
    let mut model = start(&Comm::solo(), problem("T5L2"), &Settings::default());
    let before = model.checksum().unwrap();
    let [mut first, second] = [0, 1].map(|level| model.export_level(0, level).unwrap().unwrap());
    let mut with = |states: [&LevelState; 2]| {
        (0..2).for_each(|level| model.import_level(0, level, Some(states[level])).unwrap());
        model.checksum().unwrap()
    };
    assert_eq!(with([&first, &second]), before);
    assert_ne!(with([&second, &first]), before);
    let last = first.previous.divergence.last_mut().unwrap();
    last.im = last.im.next_up();
    assert_ne!(with([&first, &second]), before);
}

#[test]
fn one_state_for_every_level_is_the_same_as_setting_each() {
    for (text, px) in [("T10L5", 1), ("T10L5", 3), ("T10L2", 3)] {
        let run = |comm: Comm| {
            let mut model = model(&comm, text, &on_grid(px, 1), Parameters::new(600.0));
            model.set_from_fn(|_, lon, lat| weather(1, lon, lat)).unwrap();
            let each = advance(&mut model, 2);
            model.set_every_level(|lon, lat| weather(1, lon, lat)).unwrap();
            assert_eq!(advance(&mut model, 2), each);
        };
        InProcess::new(px).run(run).unwrap();
    }
}

/// Weak waves in a very short step hardly move, so strong diffusion acts alone.
#[test]
fn diffusion_damps_each_degree_by_its_formula() {
    let mut parameters = Parameters::new(1e-6);
    (parameters.del2, parameters.del4) = (1e18, 1e29);
    let mut model = model(&Comm::solo(), "T8", &Settings::default(), parameters);
    let problem = model.transform().problem();
    let flat = |value: f64| vec![Complex::from(value); problem.coefficients()];
    let before =
        LevelState::with_gravity(spectral::GRAVITY, flat(1e-6), flat(2e-6), flat(5.0), flat(2.0))
            .unwrap();
    assert!(LevelState::with_gravity(1.0, vec![], vec![], flat(5.0), vec![]).is_err());
    model.import_level(0, 0, Some(&before)).unwrap();
    model.step().unwrap();
    let after = model.export_level(0, 0).unwrap().unwrap().current;
    for (m, n) in [(0, 1), (1, 1), (2, 5), (8, 8)] {
        let (k, unit) = (problem.index(m, n), EARTH_RADIUS.powi(-2));
        let l = (n * (n + 1)) as f64 * unit;
        let wind = 1.0 + 1e-6 * (1e29 * (l * l - 4.0 * unit * unit) + 1e18 * (l - 2.0 * unit));
        let height = 1.0 + 1e-6 * (1e29 * l * l + 1e18 * l);
        assert_close(
            [&after.vorticity[k].re, &after.divergence[k].re],
            &[1e-6 / wind, 2e-6 / wind],
            1e-7,
            "wind",
        );
        assert_close(
            [&(after.geopotential[k].re / GRAVITY + 2.0)],
            &[5.0 / height],
            1e-7,
            "height",
        );
    }
}

#[test]
fn the_filter_moves_the_middle_time_towards_its_neighbours() {
    let mut model = start(&Comm::solo(), problem("T8"), &Settings::default());
    model.step().unwrap();
    let before = model.export_level(0, 0).unwrap().unwrap();
    model.step().unwrap();
    let after = model.export_level(0, 0).unwrap().unwrap();
    for k in [2, 12, 30] {
        let [old, middle, new, filtered] =
            [&before.previous, &before.current, &after.current, &after.previous]
                .map(|time| time.divergence[k].re);
        assert_close([&(filtered - middle)], &[0.02 * (old - 2.0 * middle + new)], 1e-9, "filter");
    }
}

#[test]
fn a_blow_up_is_reported_at_the_same_step_on_all_ranks() {
    let run = |comm: Comm| {
        let mut model = model(&comm, "T21L2", &Settings::default(), Parameters::new(20_000.0));
        model.set_from_fn(weather).unwrap();
        advance(&mut model, 100);
        let Err(Error::BlewUp { step }) = model.check() else { panic!("no blow-up") };
        model.set_from_fn(weather).unwrap();
        advance(&mut model, step as usize - 1);
        model.check().unwrap();
        model.set_every_level(|_, _| Point::new(f64::NAN, 0.0, 0.0, 0.0)).unwrap();
        model.step().unwrap();
        assert_eq!(model.check(), Err(Error::BlewUp { step: 1 }));
        step
    };
    let serial = run(Comm::solo());
    assert!(serial > 1);
    assert_eq!(InProcess::new(3).run(run).unwrap(), [serial; 3]);
}

#[test]
fn bad_parameters_are_refused_by_name() {
    for (name, spoil) in [
        ("dt", (|p| p.dt = 0.0) as fn(&mut Parameters)),
        ("dt", |p| p.dt = f64::INFINITY),
        ("asselin", |p| p.asselin = 0.6),
        ("del2", |p| p.del2 = -1.0),
        ("del4", |p| p.del4 = f64::NAN),
    ] {
        let mut parameters = Parameters::new(600.0);
        spoil(&mut parameters);
        assert!(parameters.check().unwrap_err().to_string().starts_with(name));
    }
}

#[test]
fn every_phase_is_timed() {
    for (ranks, threads) in [(1, 1), (1, 2), (2, 1)] {
        let run = |comm: Comm| {
            let comm = comm.with_threads(Threads::new(threads).unwrap()).unwrap();
            let mut model = start(&comm, problem("T21L4"), &Settings::default());
            comm.profiler().set_mode(ProfileMode::Totals);
            model.step().unwrap();
            let profile = comm.profiler().take();
            for phase in
                &["legendre", "fft", "grid", "pack", "wait"][..if ranks == 1 { 3 } else { 5 }]
            {
                assert!(profile.seconds(phase) > 0.0, "{phase} in {profile:?}");
            }
        };
        InProcess::new(ranks).run(run).unwrap();
    }
}

/// Rank 0 runs the same job alone after the four have run it together.
#[cfg(all(feature = "mpi", target_os = "linux"))]
#[test]
fn four_ranks_each_need_under_two_fifths_of_one_ranks_memory() {
    use commlayer::testing;
    let status = |key: &str| {
        let text = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().unwrap()
    };
    let peak = |comm: &Comm| {
        let (comm, mut settings) =
            (comm.with_threads(Threads::serial()).unwrap(), Settings::default());
        settings.batch = Some(Model::resolve(problem("T341L16"), &settings, 1).unwrap().batch);
        let idle = status("VmRSS:");
        let mut model = model(&comm, "T341L16", &settings, Parameters::new(100.0));
        model.set_every_level(|lon, lat| weather(0, lon, lat)).unwrap();
        model.step().unwrap();
        model.diagnostics().unwrap();
        let estimate = Model::resolve(problem("T341L16"), &settings, comm.size()).unwrap().bytes;
        let (used, estimate) = (status("VmHWM:") - idle, estimate as f64);
        println!("{} ranks: {:.0} MB, estimated {:.0}", comm.size(), used / 1e6, estimate / 1e6);
        // The estimate allows for the transport with most buffers, and for gathering a level.
        assert!(used < estimate && estimate < 3.0 * used, "{used} for an estimate of {estimate}");
        used
    };
    let ranks: &[usize] = if testing::oversubscribes_well() { &[4] } else { &[2] };
    let check = |comm: Comm| {
        let shared = comm.reduce(peak(&comm), f64::max).unwrap();
        comm.collect().unwrap();
        if comm.rank() == 0 {
            let alone = peak(&Comm::solo());
            assert!(
                alone < f64::from(1 << 30) && shared < 1.6 / comm.size() as f64 * alone,
                "{shared} of {alone}"
            );
        }
    };
    testing::on_mpi(ranks, std::time::Duration::from_secs(200), check).unwrap();
}
