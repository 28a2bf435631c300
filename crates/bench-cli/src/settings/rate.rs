//! Rates, as limits give them.

use std::fmt;
use std::str::FromStr;

use crate::units::{format_number, format_rate, parse_number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// Bytes a second.
    Bytes(f64),
    /// Messages or operations a second.
    Count(f64),
}

commlayer::serde_as_text!(Rate);

const PREFIXES: [(&str, f64); 9] = [
    ("Ti", (1u64 << 40) as f64),
    ("T", 1e12),
    ("Gi", (1 << 30) as f64),
    ("G", 1e9),
    ("Mi", (1 << 20) as f64),
    ("M", 1e6),
    ("Ki", 1024.0),
    ("k", 1e3),
    ("", 1.0),
];

impl Rate {
    pub fn per_second(self) -> f64 {
        let (Self::Bytes(rate) | Self::Count(rate)) = self;
        rate
    }

    /// Another rate of the same kind, to three digits.
    pub fn format(self, rate: f64) -> String {
        match self {
            Self::Bytes(_) => format_rate(rate),
            Self::Count(_) => format!("{}/s", format_number(rate)),
        }
    }
}

/// `GB/s` is 10^9 bytes a second, as in the table and in OSU's. `Gb/s` and `Gbit/s` are bits.
/// `gb/s` could be either, and is refused.
impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refusal = || {
            format!(
                "`{text}` is not a rate above 0; write it as 10GiB/s, 12GB/s, 100Gbit/s or 5M/s"
            )
        };
        let joined = text.split_whitespace().collect::<String>().replace("bps", "bit/s");
        let (amount, time) = joined.split_once('/').ok_or_else(refusal)?;
        let digits = amount.trim_end_matches(char::is_alphabetic);
        let unit = &amount[digits.len()..];
        let lower = unit.to_lowercase();
        if unit == lower && unit.ends_with('b') {
            let prefix = unit.trim_end_matches('b').to_uppercase().replace('I', "i");
            return Err(format!(
                "`{text}` could be bits or bytes; write {digits}{prefix}bit/s or {digits}{prefix}B/s"
            ));
        }
        let read = |&(prefix, size): &(&str, f64)| {
            let rate = parse_number(digits).ok()? * size;
            let is_bits = unit.ends_with('b');
            match lower.strip_prefix(&prefix.to_lowercase())? {
                "" => Some(Self::Count(rate)),
                "b" | "byte" | "bytes" if !is_bits => Some(Self::Bytes(rate)),
                "b" | "bit" | "bits" => Some(Self::Bytes(rate / 8.0)),
                _ => None,
            }
        };
        let is_second = ["s", "sec"].contains(&time.to_lowercase().as_str());
        let is_usable = |rate: &Self| is_second && (1e-9..1e18).contains(&rate.per_second());
        PREFIXES.iter().find_map(read).filter(is_usable).ok_or_else(refusal)
    }
}

/// The shortest spelling that reads back exactly.
impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = if matches!(self, Self::Bytes(_)) { "B" } else { "" };
        let spell = |(prefix, size)| format!("{}{prefix}{unit}/s", self.per_second() / size);
        let exact = PREFIXES.map(spell).into_iter().filter(|text| text.parse() == Ok(*self));
        f.write_str(
            &exact.min_by_key(|text| (text.len(), text.starts_with('0'))).unwrap_or_default(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn rates_are_read_as_networks_state_them() {
        let cases = [
            ("10GiB/s", Rate::Bytes(10.0 * (1 << 30) as f64), "10GiB/s"),
            ("12500 MB/S", Rate::Bytes(12.5e9), "12.5GB/s"),
            ("100Gb/s", Rate::Bytes(12.5e9), "12.5GB/s"),
            ("100 Gbps", Rate::Bytes(12.5e9), "12.5GB/s"),
            ("5e6/s", Rate::Count(5e6), "5M/s"),
        ];
        for (typed, rate, spelling) in cases {
            assert_eq!((typed.parse(), rate.to_string()), (Ok(rate), spelling.into()));
        }
        for wrong in [
            "100gb/s", "8kb/s", "10GiB", "10", "0GB/s", "-1GB/s", "GB/s", "5us", "1GB/h",
            "1e999B/s",
        ] {
            assert!(wrong.parse::<Rate>().is_err(), "{wrong}");
        }
    }
}
