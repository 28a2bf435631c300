//! The finite-volume dynamical core of the fvGCM.

use fvgrid::dycore;
use halospec::io::checkpoint::Summary;
use halospec::models::fvcore::{self, Case};

use super::size::Size;
use crate::workloads::model::{self, ModelWorkload, RunSettings};
use crate::workloads::prelude::*;

settings! {
    pub struct Fvcore {
        /// Longitudes, latitudes with both poles, and levels; shallow water has no levels
        /// [default: 144x91x26, or 144x91]
        size: Option<Size> = parsed(Size::LOOKS, canonical::<Size>),
        /// The test case; all but the two jw cases are shallow water
        case: Case = choice(Case::ALL).default("jw-wave"),
        /// The tilt of williamson2 in degrees [default: 45]
        alpha: Option<f64> = number(),
        /// Passive tracers [default: 1, or 0 in shallow water]
        tracers: Option<usize> = count().at_least(0),
        /// The time step in seconds [default: --split times a stable small step, which is 450 s at
        /// 144x91]
        dt: Option<f64> = number().positive(),
        /// The number of small dynamics steps in a step. Tracers move and layers are remapped once
        /// in a step [default: 4, or 1 in shallow water]
        split: Option<usize> = count(),
        /// The strength of the divergence damping [default: 0.0078125, which is 1/128]
        damping: Option<f64> = number().at_least(0),
        run: RunSettings,
        common: Common,
    }
}

impl Workload for Fvcore {
    const NAME: &str = "fvcore";
    const ABOUT: &str = "The finite-volume dynamical core: shallow water, or an atmosphere";
    const OPERATION: &str = "step";
    const COLUMNS: &[Column] = &[
        metrics::DAYS_PER_DAY.column,
        metrics::COMMUNICATION_SHARE.column,
        metrics::PS_MIN.column,
        metrics::L2_ERROR.column,
    ];
    const HAS_PHASES: bool = true;
    const DEFAULTS: Choices = &[(key!(Common.overlap).name, "compute")];

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        model::inherit(self, given)?;
        self.common.no_reuse();
        let (case, Size { nlon, nlat, levels }) = (self.case, self.size());
        if case.is_shallow() != (levels == 1) {
            return Err(Error::skip(match case.is_shallow() {
                true => {
                    format!("size: {case} is shallow water, which has no levels; use {nlon}x{nlat}")
                }
                false => format!(
                    "size: {case} needs levels, as in {nlon}x{nlat}x26; or choose a case of \
                     shallow water, such as williamson2"
                ),
            }));
        }
        self.alpha = (case == Case::Williamson2).then_some(self.alpha.unwrap_or(45.0));
        self.dt = Some(self.run.resolve(self.dt, self.settings().dt)?);
        self.run.default_plot_field(if case.is_shallow() { "h" } else { "ps" });
        let settings = self.settings();
        settings.check(1).map_err(Error::input)?;
        (self.size, self.tracers) = (Some(self.size()), Some(settings.tracers));
        (self.split, self.damping) = (Some(settings.split), Some(settings.damping));
        let shape =
            super::choose_bands(&mut self.common, site, Self::NAME, |ranks| settings.check(ranks))?;
        // Two more fields while the winds are measured, and whole levels on their way to a file.
        let [own, _] = self.size().level_bytes(shape, [0, 0]);
        let planes = 2 * levels + if self.run.gathers() { 3 * site.ranks } else { 0 };
        Ok(settings.bytes(shape.py).saturating_add((planes as f64 * own) as u64))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        model::job(self, context)
    }
}

impl ModelWorkload for Fvcore {
    type Model = fvcore::Fvcore;

    const FIXED: &[&str] = &[
        key!(Fvcore.size).name,
        key!(Fvcore.case).name,
        key!(Fvcore.alpha).name,
        key!(Fvcore.tracers).name,
        key!(Fvcore.dt).name,
    ];
    const KEPT: &[&str] = &[key!(Fvcore.split).name, key!(Fvcore.damping).name];

    fn implied_by(summary: &Summary) -> Config {
        let mut config = model::implied::<Case>(summary, key!(Fvcore.size).name, Self::KEPT);
        // The checkpoint holds the ground and the Coriolis parameter, so of a user's own first state
        // only the equations matter.
        if summary.levels.values.len() == 1 && !config.has(key!(Fvcore.case).name) {
            config.set(key!(Fvcore.case).name, Case::Williamson6);
        }
        config
    }

    fn run_settings(&self) -> &RunSettings {
        &self.run
    }

    fn build(&self, context: &Context) -> Result<Self::Model> {
        let (bands, alpha) = (self.common.process_grid(&context.comm)?, self.alpha.unwrap_or(0.0));
        Ok(fvcore::Fvcore::of_case(bands.column(), self.settings(), self.case, alpha.to_radians())?)
    }

    fn report(
        &self,
        model: &mut Self::Model,
        timing: &Timing,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (state, split) = (model.verified_diagnostics()?, model.core.settings().split);
        outcome.set(metrics::SMALL_STEPS, split);
        if let Some(seconds) = timing.median {
            outcome.set(
                metrics::CELL_UPDATES_PER_SECOND,
                self.size().cells() * split as f64 / seconds,
            );
        }
        if let Some(error) = state.l2_error {
            outcome.set(metrics::L2_ERROR, error);
        }
        outcome.set(metrics::MASS_CHANGE, state.mass_change);
        if let Some(change) = state.tracer_mass_change {
            outcome.set(metrics::TRACER_MASS_CHANGE, change);
        }
        let [least, most] = state.surface;
        if self.case.is_shallow() {
            outcome.set(metrics::HEIGHT_MIN, least);
            outcome.set(metrics::HEIGHT_MAX, most);
        } else {
            outcome.set(metrics::PS_MIN, least / 100.0);
            outcome.set(metrics::PS_MAX, most / 100.0);
        }
        outcome.set(metrics::WIND_MAX, state.wind_max);
        outcome.transport(&model.core.report(), self.common.overlap);
        Ok(())
    }
}

impl Fvcore {
    fn size(&self) -> Size {
        let levels = if self.case.is_shallow() { 1 } else { 26 };
        self.size.unwrap_or(Size { nlon: 144, nlat: 91, levels })
    }

    /// The library's form of these settings, with its defaults for those that are not given.
    fn settings(&self) -> dycore::Settings {
        let (Size { nlon, nlat, levels }, planet) = (self.size(), self.run.planet());
        let mut settings = match self.case.is_shallow() {
            true => dycore::Settings::shallow_water(nlon, nlat),
            false => dycore::Settings::hydrostatic(nlon, nlat, levels),
        };
        let small_step = settings.small_step() * self.case.time_scale(planet);
        settings.split = self.split.unwrap_or(settings.split);
        settings.dt = self.dt.unwrap_or(small_step * settings.split as f64);
        settings.tracers = self.tracers.unwrap_or(settings.tracers);
        settings.damping = self.damping.unwrap_or(settings.damping);
        (settings.radius, settings.rotation) = (planet.radius, planet.rotation);
        (settings.gravity, settings.options) = (planet.gravity, self.common.options());
        settings
    }
}
