//! Stands in for the start from files in a build without NetCDF.

use spectral::{Model, Parameters};

use super::Origin;
use crate::error::netcdf_missing;
use crate::workloads::prelude::*;

pub fn resolve(_: &mut Config) -> Result<Parameters> {
    Err(netcdf_missing("initial"))
}

pub fn load(_: &Config, _: &Context, _: &mut Model) -> Result<Origin> {
    Err(netcdf_missing("initial"))
}
