//! Stands in for the NetCDF writer in a build without the library.

use std::path::Path;

use ndarray::ArrayView2;

use super::Header;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Cannot be made.
pub enum Writer {}

impl Writer {
    pub fn create(_: &Path, _: &Header) -> Result<Self> {
        Err(super::NO_NETCDF.into())
    }

    pub fn times(_: &Path, _: &Header) -> Result<Vec<f64>> {
        Err(super::NO_NETCDF.into())
    }

    pub fn append(_: &Path, _: usize) -> Result<Self> {
        Err(super::NO_NETCDF.into())
    }

    pub fn put(&mut self, _: &str, _: Option<usize>, _: ArrayView2<f64>) -> Result<()> {
        match *self {}
    }

    pub fn commit(&mut self, _: f64) -> Result<()> {
        match *self {}
    }

    pub fn close(self) -> Result<()> {
        match self {}
    }
}
