//! Lin-Rood tracer transport.

use std::path::PathBuf;

use commlayer::Overlap;
use fvgrid::advect::{Advection, Case, Limiter, Settings};

use super::size::Size;
use super::tracer_files::{self, Records};
use crate::workloads::prelude::*;

pub struct Advect(Config);

impl crate::settings::Settings for Advect {
    fn read(config: &Config) -> Result<Self> {
        Ok(Self(config.clone()))
    }

    fn write(&self, config: &mut Config) {
        *config = self.0.clone();
    }

    fn declare() -> Vec<Setting> {
        let alpha = "The tilt of the cosine bell's path in degrees; 90 crosses the poles";
        let period = "Steps in the 12 days that bring the tracer back [default: 4 for each \
                      latitude, or 8 in the deforming flow]";
        let size = "Longitudes, latitudes and levels; 128x64 is one level";
        let own = vec![
            Setting::parsed("size", size, Size::LOOKS, canonical::<Size>).default("128x64"),
            Setting::choice("case", "The flow and the tracer", Case::ALL).default("cosine-bell"),
            Setting::number("alpha", alpha).default("90"),
            Setting::choice("limiter", "How the parabolas are constrained", Limiter::ALL)
                .default("monotone"),
            Setting::count("steps-per-period", period),
            Setting::count("steps", "Steps to take [default: one period]").at_least(0),
            Setting::output("output", "A NetCDF file for the first and last states"),
            Setting::duration("output-every", "Model time between further records").incidental(),
            Setting::output("plot", "A PNG map of the tracer at the end"),
        ];
        [own, <Common as crate::settings::Settings>::declare()].concat()
    }
}

impl Workload for Advect {
    const NAME: &str = "advect";
    const ABOUT: &str =
        "Finite-volume tracer transport on the sphere, overlapped with its ghosting";
    const OPERATION: &str = "step";
    const COLUMNS: &[&str] = &["cell_updates_per_second", "communication_share", "l2_error"];
    const HAS_PHASES: bool = true;
    const DEFAULTS: Choices = &[(key!(Common.overlap).name, "compute")];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        let config = &mut self.0;
        config.edit(Common::no_reuse)?;
        if config.has("output") {
            crate::error::require_netcdf("output")?;
        }
        match config.seconds("output-every")? {
            Some(_) if !config.has("output") => {
                return Err(Error::input("output-every: it needs --output FILE as well"));
            }
            Some(0.0) => {
                return Err(Error::input("output-every: it must be above 0, such as 6h"));
            }
            _ => {}
        }
        if config.by_name::<Case>("case")? != Case::CosineBell {
            config.reset(&["alpha"]);
        }
        let (settings, size): (_, Size) = (read(config)?, config.by_name("size")?);
        settings.check(1).map_err(Error::input)?;
        config.set("steps-per-period", settings.steps_per_period());
        if !config.has("steps") {
            config.set("steps", settings.steps_per_period());
        }
        let shape = config.edit(|common| {
            super::choose_grid(common, site, |shape| match shape.px {
                1 => settings.check(shape.py),
                _ => Err(fvgrid::Error::Invalid(format!(
                    "air passes many longitudes in a step near the poles, so advect cuts only \
                 latitudes; use 1x{}",
                    site.ranks
                ))),
            })
        })??;
        let [own, ghosts] = size.level_bytes(shape, [0, 3]);
        // Air and tracer at two times, two arrays for the errors, and the winds.
        let planes = 6.0 * size.levels as f64 + 8.0;
        let gathered = if config.has("output") || config.has("plot") { site.ranks } else { 0 };
        Ok((planes * (own + 2.0 * ghosts) + 2.0 * own * gathered as f64) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let config = &self.0;
        let settings = read(config)?;
        let advection = Advection::new(
            config.read::<Common>()?.process_grid(&context.comm)?.column(),
            settings,
        )?;
        let open = |path: PathBuf| Records::create(&path, config, &advection);
        let records = config.optional("output")?.map(open).transpose()?;
        let (config, overlap) =
            (crate::settings::Settings::to_config(self), settings.options.overlap);
        Ok(Box::new(Transport {
            length: config.by_name("steps")?,
            config,
            overlap,
            advection,
            records,
        }))
    }
}

fn read(config: &Config) -> Result<Settings> {
    let Size { nlon, nlat, levels } = config.by_name("size")?;
    let mut settings = Settings::new(nlon, nlat, levels);
    settings.case = config.by_name("case")?;
    settings.alpha = config.by_name::<f64>("alpha")?.to_radians();
    settings.limiter = config.by_name("limiter")?;
    settings.steps_per_period = config.optional("steps-per-period")?;
    settings.options = config.read::<Common>()?.options();
    Ok(settings)
}

struct Transport {
    config: Config,
    overlap: Overlap,
    length: u64,
    advection: Advection,
    records: Option<Records>,
}

impl Job for Transport {
    fn length(&self) -> Length {
        Length::Steps(self.length)
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        Ok((0..operations).try_for_each(|_| self.advection.step())?)
    }

    fn until_pause(&self) -> u64 {
        self.records.as_ref().map_or(u64::MAX, |records| records.steps_until_due(&self.advection))
    }

    fn pause(&mut self) -> Result<Flow> {
        if let Some(records) = &mut self.records {
            records.add_if_due(&self.advection)?;
        }
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let state = self.advection.diagnostics()?;
        if !state.conserved {
            return Err(Error::failed(format!(
                "wrong answer: the tracer's mass changed by {:.1e} of itself",
                state.mass_change
            )));
        }
        if let Some(records) = self.records.take() {
            records.close(&self.advection)?;
        }
        if let Some(seconds) = timing.median {
            let cells = self.config.by_name::<Size>("size")?.cells();
            outcome.metric("cell_updates_per_second", cells / seconds);
        }
        match state.errors {
            Some(errors) => {
                outcome.metric("l1_error", errors.l1);
                outcome.metric("l2_error", errors.l2);
                outcome.metric("linf_error", errors.linf);
            }
            None if self.config.by_name::<Case>("case")? == Case::CosineBell => {
                outcome
                    .note("no error norms: the bell falls between the cells of so coarse a grid");
            }
            None => {
                outcome.note("no error norms: the exact tracer is known only after whole periods")
            }
        }
        outcome.metric("mass_change", state.mass_change);
        outcome.metric("min", state.min);
        outcome.metric("max", state.max);
        outcome.metric("checksum", format!("{:016x}", state.checksum));
        outcome.transport(self.advection.report(), self.overlap);
        // Last, because one rank may fail in it alone.
        let Some(path) = self.config.optional::<PathBuf>("plot")? else { return Ok(()) };
        tracer_files::plot(&path, &self.config, &self.advection)
    }
}
