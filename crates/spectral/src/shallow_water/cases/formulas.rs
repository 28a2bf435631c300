//! Each case at one point: winds in m/s, heights in m, angles in radians.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, FRAC_PI_6, PI, TAU};
use std::sync::LazyLock;

use super::jet::Jet;
use crate::{Planet, Point};

/// Once around in 12 days, in radians a second. Times the radius, it is Williamson's u0.
const SPIN: f64 = TAU / (12.0 * 86_400.0);
/// g h at the equator of case 2, and south of the jet of case 3.
const GH0: f64 = 2.94e4;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub lon: f64,
    pub lat: f64,
}

impl Place {
    /// The sine of the latitude about an axis tilted by `alpha` towards longitude 180.
    fn tilted_sine(self, alpha: f64) -> f64 {
        self.lat.sin() * alpha.cos() - self.lon.cos() * self.lat.cos() * alpha.sin()
    }

    /// Solid rotation about that axis, at `speed` on its equator.
    fn rotation(self, alpha: f64, speed: f64) -> Point {
        let u = self.lat.cos() * alpha.cos() + self.lon.cos() * self.lat.sin() * alpha.sin();
        Point { u: speed * u, v: -speed * self.lon.sin() * alpha.sin(), ..Point::default() }
    }

    /// Radians east of `centre`, between -pi and pi.
    fn east_of(self, centre: f64) -> f64 {
        PI - (PI + centre - self.lon).rem_euclid(TAU)
    }
}

/// Case 1: a bell of 1000 m and radius a/3 that starts at 270E on the equator.
pub(super) fn cosine_bell(planet: Planet, place: Place, alpha: f64, seconds: f64) -> Point {
    let Place { lon, lat } = place;
    let (sin, cos) = (SPIN * seconds).sin_cos();
    // The centre's unit vector is (sin cos(alpha), -cos, sin sin(alpha)).
    let along_equator = sin * alpha.cos() * lon.cos() - cos * lon.sin();
    let distance =
        (lat.cos() * along_equator + lat.sin() * sin * alpha.sin()).clamp(-1.0, 1.0).acos();
    let height =
        if 3.0 * distance < 1.0 { 500.0 * (1.0 + (3.0 * PI * distance).cos()) } else { 0.0 };
    Point { height, ..place.rotation(alpha, SPIN * planet.radius) }
}

/// Solid rotation with the height that balances it.
fn balanced_rotation(planet: Planet, place: Place, alpha: f64, speed: f64, equator: f64) -> Point {
    let fall = (planet.radius * planet.rotation * speed + speed * speed / 2.0) / planet.gravity;
    Point {
        height: equator - fall * place.tilted_sine(alpha).powi(2),
        ..place.rotation(alpha, speed)
    }
}

/// Case 2.
pub(super) fn steady_rotation(planet: Planet, place: Place, alpha: f64) -> Point {
    balanced_rotation(planet, place, alpha, SPIN * planet.radius, GH0 / planet.gravity)
}

/// Case 3: a jet from 30S to the pole of the tilted axis.
pub(super) fn compact_jet(planet: Planet, place: Place, alpha: f64) -> Point {
    static JET: LazyLock<Jet> = LazyLock::new(|| {
        Jet::new(-FRAC_PI_6, FRAC_PI_2, |lat| {
            const XE: f64 = 0.3;
            let x = (XE * (lat + FRAC_PI_6) / (FRAC_PI_2 + FRAC_PI_6)).min(XE);
            (4.0 / XE - 1.0 / x - 1.0 / (XE - x)).exp()
        })
    });
    let lat = place.tilted_sine(alpha).clamp(-1.0, 1.0).asin();
    let u0 = SPIN * planet.radius;
    let height = GH0 / planet.gravity - JET.scaled_fall(planet, lat, u0);
    Point { height, ..place.rotation(alpha, u0 * JET.wind(lat) / lat.cos()) }
}

/// Case 5: 20 m/s over a cone of 2000 m and radius pi/9 at 270E 30N.
pub(super) fn mountain(planet: Planet, place: Place) -> Point {
    let distance = place.east_of(1.5 * PI).hypot(place.lat - FRAC_PI_6);
    let orography = 2000.0 * (1.0 - distance / (PI / 9.0)).max(0.0);
    Point { orography, ..balanced_rotation(planet, place, 0.0, 20.0, 5960.0) }
}

/// Case 6, with wavenumber R and K = omega.
pub(super) fn rossby_haurwitz(planet: Planet, Place { lon, lat }: Place) -> Point {
    let Planet { radius: a, rotation: omega, gravity: g } = planet;
    const K: f64 = 7.848e-6;
    const R: f64 = 4.0;
    let (s, c) = lat.sin_cos();
    let (c2, c4) = (c * c, c.powi(4));
    let mean = K / 2.0 * (2.0 * omega + K) * c2
        + K * K / 4.0 * c4 * c2 * ((R + 1.0) * c4 + (2.0 * R * R - R - 2.0) * c2 - 2.0 * R * R);
    let first = 2.0 * (omega + K) * K / ((R + 1.0) * (R + 2.0))
        * c4
        * (R * R + 2.0 * R + 2.0 - (R + 1.0).powi(2) * c2);
    let second = K * K / 4.0 * c4 * c4 * ((R + 1.0) * c2 - (R + 2.0));
    let waves = first * (R * lon).cos() + second * (2.0 * R * lon).cos();
    Point {
        u: a * K * c * (1.0 + c2 * (R * s * s - c2) * (R * lon).cos()),
        v: -a * K * R * c2 * c * s * (R * lon).sin(),
        height: 8000.0 + a * a * (mean + waves) / g,
        orography: 0.0,
    }
}

/// Galewsky's jet of 80 m/s over a mean depth of 10 km, and its bump at 45N on longitude 0.
pub(super) fn unstable_jet(planet: Planet, place: Place, perturbation: f64) -> Point {
    const SOUTH: f64 = PI / 7.0;
    const NORTH: f64 = FRAC_PI_2 - SOUTH;
    static JET: LazyLock<Jet> = LazyLock::new(|| {
        Jet::new(SOUTH, NORTH, |lat| {
            80.0 * (4.0 / (NORTH - SOUTH).powi(2) + 1.0 / ((lat - SOUTH) * (lat - NORTH))).exp()
        })
    });
    let lat = place.lat;
    let spread = (3.0 * place.east_of(0.0)).powi(2) + (15.0 * (FRAC_PI_4 - lat)).powi(2);
    let bump = perturbation * lat.cos() * (-spread).exp();
    let height = 10_000.0 + JET.mean_fall(planet) - JET.fall(planet, lat) + bump;
    Point { u: JET.wind(lat), height, ..Point::default() }
}

/// Laeuter's example 3: a rotation whose axis stands still while the planet turns beneath it.
pub(super) fn unsteady_rotation(planet: Planet, place: Place, alpha: f64, seconds: f64) -> Point {
    let Planet { radius: a, rotation: omega, gravity: g } = planet;
    let u0 = SPIN * a;
    let place = Place { lon: place.lon + omega * seconds, ..place };
    let s = a * omega * place.lat.sin();
    let height = (133_681.0 + s * s / 2.0 - (u0 * place.tilted_sine(alpha) + s).powi(2) / 2.0) / g;
    Point { height, orography: s * s / (2.0 * g), ..place.rotation(alpha, u0) }
}
