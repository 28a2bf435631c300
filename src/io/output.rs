//! Model output from many ranks: rank 0 gathers and writes one level at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use commlayer::{Comm, Error, Result};
use ndarray::Array2;

use super::Header;
use super::writer::Writer;

/// A NetCDF file of records in time. Every method is collective, and fails on all ranks or none.
pub struct Output {
    comm: Comm,
    path: PathBuf,
    header: Header,
    /// On rank 0.
    writer: Option<Writer>,
}

impl Output {
    /// Starts a file, replacing any of that name.
    pub fn create(comm: &Comm, path: &Path, header: &Header) -> Result<Self> {
        let writer = (comm.rank() == 0).then(|| Writer::create(path, header)).transpose();
        Self::new(comm, path, header, writer.map_err(|error| write_error(path, error)))
    }

    /// Continues the file of an earlier run from model time `seconds`, dropping later records.
    /// Also gives the time of the last record that is kept.
    pub fn resume(
        comm: &Comm,
        path: &Path,
        header: &Header,
        seconds: f64,
    ) -> Result<(Self, Option<f64>)> {
        let mut kept = Vec::new();
        let mut append = || {
            let times = Writer::times(path, header).map_err(|error| {
                Error::Invalid(format!(
                    "output {}: cannot append to it after the restart: {error}; name a new file",
                    path.display()
                ))
            })?;
            kept = times.into_iter().take_while(|&time| time <= seconds).collect();
            Writer::append(path, kept.len()).map_err(|error| write_error(path, error))
        };
        let output =
            Self::new(comm, path, header, (comm.rank() == 0).then(&mut append).transpose())?;
        Ok((output, comm.broadcast(0, &kept)?.pop()))
    }

    fn new(
        comm: &Comm,
        path: &Path,
        header: &Header,
        writer: Result<Option<Writer>>,
    ) -> Result<Self> {
        comm.agree(writer.as_ref().map(|_| ()).map_err(Error::clone))?;
        Ok(Self { comm: comm.clone(), path: path.into(), header: header.clone(), writer: writer? })
    }

    /// Writes the header's `index`-th constant, which rank 0 holds as `[lat, lon]`.
    pub fn constant(&mut self, index: usize, values: Option<Array2<f64>>) -> Result<()> {
        let name = self.header.constants[index].name;
        self.on_root(|writer| writer.put(name, None, values.ok_or("rank 0 has no values")?.view()))
    }

    /// Appends a record. `gather(field, level)` gives rank 0 that level as `[lat, lon]`.
    pub fn record<E: From<Error>>(
        &mut self,
        seconds: f64,
        mut gather: impl FnMut(usize, usize) -> std::result::Result<Option<Array2<f64>>, E>,
    ) -> std::result::Result<(), E> {
        for level in 0..self.header.levels.values.len() {
            for field in 0..self.header.fields.len() {
                let (name, values) = (self.header.fields[field].name, gather(field, level)?);
                self.on_root(|writer| {
                    writer.put(name, Some(level), values.ok_or("rank 0 has no values")?.view())
                })?;
            }
        }
        Ok(self.on_root(|writer| writer.commit(seconds))?)
    }

    /// Closes the file.
    pub fn close(self) -> Result<()> {
        let closed = self.writer.map_or(Ok(()), Writer::close);
        self.comm.agree(closed.map_err(|error| write_error(&self.path, error)))
    }

    fn on_root(
        &mut self,
        write: impl FnOnce(&mut Writer) -> std::result::Result<(), Box<dyn std::error::Error>>,
    ) -> Result<()> {
        let written = self.writer.as_mut().map_or(Ok(()), write);
        self.comm.agree(written.map_err(|error| write_error(&self.path, error)))
    }
}

fn write_error(path: &Path, error: impl Display) -> Error {
    Error::Io(format!("cannot write the output {}: {error}", path.display()))
}
