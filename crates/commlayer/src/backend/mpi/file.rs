//! One file, read and written through MPI-IO.

use super::{MpiGroup, count};
use crate::backend::File;
use crate::{Error, Result};
use mpi::ffi::{self, MPI_File, MPI_Status, RSMPI_UINT8_T as BYTE};
use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::{mem::MaybeUninit, ops::Range, path::Path};

pub(super) struct MpiFile {
    raw: MPI_File,
    writes: bool,
}

impl MpiFile {
    /// Collective. Files return their errors unless told otherwise.
    pub fn open(group: &MpiGroup, path: &Path, writes: bool) -> Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())
            .map_err(|cause| Error::Io(cause.to_string()))?;
        let mode = if writes { ffi::MPI_MODE_RDWR } else { ffi::MPI_MODE_RDONLY };
        // SAFETY: the communicator is live, and the name ends in NUL.
        unsafe {
            let mut raw = ffi::RSMPI_FILE_NULL;
            call!(MPI_File_open(
                group.raw,
                name.as_ptr(),
                mode as c_int,
                ffi::RSMPI_INFO_NULL,
                &mut raw
            ))?;
            Ok(Self { raw, writes })
        }
    }

    /// Collective. Shows this rank its `extents` alone, and has `transfer` move `len` bytes.
    fn through_view(
        &self,
        extents: &[Range<u64>],
        len: usize,
        transfer: impl FnOnce(c_int, *mut MPI_Status) -> Result<()>,
    ) -> Result<()> {
        let extents = extents.iter().filter(|extent| !extent.is_empty());
        let (mut starts, mut lens): (Vec<_>, Vec<_>) = extents
            .map(|extent| (extent.start as ffi::MPI_Aint, (extent.end - extent.start) as c_int))
            .unzip();
        if starts.is_empty() {
            // A view may not be empty, though what is moved through it may.
            (starts, lens) = (vec![0], vec![1]);
        }
        let (len, mut moved, mut status) = (count(len)?, 0, MaybeUninit::<MPI_Status>::zeroed());
        // SAFETY: both arrays have the stated length, and the file and the new type are live.
        unsafe {
            let mut view = ffi::RSMPI_DATATYPE_NULL;
            call!(MPI_Type_create_hindexed(
                count(lens.len())?,
                lens.as_ptr(),
                starts.as_ptr(),
                BYTE,
                &mut view
            ))?;
            call!(MPI_Type_commit(&mut view))?;
            let outcome = call!(MPI_File_set_view(
                self.raw,
                0,
                BYTE,
                view,
                c"native".as_ptr(),
                ffi::RSMPI_INFO_NULL
            ))
            .and_then(|()| transfer(len, status.as_mut_ptr()));
            call!(MPI_Type_free(&mut view))?;
            outcome?;
            call!(MPI_Get_count(status.as_ptr(), BYTE, &mut moved))?;
        }
        if len == 0 || moved == len {
            return Ok(());
        }
        Err(Error::Io(format!("MPI-IO moved {moved} of {len} bytes; is the disk full?")))
    }
}

impl File for MpiFile {
    fn size(&self) -> Result<u64> {
        let mut size = 0;
        // SAFETY: the file is live.
        unsafe { call!(MPI_File_get_size(self.raw, &mut size))? };
        Ok(size as u64)
    }

    /// Open MPI's collective write reports success when the disk is full, so the bytes are read back.
    fn write(&mut self, extents: &[Range<u64>], bytes: &[u8]) -> Result<()> {
        // SAFETY: the count is the buffer's length.
        let written = self.through_view(extents, bytes.len(), |len, status| unsafe {
            call!(MPI_File_write_all(self.raw, bytes.as_ptr().cast(), len, BYTE, status))
        });
        let mut stored: Vec<u8> = bytes.iter().map(|byte| !byte).collect();
        let read = self.read(extents, &mut stored);
        written?;
        if read.is_err() || stored != bytes {
            return Err(Error::Io("not all bytes reached the file; is the disk full?".into()));
        }
        Ok(())
    }

    fn read(&mut self, extents: &[Range<u64>], bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the count is the buffer's length.
        self.through_view(extents, bytes.len(), |len, status| unsafe {
            call!(MPI_File_read_all(self.raw, bytes.as_mut_ptr().cast(), len, BYTE, status))
        })
    }

    fn close(&mut self) -> Result<()> {
        // SAFETY: the file is live, and not used again.
        unsafe {
            let synced = if self.writes { call!(MPI_File_sync(self.raw)) } else { Ok(()) };
            call!(MPI_File_close(&mut self.raw)).and(synced)
        }
    }
}
