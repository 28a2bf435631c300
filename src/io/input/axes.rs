//! What the dimensions of a variable are.

use netcdf::{File, Variable};

use super::attributes::text;
use crate::io::date::Calendar;
use crate::io::{Date, Levels};

/// The longest coordinate that is read.
const LONGEST: usize = 10_000_000;

/// The meaning of a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Latitude,
    Longitude,
    Time,
    Level,
    Other,
}

/// A dimension with its coordinate variable, or a scalar coordinate.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: String,
    pub kind: Kind,
    pub len: usize,
    /// Empty if the file has no coordinate for it.
    pub values: Vec<f64>,
    /// Whether it is the time at which a forecast began.
    pub is_reference_time: bool,
    units: String,
    calendar: String,
}

impl Axis {
    /// The dimensions of `variable`, in its order.
    pub fn dimensions(file: &File, variable: &Variable) -> Result<Vec<Self>, String> {
        let dimensions = variable.dimensions().iter();
        dimensions
            .map(|dimension| {
                let name = dimension.name();
                let along = |v: &Variable| matches!(v.dimensions(), [only] if only.name() == name);
                let tells = |v: &Variable| {
                    kind(&v.name(), Some(v)) != Kind::Other && !is_reference_time(file, v)
                };
                let own = || file.variable(&name).filter(along);
                let coordinate = own()
                    .filter(tells)
                    .or_else(|| file.variables().filter(along).find(tells))
                    .or_else(own);
                Self::new(file, name.clone(), dimension.len(), coordinate.as_ref())
            })
            .collect()
    }

    /// The scalar coordinates that `variable` names.
    pub fn scalars(file: &File, variable: &Variable) -> Result<Vec<Self>, String> {
        let names = text(variable, "coordinates");
        let named = names.split_whitespace().filter_map(|name| file.variable(name));
        let scalars = named.filter(|coordinate| coordinate.dimensions().is_empty());
        scalars.map(|coordinate| Self::new(file, coordinate.name(), 1, Some(&coordinate))).collect()
    }

    fn new(
        file: &File,
        name: String,
        len: usize,
        coordinate: Option<&Variable>,
    ) -> Result<Self, String> {
        if len == 0 || len > LONGEST {
            return Err(format!("its dimension `{name}` has {len} entries, not 1 to {LONGEST}"));
        }
        let attribute = |name| coordinate.map(|c| text(c, name)).unwrap_or_default();
        Ok(Self {
            kind: kind(&name, coordinate),
            // Coordinates of text, such as ERA5's `expver`, have no values for us.
            values: coordinate.and_then(|c| c.get_values(..).ok()).unwrap_or_default(),
            is_reference_time: coordinate.is_some_and(|c| is_reference_time(file, c)),
            units: attribute("units"),
            calendar: attribute("calendar"),
            name,
            len,
        })
    }

    /// The date of an entry of a time axis, if its units have an origin.
    pub fn date(&self, index: usize) -> Option<Date> {
        Date::decode(*self.values.get(index)?, &self.units, self.calendar()?)
    }

    /// The calendar of a time axis.
    pub fn calendar(&self) -> Option<Calendar> {
        if self.calendar.is_empty() {
            Some(Calendar::Standard)
        } else {
            Calendar::named(&self.calendar)
        }
    }

    /// The entries of a level axis, with pressures in hPa.
    pub fn levels(&self) -> Levels {
        match self.values.is_empty() {
            true => Levels::numbered(self.len),
            false => Levels::new(&self.values, &self.units),
        }
    }
}

fn is_reference_time(file: &File, coordinate: &Variable) -> bool {
    text(coordinate, "standard_name") == "forecast_reference_time"
        || coordinate.name() == "time" && file.variable("valid_time").is_some()
}

/// Goes by the coordinate's attributes, and only then by names.
fn kind(dimension: &str, coordinate: Option<&Variable>) -> Kind {
    let attribute = |name| coordinate.map(|c| text(c, name)).unwrap_or_default().to_lowercase();
    let (units, standard_name) = (attribute("units"), attribute("standard_name"));
    let degrees = units.strip_prefix("degree").map(|rest| rest.trim_start_matches(['s', '_', ' ']));
    match degrees {
        Some("north" | "n") => return Kind::Latitude,
        Some("east" | "e") => return Kind::Longitude,
        _ if units.contains(" since ") => return Kind::Time,
        _ if Levels::new(&[], &units).units == "hPa" => return Kind::Level,
        _ if standard_name.starts_with("grid_l") => return Kind::Other,
        _ => {}
    }
    let own_name = coordinate.map(Variable::name).unwrap_or_default();
    let names =
        [standard_name, attribute("axis"), dimension.to_lowercase(), own_name.to_lowercase()];
    let by_name = names.iter().find_map(|name| match name.as_str() {
        "y" | "lat" | "lats" | "latitude" => Some(Kind::Latitude),
        "x" | "lon" | "lons" | "long" | "longitude" => Some(Kind::Longitude),
        "t" | "time" | "times" | "valid_time" | "date" | "month" | "record" => Some(Kind::Time),
        "z" | "lev" | "levels" | "plev" | "layer" | "sigma" => Some(Kind::Level),
        name if name.contains("level") || name.contains("pressure") => Some(Kind::Level),
        name => name.starts_with("isobaric").then_some(Kind::Level),
    });
    by_name.unwrap_or(if attribute("positive").is_empty() { Kind::Other } else { Kind::Level })
}
