//! What the user says about files: which part to read, and what the files leave unsaid.

use super::{Dataset, Variable, listed};
use crate::{Error, Result};

/// Which variables, time, level and ensemble member to read, and in which units they are.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// `KEY=NAME`, such as `u=uwnd`: the variable that holds the quantity with that key.
    pub variables: Vec<String>,
    /// `VARIABLE=UNITS`, such as `uwnd=m/s`: gives or overrides the units of a field or coordinate.
    pub units: Vec<String>,
    /// `DIM=VALUE`, such as `number=2`: picks along a dimension by its coordinate's value.
    /// A dimension with no coordinate counts from 0.
    pub select: Vec<String>,
    /// A date in the file's calendar. A month or a day will do if it holds one time.
    pub time: Option<String>,
    /// Where there is no `time`: the time to read, counted from 0.
    pub time_index: usize,
    /// One level, such as `300hPa`; `None` reads all.
    pub level: Option<String>,
    /// Lets a field with one level serve other levels than the one that its file names.
    pub mixed_levels: bool,
    /// Lets fields of different dates be read together.
    pub mixed_times: bool,
    /// Turns a geopotential into a height, in m/s².
    pub gravity: f64,
}

impl Default for Selection {
    /// The first time and all levels, on Earth.
    fn default() -> Self {
        Self {
            variables: Vec::new(),
            units: Vec::new(),
            select: Vec::new(),
            time: None,
            time_index: 0,
            level: None,
            mixed_levels: false,
            mixed_times: false,
            gravity: spectral::GRAVITY,
        }
    }
}

impl Selection {
    /// Refuses an entry that is no pair, and a name that is given two values.
    pub(super) fn check(&self) -> Result<()> {
        for (flag, entries, form) in [
            ("variable", &self.variables, "KEY=NAME, such as u=uwnd"),
            ("units", &self.units, "VARIABLE=UNITS, such as uwnd=m/s"),
            ("select", &self.select, "DIM=VALUE, such as number=2"),
        ] {
            for entry in entries {
                let (name, value) = pair(entry)
                    .ok_or_else(|| Error::Input(format!("{flag}: `{entry}` is not {form}")))?;
                if pairs(entries).any(|other| other.0 == name && other.1 != value) {
                    return Err(Error::Input(format!("{flag}: `{name}` is named twice; keep one")));
                }
            }
        }
        Ok(())
    }

    /// Refuses `units` for a variable that none of `files` has, and a `select` that none of the
    /// variables that are `read` took. Such an entry is most likely misspelt.
    pub fn check_used(&self, files: &[&Dataset], read: &[&Variable]) -> Result<()> {
        let names = || files.iter().flat_map(|files| files.names());
        for (name, _) in pairs(&self.units) {
            if !names().any(|known| known.eq_ignore_ascii_case(name)) {
                return Err(Error::Input(format!(
                    "units: there is no variable `{name}` among [{}]",
                    listed(names())
                )));
            }
        }
        for (name, _) in pairs(&self.select) {
            if !read.iter().any(|variable| variable.is_selected_by(name)) {
                return Err(Error::Input(format!(
                    "select: `{name}` is no dimension or coordinate of {}",
                    listed(read.iter().map(|variable| variable.signature()))
                )));
            }
        }
        Ok(())
    }

    /// The variable that the user named for the quantity with this key.
    pub(super) fn variable_for(&self, key: &str) -> Option<&str> {
        value_of(&self.variables, key)
    }

    /// The units that the user gave a variable.
    pub(super) fn units_of(&self, variable: &str) -> Option<&str> {
        value_of(&self.units, variable)
    }
}

/// The names and values of entries such as `number=2`.
pub fn pairs(entries: &[String]) -> impl Iterator<Item = (&str, &str)> {
    entries.iter().filter_map(|entry| pair(entry))
}

fn pair(entry: &str) -> Option<(&str, &str)> {
    let (name, value) = entry.split_once('=')?;
    Some((name.trim(), value.trim())).filter(|(name, value)| !name.is_empty() && !value.is_empty())
}

fn value_of<'a>(entries: &'a [String], name: &str) -> Option<&'a str> {
    let exact = pairs(entries).find(|(own, _)| *own == name);
    let found = exact.or_else(|| pairs(entries).find(|(own, _)| own.eq_ignore_ascii_case(name)));
    found.map(|(_, value)| value)
}
