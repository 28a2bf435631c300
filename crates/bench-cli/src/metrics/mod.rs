//! What a job reports beside its time: the name and the type of every metric.
//!
//! A result file holds a row's metrics as a JSON object. [`Metrics`] is that object, and a
//! [`Metric`] is the only way to read or write one of its entries. Entries that this version does
//! not know are kept as they are.

mod links;
mod lists;
mod table;
mod traffic;

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

pub use self::links::LinkMatrix;
pub use self::lists::{Candidate, PairTime, Phases, RankTime, SlowLink, SlowNode};
pub use self::table::*;
pub use self::traffic::TrafficMatrix;
use crate::units::format_number;

/// Names one metric whose value has the type `T`.
pub struct Metric<T> {
    pub column: Column,
    value: PhantomData<fn() -> T>,
}

/// A metric as a table shows it.
#[derive(Clone, Copy)]
pub struct Column {
    /// As in result files.
    pub name: &'static str,
    /// Writes a value with its unit.
    pub format: fn(f64) -> String,
}

impl<T> Metric<T> {
    pub const fn new(name: &'static str) -> Self {
        Self::with_unit(name, format_number)
    }

    const fn with_unit(name: &'static str, format: fn(f64) -> String) -> Self {
        Self { column: Column { name, format }, value: PhantomData }
    }
}

impl<T> Clone for Metric<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Metric<T> {}

/// A mean of counts. Files hold a whole one as `2`, not as `2.0`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Mean(pub f64);

impl Serialize for Mean {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        crate::settings::number(self.0).serialize(to)
    }
}

/// The metrics of one row, in the order in which they were set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Metrics(Map<String, Value>);

impl Metrics {
    /// `None` records that the value is unknown.
    pub fn set<T: Serialize>(&mut self, metric: Metric<T>, value: impl Into<Option<T>>) {
        let value = serde_json::to_value(value.into()).unwrap_or_default();
        self.0.insert(metric.column.name.into(), value);
    }

    /// The value, unless it is missing, unknown or, in a damaged file, of another type.
    pub fn get<T: DeserializeOwned>(&self, metric: Metric<T>) -> Option<T> {
        T::deserialize(self.0.get(metric.column.name)?).ok()
    }

    /// Whether the metric was set, even as unknown.
    pub fn has<T>(&self, metric: Metric<T>) -> bool {
        self.0.contains_key(metric.column.name)
    }

    /// A number with its unit.
    pub fn show(&self, column: Column) -> Option<String> {
        self.0.get(column.name)?.as_f64().map(column.format)
    }

    /// Moves all entries of `other` here.
    pub fn append(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    /// Every entry as the file holds it.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn typed_values_keep_the_spelling_of_result_files() {
        let mut metrics: Metrics = serde_json::from_value(json!({"of_a_later_one": [1]})).unwrap();
        metrics.set(MESSAGES, Mean(2.0));
        metrics.set(BYTES_SENT, None);
        metrics.set(PHASE_SECONDS, Phases(vec![("wait".into(), 0.5), ("fft".into(), 1.0)]));
        let text = r#"{"of_a_later_one":[1],"messages":2,"bytes_sent":null,"phase_seconds":{"wait":0.5,"fft":1.0}}"#;
        assert_eq!(json!(metrics).to_string(), text);
        assert_eq!((metrics.get(MESSAGES), metrics.get(BYTES_SENT)), (Some(Mean(2.0)), None));
        assert_eq!(metrics.get(PHASE_SECONDS).unwrap().seconds("fft"), 1.0);
    }
}
