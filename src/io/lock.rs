//! Keeps two jobs from writing one file.
//!
//! Files are replaced by renaming, so a lock on the file itself would not last. The lock is on a
//! hidden file beside it. It is the operating system's, and so ends with the process that holds it.
//! It is an `fcntl` lock, because parallel file systems keep `flock` within one node.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::files::{identity, is_stream};
use crate::{Error, Result};

/// The hidden files of this process's locks. An `fcntl` lock does not exclude its own process, and
/// ends when that process closes any handle of the file.
fn held() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The sole right to write a file, for as long as this value lives.
#[derive(Debug)]
pub struct Lock {
    /// `None` for a device or a pipe.
    hidden: Option<PathBuf>,
    /// `None` also where the file system has no locks.
    file: Option<File>,
}

impl Lock {
    /// Takes the lock of the file that `setting` names, and fails if another job has it. Where
    /// the file system has no locks, `warn` is told so and the caller may go on.
    pub fn take(setting: &str, path: &Path, warn: &mut dyn FnMut(&str)) -> Result<Self> {
        let try_lock = |file: &File| fcntl_lock(file, FlockOperation::NonBlockingLockExclusive);
        Self::take_with(try_lock, setting, path, warn)
    }

    /// Whether this process or another is going to write the file at `path`.
    pub(crate) fn is_taken(path: &Path) -> bool {
        let hidden = hidden_beside(path);
        held().contains(&hidden) || hidden.exists()
    }

    fn take_with(
        try_lock: fn(&File) -> Result<(), Errno>,
        setting: &str,
        path: &Path,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Self> {
        if is_stream(path) {
            return Ok(Self { hidden: None, file: None });
        }
        let (hidden, shown) = (hidden_beside(path), path.display());
        let busy = || {
            Error::Input(format!(
                "{setting}: another job is writing {shown}; wait for it to end, or choose another name"
            ))
        };
        if !held().insert(hidden.clone()) {
            return Err(busy());
        }
        let mut lock = Self { hidden: Some(hidden.clone()), file: None };
        let cause = loop {
            let file = match open(&hidden) {
                Ok(file) => file,
                Err(cause) => break cause,
            };
            match try_lock(&file) {
                Ok(()) if is_at(&file, &hidden) => {
                    lock.file = Some(file);
                    return Ok(lock);
                }
                // The last holder removed the file just after we opened it.
                Ok(()) => {}
                Err(Errno::AGAIN | Errno::ACCESS) => return Err(busy()),
                Err(cause) => {
                    let _ = fs::remove_file(&hidden);
                    break cause.into();
                }
            }
        };
        warn(&format!(
            "warning: cannot lock {shown} ({cause}); make sure that no other job writes it"
        ));
        Ok(lock)
    }
}

fn hidden_beside(path: &Path) -> PathBuf {
    let target = identity(path);
    target.with_file_name(format!(".{}.lock", target.file_name().unwrap_or_default().display()))
}

/// Locking needs a file that is open for writing, so in a shared folder anyone may write a new one.
fn open(hidden: &Path) -> io::Result<File> {
    match File::create_new(hidden) {
        Ok(file) => {
            // Some file systems have no permissions.
            let _ = file.set_permissions(Permissions::from_mode(0o666));
            Ok(file)
        }
        Err(_) => OpenOptions::new().write(true).create(true).truncate(false).open(hidden),
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().map(|open| open.ino()).ok() == fs::metadata(path).map(|named| named.ino()).ok()
}

impl Drop for Lock {
    fn drop(&mut self) {
        let Some(hidden) = &self.hidden else { return };
        // It is removed while it is still locked, so that nobody else holds the file that goes.
        if let Some(_locked) = self.file.take() {
            let _ = fs::remove_file(hidden);
        }
        held().remove(hidden);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_at_a_time_under_any_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let take =
            |name| Lock::take("output", &folder.path().join(name), &mut |line| panic!("{line}"));
        fs::write(folder.path().join("file"), "").unwrap();
        std::os::unix::fs::symlink("file", folder.path().join("link")).unwrap();
        let first = take("file").unwrap();
        for name in ["file", "./file", "link"] {
            assert!(take(name).unwrap_err().to_string().contains("another job is writing"));
        }
        drop(first);
        drop(take("link").unwrap());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_lock_is_of_the_kind_that_reaches_other_nodes() {
        let folder = tempfile::tempdir().unwrap();
        let lock = Lock::take("output", &folder.path().join("file"), &mut |line| panic!("{line}"));
        let lock = lock.unwrap();
        let handle = std::os::fd::AsRawFd::as_raw_fd(lock.file.as_ref().unwrap());
        let about = fs::read_to_string(format!("/proc/self/fdinfo/{handle}")).unwrap();
        assert!(about.contains("POSIX") && about.contains("WRITE"), "{about}");
    }

    #[test]
    fn a_file_system_without_locks_gets_a_warning() {
        let (folder, mut said) = (tempfile::tempdir().unwrap(), String::new());
        let no_locks = |_: &File| Err(Errno::NOLCK);
        Lock::take_with(no_locks, "json", &folder.path().join("file"), &mut |line| said += line)
            .unwrap();
        assert!(said.starts_with("warning: cannot lock"), "{said}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
