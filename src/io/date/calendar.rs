//! The calendars of the CF conventions.

use serde::{Deserialize, Serialize};

/// How days are counted into years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Calendar {
    /// Julian until 4 October 1582, Gregorian from the next day, 15 October.
    #[default]
    #[serde(rename = "standard", alias = "gregorian")]
    Standard,
    /// Gregorian at all times.
    #[serde(rename = "proleptic_gregorian")]
    Gregorian,
    /// Every fourth year is a leap year.
    #[serde(rename = "julian")]
    Julian,
    /// Every year has 365 days.
    #[serde(rename = "noleap", alias = "365_day")]
    NoLeap,
    /// Every year has 366 days.
    #[serde(rename = "all_leap", alias = "366_day")]
    AllLeap,
    /// Every month has 30 days.
    #[serde(rename = "360_day")]
    EqualMonths,
}

impl Calendar {
    /// The calendar that a `calendar` attribute names, in CF's spelling or in a model's own.
    pub fn named(name: &str) -> Option<Self> {
        let mut name = name.to_lowercase();
        name.retain(|letter| letter.is_alphanumeric());
        Some(match name.trim_end_matches("calendar").trim_end_matches('s') {
            "standard" | "gregorian" | "mixed" => Self::Standard,
            "prolepticgregorian" | "proleptic" | "iso8601" => Self::Gregorian,
            "julian" => Self::Julian,
            "noleap" | "365day" | "365d" | "365" | "commonyear" => Self::NoLeap,
            "allleap" | "366day" | "366d" | "366" => Self::AllLeap,
            "360day" | "360d" | "360" | "thirtydaymonth" | "uniform30day" => Self::EqualMonths,
            _ => return None,
        })
    }

    /// The CF name.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// Days since a fixed day. Years are counted from March, which puts the leap day last.
    pub(super) fn day_number(self, year: i64, month: i64, day: i64) -> i64 {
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
