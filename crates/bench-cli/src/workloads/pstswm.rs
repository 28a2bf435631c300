//! PSTSWM: the shallow-water model, from a test case, from files or from a checkpoint.

use halospec::io::checkpoint::Summary;
use halospec::io::files::file_names;
use halospec::models::pstswm;
use spectral::cases::{self, Case};
use spectral::{Diagnostics, Model, Parameters, Problem, Transform};

use super::model::{self, InputSettings, ModelWorkload, RunSettings};
use super::prelude::*;
use super::stages::{self, Stages};

settings! {
    pub struct Pstswm {
        /// The truncation and the number of levels. T42 alone means one level [default: T42L16, or
        /// T42 with a file's levels]
        problem: Option<Problem> = parsed("T42L16", canonical::<Problem>),
        /// The test case [default: williamson2]
        case: Option<Case> = choice(Case::ALL),
        /// The tilt in degrees of cases 1 to 3 and laeuter [default: 45]
        alpha: Option<f64> = number(),
        /// The height of Galewsky's bump in metres [default: 120]
        perturbation: Option<f64> = number(),
        /// The time step in seconds [default: stable for the case and truncation]
        dt: Option<f64> = number().positive(),
        /// The Robert-Asselin filter's coefficient [default: stable for the case and truncation]
        asselin: Option<f64> = number().at_least(0),
        /// Second-order diffusion in m^2/s [default: 0]
        del2: Option<f64> = number().at_least(0),
        /// Fourth-order diffusion in m^4/s [default: stable for the case and truncation]
        del4: Option<f64> = number().at_least(0),
        run: RunSettings,
        input: InputSettings,
        stages: Stages,
        common: Common,
    }
}

impl Workload for Pstswm {
    const NAME: &str = "pstswm";
    const ABOUT: &str = "A spectral shallow-water model (PSTSWM)";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::DAYS_PER_DAY.column,
        metrics::COMMUNICATION_SHARE.column,
        metrics::L2_ERROR.column,
    ];
    const HAS_PHASES: bool = true;
    const REFERENCES: &[Reference] = stages::REFERENCES;
    const MEANINGS_OF_ALL: &[(&str, &[&str])] =
        &[(key!(RunSettings.plot_field).name, &["u", "v", "h", "vorticity", "divergence"])];

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        self.input.check()?;
        if self.case.is_some() && !self.input.initial.is_empty() {
            return Err(Error::input("case: give either case or initial, not both"));
        }
        model::inherit(self, given)?;
        let defaults = self.resolve_start()?;
        self.dt = Some(self.run.resolve(self.dt, defaults.dt)?);
        self.asselin.get_or_insert(defaults.asselin);
        self.del2.get_or_insert(defaults.del2);
        self.del4.get_or_insert(defaults.del4);
        if self.case == Some(Case::Williamson4) && self.run.planet().rotation == 0.0 {
            return Err(Error::skip(
                "the low-pressure system of williamson4 needs a rotating planet; give a rotation \
                 other than 0",
            ));
        }
        self.parameters()?.check()?;
        self.run.default_plot_field(if self.case == Some(Case::Galewsky) {
            "vorticity"
        } else {
            "h"
        });
        let problem = self.problem()?;
        self.stages.resolve(&mut self.common, problem, site, given)?;
        let settings = self.stages.settings(&self.common);
        let cost = spectral::Model::resolve(problem, &settings, site.ranks)?;
        self.stages.batch = Some(cost.batch);
        Ok(cost.bytes)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Pstswm {
    type Model = pstswm::Pstswm;

    const FIXED: &[&str] = &[
        key!(Pstswm.problem).name,
        key!(Pstswm.case).name,
        key!(Pstswm.alpha).name,
        key!(Pstswm.perturbation).name,
        key!(Pstswm.dt).name,
    ];
    const KEPT: &[&str] =
        &[key!(Pstswm.asselin).name, key!(Pstswm.del2).name, key!(Pstswm.del4).name];

    fn implied_by(summary: &Summary) -> Config {
        let mut config = model::implied::<Case>(summary, key!(Pstswm.problem).name, Self::KEPT);
        if let Some(&[_, _, _, alpha]) = summary.parameters.as_deref() {
            config.set(key!(Pstswm.alpha).name, alpha.to_degrees());
        }
        config
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run
    }

    fn input_settings(&self) -> Option<&InputSettings> {
        Some(&self.input)
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let (settings, radius) = (self.stages.settings(&self.common), self.run.planet().radius);
        let transform = Transform::with_radius(&context.comm, self.problem()?, &settings, radius)?;
        let model = Model::new(transform, self.parameters()?)?;
        let mut built = match self.flow() {
            Some(flow) => pstswm::Pstswm::of_case(model, flow)?,
            None => pstswm::Pstswm::new(model),
        };
        built.depth = self.input.depth.unwrap_or(built.depth);
        Ok(built)
    }

    fn report(
        &self,
        built: &mut Self::Model,
        timing: &Timing,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let spectrum = built.kinetic_energy_spectrum()?;
        let model = &mut built.model;
        if let Some(seconds) = timing.median {
            outcome.set(metrics::MFLOPS, self.problem()?.flops_per_step() / seconds / 1e6);
        }
        let state = Diagnostics::combine(&model.diagnostics()?);
        outcome.set(metrics::MEAN_DEPTH, state.mean_depth);
        outcome.set(metrics::ENERGY, state.energy);
        // Enstrophy divides by the depth, which is zero around the advected bell.
        outcome.set(
            metrics::ENSTROPHY,
            (!model.parameters().advection_only).then_some(state.enstrophy),
        );
        outcome.set(metrics::HEIGHT_MIN, state.height_min);
        outcome.set(metrics::HEIGHT_MAX, state.height_max);
        outcome.set(metrics::VORTICITY_MIN, state.vorticity_min);
        outcome.set(metrics::VORTICITY_MAX, state.vorticity_max);
        outcome.set(metrics::SPEED_MAX, state.speed_max);
        outcome.set(metrics::KINETIC_ENERGY_SPECTRUM, spectrum);
        if state.height_min < 0.0 && !model.parameters().advection_only {
            outcome
                .note("the surface falls below height 0, so the flow may have no physical meaning");
        }
        if let Some(exact) = built.flow.and_then(|flow| flow.exact_height(model.time())) {
            let errors = model.height_errors(|_, lon, lat| exact(lon, lat))?;
            outcome.set(metrics::L1_ERROR, errors.l1);
            outcome.set(metrics::L2_ERROR, errors.l2);
            outcome.set(metrics::LINF_ERROR, errors.linf);
        }
        stages::report(model.transform(), self.common.overlap, outcome);
        Ok(())
    }
}

impl Pstswm {
    /// Settles the problem and the first state, and gives parameters that are stable for them.
    fn resolve_start(&mut self) -> Result<Parameters> {
        let files = self.input.resolve(self.run.planet())?;
        if files.is_none() && self.run.restart.is_none() {
            self.case.get_or_insert_default();
        }
        let usual = self.case.map(cases::Flow::new);
        let tilted = usual.filter(|flow| flow.case.is_tilted());
        self.alpha = tilted.map(|flow| self.alpha.unwrap_or(flow.alpha.to_degrees()));
        let jet = usual.filter(|flow| flow.case == Case::Galewsky);
        self.perturbation = jet.map(|flow| self.perturbation.unwrap_or(flow.perturbation));

        let levels = files.map_or(16, |files| files.levels);
        let problem =
            *self.problem.insert(self.problem.map_or_else(|| Problem::new(42, levels), Ok)?);
        let Some(files) = files else { return self.parameters() };
        if levels > 1 && levels != problem.levels() {
            return Err(Error::input(format!(
                "problem: the winds in {} have {levels} levels, and {problem} has {}; use \
                 T{}L{levels}, or pick one with --level",
                file_names(&self.input.initial),
                problem.levels(),
                problem.truncation()
            )));
        }
        Ok(cases::observed_parameters(self.run.planet(), problem.truncation(), files.speed))
    }

    fn problem(&self) -> Result<Problem> {
        self.problem.ok_or(Error::input("problem: give it a value"))
    }

    /// The test case, unless the simulation started from files.
    fn flow(&self) -> Option<cases::Flow> {
        let mut flow = cases::Flow::new(self.case?);
        flow.planet = self.run.planet();
        flow.alpha = self.alpha.map_or(flow.alpha, f64::to_radians);
        flow.perturbation = self.perturbation.unwrap_or(flow.perturbation);
        Some(flow)
    }

    /// The case's parameters, with the values that the settings have in their place.
    fn parameters(&self) -> Result<Parameters> {
        let truncation = self.problem()?.truncation();
        let mut parameters =
            self.flow().map_or(Parameters::new(1.0), |flow| flow.parameters(truncation));
        let planet = self.run.planet();
        (parameters.rotation, parameters.gravity) = (planet.rotation, planet.gravity);
        parameters.dt = self.dt.unwrap_or(parameters.dt);
        parameters.asselin = self.asselin.unwrap_or(parameters.asselin);
        parameters.del2 = self.del2.unwrap_or(parameters.del2);
        parameters.del4 = self.del4.unwrap_or(parameters.del4);
        Ok(parameters)
    }
}
