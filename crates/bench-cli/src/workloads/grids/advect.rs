//! Lin-Rood tracer transport.

use fvgrid::advect::{Case, Limiter};
use halospec::io::checkpoint::Summary;
use halospec::models::advect::{self, PERIOD};
use halospec::run::DAY;

use super::size::Size;
use crate::workloads::model::{self, ModelWorkload, RunSettings};
use crate::workloads::prelude::*;

settings! {
    pub struct Advect {
        /// The numbers of longitudes, latitudes and levels. 128x64 alone means one level
        size: Size = parsed(Size::LOOKS, canonical::<Size>).default("128x64"),
        /// The flow and the tracer
        case: Case = choice(Case::ALL).default("cosine-bell"),
        /// The tilt of the cosine bell's path in degrees; 90 crosses the poles
        alpha: f64 = number().default("90"),
        /// The limiter of the piecewise parabolic method
        limiter: Limiter = choice(Limiter::ALL).default("monotone"),
        /// The number of steps in one period of 12 days, after which the tracer is back at its
        /// start [default: 4 for each latitude, or 8 in the deforming flow]
        steps_per_period: Option<usize> = count(),
        run: RunSettings,
        common: Common,
    }
}

impl Workload for Advect {
    const NAME: &str = "advect";
    const ABOUT: &str = "Finite-volume transport of a tracer on the sphere";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::CELL_UPDATES_PER_SECOND.column,
        metrics::COMMUNICATION_SHARE.column,
        metrics::L2_ERROR.column,
    ];
    const HAS_PHASES: bool = true;
    const DEFAULTS: Choices = &[(key!(Common.overlap).name, "compute")];

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        model::inherit(self, given)?;
        self.common.no_reuse();
        if self.case != Case::CosineBell {
            self.alpha = 90.0;
        }
        let settings = self.settings();
        settings.check(1).map_err(Error::input)?;
        let longest = PERIOD / settings.steps_per_period() as f64;
        let end = self.run.days.unwrap_or(0.0) * DAY;
        let every = self.run.output_every.map_or(0.0, |every| every.0);
        // A whole number of steps must also make a period.
        let fitting = [[every, PERIOD, end], [PERIOD, end, 0.0]]
            .map(|times| PERIOD / model::step_dividing(longest, times));
        let fitting = fitting.into_iter().find(|steps| (steps - steps.round()).abs() < 1e-6);
        let usual = fitting.map_or(settings.steps_per_period(), |steps| steps.round() as usize);
        let period = *self.steps_per_period.get_or_insert(usual);
        if self.run.days.is_none() {
            self.run.steps.get_or_insert(period as u64);
        }
        let dt = PERIOD / period as f64;
        self.run.resolve(Some(dt), dt)?;
        let shape =
            super::choose_bands(&mut self.common, site, Self::NAME, |ranks| settings.check(ranks))?;
        let [own, ghosts] = self.size.level_bytes(shape, [0, 3]);
        // Air and tracer at two times, two arrays for the errors, and the winds.
        let planes = 6.0 * self.size.levels as f64 + 8.0;
        let gathered = if self.run.gathers() { site.ranks } else { 0 };
        Ok((planes * (own + 2.0 * ghosts) + 3.0 * own * gathered as f64) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Advect {
    type Model = advect::Advect;

    const FIXED: &[&str] = &[
        key!(Advect.size).name,
        key!(Advect.case).name,
        key!(Advect.alpha).name,
        key!(Advect.steps_per_period).name,
    ];
    const KEPT: &[&str] = &[key!(Advect.limiter).name];

    fn implied_by(summary: &Summary) -> Config {
        let mut config = model::implied::<Case>(summary, key!(Advect.size).name, &[]);
        if let (Some(&[alpha, is_limited]), Some(dt)) =
            (summary.parameters.as_deref(), summary.dt())
        {
            let limiter = if is_limited > 0.0 { Limiter::Monotone } else { Limiter::None };
            config.set(key!(Advect.alpha).name, alpha.to_degrees());
            config.set(key!(Advect.limiter).name, limiter);
            config.set(key!(Advect.steps_per_period).name, (PERIOD / dt).round() as u64);
        }
        config
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let bands = self.common.process_grid(&context.comm)?;
        Ok(advect::Advect::new(bands.column(), &self.settings(), self.run.planet())?)
    }

    fn report(
        &self,
        model: &mut Self::Model,
        timing: &Timing,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let state = model.verified_diagnostics()?;
        if let Some(seconds) = timing.median {
            outcome.set(metrics::CELL_UPDATES_PER_SECOND, self.size.cells() / seconds);
        }
        match state.errors {
            Some(errors) => {
                outcome.set(metrics::L1_ERROR, errors.l1);
                outcome.set(metrics::L2_ERROR, errors.l2);
                outcome.set(metrics::LINF_ERROR, errors.linf);
            }
            None if self.case == Case::CosineBell => {
                outcome
                    .note("no error norms: the bell falls between the cells of so coarse a grid");
            }
            None => {
                outcome.note("no error norms: the exact tracer is known only after whole periods")
            }
        }
        outcome.set(metrics::MASS_CHANGE, state.mass_change);
        outcome.set(metrics::MIN, state.min);
        outcome.set(metrics::MAX, state.max);
        outcome.transport(model.advection().report(), self.common.overlap);
        Ok(())
    }
}

impl Advect {
    /// The library's form of these settings.
    fn settings(&self) -> fvgrid::advect::Settings {
        let Size { nlon, nlat, levels } = self.size;
        let mut settings = fvgrid::advect::Settings::new(nlon, nlat, levels);
        settings.case = self.case;
        settings.alpha = self.alpha.to_radians();
        settings.limiter = self.limiter;
        settings.steps_per_period = self.steps_per_period;
        settings.options = self.common.options();
        settings
    }
}
