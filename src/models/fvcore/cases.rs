//! The standard cases of the finite-volume core.

use fvgrid::dycore::{Initial, Settings};
use spectral::Planet;
use spectral::cases::{self, Flow};

use crate::models::air::{REFERENCE_PRESSURE, initial_tracer};
use crate::models::jablonowski::{JablonowskiWilliamson, bump};
use crate::{Error, Result};

commlayer::choice! {
    /// A test case: four of shallow water, and two of an atmosphere.
    pub enum Case ("case") {
        /// Steady solid rotation: case 2 of Williamson et al. (1992).
        Williamson2 = "williamson2",
        /// Zonal flow that meets a conical mountain.
        Williamson5 = "williamson5",
        /// A Rossby-Haurwitz wave of wavenumber 4.
        Williamson6 = "williamson6",
        /// The unstable jet of Galewsky et al. (2004).
        Galewsky = "galewsky",
        /// The balanced jets of Jablonowski and Williamson (2006).
        JwSteady = "jw-steady",
        /// The same with a bump, which grows into a baroclinic wave.
        JwWave = "jw-wave",
    }
}

impl Case {
    /// Whether the case is one of shallow water.
    pub fn is_shallow(self) -> bool {
        self.shallow().is_some()
    }

    fn shallow(self) -> Option<cases::Case> {
        match self {
            Self::Williamson2 => Some(cases::Case::Williamson2),
            Self::Williamson5 => Some(cases::Case::Williamson5),
            Self::Williamson6 => Some(cases::Case::Williamson6),
            Self::Galewsky => Some(cases::Case::Galewsky),
            Self::JwSteady | Self::JwWave => None,
        }
    }

    /// The factor for a time step that is stable for this case on Earth. Gravity waves in water of
    /// a given depth are faster under a stronger gravity, and some cases' winds grow with the radius.
    pub fn time_scale(self, planet: Planet) -> f64 {
        let Some(case) = self.shallow() else { return planet.time_scale() };
        let crossing_time = |planet: Planet| {
            let mut flow = Flow::new(case);
            flow.planet = planet;
            let speed = |degrees: i32| {
                let point = flow.initial(0.0, f64::from(degrees).to_radians());
                point.u.hypot(point.v) + (planet.gravity * point.height.max(0.0)).sqrt()
            };
            planet.radius / (-90..=90).step_by(5).map(speed).fold(0.0, f64::max)
        };
        planet.time_scale().min(crossing_time(planet) / crossing_time(Planet::EARTH))
    }

    /// Refuses a planet on which the case has no stable first state.
    pub(super) fn check(self, alpha: f64, settings: &Settings) -> Result<()> {
        let Settings { radius, rotation, gravity, .. } = *settings;
        if !self.is_shallow() {
            return JablonowskiWilliamson { radius, rotation, gravity }.check();
        }
        let (water, radians) = (self.initial(alpha, settings), |x: i32| f64::from(x).to_radians());
        let is_wet =
            |lon| (-90..=90).step_by(5).all(|lat| water.column(radians(lon), radians(lat)) > 0.0);
        if (0..360).step_by(90).all(is_wet) {
            return Ok(());
        }
        Err(Error::Input(format!(
            "case {self}: on this planet the water would run dry; choose another case, or a gravity, \
             radius and rotation that are nearer to Earth's"
        )))
    }

    /// The first state on the planet of `settings`. `alpha` tilts case 2, in radians.
    pub fn initial(self, alpha: f64, settings: &Settings) -> Box<dyn Initial> {
        let Settings { radius, rotation, gravity, .. } = *settings;
        let Some(case) = self.shallow() else {
            let jets = JablonowskiWilliamson { radius, rotation, gravity };
            return Box::new(Atmosphere { jets, bump: f64::from(self == Self::JwWave) });
        };
        let mut flow = Flow::new(case);
        flow.alpha = if self == Self::Williamson2 { alpha } else { 0.0 };
        flow.planet = Planet { radius, rotation, gravity };
        Box::new(Water(flow))
    }
}

struct Water(Flow);

impl Initial for Water {
    fn column(&self, lon: f64, lat: f64) -> f64 {
        let point = self.0.initial(lon, lat);
        point.height - point.orography
    }

    fn wind(&self, lon: f64, lat: f64, _: f64) -> [f64; 2] {
        let point = self.0.initial(lon, lat);
        [point.u, point.v]
    }

    fn tracer(&self, index: usize, lon: f64, lat: f64, _: f64) -> f64 {
        initial_tracer(index, 1.0, lon, lat)
    }

    fn orography(&self, lon: f64, lat: f64) -> f64 {
        self.0.initial(lon, lat).orography
    }

    fn axial_sine(&self, lon: f64, lat: f64) -> f64 {
        lat.sin() * self.0.alpha.cos() - lon.cos() * lat.cos() * self.0.alpha.sin()
    }
}

struct Atmosphere {
    jets: JablonowskiWilliamson,
    /// How many times the standard bump is added.
    bump: f64,
}

impl Initial for Atmosphere {
    fn column(&self, _: f64, _: f64) -> f64 {
        REFERENCE_PRESSURE
    }

    fn wind(&self, lon: f64, lat: f64, pressure: f64) -> [f64; 2] {
        [self.jets.wind(pressure / REFERENCE_PRESSURE, lat) + self.bump * bump(lon, lat), 0.0]
    }

    fn temperature(&self, _: f64, lat: f64, pressure: f64) -> f64 {
        self.jets.temperature(pressure / REFERENCE_PRESSURE, lat)
    }

    fn tracer(&self, index: usize, lon: f64, lat: f64, pressure: f64) -> f64 {
        initial_tracer(index, pressure / REFERENCE_PRESSURE, lon, lat)
    }

    fn orography(&self, _: f64, lat: f64) -> f64 {
        self.jets.surface_geopotential(lat) / self.jets.gravity
    }
}
