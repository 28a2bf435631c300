//! Settings: how a workload declares them, and how flags and files give them values.

mod config;
mod lists;
mod rate;
mod spelling;
mod typed;
mod values;

use std::fmt::Display;
use std::str::FromStr;

pub use config::{Config, number, plain};
pub use lists::{Item, MOST_COMBINATIONS};
pub use rate::Rate;
pub use spelling::{normalise, unknown};
pub use typed::{Given, Key, Seconds, Settings, with_dashes};
pub(crate) use typed::{key, settings};

/// Gives the one spelling of a value, or the reason why it is none.
pub type Parser = fn(&str) -> Result<String, String>;

/// The [`Parser`] of a type that reads and prints itself.
pub fn canonical<T: FromStr<Err: Display> + Display>(text: &str) -> Result<String, String> {
    text.parse::<T>().map(|value| value.to_string()).map_err(|cause| cause.to_string())
}

#[derive(Clone, Debug)]
pub enum Kind {
    Count,
    Number,
    Bytes,
    Duration,
    Choice,
    Transport,
    Parsed { looks: &'static str, parse: Parser },
    Text,
    Input,
    Output,
}

commlayer::choice! {
    /// The value of a [`Setting::switch`].
    pub enum Switch ("switch") {
        /// As the bare flag gives it.
        On = "true",
        /// As without the flag.
        Off = "false",
    }
}

/// What a setting means for ranking and tuning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Part of what is asked: rows that differ in it are not compared.
    Problem,
    /// A way of doing the work: ranked, and searched by `tune`.
    Method,
    /// Neither, such as where the output goes.
    Incidental,
}

/// One flag of a workload, which is also a key of an experiment file.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub help: String,
    pub kind: Kind,
    pub role: Role,
    /// As a user would type it.
    pub default: Option<&'static str>,
    /// What `all` stands for.
    pub choices: Vec<String>,
    pub repeats: bool,
    /// Whether an input may also be the start of several files' names, which its workload finds.
    pub may_be_prefix: bool,
    /// Whether its flag needs no value.
    pub is_switch: bool,
    /// Whether resolving always turns it into other settings.
    pub is_shorthand: bool,
    /// The input that this output may overwrite.
    pub replaces: Option<&'static str>,
    tried: Option<Vec<String>>,
    least: f64,
    most: f64,
    positive: bool,
    is_single: bool,
}

fn spellings(values: impl IntoIterator<Item: Display>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

impl Setting {
    fn new(name: &'static str, help: &str, kind: Kind) -> Self {
        Self {
            name,
            help: help.to_string(),
            kind,
            role: Role::Problem,
            default: None,
            choices: Vec::new(),
            repeats: false,
            may_be_prefix: false,
            is_switch: false,
            is_shorthand: false,
            replaces: None,
            tried: None,
            least: f64::NEG_INFINITY,
            most: f64::INFINITY,
            positive: false,
            is_single: false,
        }
    }

    /// A whole number, from 1 unless [`Self::at_least`] says otherwise.
    pub fn count(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Count).at_least(1)
    }

    pub fn number(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Number)
    }

    pub fn bytes(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Bytes)
    }

    pub fn duration(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Duration)
    }

    pub fn choice(
        name: &'static str,
        help: &str,
        values: impl IntoIterator<Item: Display>,
    ) -> Self {
        Self::new(name, help, Kind::Choice).all(values)
    }

    /// A [`Switch`], whose flag needs no value.
    pub fn switch(name: &'static str, help: &str) -> Self {
        Self { is_switch: true, ..Self::choice(name, help, Switch::ALL) }
    }

    /// A value with a syntax of its own, which `looks` shows in the help.
    pub fn parsed(name: &'static str, help: &str, looks: &'static str, parse: Parser) -> Self {
        Self::new(name, help, Kind::Parsed { looks, parse })
    }

    /// A transport, or a family of them. It is a method.
    pub fn transport(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Transport).all(commlayer::TransportKind::ALL).method()
    }

    /// Text that is kept as typed and never sweeps.
    pub fn text(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Text)
    }

    /// A file that must exist.
    pub fn input(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Input)
    }

    /// A file that must be writable, and no other experiment's output or input.
    pub fn output(name: &'static str, help: &str) -> Self {
        Self::new(name, help, Kind::Output).incidental()
    }

    pub fn default(self, typed: &'static str) -> Self {
        Self { default: Some(typed), ..self }
    }

    /// Says what `all` stands for.
    pub fn all(self, values: impl IntoIterator<Item: Display>) -> Self {
        Self { choices: spellings(values), ..self }
    }

    pub fn at_least(self, least: u64) -> Self {
        Self { least: least as f64, ..self }
    }

    pub fn at_most(self, most: u64) -> Self {
        Self { most: most as f64, ..self }
    }

    pub fn positive(self) -> Self {
        Self { positive: true, ..self }
    }

    /// Several values make one list, not a sweep.
    pub fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }

    pub fn or_prefix(self) -> Self {
        Self { may_be_prefix: true, ..self }
    }

    /// It takes one value, and refuses a list.
    pub fn single(self) -> Self {
        Self { is_single: true, ..self }
    }

    pub fn shorthand(self) -> Self {
        Self { is_shorthand: true, ..self }
    }

    pub fn may_replace(self, input: &'static str) -> Self {
        Self { replaces: Some(input), ..self }
    }

    pub fn method(self) -> Self {
        Self { role: Role::Method, ..self }
    }

    pub fn incidental(self) -> Self {
        Self { role: Role::Incidental, ..self }
    }

    /// What `tune` tries, if not all the choices.
    pub fn tries(self, values: impl IntoIterator<Item: Display>) -> Self {
        Self { tried: Some(spellings(values)), ..self }
    }

    pub fn untuned(self) -> Self {
        Self { tried: Some(Vec::new()), ..self }
    }

    /// The values that `tune` tries, as a user would type them.
    pub fn candidates(&self) -> &[String] {
        self.tried.as_ref().unwrap_or(&self.choices)
    }

    pub fn sweeps(&self) -> bool {
        !matches!(self.kind, Kind::Text | Kind::Input | Kind::Output)
    }
}
