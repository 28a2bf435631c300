//! Writes one band-limited flow as NetCDF files in many forms, and reads model output back.

use netcdf::Options;
use spectral::Latitudes;
use spectral::cases::{Case, Flow};

use crate::common::Sandbox;

/// u, v and h at a place in degrees: a flow of degree 10 with no symmetry.
pub fn flow(lon: f64, lat: f64) -> [f64; 3] {
    let (lon, lat) = (lon.to_radians(), lat.to_radians());
    let wave = Flow::new(Case::Williamson6).initial(lon - 0.3, lat);
    let tilted = Flow::new(Case::Williamson2).initial(lon - 2.0, lat);
    // The gradient of sin(lat) cos(lat) cos(lon), which has divergence.
    let (east, north) = (-lat.sin() * lon.sin(), (2.0 * lat).cos() * lon.cos());
    [0.3 * wave.u + tilted.u + east, 0.3 * wave.v + tilted.v + north, wave.height + tilted.height]
}

/// A dimension and its coordinate.
#[derive(Clone)]
pub struct Axis {
    pub name: &'static str,
    pub units: &'static str,
    pub values: Vec<f64>,
}

/// A variable that holds `scale` times one part of [`flow`].
#[derive(Clone)]
pub struct Variable {
    pub name: &'static str,
    pub units: &'static str,
    pub standard_name: &'static str,
    pub part: usize,
    pub scale: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Classic,
    Offsets64,
    Cdf5,
    Netcdf4,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Double,
    Single,
    Packed,
}

/// A file to write. Along each other axis, the flow grows by a tenth with each index.
#[derive(Clone)]
pub struct Form {
    pub format: Format,
    pub lat: Axis,
    pub lon: Axis,
    pub others: Vec<Axis>,
    /// Puts the other axes last and the longitude first.
    pub reversed: bool,
    pub storage: Storage,
    pub variables: Vec<Variable>,
    /// Stored in place of one value of the last variable.
    pub flaw: Option<f64>,
}

pub fn axis(name: &'static str, units: &'static str, values: &[f64]) -> Axis {
    Axis { name, units, values: values.to_vec() }
}

pub fn latitudes(kind: Latitudes, count: usize) -> Vec<f64> {
    kind.values(count).into_iter().map(f64::to_degrees).collect()
}

pub fn evenly(first: f64, step: f64, count: usize) -> Vec<f64> {
    (0..count).map(|i| first + step * i as f64).collect()
}

impl Form {
    /// A plain file, as `change` leaves it.
    pub fn with(change: impl FnOnce(&mut Self)) -> Self {
        let variable =
            |part, name, units| Variable { name, units, standard_name: "", part, scale: 1.0 };
        let mut form = Self {
            format: Format::Classic,
            lat: axis("lat", "degrees_north", &latitudes(Latitudes::Poles, 25)),
            lon: axis("lon", "degrees_east", &evenly(0.0, 7.5, 48)),
            others: Vec::new(),
            reversed: false,
            storage: Storage::Double,
            variables: vec![
                variable(0, "u", "m/s"),
                variable(1, "v", "m/s"),
                variable(2, "h", "m"),
            ],
            flaw: None,
        };
        change(&mut form);
        form
    }

    pub fn write(&self, dir: &Sandbox, name: &str) {
        self.try_write(dir, name).unwrap();
    }

    fn try_write(&self, dir: &Sandbox, name: &str) -> netcdf::Result<()> {
        let mut axes: Vec<_> = self.others.iter().chain([&self.lat, &self.lon]).collect();
        if self.reversed {
            axes.reverse();
        }
        let options = match self.format {
            Format::Classic => Options::empty(),
            Format::Offsets64 => Options::_64BIT_OFFSET,
            Format::Cdf5 => Options::_64BIT_DATA,
            Format::Netcdf4 => Options::NETCDF4,
        };
        let mut file = netcdf::create_with(dir.path(name), options)?;
        for axis in &axes {
            file.add_dimension(axis.name, axis.values.len())?;
            match self.storage {
                Storage::Double => file.add_variable::<f64>(axis.name, &[axis.name])?,
                _ => file.add_variable::<f32>(axis.name, &[axis.name])?,
            }
            .put_attribute("units", axis.units)?;
        }
        let names: Vec<_> = axes.iter().map(|axis| axis.name).collect();
        for variable in &self.variables {
            self.define(&mut file, variable, &names)?;
        }
        if self.format == Format::Netcdf4 {
            file.add_string_variable("expver", &[])?.put_string("0001", ..)?;
        } else {
            file.enddef()?;
        }
        for axis in &axes {
            file.variable_mut(axis.name).unwrap().put_values(&axis.values, ..)?;
        }
        for (index, variable) in self.variables.iter().enumerate() {
            let mut values = self.values(variable, &axes);
            if let Some(flaw) = self.flaw.filter(|_| index + 1 == self.variables.len()) {
                values[100] = flaw;
            }
            file.variable_mut(variable.name).unwrap().put_values(&values, ..)?;
        }
        file.close()
    }

    fn define(
        &self,
        file: &mut netcdf::FileMut,
        variable: &Variable,
        axes: &[&str],
    ) -> netcdf::Result<()> {
        let mut stored = match self.storage {
            Storage::Double => file.add_variable::<f64>(variable.name, axes)?,
            Storage::Single => file.add_variable::<f32>(variable.name, axes)?,
            Storage::Packed => file.add_variable::<i16>(variable.name, axes)?,
        };
        match self.storage {
            Storage::Double => _ = stored.put_attribute("missing_value", -999.0)?,
            Storage::Single => stored.set_fill_value(f32::NAN)?,
            Storage::Packed => {
                stored.set_fill_value(-32767i16)?;
                stored.put_attribute("scale_factor", packing(variable).0)?;
                stored.put_attribute("add_offset", packing(variable).1)?;
            }
        }
        stored.put_attribute("units", variable.units)?;
        stored.put_attribute("standard_name", variable.standard_name)?;
        stored.put_attribute("coordinates", "expver").map(drop)
    }

    fn values(&self, variable: &Variable, axes: &[&Axis]) -> Vec<f64> {
        let shape: Vec<_> = axes.iter().map(|axis| axis.values.len()).collect();
        let value = |index: ndarray::IxDyn| {
            let along = |wanted: &Axis| {
                index[axes.iter().position(|axis| axis.name == wanted.name).unwrap()]
            };
            let growth: f64 =
                self.others.iter().map(|axis| 1.0 + 0.1 * along(axis) as f64).product();
            let at = flow(self.lon.values[along(&self.lon)], self.lat.values[along(&self.lat)]);
            let (value, (scale, offset)) =
                (growth * variable.scale * at[variable.part], packing(variable));
            if self.storage == Storage::Packed { ((value - offset) / scale).round() } else { value }
        };
        ndarray::indices(shape).into_iter().map(value).collect()
    }
}

/// The scale and the offset.
fn packing(variable: &Variable) -> (f64, f64) {
    if variable.part == 2 { (0.125, 11_000.0) } else { (0.004, 10.0) }
}

/// All values of a variable.
pub fn read(dir: &Sandbox, file: &str, name: &str) -> Vec<f64> {
    netcdf::open(dir.path(file)).unwrap().variable(name).unwrap().get_values(..).unwrap()
}

/// A text attribute of a variable.
pub fn attribute(dir: &Sandbox, file: &str, variable: &str, name: &str) -> String {
    let file = netcdf::open(dir.path(file)).unwrap();
    file.variable(variable).unwrap().attribute_value(name).unwrap().unwrap().try_into().unwrap()
}

/// Asserts that the first record holds the flow, times `growth` on each level.
#[track_caller]
pub fn assert_flow(dir: &Sandbox, file: &str, growth: &[f64], precision: f64) {
    let (lats, lons) = (read(dir, file, "lat"), read(dir, file, "lon"));
    assert_eq!(read(dir, file, "level").len(), growth.len());
    for (part, (name, size)) in [("u", 70.0), ("v", 70.0), ("h", 13_000.0)].into_iter().enumerate()
    {
        let found = read(dir, file, name);
        for (index, (level, j, i)) in
            ndarray::indices((growth.len(), lats.len(), lons.len())).into_iter().enumerate()
        {
            let miss = (found[index] - growth[level] * flow(lons[i], lats[j])[part]).abs() / size;
            assert!(miss < precision, "{name} in {file} is off by {miss:e} at {level}, {j}, {i}");
        }
    }
}
