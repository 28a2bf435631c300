//! One value for each setting: a single combination of a sweep.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Given, Key, Kind, Setting, Settings};
use crate::error::{Error, Result};

/// Settings by name, as the result file holds them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config {
    values: Map<String, Value>,
    #[serde(skip)]
    defaults: Arc<Map<String, Value>>,
    #[serde(skip)]
    given: Given,
}

/// A number with one spelling: `2400`, never `2400.0`.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

/// A value as a user would type it.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(" "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl From<Map<String, Value>> for Config {
    fn from(values: Map<String, Value>) -> Self {
        Self { values, ..Self::default() }
    }
}

impl Config {
    /// Holds the defaults that are single values.
    pub fn of_defaults(settings: &[Setting]) -> Self {
        let single = |setting: &Setting| match setting.default_values().as_slice() {
            [value] => Some((setting.name.to_string(), value.clone())),
            _ => None,
        };
        let values: Map<_, _> = settings.iter().filter_map(single).collect();
        Self { defaults: Arc::new(values.clone()), values, given: Given::default() }
    }

    /// Sets a value as the user's own.
    pub fn give(&mut self, name: &'static str, value: Value) {
        self.values.insert(name.into(), value);
        if !self.given(name) {
            self.given.0.push(name);
        }
    }

    /// Undoes [`Self::give`].
    pub fn withdraw(&mut self, name: &str) {
        self.reset(&[name]);
        self.given.0.retain(|given| *given != name);
    }

    /// Whether the user gave the value, so that it is no default.
    pub fn given(&self, name: &str) -> bool {
        self.given.0.contains(&name)
    }

    pub fn all_given(&self) -> Given {
        self.given.clone()
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The settings of a workload or of one of its groups.
    pub fn read<S: Settings>(&self) -> Result<S> {
        S::read(self)
    }

    /// Replaces the values of these settings.
    pub fn store<S: Settings>(&mut self, settings: &S) {
        settings.write(self);
        // Choices are stored as text, even if they are numbers.
        for setting in S::declare().iter().filter(|setting| matches!(setting.kind, Kind::Choice)) {
            if let Some(value) = self.values.get_mut(setting.name).filter(|v| v.is_number()) {
                *value = plain(value).into();
            }
        }
    }

    /// One setting, unless it is missing or, in a damaged file, of another type.
    pub fn get<T: DeserializeOwned>(&self, key: Key<T>) -> Option<T> {
        self.field(key.name).ok()
    }

    /// The value of one field of a struct of settings.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Some(value) = self.value(name) else {
            let empty = T::deserialize(Value::Null).or_else(|_| serde_json::from_str("[]"));
            return empty.map_err(|_| Error::input(format!("{name}: give it a value")));
        };
        let number_in_text = |cause| serde_json::from_str(&plain(value)).map_err(|_| cause);
        let read = T::deserialize(value).or_else(number_in_text);
        read.map_err(|cause| Error::input(format!("{name}: {cause}")))
    }

    /// The values of a repeated setting.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.value(name) {
            Some(Value::Array(values)) => values.iter().map(plain).collect(),
            other => other.map(plain).into_iter().collect(),
        }
    }

    /// `None` or an empty list takes the setting out.
    pub fn set(&mut self, name: &str, value: impl Serialize) {
        let value = serde_json::to_value(value).unwrap_or_default();
        let value = value.as_f64().filter(|_| value.is_f64()).map_or(value, number);
        if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
            self.remove(name);
        } else {
            self.values.insert(name.into(), value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.values.shift_remove(name);
    }

    /// Says that these settings have no effect here: each gets its default, or goes.
    pub fn reset(&mut self, names: &[&str]) {
        for name in names {
            match self.defaults.get(*name).cloned() {
                Some(value) => self.set(name, value),
                None => self.remove(name),
            }
        }
    }

    /// Puts the values in the order of `settings`.
    pub fn order_as(&mut self, settings: &[Setting]) {
        let mut entries: Vec<_> = std::mem::take(&mut self.values).into_iter().collect();
        entries.sort_by_key(|(name, _)| settings.iter().position(|setting| setting.name == name));
        self.values = entries.into_iter().collect();
    }

    /// Text that is equal for two configs exactly when the settings that `counts` picks are.
    pub fn key(&self, counts: impl Fn(&str) -> bool) -> String {
        let entry = |(name, value): (&str, &Value)| {
            format!("{name}={}", value.as_f64().map_or_else(|| value.clone(), number))
        };
        let mut entries: Vec<_> = self.iter().filter(|(name, _)| counts(name)).map(entry).collect();
        entries.sort();
        entries.join(" ")
    }
}
