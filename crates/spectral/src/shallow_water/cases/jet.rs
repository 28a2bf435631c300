//! The height that holds a zonal jet in gradient-wind balance.
//!
//! It falls northward as -g dh/dlat = a Omega 2 u sin(lat) + u^2 tan(lat). The two terms are
//! integrated apart, so that one table serves every planet.

use crate::Planet;

/// With this many panels, the three-point rule is exact to rounding for the cases' jets.
const PANELS: usize = 1024;

/// The integrals of 2 u sin(lat) and of u^2 tan(lat).
type Terms = [f64; 2];

/// A zonal wind that is zero outside two latitudes.
pub(super) struct Jet {
    south: f64,
    north: f64,
    /// The wind in m/s, between the two latitudes.
    profile: fn(f64) -> f64,
    /// The terms at the start of each panel, and at the northern edge.
    at_edges: Vec<Terms>,
    /// Their global means.
    means: Terms,
}

impl Jet {
    pub fn new(south: f64, north: f64, profile: fn(f64) -> f64) -> Self {
        let mut jet = Self { south, north, profile, at_edges: vec![[0.0; 2]], means: [0.0; 2] };
        for panel in 0..PANELS {
            let (from, to) = (jet.edge(panel), jet.edge(panel + 1));
            jet.at_edges.push(jet.add(jet.at_edges[panel], from, to, |_| 1.0));
            // A fall at one latitude lowers the whole cap north of it.
            jet.means = jet.add(jet.means, from, to, |lat| (1.0 - lat.sin()) / 2.0);
        }
        jet
    }

    pub fn wind(&self, lat: f64) -> f64 {
        if self.south < lat && lat < self.north { (self.profile)(lat) } else { 0.0 }
    }

    /// How far the surface lies below its height south of the jet, in metres.
    pub fn fall(&self, planet: Planet, lat: f64) -> f64 {
        self.scaled_fall(planet, lat, 1.0)
    }

    /// The same for a jet whose wind is `strength` times this one's.
    pub fn scaled_fall(&self, planet: Planet, lat: f64, strength: f64) -> f64 {
        let lat = lat.clamp(self.south, self.north);
        let panel = ((lat - self.south) / (self.north - self.south) * PANELS as f64) as usize;
        let [coriolis, curvature] = self.add(self.at_edges[panel], self.edge(panel), lat, |_| 1.0);
        metres(planet, [strength * coriolis, strength * strength * curvature])
    }

    /// The global mean of [`Self::fall`].
    pub fn mean_fall(&self, planet: Planet) -> f64 {
        metres(planet, self.means)
    }

    /// Adds the terms between two latitudes, each point with its `weight`.
    fn add(&self, [first, second]: Terms, from: f64, to: f64, weight: fn(f64) -> f64) -> Terms {
        [
            first + integral(from, to, |lat| weight(lat) * 2.0 * self.wind(lat) * lat.sin()),
            second + integral(from, to, |lat| weight(lat) * self.wind(lat).powi(2) * lat.tan()),
        ]
    }

    fn edge(&self, panel: usize) -> f64 {
        self.south + (self.north - self.south) * panel as f64 / PANELS as f64
    }
}

fn metres(planet: Planet, [coriolis, curvature]: Terms) -> f64 {
    (planet.radius * planet.rotation * coriolis + curvature) / planet.gravity
}

/// Three-point Gauss quadrature.
fn integral(from: f64, to: f64, f: impl Fn(f64) -> f64) -> f64 {
    let (middle, half) = ((from + to) / 2.0, (to - from) / 2.0);
    let offset = half * 0.6f64.sqrt();
    half * (5.0 * f(middle - offset) + 8.0 * f(middle) + 5.0 * f(middle + offset)) / 9.0
}
