//! A model's fields in a NetCDF file and on a map.

use std::fmt::Display;
use std::fs::Permissions;
use std::path::{Path, PathBuf};

use commlayer::Comm;

use super::{Record, Simulation, on_root, spell_time};
use crate::io::{Description, Dimensions, Header, Map, Writer};
use crate::{Error, Result};

/// An open output file. Every method is collective.
pub struct Output {
    path: PathBuf,
    /// Only rank 0 has it.
    writer: Option<Writer>,
    /// The step of the last record.
    last: Option<u64>,
}

impl Output {
    /// Continues the file after the records of the steps in `kept`, and drops its later ones. With
    /// none to keep, it starts a new file with these `permissions`.
    pub fn open(
        comm: &Comm,
        path: &Path,
        header: &Header,
        kept: &[u64],
        permissions: Option<Permissions>,
    ) -> Result<Self> {
        let writer = on_root(comm, || {
            match kept.len() {
                0 => Writer::create(path, header, permissions),
                records => Writer::append(path, records),
            }
            .map_err(|error| failure(path, error))
        })?;
        Ok(Self { path: path.into(), writer, last: kept.last().copied() })
    }

    /// Whether the file has no record yet.
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Appends the model's state, unless that is the last record already.
    pub fn add(&mut self, model: &mut impl Simulation, description: &Description) -> Result<()> {
        let (step, is_first) = (model.steps(), self.is_empty());
        if self.last.replace(step) == Some(step) {
            return Ok(());
        }
        let (path, writer) = (&self.path, &mut self.writer);
        Record::take(
            model,
            description,
            |field, _| is_first || field.dimensions != Dimensions::Constant,
            &mut |field, level, values| {
                let written = writer.iter_mut().try_for_each(|file| file.put(field, level, values));
                written.map_err(|error| failure(path, error))
            },
        )?;
        let written = writer.iter_mut().try_for_each(|file| file.commit(description.seconds(step)));
        model.comm().agree(written.map_err(|error| failure(path, error)))
    }

    pub fn close(self, comm: &Comm) -> Result<()> {
        let closed = self.writer.map_or(Ok(()), Writer::close);
        comm.agree(closed.map_err(|error| failure(&self.path, error)))
    }
}

fn failure(path: &Path, error: impl Display) -> Error {
    Error::Failed(format!("cannot write the output {}: {error}", path.display()))
}

/// Collective. Draws the first level of the field called `name`.
pub fn plot(
    path: &Path,
    name: &str,
    model: &mut impl Simulation,
    description: &Description,
) -> Result<()> {
    let Description { origin, problem, levels, latitudes, longitudes, .. } = description;
    let time = spell_time(description.seconds(model.steps()), description.time_unit.as_deref());
    let is_shown = |field: &crate::io::Field, level| field.name == name && level == 0;
    Record::take(model, description, is_shown, &mut |field, _, values| {
        let level = match field.dimensions {
            Dimensions::Layered => format!(", level {}", levels.label(0)),
            Dimensions::Surface | Dimensions::Constant => String::new(),
        };
        let title = &format!("{}, {time}{level}: {origin} at {problem}", field.long_name);
        let units = if field.units == "1" { "" } else { &field.units };
        let map = Map { title, units, latitudes, longitudes, values: values.view() };
        map.save_on(&description.horizontal, path)
    })
}
