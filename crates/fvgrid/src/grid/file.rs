//! Fields in one plain binary file that all ranks write and read together.

use std::ops::Range;
use std::path::{Path, PathBuf};

use commlayer::{Error, ParallelFile, Result};
use ndarray::{ArrayRef, Dimension};

use crate::grid::decomposition::layers;
use crate::grid::gather::{flatten, unflatten};
use crate::{Decomposition, Region, Value};

/// A field moves in groups of levels of about this size on a rank, since MPI counts in 32 bits.
const CALL_BYTES: usize = 16 << 20;

commlayer::choice! {
    /// The order of a value's bytes in a file.
    pub enum ByteOrder ("byte-order") {
        /// Least significant first, as x86 and Arm hold them in memory.
        Little = "little",
        /// Most significant first, as many Fortran models write them.
        Big = "big",
    }
}

impl ByteOrder {
    /// This machine's order.
    const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Turns values from this machine's order to `self`, or back.
    fn convert<T: Value>(self, values: &mut [T]) {
        if self != Self::NATIVE {
            values.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
        }
    }
}

/// Writes fields one after another into one file, each rank its own cells, through MPI-IO.
///
/// The file has no header and no record marks: each field is its global array in row-major
/// order, whatever the decomposition. NumPy's `fromfile` and Fortran's stream access read it.
#[derive(Debug)]
pub struct FieldWriter(Cursor);

impl FieldWriter {
    /// Creates the file, or empties it. Collective.
    pub fn create(cells: &Decomposition, path: impl AsRef<Path>, order: ByteOrder) -> Result<Self> {
        Cursor::new(cells, order, || ParallelFile::create(cells.comm(), path)).map(Self)
    }

    /// Appends a field. Collective.
    pub fn write<T: Value, D: Dimension>(&mut self, owned: &ArrayRef<T, D>) -> Result<()> {
        let (pieces, end) = self.0.locate(owned.shape(), size_of::<T>())?;
        let mut values = flatten(owned);
        self.0.order.convert(&mut values);
        for Piece { extents, cells } in pieces {
            self.0.file.write(&extents, bytemuck::cast_slice(&values[cells]))?;
        }
        self.0.position = end;
        Ok(())
    }

    /// Completes the file, and reports what went wrong in doing so. Collective.
    pub fn close(self) -> Result<()> {
        self.0.file.close()
    }
}

/// Reads the fields of a file in the format of [`FieldWriter`], on any decomposition of its grid.
#[derive(Debug)]
pub struct FieldReader {
    cursor: Cursor,
    path: PathBuf,
}

impl FieldReader {
    /// Opens the file at its first field. Collective.
    pub fn open(cells: &Decomposition, path: impl AsRef<Path>, order: ByteOrder) -> Result<Self> {
        let path = path.as_ref();
        let cursor = Cursor::new(cells, order, || ParallelFile::open(cells.comm(), path))?;
        Ok(Self { cursor, path: path.into() })
    }

    /// Reads the next field; after an error, `owned` is as it was. Collective.
    pub fn read<T: Value, D: Dimension>(&mut self, owned: &mut ArrayRef<T, D>) -> Result<()> {
        let cursor = &mut self.cursor;
        let (pieces, end) = cursor.locate(owned.shape(), size_of::<T>())?;
        if end > cursor.file.size() {
            return Err(Error::Io(format!(
                "{} is too short: it has {} bytes, and the field lies at bytes {}..{end}; \
                 check the grid, the levels and the element type that it was written with",
                self.path.display(),
                cursor.file.size(),
                cursor.position,
            )));
        }
        let mut values = vec![T::zeroed(); owned.len()];
        for Piece { extents, cells } in pieces {
            cursor.file.read(&extents, bytemuck::cast_slice_mut(&mut values[cells]))?;
        }
        cursor.order.convert(&mut values);
        unflatten(&values, owned);
        cursor.position = end;
        Ok(())
    }

    /// Passes over a header, or fields that are not wanted. Collective.
    pub fn skip(&mut self, bytes: u64) -> Result<()> {
        self.cursor.cells.comm().require_same("the bytes to skip", &bytes)?;
        if bytes > self.remaining() {
            let (path, left) = (self.path.display(), self.remaining());
            return Err(Error::Io(format!(
                "{path} is too short to skip {bytes} bytes: {left} remain"
            )));
        }
        self.cursor.position += bytes;
        Ok(())
    }

    /// The bytes not yet read. Not collective.
    pub fn remaining(&self) -> u64 {
        self.cursor.file.size() - self.cursor.position
    }

    /// Closes the file. Collective.
    pub fn close(self) -> Result<()> {
        self.cursor.file.close()
    }
}

/// An open file, and the byte at which its next field starts.
#[derive(Debug)]
struct Cursor {
    cells: Decomposition,
    file: ParallelFile,
    order: ByteOrder,
    position: u64,
}

/// What this rank moves in one call.
struct Piece {
    /// In the file.
    extents: Vec<Range<u64>>,
    /// In the rank's flattened array.
    cells: Range<usize>,
}

impl Cursor {
    fn new(
        cells: &Decomposition,
        order: ByteOrder,
        open: impl FnOnce() -> Result<ParallelFile>,
    ) -> Result<Self> {
        cells.comm().require_same("the byte order", &order)?;
        Ok(Self { cells: cells.clone(), file: open()?, order, position: 0 })
    }

    /// The next field in as many pieces on every rank, and where that field ends. Collective.
    fn locate(&self, shape: &[usize], value_bytes: usize) -> Result<(Vec<Piece>, u64)> {
        self.cells.check_owned(shape)?;
        self.cells.comm().require_same("the size of an element", &value_bytes)?;
        let byte = |index: u64| self.position + index * value_bytes as u64;
        let (grid, Region { lat, lon }) = (self.cells.grid(), self.cells.share());
        let largest = (0..self.cells.comm().size())
            .map(|rank| self.cells.share_of(rank).cells())
            .fold(1, usize::max);
        let rows = lat.len() * (CALL_BYTES / value_bytes / largest).max(1);
        let starts: Vec<_> = self.cells.row_starts(shape).collect();
        let pieces = starts.chunks(rows).enumerate().map(|(index, starts)| {
            let mut extents: Vec<Range<u64>> = Vec::new();
            for row in starts.iter().map(|&start| byte(start)..byte(start + lon.len() as u64)) {
                match extents.last_mut() {
                    Some(last) if last.end == row.start => last.end = row.end,
                    _ => extents.push(row),
                }
            }
            let first = index * rows * lon.len();
            Piece { extents, cells: first..first + starts.len() * lon.len() }
        });
        Ok((pieces.collect(), byte((layers(shape) * grid.nlat * grid.nlon) as u64)))
    }
}
