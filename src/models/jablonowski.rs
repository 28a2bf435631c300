//! The baroclinic test of Jablonowski and Williamson (2006).

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use spectral::GRAVITY;

use super::air::{GAS_CONSTANT, KAPPA};

/// The speed of the jets in m/s.
const JET_SPEED: f64 = 35.0;
/// The fall of the mean temperature with height on Earth, in K/m. Elsewhere it is in proportion to
/// the gravity, as the adiabatic rate is, so that the air is as stable as on Earth.
const LAPSE_RATE: f64 = 0.005;
/// The sigma of the tropopause.
const TROPOPAUSE: f64 = 0.2;

/// Two mid-latitude jets in balance: a steady but unstable solution of the primitive equations.
///
/// The surface pressure is [`REFERENCE_PRESSURE`](super::air::REFERENCE_PRESSURE) everywhere, and
/// there is no northward wind. `sigma` is pressure over surface pressure, and angles are in radians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JablonowskiWilliamson {
    /// The planet's radius in m.
    pub radius: f64,
    /// Its angular velocity in 1/s.
    pub rotation: f64,
    /// Its acceleration of gravity in m/s^2.
    pub gravity: f64,
}

impl JablonowskiWilliamson {
    /// Refuses a planet that is so large or turns so fast that the temperatures which balance the
    /// jets would make the air overturn.
    pub fn check(&self) -> crate::Result<()> {
        let is_stable = |degrees: i32| {
            let lat = f64::from(degrees).to_radians();
            let theta = |level: i32| {
                let sigma = f64::from(level) / 50.0;
                self.temperature(sigma, lat) / sigma.powf(KAPPA)
            };
            theta(50) > 0.0 && (1..50).all(|level| theta(level) > theta(level + 1))
        };
        if (0..=90).step_by(5).all(is_stable) {
            return Ok(());
        }
        Err(spectral::Error::Unsupported(format!(
            "case: with a radius of {} m and a rotation of {}/s, the jets of the jw cases would \
             start statically unstable; choose another case, or a smaller radius or rotation",
            self.radius, self.rotation
        ))
        .into())
    }

    /// The eastward wind in m/s.
    pub fn wind(&self, sigma: f64, lat: f64) -> f64 {
        jet_speed(sigma) * (2.0 * lat).sin().powi(2)
    }

    /// The temperature in K.
    pub fn temperature(&self, sigma: f64, lat: f64) -> f64 {
        let troposphere = 288.0 * sigma.powf(LAPSE_RATE * GAS_CONSTANT / GRAVITY);
        let stratosphere = 4.8e5 * (TROPOPAUSE - sigma).max(0.0).powi(5);
        let (sine, cosine) = phase(sigma).sin_cos();
        let shear = 0.75 * JET_SPEED * PI * sigma / GAS_CONSTANT * sine * cosine.sqrt();
        let (curvature, coriolis) = self.balance(lat);
        troposphere + stratosphere + shear * (2.0 * jet_speed(sigma) * curvature + coriolis)
    }

    /// Gravity times the height of the ground, in m^2/s^2.
    pub fn surface_geopotential(&self, lat: f64) -> f64 {
        let (speed, (curvature, coriolis)) = (jet_speed(1.0), self.balance(lat));
        speed * (speed * curvature + coriolis)
    }

    /// The geopotential that balances a jet of speed U is U^2 times the first plus U times the second.
    fn balance(&self, lat: f64) -> (f64, f64) {
        let (s, c) = lat.sin_cos();
        let curvature = 10.0 / 63.0 - 2.0 * s.powi(6) * (c * c + 1.0 / 3.0);
        let coriolis = 1.6 * c.powi(3) * (s * s + 2.0 / 3.0) - FRAC_PI_4;
        (curvature, self.radius * self.rotation * coriolis)
    }
}

/// The eastward wind in m/s that starts the wave, at every level: a bump at 20E 40N.
pub fn bump(lon: f64, lat: f64) -> f64 {
    let (centre_lon, centre_lat) = (20f64.to_radians(), 40f64.to_radians());
    let cosine =
        centre_lat.sin() * lat.sin() + centre_lat.cos() * lat.cos() * (lon - centre_lon).cos();
    (-(10.0 * cosine.clamp(-1.0, 1.0).acos()).powi(2)).exp()
}

/// The vertical coordinate of the jets, which is 0 at their core.
fn phase(sigma: f64) -> f64 {
    (sigma - 0.252) * FRAC_PI_2
}

fn jet_speed(sigma: f64) -> f64 {
    JET_SPEED * phase(sigma).cos().powf(1.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE: JablonowskiWilliamson =
        JablonowskiWilliamson { radius: 3e6, rotation: 1e-4, gravity: 4.0 };

    fn slope(f: impl Fn(f64) -> f64, x: f64) -> f64 {
        (f(x + 1e-5) - f(x - 1e-5)) / 2e-5
    }

    /// The northward slope of the geopotential that holds the wind on its circle.
    fn balancing_slope(sigma: f64, lat: f64) -> f64 {
        let u = STATE.wind(sigma, lat);
        -u * (2.0 * STATE.rotation * STATE.radius * lat.sin() + u * lat.tan())
    }

    #[test]
    fn the_jets_are_in_balance_on_any_planet() {
        for lat in [-1.2, -0.4, 0.3, 0.8] {
            let ground = slope(|lat| STATE.surface_geopotential(lat), lat);
            assert!((ground / balancing_slope(1.0, lat) - 1.0).abs() < 1e-7);
            for sigma in [0.1, 0.5, 0.9] {
                let thermal =
                    -GAS_CONSTANT / sigma * slope(|lat| STATE.temperature(sigma, lat), lat);
                let shear = slope(|sigma| balancing_slope(sigma, lat), sigma);
                assert!((thermal / shear - 1.0).abs() < 1e-6, "{thermal} {shear}");
            }
        }
    }

    #[test]
    fn the_air_is_stable_under_any_gravity_but_not_on_a_giant() {
        let earth = JablonowskiWilliamson { radius: 6.371e6, rotation: 7.292e-5, gravity: GRAVITY };
        for gravity in [1.35, 3.71, GRAVITY, 24.8] {
            assert_eq!(JablonowskiWilliamson { gravity, ..earth }.check(), Ok(()));
        }
        assert!(JablonowskiWilliamson { radius: 7e7, rotation: 1.8e-4, ..earth }.check().is_err());
    }

    #[test]
    fn the_bump_falls_to_1_over_e_in_a_tenth_of_a_radian() {
        let (lon, lat) = (20f64.to_radians(), 40f64.to_radians());
        assert!((bump(lon, lat) - 1.0).abs() < 1e-12);
        assert!((bump(lon, lat + 0.1) - (-1f64).exp()).abs() < 1e-12);
    }
}
