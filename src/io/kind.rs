//! Tells what a file holds, so that no file is replaced by one of another kind.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::checkpoint::MAGIC;
use super::files::is_stream;
use crate::{Error, Result};

/// What a checkpoint is called in messages.
pub const CHECKPOINT: &str = "a checkpoint";
/// What model output, or any other NetCDF file, is called in messages.
pub const NETCDF: &str = "a NetCDF file";

/// [`CHECKPOINT`] or [`NETCDF`], if the file at `path` begins as one of them does.
pub fn of(path: &Path) -> Option<&'static str> {
    let mut start = [0; 8];
    // Opening a pipe would wait for its writer.
    File::open((!is_stream(path)).then_some(path)?).ok()?.read_exact(&mut start).ok()?;
    match &start {
        MAGIC => Some(CHECKPOINT),
        [b'C', b'D', b'F', 1 | 2 | 5, ..] | b"\x89HDF\r\n\x1a\n" => Some(NETCDF),
        _ => None,
    }
}

/// Refuses to let `setting` write a file of the kind `new` over one of another kind, `old`.
pub fn check(setting: &str, path: &Path, old: Option<&str>, new: Option<&str>) -> Result<()> {
    match old {
        Some(kind) if old != new => Err(Error::Input(format!(
            "{setting}: {} is {kind}, and writing there would destroy it; choose another name",
            path.display()
        ))),
        _ => Ok(()),
    }
}
