//! Writing files so that a kill leaves the old or the new.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use commlayer::{Error, Result};
use tempfile::NamedTempFile;

/// Replaces the file at `path` in one step. Devices and pipes are written in place.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        if is_stream(path) {
            return OpenOptions::new().append(true).open(path)?.write_all(bytes);
        }
        let target = identity(path);
        let mut draft = draft_beside(&target)?;
        draft.as_file_mut().write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        Ok(())
    };
    write().map_err(|cause| Error::Io(format!("cannot write {}: {cause}", path.display())))
}

/// Whether `path` is a device or a pipe, where a second write would not replace the first.
pub fn is_stream(path: &Path) -> bool {
    let standard = ["/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name));
    standard || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    let folder = target.parent().unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".bench-cli-").make_in(folder, create)?;
    if let Ok(old) = fs::metadata(target) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}

/// Finds out, without touching it, whether the file that `setting` names can be written.
pub fn check_writable(setting: &str, path: &Path) -> Result<()> {
    let check = || -> io::Result<()> {
        if path.is_dir() || path.as_os_str().as_encoded_bytes().last().is_none_or(|&b| b == b'/') {
            return Err(io::Error::other("it is not the name of a file"));
        }
        if is_stream(path) {
            return Ok(());
        }
        match OpenOptions::new().write(true).open(path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => draft_beside(&identity(path)).map(drop),
        }
    };
    check().map_err(|cause| {
        let cause = match cause.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".to_string(),
            _ => cause.to_string(),
        };
        Error::Invalid(format!(
            "{setting}: cannot write {}: {cause}; choose another path",
            path.display()
        ))
    })
}

/// One spelling for all paths to a file, whether or not it exists yet.
pub fn identity(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_path_buf());
    let in_its_folder =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    absolute.canonicalize().ok().or_else(in_its_folder).unwrap_or(absolute.clone())
}
