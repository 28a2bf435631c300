#![doc = include_str!("README.md")]

mod backups;
mod driver;
#[cfg(feature = "netcdf")]
mod initial;
mod interval;
mod options;
mod output;
mod patch;
mod record;
mod restart;
mod signals;
mod state;
#[cfg(test)]
mod tests;

use commlayer::Comm;
pub use driver::{Flow, Run};
#[cfg(feature = "netcdf")]
pub use initial::Initial;
pub use options::Options;
pub use patch::Patch;
pub use record::Record;
pub use signals::StopRequests;
pub use spectral::Planet;
pub use state::State;

use crate::Result;
use crate::io::Description;
#[cfg(feature = "netcdf")]
pub use crate::io::input::Coefficients;

/// The seconds in a day of model time, on any planet.
pub const DAY: f64 = 86_400.0;

/// A model time as messages and titles give it: `day 1.25`, or `time 0.05 R/v_t` if the model has a
/// [unit of its own](Description::time_unit).
fn spell_time(time: f64, unit: Option<&str>) -> String {
    match unit {
        Some(unit) => {
            let six_digits = format!("{time:.5e}").parse().unwrap_or(time);
            format!("time {six_digits} {unit}")
        }
        None => format!("day {}", (100.0 * time / DAY).round() / 100.0),
    }
}

/// A model that a [`Run`] can step, write out and restart.
///
/// Every method that returns a `Result` is collective, and must fail on all ranks or on none.
pub trait Simulation {
    /// The ranks that share the model.
    fn comm(&self) -> &Comm;

    /// The model's grid, fields and constants. It is the same on all ranks, and at all times.
    fn describe(&self) -> Description;

    /// The steps since the simulation's very start.
    fn steps(&self) -> u64;

    /// Advances by one time step.
    fn step(&mut self) -> Result<()>;

    /// Hands each of the description's fields to `record`, for the output or for a map.
    fn record(&mut self, record: &mut Record) -> Result<()>;

    /// Lists everything that the next step reads. The one list serves to save, load and hash it.
    fn state(&mut self, state: &mut State) -> Result<()>;

    /// Fails if the model has blown up. A run asks at every pause, about ten times a second, and
    /// before it writes anything, so that a bad state never replaces a good checkpoint.
    ///
    /// The run itself makes sure that no value of the state has become NaN or infinite.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// A check that costs too much for every pause. A run asks at its start, before it writes
    /// anything, and at its end.
    fn verify(&mut self) -> Result<()> {
        Ok(())
    }

    /// A hash of the state's bits. Equal states give equal hashes on any number of ranks.
    fn checksum(&mut self) -> Result<u64> {
        state::hash(self)
    }

    /// Takes the first state from the winds and heights in the user's files.
    #[cfg(feature = "netcdf")]
    fn start_from(&mut self, _initial: &mut Initial) -> Result<()> {
        let model = self.describe().model;
        Err(crate::Error::Input(format!("initial: {model} cannot start from files")))
    }
}

/// Collective. Does `work` on rank 0 alone, and gives its error to every rank.
fn on_root<T>(comm: &Comm, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    comm.agree((comm.rank() == 0).then(work).transpose())
}
