//! The settings that every model takes.

use std::path::PathBuf;

use halospec::run::{DAY, Options, Planet};

use super::restart;
use crate::workloads::prelude::*;

/// Step counts stay exact as f64.
const MOST_STEPS: f64 = 1e15;

settings! {
    /// How long a model runs, on which planet, and with which files.
    pub struct RunSettings {
        /// Days from the simulation's very start [default: 1; for advect, 12]
        days: Option<f64> = number().at_least(0).shorthand(),
        /// Steps from the simulation's very start, instead of days
        steps: Option<u64> = count().at_least(0),
        /// The planet's radius in metres [default: Earth's, 6.37122e6]
        radius: Option<f64> = number().positive(),
        /// The planet's angular velocity in radians a second [default: Earth's, 7.292e-5]
        rotation: Option<f64> = number(),
        /// The planet's gravity in m/s^2 [default: Earth's, 9.80616]
        gravity: Option<f64> = number().positive(),
        /// A checkpoint to continue from, with its settings
        restart: Option<PathBuf> = input(),
        /// A NetCDF file for the first and last states
        output: Option<PathBuf> = output(),
        /// Model time between further records
        output_every: Option<Seconds> = duration().incidental(),
        /// A PNG or SVG map of the first level at the end
        plot: Option<PathBuf> = output(),
        /// The variable of the output that the map shows [default: one that suits the case]
        plot_field: Option<String> = parsed("NAME", |name| Ok(name.to_lowercase())).incidental(),
        /// Where to save the state: at the end, and on SIGUSR1, SIGTERM or Ctrl-C
        checkpoint: Option<PathBuf> = output().may_replace(key!(RunSettings.restart).name),
        /// Model time between further checkpoints
        checkpoint_every: Option<Seconds> = duration().incidental(),
    }
}

impl RunSettings {
    pub fn planet(&self) -> Planet {
        let earth = Planet::EARTH;
        Planet {
            radius: self.radius.unwrap_or(earth.radius),
            rotation: self.rotation.unwrap_or(earth.rotation),
            gravity: self.gravity.unwrap_or(earth.gravity),
        }
    }

    /// Says what a map shows if the user does not.
    pub fn default_plot_field(&mut self, name: &str) {
        if self.plot.is_some() {
            self.plot_field.get_or_insert(name.into());
        }
    }

    /// Checks the settings, turns days into steps, and gives the time step. That is `dt` if the
    /// user chose one. Otherwise it is `default_dt`, or a little less so that the run ends on time.
    pub fn resolve(&mut self, dt: Option<f64>, default_dt: f64) -> Result<f64> {
        self.options().check()?;
        self.planet().check()?;
        let mut length = dt.unwrap_or(default_dt);
        match (self.days.take(), self.steps) {
            (Some(_), Some(_)) => {
                return Err(Error::input("days: give either days or steps, not both"));
            }
            (None, Some(_)) => {}
            (days, None) => {
                let seconds = days.unwrap_or(1.0) * DAY;
                let mut steps = seconds / length;
                if steps > MOST_STEPS {
                    return Err(Error::input(format!(
                        "days: that is more than {MOST_STEPS:e} steps; ask for fewer"
                    )));
                }
                if dt.is_none() && (steps - steps.round()).abs() > 1e-3 {
                    steps = steps.ceil();
                    length = seconds / steps;
                }
                self.steps = Some((steps - 1e-3).ceil() as u64);
            }
        }
        if let Some((path, last)) = self.restart.as_deref().zip(self.steps) {
            restart::read(path)?.check_end(last).map_err(|why| restart::refusal(path, why))?;
        }
        Ok(length)
    }

    /// Whether rank 0 gathers whole levels, and so needs the memory for them.
    pub fn gathers(&self) -> bool {
        [&self.restart, &self.output, &self.plot, &self.checkpoint].into_iter().any(Option::is_some)
    }

    /// The library's form of these settings.
    pub(super) fn options(&self) -> Options {
        Options {
            steps: self.steps.unwrap_or(0),
            restart: self.restart.clone(),
            output: self.output.clone(),
            output_every: self.output_every.map(|every| every.0),
            plot: self.plot.clone(),
            plot_field: self.plot_field.clone(),
            checkpoint: self.checkpoint.clone(),
            checkpoint_every: self.checkpoint_every.map(|every| every.0),
            ..Options::default()
        }
    }
}
