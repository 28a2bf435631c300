//! Sizes, durations and numbers, as people type and read them.

/// The longest duration, a thousand years, in seconds.
const LONGEST: f64 = 365_000.0 * 86_400.0;
/// The largest size: whole numbers up to here are exact in `f64` and in JSON.
const LARGEST: u64 = 1 << 50;

const BYTE_UNITS: [(&str, u64); 5] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];

/// Reads a finite number. Takes `1_000` and Fortran's `1d5`.
pub fn parse_number(text: &str) -> Result<f64, String> {
    let plain = text.trim().replace('_', "").replace(['d', 'D'], "e").replace('\u{2212}', "-");
    match plain.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(format!("`{text}` is not a number")),
    }
}

/// Reads a whole number that is not negative.
pub fn parse_count(text: &str) -> Result<u64, String> {
    whole(parse_number(text)?, text)
}

fn whole(number: f64, text: &str) -> Result<u64, String> {
    if number < 0.0 {
        Err(format!("`{text}` is negative"))
    } else if number.fract() != 0.0 {
        Err(format!("`{text}` is not a whole number"))
    } else if number > LARGEST as f64 {
        Err(format!("`{text}` is too large"))
    } else {
        Ok(number as u64)
    }
}

/// Splits `8 KiB` into the number and the unit, in lower case.
fn split_unit(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let digits = text.trim_end_matches(char::is_alphabetic);
    Some((parse_number(digits).ok()?, text[digits.len()..].to_lowercase()))
}

/// Reads `8`, `8KiB` or `2 MB`. As in the papers, `KB` is 1024 bytes.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let refusal = || format!("`{text}` is not a size; write it as 8, 8KiB or 2MiB");
    let (number, unit) = split_unit(text).ok_or_else(refusal)?;
    let shift = match unit.as_str() {
        "" | "b" | "byte" | "bytes" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return Err(refusal()),
    };
    whole(number * (1u64 << shift) as f64, text)
}

/// Reads `20us`, `50ms`, `30s`, `10min`, `6h` or `1d`, and gives seconds.
pub fn parse_duration(text: &str) -> Result<f64, String> {
    let refusal =
        || format!("`{text}` is not a duration; write it as 20us, 50ms, 30s, 10min, 6h or 1d");
    let (number, unit) = split_unit(text).ok_or_else(refusal)?;
    let seconds = match unit.as_str() {
        "" if number == 0.0 => 0.0,
        "ns" => number / 1e9,
        "us" | "\u{b5}s" | "\u{3bc}s" => number / 1e6,
        "ms" => number / 1e3,
        "s" | "sec" | "secs" | "second" | "seconds" => number,
        "min" | "mins" | "minute" | "minutes" => number * 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => number * 3600.0,
        "d" | "day" | "days" => number * 86_400.0,
        _ => return Err(refusal()),
    };
    if seconds < 0.0 {
        Err(format!("`{text}` is negative"))
    } else if seconds > LONGEST {
        Err(format!("`{text}` is longer than 1000 years"))
    } else {
        Ok(seconds)
    }
}

/// The spelling of a duration in a config: one for each value, and read back exactly.
pub fn spell_duration(seconds: f64) -> String {
    let units =
        [("d", 86_400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6)];
    units
        .iter()
        .filter(|(_, length)| seconds >= *length)
        .map(|(unit, length)| format!("{}{unit}", (seconds / length).round()))
        .find(|text| parse_duration(text) == Ok(seconds))
        .unwrap_or_else(|| format!("{}s", seconds.abs()))
}

/// The exact spelling of a size, in the largest unit that divides it.
pub fn spell_bytes(bytes: u64) -> String {
    let fitting = BYTE_UNITS.iter().find(|(_, size)| bytes >= *size && bytes.is_multiple_of(*size));
    let (unit, size) = fitting.unwrap_or(&("B", 1));
    format!("{}{unit}", bytes / size)
}

/// A size to three digits: `1.50 GiB`.
pub fn format_bytes(bytes: u64) -> String {
    match BYTE_UNITS[..4].iter().find(|(_, size)| bytes >= *size) {
        Some((unit, size)) => format!("{} {unit}", three_digits(bytes as f64 / *size as f64)),
        None => format!("{bytes} B"),
    }
}

/// A time to three digits: `12.3 us`.
pub fn format_seconds(seconds: f64) -> String {
    let units = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)];
    let fitting = units.iter().find(|(_, length)| seconds >= 0.9995 * length);
    let (unit, length) = fitting.unwrap_or(&("ns", 1e-9));
    format!("{} {unit}", three_digits(seconds / length))
}

/// A rate to three digits, in powers of ten as OSU and IMB give it: `4.20 GB/s`.
pub fn format_rate(bytes_per_second: f64) -> String {
    let units = [("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3)];
    let fitting = units.iter().find(|(_, size)| bytes_per_second >= 0.9995 * size);
    let (unit, size) = fitting.unwrap_or(&("B/s", 1.0));
    format!("{} {unit}", three_digits(bytes_per_second / size))
}

/// Any number to at least three digits, with an exponent when it is very large or small.
pub fn format_number(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < 1e6 {
        format!("{number}")
    } else if (0.1..1e6).contains(&number.abs()) {
        three_digits(number)
    } else {
        format!("{number:.2e}")
    }
}

fn three_digits(number: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995].iter().take_while(|&&limit| number.abs() < limit).count();
    format!("{number:.decimals$}")
}

/// `1 rank`, `2 ranks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share from 0 to 1, as `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, typed_text};

    #[test]
    fn sizes_are_powers_of_1024() {
        for text in ["8192", "8KiB", "8KB", "8 KiB", " 8k ", "8\u{a0}kb", "8_192 bytes", "8.192e3"]
        {
            assert_eq!(parse_bytes(text), Ok(8192), "{text}");
        }
        assert_eq!(parse_bytes("1.5MB"), Ok(1_572_864));
        for text in ["", "KiB", "-8", "0.3KiB", "8 apples", "1e30", "nan", "infKiB"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        let cases =
            [("20us", 2e-5), ("50 MS", 0.05), ("10min", 600.0), ("1d", 86_400.0), ("0", 0.0)];
        for (text, seconds) in cases {
            assert_eq!(parse_duration(text), Ok(seconds));
        }
        for text in ["6", "5m", "-1s", "1e99d", "h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert_eq!(spell_duration(5400.0), "90min");
        assert_eq!(spell_duration(0.05), "50ms");
    }

    #[test]
    fn figures_have_three_digits() {
        assert_eq!(format_seconds(0.000_999_9), "1.00 ms");
        assert_eq!(format_seconds(1.234e-5), "12.3 us");
        assert_eq!(format_bytes(3 << 29), "1.50 GiB");
        assert_eq!(format_number(1.234e-13), "1.23e-13");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn spellings_read_back_exactly(
            bytes in 0..1u64 << 30,
            shift in 0..20u32,
            seconds in 0.0..1e7f64,
            micro in 0..1u64 << 32,
        ) {
            prop_assert_eq!(parse_bytes(&spell_bytes(bytes << shift)), Ok(bytes << shift));
            for seconds in [seconds, micro as f64 / 1e6] {
                prop_assert_eq!(parse_duration(&spell_duration(seconds)), Ok(seconds));
            }
        }

        #[test]
        fn any_text_is_refused_or_within_the_limits(text in typed_text()) {
            prop_assert!(parse_bytes(&text).unwrap_or(0) <= LARGEST);
            prop_assert!((0.0..=LONGEST).contains(&parse_duration(&text).unwrap_or(0.0)));
        }
    }
}
