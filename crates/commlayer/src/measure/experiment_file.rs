//! Reads settings from the file that `bench-cli tune --save` writes.

use crate::choice::normalize;
use crate::{Comm, Error, Options, Result};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::io::Read;
use std::path::Path;

const LARGEST_FILE: u64 = 1 << 20;

type Table = Map<String, Value>;

/// Collective. Reads the settings that `T` has from an experiment file, such as one that
/// `bench-cli tune --save` wrote. Only rank 0 opens the file.
///
/// `T` is [`Options`], or any struct whose fields are spelled as the file's keys.
/// A setting that the file lacks keeps its default, and the file's other keys are passed over.
///
/// If the file holds several experiments that differ in those settings, `select` must name one, as
/// in `&[("bytes", "1024")]`. Otherwise it may be empty.
pub fn load<T: Default + Serialize + DeserializeOwned>(
    comm: &Comm,
    path: impl AsRef<Path>,
    select: &[(&str, &str)],
) -> Result<T> {
    let path = path.as_ref();
    let Ok(Value::Object(defaults)) = serde_json::to_value(T::default()) else {
        return Err(Error::Invalid("only a struct can be read from an experiment file".into()));
    };
    let table = shared_table(comm, path, defaults, select)?;
    comm.agree(serde_json::from_value(table.into()).map_err(|cause| fault(path, cause)))
}

impl Options {
    /// Collective. Reads `transport`, `overlap` and `put-threads` from the file that
    /// `bench-cli tune --save` wrote; see [`load`].
    pub fn load(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        load(comm, path, &[])
    }
}

fn fault(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {cause}", path.display()))
}

/// Collective.
fn shared_table(
    comm: &Comm,
    path: &Path,
    defaults: Table,
    select: &[(&str, &str)],
) -> Result<Table> {
    let table = (comm.rank() == 0)
        .then(|| settings(&read(path)?, &defaults, select).map_err(|cause| fault(path, cause)));
    let table = comm.agree(table.transpose())?;
    comm.broadcast_value(0, table.as_ref())
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
        .map_err(|cause| Error::Io(format!("cannot read {}: {cause}", path.display())))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(fault(path, "it is over 1 MiB, so it is not an experiment file"));
    }
    Ok(text)
}

/// The `defaults`, with the values of the one experiment that is meant.
fn settings(text: &str, defaults: &Table, select: &[(&str, &str)]) -> Result<Table, String> {
    let file: Table = toml::from_str(text).map_err(|cause| {
        format!("not an experiment file; `bench-cli tune --save` writes one. {cause}")
    })?;
    let spelled = |table: Table| table.into_iter().map(|(key, value)| (normalize(&key), value));
    let mut shared: Table = spelled(file).collect();
    let own = match shared.remove("experiment") {
        Some(Value::Array(tables)) => tables,
        table => vec![table.unwrap_or_default()],
    };
    let complete = |own: Value| {
        let own = spelled(own.as_object().cloned().unwrap_or_default());
        shared.clone().into_iter().chain(own).collect::<Table>()
    };
    let experiments: Vec<Table> = own.into_iter().map(complete).collect();

    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_selected = |experiment: &&Table| {
        let has = |key, wanted| experiment.get(key).is_some_and(|v| normalize(&shown(v)) == wanted);
        select.iter().all(|&(key, wanted)| has(key, normalize(wanted)))
    };
    let mut meant: Vec<&Table> = experiments.iter().filter(is_selected).collect();
    if meant.is_empty() && experiments.len() == 1 {
        meant.extend(&experiments);
    }
    let mut found = meant.into_iter().map(|experiment| pick(experiment, defaults));
    let wanted = select.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>();
    let first = found.next().ok_or(format!("no experiment has {}", wanted.join(" and ")))??;
    for other in found {
        if other? != first {
            return Err("it holds several experiments with different settings; select one by a \
                        setting of its problem, or keep only one in the file"
                .into());
        }
    }
    Ok(first)
}

fn pick(experiment: &Table, defaults: &Table) -> Result<Table, String> {
    let (mut settings, mut is_empty) = (defaults.clone(), true);
    for (key, value) in experiment {
        let distance = |known: &&String| strsim::damerau_levenshtein(&normalize(known), key);
        let Some(known) = defaults.keys().min_by_key(distance) else { break };
        match (distance(&known), value) {
            (0, Value::Array(_)) if !defaults[known].is_array() => {
                return Err(format!("`{key}` is a list; keep one of its values"));
            }
            (0, _) => (settings[known], is_empty) = (value.clone(), false),
            (1, _) if key.len() > 4 => {
                return Err(format!("unknown setting `{key}`; did you mean `{known}`?"));
            }
            _ => {}
        }
    }
    if is_empty {
        let names: Vec<&str> = defaults.keys().map(String::as_str).collect();
        return Err(format!("it has none of the settings {}", names.join(", ")));
    }
    Ok(settings)
}
