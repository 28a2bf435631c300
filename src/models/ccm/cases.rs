//! The initial states, and the forcing of Held and Suarez (1994).

use spectral::Planet;
use spectral::pass::{POINTS, Values};

use crate::models::air::{KAPPA, REFERENCE_PRESSURE};
use crate::models::jablonowski::{JablonowskiWilliamson, bump};

/// The seconds in a day, for the forcing and for the sun.
pub(super) const DAY: f64 = 86_400.0;

commlayer::choice! {
    /// The initial state and its forcing. All start with no northward wind and 1000 hPa everywhere.
    #[derive(Default)]
    pub enum Case ("case") {
        /// The balanced jets of Jablonowski and Williamson (2006), which should stay as they are.
        JwSteady = "jw-steady",
        /// The same with a bump in the wind, which grows into a baroclinic wave in about a week.
        #[default]
        JwWave = "jw-wave",
        /// Air at 300 K, at rest but for that bump, under the forcing of Held and Suarez (1994).
        HeldSuarez = "held-suarez",
    }
}

impl Case {
    /// Refuses a planet on which the first state would overturn.
    pub(super) fn check(self, planet: Planet) -> crate::Result<()> {
        if self == Self::HeldSuarez { Ok(()) } else { jets(planet).check() }
    }

    /// The eastward wind in m/s.
    pub(super) fn wind(self, planet: Planet, sigma: f64, lon: f64, lat: f64) -> f64 {
        match self {
            Self::JwSteady => jets(planet).wind(sigma, lat),
            Self::JwWave => jets(planet).wind(sigma, lat) + bump(lon, lat),
            Self::HeldSuarez => bump(lon, lat),
        }
    }

    /// The temperature in K.
    pub(super) fn temperature(self, planet: Planet, sigma: f64, lat: f64) -> f64 {
        if self == Self::HeldSuarez { 300.0 } else { jets(planet).temperature(sigma, lat) }
    }

    /// Gravity times the height of the ground.
    pub(super) fn surface_geopotential(self, planet: Planet, lat: f64) -> f64 {
        if self == Self::HeldSuarez { 0.0 } else { jets(planet).surface_geopotential(lat) }
    }

    /// The rate in 1/s at which friction slows the wind.
    pub(super) fn friction(self, sigma: f64) -> f64 {
        if self == Self::HeldSuarez { boundary_layer(sigma) / DAY } else { 0.0 }
    }
}

fn jets(Planet { radius, rotation, gravity }: Planet) -> JablonowskiWilliamson {
    JablonowskiWilliamson { radius, rotation, gravity }
}

/// Rises from 0 at a sigma of 0.7 to 1 at the ground.
fn boundary_layer(sigma: f64) -> f64 {
    ((sigma - 0.7) / 0.3).max(0.0)
}

/// What one level contributes to Held and Suarez's relaxation of the temperature.
#[derive(Clone, Copy, Debug)]
pub(super) struct RelaxedLevel {
    log_sigma: f64,
    sigma_to_kappa: f64,
    boundary_layer: f64,
}

impl RelaxedLevel {
    pub fn new(sigma: f64) -> Self {
        let (log_sigma, sigma_to_kappa) = (sigma.ln(), sigma.powf(KAPPA));
        Self { log_sigma, sigma_to_kappa, boundary_layer: boundary_layer(sigma) }
    }
}

/// What a piece of columns contributes to it.
pub(super) struct RelaxedColumns<'a> {
    cos_lat: &'a Values,
    /// ln(ps / p0) and (ps / p0)^kappa
    log_pressure: Values,
    pressure_to_kappa: Values,
}

impl<'a> RelaxedColumns<'a> {
    #[inline(always)]
    pub fn new(cos_lat: &'a Values, log_surface_pressure: &Values) -> Self {
        let log_pressure = log_surface_pressure.map(|log| log - REFERENCE_PRESSURE.ln());
        Self {
            cos_lat,
            log_pressure,
            pressure_to_kappa: log_pressure.map(|log| (KAPPA * log).exp()),
        }
    }

    /// Adds the heating in K/s that draws a level towards its radiative equilibrium.
    #[inline(always)]
    pub fn add_heating(&self, level: RelaxedLevel, temperature: &Values, heating: &mut Values) {
        let (slow, fast) = (1.0 / (40.0 * DAY), 1.0 / (4.0 * DAY));
        for i in 0..POINTS {
            let (c2, log_p) = (self.cos_lat[i].powi(2), level.log_sigma + self.log_pressure[i]);
            let potential = 315.0 - 60.0 * (1.0 - c2) - 10.0 * c2 * log_p;
            let equilibrium = potential * level.sigma_to_kappa * self.pressure_to_kappa[i];
            let rate = slow + (fast - slow) * level.boundary_layer * c2 * c2;
            heating[i] += rate * (equilibrium.max(200.0) - temperature[i]);
        }
    }
}
