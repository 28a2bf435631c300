//! From typed text to the values of a setting.

use commlayer::{Options, Overlap, TransportKind};
use serde_json::Value;

use super::config::{number, plain};
use super::spelling::{normalise, unknown};
use super::{Kind, Setting};
use crate::units;

type Parsed<T> = Result<T, String>;

impl Setting {
    /// Cuts a comma-separated list into its entries.
    pub(super) fn entries<'a>(&self, text: &'a str) -> Parsed<Vec<&'a str>> {
        if !self.sweeps() {
            return Ok(vec![text]);
        }
        let entries: Vec<&str> = text.split_terminator(',').map(str::trim).collect();
        let thousands = |entry: &&str| {
            entry.starts_with('0') && entry.bytes().take_while(u8::is_ascii_digit).count() > 1
        };
        if entries.iter().skip(1).any(thousands) {
            return Err(format!(
                "a comma in `{text}` starts another value; write numbers as 1000.5"
            ));
        }
        Ok(entries)
    }

    /// The values that one entry stands for: one, or those of a range, a family or `all`.
    pub fn values(&self, entry: &str) -> Parsed<Vec<Value>> {
        if entry.trim().is_empty() {
            return Err("the value is empty".into());
        }
        let name = normalise(entry);
        if name == "all" && !self.choices.is_empty() {
            return Ok(self.choices.iter().map(|choice| choice.as_str().into()).collect());
        }
        let one = match &self.kind {
            Kind::Count => return self.doubling(entry, units::parse_count),
            Kind::Bytes => return self.doubling(entry, units::parse_bytes),
            Kind::Transport => return self.transports(entry, &name),
            Kind::Number => number(self.bounded(units::parse_number(entry)?, entry)?),
            Kind::Duration => {
                units::spell_duration(self.bounded(units::parse_duration(entry)?, entry)?).into()
            }
            Kind::Choice => {
                let found = self.choices.iter().find(|choice| normalise(choice) == name);
                found.ok_or_else(|| self.unknown_choice(entry, &[]))?.as_str().into()
            }
            Kind::Parsed { parse, .. } => {
                parse(entry).or_else(|cause| parse(&name).map_err(|_| cause))?.into()
            }
            Kind::Text | Kind::Input | Kind::Output => entry.into(),
        };
        Ok(vec![one])
    }

    /// A value as the table and the report show it.
    pub fn show(&self, value: &Value) -> String {
        match (&self.kind, value.as_u64(), value.as_f64()) {
            (Kind::Bytes, Some(bytes), _) => units::spell_bytes(bytes),
            (Kind::Number, _, Some(number)) if plain(value).len() > 8 => {
                units::format_number(number)
            }
            _ => plain(value),
        }
    }

    fn bounded(&self, value: f64, entry: &str) -> Parsed<f64> {
        if self.positive && value <= 0.0 {
            Err(format!("`{entry}` is too small; it must be above 0"))
        } else if value < self.least {
            Err(format!("`{entry}` is too small; the least is {}", self.least))
        } else if value > self.most {
            Err(format!("`{entry}` is too large; the most is {}", self.most))
        } else {
            Ok(value)
        }
    }

    /// `8..64` is 8, 16, 32 and 64. A range from 0 goes on with 1.
    fn doubling(&self, entry: &str, parse: fn(&str) -> Parsed<u64>) -> Parsed<Vec<Value>> {
        let (first, last) = entry.split_once("..").unwrap_or((entry, entry));
        let end = |text: &str| self.bounded(parse(text)? as f64, text).map(|value| value as u64);
        let (first, last) = (end(first)?, end(last)?);
        if first > last {
            return Err(format!("the range `{entry}` is empty; put the smaller end first"));
        }
        let doubled = std::iter::successors(Some(first), |&value| Some((2 * value).max(1)));
        Ok(doubled.take_while(|&value| value <= last).map(Value::from).collect())
    }

    fn transports(&self, entry: &str, name: &str) -> Parsed<Vec<Value>> {
        let family = format!("{}:", name.trim_end_matches(":*").trim_end_matches(":all"));
        let names = TransportKind::KNOWN.iter().map(TransportKind::to_string);
        let members: Vec<Value> =
            names.filter(|name| name.starts_with(&family)).map(Value::from).collect();
        if !members.is_empty() {
            return Ok(members);
        }
        // Worley's 2.x and 3.x also set `overlap`, so they last until an experiment is resolved.
        if Options::from_worley(name).is_some_and(|options| options.overlap == Overlap::Compute) {
            return Ok(vec![name.into()]);
        }
        match name.parse::<TransportKind>() {
            Ok(kind) => Ok(vec![kind.to_string().into()]),
            Err(_) => Err(self.unknown_choice(entry, &["p2p", "rma", "shmem"])),
        }
    }

    fn unknown_choice(&self, entry: &str, more: &[&str]) -> String {
        let mut known: Vec<&str> = self.choices.iter().map(String::as_str).collect();
        known.extend(more);
        known.push("all");
        unknown("value", entry, &known)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ranges_double() {
        let bytes = Setting::bytes("bytes", "");
        assert_eq!(json!(bytes.values("256..1KB").unwrap()), json!([256, 512, 1024]));
        assert_eq!(json!(bytes.values("0..5").unwrap()), json!([0, 1, 2, 4]));
        assert!(bytes.values("16..8").is_err());
        assert!(bytes.entries("1,024").is_err());
        assert!(Setting::count("steps", "").values("0").is_err());
    }

    #[test]
    fn transports_have_families_numbers_and_suggestions() {
        let transport = Setting::transport("transport", "");
        assert_eq!(transport.values("P2P").unwrap().len(), 14);
        assert_eq!(transport.values("rma").unwrap().len(), 4);
        assert_eq!(transport.values("p2p:0.6").unwrap(), ["p2p:sendrecv"]);
        assert_eq!(transport.values("p2p:Isend_Irecv").unwrap(), ["p2p:isend-irecv"]);
        assert!(transport.values("fence").unwrap_err().contains("did you mean `rma:fence`"));
        assert!(transport.values("carrier-pigeon").unwrap_err().contains("choose from"));
    }
}
