//! Saves the model to a checkpoint and continues from one. Rank 0 holds one level at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::Value;
use spectral::{Model, Parameters};

use super::physics::{self, DAY, fill};
use super::{OF_FILES, Origin, file_names};
use crate::settings::plain;
use crate::workloads::prelude::*;
use halospec::io::checkpoint::{Reader, Summary, Writer};

/// What makes a simulation the one that it is. The two time levels are `dt` apart.
const FIXED: [&str; 5] = ["problem", "case", "alpha", "perturbation", "dt"];
/// What a restart keeps unless it is told otherwise.
const KEPT: [&str; 3] = ["asselin", "del2", "del4"];

fn refusal(path: &Path, why: impl Display) -> Error {
    Error::input(format!("restart {}: {why}", path.display()))
}

/// Takes the simulation's settings from the checkpoint, and refuses others.
pub fn resolve(config: &mut Config) -> Result<Parameters> {
    let path: PathBuf = config.by_name("restart")?;
    let saved = Reader::open(&path).map_err(|why| refusal(&path, why))?.summary;
    let another = |name: &str, theirs: &str, ours: &str| {
        let why = format!("it is from another simulation, with {name} {theirs} and not {ours}");
        refusal(&path, format!("{why}; leave out --{name} to continue it"))
    };
    // The first run's command can be repeated as it was; its files are not read again.
    for &name in OF_FILES.iter().filter(|name| config.has(name)) {
        let theirs = match saved.settings.get(name) {
            Some(Value::Array(values)) => values.iter().map(plain).collect(),
            Some(value) => vec![plain(value)],
            // Beside a height from a file, it had no effect.
            None if name == "depth" => continue,
            None => vec!["none".into()],
        };
        let (theirs, ours) = (file_names(&theirs), file_names(&config.list(name)));
        if theirs != ours {
            return Err(another(name, &theirs, &ours));
        }
    }
    config.reset(OF_FILES);
    if let Some(case) = config.optional::<String>("case")?.filter(|case| *case != saved.origin) {
        return Err(another("case", &saved.origin, &case));
    }
    for name in FIXED.into_iter().chain(KEPT) {
        let Some(theirs) = saved.settings.get(name) else { continue };
        fill(config, name, theirs);
        let ours: String = config.by_name(name)?;
        if FIXED.contains(&name) && ours != plain(theirs) {
            return Err(another(name, &plain(theirs), &ours));
        }
    }
    let parameters = physics::parameters(config).map_err(|why| refusal(&path, why))?;
    if !config.has("days") {
        fill(config, "steps", saved.settings.get("steps"));
    }
    physics::resolve(config, parameters)?;
    let (steps, done) = (config.by_name::<u64>("steps")?, saved.step);
    if steps < done {
        let day = done as f64 * parameters.dt / DAY;
        return Err(refusal(
            &path,
            format!(
                "it is at step {done} (day {day:.2}), past the end at step {steps}; steps and days \
                 count from the simulation's very start, so ask for more"
            ),
        ));
    }
    Ok(parameters)
}

/// Collective: the checkpoint that the run starts from, if any. In a resumed sweep, that is the one
/// which this same experiment has left.
pub fn checkpoint_to_load(config: &Config, context: &Context) -> Result<Option<PathBuf>> {
    if let Some(path) = config.optional::<PathBuf>("checkpoint")?.filter(|_| context.resumes) {
        let is_ours = |saved: Summary| {
            config.iter().all(|(name, ours)| saved.settings.get(name) == Some(ours))
        };
        let found = (context.comm.rank() == 0)
            .then(|| Reader::open(&path).is_ok_and(|reader| is_ours(reader.summary)));
        if context.comm.broadcast_value(0, found.as_ref())? {
            return Ok(Some(path));
        }
    }
    config.optional("restart")
}

/// Collective: sets the model's state from the checkpoint at `path`.
pub fn load(path: &Path, config: &Config, context: &Context, model: &mut Model) -> Result<Origin> {
    let comm = &context.comm;
    let opened = (comm.rank() == 0).then(|| Reader::open(path)).transpose();
    let mut reader = comm.agree(opened.map_err(|why| refusal(path, why)))?;
    let saved: Summary = comm.broadcast_value(0, reader.as_ref().map(|reader| &reader.summary))?;
    if saved.problem != model.transform().problem() {
        return Err(refusal(path, format!("it holds {}, which is another problem", saved.problem)));
    }
    for level in 0..saved.problem.levels() {
        let state = reader.as_mut().map(Reader::level).transpose();
        let state = comm.agree(state.map_err(|why| refusal(path, why)))?;
        model.import_level(0, level, state.as_ref())?;
    }
    model.set_steps(saved.step);
    let (steps, day) = (config.by_name::<u64>("steps")?, model.time() / DAY);
    context.say(format!(
        "continuing {} from step {} (day {day:.2}) to step {steps}",
        saved.origin, saved.step
    ));
    let mut inherited = saved.settings;
    inherited.retain(|name, _| OF_FILES.contains(&name.as_str()));
    Ok(Origin {
        name: saved.origin,
        levels: saved.levels,
        start: saved.start,
        id: Some(saved.id),
        inherited,
    })
}

/// Collective: replaces the checkpoint at `path`, or leaves it whole.
pub fn save(path: &Path, model: &mut Model, summary: &Summary) -> Result<()> {
    let comm = model.transform().comm().clone();
    let summary = Summary { step: model.steps(), ..summary.clone() };
    let mut writer = (comm.rank() == 0).then(|| Writer::begin(path, &summary)).transpose();
    for level in 0..summary.problem.levels() {
        let state = model.export_level(0, level)?;
        if let (Ok(Some(open)), Some(state)) = (&mut writer, state)
            && let Err(error) = open.level(&state)
        {
            writer = Err(error);
        }
    }
    let written = writer.and_then(|writer| writer.map_or(Ok(()), Writer::commit));
    comm.agree(written.map_err(|error| {
        Error::failed(format!("cannot write the checkpoint {}: {error}", path.display()))
    }))
}
