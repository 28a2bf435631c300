//! The tracer of `advect` in a NetCDF file and on a map.

use std::path::Path;

use fvgrid::advect::Advection;
use ndarray::{Array2, Axis};

use super::size::Size;
use crate::workloads::prelude::*;
use halospec::io::{Date, Field, Header, Levels, Map, Output, record_due, steps_until_due};

/// The cases' period in days, as in Williamson et al. (1992).
const PERIOD: f64 = 12.0;
const DAY: f64 = 86_400.0;

const TRACER: Field =
    Field { name: "tracer", long_name: "tracer mixing ratio", units: "1", standard_name: None };

/// An output file. Every method that writes is collective.
pub struct Records {
    output: Output,
    /// In seconds: the time step, and the time between records.
    dt: f64,
    every: Option<f64>,
    /// The step of the last record.
    last: Option<u64>,
}

impl Records {
    /// Starts a file with the present state.
    pub fn create(path: &Path, config: &Config, advection: &Advection) -> Result<Self> {
        let header = Header {
            title: format!("Lin-Rood transport of {}", describe(config)?),
            latitudes: advection.latitudes_in_degrees(),
            longitudes: advection.longitudes_in_degrees(),
            levels: Levels::numbered(config.by_name::<Size>("size")?.levels),
            start: Date::default(),
            fields: vec![TRACER],
            constants: Vec::new(),
            settings: serde_json::json!(config).to_string(),
            simulation_id: None,
        };
        let mut records = Self {
            output: Output::create(advection.decomposition().comm(), path, &header)?,
            dt: PERIOD * DAY / advection.steps_per_period() as f64,
            every: config.seconds("output-every")?,
            last: None,
        };
        records.add(advection)?;
        Ok(records)
    }

    pub fn steps_until_due(&self, advection: &Advection) -> u64 {
        let step = advection.steps();
        self.every.map_or(u64::MAX, |every| steps_until_due(step, self.dt, every))
    }

    pub fn add_if_due(&mut self, advection: &Advection) -> Result<()> {
        let step = advection.steps();
        match self.every {
            Some(every) if record_due(step, self.dt, every) => self.add(advection),
            _ => Ok(()),
        }
    }

    /// Ends the file with the present state.
    pub fn close(mut self, advection: &Advection) -> Result<()> {
        self.add(advection)?;
        Ok(self.output.close()?)
    }

    /// Appends the present state, unless that is the last record already.
    fn add(&mut self, advection: &Advection) -> Result<()> {
        let step = advection.steps();
        if self.last.replace(step) == Some(step) {
            return Ok(());
        }
        self.output.record(DAY * days(advection), |_, level| gather(advection, level))
    }
}

/// Collective: draws the first level.
pub fn plot(path: &Path, config: &Config, advection: &Advection) -> Result<()> {
    let Some(values) = gather(advection, 0)? else { return Ok(()) };
    let day = (100.0 * days(advection)).round() / 100.0;
    let map = Map {
        title: &format!("{}, day {day}: {}", TRACER.long_name, describe(config)?),
        units: "",
        latitudes: &advection.latitudes_in_degrees(),
        longitudes: &advection.longitudes_in_degrees(),
        values: values.view(),
    };
    Ok(map.save(path)?)
}

fn days(advection: &Advection) -> f64 {
    PERIOD * advection.steps() as f64 / advection.steps_per_period() as f64
}

fn describe(config: &Config) -> Result<String> {
    let (case, limiter): (String, String) = (config.by_name("case")?, config.by_name("limiter")?);
    Ok(format!("{case} at {}, limiter {limiter}", config.by_name::<Size>("size")?))
}

fn gather(advection: &Advection, level: usize) -> Result<Option<Array2<f64>>> {
    Ok(advection.decomposition().gather(0, &advection.tracer().index_axis(Axis(0), level))?)
}
