//! Dates as people and programs write them.

use super::{Calendar, DAY, Date};

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

/// The stretch of time that a written date names: `2020-01` is a month, and `2020-01-31` a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// Its first moment.
    pub start: Date,
    /// The first moment after it.
    pub end: Date,
}

impl Period {
    /// Reads `2020-01`, `2020-01-31`, `2020/01/31`, `20200131` or `31-JAN-2020`, and then any time
    /// of day and zone, as in `T06`, ` 6:00:0.0` and `T06:00+02:00`.
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        let text = text.trim().to_uppercase();
        let text =
            ["UTC", "GMT", "Z"].iter().fold(&*text, |text, zone| text.trim_end_matches(zone));
        let (date, clock) = split_date_and_clock(text.trim_end());
        let (year, month, day) = year_month_day(date)?;
        let midnight = Date::new(year.into(), month, day.unwrap_or(1), calendar)?;

        // UDUNITS, and so wgrib2, leaves out the plus sign of a zone.
        let (clock, zone) = clock.split_at(clock.find(['+', '-', ' ']).unwrap_or(clock.len()));
        let east = if zone.trim().starts_with('-') { -1.0 } else { 1.0 };
        let (zone, _) = time_of_day(zone.trim_start_matches(['+', '-', ' ']))?;
        let (seconds, last_part) = time_of_day(clock)?;
        let start = midnight.plus_seconds(seconds - east * zone)?;
        let end =
            if day.is_some() { start.plus_seconds(last_part) } else { start.plus_months(1.0) };
        Some(Self { start, end: end? })
    }
}

fn split_date_and_clock(text: &str) -> (&str, &str) {
    let is_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    if is_digits && text.len() > 8 {
        return text.split_at(8);
    }
    // The T of `OCT` starts no time of day.
    let mut separators = text.match_indices(['T', ' ', '_']).map(|(at, _)| at);
    match separators.find(|&at| !text[..at].ends_with("OC")) {
        Some(at) => (&text[..at], text[at + 1..].trim()),
        None => (text, ""),
    }
}

fn year_month_day(date: &str) -> Option<(u16, u8, Option<u8>)> {
    let parts: Vec<_> = date.split(['-', '/', '.']).collect();
    // Only hyphens promise that a short first number is the year.
    let is_year = |first: &str| first.len() == 4 || date.contains('-');
    let (year, month, day) = match parts[..] {
        [day, name, year] if year.len() == 4 && MONTHS.contains(&name) => {
            let month = MONTHS.iter().position(|month| *month == name)? as u8 + 1;
            return Some((year.parse().ok()?, month, Some(day.parse().ok()?)));
        }
        [year, month, day] if is_year(year) => (year, month, Some(day)),
        [year, month] if date.contains('-') || date.contains('/') && is_year(year) => {
            (year, month, None)
        }
        [all] if all.len() == 8 => (all.get(..4)?, all.get(4..6)?, Some(all.get(6..)?)),
        [all] if all.len() == 6 => (all.get(..4)?, all.get(4..)?, None),
        _ => return None,
    };
    Some((year.parse().ok()?, month.parse().ok()?, day.map(str::parse).transpose().ok()?))
}

/// The seconds in `H`, `H:M`, `H:M:S`, `HHMM` or `HHMMSS`, and those in one unit of the last part.
fn time_of_day(text: &str) -> Option<(f64, f64)> {
    let parts: Vec<_> = match text.len() {
        0 => Vec::new(),
        4 | 6 if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            (0..text.len()).step_by(2).map(|at| &text[at..at + 2]).collect()
        }
        _ => text.split(':').collect(),
    };
    let mut scales = [(3600.0, 25.0), (60.0, 60.0), (1.0, 61.0)].into_iter();
    parts.iter().try_fold((0.0, DAY as f64), |(sum, _), part| {
        let (scale, limit) = scales.next()?;
        let value: f64 = part.parse().ok().filter(|value| (0.0..limit).contains(value))?;
        Some((sum + scale * value, scale))
    })
}
