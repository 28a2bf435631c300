//! The height that holds a zonal jet in gradient-wind balance.

use crate::{EARTH_RADIUS, EARTH_ROTATION, GRAVITY};

/// With this many panels, the three-point rule is exact to rounding for both jets.
const PANELS: usize = 1024;

/// A zonal wind that is zero outside two latitudes.
pub(super) struct Jet {
    south: f64,
    north: f64,
    /// The wind in m/s, between the two latitudes.
    profile: fn(f64) -> f64,
    /// How far the surface has fallen at the start of each panel, and at the northern edge.
    falls: Vec<f64>,
    /// The global mean of [`Jet::fall`].
    pub mean_fall: f64,
}

impl Jet {
    pub fn new(south: f64, north: f64, profile: fn(f64) -> f64) -> Self {
        let mut jet = Self { south, north, profile, falls: vec![0.0], mean_fall: 0.0 };
        for panel in 0..PANELS {
            let (from, to) = (jet.edge(panel), jet.edge(panel + 1));
            jet.falls.push(jet.falls[panel] + integral(from, to, |lat| jet.slope(lat)));
            // A fall at one latitude lowers the whole cap north of it.
            jet.mean_fall += integral(from, to, |lat| jet.slope(lat) * (1.0 - lat.sin()) / 2.0);
        }
        jet
    }

    pub fn wind(&self, lat: f64) -> f64 {
        if self.south < lat && lat < self.north { (self.profile)(lat) } else { 0.0 }
    }

    /// How far the surface lies below its height south of the jet, in metres.
    pub fn fall(&self, lat: f64) -> f64 {
        let lat = lat.clamp(self.south, self.north);
        let panel = ((lat - self.south) / (self.north - self.south) * PANELS as f64) as usize;
        self.falls[panel] + integral(self.edge(panel), lat, |lat| self.slope(lat))
    }

    /// -dh/dlat = u (a f + u tan(lat)) / g.
    fn slope(&self, lat: f64) -> f64 {
        let u = self.wind(lat);
        u * (2.0 * EARTH_RADIUS * EARTH_ROTATION * lat.sin() + u * lat.tan()) / GRAVITY
    }

    fn edge(&self, panel: usize) -> f64 {
        self.south + (self.north - self.south) * panel as f64 / PANELS as f64
    }
}

/// Three-point Gauss quadrature.
fn integral(from: f64, to: f64, f: impl Fn(f64) -> f64) -> f64 {
    let (middle, half) = ((from + to) / 2.0, (to - from) / 2.0);
    let offset = half * 0.6f64.sqrt();
    half * (5.0 * f(middle - offset) + 8.0 * f(middle) + 5.0 * f(middle + offset)) / 9.0
}
