//! Model data in files: NetCDF input and output, checkpoints and maps.

// Without NetCDF nothing reads the descriptions of files.
#![cfg_attr(not(feature = "netcdf"), allow(dead_code))]
#![allow(missing_docs)]

pub mod checkpoint;
#[cfg(feature = "netcdf")]
mod classic;
mod date;
pub mod files;
mod header;
#[cfg(feature = "netcdf")]
pub mod input;
mod interval;
mod output;
mod plot;
mod signals;
#[cfg_attr(not(feature = "netcdf"), path = "no_netcdf.rs")]
mod writer;

pub use date::{Calendar, Date};
pub use header::{Field, Header, Levels};
pub use interval::{record_due, steps_until_due};
pub use output::Output;
pub use plot::Map;
pub use signals::StopRequests;

/// What a build without the feature `netcdf` says when it is asked for such a file.
pub const NO_NETCDF: &str = "this build cannot read or write NetCDF; install the NetCDF library \
    (libnetcdf-dev) and build again with `--features netcdf`";

/// Refuses a device or a pipe, and makes a limit on file size an error like a full disk.
fn prepare_to_write(path: &std::path::Path) -> std::io::Result<()> {
    if crate::io::files::is_stream(path) {
        return Err(std::io::Error::other("it is a device or a pipe; name a file"));
    }
    signals::survive_size_limit();
    Ok(())
}
