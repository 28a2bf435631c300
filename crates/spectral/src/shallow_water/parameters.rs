//! The constants of a simulation.

use serde::{Deserialize, Serialize};

use crate::{EARTH_ROTATION, Error, GRAVITY, Planet, Result};

/// The time step, the damping and the form of the equations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Parameters {
    /// The time step in s.
    pub dt: f64,
    /// The coefficient of the Robert-Asselin filter, from 0 to 0.5.
    pub asselin: f64,
    /// Second-order diffusion in m^2/s.
    pub del2: f64,
    /// Fourth-order diffusion in m^4/s.
    pub del4: f64,
    /// The angle in radians by which the axis of rotation leans towards longitude 180.
    pub coriolis_tilt: f64,
    /// Whether the winds stay fixed, and only carry the depth around.
    pub advection_only: bool,
    /// The planet's angular velocity in 1/s. Its radius is that of the transform.
    #[serde(default = "earth_rotation")]
    pub rotation: f64,
    /// The acceleration of gravity in m/s^2.
    #[serde(default = "earth_gravity")]
    pub gravity: f64,
    /// Whether the equations have the forcing of Williamson's case 4.
    #[serde(default)]
    pub forces_travelling_low: bool,
}

fn earth_rotation() -> f64 {
    EARTH_ROTATION
}

fn earth_gravity() -> f64 {
    GRAVITY
}

impl Parameters {
    /// The full equations on Earth, with a step of `dt` seconds, and no filter or diffusion.
    pub fn new(dt: f64) -> Self {
        Self {
            dt,
            asselin: 0.0,
            del2: 0.0,
            del4: 0.0,
            coriolis_tilt: 0.0,
            advection_only: false,
            rotation: EARTH_ROTATION,
            gravity: GRAVITY,
            forces_travelling_low: false,
        }
    }

    /// Says which value is out of range, if any.
    pub fn check(&self) -> Result<()> {
        Planet { rotation: self.rotation, gravity: self.gravity, ..Planet::EARTH }.check()?;
        let is_still = self.forces_travelling_low && self.rotation == 0.0;
        let rules = [
            ("rotation", self.rotation, !is_still, "other than 0 for the low of williamson4"),
            ("dt", self.dt, self.dt > 0.0, "a number of seconds above 0"),
            (
                "asselin",
                self.asselin,
                (0.0..=0.5).contains(&self.asselin),
                "from 0 to 0.5, such as 0.01",
            ),
            ("del2", self.del2, self.del2 >= 0.0, "0 or more"),
            ("del4", self.del4, self.del4 >= 0.0, "0 or more"),
            ("the Coriolis tilt", self.coriolis_tilt, true, "a finite angle"),
        ];
        match rules.into_iter().find(|&(_, value, holds, _)| !(holds && value.is_finite())) {
            Some((name, value, _, rule)) => {
                Err(Error::Invalid(format!("{name} must be {rule}, not {value}")))
            }
            None => Ok(()),
        }
    }
}
