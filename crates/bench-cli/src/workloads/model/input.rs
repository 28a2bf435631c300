//! The settings that say what a model reads from the user's files.

use std::path::PathBuf;

use halospec::io::{Calendar, Date, Levels};
use halospec::run::{Options, Planet};

use crate::settings::Switch;
use crate::workloads::prelude::*;

commlayer::choice! {
    /// Where the height of the free surface comes from.
    pub enum Height ("height") {
        /// From the files.
        File = "file",
        /// From a balance with the winds.
        Balanced = "balanced",
    }
}

settings! {
    /// What to read. A restart reads nothing, and refuses values other than the first run's.
    pub struct InputSettings {
        /// A NetCDF file with winds and perhaps height, instead of a case
        initial: Vec<PathBuf> = input().repeated(),
        /// A NetCDF file with the height of the ground
        orography: Option<PathBuf> = input(),
        /// The name of a variable in the files: u=NAME, v=NAME, h=NAME or orography=NAME
        variable: Vec<String> = text().repeated(),
        /// Gives or overrides a variable's units: VARIABLE=UNITS, such as uwnd=m/s
        units: Vec<String> = text().repeated(),
        /// Selects one coordinate of an extra dimension: DIM=VALUE, such as number=2
        select: Vec<String> = text().repeated(),
        /// The date to read
        time: Option<String> = parsed("2020-01-31T06:00", parse_time),
        /// The time to read, counted from 0 [default: 0]
        time_index: Option<usize> = count().at_least(0),
        /// The level to read [default: all]
        level: Option<String> = parsed("300hPa", parse_level),
        /// Combine fields even if their files name different levels
        mixed_levels: Option<Switch> = switch(),
        /// Combine fields even if their dates differ
        mixed_times: Option<Switch> = switch(),
        /// Take the height from the files, or compute one that balances the winds [default: file,
        /// if there is one]
        height: Option<Height> = choice(Height::ALL),
        /// The balanced surface's mean height in metres [default: 10000]
        depth: Option<f64> = number().positive(),
    }
}

fn parse_time(text: &str) -> std::result::Result<String, String> {
    let mut calendars = [Calendar::AllLeap, Calendar::EqualMonths].into_iter();
    match calendars.any(|calendar| Date::parse(text, calendar).is_some()) {
        true => Ok(text.to_owned()),
        false => Err(format!("`{text}` is not a date such as 2020-01-31 or 2020-01-31T06:00")),
    }
}

fn parse_level(text: &str) -> std::result::Result<String, String> {
    Levels::parse(text, "").map(|level| level.label(0).replace(' ', ""))
}

/// What a model must know of its files before it is built.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "netcdf"), allow(dead_code))]
pub struct Contents {
    pub levels: usize,
    /// The fastest wind in m/s.
    pub speed: f64,
    has_height: bool,
}

impl InputSettings {
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        Self::declare().into_iter().map(|setting| setting.name)
    }

    /// Refuses settings that cannot go together.
    pub fn check(&self) -> Result<()> {
        if let Some((name, _)) = self.to_config().iter().next().filter(|_| self.initial.is_empty())
        {
            return Err(Error::input(format!(
                "{name}: this setting describes an input file, so it needs --initial FILE as well"
            )));
        }
        if self.time.is_some() && self.time_index.is_some() {
            return Err(Error::input("time: give either time or time-index, not both"));
        }
        Ok(())
    }

    /// Reads and checks the files, if there are any, and fills in the defaults.
    pub fn resolve(&mut self, planet: Planet) -> Result<Option<Contents>> {
        if self.initial.is_empty() {
            return Ok(None);
        }
        let contents = self.contents(planet)?;
        if self.time.is_none() {
            self.time_index.get_or_insert(0);
        }
        (self.height, self.depth) = match contents.has_height {
            true => (Some(Height::File), None),
            false => (
                Some(Height::Balanced),
                self.depth.or(Some(halospec::models::pstswm::DEFAULT_DEPTH)),
            ),
        };
        Ok(Some(contents))
    }
}

#[cfg(feature = "netcdf")]
mod with_netcdf {
    use std::sync::{Mutex, PoisonError};

    use halospec::io::input::{Input, Request, Selection};

    use super::*;

    impl InputSettings {
        pub(in crate::workloads::model) fn add_to(&self, options: &mut Options, planet: Planet) {
            options.initial = (!self.initial.is_empty()).then(|| self.request(planet));
        }

        /// Opens the files once for all the combinations of a sweep.
        pub(super) fn contents(&self, planet: Planet) -> Result<Contents> {
            static KNOWN: Mutex<Vec<(Request, Contents)>> = Mutex::new(Vec::new());
            let request = self.request(planet);
            let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some((_, contents)) = known.iter().find(|(known, _)| *known == request) {
                return Ok(*contents);
            }
            let input = Input::open(&request)?;
            let (levels, has_height) = (input.levels.values.len(), input.has_height());
            let contents = Contents { levels, speed: input.speed, has_height };
            known.push((request, contents));
            Ok(contents)
        }

        fn request(&self, planet: Planet) -> Request {
            let height = self.height.map(|height| height == Height::File);
            Request {
                initial: self.initial.clone(),
                orography: self.orography.clone(),
                height: height.or(self.depth.map(|_| false)),
                selection: Selection {
                    variables: self.variable.clone(),
                    units: self.units.clone(),
                    select: self.select.clone(),
                    time: self.time.clone(),
                    time_index: self.time_index.unwrap_or(0),
                    level: self.level.clone(),
                    mixed_levels: self.mixed_levels == Some(Switch::On),
                    mixed_times: self.mixed_times == Some(Switch::On),
                    gravity: planet.gravity,
                },
            }
        }
    }
}

#[cfg(not(feature = "netcdf"))]
impl InputSettings {
    /// No run gets here with files to read, since resolving refuses them.
    pub(super) fn add_to(&self, _: &mut Options, _: Planet) {}

    fn contents(&self, _: Planet) -> Result<Contents> {
        Err(Error::input(format!("initial: {}", halospec::io::NO_NETCDF)))
    }
}
