//! The small variables that label a field's dimensions, and what each one measures.

use netcdf::types::NcVariableType;

use super::Selection;
use super::attributes::Attributes;
use super::unpack::Packing;
use crate::io::{Calendar, Date, Levels, TimeUnits, seconds_in};

/// The longest coordinate that is read.
pub const LONGEST: usize = 10_000_000;

/// What a dimension or a coordinate measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Latitude,
    Longitude,
    /// A date, a forecast's lead time, or a count of records.
    Time,
    Level,
    Other,
}

impl Kind {
    /// The kind that a name, a standard name or an `axis` attribute suggests.
    pub fn by_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        Some(match name.as_str() {
            "y" | "lat" | "lats" | "latitude" | "grid_yt" => Self::Latitude,
            "x" | "lon" | "lons" | "long" | "longitude" | "grid_xt" => Self::Longitude,
            "t" | "time" | "times" | "valid_time" | "date" | "month" | "record" => Self::Time,
            "z" | "lev" | "levels" | "plev" | "layer" | "pfull" => Self::Level,
            _ if is_lead_name(&name) => Self::Time,
            _ if has(&["level", "pressure", "hybrid", "sigma"]) => Self::Level,
            _ if starts(&["isobaric", "lv_"]) => Self::Level,
            // NCL numbers the axes of a GRIB file, as in `g0_lat_2`.
            _ if has(&["_lat_"]) || starts(&["lat_"]) => Self::Latitude,
            _ if has(&["_lon_"]) || starts(&["lon_"]) => Self::Longitude,
            _ => return None,
        })
    }
}

fn is_lead_name(name: &str) -> bool {
    let names = "step lead leadtime lead_time fhr forecast_period forecast_hour forecast_time \
                 prediction_timedelta";
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    names.split_whitespace().any(|known| known == stem)
}

/// A coordinate with its values.
#[derive(Clone, Debug)]
pub struct Coordinate {
    pub name: String,
    /// Which of the field's dimensions it runs along; none, if it is a scalar.
    pub dimensions: Vec<usize>,
    pub attributes: Attributes,
    /// The file's units, or those that the user gave.
    pub units: String,
    /// Unpacked, with NaN for missing values. Empty for a coordinate of text.
    pub values: Vec<f64>,
    /// Empty for a coordinate of numbers.
    pub texts: Vec<String>,
}

impl Coordinate {
    /// A coordinate whose values are still to be [loaded](Self::load).
    pub fn new(variable: &netcdf::Variable, dimensions: Vec<usize>, selection: &Selection) -> Self {
        let (name, attributes) = (variable.name(), Attributes::of(variable));
        let units = selection.units_of(&name).map_or_else(|| attributes.text("units"), Into::into);
        Self { name, dimensions, attributes, units, values: Vec::new(), texts: Vec::new() }
    }

    pub fn load(&mut self, variable: &netcdf::Variable) -> Result<(), String> {
        let about = |why: String| format!("its coordinate `{}` cannot be read: {why}", self.name);
        let failed = |error: netcdf::Error| about(error.to_string());
        let shape: Vec<_> = variable.dimensions().iter().map(|one| one.len()).collect();
        if variable.len() > LONGEST {
            return Err(about(format!("it has more than {LONGEST} entries")));
        }
        match variable.vartype() {
            NcVariableType::String => {
                let each = ndarray::indices(shape).into_iter();
                let texts = each.map(|at| variable.get_string(ndarray::Dimension::slice(&at)));
                self.texts = texts.collect::<Result<_, _>>().map_err(failed)?;
            }
            NcVariableType::Char => {
                let bytes = variable.get_raw_values(..).map_err(failed)?;
                let texts = bytes.chunks(shape.last().map_or(1, |&width| width.max(1)));
                let trimmed = |text| String::from_utf8_lossy(text).trim_matches([' ', '\0']).into();
                self.texts = texts.map(trimmed).collect();
            }
            stored_as @ (NcVariableType::Int(_) | NcVariableType::Float(_)) => {
                let mut stored = variable.get_values(..).map_err(failed)?;
                let packing = Packing::new(stored_as, &self.attributes).map_err(about)?;
                // GrADS and others declare a fill value of 0 on axes that start there.
                let zeros: Vec<_> = stored.iter().map(|&value: &f64| value == 0.0).collect();
                packing.mask_fill_values(&mut stored);
                let values = stored.into_iter().zip(zeros);
                self.values = values
                    .map(|(v, is_zero)| packing.unpacked(if is_zero { 0.0 } else { v }))
                    .collect();
            }
            _ => {}
        }
        Ok(())
    }

    /// A latitude or longitude that is stored for every point, in rows of `width`, as a coordinate
    /// of the one dimension along which it varies. It gives `None` on a curvilinear grid.
    pub fn along_one_dimension(mut self, width: usize) -> Option<Self> {
        let is_near = |a: &f64, b: &f64| (a - b).abs() < 1e-4;
        let (first_row, mut rows) = (self.values.get(..width)?, self.values.chunks(width.max(1)));
        let (along, values) = if rows.clone().all(|row| row.iter().all(|x| is_near(x, &row[0]))) {
            (0, rows.map(|row| row[0]).collect())
        } else if rows.all(|row| row.iter().zip(first_row).all(|(a, b)| is_near(a, b))) {
            (1, first_row.to_vec())
        } else {
            return None;
        };
        (self.dimensions, self.values) = (vec![self.dimensions[along]], values);
        Some(self)
    }

    /// The values of a latitude or a longitude, in degrees.
    pub fn degrees(&self) -> Vec<f64> {
        let is_radians = self.units.to_lowercase().starts_with("rad");
        self.values
            .iter()
            .map(|&value| if is_radians { value.to_degrees() } else { value })
            .collect()
    }

    pub fn len(&self) -> usize {
        self.values.len().max(self.texts.len())
    }

    /// The kind that the units alone prove.
    pub fn kind_by_units(&self) -> Option<Kind> {
        let units = self.units.to_lowercase();
        match units.strip_prefix("degree").map(|rest| rest.trim_start_matches(['s', '_', ' '])) {
            Some("north" | "n") => Some(Kind::Latitude),
            Some("east" | "e") => Some(Kind::Longitude),
            _ if self.has_date_units() => Some(Kind::Time),
            _ => (Levels::new(&[], &units).units == "hPa").then_some(Kind::Level),
        }
    }

    /// Goes by the units, then by other attributes, and only then by the name.
    pub fn kind(&self) -> Option<Kind> {
        let standard_name = self.attributes.words("standard_name");
        let names = [&standard_name, &self.attributes.words("axis"), &self.name];
        let is_vertical = standard_name == "height" || !self.attributes.text("positive").is_empty();
        self.kind_by_units()
            // The axes of a rotated grid are no latitudes and longitudes.
            .or(standard_name.starts_with("grid_l").then_some(Kind::Other))
            .or_else(|| names.into_iter().find_map(|name| Kind::by_name(name)))
            .or(is_vertical.then_some(Kind::Level))
    }

    /// Whether the units are meant to give dates, whether or not they can be read.
    pub fn has_date_units(&self) -> bool {
        let units = self.units.to_lowercase();
        let marks = [" since", " after ", " from ", "%y", "yyyy"];
        marks.iter().any(|mark| units.contains(mark))
    }

    /// Whether it is the time from a forecast's start.
    pub fn is_lead_time(&self) -> bool {
        let names = [self.attributes.words("standard_name"), self.name.to_lowercase()];
        !self.has_date_units() && names.iter().any(|name| is_lead_name(name))
    }

    /// The calendar of its dates; `None` if it is not known.
    pub fn calendar(&self) -> Option<Calendar> {
        match self.calendar_name().as_str() {
            "" => Some(Calendar::Standard),
            name => Calendar::named(name),
        }
    }

    /// GFDL's older files have only `calendar_type`.
    pub fn calendar_name(&self) -> String {
        let mut names =
            ["calendar", "calendar_type"].map(|name| self.attributes.text(name)).into_iter();
        names.find(|name| !name.is_empty()).unwrap_or_default()
    }

    fn date(&self, index: usize) -> Option<Date> {
        TimeUnits::parse(&self.units, self.calendar()?)?.date(*self.values.get(index)?)
    }

    /// An entry as the user would type it.
    pub fn label(&self, index: usize) -> String {
        match (self.date(index), self.texts.get(index)) {
            (Some(date), _) => date.to_string().replace(' ', "T"),
            (_, Some(text)) => text.clone(),
            _ => self.values.get(index).map(f64::to_string).unwrap_or_default(),
        }
    }

    /// Whether an entry is what the user typed: a text, a number, a date, or a number with units.
    pub fn is(&self, index: usize, typed: &str) -> bool {
        let text = self.texts.get(index);
        if text.is_some_and(|text| text.eq_ignore_ascii_case(typed)) {
            return true;
        }
        if let Some(date) = self.date(index)
            && Date::parse(typed, date.calendar()) == Some(date)
        {
            return true;
        }
        // ERA5's `expver` is the text `0005` in some files and the number 5 in others.
        let own = self.values.get(index).copied().or_else(|| text?.parse().ok());
        let Some(own) = own else { return false };
        // Whole numbers are labels, which must be equal. Others may have been rounded.
        let is_near = |a: f64, b: f64| a == b || a.fract() != 0.0 && a as f32 == b as f32;
        let (number, units) =
            typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
        match (typed.parse(), number.trim().parse::<f64>()) {
            (Ok(number), _) => is_near(own, number),
            (_, Ok(number)) => match (seconds_in(&self.units), seconds_in(units)) {
                (Some(ours), Some(theirs)) => (own * ours - number * theirs).abs() < 0.5,
                _ => {
                    let [ours, theirs] = [(own, &*self.units), (number, units)]
                        .map(|(value, units)| Levels::new(&[value], units).label(0));
                    ours == theirs
                }
            },
            _ => false,
        }
    }
}
