//! Notices that a spectral model has become unstable, long before its numbers overflow.

use spectral::Transform;

use crate::run::DAY;
use crate::{Error, Result};

/// How far the fastest wind must have grown, and by how much it must pass leapfrog's limit.
const MARGIN: f64 = 1.5;

/// Compares a model's fastest wind with the first one that it was shown.
#[derive(Debug, Default)]
pub(super) struct Growth {
    first: Option<f64>,
}

impl Growth {
    /// Whether `value` is well above the first one, and has passed what `limit` makes of that.
    pub fn is_past(&mut self, value: f64, limit: impl FnOnce(f64) -> f64) -> bool {
        let first = *self.first.get_or_insert(value);
        value.is_nan() || value > (MARGIN * first).max(limit(first))
    }

    /// Fails if the winds have grown until the step is too long for them, or by more than the
    /// speed in m/s that the fluid's own energy could `add`.
    pub fn check_wind(
        &mut self,
        speed: f64,
        add: f64,
        transform: &Transform,
        (step, dt): (u64, f64),
    ) -> Result<()> {
        let stable = transform.radius() / (transform.problem().truncation() as f64 * dt);
        match self.is_past(speed, |first| (MARGIN * stable).min(first + add)) {
            true => Err(blew_up(step, dt, &format!(", with winds of {speed:.0} m/s"))),
            false => Ok(()),
        }
    }
}

/// The error for a model that has blown up by `step`. `how` may add to the first clause.
pub(super) fn blew_up(step: u64, dt: f64, how: &str) -> Error {
    Error::Failed(format!(
        "the model blew up at step {step} (day {:.2}){how}; start again with a smaller dt than \
         {dt} s, such as --dt {}",
        step as f64 * dt / DAY,
        dt / 2.0
    ))
}
