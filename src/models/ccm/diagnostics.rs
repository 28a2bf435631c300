//! The state on the grid, and figures that sum it up.

use spectral::ndarray::{Array2, Array3, Axis, Zip};
use spectral::pass::Input;

use super::Ccm;
use super::area::AreaMeans;
use super::state::{DIVERGENCE, GROUND, LOG_PRESSURE, Synthesis, TEMPERATURE, VORTICITY};
use super::vertical::REFERENCE_TEMPERATURE;
use crate::Result;
use crate::models::air::{REFERENCE_PRESSURE, SPECIFIC_HEAT};

/// This rank's part of the current state, as `[level, lat, lon]` with the top level first, or as
/// `[lat, lon]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fields {
    /// The eastward wind in m/s.
    pub u: Array3<f64>,
    /// The northward wind in m/s.
    pub v: Array3<f64>,
    /// The temperature in K.
    pub temperature: Array3<f64>,
    /// The surface pressure in Pa.
    pub surface_pressure: Array2<f64>,
    /// The height of the ground in m.
    pub orography: Array2<f64>,
    /// The tracers' mixing ratios in kg/kg.
    pub tracers: Vec<Array3<f64>>,
}

/// Figures of the whole sphere.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The lowest surface pressure in hPa.
    pub ps_min: f64,
    /// The highest.
    pub ps_max: f64,
    /// The largest speed in m/s.
    pub wind_max: f64,
    /// The mean mass of air in kg/m^2.
    pub mass: f64,
    /// The mean total energy in J/m^2.
    pub energy: f64,
    /// The smallest mixing ratio of any tracer.
    pub q_min: Option<f64>,
    /// The largest.
    pub q_max: Option<f64>,
    /// The largest relative change, since the start, of a tracer's mass over that of the air.
    pub tracer_mass_change: Option<f64>,
}

impl Ccm {
    /// Collective. The current state on the grid.
    pub fn fields(&mut self) -> Result<Fields> {
        let Self { transform, state, parameters, .. } = self;
        let [mut u, mut v, mut temperature] = [(); 3].map(|()| transform.grid_zeros());
        let mut arrays = [u.view_mut(), v.view_mut(), temperature.view_mut()];
        let inputs = [Input::Wind(VORTICITY, DIVERGENCE), Input::Value(TEMPERATURE)];
        let log_pressure =
            Synthesis::new(transform, &inputs, LOG_PRESSURE)?.run(transform, state, &mut arrays)?;
        let ground = Synthesis::new(transform, &[], GROUND)?.run(transform, state, &mut [])?;
        let tracers = self.moisture.iter_mut().flat_map(|moisture| moisture.fields());
        Ok(Fields {
            u,
            v,
            temperature,
            surface_pressure: log_pressure.mapv_into(f64::exp),
            orography: ground / parameters.planet.gravity,
            tracers: tracers
                .take(parameters.tracers)
                .map(|q| q.as_standard_layout().into_owned())
                .collect(),
        })
    }

    /// Collective. The kinetic energy in m^2/s^2 of each degree, as a mean over the levels.
    pub fn kinetic_energy_spectrum(&self) -> Result<Vec<f64>> {
        let [vorticity, divergence] = [VORTICITY, DIVERGENCE].map(|field| self.state.get(field));
        let energy = self.transform.kinetic_energy_spectrum(vorticity.view(), divergence.view())?;
        Ok((energy.sum_axis(Axis(0)) / energy.nrows() as f64).to_vec())
    }

    /// Collective. The same figures on every rank.
    pub fn diagnostics(&mut self) -> Result<Diagnostics> {
        let Fields { u, v, temperature, surface_pressure: ps, orography, tracers } =
            self.fields()?;
        let (gravity, comm) = (self.parameters.planet.gravity, self.transform.comm().clone());
        let range = |values: &mut dyn Iterator<Item = &f64>| {
            let widen = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
            comm.reduce(
                values.map(|&x| [x; 2]).fold([f64::INFINITY, f64::NEG_INFINITY], widen),
                widen,
            )
        };
        let kinetic = Zip::from(&u).and(&v).map_collect(|u, v| (u * u + v * v) / 2.0);
        let ([ps_min, ps_max], [_, most_kinetic]) =
            (range(&mut ps.iter())?, range(&mut kinetic.iter())?);
        let q_range = Some(range(&mut tracers.iter().flatten())?).filter(|_| !tracers.is_empty());

        // In J/kg. Adding the levels one by one gives the same bits for every shape of the arrays.
        let (levels, typical) = (u.len_of(Axis(0)) as f64, SPECIFIC_HEAT * REFERENCE_TEMPERATURE);
        let by_level = temperature * SPECIFIC_HEAT + kinetic;
        let energy =
            by_level.outer_iter().fold(orography * gravity, |sum, level| sum + &level / levels);
        let means =
            AreaMeans::new(&self.transform, 2, self.options)?.of(|quantity, row, column| {
                ps[[row, column]] / REFERENCE_PRESSURE
                    * [1.0, energy[[row, column]] / typical][quantity]
            })?;

        let mut tracer_mass_change = None;
        if let Some(moisture) = &mut self.moisture {
            let ratios = moisture.mean_ratios(&mut self.transform, &mut self.state, false)?;
            let pairs = ratios.iter().flatten().zip(&moisture.first_means);
            tracer_mass_change =
                pairs.map(|(now, first)| (now / first - 1.0).abs()).reduce(f64::max);
        }
        Ok(Diagnostics {
            ps_min: ps_min / 100.0,
            ps_max: ps_max / 100.0,
            wind_max: (2.0 * most_kinetic).sqrt(),
            mass: means[0] * REFERENCE_PRESSURE / gravity,
            energy: means[1] * typical * REFERENCE_PRESSURE / gravity,
            q_min: q_range.map(|[least, _]| least),
            q_max: q_range.map(|[_, most]| most),
            tracer_mass_change,
        })
    }
}
