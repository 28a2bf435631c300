//! CCM/MP-2D: the spectral atmosphere, with its halos and its swap between day and night.

use commlayer::Overlap;
use halospec::io::checkpoint::Summary;
use halospec::models::ccm::{self, Balance, Case, Parameters, Physics};
use spectral::{FftAlgorithm, Problem};

use super::model::{self, ModelWorkload, RunSettings};
use super::prelude::*;
use super::stages::{self, Stages};

settings! {
    pub struct Ccm {
        /// Truncation and levels
        problem: Problem = parsed("T42L18", canonical::<Problem>).default("T42L18"),
        /// The initial state and its forcing
        case: Case = choice(Case::ALL).default("jw-wave"),
        /// The time step in seconds [default: 1200 at T42, and stable at other truncations]
        dt: Option<f64> = number().positive(),
        /// The Robert-Asselin filter's coefficient [default: 0.05]
        asselin: Option<f64> = number().at_least(0),
        /// Fourth-order diffusion in m^4/s [default: 1e16 at T42, and scaled at other truncations]
        del4: Option<f64> = number().at_least(0),
        /// Passive tracers; with 0 there are no trajectories and no halos
        tracers: usize = count().at_least(0).default("1"),
        /// The highest wind speed in m/s, which sets the width of the tracers' halos
        max_wind: f64 = number().positive().default("150"),
        /// The column physics. The radiation is an idealised version of the CCM's radiation model
        physics: Physics = choice(Physics::ALL).default("none"),
        /// Steps from one call of the radiation to the next
        radiation_every: u64 = count().default("3"),
        /// Whether ranks swap columns, to share the radiation's work between day and night
        balance: Balance = choice(Balance::ALL).default("swap").method(),
        run: RunSettings,
        stages: Stages,
        common: Common,
    }
}

impl Workload for Ccm {
    const NAME: &str = "ccm";
    const ABOUT: &str = "A spectral atmosphere with moisture and radiation (CCM/MP-2D)";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::DAYS_PER_DAY.column,
        metrics::COMMUNICATION_SHARE.column,
        metrics::PS_MIN.column,
    ];
    const HAS_PHASES: bool = true;
    const REFERENCES: &[Reference] = stages::REFERENCES;
    const DEFAULTS: Choices = &[(key!(Stages.fft).name, "double-srtrans")];

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        model::inherit(self, given)?;
        let defaults = self.defaults();
        self.dt = Some(self.run.resolve(self.dt, defaults.dt)?);
        self.asselin.get_or_insert(defaults.asselin);
        self.del4.get_or_insert(defaults.del4);
        self.run.default_plot_field("ps");
        let parameters = self.parameters();
        parameters.check(self.problem)?;

        // What has no effect gets its default, so that a sweep runs it once.
        let asked = self.common.clone();
        let shape = self.stages.resolve(&mut self.common, self.problem, site, given)?.process_grid;
        self.stages.batch = None;
        if shape.px == 1 {
            self.stages.fft = FftAlgorithm::DoubleSrtrans;
        }
        if self.physics == Physics::None {
            self.radiation_every = defaults.radiation_every;
        }
        if self.physics == Physics::None || shape.px == 1 {
            self.balance = defaults.balance;
        }
        // The halos and the swap use the transport even where the transform does not.
        if site.ranks > 1 && self.tracers > 0 || parameters.swaps(shape.px) {
            self.common.transport = asked.transport;
            if asked.transport.transport().uses_put_threads() {
                self.common.put_threads = asked.put_threads;
            }
        }
        let settings = self.stages.settings(&self.common);
        Ok(parameters.resolve(self.problem, &settings, site.ranks)?.1)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Ccm {
    type Model = ccm::Ccm;

    const FIXED: &[&str] = &[
        key!(Ccm.problem).name,
        key!(Ccm.case).name,
        key!(Ccm.dt).name,
        key!(Ccm.tracers).name,
        key!(Ccm.physics).name,
    ];
    const KEPT: &[&str] = &[
        key!(Ccm.asselin).name,
        key!(Ccm.del4).name,
        key!(Ccm.max_wind).name,
        key!(Ccm.radiation_every).name,
    ];

    fn implied_by(summary: &Summary) -> Config {
        let mut config = model::implied::<Case>(summary, key!(Ccm.problem).name, &Self::KEPT[..2]);
        // The third parameter is 0 for a run without radiation.
        if let Some(&[_, _, every]) = summary.parameters.as_deref()
            && every > 0.0
        {
            config.set(key!(Ccm.physics).name, Physics::Radiation);
            config.set(key!(Ccm.radiation_every).name, every as u64);
        }
        config
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run
    }

    fn period(&self) -> u64 {
        if self.physics == Physics::Radiation { self.radiation_every } else { 1 }
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let settings = self.stages.settings(&self.common);
        Ok(ccm::Ccm::new(&context.comm, self.problem, &settings, self.parameters())?)
    }

    fn report(&self, model: &mut Self::Model, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        let state = model.diagnostics()?;
        outcome.set(metrics::PS_MIN, state.ps_min);
        outcome.set(metrics::PS_MAX, state.ps_max);
        outcome.set(metrics::WIND_MAX, state.wind_max);
        outcome.set(metrics::MASS, state.mass);
        outcome.set(metrics::ENERGY, state.energy);
        outcome.set(metrics::Q_MIN, state.q_min);
        outcome.set(metrics::Q_MAX, state.q_max);
        outcome.set(metrics::TRACER_MASS_CHANGE, state.tracer_mass_change);
        outcome.set(metrics::KINETIC_ENERGY_SPECTRUM, model.kinetic_energy_spectrum()?);
        stages::report(model.transform(), Overlap::None, outcome);
        if self.common.overlap == Overlap::Compute {
            outcome.note(
                "overlap compute is the same as recv-ahead here, because this model \
                          sends all levels at once",
            );
        }
        if let Some(halos) = model.halo_report().filter(|halos| halos.messages > 0) {
            outcome.set(metrics::HALO_TRANSPORT_USED, halos.transport.clone());
        }
        Ok(())
    }
}

impl Ccm {
    fn defaults(&self) -> Parameters {
        Parameters::new(self.case, self.problem.truncation(), self.run.planet())
    }

    fn parameters(&self) -> Parameters {
        let mut parameters = self.defaults();
        parameters.dt = self.dt.unwrap_or(parameters.dt);
        parameters.asselin = self.asselin.unwrap_or(parameters.asselin);
        parameters.del4 = self.del4.unwrap_or(parameters.del4);
        parameters.tracers = self.tracers;
        parameters.max_wind = self.max_wind;
        parameters.physics = self.physics;
        parameters.radiation_every = self.radiation_every;
        parameters.balance = self.balance;
        parameters
    }
}
