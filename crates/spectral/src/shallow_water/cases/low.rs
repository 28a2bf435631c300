//! Williamson's case 4: a low that a forcing carries along a jet without changing it.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};
use std::sync::LazyLock;

use super::formulas::Place;
use super::jet::Jet;
use crate::{Planet, Point};

/// The jets' strongest wind in m/s.
const SPEED: f64 = 20.0;
/// g h at the South Pole, and how much of it the low takes away, in m^2/s^2.
const POLAR_GEOPOTENTIAL: f64 = 1e5;
const DEPTH: f64 = 3e3;
/// Sets the low's width, which is about 1000 km on Earth.
const SHARPNESS: f64 = 12.74244 * 12.74244;
/// Where its centre starts.
const CENTRE: Place = Place { lon: 255f64.to_radians(), lat: FRAC_PI_4 };

static JETS: LazyLock<Jet> =
    LazyLock::new(|| Jet::new(-FRAC_PI_2, FRAC_PI_2, |lat| SPEED * (2.0 * lat).sin().powi(14)));

/// The radians a second by which the low moves east.
pub(in crate::shallow_water) fn drift(planet: Planet) -> f64 {
    SPEED / planet.radius
}

/// A quantity, with its derivatives by longitude and by latitude.
#[derive(Clone, Copy)]
struct Sloped {
    value: f64,
    by_lon: f64,
    by_lat: f64,
}

/// The exact solution after `seconds`.
pub(super) fn state(planet: Planet, place: Place, seconds: f64) -> Point {
    let [u, v, geopotential] =
        fields(planet, Place { lon: place.lon - drift(planet) * seconds, ..place });
    Point::new(u.value, v.value, geopotential.value / planet.gravity, 0.0)
}

/// The forcing at time 0: what the exact solution leaves over in the equation of each of u, v and
/// the height, per second. The forcing moves east with the low.
pub(in crate::shallow_water) fn forcing(planet: Planet, lon: f64, lat: f64) -> Point {
    let (a, [u, v, geopotential]) = (planet.radius, fields(planet, Place { lon, lat }));
    // The rate of change that a parcel sees. At a fixed place, only the drift changes anything.
    let change = |of: Sloped| {
        (u.value / (a * lat.cos()) - drift(planet)) * of.by_lon + v.value / a * of.by_lat
    };
    let turning = 2.0 * planet.rotation * lat.sin() + u.value * lat.tan() / a;
    Point::new(
        change(u) - turning * v.value + geopotential.by_lon / (a * lat.cos()),
        change(v) + turning * u.value + geopotential.by_lat / a,
        // The wind has no divergence.
        change(geopotential) / planet.gravity,
        0.0,
    )
}

/// u, v and g h at time 0. The low adds the wind k x grad(psi) and the geopotential f psi.
fn fields(planet: Planet, Place { lon, lat }: Place) -> [Sloped; 3] {
    let Planet { radius: a, rotation, gravity } = planet;
    let ((sin, cos), (sin_0, cos_0)) = (lat.sin_cos(), CENTRE.lat.sin_cos());
    let (sin_lon, cos_lon) = (lon - CENTRE.lon).sin_cos();
    // C is the cosine of the angle from the centre.
    let c = sin * sin_0 + cos * cos_0 * cos_lon;
    let (c_lon, c_lat) = (-cos * cos_0 * sin_lon, cos * sin_0 - sin * cos_0 * cos_lon);
    // psi and its first two derivatives by C. On the far side they are zero long before C is -1.
    let near = (1.0 + c).max(1e-3);
    let psi = -DEPTH / (2.0 * rotation * sin_0) * (-SHARPNESS * (1.0 - c) / near).exp();
    let growth = 2.0 * SHARPNESS / (near * near);
    let (first, second) = (psi * growth, psi * growth * (growth - 2.0 / near));

    let (jet, f) = (JETS.wind(lat), 2.0 * rotation * sin);
    let shear = 28.0 * SPEED * (2.0 * lat).sin().powi(13) * (2.0 * lat).cos();
    let u = Sloped {
        value: jet - first * c_lat / a,
        by_lon: -(second * c_lon * c_lat + first * sin * cos_0 * sin_lon) / a,
        by_lat: shear - (second * c_lat * c_lat - first * c) / a,
    };
    let v = Sloped {
        value: -cos_0 * first * sin_lon / a,
        by_lon: -cos_0 * (second * c_lon * sin_lon + first * cos_lon) / a,
        by_lat: -cos_0 * second * c_lat * sin_lon / a,
    };
    let geopotential = Sloped {
        value: POLAR_GEOPOTENTIAL - gravity * JETS.fall(planet, lat) + f * psi,
        by_lon: f * first * c_lon,
        by_lat: -jet * (a * f + jet * lat.tan()) + f * first * c_lat + 2.0 * rotation * cos * psi,
    };
    [u, v, geopotential]
}
