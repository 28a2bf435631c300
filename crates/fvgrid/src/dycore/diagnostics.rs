//! The state in the terms that people look at. Arrays hold the rank's own cells.

use commlayer::Result;
use ndarray::{Array2, Array3, ArrayView3, Axis, Zip, s};

use super::exchange::Exchange;
use super::mesh::At;
use super::{Dycore, Equations};

impl Dycore {
    /// The longitudes of all cell centres, eastwards from 0. Not collective.
    pub fn longitudes_in_degrees(&self) -> Vec<f64> {
        let nlon = self.fixed.settings.nlon;
        (0..nlon).map(|i| 360.0 * i as f64 / nlon as f64).collect()
    }

    /// The latitudes of all cell centres, from the south pole to the north pole. Not collective.
    pub fn latitudes_in_degrees(&self) -> Vec<f64> {
        let last = self.fixed.settings.nlat - 1;
        (0..=last).map(|j| 180.0 * j as f64 / last as f64 - 90.0).collect()
    }

    /// The depth of shallow water, or the pressure thickness of each layer. Not collective.
    pub fn mass(&self) -> ArrayView3<'_, f64> {
        self.state.mass.cells(0)
    }

    /// The mixing ratio of a tracer. Not collective.
    ///
    /// # Panics
    /// If there is no such tracer.
    pub fn tracer(&self, index: usize) -> ArrayView3<'_, f64> {
        let levels = self.fixed.settings.levels;
        self.state.tracers.cells(0).slice_move(s![index * levels..(index + 1) * levels, .., ..])
    }

    /// The height of the ground. Not collective.
    pub fn orography(&self) -> Array2<f64> {
        &self.fixed.surface_geopotential.cells(0).index_axis(Axis(0), 0)
            / self.fixed.settings.gravity
    }

    /// The depth of shallow water, or the surface pressure. Not collective.
    pub fn column(&self) -> Array2<f64> {
        let layered = self.fixed.settings.equations == Equations::Hydrostatic;
        let top = if layered { self.fixed.settings.top_pressure } else { 0.0 };
        self.mass().fold_axis(Axis(0), top, |above, mass| above + mass)
    }

    /// The temperature of each layer. For shallow water it has no levels. Not collective.
    pub fn temperature(&self) -> Array3<f64> {
        let (settings, mass) = (&self.fixed.settings, self.mass());
        let mut temperature = self.state.theta.cells(0).to_owned();
        let mut pressure = Array2::from_elem((mass.dim().1, mass.dim().2), settings.top_pressure);
        for (layer, mass) in temperature.outer_iter_mut().zip(mass.outer_iter()) {
            Zip::from(layer).and(mass).and(&mut pressure).for_each(|value, mass, top| {
                *value *= settings.mean_exner(*top, *top + mass);
                *top += mass;
            });
        }
        temperature
    }

    /// The eastward and the northward wind at the centres. Collective.
    pub fn winds(&mut self) -> Result<[Array3<f64>; 2]> {
        self.update(Exchange::Winds)?;
        let (mesh, own) = (&self.fixed.mesh, self.state.u.rows(0));
        let mut winds = [(); 2].map(|()| Array3::zeros(self.mass().dim()));
        let [eastward, northward] = winds
            .each_mut()
            .map(|wind| wind.as_slice_mut().expect("just made").chunks_exact_mut(mesh.nlon));
        let rows = (0..self.state.u.levels()).flat_map(|k| own.clone().map(move |j| (k, j)));
        for ((k, j), (eastward, northward)) in rows.zip(eastward.zip(northward)) {
            let (u, v) = (self.state.u.level(k), self.state.v.level(k));
            if let Some(cap) = mesh.caps(j..j + 1).next() {
                let wind = mesh.pole_wind_of_d_grid(cap, u, v);
                wind.eastward(At::Centres, eastward);
                wind.northward(At::Centres, northward);
                continue;
            }
            for i in 0..mesh.nlon {
                eastward[i] = (u.row(j)[i] + u.row(j + 1)[i]) / 2.0;
                northward[i] = (v.row(j)[i] + v.east(j)[i]) / 2.0;
            }
        }
        Ok(winds)
    }

    /// The mean over the sphere of the sum of a field's levels. It has the same bits on every
    /// decomposition. Collective.
    pub fn global_mean(&self, field: ArrayView3<f64>) -> Result<f64> {
        self.cells.check_owned(field.shape())?;
        let (mesh, mut columns) =
            (&self.fixed.mesh, field.fold_axis(Axis(0), 0.0, |sum, x| sum + x));
        for (j, mut row) in self.state.mass.rows(0).zip(columns.rows_mut()) {
            row *= mesh.row(j).weight;
        }
        Ok(self.cells.exact_sum(&columns)? * mesh.dlat / (2.0 * mesh.nlon as f64))
    }

    /// The global mean of the mass, and then that of the mass of each tracer. Steps conserve them.
    /// Collective.
    pub fn masses(&self) -> Result<Vec<f64>> {
        let of_tracer = |index| self.global_mean((&self.tracer(index) * &self.mass()).view());
        let tracers = (0..self.fixed.settings.tracers).map(of_tracer);
        std::iter::once(self.global_mean(self.mass())).chain(tracers).collect()
    }
}
