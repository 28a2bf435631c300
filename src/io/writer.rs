//! CF NetCDF files, written by one process.
//!
//! The format is NetCDF-3, whose header counts a record only at a sync. A run that is killed
//! therefore leaves its finished records readable, which HDF5 does not promise.

use std::error::Error;
use std::fs::{self, File, Permissions};
use std::path::{Path, PathBuf};

use ndarray::ArrayView2;
use netcdf::{Dimension, FileMut, Options, VariableMut};

use super::coordinates::{AREA, BOUNDS, Coordinate, VERTICES, coordinates, horizontal_names};
use super::files::{identity, prepare_to_write};
use super::{Dimensions, Field, Header, Horizontal, classic};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// NetCDF's own fill value for `f64`.
const FILL: f64 = 9.969_209_968_386_869e36;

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
    pub fn create(path: &Path, header: &Header, permissions: Option<Permissions>) -> Result<Self> {
        let axes = axes(header);
        let record_bytes = 8 * axes.iter().map(|(_, values)| values.len() as u64).product::<u64>();
        let format = if record_bytes < (1 << 32) - 4 {
            Options::_64BIT_OFFSET
        } else {
            Options::_64BIT_DATA
        };
        // After a failure the library would delete the device.
        prepare_to_write(path)?;
        // Writing in place would also change the old file under its other names and its readers.
        let target = identity(path);
        let _ = fs::remove_file(&target);
        let mut file = netcdf::create_with(&target, format)?;
        permissions.map(|kept| fs::set_permissions(&target, kept)).transpose()?;
        let coordinates = coordinates(&header.description);
        define(&mut file, header, &coordinates)?;
        file.enddef()?;
        for Coordinate { field, values, .. } in &coordinates {
            variable(&mut file, &field.name)?.put_values(values, ..)?;
        }
        file.sync()?;
        Ok(Self { file: Some(file), path: path.to_owned(), records: 0 })
    }

    /// The times of the records in a file of the header's simulation, and whether a run with the
    /// header's settings created it.
    pub fn inspect(path: &Path, header: &Header) -> Result<(Vec<f64>, bool)> {
        classic::check_whole(path)?;
        let file = netcdf::open(identity(path))?;
        let find = |name: &str| file.variable(name).ok_or(format!("it has no variable `{name}`"));
        for (name, ours) in axes(header) {
            let theirs: Vec<f64> = find(name)?.get_values(..)?;
            let near = theirs.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-9);
            if theirs.len() != ours.len() || !near {
                return Err(format!("its `{name}` is not this run's").into());
            }
        }
        for field in &header.description.fields {
            find(&field.name)?;
        }
        let says = |name, text: &str| {
            file.attribute(name).is_some_and(|found| found.value().ok() == Some(text.into()))
        };
        let time = find("time")?;
        let units = time.attribute_value("units").transpose()?;
        if !says("simulation_id", &header.simulation_id) || units != Some(time_units(header).into())
        {
            return Err("it holds another simulation".into());
        }
        let times = if time.len() == 0 { Vec::new() } else { time.get_values(..)? };
        Ok((times, says("settings", &header.settings)))
    }

    /// Opens a file to write after its first `records` records.
    pub fn append(path: &Path, records: usize) -> Result<Self> {
        prepare_to_write(path)?;
        classic::keep_records(path, records as u64)?;
        Ok(Self { file: Some(netcdf::append(identity(path))?), path: path.to_owned(), records })
    }

    /// Writes one level of the record in progress, or a constant.
    pub fn put(&mut self, field: &Field, level: usize, values: ArrayView2<f64>) -> Result<()> {
        let record = self.records;
        let mut values = values.as_standard_layout();
        if field.is_masked {
            values.mapv_inplace(|value| if value.is_nan() { FILL } else { value });
        }
        let values = values.as_slice().ok_or("the values are not contiguous")?;
        let mut variable = variable(self.file()?, &field.name)?;
        let extent = |dimension: &Dimension| match dimension.name().as_str() {
            "time" => record..record + 1,
            "level" => level..level + 1,
            _ => 0..dimension.len(),
        };
        let extents: Vec<_> = variable.dimensions().iter().map(extent).collect();
        Ok(variable.put_values(values, extents.as_slice())?)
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
    let own = header.description.time_unit.clone();
    own.unwrap_or_else(|| format!("seconds since {}", header.start))
}

/// The dimensions beside the time.
fn axes(header: &Header) -> Vec<(&'static str, &[f64])> {
    let (model, [y, x]) = (&header.description, horizontal_names(&header.description));
    let all = [("level", &model.levels.values[..]), (y, &model.latitudes), (x, &model.longitudes)];
    all.into_iter().filter(|(name, _)| model.has_axis(name)).collect()
}

fn define(file: &mut FileMut, header: &Header, coordinates: &[Coordinate]) -> Result<()> {
    let model = &header.description;
    let (what, origin, problem, dt) = (&model.title, &model.origin, &model.problem, model.dt);
    let (unit, is_on_a_planet) = (model.time_unit.as_deref(), model.time_unit.is_none());
    let title =
        format!("{what} from {origin} at {problem} in steps of {dt} {}", unit.unwrap_or("s"));
    // CF has no place for a time without a date.
    if is_on_a_planet {
        file.add_attribute("Conventions", "CF-1.8")?;
    }
    file.add_attribute("title", title)?;
    file.add_attribute("source", concat!("halospec ", env!("CARGO_PKG_VERSION")))?;
    file.add_attribute("settings", header.settings.as_str())?;
    file.add_attribute("simulation_id", header.simulation_id.as_str())?;
    file.add_unlimited_dimension("time")?;
    for (name, values) in axes(header) {
        file.add_dimension(name, values.len())?;
    }
    let (mut calendar, mut measures) = (String::new(), String::new());
    if is_on_a_planet {
        file.add_attribute("radius", model.planet.radius)?;
        file.add_attribute("rotation", model.planet.rotation)?;
        file.add_attribute("gravity", model.planet.gravity)?;
        file.add_dimension(BOUNDS, 2)?;
        (calendar, measures) =
            (header.start.calendar().name().to_string(), format!("area: {AREA}"));
    }
    let is_curvilinear = matches!(model.horizontal, Horizontal::Curvilinear(_));
    if is_curvilinear {
        file.add_dimension(VERTICES, 4)?;
    }

    let time = Field::new("time", "time", &time_units(header)).standard("time");
    add(file, &time, &["time"], &[("calendar", &calendar), ("axis", "T")])?;
    for Coordinate { field, dimensions, attributes, .. } in coordinates {
        add(file, field, dimensions, attributes)?;
    }
    let [y, x] = horizontal_names(model);
    let places = if is_curvilinear { "lat lon" } else { "" };
    for field in &model.fields {
        let mut dimensions = match field.dimensions {
            Dimensions::Layered => vec!["time", "level", y, x],
            Dimensions::Surface => vec!["time", y, x],
            Dimensions::Constant => vec![y, x],
        };
        dimensions.retain(|name| model.has_axis(name));
        add(file, field, &dimensions, &[("cell_measures", &measures), ("coordinates", places)])?;
    }
    Ok(())
}

/// Defines a variable, with those of its attributes that are not empty.
fn add(
    file: &mut FileMut,
    field: &Field,
    dimensions: &[&str],
    more: &[(&str, &str)],
) -> Result<()> {
    let mut variable = file.add_variable::<f64>(&field.name, dimensions)?;
    if field.is_masked {
        variable.set_fill_value(FILL)?;
    }
    let usual = [
        ("standard_name", field.standard_name.as_str()),
        ("long_name", &field.long_name),
        ("units", &field.units),
    ];
    for &(name, value) in usual.iter().chain(more).filter(|(_, value)| !value.is_empty()) {
        variable.put_attribute(name, value)?;
    }
    Ok(())
}
