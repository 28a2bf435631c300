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
        /// The day on which to stop, counted from the start of the simulation even after a restart
        /// [default: 1; for advect, 12]
        days: Option<f64> = number().at_least(0).shorthand(),
        /// The step after which to stop, counted in the same way. It replaces --days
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
        /// Also write the state to --output at this interval of model time
        output_every: Option<Seconds> = duration().incidental(),
        /// A PNG or SVG map of the first level at the end
        plot: Option<PathBuf> = output(),
        /// The variable of the output that the map shows [default: one that suits the case]
        plot_field: Option<String> = parsed("NAME", |name| Ok(name.to_lowercase())).incidental(),
        /// Where to save the state: at the end, and on SIGUSR1, SIGTERM or Ctrl-C
        checkpoint: Option<PathBuf> = output().may_replace(key!(RunSettings.restart).name),
        /// Also save a checkpoint at this interval of model time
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
    /// user chose one. Otherwise it is `default_dt`, or less so that the records come on time and
    /// the run ends on time.
    pub fn resolve(&mut self, dt: Option<f64>, default_dt: f64) -> Result<f64> {
        self.options().check()?;
        self.planet().check()?;
        let end = self.steps.is_none().then(|| self.days.unwrap_or(1.0) * DAY);
        let times = [self.output_every.map(|every| every.0), end];
        let length = dt.unwrap_or_else(|| step_dividing(default_dt, times.into_iter().flatten()));
        match (self.days.take(), self.steps) {
            (Some(_), Some(_)) => {
                return Err(Error::input("days: give either days or steps, not both"));
            }
            (None, Some(_)) => {}
            (days, None) => {
                let steps = days.unwrap_or(1.0) * DAY / length;
                if steps > MOST_STEPS {
                    return Err(Error::input(format!(
                        "the run would take more than {MOST_STEPS:e} steps; give a smaller \
                         --days, or for gyro a smaller --time"
                    )));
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

/// The longest step, up to `longest`, that divides each of the `times`. A time is passed over if
/// dividing it as well as the earlier ones would more than halve the step.
pub fn step_dividing(longest: f64, times: impl IntoIterator<Item = f64>) -> f64 {
    let is_whole = |steps: f64| steps > 0.5 && (steps - steps.round()).abs() <= 1e-9;
    let mut times = times.into_iter().filter(|&time| time > 0.0);
    let Some(mut unit) = times.next() else { return longest };
    let step =
        |unit: f64| if is_whole(unit / longest) { longest } else { unit / (unit / longest).ceil() };
    for time in times {
        // Euclid's algorithm, in which a remainder that is only rounding counts as none.
        let (mut divisor, mut rest) = (unit, time);
        while rest > 1e-3 * step(unit) {
            (divisor, rest) = (rest, (divisor - (divisor / rest).round() * rest).abs());
        }
        let common = unit / (unit / divisor).round().max(1.0);
        if step(common) >= step(unit) / 2.0 {
            unit = common;
        }
    }
    step(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_step_meets_the_records_and_the_end() {
        for (longest, times, step) in [
            (1200.0, &[DAY][..], 1200.0),
            (506.25, &[21_600.0, DAY], 21_600.0 / 43.0),
            (1200.0, &[3000.0, DAY], 600.0),
            (1200.0, &[600.0, DAY], 600.0),
            (1200.0, &[3601.0, DAY], 900.25),
            (1200.0, &[0.0], 1200.0),
        ] {
            assert_eq!(step_dividing(longest, times.iter().copied()), step, "{times:?}");
        }
    }
}
