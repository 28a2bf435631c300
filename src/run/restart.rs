//! Saves a model to a checkpoint, and continues from one.

use std::fmt::Display;
use std::fs::Permissions;
use std::path::Path;

use super::state::{Direction, Source, State};
use super::{Simulation, on_root, spell_time};
use crate::io::Description;
use crate::io::checkpoint::{Reader, Summary, Writer};
use crate::{Error, Result};

/// Collective. Replaces the checkpoint at `path`, or leaves it whole.
pub fn save(
    path: &Path,
    model: &mut impl Simulation,
    summary: &Summary,
    permissions: Option<Permissions>,
) -> Result<()> {
    let failure =
        |error| Error::Failed(format!("cannot write the checkpoint {}: {error}", path.display()));
    let (comm, step) = (model.comm().clone(), model.steps());
    let summary = Summary { step, ..summary.clone() };
    let mut writer =
        on_root(&comm, || Writer::begin(path, &summary, permissions).map_err(failure))?;
    let mut write =
        |values: &[f64]| writer.iter_mut().try_for_each(|file| file.part(values)).map_err(failure);
    State::visit(model, step, Direction::Out(&mut write))?;
    comm.agree(writer.map_or(Ok(()), Writer::commit).map_err(failure))
}

/// Collective. Sets the model's state from the checkpoint at `path`, for a run to `last_step`.
pub fn load(path: &Path, model: &mut impl Simulation, last_step: u64) -> Result<Summary> {
    let refusal = |why| Error::Input(format!("restart {}: {why}", path.display()));
    let (comm, description) = (model.comm().clone(), model.describe());
    let mut reader = on_root(&comm, || Reader::open(path).map_err(refusal))?;
    let saved: Summary = comm.broadcast_value(0, reader.as_ref().map(|reader| &reader.summary))?;
    check_same_simulation(&saved, &description).map_err(refusal)?;
    saved.check_end(last_step).map_err(refusal)?;
    let source = Source { reader: reader.as_mut(), origin: &saved.origin, refusal: &refusal };
    State::visit(model, saved.step, Direction::In(source))?;
    comm.agree(reader.map_or(Ok(()), Reader::end).map_err(refusal))?;
    if model.steps() != saved.step {
        return Err(Error::Failed(format!(
            "{} did not take the checkpoint's step; its `state` must call `State::steps`",
            description.model
        )));
    }
    Ok(saved)
}

fn check_same_simulation(saved: &Summary, ours: &Description) -> Result<(), String> {
    fn same<T: PartialEq + Display>(name: &str, theirs: T, ours: T) -> Result<(), String> {
        match theirs == ours {
            true => Ok(()),
            false => {
                Err(format!("it is from another simulation, with {name} {theirs} and not {ours}"))
            }
        }
    }
    same("the model", &saved.model, &ours.model)?;
    same("problem", &saved.problem, &ours.problem)?;
    same("a level count of", saved.levels.values.len(), ours.levels.values.len())?;
    same("dt", saved.dt().unwrap_or(f64::NAN), ours.dt)?;
    same("radius", saved.planet.radius, ours.planet.radius)?;
    same("rotation", saved.planet.rotation, ours.planet.rotation)?;
    same("gravity", saved.planet.gravity, ours.planet.gravity)
}

impl Summary {
    /// Says why a run that ends at `last_step` cannot continue from here, if it cannot.
    pub fn check_end(&self, last_step: u64) -> Result<(), String> {
        if self.step <= last_step {
            return Ok(());
        }
        let time = self.step as f64 * self.dt().unwrap_or(f64::NAN);
        Err(format!(
            "it is at step {} ({}), past the end at step {last_step}; steps and times count from \
             the simulation's very start, so ask for a later end",
            self.step,
            spell_time(time, self.time_unit.as_deref())
        ))
    }
}
