//! PSTSWM: the shallow-water model, from a test case, from files or from a checkpoint.

mod job;
#[cfg_attr(not(feature = "netcdf"), path = "no_netcdf.rs")]
mod observed;
mod physics;
mod records;
mod restart;

use serde_json::{Map, Value};
use spectral::cases::Case;
use spectral::{Model, Parameters, Transform};

use super::prelude::*;
use super::stages::{self, Stages};
use halospec::io::checkpoint::Summary;
use halospec::io::{Calendar, Date, Levels, StopRequests};

/// The settings that say what to read from files.
const OF_FILES: &[&str] =
    &["initial", "orography", "variable", "time", "time-index", "level", "height", "depth"];

pub struct Pstswm(Config);

impl crate::settings::Settings for Pstswm {
    fn read(config: &Config) -> Result<Self> {
        Ok(Self(config.clone()))
    }

    fn write(&self, config: &mut Config) {
        *config = self.0.clone();
    }

    fn declare() -> Vec<Setting> {
        let help = "Truncation and levels; T42 is one level [default: T42L16, or T42 with a file's levels]";
        let problem = Setting::parsed("problem", help, "T42L16", canonical::<spectral::Problem>);
        let own = [vec![problem], model_settings(), input_settings(), output_settings()].concat();
        [own, Stages::declare(), Common::declare()].concat()
    }
}

impl Workload for Pstswm {
    const NAME: &str = "pstswm";
    const ABOUT: &str = "The parallel spectral transform shallow-water model";
    const OPERATION: &str = "step";
    const COLUMNS: &[&str] = &["days_per_day", "communication_share", "l2_error"];
    const HAS_PHASES: bool = true;
    const REFERENCES: &[Reference] = stages::REFERENCES;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        let config = &mut self.0;
        check_files(config)?;
        let defaults = if config.has("restart") {
            restart::resolve(config)?
        } else if config.has("initial") {
            observed::resolve(config)?
        } else {
            physics::resolve_case(config)?
        };
        physics::resolve(config, defaults)?;
        records::resolve(config)?;
        let problem = config.by_name("problem")?;
        let mut stages: Stages = config.read()?;
        let resolved = config.edit(|common| stages.resolve(common, problem, site, given))?;
        config.store(&stages);
        let resolved = resolved?;
        config.set("batch", resolved.batch);
        Ok(resolved.model_bytes)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let config = &self.0;
        let signals = config.has("checkpoint").then(StopRequests::listen).transpose();
        let signals =
            signals.map_err(|error| Error::failed(format!("cannot handle signals: {error}")))?;
        let transform = Transform::new(
            &context.comm,
            config.by_name("problem")?,
            &config.read::<Stages>()?.settings(&config.read()?),
        )?;
        let mut model = Model::new(transform, physics::parameters(config)?)?;
        let restart = restart::checkpoint_to_load(config, context)?;
        let origin = match (&restart, physics::flow(config)?) {
            (Some(path), _) => restart::load(path, config, context, &mut model)?,
            (None, None) => observed::load(config, context, &mut model)?,
            (None, Some(flow)) => {
                model.set_every_level(|lon, lat| flow.initial(lon, lat))?;
                let levels = Levels::numbered(model.transform().problem().levels());
                Origin {
                    name: flow.case.to_string(),
                    levels,
                    start: Date::default(),
                    id: None,
                    inherited: Map::new(),
                }
            }
        };
        let dt = model.parameters().dt;
        let is_uneven = |every: &f64| (every / dt - (every / dt).round()).abs() > 1e-6;
        if let Some(every) = config.seconds("output-every")?.filter(is_uneven) {
            context.say(format!(
                "note: dt = {dt} s does not divide output-every = {every} s, so each record comes at \
                 the first step after its time; for even records, give a --dt that divides it"
            ));
        }
        let id = match origin.id {
            Some(id) => id,
            None if config.has("output") || config.has("checkpoint") => identify(&mut model)?,
            // No file will hold it, and it takes a pass over the whole state.
            None => String::new(),
        };
        let settings = config.iter().map(|(name, value)| (name.into(), value.clone()));
        let summary = Summary {
            problem: model.transform().problem(),
            step: model.steps(),
            settings: settings.chain(origin.inherited).collect(),
            origin: origin.name,
            id,
            levels: origin.levels,
            start: origin.start,
        };
        Ok(Box::new(job::Simulation::new(config, model, summary, restart.is_some(), signals)?))
    }
}

/// Where a simulation's first state came from.
struct Origin {
    /// A case, or the names of files.
    name: String,
    levels: Levels,
    start: Date,
    /// After a restart: the simulation's [`Summary::id`].
    id: Option<String>,
    /// After a restart: the settings with which the first run read its files.
    inherited: Map<String, Value>,
}

/// Collective: the [`Summary::id`] of a model that has its first state.
fn identify(model: &mut Model) -> Result<String> {
    let Parameters { dt, asselin, del2, del4, .. } = *model.parameters();
    let parameters =
        crc32fast::hash([dt, asselin, del2, del4].map(f64::to_le_bytes).as_flattened());
    Ok(format!("{:016x}{parameters:08x}", model.checksum()?))
}

/// Paths without their folders and their order, which may change between runs.
fn file_names(paths: &[String]) -> String {
    let mut names: Vec<_> = paths.iter().filter_map(|path| path.rsplit('/').next()).collect();
    names.sort_unstable();
    names.join(" and ")
}

/// Refuses settings about files that cannot go together, or not in this build.
fn check_files(config: &Config) -> Result<()> {
    for name in ["initial", "orography", "output"].into_iter().filter(|name| config.has(name)) {
        crate::error::require_netcdf(name)?;
    }
    let of_outputs =
        [("output-every", "output"), ("plot-field", "plot"), ("checkpoint-every", "checkpoint")];
    for (name, needs) in OF_FILES.iter().map(|&name| (name, "initial")).chain(of_outputs) {
        if config.has(name) && !config.has(needs) {
            return Err(Error::input(format!("{name}: it needs --{needs} FILE as well")));
        }
    }
    for (one, other) in [("case", "initial"), ("time", "time-index"), ("days", "steps")] {
        if config.has(one) && config.has(other) {
            return Err(Error::input(format!("{one}: give either {one} or {other}, not both")));
        }
    }
    for name in ["output-every", "checkpoint-every"] {
        if config.seconds(name)? == Some(0.0) {
            return Err(Error::input(format!(
                "{name}: it must be a model time above 0, such as 6h"
            )));
        }
    }
    Ok(())
}

fn model_settings() -> Vec<Setting> {
    let stable = |help: &str| format!("{help} [default: stable for the case and truncation]");
    vec![
        Setting::choice("case", "The test case [default: williamson2]", Case::ALL),
        Setting::number("alpha", "The tilt in degrees of cases 1 to 3 and laeuter [default: 45]"),
        Setting::number("perturbation", "The height of Galewsky's bump in metres [default: 120]"),
        Setting::number("days", "Days from the simulation's very start [default: 1]")
            .at_least(0)
            .shorthand(),
        Setting::count("steps", "Steps from the simulation's very start, instead of days")
            .at_least(0),
        Setting::number("dt", &stable("The time step in seconds")).positive(),
        Setting::number("asselin", &stable("The Robert-Asselin filter's coefficient")).at_least(0),
        Setting::number("del2", "Second-order diffusion in m^2/s [default: 0]").at_least(0),
        Setting::number("del4", &stable("Fourth-order diffusion in m^4/s")).at_least(0),
    ]
}

fn input_settings() -> Vec<Setting> {
    let time = |text: &str| {
        let mut calendars = [Calendar::AllLeap, Calendar::EqualMonths].into_iter();
        match calendars.any(|calendar| Date::parse(text, calendar).is_some()) {
            true => Ok(text.to_owned()),
            false => Err(format!("`{text}` is not a date such as 2020-01-31 or 2020-01-31T06:00")),
        }
    };
    let level = |text: &str| Levels::parse(text, "").map(|level| level.label(0).replace(' ', ""));
    let height =
        "The files' height, or one in balance with the winds [default: file, if there is one]";
    vec![
        Setting::input("initial", "A NetCDF file with winds and perhaps height, instead of a case")
            .repeated(),
        Setting::input("orography", "A NetCDF file with the height of the ground"),
        Setting::text("variable", "Names a variable: u=NAME, v=NAME, h=NAME or orography=NAME")
            .repeated(),
        Setting::parsed("time", "The date to read", "2020-01-31T06:00", time),
        Setting::count("time-index", "The time to read, counted from 0 [default: 0]").at_least(0),
        Setting::parsed("level", "The level to read [default: all]", "300hPa", level),
        Setting::choice("height", height, ["file", "balanced"]),
        Setting::number("depth", "The balanced surface's mean height in metres [default: 10000]")
            .positive(),
        Setting::input("restart", "A checkpoint to continue from, with its settings"),
    ]
}

fn output_settings() -> Vec<Setting> {
    let checkpoint = "Where to save the state: at the end, and on SIGUSR1 or SIGTERM";
    let field = "What the plot shows [default: h, or vorticity for galewsky]";
    vec![
        Setting::output("output", "A NetCDF file for the first and last states"),
        Setting::duration("output-every", "Model time between further records").incidental(),
        Setting::output("plot", "A PNG map of the first level at the end"),
        Setting::choice("plot-field", field, records::FIELDS.map(|field| field.name)).incidental(),
        Setting::output("checkpoint", checkpoint).may_replace("restart"),
        Setting::duration("checkpoint-every", "Model time between further checkpoints")
            .incidental(),
    ]
}
