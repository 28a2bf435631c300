//! A model whose levels depend on each other, on the fused pass by column:
//!
//!     cargo run --release --example columns [CHECKPOINT]
//!
//! A solid rotation carries a tracer eastwards. In each column, the levels are mixed towards their
//! mean, and what mixing brings to the lowest level is also recorded in a surface field. Both have a
//! closed form, against which the program checks itself. With CHECKPOINT, it stops halfway and starts
//! again from that file.

use std::path::PathBuf;

use halospec::Result;
use halospec::commlayer::{Comm, InProcess};
use halospec::io::{Description, Field};
use halospec::run::{Options, Record, Run, Simulation, State};
use halospec::spectral::pass::{
    Coefficients, Grid, Input, Kernel, POINTS, Pass, Wave, divergence, fields, pointwise, value,
};
use halospec::spectral::{Complex, Problem, Settings, Transform};

const LEVELS: usize = 4;
const DT: f64 = 600.0;
const STEPS: u64 = 40;
/// The angular speed of the wind and the rate of the mixing, in 1/s.
const SPIN: f64 = 1e-5;
const MIXING: f64 = 2e-5;

fields! { struct Prognostic { tracer, vorticity, divergence } }
fields! { struct OnGrid { u, v, tracer } }
fields! { struct Products { flux_east, flux_north, mixing } }
fields! { struct Surface { gain } }

/// One forward step.
struct Step;

impl Kernel for Step {
    #[inline(always)]
    fn on_grid(&self, mut grid: Grid<'_>) {
        let mut mean = [0.0; POINTS];
        for k in grid.levels.clone() {
            let (OnGrid { tracer, .. }, before) = (OnGrid::of(grid.input.level(k)), mean);
            pointwise([&mut mean], |i| [before[i] + tracer[i] / LEVELS as f64]);
        }
        for k in grid.levels {
            let OnGrid { u, v, tracer } = OnGrid::of(grid.input.level(k));
            grid.output.fill(k, |i| {
                let (flux_east, flux_north) = (tracer[i] * u[i], tracer[i] * v[i]);
                Products { flux_east, flux_north, mixing: MIXING * (mean[i] - tracer[i]) }.array()
            });
        }
        let lowest = grid.input.get(OnGrid::INDEX.tracer, LEVELS - 1);
        pointwise(grid.output.surface_mut(), |i| {
            Surface { gain: MIXING * (mean[i] - lowest[i]) }.array()
        });
    }

    #[inline(always)]
    fn update(&self, mut wave: Wave<'_>) {
        for k in wave.levels.clone() {
            wave.map(k, [], |[tracer], [rate], []| [tracer + DT * rate]);
        }
        let (total, rate) =
            (Surface::of(wave.state.surface_mut()), Surface::of(wave.tendencies.surface()));
        total.gain.iter_mut().zip(rate.gain).for_each(|(total, rate)| *total += DT * rate);
    }
}

struct Columns {
    transform: Transform,
    state: Coefficients,
    pass: Pass,
    steps: u64,
}

impl Columns {
    fn new(comm: &Comm) -> Result<Self> {
        let mut transform = Transform::new(comm, Problem::new(21, LEVELS)?, &Settings::default())?;
        let Prognostic { tracer, vorticity, divergence: d } = Prognostic::INDEX;
        let mut state = Coefficients::zeros(&transform, Prognostic::COUNT, Surface::COUNT)?;
        // Level k starts with k times one harmonic.
        let wave =
            transform.spectral_from_fn(|k, m, n| (k as f64 * f64::from((m, n) == (1, 1))).into());
        let spin = 2.0 * SPIN / 3f64.sqrt();
        let rotation =
            transform.spectral_from_fn(|_, m, n| (spin * f64::from((m, n) == (0, 1))).into());
        state.set(tracer, wave.view())?;
        state.set(vorticity, rotation.view())?;

        let inputs = [Input::Wind(vorticity, d), Input::Value(tracer)];
        let rates = [value(Products::INDEX.mixing) - divergence(Products::INDEX.flux_east)];
        let pass =
            Pass::by_column(&mut transform, &inputs, &rates, &[], &[value(Surface::INDEX.gain)])?;
        Ok(Self { transform, state, pass, steps: 0 })
    }

    /// The largest error of the harmonic on the lowest level and in the surface field.
    fn error(&self) -> Result<f64> {
        let turn = Complex::new(1.0, -SPIN * DT);
        let (decay, middle) = (turn - MIXING * DT, (LEVELS - 1) as f64 / 2.0);
        let (turned, decayed) = (turn.powu(self.steps as u32), decay.powu(self.steps as u32));
        let gain = -MIXING * DT * middle * (1.0 - decayed) / (1.0 - decay);
        let lowest = self.state.level(Prognostic::INDEX.tracer, LEVELS - 1).unwrap_or_default();
        let found = lowest.into_iter().zip(self.state.surface(Surface::INDEX.gain));
        let errors = self.transform.layout().modes().zip(found).map(|(mode, (tracer, total))| {
            let size = f64::from(mode == (1, 1));
            (tracer - size * middle * (turned + decayed)).norm().max((total - size * gain).norm())
        });
        Ok(self.comm().reduce(errors.fold(0.0, f64::max), f64::max)?)
    }
}

impl Simulation for Columns {
    fn comm(&self) -> &Comm {
        self.transform.comm()
    }

    fn describe(&self) -> Description {
        let fields = vec![Field::new("tracer", "tracer", "1")];
        Description { fields, ..Description::gaussian("columns", &self.transform, DT) }
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    fn step(&mut self) -> Result<()> {
        self.pass.run(&mut self.transform, &mut self.state, &Step)?;
        self.steps += 1;
        Ok(())
    }

    fn record(&mut self, record: &mut Record) -> Result<()> {
        let (coefficients, mut tracer) =
            (self.state.get(Prognostic::INDEX.tracer), self.transform.grid_zeros());
        self.transform.synthesis(coefficients.view(), tracer.view_mut())?;
        record.put("tracer", &self.transform, &tracer)
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        state.steps(&mut self.steps);
        state.fields(&self.transform, &mut self.state)
    }
}

fn main() -> Result<()> {
    let checkpoint = std::env::args_os().nth(1).map(PathBuf::from);
    // Two ranks as threads. With a communicator from `Universe::world`, the same model runs under MPI.
    let errors = InProcess::new(2).try_run(|comm| -> Result<f64> {
        let run = |options: Options| -> Result<f64> {
            let mut run = Run::start(Columns::new(&comm)?, options, |line| eprintln!("{line}"))?;
            run.to_end()?;
            run.model().error()
        };
        if checkpoint.is_some() {
            run(Options {
                steps: STEPS / 2,
                checkpoint: checkpoint.clone(),
                ..Options::default()
            })?;
        }
        run(Options { steps: STEPS, restart: checkpoint.clone(), ..Options::default() })
    })?;
    println!("after {STEPS} steps the largest error is {:.1e}", errors[0]);
    assert!(errors[0] < 1e-12, "the tracer has left its exact path");
    Ok(())
}
