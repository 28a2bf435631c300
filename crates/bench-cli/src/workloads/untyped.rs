//! Reads by name, for the two workloads that hold a whole `Config` instead of a struct.

use std::fmt::Display;
use std::str::FromStr;

use super::prelude::*;
use crate::settings::plain;
use crate::units;

impl Config {
    pub fn by_name<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::input(format!("{name}: give it a value")))
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.value(name).map(|value| plain(value).parse::<T>()).transpose();
        parsed.map_err(|cause| Error::input(format!("{name}: {cause}")))
    }

    /// The value of a duration.
    pub fn seconds(&self, name: &str) -> Result<Option<f64>> {
        let parsed = self.value(name).map(|value| units::parse_duration(&plain(value))).transpose();
        parsed.map_err(|cause| Error::input(format!("{name}: {cause}")))
    }

    /// Changes one group of settings.
    pub fn edit<S: Settings, R>(&mut self, change: impl FnOnce(&mut S) -> R) -> Result<R> {
        let mut settings = self.read()?;
        let result = change(&mut settings);
        self.store(&settings);
        Ok(result)
    }
}
