//! Dates in the calendars of the CF conventions.

use std::fmt;

use serde::{Deserialize, Serialize};

const DAY: i64 = 86_400;

/// How days are counted into years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Calendar {
    /// Julian until 4 October 1582, Gregorian from the next day, 15 October.
    #[default]
    #[serde(rename = "standard", alias = "gregorian")]
    Standard,
    #[serde(rename = "proleptic_gregorian")]
    Gregorian,
    #[serde(rename = "julian")]
    Julian,
    #[serde(rename = "noleap", alias = "365_day")]
    NoLeap,
    #[serde(rename = "all_leap", alias = "366_day")]
    AllLeap,
    #[serde(rename = "360_day")]
    EqualMonths,
}

impl Calendar {
    /// The calendar that a CF `calendar` attribute names.
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.trim().to_lowercase().into()).ok()
    }

    /// The CF name.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// Days since a fixed day. Years are counted from March, which puts the leap day last.
    fn day_number(self, year: i64, month: i64, day: i64) -> i64 {
        let years = year - i64::from(month < 3);
        let common = 365 * years + (153 * ((month + 9) % 12) + 2) / 5 + day;
        let julian = common + years.div_euclid(4) - 2;
        match self {
            Self::EqualMonths => 360 * year + 30 * month + day,
            Self::NoLeap => common,
            Self::AllLeap => common + years,
            Self::Julian => julian,
            Self::Standard if (year, month, day) < (1582, 10, 15) => julian,
            Self::Standard | Self::Gregorian => {
                julian + 2 - years.div_euclid(100) + years.div_euclid(400)
            }
        }
    }
}

/// A moment in UTC, to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Date {
    year: i32,
    month: u8,
    day: u8,
    second: u32,
    calendar: Calendar,
}

impl Default for Date {
    fn default() -> Self {
        Self { year: 2000, month: 1, day: 1, second: 0, calendar: Calendar::Standard }
    }
}

impl Date {
    /// Reads `2020-01-31`, with the day optional, and then any of `T06`, ` 6:00:0.0` and a zone.
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        let text = text.trim().trim_end_matches("UTC").trim_end_matches('Z').trim_end();
        let (date, clock) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
        let date: Vec<u16> = date.split('-').map(|n| n.parse().ok()).collect::<Option<_>>()?;
        let (year, month, day) = match date[..] {
            [year, month] => (year, month, 1),
            [year, month, day] => (year, month, day),
            _ => return None,
        };
        if !(1..=12).contains(&month) || day > 31 {
            return None;
        }
        let midnight =
            Self { year: year.into(), month: month as u8, day: day as u8, second: 0, calendar };
        // A day that the month lacks comes back as another date.
        if midnight.plus_seconds(0.0)? != midnight {
            return None;
        }
        let (clock, zone) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
        let east = if zone.starts_with('-') { -1.0 } else { 1.0 };
        let zone = east * clock_seconds(zone.get(1..).unwrap_or(""))?;
        midnight.plus_seconds(clock_seconds(clock)? - zone)
    }

    /// The date's calendar.
    pub fn calendar(self) -> Calendar {
        self.calendar
    }

    /// The date so much later; `None` if that is millions of years away.
    pub fn plus_seconds(self, seconds: f64) -> Option<Self> {
        let seconds = Some(seconds).filter(|s| s.abs() < 1e14)?.round() as i64;
        let seconds = seconds + i64::from(self.second);
        let number = |year, month, day| self.calendar.day_number(year, month, day);
        let target =
            number(self.year.into(), self.month.into(), self.day.into()) + seconds.div_euclid(DAY);
        let mut year = target.div_euclid(if target < 0 { 360 } else { 366 }) - 1;
        while number(year + 1, 1, 1) <= target {
            year += 1;
        }
        let month = (1..=12).rfind(|&month| number(year, month, 1) <= target)?;
        let day = (1..=31).rfind(|&day| number(year, month, day) == target)?;
        Some(Self {
            year: year.try_into().ok()?,
            month: month as u8,
            day: day as u8,
            second: seconds.rem_euclid(DAY) as u32,
            ..self
        })
    }

    /// Whole months move along the calendar; a fraction is one of 30 days.
    fn plus_months(self, months: f64) -> Option<Self> {
        let whole = Some(months.floor()).filter(|m| m.abs() < 1e7)? as i32;
        let index = 12 * self.year + i32::from(self.month) - 1 + whole;
        let moved =
            Self { year: index.div_euclid(12), month: index.rem_euclid(12) as u8 + 1, ..self };
        moved.plus_seconds((months - months.floor()) * 30.0 * DAY as f64)
    }

    /// The date that `value` stands for in CF units such as `hours since 1900-01-01`.
    pub fn decode(value: f64, units: &str, calendar: Calendar) -> Option<Self> {
        let (unit, origin) = units.split_once(" since ")?;
        let origin = Self::parse(origin, calendar)?;
        match unit.trim().to_lowercase().trim_end_matches('s') {
            "" | "sec" | "second" => origin.plus_seconds(value),
            "min" | "minute" => origin.plus_seconds(60.0 * value),
            "h" | "hr" | "hour" => origin.plus_seconds(3600.0 * value),
            "d" | "day" => origin.plus_seconds(DAY as f64 * value),
            "month" => origin.plus_months(value),
            "year" => origin.plus_months(12.0 * value),
            _ => None,
        }
    }
}

/// Seconds in `H`, `H:M` or `H:M:S`; none is midnight.
fn clock_seconds(text: &str) -> Option<f64> {
    if text.trim().is_empty() {
        return Some(0.0);
    }
    let mut scales = [(3600.0, 25.0), (60.0, 60.0), (1.0, 61.0)].into_iter();
    text.split(':').try_fold(0.0, |sum, part| {
        let (scale, limit) = scales.next()?;
        let value: f64 = part.trim().parse().ok().filter(|value| (0.0..limit).contains(value))?;
        Some(sum + scale * value)
    })
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { year, month, day, second, .. } = self;
        let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
        write!(f, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const CALENDARS: &[&str] =
        &["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_date_prints_as_text_that_reads_back(
            text in "[0-9]{1,4}-[01]?[0-9](-[0-3]?[0-9])?([T ][0-2]?[0-9](:[0-9.e]{1,3}){0,3}(Z|[+-]1)?)?|\\PC*",
            calendar in prop::sample::select(CALENDARS),
        ) {
            let calendar = Calendar::named(calendar).unwrap();
            if let Some(date) = Date::parse(&text, calendar).filter(|date| date.year >= 0) {
                prop_assert_eq!(Date::parse(&date.to_string(), calendar), Some(date));
            }
        }

        #[test]
        fn a_time_axis_of_any_values_can_be_walked_back(
            value in prop_oneof![any::<f64>(), -1e6..1e6],
            unit in "second|hours|days|months|years",
            calendar in prop::sample::select(CALENDARS),
        ) {
            let calendar = Calendar::named(calendar).unwrap();
            if let Some(date) = Date::decode(value, &format!("{unit} since 1582-01-31"), calendar) {
                prop_assert_eq!(date.plus_seconds(4e7).and_then(|later| later.plus_seconds(-4e7)), Some(date));
            }
        }
    }

    #[test]
    fn time_axes_of_real_archives_give_their_dates() {
        for (value, units, calendar, date) in [
            (1_577_858_400.0, "seconds since 1970-01-01", "proleptic_gregorian", "2020-01-01 06"),
            (1_051_896.0, "hours since 1900-01-01 00:00:00.0", "gregorian", "2020-01-01 00"),
            (17_067_072.0, "hours since 1-1-1 00:00:0.0", "standard", "1948-01-01 00"),
            (13.0, "months since 1958-1-1 00:00:00", "standard", "1959-02-01 00"),
            (59.5, "days since 2000-01-01", "noleap", "2000-03-01 12"),
            (59.0, "days since 2001-01-01", "all_leap", "2001-02-29 00"),
            (59.0, "days since 2001-01-01", "360_day", "2001-02-30 00"),
            (1.0, "days since 1582-10-04", "standard", "1582-10-15 00"),
            (-1.0, "hours since 2000-03-01T00:00:00+02:00", "Gregorian", "2000-02-29 21"),
        ] {
            let decoded = Date::decode(value, units, Calendar::named(calendar).unwrap());
            assert_eq!(decoded.unwrap().to_string(), format!("{date}:00:00"), "{units}");
        }
    }

    #[test]
    fn impossible_dates_are_refused() {
        for text in ["2021-02-29", "2020-13-01", "2020-01-00", "2020-01-01T30", "2020", "soon"] {
            assert_eq!(Date::parse(text, Calendar::Standard), None, "{text}");
        }
        assert_eq!(Date::decode(f64::NAN, "days since 2000-01-01", Calendar::Standard), None);
    }
}
