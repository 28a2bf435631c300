//! The model's fields in a NetCDF file and on a map.

use std::mem::take;
use std::path::Path;

use ndarray::Array2;
use spectral::cases::Case;
use spectral::{Fields, Model};

use super::physics::{DAY, fill};
use crate::workloads::prelude::*;
use halospec::io::checkpoint::Summary;
use halospec::io::{Field, Header, Map, Output};

const fn field(
    name: &'static str,
    long_name: &'static str,
    units: &'static str,
    standard: &'static str,
) -> Field {
    Field { name, long_name, units, standard_name: Some(standard) }
}

pub const FIELDS: [Field; 5] = [
    field("u", "eastward wind", "m s-1", "eastward_wind"),
    field("v", "northward wind", "m s-1", "northward_wind"),
    field("h", "free-surface height", "m", "geopotential_height"),
    field("vorticity", "relative vorticity", "s-1", "atmosphere_relative_vorticity"),
    field("divergence", "divergence", "s-1", "divergence_of_wind"),
];
const OROGRAPHY: Field = field("orography", "truncated orography", "m", "surface_altitude");

/// Takes out the values of `FIELDS[index]`.
fn take_field(fields: &mut Fields, index: usize) -> Array2<f64> {
    take(
        [
            &mut fields.u,
            &mut fields.v,
            &mut fields.height,
            &mut fields.vorticity,
            &mut fields.divergence,
        ][index],
    )
}

/// Chooses the field to plot.
pub fn resolve(config: &mut Config) -> Result<()> {
    let is_jet = config.optional("case")? == Some(Case::Galewsky);
    if config.has("plot") {
        fill(config, "plot-field", if is_jet { "vorticity" } else { "h" });
    }
    Ok(())
}

fn header(model: &Model, summary: &Summary) -> Header {
    let grid = model.transform().grid();
    let (origin, problem, dt) = (&summary.origin, summary.problem, model.parameters().dt);
    Header {
        title: format!("Shallow water from {origin} at {problem} in steps of {dt} s"),
        latitudes: grid.latitudes().iter().map(|lat| lat.to_degrees()).collect(),
        longitudes: (0..grid.nlon()).map(|i| 360.0 * i as f64 / grid.nlon() as f64).collect(),
        levels: summary.levels.clone(),
        start: summary.start,
        fields: FIELDS.to_vec(),
        constants: vec![OROGRAPHY],
        settings: serde_json::json!(summary.settings).to_string(),
        simulation_id: Some(summary.id.clone()),
    }
}

/// An output file. Every method is collective.
pub struct Records {
    output: Output,
    /// The model time of the last record.
    last: Option<f64>,
}

impl Records {
    /// Starts a file with the model's state, or after a restart continues the one that is there.
    pub fn open(
        path: &Path,
        is_restart: bool,
        model: &mut Model,
        summary: &Summary,
    ) -> Result<Self> {
        let (comm, header) = (model.transform().comm().clone(), header(model, summary));
        let (output, last) = match comm.broadcast_value(0, Some(&(is_restart && path.exists())))? {
            true => {
                Output::resume(&comm, path, &header, model.time()).map_err(|error| match error {
                    commlayer::Error::Invalid(message) => Error::Input(message),
                    other => other.into(),
                })?
            }
            false => (Output::create(&comm, path, &header)?, None),
        };
        let mut records = Self { output, last };
        if last.is_none() {
            records.output.constant(0, model.gather_level(0, 0)?.map(|fields| fields.orography))?;
            records.add(model)?;
        }
        Ok(records)
    }

    /// Appends the model's state, unless that is the last record already.
    pub fn add(&mut self, model: &mut Model) -> Result<()> {
        if self.last.replace(model.time()) == Some(model.time()) {
            return Ok(());
        }
        let mut fields = None;
        self.output.record(model.time(), |field, level| {
            if field == 0 {
                fields = None;
                fields = model.gather_level(0, level)?;
            }
            Ok(fields.as_mut().map(|fields| take_field(fields, field)))
        })
    }

    pub fn close(self) -> Result<()> {
        Ok(self.output.close()?)
    }
}

/// Collective: draws one field of the first level.
pub fn plot(path: &Path, name: &str, model: &mut Model, summary: &Summary) -> Result<()> {
    let Some(mut fields) = model.gather_level(0, 0)? else { return Ok(()) };
    let index = FIELDS.iter().position(|field| field.name == name).unwrap_or_default();
    let (header, values) = (header(model, summary), take_field(&mut fields, index));
    let Summary { origin, problem, levels, .. } = summary;
    let (what, day) = (FIELDS[index].long_name, (100.0 * model.time() / DAY).round() / 100.0);
    let map = Map {
        title: &format!("{what}, day {day}, level {}: {origin} at {problem}", levels.label(0)),
        units: FIELDS[index].units,
        latitudes: &header.latitudes,
        longitudes: &header.longitudes,
        values: values.view(),
    };
    Ok(map.save(path)?)
}
