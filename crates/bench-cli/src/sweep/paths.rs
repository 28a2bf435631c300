//! The files of a sweep: their placeholders, and that none overwrites another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use halospec::io::kind;

use crate::error::{Error, Result};
use crate::files::{self, check_writable, identity, is_dash, is_stream};
use crate::measure::Experiment;
use crate::results::Destinations;
use crate::settings::{Config, Kind, Setting, key, normalise, unknown};
use crate::workloads::{Common, RunSettings};

/// The names that the `{placeholders}` of a path hold.
fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Replaces `{del2}` in file names. Defaults that resolving computes are known only at the `end`.
pub fn fill_placeholders(settings: &[Setting], config: &mut Config, end: bool) -> Result<()> {
    let sweeping = || settings.iter().filter(|setting| setting.sweeps());
    for file in settings.iter().filter(|setting| matches!(setting.kind, Kind::Input | Kind::Output))
    {
        let mut paths = config.list(file.name);
        for path in paths.iter_mut().filter(|path| !Path::new(path).exists()) {
            for name in placeholders(&path.clone()) {
                let setting = sweeping().find(|setting| setting.name == normalise(name));
                match setting.and_then(|setting| Some((setting, config.value(setting.name)?))) {
                    Some((setting, value)) => {
                        let text = match (&setting.kind, value.as_f64()) {
                            (Kind::Number, Some(large)) if large.abs() >= 1e7 => {
                                format!("{large:e}")
                            }
                            (Kind::Number, _) => value.to_string(),
                            _ => setting.show(value),
                        };
                        *path =
                            path.replace(&format!("{{{name}}}"), &text.replace([':', '/'], "-"));
                    }
                    None if end => {
                        let known: Vec<_> = sweeping()
                            .map(|setting| setting.name)
                            .filter(|name| config.has(name))
                            .collect();
                        return Err(Error::input(format!(
                            "{}: {}",
                            file.name,
                            unknown("placeholder", name, &known)
                        )));
                    }
                    None => {}
                }
            }
        }
        match paths.as_slice() {
            [] => {}
            [path] if !file.repeats => config.set(file.name, path),
            _ => config.set(file.name, paths),
        }
    }
    Ok(())
}

pub fn check_inputs(settings: &[Setting], config: &Config) -> Result<()> {
    let inputs = settings.iter().filter(|setting| matches!(setting.kind, Kind::Input));
    for setting in inputs.filter(|setting| !setting.may_be_prefix) {
        for path in config.list(setting.name) {
            if let Err(cause) = std::fs::metadata(&path) {
                let (name, is_list) = (setting.name, setting.repeats && path.contains(','));
                let way_out = if is_list {
                    format!("; give --{name} once for each file")
                } else {
                    String::new()
                };
                return Err(Error::input(format!("{name}: cannot read {path}: {cause}{way_out}")));
            }
        }
    }
    Ok(())
}

/// The files that an input setting reads. A prefix stands for the files `PREFIX.*.prof`.
pub fn files_of(setting: &Setting, config: &Config) -> Vec<PathBuf> {
    let expand = |path: PathBuf| {
        if path.exists() || !setting.may_be_prefix {
            return vec![path];
        }
        let start = format!("{}.", path.file_name().unwrap_or_default().display());
        let entries = std::fs::read_dir(identity(&path).with_file_name(""));
        let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let is_part = |name: &String| name.starts_with(&start) && name.ends_with(".prof");
        let parts = names.filter_map(|name| name.into_string().ok()).filter(is_part);
        parts.map(|name| path.with_file_name(name)).collect()
    };
    config.list(setting.name).into_iter().map(PathBuf::from).flat_map(expand).collect()
}

/// Whether it writes a file of its own.
pub fn writes_files(experiment: &Experiment) -> bool {
    let settings = experiment.workload.settings();
    settings
        .iter()
        .any(|setting| matches!(setting.kind, Kind::Output) && experiment.config.has(setting.name))
}

/// Who reads or writes a file: a setting of an experiment, or a flag of the whole run.
#[derive(Clone, Copy, PartialEq)]
struct User {
    name: &'static str,
    experiment: Option<usize>,
}

/// Refuses an output that cannot be written, or that would overwrite an input or another output.
/// `source` is the experiment file.
pub fn check_outputs(
    experiments: &[Experiment],
    to: &Destinations,
    source: Option<&Path>,
) -> Result<()> {
    let mut readers: HashMap<PathBuf, Vec<User>> = HashMap::new();
    readers.extend(source.map(|path| {
        (identity(path), vec![User { name: "the experiment file", experiment: None }])
    }));
    let mut outputs: Vec<_> = to
        .named()
        .map(|(name, path)| (User { name, experiment: None }, path.to_path_buf(), None))
        .collect();
    for experiment in experiments.iter().filter(|experiment| experiment.skip.is_none()) {
        for setting in experiment.workload.settings().iter().filter(|setting| !setting.sweeps()) {
            let user = User { name: setting.name, experiment: Some(experiment.index) };
            for path in files_of(setting, &experiment.config) {
                match setting.kind {
                    Kind::Input => readers.entry(identity(&path)).or_default().push(user),
                    Kind::Output if experiment.config.read::<Common>()?.replicas > 1 => {
                        return Err(Error::input(format!(
                            "{}: every replica would write the same file; leave out one of the two",
                            setting.name
                        )));
                    }
                    Kind::Output => outputs.push((
                        user,
                        path,
                        setting.replaces.map(|name| User { name, ..user }),
                    )),
                    _ => {}
                }
            }
        }
    }
    let mut writers = HashMap::new();
    for (writer, path, may_replace) in outputs {
        let (name, shown, file) = (writer.name, path.display(), identity(&path));
        if let Some(reader) =
            readers.get(&file).into_iter().flatten().find(|&&reader| Some(reader) != may_replace)
        {
            return Err(Error::input(format!(
                "{name}: {shown} is also an input ({}); choose another name",
                reader.name
            )));
        }
        if let Some(other) = writers.insert(file, writer).filter(|_| !is_stream(&path)) {
            return Err(Error::input(clash(experiments, other, writer, &path)));
        }
        if !(is_dash(&path) && writer.experiment.is_none()) {
            check_writable(name, &path, kind_written_by(name))?;
        }
    }
    Ok(())
}

fn kind_written_by(name: &str) -> Option<&'static str> {
    let kinds = [
        ("json", files::JSON_RESULTS),
        ("csv", files::CSV_RESULTS),
        ("save", files::EXPERIMENTS),
        (key!(RunSettings.output).name, kind::NETCDF),
        (key!(RunSettings.checkpoint).name, kind::CHECKPOINT),
    ];
    kinds.into_iter().find(|(writer, _)| *writer == name).map(|(_, kind)| kind)
}

fn clash(experiments: &[Experiment], first: User, second: User, path: &Path) -> String {
    let differing =
        first.experiment.zip(second.experiment).filter(|_| first.name == second.name).and_then(
            |(a, b)| {
                let (a, b) = (&experiments[a].config, &experiments[b].config);
                a.iter().find(|(name, value)| b.value(name) != Some(value)).map(|(name, _)| name)
            },
        );
    match differing {
        Some(setting) => {
            let extension =
                path.extension().map(|text| format!(".{}", text.display())).unwrap_or_default();
            format!(
                "{}: several experiments would write {}; put a placeholder in the name, as in \
                 {}-{{{setting}}}{extension}",
                second.name,
                path.display(),
                path.with_extension("").display()
            )
        }
        None => format!(
            "{} and {} would both write {}; give each its own file",
            first.name,
            second.name,
            path.display()
        ),
    }
}
