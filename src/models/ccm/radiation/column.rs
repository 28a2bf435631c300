//! The radiation of one column: a grey longwave band, and 15 shortwave terms of a two-stream model.
//!
//! Fluxes are in W/m^2 and stand at the top of their layer. Amounts of air and vapour are in kg/m^2.

use crate::models::air::SPECIFIC_HEAT;
use crate::models::ccm::vertical::sigma;

/// A column is lit if the cosine of the sun's zenith angle is above this.
const DUSK: f64 = 0.001;
const SOLAR_CONSTANT: f64 = 1361.0;
const STEFAN_BOLTZMANN: f64 = 5.67e-8;
const GROUND_ALBEDO: f64 = 0.1;
/// The asymmetry factor of cloud droplets.
const ASYMMETRY: f64 = 0.85;
/// The terms that share the sunlight. Each is scattered less and absorbed more than the last.
const TERMS: i32 = 15;

/// What one layer does to the light of one term.
#[derive(Clone, Copy, Debug, Default)]
struct Optics {
    /// The shares of diffuse light that it reflects and transmits.
    reflects: f64,
    transmits: f64,
    /// The shares of the sun's beam that it scatters up, scatters down, and lets through.
    beam_up: f64,
    beam_down: f64,
    beam_through: f64,
}

impl Optics {
    /// From the optical depths of scattering and of absorption, of which `cloud` before its forward
    /// peak is taken out; `mu` is the cosine of the sun's zenith angle.
    fn new(scattering: f64, absorption: f64, cloud: f64, mu: f64) -> Self {
        let depth = scattering + absorption;
        let albedo = scattering / depth;
        let asymmetry = ASYMMETRY * (1.0 - ASYMMETRY) * cloud / scattering;
        let g1 = 2.0 - albedo * (5.0 + 3.0 * asymmetry) / 4.0;
        let g2 = 3.0 * albedo * (1.0 - asymmetry) / 4.0;
        let g3 = (2.0 - 3.0 * asymmetry * mu) / 4.0;
        let g4 = 1.0 - g3;
        // Diffuse light decays at the rate l, and the beam at the rate n. They must differ.
        let l = (g1 * g1 - g2 * g2).sqrt();
        let n = 1.0 / mu + if (1.0 / mu - l).abs() < 1e-4 { 2e-4 } else { 0.0 };
        let (decay, beam_through) = ((-l * depth).exp(), (-n * depth).exp());
        let scale = 1.0 / (l + g1 + (l - g1) * decay * decay);
        let (reflects, transmits) = (g2 * (1.0 - decay * decay) * scale, 2.0 * l * decay * scale);
        let source = albedo * n / (l * l - n * n);
        let up = source * (g3 * (g1 - n) + g2 * g4);
        let down = source * (g4 * (g1 + n) + g2 * g3);
        Self {
            reflects,
            transmits,
            beam_up: up - reflects * down - transmits * up * beam_through,
            beam_down: down * beam_through - transmits * down - reflects * up * beam_through,
            beam_through,
        }
    }
}

/// The albedos of all that lies below a height, for diffuse light and for the beam.
#[derive(Clone, Copy, Debug)]
struct Albedo {
    diffuse: f64,
    beam: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Layer {
    sigma: f64,
    vapour: f64,
    /// The share of longwave radiation that it transmits, and the flux that it emits each way.
    clearness: f64,
    emission: f64,
    optics: Optics,
    /// The gain from reflections to and fro between this layer and all below.
    echo: f64,
}

/// Room for the work on one column.
#[derive(Clone, Debug)]
pub(super) struct Column {
    gravity: f64,
    layers: Vec<Layer>,
    /// At the top of each layer, and at the ground.
    albedos: Vec<Albedo>,
    /// The net downward flux at the same heights.
    net: Vec<f64>,
}

impl Column {
    pub fn new(levels: usize, gravity: f64) -> Self {
        let layer = |level| Layer { sigma: sigma(level, levels), ..Layer::default() };
        Self {
            gravity,
            layers: (0..levels).map(layer).collect(),
            albedos: vec![Albedo { diffuse: GROUND_ALBEDO, beam: GROUND_ALBEDO }; levels + 1],
            net: vec![0.0; levels + 1],
        }
    }

    /// Replaces the temperatures in K with the heating in K/s. `mu` is the cosine of the sun's
    /// zenith angle.
    pub fn heat(&mut self, temperatures: &mut [f64], surface_pressure: f64, mu: f64) {
        let air = surface_pressure / (self.gravity * self.layers.len() as f64);
        for (layer, &t) in self.layers.iter_mut().zip(&*temperatures) {
            layer.vapour = 0.01 * air * layer.sigma.powi(3) * (17.67 * (t - 288.0) / t).exp();
            layer.clearness = (-1e-4 * air - 0.1 * layer.vapour).exp();
            layer.emission = (1.0 - layer.clearness) * STEFAN_BOLTZMANN * t.powi(4);
        }
        self.longwave(temperatures[temperatures.len() - 1]);
        if mu > DUSK {
            (0..TERMS).for_each(|term| self.add_shortwave(term, air, mu));
        }
        for (heating, net) in temperatures.iter_mut().zip(self.net.windows(2)) {
            *heating = (net[0] - net[1]) / (SPECIFIC_HEAT * air);
        }
    }

    fn longwave(&mut self, ground_temperature: f64) {
        self.net[0] = 0.0;
        for (k, layer) in self.layers.iter().enumerate() {
            self.net[k + 1] = layer.clearness * self.net[k] + layer.emission;
        }
        let mut up = STEFAN_BOLTZMANN * ground_temperature.powi(4);
        self.net[self.layers.len()] -= up;
        for (k, layer) in self.layers.iter().enumerate().rev() {
            up = layer.clearness * up + layer.emission;
            self.net[k] -= up;
        }
    }

    /// The adding method: albedos from the ground up, and then fluxes from the top down.
    fn add_shortwave(&mut self, term: i32, air: f64, mu: f64) {
        let (haze, per_vapour) = (5e-5 * air * 0.6f64.powi(term), 4e-6 * 2f64.powi(term));
        for layer in &mut self.layers {
            let cloud = 3.6e-3 * air * layer.sigma * layer.sigma * (1.0 - layer.sigma);
            let scattering = haze + (1.0 - ASYMMETRY * ASYMMETRY) * cloud;
            layer.optics =
                Optics::new(scattering, 2e-6 * air + per_vapour * layer.vapour, cloud, mu);
        }
        for (k, Layer { optics, echo, .. }) in self.layers.iter_mut().enumerate().rev() {
            let below = self.albedos[k + 1];
            *echo = 1.0 / (1.0 - optics.reflects * below.diffuse);
            let returned = optics.beam_through * below.beam + optics.beam_down * below.diffuse;
            self.albedos[k] = Albedo {
                diffuse: optics.reflects + optics.transmits.powi(2) * *echo * below.diffuse,
                beam: optics.beam_up + optics.transmits * *echo * returned,
            };
        }
        let (mut beam, mut diffuse) = (SOLAR_CONSTANT * mu / f64::from(TERMS), 0.0);
        self.net[0] += (1.0 - self.albedos[0].beam) * beam;
        for (k, Layer { optics, echo, .. }) in self.layers.iter().enumerate() {
            let below = self.albedos[k + 1];
            let entering = optics.transmits * diffuse + optics.beam_down * beam;
            beam *= optics.beam_through;
            diffuse = echo * (entering + optics.reflects * below.beam * beam);
            self.net[k + 1] += (1.0 - below.beam) * beam + (1.0 - below.diffuse) * diffuse;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::ccm::tests::slow_radiation;

    /// Temperatures, a surface pressure and a sun's cosine.
    fn columns() -> impl Iterator<Item = (Vec<f64>, f64, f64)> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..200).map(move |_| {
            let temperatures = (0..random.usize(2..30)).map(|_| 180.0 + 140.0 * random.f64());
            (temperatures.collect(), 6e4 + 5e4 * random.f64(), 1.3 * random.f64() - 0.3)
        })
    }

    #[test]
    fn the_heating_is_the_slow_twin_s() {
        for (mut values, pressure, mu) in columns() {
            let expected = slow_radiation::heating(&values, pressure, mu, 9.8);
            Column::new(values.len(), 9.8).heat(&mut values, pressure, mu);
            for (value, expected) in values.into_iter().zip(expected) {
                assert!((value - expected).abs() < 1e-15, "{value} {expected}");
            }
        }
    }

    #[test]
    fn sunlight_is_reflected_or_absorbed_and_no_layer_makes_any() {
        for (mut values, pressure, mu) in columns().filter(|column| column.2 > DUSK) {
            let (levels, mut total) = (values.len(), 0.0);
            let mut column = Column::new(levels, 9.8);
            column.heat(&mut values, pressure, 0.0);
            for term in 0..TERMS {
                column.net.fill(0.0);
                column.add_shortwave(term, pressure / (9.8 * levels as f64), mu);
                let (mut beam, mut down) = (SOLAR_CONSTANT * mu / 15.0, 0.0);
                total += column.albedos[0].beam * beam;
                for (k, Layer { optics, .. }) in column.layers.iter().enumerate() {
                    // The diffuse fluxes under the layer, from the net flux there.
                    let (below, next_beam) = (column.albedos[k + 1], optics.beam_through * beam);
                    let next_down = (column.net[k + 1] - (1.0 - below.beam) * next_beam)
                        / (1.0 - below.diffuse);
                    let up = below.diffuse * next_down + below.beam * next_beam;
                    let absorbed = (1.0 - optics.reflects - optics.transmits) * (down + up)
                        + (1.0 - optics.beam_up - optics.beam_down - optics.beam_through) * beam;
                    assert!(absorbed >= 0.0);
                    (total, beam, down) = (total + absorbed, next_beam, next_down);
                }
                total += (1.0 - GROUND_ALBEDO) * (beam + down);
            }
            assert!((total / (SOLAR_CONSTANT * mu) - 1.0).abs() < 1e-12, "{total} at {mu}");
        }
    }
}
