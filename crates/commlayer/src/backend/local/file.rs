//! One file, read and written by in-process ranks at once.

use crate::backend::File;
use crate::{Error, Result};
use std::os::unix::fs::FileExt;
use std::{fs, ops::Range, path::Path};

pub(super) struct LocalFile {
    file: fs::File,
    written: bool,
}

impl LocalFile {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        let file = fs::File::options().read(true).write(create).open(path).map_err(failure)?;
        Ok(Self { file, written: create })
    }
}

fn failure(cause: std::io::Error) -> Error {
    Error::Io(cause.to_string())
}

/// Pairs each extent's start in the file with its range in a packed buffer.
fn pieces(extents: &[Range<u64>]) -> impl Iterator<Item = (u64, Range<usize>)> {
    extents.iter().scan(0, |end, extent| {
        let start = std::mem::replace(end, *end + (extent.end - extent.start) as usize);
        Some((extent.start, start..*end))
    })
}

impl File for LocalFile {
    fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(failure)?.len())
    }

    fn write(&mut self, extents: &[Range<u64>], bytes: &[u8]) -> Result<()> {
        pieces(extents)
            .try_for_each(|(at, part)| self.file.write_all_at(&bytes[part], at).map_err(failure))
    }

    fn read(&mut self, extents: &[Range<u64>], bytes: &mut [u8]) -> Result<()> {
        pieces(extents).try_for_each(|(at, part)| {
            self.file.read_exact_at(&mut bytes[part], at).map_err(failure)
        })
    }

    fn close(&mut self) -> Result<()> {
        if self.written { self.file.sync_data().map_err(failure) } else { Ok(()) }
    }
}
