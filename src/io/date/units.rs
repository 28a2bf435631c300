//! The units in which a time axis counts.

use super::{Calendar, DAY, Date};

/// The length in seconds of a unit of time such as `hours`. Months and years have none.
pub fn seconds_in(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_lowercase();
    let singular = if unit.len() > 2 { unit.trim_end_matches('s') } else { &unit };
    Some(match singular {
        "ns" | "nsec" | "nanosec" | "nanosecond" => 1e-9,
        "us" | "usec" | "microsec" | "microsecond" => 1e-6,
        "ms" | "msec" | "millisec" | "millisecond" => 1e-3,
        "s" | "sec" | "second" => 1.0,
        "min" | "minute" => 60.0,
        "h" | "hr" | "hour" => 3600.0,
        "d" | "day" => DAY as f64,
        "week" => 7.0 * DAY as f64,
        "common_year" => 365.0 * DAY as f64,
        _ => return None,
    })
}

/// How the numbers of a time axis stand for dates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeUnits(Counting);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Counting {
    /// So many seconds a unit, from an origin.
    Seconds(f64, Date),
    /// So many calendar months a unit, from an origin.
    Months(f64, Date),
    /// The digits are the date: a year, and so many pairs of digits for month, day and hour.
    Digits(u32, Calendar),
}

impl TimeUnits {
    /// Reads CF's `hours since 1900-01-01`, CDO's `day as %Y%m%d.%f`, or `yyyymmddhh`.
    pub fn parse(units: &str, calendar: Calendar) -> Option<Self> {
        let units = units.to_lowercase();
        let words: Vec<_> = units.split_whitespace().collect();
        let counting = match words[..] {
            [unit, "since" | "after" | "from", ref origin @ ..] => {
                let origin = match origin {
                    [year] if year.len() == 4 && !year.contains('-') => format!("{year}-01"),
                    _ => origin.join(" "),
                };
                let origin = Date::parse(&origin, calendar)?;
                match unit.trim_end_matches('s') {
                    "month" | "mon" => Counting::Months(1.0, origin),
                    "year" | "yr" => Counting::Months(12.0, origin),
                    _ => Counting::Seconds(seconds_in(unit)?, origin),
                }
            }
            [_, "as", digits] | [digits] => {
                let pairs = match digits.split('.').next()? {
                    "%y" | "yyyy" => 0,
                    "%y%m" | "yyyymm" => 1,
                    "%y%m%d" | "yyyymmdd" => 2,
                    "%y%m%d%h" | "yyyymmddhh" => 3,
                    _ => return None,
                };
                Counting::Digits(pairs, calendar)
            }
            _ => return None,
        };
        Some(Self(counting))
    }

    /// The date that `value` stands for, if there is one.
    pub fn date(self, value: f64) -> Option<Date> {
        match self.0 {
            Counting::Seconds(unit, origin) => origin.plus_seconds(unit * value),
            Counting::Months(unit, origin) => origin.plus_months(unit * value),
            Counting::Digits(pairs, calendar) => date_in_digits(value, pairs, calendar),
        }
    }
}

/// The fraction after the digits is a share of the year, month, day or hour that they name.
fn date_in_digits(value: f64, pairs: u32, calendar: Calendar) -> Option<Date> {
    let digits = Some(value).filter(|value| (0.0..1e12).contains(value))? as u64;
    let year = u16::try_from(digits / 100u64.pow(pairs)).ok()?;
    let pair = |place: u32| Some((digits / 100u64.pow(pairs.checked_sub(place)?) % 100) as u8);
    let hour = Some(pair(3).unwrap_or(0)).filter(|hour| *hour <= 24)?;
    let start = Date::new(year.into(), pair(1).unwrap_or(1), pair(2).unwrap_or(1), calendar)?;
    let length = match pairs {
        0 => start.plus_months(12.0)?.seconds_since(start),
        1 => start.plus_months(1.0)?.seconds_since(start),
        2 => DAY,
        _ => 3600,
    };
    start.plus_seconds(3600.0 * f64::from(hour) + value.fract() * length as f64)
}
