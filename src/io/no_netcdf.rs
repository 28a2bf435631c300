//! Stands in for the NetCDF writer in a build without the library.

use std::fs::Permissions;
use std::path::Path;

use ndarray::ArrayView2;

use super::{Field, Header, NO_NETCDF};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Has no values, since no file can be opened.
pub enum Writer {}

impl Writer {
    pub fn create(_: &Path, _: &Header, _: Option<Permissions>) -> Result<Self> {
        Err(NO_NETCDF.into())
    }

    pub fn inspect(_: &Path, _: &Header) -> Result<(Vec<f64>, bool)> {
        Err(NO_NETCDF.into())
    }

    pub fn append(_: &Path, _: usize) -> Result<Self> {
        Err(NO_NETCDF.into())
    }

    pub fn put(&mut self, _: &Field, _: usize, _: ArrayView2<f64>) -> Result<()> {
        match *self {}
    }

    pub fn commit(&mut self, _: f64) -> Result<()> {
        match *self {}
    }

    pub fn close(self) -> Result<()> {
        match self {}
    }
}
