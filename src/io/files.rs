//! Writing files so that a kill leaves the old or the new.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use commlayer::{Error, Result};
use tempfile::NamedTempFile;

/// Replaces the file at `path` in one step. Devices and pipes are written in place.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        if is_stream(path) {
            return OpenOptions::new().append(true).open(path)?.write_all(bytes);
        }
        replace(&identity(path), |draft| draft.write_all(bytes))
    };
    write().map_err(|cause| Error::Io(format!("cannot write {}: {cause}", path.display())))
}

/// Copies a file so that the copy appears whole or not at all.
pub(crate) fn copy_atomically(from: &Path, to: &Path) -> io::Result<()> {
    replace(&identity(to), |draft| io::copy(&mut File::open(from)?, draft).map(drop))
}

fn replace(target: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    prepare_to_write(target)?;
    let mut draft = draft_beside(target)?;
    fill(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}

/// Refuses a device or a pipe. It also makes a write beyond `ulimit -f` fail as on a full disk,
/// where it would otherwise kill the process without a word.
pub(super) fn prepare_to_write(path: &Path) -> io::Result<()> {
    static HANDLED: Once = Once::new();
    if is_stream(path) {
        return Err(io::Error::other("it is a device or a pipe; name a file"));
    }
    let size_limit = signal_hook::consts::SIGXFSZ;
    HANDLED.call_once(|| drop(signal_hook::flag::register(size_limit, Arc::default())));
    Ok(())
}

/// The name for the next backup of a file: `FILE.bak1`, or one above the highest there is.
pub(crate) fn next_backup(path: &Path) -> io::Result<PathBuf> {
    let mut stem = path.file_name().unwrap_or_default().to_owned();
    stem.push(".bak");
    let mut highest = 0u128;
    for entry in fs::read_dir(identity(path).with_file_name(""))? {
        let name = entry?.file_name();
        let number = name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes());
        let number = number.and_then(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok());
        highest = highest.max(number.unwrap_or(0).into());
    }
    stem.push((highest + 1).to_string());
    Ok(path.with_file_name(stem))
}

/// Names files without their folders and their order, which may change between runs.
pub fn file_names(paths: impl IntoIterator<Item: AsRef<Path>>) -> String {
    let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).display().to_string();
    let mut names: Vec<_> = paths.into_iter().map(|path| name(path.as_ref())).collect();
    names.sort_unstable();
    names.join(" and ")
}

/// Whether `path` is a device or a pipe, where a second write would not replace the first.
pub fn is_stream(path: &Path) -> bool {
    let standard = ["/dev/stdout", "/dev/stderr"].iter().any(|name| path == Path::new(name));
    standard || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
    let folder = target.parent().unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().prefix(".halospec-").make_in(folder, create)?;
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
