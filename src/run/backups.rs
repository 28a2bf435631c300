//! Decides what becomes of the files that an earlier run left, so that none of its work is lost.
//! Only rank 0 runs this.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Options;
use super::interval::record_due;
use crate::io::checkpoint::Summary;
use crate::io::files::{self, identity};
use crate::io::{Header, Lock, Writer, kind};
use crate::{Error, Result};

/// Checks that each of the run's files may be written, and locks it against other jobs.
pub fn claim(options: &Options, warn: &mut dyn FnMut(&str)) -> Result<Vec<Lock>> {
    let (mut locks, mut writers) = (Vec::new(), HashMap::new());
    for (setting, path, new) in options.written() {
        if let Some(other) = writers.insert(identity(path), setting) {
            return Err(Error::Input(format!(
                "{other} and {setting} would both write {}; give each its own file",
                path.display()
            )));
        }
        if options.inputs().iter().any(|input| identity(input) == identity(path)) {
            return Err(Error::Input(format!(
                "{setting}: the run starts from {}, and would destroy it; choose another name",
                path.display()
            )));
        }
        files::check_writable(setting, path).map_err(|why| Error::Input(why.to_string()))?;
        locks.push(Lock::take(setting, path, warn)?);
        kind::check(setting, path, kind::of(path), new)?;
    }
    Ok(locks)
}

/// A run that has its first state and has written nothing yet.
pub struct NewRun<'a> {
    pub options: &'a Options,
    /// What its checkpoints will say. The step is the one that it starts from.
    pub summary: &'a Summary,
    pub header: &'a Header,
    /// Whether it restarts with other parameters than the checkpoint's.
    pub changes_parameters: bool,
    /// Whether the run that it continues ended between two of its regular records.
    pub was_off_schedule: bool,
}

impl NewRun<'_> {
    /// Backs up what the run would destroy. Gives the steps of the output's records that it keeps.
    pub fn make_room(&self, warn: &mut dyn FnMut(&str)) -> Result<Vec<u64>> {
        let options = self.options;
        let holds_data =
            |path: &&Path| fs::metadata(path).is_ok_and(|f| f.is_file() && f.len() > 0);
        let output = options.output.as_deref().filter(holds_data);
        let checkpoint =
            options.checkpoint.as_deref().filter(holds_data).filter(|_| !options.saves_in_place());

        let (mut kept, mut loses_records) = (Vec::new(), false);
        let mut replaced_output = output;
        if let Some(path) = output {
            match (self.records_in(path), &options.restart) {
                (Ok((steps, _)), Some(_)) => {
                    let dropped: Vec<_>;
                    (kept, dropped) =
                        steps.into_iter().partition(|&step| step <= self.summary.step);
                    loses_records = !dropped.iter().all(|&step| self.remakes_record(step));
                    replaced_output = output.filter(|_| !dropped.is_empty());
                    // An unbroken run has no record at the step where the last run ended.
                    let is_surplus = self.was_off_schedule && self.summary.step < options.steps;
                    if is_surplus && kept.len() > 1 {
                        kept.pop_if(|step| *step == self.summary.step);
                    }
                }
                (Err(why), Some(_)) if !options.overwrite => {
                    return Err(Error::Input(format!(
                        "output {}: cannot append to it after the restart: {why}; name a new file",
                        path.display()
                    )));
                }
                (Ok((steps, has_our_settings)), None) => {
                    loses_records = !(has_our_settings && self.makes_exactly(&steps));
                }
                (Err(_), _) => loses_records = true,
            }
        }
        let loses_checkpoint = checkpoint.is_some_and(|path| !self.remakes_checkpoint(path));
        if options.overwrite || !(loses_records || loses_checkpoint) {
            return Ok(kept);
        }
        // A checkpoint and its output belong together, so both are kept if either must be.
        let is_continued = !kept.is_empty();
        let checkpoint = checkpoint.map(|path| back_up(path, false)).transpose()?;
        let output = replaced_output.map(|path| back_up(path, is_continued)).transpose()?;
        warn(&warning(checkpoint, output));
        Ok(kept)
    }

    /// The steps of the records in an output file of this simulation, and whether a run with our
    /// settings created it.
    fn records_in(&self, path: &Path) -> Result<(Vec<u64>, bool), String> {
        let (times, has_our_settings) =
            Writer::inspect(path, self.header).map_err(|why| why.to_string())?;
        let step = |seconds: f64| (seconds / self.header.description.dt).round() as u64;
        Ok((times.into_iter().map(step).collect(), has_our_settings))
    }

    /// Whether the run will write the record of `step` again, with the same values.
    fn remakes_record(&self, step: u64) -> bool {
        let Options { steps: last, output_every, .. } = *self.options;
        let is_due = |every| record_due(step, self.header.description.dt, every);
        let is_recorded = step == last || step < last && output_every.is_some_and(is_due);
        is_recorded && !self.changes_parameters
    }

    /// Whether `steps` are the records of this run, from its start to its end.
    fn makes_exactly(&self, steps: &[u64]) -> bool {
        steps.first() == Some(&self.summary.step)
            && steps.last() == Some(&self.options.steps)
            && steps[1..].iter().all(|&step| self.remakes_record(step))
    }

    /// Whether the file at `path` is the checkpoint that this run will end with.
    fn remakes_checkpoint(&self, path: &Path) -> bool {
        Summary::read(path) == Ok(Summary { step: self.options.steps, ..self.summary.clone() })
    }
}

/// A file, and the name of its backup.
type Backup<'a> = (&'a Path, PathBuf);

/// Moves a file to its next numbered backup, or copies it there if it `stays` in use.
fn back_up(path: &Path, stays: bool) -> Result<Backup<'_>> {
    let keep = || -> io::Result<PathBuf> {
        // A link stays as it is, and the file that it points to is backed up.
        let file = if path.is_symlink() { identity(path) } else { path.to_owned() };
        let backup = files::next_backup(&file, Lock::is_taken)?;
        match stays {
            true => files::copy_atomically(&file, &backup),
            false => fs::rename(&file, &backup),
        }
        .map(|()| backup)
    };
    keep().map(|backup| (path, backup)).map_err(|cause| {
        Error::Input(format!(
            "cannot back up {}: {cause}; choose another name, or replace it with --overwrite",
            path.display()
        ))
    })
}

fn warning(checkpoint: Option<Backup>, output: Option<Backup>) -> String {
    let kept: Vec<_> = (checkpoint.iter().chain(&output))
        .map(|(path, backup)| format!("{} as {}", path.display(), backup.display()))
        .collect();
    let flag = |name, backup: &Option<Backup>| {
        backup.as_ref().map(|(_, backup)| format!(" --{name} {}", backup.display()))
    };
    format!(
        "warning: kept the earlier {}; to continue that run instead, use{}{}; to keep no backups, \
         add --overwrite",
        kept.join(" and "),
        flag("restart", &checkpoint).unwrap_or(" --restart with its checkpoint and".into()),
        flag("output", &output).unwrap_or_default()
    )
}
