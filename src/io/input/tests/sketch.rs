//! Small NetCDF files, described in a line or two.

use std::path::Path;

use netcdf::{AttributeValue, Options};
use spectral::GRAVITY;

use crate::io::input::Fields;

/// One of a series of different, smooth states, at a place in degrees.
pub fn value(kind: &str, state: usize, lon: f64, lat: f64) -> f64 {
    let (k, x, y) = (state as f64, lon.to_radians(), lat.to_radians());
    match kind {
        "u" => (20.0 + 2.0 * k) * y.cos() + 6.0 * y.sin() * (x + k).cos(),
        "v" => -6.0 * (x + k).sin(),
        "h" => 5600.0 + 40.0 * k - 400.0 * y.sin().powi(2) + 60.0 * y.cos() * (x + k).cos(),
        "ground" => 20.0 + 2500.0 * (0.5 + 0.5 * y.cos() * (x - 1.5).cos()).powi(8),
        "z" => GRAVITY * value("h", state, lon, lat),
        "phis" => GRAVITY * value("ground", state, lon, lat),
        _ => panic!("no kind {kind}"),
    }
}

/// The state that a variable holds on the first level, or `usize::MAX` if it is none.
pub fn state_of(kind: &str, fields: &Fields, variable: usize) -> usize {
    let values = fields.read(variable, 0).unwrap();
    let north = if values.nrows() == 13 { 90.0 } else { 75.0 };
    let is_state = |&state: &usize| {
        values.indexed_iter().all(|((j, i), found)| {
            (found - value(kind, state, 30.0 * i as f64, north - 15.0 * j as f64)).abs() < 0.01
        })
    };
    (0..9).find(is_state).unwrap_or(usize::MAX)
}

#[derive(Clone, Default)]
struct Variable {
    name: String,
    dimensions: Vec<String>,
    values: Vec<f64>,
    /// In place of the values.
    texts: Vec<String>,
    is_short: bool,
    attributes: Vec<(String, AttributeValue)>,
}

/// A file on a grid of 12x13 points.
#[derive(Clone, Default)]
pub struct Sketch {
    dimensions: Vec<(String, usize)>,
    variables: Vec<Variable>,
}

impl Sketch {
    /// Fields such as `u v` or `u:uwnd z:geopt`, along leading axes with a name, units and values.
    /// Each entry of those holds the next state, from 0 or from the `n` of `u:U850:n`.
    pub fn new(fields: &str, axes: &[(&str, &str, &[f64])]) -> Self {
        let lats: Vec<_> = (0..13).map(|j| 90.0 - 15.0 * f64::from(j)).collect();
        let lons: Vec<_> = (0..12).map(|i| 30.0 * f64::from(i)).collect();
        let axes =
            [axes, &[("lat", "degrees_north", &lats), ("lon", "degrees_east", &lons)]].concat();
        let mut file = Self::default();
        for &(name, units, values) in &axes {
            file = file.dimension(name, values.len()).add(name, name, units, values);
        }
        let names: Vec<_> = axes.iter().map(|axis| axis.0).collect();
        let count: usize = axes.iter().map(|axis| axis.2.len()).product();
        for field in fields.split(' ') {
            let parts: Vec<_> = field.split(':').collect();
            let first = parts.get(2).map_or(0, |state| state.parse().unwrap());
            let at = |n: usize| value(parts[0], first + n / 156, lons[n % 12], lats[n / 12 % 13]);
            let units = match parts[0] {
                "u" | "v" => "m s-1",
                "z" | "phis" => "m2 s-2",
                _ => "m",
            };
            let values: Vec<_> = (0..count).map(at).collect();
            file = file.add(parts.get(1).unwrap_or(&parts[0]), &names.join(" "), units, &values);
        }
        file
    }

    pub fn dimension(mut self, name: &str, len: usize) -> Self {
        self.dimensions.push((name.into(), len));
        self
    }

    /// Adds a variable.
    pub fn add(mut self, name: &str, dimensions: &str, units: &str, values: &[f64]) -> Self {
        let dimensions = dimensions.split_whitespace().map(Into::into).collect();
        let (name, values) = (name.to_owned(), values.to_vec());
        self.variables.push(Variable {
            name: name.clone(),
            dimensions,
            values,
            ..Default::default()
        });
        self.set(&name, "units", units)
    }

    fn change(mut self, names: &str, change: impl Fn(&mut Variable)) -> Self {
        for name in names.split(' ') {
            change(self.variables.iter_mut().find(|own| own.name == name).unwrap());
        }
        self
    }

    /// Sets an attribute of some variables.
    pub fn set(self, names: &str, attribute: &str, value: impl Into<AttributeValue>) -> Self {
        let value = value.into();
        self.change(names, |own| own.attributes.push((attribute.into(), value.clone())))
    }

    /// Makes a coordinate one of texts.
    pub fn texts(self, name: &str, texts: &[&str]) -> Self {
        self.change(name, |own| own.texts = texts.iter().map(|&text| text.into()).collect())
    }

    /// Multiplies the stored values.
    pub fn scale(self, names: &str, factor: f64) -> Self {
        self.change(names, |own| own.values.iter_mut().for_each(|value| *value *= factor))
    }

    /// Overwrites some of the stored values.
    pub fn spoil(self, name: &str, points: std::ops::Range<usize>, value: f64) -> Self {
        self.change(name, |own| own.values[points.clone()].fill(value))
    }

    /// Stores a variable as 16-bit integers.
    pub fn pack(self, name: &str, scale: f64, offset: f64) -> Self {
        let packed = self.change(name, |own| {
            own.is_short = true;
            own.values.iter_mut().for_each(|value| *value = ((*value - offset) / scale).round());
        });
        packed.set(name, "scale_factor", scale).set(name, "add_offset", offset)
    }

    pub fn write(&self, path: &Path) {
        // HDF5 prints its inner workings on every thread but the first, so only texts get it.
        let has_texts = self.variables.iter().any(|variable| !variable.texts.is_empty());
        let format = if has_texts { Options::NETCDF4 } else { Options::empty() };
        let mut file = netcdf::create_with(path, format).unwrap();
        for (name, len) in &self.dimensions {
            file.add_dimension(name, *len).unwrap();
        }
        for Variable { name, dimensions, texts, is_short, attributes, .. } in &self.variables {
            let dimensions: Vec<_> = dimensions.iter().map(String::as_str).collect();
            let mut variable = match (texts.is_empty(), is_short) {
                (false, _) => file.add_string_variable(name, &dimensions).unwrap(),
                (true, true) => file.add_variable::<i16>(name, &dimensions).unwrap(),
                (true, false) => file.add_variable::<f64>(name, &dimensions).unwrap(),
            };
            for (name, value) in attributes {
                variable.put_attribute(name, value.clone()).unwrap();
            }
        }
        file.enddef().unwrap();
        for Variable { name, values, texts, .. } in &self.variables {
            let mut variable = file.variable_mut(name).unwrap();
            for (index, text) in texts.iter().enumerate() {
                variable.put_string(text, [index]).unwrap();
            }
            if texts.is_empty() {
                variable.put_values(values, ..).unwrap();
            }
        }
    }
}
