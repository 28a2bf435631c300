//! Writing files so that a kill leaves the old or the new.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use commlayer::{Error, Result};
use tempfile::NamedTempFile;

/// A draft that has not been written to for this long was left by a job that was killed.
const ABANDONED: Duration = Duration::from_secs(600);
/// Linux gives up on a path after this many symbolic links.
const MOST_LINKS: usize = 40;

/// Replaces the file at `path` in one step. Devices and pipes are written in place.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        if is_stream(path) {
            return OpenOptions::new().append(true).open(path)?.write_all(bytes);
        }
        let mut draft = Draft::new(path, permissions(path))?;
        draft.file.write_all(bytes)?;
        draft.commit()
    };
    write().map_err(|cause| Error::Io(format!("cannot write {}: {cause}", path.display())))
}

/// Copies a file so that the copy appears whole or not at all.
pub(crate) fn copy_atomically(from: &Path, to: &Path) -> io::Result<()> {
    let mut draft = Draft::new(to, permissions(from))?;
    io::copy(&mut File::open(from)?, &mut draft.file)?;
    draft.commit()
}

/// The permissions of the file at `path`, if there is one.
pub(crate) fn permissions(path: &Path) -> Option<Permissions> {
    fs::metadata(path).ok().map(|file| file.permissions())
}

/// A hidden file that takes its target's place when it is complete, and is removed otherwise.
///
/// Each draft has a name of its own, so two jobs never write into one, even where a lock does not
/// reach from one node to another.
pub(super) struct Draft {
    pub file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    /// Also removes the drafts of the same target that killed jobs have left.
    pub fn new(path: &Path, permissions: Option<Permissions>) -> io::Result<Self> {
        prepare_to_write(path)?;
        let target = identity(path);
        let (folder, name) = (target.with_file_name(""), target.file_name().unwrap_or_default());
        // A hash keeps the name short, however long the target's is.
        let prefix = format!(".halospec-{:08x}-", crc32fast::hash(name.as_encoded_bytes()));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
                && age() > Some(ABANDONED)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let file =
            tempfile::Builder::new().prefix(&prefix).suffix(".partial").make_in(folder, create)?;
        permissions.map(|kept| file.as_file().set_permissions(kept)).transpose()?;
        Ok(Self { file, target })
    }

    /// Takes the target's place, once everything is on the disk.
    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(&self.target)?;
        // Some network file systems cannot sync a folder; the rename stands all the same.
        let _ = self.target.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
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

/// The name for the next backup of a file: `FILE.bak1`, or one above the highest there is. A name
/// that `is_taken` is passed over.
pub(crate) fn next_backup(path: &Path, is_taken: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
    let mut stem = path.file_name().unwrap_or_default().to_owned();
    stem.push(".bak");
    let mut highest = 0u128;
    for entry in fs::read_dir(identity(path).with_file_name(""))? {
        let name = entry?.file_name();
        let number = name.as_encoded_bytes().strip_prefix(stem.as_encoded_bytes());
        let number = number.and_then(|digits| str::from_utf8(digits).ok()?.parse::<u64>().ok());
        highest = highest.max(number.unwrap_or(0).into());
    }
    loop {
        highest += 1;
        let mut name = stem.clone();
        name.push(highest.to_string());
        let backup = path.with_file_name(name);
        if !is_taken(&backup) {
            return Ok(backup);
        }
    }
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
            _ => Draft::new(path, None).map(drop),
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

/// One spelling for all paths to a file, whether or not it exists yet. Symbolic links are followed,
/// even to a file that is still to be written.
pub fn identity(path: &Path) -> PathBuf {
    let mut absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_path_buf());
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&absolute) else { break };
        absolute = absolute.with_file_name("").join(target);
    }
    let in_its_folder =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    absolute.canonicalize().ok().or_else(in_its_folder).unwrap_or(absolute.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_drafts_of_one_file_stay_apart_and_an_abandoned_one_goes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let [mut first, mut second, killed] = [(); 3].map(|()| Draft::new(&path, None).unwrap());
        first.file.write_all(b"first").unwrap();
        second.file.write_all(b"2").unwrap();
        killed.file.as_file().set_modified(std::time::SystemTime::now() - 2 * ABANDONED).unwrap();
        std::mem::forget(killed);
        first.commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"first");
        write_atomically(&path, b"third").unwrap();
        second.commit().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"2");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
