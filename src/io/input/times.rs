//! The times of a field, and which of them the user means.
//!
//! A forecast has its times along two dimensions, the start and the lead time. They count in the
//! order of the file, and each has the date at which the forecast is valid.

use std::fmt;

use netcdf::File;

use super::attributes::Attributes;
use super::clock::Clock;
use super::coordinate::{Coordinate, Kind, LONGEST};
use super::layout::Layout;
use super::{Selection, listed};
use crate::io::date::DAY;
use crate::io::{Calendar, Date, Period, seconds_in};

/// How the message begins that a file lacks the date which was asked for.
pub const NO_SUCH_TIME: &str = "it has no time";

/// The time that is read.
#[derive(Clone, Debug)]
pub struct Moment {
    /// The index along each of the field's dimensions.
    pub indices: Vec<usize>,
    /// `None` if the file's times are not dates.
    pub date: Option<Date>,
    /// The stretch of time of which the field is a mean.
    pub mean_of: Option<Period>,
    index: usize,
    /// How many times the file has.
    pub count: usize,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let index = format!("time-index {} of {}", self.index, self.count);
        match (self.date, self.mean_of) {
            (Some(date), Some(Period { start, end })) => {
                write!(f, "{date} ({index}, which covers {start} to {end})")
            }
            (Some(date), None) => write!(f, "{date} ({index})"),
            (None, _) => f.write_str(&index),
        }
    }
}

/// Which of a field's dimensions and coordinates make its times.
pub struct Times<'a> {
    layout: &'a Layout,
    /// The dimensions along which time runs; none, if there is just one.
    pub dimensions: Vec<usize>,
    /// The valid time, or with a `lead` the forecast's start.
    dates: Option<&'a Coordinate>,
    lead: Option<&'a Coordinate>,
}

impl<'a> Times<'a> {
    /// `None` for a field that has no time.
    pub fn of(layout: &'a Layout) -> Option<Self> {
        let has = |test: fn(&Coordinate) -> bool| layout.coordinates.iter().any(test);
        let has_valid_time = has(|own| own.name == "valid_time");
        let is_own = |own: &Coordinate| layout.dimensions.iter().any(|one| one.name == own.name);
        let candidates = layout.coordinates.iter().filter(|own| holds_dates(own));
        let dates = candidates.rev().max_by_key(|own| {
            let is_valid = !(is_start(own) || has_valid_time && own.name == "time");
            (own.len(), is_valid, own.name == "valid_time", is_own(own), own.texts.is_empty())
        });
        let lead =
            layout.coordinates.iter().filter(|own| own.is_lead_time()).max_by_key(|own| own.len());
        let lead = lead.filter(|lead| {
            let Some(dates) = dates.filter(|dates| dates.name != "valid_time") else {
                return false;
            };
            // A plain `time` is the start if the lead time varies apart from it, or if nothing
            // else is the start.
            let is_apart = !lead.dimensions.iter().any(|at| dates.dimensions.contains(at));
            let is_valid = dates.attributes.words("standard_name") == "time" || has(is_start);
            let is_duration = seconds_in(&lead.units).is_some();
            is_start(dates) || is_apart && is_duration && (lead.len() > 1 || !is_valid)
        });
        let mut dimensions: Vec<_> =
            dates.iter().chain(&lead).flat_map(|own| own.dimensions.clone()).collect();
        dimensions.sort_unstable();
        dimensions.dedup();

        // One date cannot be that of many records.
        let is_long = |at: &usize| layout.dimensions[*at].kept.len() > 1;
        let records = layout
            .longest(Kind::Time)
            .filter(|at| dates.is_none() || is_long(at) && !dimensions.iter().any(is_long));
        match records {
            Some(at) => Some(Self { layout, dimensions: vec![at], dates: None, lead: None }),
            None => dates.map(|_| Self { layout, dimensions, dates, lead }),
        }
    }

    /// The time that `selection` asks for. `attributes` are the field's.
    pub fn choose(
        &self,
        file: &File,
        attributes: &Attributes,
        selection: &Selection,
    ) -> Result<Moment, String> {
        let lengths = self.dimensions.iter().map(|&at| self.layout.dimensions[at].kept.len());
        let count = lengths.fold(1, usize::saturating_mul);
        if count > LONGEST {
            return Err(format!("it has more than {LONGEST} times; pick a start with --select"));
        }
        let clock = self
            .dates
            .map(|dates| Clock::new(self.layout, dates, self.lead, file, attributes, selection));
        let clock = clock.transpose()?;
        let moment = |index: usize| {
            let indices = self.indices(index);
            let date = clock.as_ref().and_then(|clock| clock.date(&indices));
            let mean_of = clock.as_ref().and_then(|clock| clock.mean_of(&indices));
            Moment { indices, date, mean_of, index, count }
        };
        match (&selection.time, &clock, selection.time_index) {
            (Some(text), Some(clock), _) => self.at_date(text, clock.calendar, count, moment),
            (Some(_), None, _) => Err(format!(
                "its times are not dates; pick one with --time-index, or say what they are, as \
                 with --units '{}=days since 2000-01-01'",
                self.dimensions.first().map_or("time", |&at| &self.layout.dimensions[at].name)
            )),
            (None, _, index) if index >= count => {
                Err(format!("it has no time-index {index}, only 0 to {}", count - 1))
            }
            (None, Some(clock), index) if moment(index).date.is_none() => Err(format!(
                "its coordinate `{}` is missing or no date at time-index {index}; pick another \
                 with --time-index, or correct its units with --units",
                clock.dates.name
            )),
            (None, _, index) => Ok(moment(index)),
        }
    }

    /// The index along each of the field's dimensions, at one of its times.
    fn indices(&self, mut index: usize) -> Vec<usize> {
        let mut indices = self.layout.first_indices();
        for &at in self.dimensions.iter().rev() {
            let kept = &self.layout.dimensions[at].kept;
            (indices[at], index) = (kept[index % kept.len()], index / kept.len());
        }
        indices
    }

    /// The one time in the period that `text` names, or else the one at that period's start.
    fn at_date(
        &self,
        text: &str,
        calendar: Calendar,
        count: usize,
        moment: impl Fn(usize) -> Moment,
    ) -> Result<Moment, String> {
        let wanted = Period::parse(text, calendar).ok_or_else(|| {
            format!("`{text}` is no date of its calendar, {}; correct --time", calendar.name())
        })?;
        let length = |period: Period| period.end.seconds_since(period.start);
        let is_before = |a: Date, b: Date| a.seconds_since(b) < 0;
        let is_at_start = |one: &Moment| one.date == Some(wanted.start);
        // A mean belongs to the days that it covers, wherever its date was put.
        let is_within = |one: &Moment| match (one.date, one.mean_of) {
            (_, Some(mean)) if length(wanted) >= DAY => {
                is_before(mean.start, wanted.end) && is_before(wanted.start, mean.end)
            }
            (Some(date), _) => !is_before(date, wanted.start) && is_before(date, wanted.end),
            (None, _) => false,
        };
        let near = (0..count).map(&moment).filter(|one| is_at_start(one) || is_within(one));
        let (mut found, just_before): (Vec<_>, Vec<_>) = near.partition(is_within);
        // The day with which one long mean is dated and the next begins could mean either.
        let is_longer =
            |one: &Moment| one.mean_of.is_some_and(|mean| length(mean) >= 2 * length(wanted));
        if found.iter().any(is_at_start) {
            found.retain(is_at_start);
        } else {
            found.extend(just_before.into_iter().filter(is_longer));
        }
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => {
                let mut dates = (0..count).filter_map(|index| moment(index).date);
                let ends = dates.next().map(|first| (first, dates.next_back().unwrap_or(first)));
                let (first, last) = ends.ok_or("none of its times is a date; use --units")?;
                Err(format!("{NO_SUCH_TIME} {text}; its {count} times go from {first} to {last}"))
            }
            several => {
                let mut way_out = "pick one with a fuller --time or with --time-index".to_owned();
                if let [.., _, last] = self.dimensions[..] {
                    let name = &self.layout.dimensions[last].name;
                    way_out += &format!(", or add --select {name}=VALUE");
                }
                Err(format!("its time {text} could be {}; {way_out}", listed(several)))
            }
        }
    }
}

/// Whether a coordinate is meant to hold dates.
fn holds_dates(coordinate: &Coordinate) -> bool {
    // Idealised runs of GFDL's models count from no date, in no calendar.
    let calendar = coordinate.calendar_name().to_lowercase();
    let is_idealised = coordinate.units.contains("0000-00-00")
        || ["none", "no_calendar"].contains(&calendar.as_str());
    let is_date = |text: &String| Date::parse(text, Calendar::AllLeap).is_some();
    let is_written_out =
        coordinate.kind() == Some(Kind::Time) && coordinate.texts.first().is_some_and(is_date);
    (coordinate.has_date_units() && !coordinate.values.is_empty() || is_written_out)
        && !is_idealised
}

/// Whether a coordinate says that it is the time at which a forecast began.
fn is_start(coordinate: &Coordinate) -> bool {
    let name = coordinate.name.to_lowercase();
    let names = ["reftime", "ref_time", "init", "forecast_reference_time"];
    let long_name = coordinate.attributes.words("long_name");
    coordinate.attributes.words("standard_name") == "forecast_reference_time"
        || long_name.starts_with("initial_time")
        || names.iter().any(|start| name.starts_with(start))
}
