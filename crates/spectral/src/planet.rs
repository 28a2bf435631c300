//! The sphere that a model runs on.

use serde::{Deserialize, Serialize};

use crate::{EARTH_RADIUS, EARTH_ROTATION, Error, GRAVITY, Result};

/// A planet's size, spin and gravity. The default is the Earth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planet {
    /// The radius in m.
    pub radius: f64,
    /// The angular velocity in 1/s. It may be zero, or negative for a planet that turns westward.
    pub rotation: f64,
    /// The acceleration of gravity in m/s^2.
    pub gravity: f64,
}

impl Planet {
    /// The Earth of Williamson et al. (1992).
    pub const EARTH: Self =
        Self { radius: EARTH_RADIUS, rotation: EARTH_ROTATION, gravity: GRAVITY };

    /// Says which value is out of range, if any.
    pub fn check(&self) -> Result<()> {
        let rules = [
            ("radius", self.radius, self.radius > 0.0, "a number of metres above 0"),
            ("rotation", self.rotation, true, "a number of radians a second"),
            ("gravity", self.gravity, self.gravity > 0.0, "a number of m/s^2 above 0"),
        ];
        match rules.into_iter().find(|&(_, value, holds, _)| !(holds && value.is_finite())) {
            Some((name, value, _, rule)) => {
                Err(Error::Invalid(format!("{name} must be {rule}, not {value}")))
            }
            None => Ok(()),
        }
    }

    /// The factor for a time step that is stable on Earth with the same winds. A step must shrink
    /// with the radius, and with the time that the planet takes to turn.
    pub fn time_scale(&self) -> f64 {
        (self.radius / EARTH_RADIUS).min(EARTH_ROTATION / self.rotation.abs())
    }
}

impl Default for Planet {
    fn default() -> Self {
        Self::EARTH
    }
}
