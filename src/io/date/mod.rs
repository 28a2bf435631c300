//! Dates in the calendars of the CF conventions.
//!
//! General date libraries lack the models' calendars, in which 30 February can be a day.

mod calendar;
mod period;
mod units;

use std::fmt;

pub use calendar::Calendar;
pub use period::Period;
use serde::{Deserialize, Serialize};
pub use units::{TimeUnits, seconds_in};

/// In seconds.
pub(super) const DAY: i64 = 86_400;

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
    /// 2000-01-01, where a model with no date of its own starts.
    fn default() -> Self {
        Self { year: 2000, month: 1, day: 1, second: 0, calendar: Calendar::Standard }
    }
}

impl Date {
    /// The start of a day, if the calendar has that day.
    pub fn new(year: i32, month: u8, day: u8, calendar: Calendar) -> Option<Self> {
        let date = Self { year, month, day, second: 0, calendar };
        // A day that the month lacks comes back as another date.
        ((1..=12).contains(&month) && date.plus_seconds(0.0)? == date).then_some(date)
    }

    /// Reads a date such as `2020-01-31T06:00`: the start of that [`Period`].
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        Period::parse(text, calendar).map(|period| period.start)
    }

    /// The date that `value` stands for in [`TimeUnits`] such as `hours since 1900-01-01`.
    pub fn decode(value: f64, units: &str, calendar: Calendar) -> Option<Self> {
        TimeUnits::parse(units, calendar)?.date(value)
    }

    /// The date's calendar.
    pub fn calendar(self) -> Calendar {
        self.calendar
    }

    /// How much later this is than `earlier`, a date of the same calendar.
    pub fn seconds_since(self, earlier: Self) -> i64 {
        DAY * (self.day_number() - earlier.day_number()) + i64::from(self.second)
            - i64::from(earlier.second)
    }

    /// The date so much later; `None` if that is millions of years away.
    pub fn plus_seconds(self, seconds: f64) -> Option<Self> {
        let seconds = Some(seconds).filter(|s| s.abs() < 1e14)?.round() as i64;
        let seconds = seconds + i64::from(self.second);
        let number = |year, month, day| self.calendar.day_number(year, month, day);
        let target = self.day_number() + seconds.div_euclid(DAY);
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

    fn day_number(self) -> i64 {
        self.calendar.day_number(self.year.into(), self.month.into(), self.day.into())
    }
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
            (21_600.0, "seconds since 1970-01-01 00:00:00.0 0:00", "standard", "1970-01-01 06"),
            (0.0, "Hours Since 2000-01-01 00:00:00 -0600", "standard", "2000-01-01 06"),
            (3.6e6, "ms since 2015/06/01 00:00 GMT", "standard", "2015-06-01 01"),
            (3.6e9, "microseconds since 20150601T060000Z", "standard", "2015-06-01 07"),
            (1.6000056e18, "nanoseconds since 1970-01-01", "standard", "2020-09-13 14"),
            (1.0, "weeks since 15-OCT-1901", "standard", "1901-10-22 00"),
            (1.0, "days since 1850", "standard", "1850-01-02 00"),
            (6.0, "hours since 2001-02-03_00:00:00", "standard", "2001-02-03 06"),
            (20_190_713.0 + 7.0 / 24.0, "day as %Y%m%d.%f", "standard", "2019-07-13 07"),
            (10_230.5, "day as %Y%m%d.%f", "THIRTY_DAY_MONTHS", "0001-02-30 12"),
            (199_002.5, "month as %Y%m.%f", "standard", "1990-02-15 00"),
            (1990.0, "year as %Y.%f", "standard", "1990-01-01 00"),
            (2_019_071_306.0, "yyyymmddhh.hh_frac", "standard", "2019-07-13 06"),
            (59.0, "days since 1984-01-01", "365_DAYS", "1984-03-01 00"),
            (59.0, "days since 1984-01-01", "NO_LEAP", "1984-03-01 00"),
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
        assert_eq!(Date::decode(20_190_231.0, "day as %Y%m%d.%f", Calendar::Standard), None);
    }

    #[test]
    fn a_period_lasts_as_long_as_its_last_part() {
        for (text, seconds) in [
            ("2020-02", 29 * DAY),
            ("202002", 29 * DAY),
            ("2020-2-3", DAY),
            ("2020020306", 3600),
            ("2020-02-03 06Z", 3600),
            ("2020-02-03T06:30", 60),
        ] {
            let period = Period::parse(text, Calendar::Standard).unwrap();
            assert_eq!(period.end.seconds_since(period.start), seconds, "{text}");
        }
    }
}
