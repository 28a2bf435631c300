//! Reading files of bounded size, and writing them so that a kill leaves the old or the new.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use halospec::io::files;
pub use halospec::io::files::{identity, is_stream};

use crate::error::{Error, Result};
use crate::launch::print;
use crate::units::spell_bytes;

/// Reads a text file of at most `limit` bytes, in UTF-8 or, with a byte-order mark, UTF-16.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
    if bytes.len() as u64 > limit {
        let (path, limit) = (path.display(), spell_bytes(limit));
        return Err(Error::input(format!("{path} is larger than the limit of {limit}")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Replaces the file at `path` in one step. Devices and pipes are written in place.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(files::write_atomically(path, bytes)?)
}

/// Finds out, without touching it, whether the file that `setting` names can be written.
pub fn check_writable(setting: &str, path: &Path) -> Result<()> {
    files::check_writable(setting, path).map_err(Error::input)
}

/// Writes to the file, or to standard output if its name is `-`.
pub fn write_or_print(path: &Path, text: &str) -> Result<()> {
    if is_dash(path) { print(text) } else { write_atomically(path, text.as_bytes()) }
}

pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}
