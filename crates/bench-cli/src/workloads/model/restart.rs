//! The settings that a restart takes from its checkpoint.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use halospec::io::checkpoint::Summary;
use halospec::io::files::file_names;
use halospec::run::{Options, Planet};

use super::{InputSettings, ModelWorkload, RunSettings};
use crate::settings::{number, plain};
use crate::workloads::prelude::*;

pub fn refusal(path: &Path, why: impl Display) -> Error {
    Error::input(format!("restart {}: {why}", path.display()))
}

pub fn read(path: &Path) -> Result<Summary> {
    Summary::read(path).map_err(|why| refusal(path, why))
}

/// For [`ModelWorkload::implied_by`]: the checkpoint's size as the setting `size`, its origin as the
/// case if it names a `Case`, and its parameters under the given names.
pub fn implied<Case: FromStr>(summary: &Summary, size: &str, parameters: &[&str]) -> Config {
    let mut config = Config::default();
    config.set(size, &summary.problem);
    if summary.origin.parse::<Case>().is_ok() {
        config.set("case", &summary.origin);
    }
    for (name, &value) in parameters.iter().zip(summary.parameters.iter().flatten()) {
        config.set(name, number(value));
    }
    config
}

/// With `restart`, takes the simulation's settings from the checkpoint and refuses others.
pub fn inherit<W: ModelWorkload>(workload: &mut W, given: &Given) -> Result<()> {
    let Some(path) = workload.run_settings().restart.clone() else { return Ok(()) };
    let summary = read(&path)?;
    if summary.model != W::NAME {
        let model = &summary.model;
        return Err(refusal(&path, format!("it is from the model {model}, not {}", W::NAME)));
    }
    let another = |name: &str, theirs: &str, ours: &str| {
        let why = format!("it is from another simulation, with {name} {theirs} and not {ours}");
        refusal(&path, format!("{why}; leave out --{name} to continue it"))
    };
    let (mut config, mut saved) = (workload.to_config(), Config::from(summary.settings.clone()));
    if !saved.has(key!(RunSettings.steps).name) {
        W::implied_by(&summary).iter().for_each(|(name, value)| saved.set(name, value));
    }

    // The first run's command can be repeated as it was, but its files are not read again.
    for name in InputSettings::names().filter(|_| workload.input_settings().is_some()) {
        let [theirs, ours] = [&saved, &config].map(|config| {
            // The slash in units such as `m/s` ends no folder.
            let is_units = name == key!(InputSettings.units).name;
            let mut values = config.list(name);
            values.sort();
            if is_units { values.join(" and ") } else { file_names(values) }
        });
        // Beside a height from a file, a depth had no effect and so was not saved.
        let is_unused = name == key!(InputSettings.depth).name && !saved.has(name);
        if given.names(name) && theirs != ours && !is_unused {
            return Err(another(name, if saved.has(name) { &theirs } else { "none" }, &ours));
        }
        config.remove(name);
    }
    if let Some(ours) = config.value("case").map(plain).filter(|_| given.names("case"))
        && !saved.has("case")
    {
        return Err(another("case", &summary.origin, &ours));
    }

    let (theirs, earth) = (summary.planet, Planet::EARTH);
    let planet = [
        (key!(RunSettings.radius).name, theirs.radius, earth.radius),
        (key!(RunSettings.rotation).name, theirs.rotation, earth.rotation),
        (key!(RunSettings.gravity).name, theirs.gravity, earth.gravity),
    ];
    // Earth's values go without saying.
    let planet =
        planet.into_iter().filter(|&(name, value, usual)| value != usual || given.names(name));
    let stored = |names: &'static [&'static str]| {
        names.iter().filter_map(|&name| Some((name, saved.value(name)?.clone())))
    };
    for (name, theirs) in
        stored(W::FIXED).chain(planet.map(|(name, value, _)| (name, number(value))))
    {
        match config.value(name).filter(|_| given.names(name)).map(plain) {
            Some(ours) if ours != plain(&theirs) => {
                return Err(another(name, &plain(&theirs), &ours));
            }
            _ => config.set(name, theirs),
        }
    }
    stored(W::KEPT)
        .filter(|(name, _)| !given.names(name))
        .for_each(|(name, value)| config.set(name, value));
    let RunSettings { days, steps, output, checkpoint, .. } = workload.run_settings();
    for (name, file, every) in [
        (key!(RunSettings.output_every).name, output, summary.output_every),
        (key!(RunSettings.checkpoint_every).name, checkpoint, summary.checkpoint_every),
    ] {
        if let Some(every) = every.filter(|_| file.is_some() && !given.names(name)) {
            if W::HAS_DAYS { config.set(name, Seconds(every)) } else { config.set(name, every) }
        }
    }
    if days.is_none() && steps.is_none() {
        let steps = key!(RunSettings.steps).name;
        config.set(steps, saved.value(steps));
    }
    *workload = config.read().map_err(|why| refusal(&path, why))?;
    Ok(())
}

/// Collective: settles which checkpoint a run starts from, and hands on the settings with which
/// the simulation first read its files.
pub fn complete(options: &mut Options, context: &Context) -> Result<()> {
    let on_root =
        |path: &Path| (context.comm.rank() == 0).then(|| Summary::read(path).ok()).flatten();
    // In a resumed sweep, an experiment goes on from the checkpoint that it left itself.
    if let Some(path) = options.checkpoint.as_deref().filter(|_| context.resumes) {
        let is_ours = on_root(path).is_some_and(|saved| {
            options.settings.iter().all(|(name, ours)| saved.settings.get(name) == Some(ours))
        });
        if context.comm.broadcast_value(0, Some(&is_ours))? {
            options.restart = Some(path.into());
        }
    }
    if let Some(mut saved) = options.restart.as_deref().and_then(on_root) {
        let first = InputSettings::names().filter_map(|name| saved.settings.remove_entry(name));
        options.settings.extend(first);
    }
    Ok(())
}
