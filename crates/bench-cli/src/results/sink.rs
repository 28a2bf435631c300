//! Where records go: files as they come, and the table at the end.

use std::path::{Path, PathBuf};

use halospec::io::Lock;

use super::{ResultFile, Status, csv, limits, rank, table};
use crate::error::{Error, Result};
use crate::files::{self, is_dash, is_stream};
use crate::launch::{self, tell};

/// The files that a whole run writes. `-` is standard output.
#[derive(Clone, Debug, Default)]
pub struct Destinations {
    pub json: Option<PathBuf>,
    pub csv: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub save: Option<PathBuf>,
}

impl Destinations {
    /// Each flag that was given, with its file.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let flags = [
            ("json", &self.json),
            ("csv", &self.csv),
            ("trace", &self.trace),
            ("save", &self.save),
        ];
        flags.into_iter().filter_map(|(flag, path)| Some((flag, path.as_deref()?)))
    }

    /// Keeps other jobs from writing these files, for as long as the locks live.
    pub fn lock(&self) -> Result<Vec<Lock>> {
        let files = self.named().filter(|(_, path)| !is_dash(path));
        files.map(|(flag, path)| Ok(Lock::take(flag, path, &mut tell)?)).collect()
    }

    fn takes_standard_output(&self) -> bool {
        self.named().any(|(_, path)| is_dash(path))
    }

    /// Shows text on standard output, unless a file goes there.
    pub fn show(&self, text: &str, quiet: bool) -> Result<()> {
        if !self.takes_standard_output() {
            launch::print(text)?;
        } else if !quiet {
            tell(text.trim_end());
        }
        Ok(())
    }
}

/// Used on rank 0 only.
pub struct Sink<'a> {
    pub file: ResultFile,
    pub to: &'a Destinations,
    /// The files that were there before this run.
    earlier: Vec<&'a Path>,
}

impl<'a> Sink<'a> {
    pub fn new(file: ResultFile, to: &'a Destinations) -> Self {
        let paths = to.named().map(|(_, path)| path);
        let earlier = paths.filter(|path| !is_dash(path) && !is_stream(path) && path.exists());
        Self { file, to, earlier: earlier.collect() }
    }

    /// Replaces the result files with the records so far. Streams are written only at the `end`,
    /// and an earlier run's file stays until something has run.
    pub fn save(&mut self, end: bool) -> Result<()> {
        let has_run = self.file.results.iter().any(|record| record.status != Status::Skipped);
        let due = |path: &&Path| match is_dash(path) || is_stream(path) {
            true => end,
            false => has_run || !self.earlier.contains(path),
        };
        let (json, csv) = (self.to.json.as_deref().filter(due), self.to.csv.as_deref().filter(due));
        if end || json.or(csv).is_some() {
            rank(&mut self.file.results);
        }
        if let Some(path) = json {
            let text = serde_json::to_string_pretty(&self.file).map_err(Error::failed)?;
            files::write_or_print(path, &(text + "\n"))?;
        }
        csv.map_or(Ok(()), |path| files::write_or_print(path, &csv::render(&self.file)?))
    }

    /// Saves, shows the table and the failures, and gives the exit status.
    pub fn close(&mut self, quiet: bool) -> Result<u8> {
        if !self.to.takes_standard_output() {
            return self.save(true).and(self.show(quiet));
        }
        // The file goes last, so that a launcher cannot mix the table into it.
        rank(&mut self.file.results);
        let status = self.show(quiet);
        self.save(true).and(status)
    }

    fn show(&self, quiet: bool) -> Result<u8> {
        let records = &self.file.results;
        if self.file.pending == 0 && records.iter().all(|record| record.status == Status::Skipped) {
            return Err(Self::nothing_can_run(records));
        }
        let label = self.file.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
        let mut text = format!(
            "{label}{}\n{}",
            self.file.machine.summary(),
            table::render(records, self.file.study.as_deref())
        );
        let broken = limits::broken(records);
        if let Some(verdict) = limits::verdict(records, self.file.pending) {
            text += "\n";
            text.extend(broken.iter().map(|line| format!("limit broken: {line}\n")));
            text += &format!("{verdict}\n");
        }
        self.to.show(&text, quiet)?;
        let failures = table::reasons(records, Status::Failed);
        failures.iter().for_each(|failure| tell(&format!("error: {failure}")));
        let unchecked = limits::unchecked(records, self.file.pending);
        Ok(u8::from(failures.len() + broken.len() + unchecked > 0))
    }

    /// The error of a sweep whose `records` are all skipped.
    pub fn nothing_can_run(records: &[super::Record]) -> Error {
        match table::reasons(records, Status::Skipped).as_slice() {
            [reason] => Error::input(reason),
            reasons => Error::input(format!("nothing can run here:\n  {}", reasons.join("\n  "))),
        }
    }
}
