//! One variable of a file, read a level at a time.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use netcdf::File;

use super::attributes::text;
use super::axes::{Axis, Kind};
use super::grid::FileGrid;
use super::role::Role;
use super::unpack::unpack;
use crate::io::{Date, Levels, classic};

/// The most points that a level may have: 2 GiB of values.
const LARGEST: usize = 1 << 28;

/// Opens a file that is whole.
pub fn open(path: &Path) -> Result<File, String> {
    let about = |why: String| format!("{}: {why}", path.display());
    classic::check_whole(path).map_err(about)?;
    // The library would take a relative path such as `http://x` for an address.
    let absolute = path.canonicalize().map_err(|error| about(error.to_string()))?;
    netcdf::open(absolute).map_err(|error| {
        about(format!(
            "it is cut off, damaged or not a NetCDF file ({error}); `cdo -f nc copy` converts GRIB"
        ))
    })
}

/// A variable on a global grid, and which of its times is wanted.
pub struct Source {
    pub role: Role,
    pub path: PathBuf,
    pub name: String,
    pub grid: FileGrid,
    pub time: Option<Axis>,
    pub time_index: usize,
    /// `None` if the file does not say at which level the field is.
    pub levels: Option<Levels>,
    dimensions: Vec<Axis>,
    units: String,
    /// To m/s or m.
    factor: f64,
}

impl Source {
    /// Examines a variable without reading its values.
    pub fn new(path: &Path, name: &str, role: Role) -> Result<Self, String> {
        let file = open(path)?;
        Self::examine(&file, path, name, role).map_err(|why| message(path, name, why))
    }

    fn examine(file: &File, path: &Path, name: &str, role: Role) -> Result<Self, String> {
        let variable = file.variable(name).ok_or("there is no such variable")?;
        let dimensions = Axis::dimensions(file, &variable)?;
        let scalars = Axis::scalars(file, &variable)?;
        // Of several axes of one kind, the long one counts, and else the valid time.
        let find = |kind| {
            let axes = dimensions.iter().chain(&scalars).filter(|axis| axis.kind == kind);
            axes.rev().max_by_key(|axis| (axis.len, !axis.is_reference_time))
        };
        let horizontal = |kind, what| {
            find(kind).filter(|axis| !axis.values.is_empty()).ok_or(format!(
                "it has no {what} coordinate; only latitude-longitude and Gaussian grids can be read"
            ))
        };
        let latitude = horizontal(Kind::Latitude, "latitude")?;
        let longitude = horizontal(Kind::Longitude, "longitude")?;
        let is_used = |axis: &Axis| {
            axis.kind != Kind::Other && find(axis.kind).is_some_and(|used| std::ptr::eq(used, axis))
        };
        if let Some(extra) = dimensions.iter().find(|axis| axis.len > 1 && !is_used(axis)) {
            return Err(format!(
                "its dimension `{0}` has {1} entries and is neither time nor level; keep one, as \
                 with `ncks -d {0},0`",
                extra.name, extra.len
            ));
        }
        if latitude.len > 1 << 14 || latitude.len * longitude.len > LARGEST {
            return Err(format!(
                "its grid, {}x{}, is too fine; coarsen it",
                longitude.len, latitude.len
            ));
        }
        let units = text(&variable, "units");
        Ok(Self {
            role,
            path: path.to_owned(),
            name: name.to_owned(),
            factor: role.factor(&units)?,
            units,
            grid: FileGrid::recognise(&latitude.values, &longitude.values)?,
            time: find(Kind::Time).cloned(),
            time_index: 0,
            levels: find(Kind::Level).map(Axis::levels),
            dimensions,
        })
    }

    /// A message that names the file and the variable.
    pub fn about(&self, why: impl Display) -> String {
        message(&self.path, &self.name, why)
    }

    /// The date of the wanted time.
    pub fn date(&self) -> Option<Date> {
        self.time.as_ref()?.date(self.time_index)
    }

    /// Says what is read, if it is these levels.
    pub fn describe(&self, levels: &[usize]) -> String {
        let Self { role, name, units, .. } = self;
        let mut parts = vec![format!("in {units}"), self.grid.grid.to_string()];
        if let Some(axis) = &self.time {
            let index = format!("time-index {} of {}", self.time_index, axis.len);
            parts.push(self.date().map_or(index.clone(), |date| format!("{date} ({index})")));
        }
        match (&self.levels, levels) {
            (Some(own), [first, .., last]) if first != last => {
                parts.push(format!(
                    "{} levels from {} to {}",
                    levels.len(),
                    own.label(*first),
                    own.label(*last)
                ));
            }
            (Some(own), [only, ..]) => parts.push(format!("level {}", own.label(*only))),
            _ => {}
        }
        format!("read the {role} from `{name}` in {}: {}", self.path.display(), parts.join(", "))
    }

    /// How many levels the variable has.
    pub fn level_count(&self) -> usize {
        self.levels.as_ref().map_or(1, |levels| levels.values.len())
    }

    /// One level in m/s or m, as `[lat, lon]` from north to south and eastwards.
    pub fn read(&self, level: usize) -> Result<Array2<f64>, String> {
        let file = open(&self.path)?;
        let variable = file.variable(&self.name).ok_or_else(|| self.about("it has disappeared"))?;
        let extents = self.dimensions.iter().map(|axis| match axis.kind {
            Kind::Time if axis.len > 1 => self.time_index..self.time_index + 1,
            Kind::Level if axis.len > 1 => level..level + 1,
            _ => 0..axis.len,
        });
        let extents: Vec<netcdf::Extent> = extents.map(Into::into).collect();
        let mut values: Vec<f64> = variable
            .get_values(extents)
            .map_err(|error| self.about(format!("its values are cut off or damaged ({error})")))?;
        unpack(&variable, &mut values).map_err(|why| self.about(why))?;

        let is_horizontal = |axis: &&Axis| matches!(axis.kind, Kind::Latitude | Kind::Longitude);
        let inner = self.dimensions.iter().filter(|axis| axis.len > 1).rfind(is_horizontal);
        let (row_stride, column_stride) = match inner {
            Some(axis) if axis.kind == Kind::Longitude => (axis.len, 1),
            _ => (1, inner.map_or(1, |axis| axis.len)),
        };
        let FileGrid { rows, columns, .. } = &self.grid;
        Ok(Array2::from_shape_fn((rows.len(), columns.len()), |(j, i)| {
            self.factor * values[rows[j] * row_stride + columns[i] * column_stride]
        }))
    }
}

fn message(path: &Path, name: &str, why: impl Display) -> String {
    format!("{}, variable `{name}`: {why}", path.display())
}
