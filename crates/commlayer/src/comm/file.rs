//! One file that all ranks read or write together.

use crate::backend::File;
use crate::comm::Resource;
use crate::{Comm, Error, Result};
use rustix::process::{Resource as Limit, getrlimit};
use std::path::{Path, PathBuf};
use std::{cell::RefCell, fmt, fs, ops::Range, rc::Rc};

/// `None` once closed.
type Handle = RefCell<Option<Box<dyn File>>>;

impl Resource for Handle {
    fn starts(&self) -> Option<u64> {
        Some(0)
    }

    fn close(&self, _: Option<u64>) -> Result<()> {
        self.take().map_or(Ok(()), |mut file| file.close())
    }
}

/// A file opened by all ranks: through MPI-IO, or by positioned reads and writes in-process.
///
/// An error on any rank is returned on all, and names the file.
pub struct ParallelFile {
    comm: Comm,
    path: PathBuf,
    handle: Rc<Handle>,
    size: u64,
}

impl ParallelFile {
    /// Collective; `path` must be the same on all ranks. Creates the file, or empties it.
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        Self::new(comm, path.as_ref(), true)
    }

    /// Collective; `path` must be the same on all ranks. Opens the file for reading.
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        Self::new(comm, path.as_ref(), false)
    }

    fn new(comm: &Comm, path: &Path, create: bool) -> Result<Self> {
        comm.require_same("a parallel file's path", &path)?;
        let action = if create { "create" } else { "open" };
        let agree = |result: std::io::Result<()>| {
            comm.agree(result.map_err(|cause| failure(action, path, &cause)))
        };
        let on_first = |action: &dyn Fn() -> std::io::Result<()>| match comm.rank() {
            0 => action(),
            _ => Ok(()),
        };
        let for_writing =
            || fs::File::options().write(true).create(true).truncate(false).open(path);
        // The system's messages are plainer than MPI's, and MPI may hang if only some ranks fail.
        if create {
            agree(on_first(&|| for_writing().map(drop)))?;
        }
        agree(fs::File::open(path).and_then(|file| match file.metadata()?.is_dir() {
            true => Err(std::io::ErrorKind::IsADirectory.into()),
            false => Ok(()),
        }))?;
        let opened = comm.collective(|group| group.open(path, create));
        let file = comm.agree(opened.map_err(|cause| failure(action, path, &cause)))?;
        let handle = Rc::new(RefCell::new(Some(file)));
        comm.keep(handle.clone())?;
        // MPI can refuse a path that the system takes, so the old contents go only now.
        if create {
            agree(on_first(&|| for_writing()?.set_len(0)))?;
        }
        let mut this = Self { comm: comm.clone(), path: path.into(), handle, size: 0 };
        this.size = this.on_all("measure", |file| file.size())?;
        Ok(this)
    }

    /// The file's length in bytes. Not collective.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Collective. Writes `bytes`, in order, to this rank's `extents`: ascending byte ranges that
    /// no other rank writes. Fails if a size limit or a full disk keeps any byte from the file.
    pub fn write(&mut self, extents: &[Range<u64>], bytes: &[u8]) -> Result<()> {
        let end = self.check(extents, bytes.len())?;
        // Past this limit the system kills the process, or MPI cuts the file short in silence.
        let limit = getrlimit(Limit::Fsize).current.unwrap_or(u64::MAX);
        self.on_all("write", |_| match end <= limit {
            true => Ok(()),
            false => Err(Error::Io(format!(
                "the file needs {end} bytes, but the file size limit is {limit}; raise `ulimit -f`"
            ))),
        })?;
        self.on_all("write", |file| file.write(extents, bytes))?;
        self.size = self.size.max(end);
        Ok(())
    }

    /// Collective. Fills `bytes`, in order, from this rank's `extents`: ascending byte ranges.
    pub fn read(&mut self, extents: &[Range<u64>], bytes: &mut [u8]) -> Result<()> {
        let end = self.check(extents, bytes.len())?;
        if end > self.size {
            let cause = format!("it has {} bytes, and {end} are needed", self.size);
            return Err(failure("read", &self.path, &cause));
        }
        self.on_all("read", |file| file.read(extents, bytes))
    }

    /// Collective. Flushes everything that was written to disk, and closes the file. A file that is
    /// merely dropped is closed by a later [`Comm::collect`].
    pub fn close(self) -> Result<()> {
        let closed = self.on_all("close", |file| file.close());
        self.handle.take();
        closed
    }

    /// Collective. Returns the end of the last extent on any rank.
    fn check(&self, extents: &[Range<u64>], len: usize) -> Result<u64> {
        let bounds = || extents.iter().flat_map(|extent| [extent.start, extent.end]);
        let total = || extents.iter().map(|extent| extent.end - extent.start).sum::<u64>();
        self.comm.agree(if !bounds().is_sorted() || total() != len as u64 {
            Err(Error::Invalid(format!(
                "a file's extents must ascend, and add up to its {len} bytes"
            )))
        } else if len > i32::MAX as usize {
            Err(Error::Invalid(
                "a rank can move under 2 GiB of a file in one call; split it".into(),
            ))
        } else {
            Ok(())
        })?;
        let last = extents.iter().rfind(|extent| !extent.is_empty());
        self.comm.reduce(last.map_or(0, |extent| extent.end), u64::max)
    }

    fn on_all<R>(&self, action: &str, call: impl FnOnce(&mut dyn File) -> Result<R>) -> Result<R> {
        let mut handle = self.handle.borrow_mut();
        let file = handle.as_deref_mut().ok_or(Error::Finalized)?;
        let result = self.comm.collective(|_| call(file));
        self.comm.agree(result.map_err(|cause| failure(action, &self.path, &cause)))
    }
}

impl fmt::Debug for ParallelFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ParallelFile").field(&self.path).finish()
    }
}

fn failure(action: &str, path: &Path, cause: &dyn fmt::Display) -> Error {
    Error::Io(format!("cannot {action} {}: {cause}", path.display()))
}
