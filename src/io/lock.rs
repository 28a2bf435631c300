//! Keeps two jobs from writing one file.
//!
//! Files are replaced by renaming, so a lock on the file itself would not last. The lock is on a
//! hidden file beside it. It is the operating system's, and so ends with the process that holds it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{identity, is_stream};
use crate::{Error, Result};

/// The sole right to write a file, for as long as this value lives.
#[derive(Debug)]
pub struct Lock(Option<(PathBuf, File)>);

impl Lock {
    /// Takes the lock of the file that `setting` names, and fails if another job has it. Where
    /// the file system has no locks, `warn` is told so and the caller may go on.
    pub fn take(setting: &str, path: &Path, warn: &mut dyn FnMut(&str)) -> Result<Self> {
        Self::take_with(File::try_lock, setting, path, warn)
    }

    fn take_with(
        try_lock: fn(&File) -> Result<(), TryLockError>,
        setting: &str,
        path: &Path,
        warn: &mut dyn FnMut(&str),
    ) -> Result<Self> {
        if is_stream(path) {
            return Ok(Self(None));
        }
        let target = identity(path);
        let name = target.file_name().unwrap_or_default().display();
        let hidden = target.with_file_name(format!(".{name}.lock"));
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(false);
        let cause = loop {
            // In a shared folder, the hidden file may be another user's.
            let opened = options.open(&hidden).or_else(|why| File::open(&hidden).map_err(|_| why));
            let file = match opened {
                Ok(file) => file,
                Err(cause) => break cause,
            };
            match try_lock(&file) {
                Ok(()) if is_at(&file, &hidden) => return Ok(Self(Some((hidden, file)))),
                // The last holder removed the file just after we opened it.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Input(format!(
                        "{setting}: another job is writing {}; wait for it to end, or choose \
                         another name",
                        path.display()
                    )));
                }
                Err(TryLockError::Error(cause)) => {
                    let _ = fs::remove_file(&hidden);
                    break cause;
                }
            }
        };
        warn(&format!(
            "warning: cannot lock {} ({cause}); make sure that no other job writes it",
            path.display()
        ));
        Ok(Self(None))
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().map(|open| open.ino()).ok() == fs::metadata(path).map(|named| named.ino()).ok()
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Removed while still locked, so that nobody else holds the file that goes.
        if let Some((hidden, _)) = &self.0 {
            let _ = fs::remove_file(hidden);
        }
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

    #[test]
    fn a_file_system_without_locks_gets_a_warning() {
        let (folder, mut said) = (tempfile::tempdir().unwrap(), String::new());
        let no_locks = |_: &File| Err(TryLockError::Error(std::io::ErrorKind::Unsupported.into()));
        Lock::take_with(no_locks, "json", &folder.path().join("file"), &mut |line| said += line)
            .unwrap();
        assert!(said.starts_with("warning: cannot lock"), "{said}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
