//! The dates that a field's time coordinates stand for.

use netcdf::File;

use super::Selection;
use super::attributes::Attributes;
use super::coordinate::Coordinate;
use super::layout::Layout;
use super::plausible::{extremes, is_customary_marker};
use crate::io::date::DAY;
use crate::io::{Calendar, Date, Period, TimeUnits, seconds_in};

/// Turns the values of the time coordinates into dates.
pub struct Clock<'a> {
    layout: &'a Layout,
    pub dates: &'a Coordinate,
    pub calendar: Calendar,
    /// `None` for dates that are written out.
    units: Option<TimeUnits>,
    /// A value of `dates` that marks a missing time without being declared.
    marker: Option<f64>,
    /// With the seconds in its unit.
    lead: Option<(&'a Coordinate, f64)>,
    /// The two ends of each time, and their units.
    bounds: Option<(Vec<f64>, TimeUnits)>,
    /// Bounds that lie closer together than this, in seconds, are not those of a mean.
    shortest_mean: i64,
}

impl<'a> Clock<'a> {
    /// With a `lead` time, `dates` are a forecast's starts. `field` are the field's attributes.
    pub fn new(
        layout: &'a Layout,
        dates: &'a Coordinate,
        lead: Option<&'a Coordinate>,
        file: &File,
        field: &Attributes,
        selection: &Selection,
    ) -> Result<Self, String> {
        let name = &dates.name;
        let calendar = dates.calendar().ok_or_else(|| {
            format!(
                "its coordinate `{name}` has the unknown calendar `{}`; correct that attribute, \
                 or do without dates with --units {name}=1",
                dates.calendar_name()
            )
        })?;
        let unknown = |own: &Coordinate, example: &str| {
            let Coordinate { name, units, .. } = own;
            format!(
                "its coordinate `{name}` has the units `{units}`, which cannot be read; give \
                 others, as with --units '{name}={example}'"
            )
        };
        let units = TimeUnits::parse(&dates.units, calendar);
        if units.is_none() && dates.texts.is_empty() {
            return Err(unknown(dates, "days since 2000-01-01"));
        }
        let lead = lead.map(|lead| {
            let is_zero = lead.values.iter().all(|&value| value == 0.0);
            let unit = seconds_in(&lead.units).or(is_zero.then_some(0.0));
            unit.map(|unit| (lead, unit)).ok_or_else(|| unknown(lead, "hours"))
        });
        // CAM gives bounds to instants too, so short ones count only where the field is called a mean.
        let methods = field.words("cell_methods");
        let shortest_mean =
            match methods.split_once("time:").map(|(_, how)| how.trim_start_matches('_')) {
                Some(how) if how.starts_with("point") => i64::MAX,
                Some(_) => 1,
                None => 28 * DAY,
            };
        let bounds = units.filter(|_| lead.is_none());
        Ok(Self {
            layout,
            dates,
            calendar,
            units,
            marker: undeclared_marker(&dates.values),
            lead: lead.transpose()?,
            bounds: bounds.and_then(|units| read_bounds(file, dates, units, selection)),
            shortest_mean,
        })
    }

    /// The valid time of the field's entry at `indices`; `None` if it is missing.
    pub fn date(&self, indices: &[usize]) -> Option<Date> {
        let offset = self.layout.offset(self.dates, indices);
        let start = match self.dates.texts.get(offset) {
            Some(text) => Date::parse(text, self.calendar)?,
            None => {
                let value = self.dates.values[offset];
                self.units.filter(|_| self.marker != Some(value))?.date(value)?
            }
        };
        let Some((lead, unit)) = self.lead else { return Some(start) };
        start.plus_seconds(unit * lead.values.get(self.layout.offset(lead, indices))?)
    }

    /// The stretch of time of which that entry is a mean, if it is one.
    pub fn mean_of(&self, indices: &[usize]) -> Option<Period> {
        let (bounds, units) = self.bounds.as_ref()?;
        let offset = 2 * self.layout.offset(self.dates, indices);
        let (start, end) = (units.date(bounds[offset])?, units.date(bounds[offset + 1])?);
        // Bounds that miss their own time by far were left behind when the axis was changed.
        let date = self.date(indices)?;
        let is_current = date.seconds_since(start) >= -DAY && end.seconds_since(date) >= -DAY;
        (is_current && end.seconds_since(start) >= self.shortest_mean)
            .then_some(Period { start, end })
    }
}

/// A customary marker, such as -9999, that lies far from all the other times.
fn undeclared_marker(values: &[f64]) -> Option<f64> {
    let (lowest, highest) = extremes(values.iter().copied());
    [lowest, highest].into_iter().filter(|&end| is_customary_marker(end)).find(|&end| {
        let (low, high) = extremes(values.iter().copied().filter(|&value| value != end));
        let gap = (low - end).max(end - high);
        end.abs() >= 999.0 && low <= high && gap > (0.5 * end.abs()).max(10.0 * (high - low))
            || end < 0.0 && low >= 0.0 && low <= high
    })
}

/// The bounds of a time coordinate, which have its units unless they name their own.
fn read_bounds(
    file: &File,
    dates: &Coordinate,
    units: TimeUnits,
    selection: &Selection,
) -> Option<(Vec<f64>, TimeUnits)> {
    let name = &dates.name;
    let names = [dates.attributes.text("bounds"), format!("{name}_bnds"), format!("{name}_bounds")];
    let variable =
        names.iter().filter(|name| !name.is_empty()).find_map(|name| file.variable(name))?;
    let mut bounds = Coordinate::new(&variable, Vec::new(), selection);
    bounds.load(&variable).ok()?;
    let units = TimeUnits::parse(&bounds.units, dates.calendar()?).unwrap_or(units);
    (bounds.values.len() == 2 * dates.len()).then_some((bounds.values, units))
}
