//! What holds for a whole run, whether the command line or an experiment file says it.

use std::path::PathBuf;

use crate::launch::{Machine, Start};
use crate::results::{Destinations, ResultFile};
use crate::units::{parse_count, parse_duration};

pub const DEFAULT_SEED: u64 = 1;
const LONGEST_LABEL: usize = 200;
const MOST_SAMPLES: u64 = 100_000;

/// The flags of a whole run.
#[derive(Clone, Default)]
pub struct Flags {
    pub start: Start,
    pub seed: Option<u64>,
    pub label: Option<String>,
    /// What the experiment file gives as its `study`.
    pub study: Option<String>,
    pub to: Destinations,
    pub resume: bool,
    pub overwrite: bool,
    pub dry_run: bool,
    /// The experiment file.
    pub source: Option<PathBuf>,
}

impl Flags {
    /// A result file of this run, with no results yet.
    pub fn result_file(&self, machine: &Machine) -> ResultFile {
        let (label, study) = (self.label.clone(), self.study.clone());
        ResultFile { label, study, ..ResultFile::new(machine, self.seed()) }
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }
}

pub fn count_up_to(text: &str, most: u64) -> Result<usize, String> {
    match parse_count(text)? {
        count if (1..=most).contains(&count) => Ok(count as usize),
        _ => Err(format!("`{text}` is not between 1 and {most}")),
    }
}

pub fn parse_samples(text: &str) -> Result<usize, String> {
    count_up_to(text, MOST_SAMPLES)
}

/// A name for a launch or a study.
pub fn parse_label(text: &str) -> Result<String, String> {
    let text = text.trim();
    if text.is_empty() || text.chars().count() > LONGEST_LABEL || text.contains(char::is_control) {
        return Err(format!("give one line of 1 to {LONGEST_LABEL} characters"));
    }
    Ok(text.into())
}

pub fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim().parse().or_else(|_| parse_count(text))
}

/// A duration above zero, in which a bare number means seconds.
pub fn parse_time_limit(text: &str) -> Result<f64, String> {
    let seconds = parse_duration(text)
        .or_else(|cause| parse_duration(&format!("{text}s")).map_err(|_| cause))?;
    if seconds > 0.0 { Ok(seconds) } else { Err(format!("`{text}` must be longer than zero")) }
}
