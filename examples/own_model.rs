//! A shallow-water model of your own on the fused pass, timed in turns with the built-in one.
//!
//!     cargo run --release --example own_model -- T85L16
//!
//! Its last line is JSON, with the median seconds of a step of each model and the largest relative
//! difference between their heights.

use std::error::Error;
use std::time::Instant;

use halospec::commlayer::{Comm, Threads};
use halospec::spectral::cases::{Case, Flow};
use halospec::spectral::ndarray::Array3;
use halospec::spectral::pass::{
    ByDegree, Coefficients, Grid, Input, Kernel, Pass, Wave, curl, divergence, laplacian,
};
use halospec::spectral::{self, EARTH_ROTATION, GRAVITY, Model, Parameters, Settings, Transform};

const STEPS: usize = 41;

// The state: vorticity, divergence and g x depth, the same one step ago, and g x orography.
const Z: usize = 0;
const D: usize = 1;
const P: usize = 2;
const OLD: usize = 3;
const GROUND: usize = 6;

// The products on the grid: two vectors and a scalar.
const VORTICITY_FLUX: usize = 0;
const MASS_FLUX: usize = 2;
const ENERGY: usize = 4;

/// One semi-implicit step of `t` seconds from the old time.
struct Step<'a> {
    t: f64,
    /// The weights of the old, the middle and the new time in the next old time.
    filter: [f64; 3],
    /// The mean of P, which the gravity waves are taken about.
    mean: f64,
    /// n (n + 1) / a^2
    eigenvalues: &'a ByDegree,
}

impl Kernel for Step<'_> {
    #[inline(always)]
    fn on_grid(&self, mut grid: Grid<'_>) {
        let sines = grid.at.sines();
        for k in grid.levels {
            let [u, v, z, p] = grid.input.level(k);
            grid.output.fill(k, |i| {
                let (eta, excess) = (z[i] + 2.0 * EARTH_ROTATION * sines[i], p[i] - self.mean);
                let energy = 0.5 * (u[i] * u[i] + v[i] * v[i]);
                [eta * u[i], eta * v[i], excess * u[i], excess * v[i], energy]
            });
        }
    }

    #[inline(always)]
    fn update(&self, mut wave: Wave<'_>) {
        let (t, [a, b, c]) = (self.t, self.filter);
        let coupling = t / 2.0 * self.mean;
        for k in wave.levels.clone() {
            wave.map(
                k,
                [self.eigenvalues],
                #[inline(always)]
                |[z, d, p, z_old, d_old, p_old, ground], [z_rate, d_rate, p_rate], [l]| {
                    let z_new = z_old + t * z_rate;
                    let explicit = p_old + t * p_rate - coupling * d_old;
                    let d_new = (d_old + t * (d_rate + l * (ground + 0.5 * (p_old + explicit))))
                        / (1.0 + t / 2.0 * coupling * l);
                    let p_new = explicit - coupling * d_new;
                    let z = a * z_old + b * z + c * z_new;
                    let d = a * d_old + b * d + c * d_new;
                    let p = a * p_old + b * p + c * p_new;
                    [z_new, d_new, p_new, z, d, p]
                },
            );
        }
    }
}

struct OwnModel {
    transform: Transform,
    state: Coefficients,
    pass: Pass,
    parameters: Parameters,
    mean: f64,
    eigenvalues: ByDegree,
    steps: usize,
}

impl OwnModel {
    fn new(
        mut transform: Transform,
        flow: &Flow,
        parameters: Parameters,
    ) -> spectral::Result<Self> {
        let t = &mut transform;
        let u = t.grid_from_fn(|_, lon, lat| flow.initial(lon, lat).u);
        let v = t.grid_from_fn(|_, lon, lat| flow.initial(lon, lat).v);
        let height = t.grid_from_fn(|_, lon, lat| flow.initial(lon, lat).height);
        let orography = t.grid_from_fn(|_, lon, lat| flow.initial(lon, lat).orography);
        let [mut z, mut d, mut p, mut ground] = [(); 4].map(|()| t.spectral_zeros());
        t.vector_analysis(u.view(), v.view(), z.view_mut(), d.view_mut())?;
        t.analysis((GRAVITY * (height - &orography)).view(), p.view_mut())?;
        t.analysis((GRAVITY * orography).view(), ground.view_mut())?;
        let mean = t.power_spectrum(p.view())?[[0, 0]].sqrt();

        let mut state = Coefficients::zeros(t, 7, 0)?;
        for (field, values) in [(Z, z), (D, d), (P, p)] {
            state.set(field, values.view())?;
            state.copy(field, OLD + field);
        }
        state.set(GROUND, ground.view())?;
        let inputs = [Input::Wind(Z, D), Input::Value(Z), Input::Value(P)];
        let tendencies = [
            -divergence(VORTICITY_FLUX),
            curl(VORTICITY_FLUX) - laplacian(ENERGY),
            -divergence(MASS_FLUX),
        ];
        let (pass, eigenvalues) =
            (Pass::by_level(t, &inputs, &tendencies)?, ByDegree::new(t, |_, l| l));
        Ok(Self { transform, state, pass, parameters, mean, eigenvalues, steps: 0 })
    }

    /// A leapfrog step. The first is a half step and then a whole one, both from the initial state.
    fn step(&mut self) -> spectral::Result<()> {
        let Parameters { dt, asselin, .. } = self.parameters;
        let start = [(dt / 2.0, [1.0, 0.0, 0.0]), (dt, [1.0, 0.0, 0.0])];
        let leap = [(2.0 * dt, [asselin, 1.0 - 2.0 * asselin, asselin])];
        for &(t, filter) in if self.steps == 0 { &start[..] } else { &leap[..] } {
            let step = Step { t, filter, mean: self.mean, eigenvalues: &self.eigenvalues };
            self.pass.run(&mut self.transform, &mut self.state, &step)?;
        }
        self.steps += 1;
        Ok(())
    }

    fn height(&mut self) -> spectral::Result<Array3<f64>> {
        let mut surface = self.transform.grid_zeros();
        let coefficients = self.state.get(P) + self.state.get(GROUND);
        self.transform.synthesis(coefficients.view(), surface.view_mut())?;
        Ok(surface / GRAVITY)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let problem: spectral::Problem =
        std::env::args().nth(1).as_deref().unwrap_or("T85L16").parse()?;
    // One core. With a communicator from `Universe::world`, the same model runs on many ranks.
    let comm = Comm::solo().with_threads(Threads::serial())?;
    let transform = || Transform::new(&comm, problem, &Settings::default());
    let flow = Flow::new(Case::Williamson5);
    let mut parameters = flow.parameters(problem.truncation());
    (parameters.del2, parameters.del4) = (0.0, 0.0);

    let mut own = OwnModel::new(transform()?, &flow, parameters)?;
    let mut built_in = Model::new(transform()?, parameters)?;
    built_in.set_every_level(|lon, lat| flow.initial(lon, lat))?;
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..STEPS {
        let start = Instant::now();
        own.step()?;
        seconds[0].push(start.elapsed().as_secs_f64());
        let start = Instant::now();
        built_in.step()?;
        seconds[1].push(start.elapsed().as_secs_f64());
    }
    built_in.check()?;

    let mut differences = Vec::new();
    for (level, ours) in own.height()?.outer_iter().enumerate() {
        let theirs = built_in.gather_level(0, level)?.ok_or("rank 0 has the fields")?.height;
        differences.extend(ours.iter().zip(&theirs).map(|(a, b)| (a / b - 1.0).abs()));
    }
    let difference = differences.into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    let [own, built_in] = seconds.map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[STEPS / 2]
    });
    println!("{STEPS} steps of flow over a mountain at {problem}");
    println!(
        r#"{{"own_seconds": {own:e}, "built_in_seconds": {built_in:e}, "difference": {difference:e}}}"#
    );
    Ok(())
}
