//! CF NetCDF files, written by one process.
//!
//! The format is NetCDF-3, whose header counts a record only at a sync. A run that is killed
//! therefore leaves its finished records readable, which HDF5 does not promise.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use ndarray::ArrayView2;
use netcdf::{FileMut, Options, VariableMut};

use super::{Field, Header, classic};
use crate::io::files::identity;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An open output file.
pub struct Writer {
    /// `None` once closed.
    file: Option<FileMut>,
    path: PathBuf,
    /// Finished records.
    records: usize,
}

impl Writer {
    /// Starts a file with no records.
    pub fn create(path: &Path, header: &Header) -> Result<Self> {
        let axes = [&header.levels.values, &header.latitudes, &header.longitudes];
        let record_bytes = 8 * axes.iter().map(|axis| axis.len() as u64).product::<u64>();
        let format = if record_bytes < (1 << 32) - 4 {
            Options::_64BIT_OFFSET
        } else {
            Options::_64BIT_DATA
        };
        // After a failure the library would delete the device.
        super::prepare_to_write(path)?;
        // Writing in place would also change the old file under its other names and its readers.
        let target = identity(path);
        let _ = std::fs::remove_file(&target);
        let mut file = netcdf::create_with(target, format)?;
        define(&mut file, header)?;
        file.enddef()?;
        for (name, values) in ["level", "lat", "lon"].into_iter().zip(axes) {
            variable(&mut file, name)?.put_values(values, ..)?;
        }
        file.sync()?;
        Ok(Self { file: Some(file), path: path.to_owned(), records: 0 })
    }

    /// The times of the records in a file that a run with this header wrote.
    pub fn times(path: &Path, header: &Header) -> Result<Vec<f64>> {
        classic::check_whole(path)?;
        let file = netcdf::open(identity(path))?;
        let find = |name| file.variable(name).ok_or(format!("it has no variable `{name}`"));
        let axes = [&header.levels.values, &header.latitudes, &header.longitudes];
        for (name, ours) in ["level", "lat", "lon"].into_iter().zip(axes) {
            let theirs: Vec<f64> = find(name)?.get_values(..)?;
            let near = theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-9);
            if theirs.len() != ours.len() || !near {
                return Err(format!("its `{name}` is not this run's").into());
            }
        }
        for field in header.fields.iter().chain(&header.constants) {
            find(field.name)?;
        }
        let time = find("time")?;
        let id = file.attribute("simulation_id").map(|id| id.value()).transpose()?;
        let units = time.attribute_value("units").transpose()?;
        if id != header.simulation_id.clone().map(Into::into)
            || units != Some(time_units(header).into())
        {
            return Err("it holds another simulation".into());
        }
        Ok(if time.len() == 0 { Vec::new() } else { time.get_values(..)? })
    }

    /// Opens a file to write after its first `records` records.
    pub fn append(path: &Path, records: usize) -> Result<Self> {
        super::prepare_to_write(path)?;
        classic::keep_records(path, records as u64)?;
        Ok(Self { file: Some(netcdf::append(identity(path))?), path: path.to_owned(), records })
    }

    /// Writes one level of the record in progress, or with no level a constant.
    pub fn put(&mut self, name: &str, level: Option<usize>, values: ArrayView2<f64>) -> Result<()> {
        let record = self.records;
        let values = values.as_standard_layout();
        let values = values.as_slice().ok_or("the values are not contiguous")?;
        let mut variable = variable(self.file()?, name)?;
        Ok(match level {
            Some(level) => variable.put_values(values, (record, level, .., ..)),
            None => variable.put_values(values, ..),
        }?)
    }

    /// Finishes the record in progress.
    pub fn commit(&mut self, seconds: f64) -> Result<()> {
        let record = self.records;
        let file = self.file()?;
        variable(file, "time")?.put_value(seconds, [record])?;
        file.sync()?;
        // Network file systems report a full disk only here.
        File::open(&self.path)?.sync_data()?;
        self.records += 1;
        Ok(())
    }

    /// Closes the file, and checks that all of it is there.
    pub fn close(mut self) -> Result<()> {
        self.file.take().map(FileMut::close).transpose()?;
        Ok(classic::check_whole(&self.path)?)
    }

    fn file(&mut self) -> Result<&mut FileMut> {
        Ok(self.file.as_mut().ok_or("the file is closed")?)
    }
}

impl Drop for Writer {
    /// After an error the library would count the unfinished record.
    fn drop(&mut self) {
        if let Some(file) = self.file.take() {
            drop(file);
            let _ = classic::keep_records(&self.path, self.records as u64);
        }
    }
}

fn variable<'f>(file: &'f mut FileMut, name: &str) -> Result<VariableMut<'f>> {
    Ok(file.variable_mut(name).ok_or(format!("it has no variable `{name}`"))?)
}

fn time_units(header: &Header) -> String {
    format!("seconds since {}", header.start)
}

fn define(file: &mut FileMut, header: &Header) -> Result<()> {
    file.add_attribute("Conventions", "CF-1.8")?;
    file.add_attribute("title", header.title.as_str())?;
    file.add_attribute("source", concat!("halospec ", env!("CARGO_PKG_VERSION")))?;
    file.add_attribute("settings", header.settings.as_str())?;
    if let Some(id) = &header.simulation_id {
        file.add_attribute("simulation_id", id.as_str())?;
    }
    file.add_unlimited_dimension("time")?;
    file.add_dimension("level", header.levels.values.len())?;
    file.add_dimension("lat", header.latitudes.len())?;
    file.add_dimension("lon", header.longitudes.len())?;

    let mut add = |field: &Field, dimensions: &[&str], more: &[(&str, &str)]| -> Result<()> {
        let mut variable = file.add_variable::<f64>(field.name, dimensions)?;
        let usual = [
            ("standard_name", field.standard_name.unwrap_or_default()),
            ("long_name", field.long_name),
            ("units", field.units),
        ];
        for &(name, value) in usual.iter().chain(more).filter(|(_, value)| !value.is_empty()) {
            variable.put_attribute(name, value)?;
        }
        Ok(())
    };
    let axis =
        |name, long_name, units| Field { name, long_name, units, standard_name: Some(long_name) };
    let (units, calendar) = (time_units(header), header.start.calendar().name());
    let time = [("units", units.as_str()), ("calendar", &calendar), ("axis", "T")];
    add(&axis("time", "time", ""), &["time"], &time)?;
    let (level, positive) = match header.levels.units.as_str() {
        "hPa" => (axis("level", "air_pressure", ""), "down"),
        "" => (axis("level", "model_level_number", "1"), "down"),
        _ => (Field { standard_name: None, ..axis("level", "level", "") }, ""),
    };
    let vertical = [("units", header.levels.units.as_str()), ("positive", positive), ("axis", "Z")];
    add(&level, &["level"], &vertical)?;
    add(&axis("lat", "latitude", "degrees_north"), &["lat"], &[("axis", "Y")])?;
    add(&axis("lon", "longitude", "degrees_east"), &["lon"], &[("axis", "X")])?;
    for field in &header.constants {
        add(field, &["lat", "lon"], &[])?;
    }
    for field in &header.fields {
        add(field, &["time", "level", "lat", "lon"], &[])?;
    }
    Ok(())
}
