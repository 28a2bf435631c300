//! `gyro`: gyrokinetic turbulence, with GYRO's arrays and its six redistributions a step.

use std::path::PathBuf;

use commlayer::{Shape, TransposeAlgorithm};
use halospec::io::checkpoint::Summary;
use halospec::models::gyro::{self, Benchmark, Case, Parameters, Size};
use halospec::run::{DAY, Simulation};

use super::model::{self, ModelWorkload, RunSettings};
use super::prelude::*;

/// Turbulence has no end of its own, and this many steps are enough to time it.
const TIMED_STEPS: u64 = 20;
/// With a larger misfit than this, more than one linear mode is still at work.
const LARGEST_MISFIT: f64 = 0.02;

settings! {
    pub struct Gyro {
        /// All terms, one linear mode, or the decay of a zonal flow
        case: Case = choice(Case::ALL).default("turbulence"),
        /// One of GYRO's benchmarks, instead of size [default: b1-std for turbulence]
        shape: Option<Benchmark> = choice(Benchmark::ALL),
        /// The points along each axis [default: by the case]
        size: Option<Size> = parsed("MODESxRADIALxPITCHxENERGYxORBIT", canonical::<Size>),
        /// The wavenumber of the case `linear`, or the smallest wavenumber of `turbulence`
        /// [default: 0.3, or 0.8 over the modes]
        ky: Option<f64> = number().positive(),
        /// The safety factor q
        safety_factor: f64 = number().positive().default("1.4"),
        /// The magnetic shear s
        shear: f64 = number().default("0.796"),
        /// The inverse aspect ratio r/R
        epsilon: f64 = number().at_least(0).default("0.18"),
        /// R/Ln [default: 2.22; zonal has none]
        density_gradient: Option<f64> = number(),
        /// R/LT [default: 6.92; zonal has none]
        temperature_gradient: Option<f64> = number(),
        /// The frequency of pitch-angle scattering in turbulence, in v_t/R [default: 0.01]
        collisions: Option<f64> = number().at_least(0),
        /// The rate at which turbulence damps its highest wavenumbers, in v_t/R [default: 1]
        damping: Option<f64> = number().at_least(0),
        /// The time step in R/v_t [default: a little below the longest stable one]
        dt: Option<f64> = number().positive(),
        /// The algorithm of the transposes. `alltoall` and `alltoallv` call MPI's collectives
        algorithm: TransposeAlgorithm = choice(TransposeAlgorithm::ALL).default("srtrans").method(),
        run: OwnTime,
        common: Common,
    }
}

settings! {
    /// The flags of [`OwnTime`].
    pub struct Flags {
        /// The time at which to stop, counted from the start of the simulation, in R/v_t [default:
        /// until linear or zonal has its answer]
        time: Option<f64> = number().at_least(0).shorthand(),
        /// The step after which to stop. It replaces --time [default: 20 for turbulence]
        steps: Option<u64> = count().at_least(0),
        /// A checkpoint to continue from, with its settings
        restart: Option<PathBuf> = input(),
        /// A NetCDF file for the time series of the heat flux and the free energy
        output: Option<PathBuf> = output(),
        /// Time between its records, in R/v_t [default: 1]
        output_every: Option<f64> = number().positive().incidental(),
        /// Where to save the state: at the end, and on SIGUSR1, SIGTERM or Ctrl-C
        checkpoint: Option<PathBuf> = output().may_replace(key!(Flags.restart).name),
        /// Also save a checkpoint at this interval, in R/v_t
        checkpoint_every: Option<f64> = number().positive().incidental(),
    }
}

/// The settings of a run that has no planet, and whose "second" is R/v_t.
#[derive(Clone, Debug)]
pub struct OwnTime(RunSettings);

impl Settings for OwnTime {
    fn declare() -> Vec<Setting> {
        Flags::declare()
    }

    fn read(config: &Config) -> Result<Self> {
        let flags: Flags = config.read()?;
        Ok(Self(RunSettings {
            days: flags.time.map(|time| time / DAY),
            steps: flags.steps,
            restart: flags.restart,
            output: flags.output,
            output_every: flags.output_every.map(Seconds),
            checkpoint: flags.checkpoint,
            checkpoint_every: flags.checkpoint_every.map(Seconds),
            ..Config::default().read()?
        }))
    }

    fn write(&self, config: &mut Config) {
        let run = self.0.clone();
        let flags = Flags {
            time: run.days.map(|days| days * DAY),
            steps: run.steps,
            restart: run.restart,
            output: run.output,
            output_every: run.output_every.map(|every| every.0),
            checkpoint: run.checkpoint,
            checkpoint_every: run.checkpoint_every.map(|every| every.0),
        };
        flags.write(config);
    }
}

impl Workload for Gyro {
    const NAME: &str = "gyro";
    const ABOUT: &str = "Gyrokinetic turbulence, with six transposes in each step (GYRO)";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::COMMUNICATION_SHARE.column,
        metrics::HEAT_FLUX.column,
        metrics::GROWTH_RATE.column,
        metrics::FREQUENCY.column,
        metrics::RESIDUAL.column,
    ];
    const HAS_PHASES: bool = true;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        model::inherit(self, given)?;
        self.common.no_reuse();
        let size = *self.size.get_or_insert(self.shape.map_or(self.case.size(), Benchmark::size));
        if let Some(shape) = self.shape.filter(|shape| shape.size() != size) {
            return Err(Error::input(format!(
                "shape: {shape} is {}, but the size is {size}; give only one of them",
                shape.size()
            )));
        }
        self.shape = Benchmark::ALL.iter().copied().find(|shape| shape.size() == size);
        let parameters = self.parameters();
        let (dt, run) = (parameters.time_step()?, &mut self.run.0);
        match (run.days, run.steps, parameters.duration()) {
            (Some(_), Some(_), _) => {
                return Err(Error::input("time: give either time or steps, not both"));
            }
            (None, None, Some(time)) => run.days = Some(time / DAY),
            (None, None, None) => run.steps = Some(TIMED_STEPS),
            _ => {}
        }
        if run.output.is_some() {
            run.output_every.get_or_insert(Seconds(1.0));
        }
        self.dt = Some(run.resolve(self.dt, dt)?);
        self.ky = Some(parameters.ky).filter(|_| self.case != Case::Zonal);
        self.density_gradient = Some(parameters.density_gradient);
        self.temperature_gradient = Some(parameters.temperature_gradient);
        (self.collisions, self.damping) = (Some(parameters.collisions), Some(parameters.damping));

        // Ranks that divide only the modes need no sum in the field solve.
        let fits = |shape: &Shape| parameters.check_grid(*shape).is_ok();
        let widest = Shape::all(site.ranks).into_iter().rfind(fits);
        self.common.process_grid.get_or_insert(widest.unwrap_or(Shape::new(site.ranks, 1)).into());
        let shape = self
            .common
            .choose_grid(site, |shape| parameters.check_grid(shape).map_err(Error::skip))?;
        if site.ranks == 1 || self.case != Case::Turbulence {
            self.algorithm = TransposeAlgorithm::default();
        }
        if site.ranks == 1 || self.algorithm.is_native() {
            self.common.no_transport();
        }
        // For the checksum and for files, rank 0 holds three copies of a part of a pitch angle.
        Ok(parameters.memory(shape).saturating_add(3 * 8 * (size.points() / size.pitch as u64)))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Gyro {
    type Model = gyro::Gyro;

    const FIXED: &[&str] = &[
        key!(Gyro.case).name,
        key!(Gyro.size).name,
        key!(Gyro.ky).name,
        key!(Gyro.safety_factor).name,
        key!(Gyro.shear).name,
        key!(Gyro.epsilon).name,
        key!(Gyro.dt).name,
    ];
    const KEPT: &[&str] = &[
        key!(Gyro.density_gradient).name,
        key!(Gyro.temperature_gradient).name,
        key!(Gyro.collisions).name,
        key!(Gyro.damping).name,
    ];
    const HAS_DAYS: bool = false;

    fn implied_by(summary: &Summary) -> Config {
        let parameters = [
            key!(Gyro.ky).name,
            key!(Gyro.safety_factor).name,
            key!(Gyro.shear).name,
            key!(Gyro.epsilon).name,
        ];
        model::implied::<Case>(summary, key!(Gyro.size).name, &[&parameters, Self::KEPT].concat())
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run.0
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let ranks = self.common.process_grid(&context.comm)?;
        Ok(gyro::Gyro::new(&ranks, &self.parameters(), self.algorithm, self.common.options())?)
    }

    fn report(&self, model: &mut Self::Model, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.set(metrics::TIME, model.time());
        if let Some(mode) = model.eigenmode()? {
            outcome.set(metrics::GROWTH_RATE, mode.growth_rate);
            outcome.set(metrics::FREQUENCY, mode.frequency);
            if mode.misfit > LARGEST_MISFIT {
                outcome.note(
                    "no mode stands out yet, so the growth rate and the frequency mix several \
                     modes; give a longer --time",
                );
            }
        }
        match model.residual() {
            Some(residual) => outcome.set(metrics::RESIDUAL, residual),
            None if self.case == Case::Zonal => outcome
                .note("no residual is given, because measuring it needs a --time of at least 60"),
            None => {}
        }
        if self.case == Case::Turbulence {
            let transport = model.transport()?;
            outcome.set(metrics::HEAT_FLUX, transport.heat_flux);
            outcome.set(metrics::FREE_ENERGY, transport.free_energy);
            outcome.set(metrics::REDISTRIBUTIONS, model.redistributions());
        }
        if let Some(report) = model.report().filter(|_| model.comm().size() > 1) {
            outcome.transport(report, self.common.overlap);
        }
        Ok(())
    }
}

impl Gyro {
    /// The library's form of these settings.
    fn parameters(&self) -> Parameters {
        let mut all = Parameters::new(self.case, self.size.unwrap_or(self.case.size()));
        all.ky = self.ky.unwrap_or(all.ky);
        (all.safety_factor, all.shear, all.epsilon) =
            (self.safety_factor, self.shear, self.epsilon);
        all.density_gradient = self.density_gradient.unwrap_or(all.density_gradient);
        all.temperature_gradient = self.temperature_gradient.unwrap_or(all.temperature_gradient);
        all.collisions = self.collisions.unwrap_or(all.collisions);
        all.damping = self.damping.unwrap_or(all.damping);
        all.dt = self.dt;
        all
    }
}
