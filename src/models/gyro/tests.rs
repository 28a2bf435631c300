//! The published rates, what each term conserves, and the bits on every process grid.

use commlayer::{
    Comm, InProcess, Mapping, Options, ProcessGrid, Shape, Threads, TransposeAlgorithm,
};
use spectral::Complex;

use super::bracket::Bracket;
use super::grid::Grid;
use super::{Case, Gyro, Parameters, Size};
use crate::run::{self, Run, Simulation};

fn turbulence(size: [usize; 5]) -> Parameters {
    Parameters::new(Case::Turbulence, Size::new(size))
}

fn on(
    comm: &Comm,
    shape: Shape,
    parameters: &Parameters,
    method: (TransposeAlgorithm, Options),
) -> Gyro {
    let ranks = ProcessGrid::new(comm, shape, Mapping::Row).unwrap();
    Gyro::new(&ranks, parameters, method.0, method.1).unwrap()
}

fn alone(parameters: &Parameters) -> Gyro {
    on(&Comm::solo(), Shape::new(1, 1), parameters, Default::default())
}

fn run_to(model: &mut Gyro, time: f64) {
    while model.time() < time {
        model.step().unwrap();
    }
}

/// Gives every evolved value a size near 1, so that all terms matter.
fn stir(model: &mut Gyro) {
    let (grid, blocks, zero) =
        (model.grid.clone(), model.blocks.clone(), model.grid.size.radial / 2);
    let lines = grid.size.block() / grid.size.radial;
    for (line, g) in model.g.chunks_exact_mut(grid.size.radial).enumerate() {
        let ((mode, speed), within) = (blocks.get(line / lines), line % lines);
        let mut dice = fastrand::Rng::with_seed(((mode * 1000 + speed) * lines + within) as u64);
        g[grid.active.clone()].fill_with(|| dice.f64() - 0.5);
        if mode == 0 {
            let sign = if within / grid.size.orbit % 2 == 0 { 1.0 } else { -1.0 };
            g[zero] = 0.0;
            (1..g.len() - zero).for_each(|step| g[zero - step] = sign * g[zero + step]);
        }
    }
    model.solve_field().unwrap();
}

fn assert_mode(parameters: Parameters, expected: [f64; 2]) {
    let mut model = alone(&parameters);
    run_to(&mut model, parameters.duration().unwrap());
    let mode = model.eigenmode().unwrap().unwrap();
    println!("ky {}, dt {}: {mode:?}", parameters.ky, model.dt());
    for (found, expected) in [mode.growth_rate, mode.frequency].into_iter().zip(expected) {
        assert!((found / expected - 1.0).abs() < 0.03, "{mode:?}");
    }
}

fn linear(ky: f64) -> Parameters {
    Parameters { ky, ..Parameters::new(Case::Linear, Case::Linear.size()) }
}

#[test]
#[ignore = "slow"]
fn the_cyclone_modes_have_their_growth_rates_and_frequencies() {
    assert_mode(linear(0.2), [0.210, 0.489]);
    assert_mode(linear(0.3), [0.262, 0.772]);
    assert_mode(linear(0.4), [0.241, 1.027]);
}

#[test]
fn a_coarse_grid_has_its_own_rates_even_at_the_longest_step() {
    let mut parameters = Parameters { size: Size::new([1, 3, 8, 8, 20]), ..linear(0.3) };
    parameters.dt = Some(parameters.longest_step());
    assert_mode(parameters, [0.240, 0.721]);
}

#[test]
fn a_zonal_flow_leaves_its_residual() {
    let mut model = alone(&Parameters::new(Case::Zonal, Case::Zonal.size()));
    run_to(&mut model, 59.0);
    assert_eq!(model.residual(), None);
    run_to(&mut model, 60.0);
    let residual = model.residual().unwrap();
    println!("dt {}: {residual}", model.dt());
    assert!((residual / 0.096 - 1.0).abs() < 0.1, "{residual}");
}

#[test]
fn the_bracket_is_the_convolution_of_the_gradients() {
    for [modes, radial] in [[2, 3], [3, 8], [11, 21]] {
        let (grid, plane) = (Grid::new(&turbulence([modes, radial, 2, 2, 4])), modes * radial);
        let (mut dice, zero) = (fastrand::Rng::with_seed(3), radial as isize / 2);
        let [phi, g] = [(); 2].map(|()| {
            let mut values = vec![0.0; 2 * plane];
            for (line, values) in values.chunks_exact_mut(radial).enumerate() {
                values[grid.active.clone()].fill_with(|| dice.f64() - 0.5);
                if line % modes == 0 {
                    let (zero, sign) = (radial / 2, if line == 0 { 1.0 } else { -1.0 });
                    values[zero] = 0.0;
                    (1..radial - zero)
                        .for_each(|step| values[zero - step] = sign * values[zero + step]);
                }
            }
            values
        });
        let reach = [modes as isize - 1, radial as isize - 1 - zero];
        let value = |values: &[f64], [y, x]: [isize; 2]| {
            let (sign, is_kept) =
                (if y < 0 { -1 } else { 1 }, y.abs() <= reach[0] && x.abs() <= reach[1]);
            let at = || (sign * y * radial as isize + zero + sign * x) as usize;
            if is_kept {
                Complex::new(values[at()], sign as f64 * values[plane + at()])
            } else {
                Complex::ZERO
            }
        };
        let all =
            || (-reach[0]..=reach[0]).flat_map(|y| (-reach[1]..=reach[1]).map(move |x| [y, x]));

        let (bracket, mut found) = (Bracket::new(&grid), g.clone());
        bracket.apply(&mut bracket.scratch().unwrap(), &phi, &vec![0.5; plane], &mut found);
        let steps = grid.ky[1] * (grid.kx[1] - grid.kx[0]);
        for k in all() {
            let term = |p: [isize; 2]| {
                let q = [k[0] - p[0], k[1] - p[1]];
                0.5 * value(&phi, p) * value(&g, q) * steps * (p[0] * q[1] - p[1] * q[0]) as f64
            };
            let miss = (value(&found, k) - all().map(term).sum::<Complex>()).norm();
            assert!(miss < 1e-14 * plane as f64, "{modes}x{radial} at {k:?}: {miss:e}");
        }
    }
}

#[test]
fn the_nonlinear_term_keeps_the_free_energy() {
    let mut model = alone(&turbulence([5, 14, 5, 3, 6]));
    stir(&mut model);
    let (g, mut term) = (model.g.to_vec(), model.g.to_vec());
    let remote = model.remote.as_mut().unwrap();
    remote.nonlinear_term(&model.grid, &g, &model.field.potential, &mut term).unwrap();
    // The free energy is quadratic, so it is the same on both sides of g only if its rate is zero.
    let [before, behind, ahead] = [0.0, -1.0, 1.0].map(|time| {
        (model.g.iter_mut().zip(&g).zip(&term)).for_each(|((new, g), term)| *new = g + time * term);
        model.solve_field().unwrap();
        model.transport().unwrap().free_energy
    });
    assert!(ahead > 1.01 * before, "the term is too weak to test: {before}, {ahead}");
    assert!((ahead - behind).abs() < 1e-14 * ahead, "{behind}, {ahead}");
}

#[test]
fn collisions_keep_the_density_and_damp_the_flow_at_their_rate() {
    let mut model = alone(&Parameters { collisions: 2.0, ..turbulence([3, 9, 7, 3, 6]) });
    stir(&mut model);
    let (grid, potential) = (model.grid.clone(), model.field.potential.clone());
    // The means of h and of xi h, with the potential from before.
    let moments = |model: &Gyro| {
        let row = grid.size.row();
        let mut moments = vec![[0.0; 2]; model.blocks.len() * 2 * row];
        for (line, g) in model.g.chunks_exact(row).enumerate() {
            let (block, pitch, part) =
                (line / 2 / grid.size.pitch, line / 2 % grid.size.pitch, line % 2);
            let phi = &potential[(2 * model.blocks.get(block).0 + part) * row..];
            for (at, moment) in moments[(2 * block + part) * row..][..row].iter_mut().enumerate() {
                let h = g[at] + model.bessel.row(&grid, block, pitch)[at] * phi[at];
                moment[0] += grid.pitch_weights[pitch] * h;
                moment[1] += grid.pitch_weights[pitch] * h * grid.pitches[pitch];
            }
        }
        moments
    };
    let before = moments(&model);
    model.collide().unwrap();
    let decay = (-2.0 * 2.0 * model.dt()).exp();
    for ([density, flow], after) in before.into_iter().zip(moments(&model)) {
        assert!((after[0] - density).abs() < 1e-14 && (after[1] - decay * flow).abs() < 1e-14);
    }
}

#[test]
fn a_small_run_saturates_with_a_positive_heat_flux() {
    let strong = Parameters { ky: 0.2, temperature_gradient: 10.0, ..turbulence([3, 11, 4, 6, 8]) };
    let mut model = alone(&strong);
    let first = model.transport().unwrap().free_energy;
    // The means of the heat flux and of the free energy over 20 units of time.
    let mut means_from = |start: u32| {
        let mut means = [0.0; 2];
        for time in start..start + 20 {
            run_to(&mut model, time.into());
            let now = model.transport().unwrap();
            means = [means[0] + now.heat_flux / 20.0, means[1] + now.free_energy / 20.0];
        }
        means
    };
    let (early, late) = (means_from(40), means_from(60));
    assert!(early[0] > 1.0 && late[0] > 1.0 && early[1] > 1e4 * first, "{early:?}, {late:?}");
    // In the linear phase, the free energy gains a factor of 1e4 in that time.
    assert!((0.1..10.0).contains(&(late[1] / early[1])), "{early:?}, {late:?}");
    model.check().unwrap();
}

#[test]
fn the_bits_do_not_depend_on_the_ranks_the_threads_or_the_method() {
    let parameters = turbulence([5, 11, 3, 3, 5]);
    let run = |mut model: Gyro| {
        stir(&mut model);
        (0..3).for_each(|_| model.step().unwrap());
        assert_eq!(model.redistributions(), 6);
        (model.checksum().unwrap(), model.transport().unwrap())
    };
    let expected = run(alone(&parameters));
    let transports = ["shared", "p2p:sendrecv", "rma:fence", "persistent", "rma:pscw", "p2p:isend"];
    let grids = [(1, 1, 3), (2, 1, 1), (1, 2, 2), (2, 3, 1), (5, 1, 1), (4, 3, 1)];
    let methods = TransposeAlgorithm::ALL.iter().cycle().zip(transports);
    for ((px, py, threads), (&algorithm, transport)) in grids.into_iter().zip(methods) {
        let found = InProcess::new(px * py).strict(1).run(|comm| {
            let comm = comm.with_threads(Threads::new(threads).unwrap()).unwrap();
            let method = (algorithm, Options::new(transport.parse().unwrap()));
            run(on(&comm, Shape::new(px, py), &parameters, method))
        });
        assert_eq!(found.unwrap(), vec![expected; px * py], "{px}x{py}");
    }
}

#[test]
fn a_restart_on_other_ranks_continues_with_the_same_bits() {
    let zonal = Parameters::new(Case::Zonal, Size::new([1, 1, 4, 2, 4]));
    let cases = [
        (turbulence([4, 8, 4, 2, 6]), 9, Shape::new(2, 1)),
        (zonal, (60.0 / zonal.time_step().unwrap()) as u64 + 1, Shape::new(1, 2)),
    ];
    for (parameters, steps, shape) in cases {
        let folder = tempfile::tempdir().unwrap();
        let file = Some(folder.path().join("gyro.ckpt"));
        let run = |model: Gyro, options| {
            let mut run = Run::start(model, options, |_| ()).unwrap();
            run.to_end().unwrap();
            (run.model_mut().checksum().unwrap(), run.model().residual())
        };
        let expected = run(alone(&parameters), run::Options { steps, ..Default::default() });
        assert_eq!(expected.1.is_some(), parameters.case == Case::Zonal);
        let first =
            run::Options { steps: steps * 2 / 3, checkpoint: file.clone(), ..Default::default() };
        assert_ne!(run(alone(&parameters), first).0, expected.0);
        let found = InProcess::new(2).run(|comm| {
            let second = run::Options { steps, restart: file.clone(), ..Default::default() };
            run(on(&comm, shape, &parameters, Default::default()), second)
        });
        assert_eq!(found.unwrap(), [expected; 2]);
    }
}

#[test]
fn messages_and_titles_give_the_time_in_the_unit_of_the_model() {
    let parameters = Parameters { dt: Some(0.005), ..turbulence([4, 8, 4, 2, 6]) };
    let folder = tempfile::tempdir().unwrap();
    let [file, plot] = ["gyro.ckpt", "flux.svg"].map(|name| Some(folder.path().join(name)));
    let until = |steps| run::Options { steps, ..Default::default() };
    let (sender, said) = std::sync::mpsc::channel();
    let run = |options| {
        let sender = sender.clone();
        let say = move |line: &str| sender.send(line.to_owned()).unwrap();
        Run::start(alone(&parameters), options, say)?.to_end().map(drop)
    };
    run(run::Options { checkpoint: file.clone(), ..until(3) }).unwrap();
    run(run::Options { restart: file.clone(), plot: plot.clone(), ..until(4) }).unwrap();
    let said = String::from_iter(said.try_iter());
    assert!(said.contains("from step 3 (time 0.015 R/v_t) to step 4"), "{said}");
    assert!(std::fs::read_to_string(plot.unwrap()).unwrap().contains(", time 0.02 R/v_t: "));
    let refusal = run(run::Options { restart: file, ..until(2) }).unwrap_err().to_string();
    assert!(refusal.contains("at step 3 (time 0.015 R/v_t), past the end"), "{refusal}");
}

#[test]
fn bad_settings_get_one_clear_message() {
    let usual = turbulence([4, 16, 8, 4, 12]);
    let says = |result: crate::Result<()>, text: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(text), "{message}");
    };
    for (parameters, text) in [
        (Parameters { dt: Some(0.5), ..usual }, "dt: a step of 0.5 is not stable"),
        (Parameters { epsilon: 1.0, ..usual }, "epsilon: 1 is not from 0 to 0.9"),
        (Parameters { shear: f64::NAN, ..usual }, "shear: NaN"),
        (Parameters { collisions: 0.1, ..linear(0.3) }, "collisions: the case linear has none"),
        (Parameters { size: usual.size, ..linear(0.3) }, "does not suit the case linear"),
        (turbulence([4, 16, 8, 4, 2]), "ORBIT must be from 4"),
    ] {
        says(parameters.time_step().map(drop), text);
    }
    says(usual.check_grid(Shape::new(1, 7)), "cannot be cut for 7 ranks");
    says(usual.check_grid(Shape::new(1, 7)), "use 6,");
    says(usual.check_grid(Shape::new(8, 1)), "leave process-grid out");

    // A flow that is too fast for the step shows only as the run goes.
    let mut model = alone(&usual);
    stir(&mut model);
    model.g.iter_mut().for_each(|value| *value *= 1e4);
    model.solve_field().unwrap();
    (0..30).for_each(|_| model.step().unwrap());
    says(model.check(), "use a smaller dt");
}
