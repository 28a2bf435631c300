//! Reads a plan's settings from text such as `transport=measure, overlap=compute`.

use std::ffi::c_char;

use commlayer::{Comm, Error, Options, Overlap, Result, TransportKind, measure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::arguments::text;

/// The settings of a plan that has an algorithm.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Method {
    pub algorithm: Option<String>,
    transport: TransportKind,
    overlap: Overlap,
}

impl Method {
    pub fn options(&self) -> Options {
        Options::new(self.transport).with_overlap(self.overlap)
    }
}

/// Collective. A name that ends in `.toml` is a file that `bench-cli tune --save` wrote, and a lone
/// word is a transport.
///
/// # Safety
/// `settings` must be null or a string.
pub(crate) unsafe fn read<T: Default + Serialize + DeserializeOwned>(
    comm: &Comm,
    settings: *const c_char,
) -> Result<T> {
    // SAFETY: the caller makes the same promise.
    unsafe { read_or(comm, settings, T::default()) }
}

/// Collective. As [`read`], but a null or empty text stands for `usual`.
///
/// # Safety
/// As for [`read`].
pub(crate) unsafe fn read_or<T: Default + Serialize + DeserializeOwned>(
    comm: &Comm,
    settings: *const c_char,
    usual: T,
) -> Result<T> {
    // SAFETY: the caller makes the same promise.
    let settings = unsafe { text(settings) };
    comm.require_same("a plan's settings", &settings)?;
    if settings.is_empty() {
        return Ok(usual);
    }
    if settings.to_lowercase().ends_with(".toml") {
        return measure::load(comm, &settings, &[]);
    }
    let joined = settings.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut table = Map::new();
    for word in joined.split([',', ';', ' ', '\t', '\n']).filter(|word| !word.is_empty()) {
        let (key, value) = word.split_once('=').unwrap_or(("transport", word));
        let value = value.parse::<u64>().map_or_else(|_| Value::from(value), Value::from);
        if table.insert(key.to_lowercase().replace('_', "-"), value).is_some() {
            return Err(Error::Invalid(format!("the settings `{settings}` give {key} twice")));
        }
    }
    serde_json::from_value(table.into())
        .map_err(|cause| Error::Invalid(format!("the settings `{settings}`: {cause}")))
}
