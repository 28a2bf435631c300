//! Model data in files: NetCDF input and output, checkpoints and maps.

// Without NetCDF nothing reads the descriptions of files.
#![cfg_attr(not(feature = "netcdf"), allow(dead_code))]

pub mod checkpoint;
#[cfg(feature = "netcdf")]
mod classic;
#[cfg(feature = "netcdf")]
mod coordinates;
mod date;
mod description;
pub mod files;
mod horizontal;
#[cfg(feature = "netcdf")]
pub mod input;
pub mod kind;
mod levels;
mod lock;
mod plot;
#[cfg_attr(not(feature = "netcdf"), path = "no_netcdf.rs")]
mod writer;

pub use date::{Calendar, Date, Period, TimeUnits, seconds_in};
pub(crate) use description::Header;
pub use description::{Description, Dimensions, Field};
pub use horizontal::{Curvilinear, Horizontal};
pub use levels::Levels;
pub use lock::Lock;
pub use plot::Map;
pub(crate) use writer::Writer;

/// What a build without the feature `netcdf` says when it is asked for such a file.
pub const NO_NETCDF: &str = "this build cannot read or write NetCDF; install the NetCDF library \
    (libnetcdf-dev) and build again with `--features netcdf`";
