//! Pass or fail: whether rows keep their `at-most` and `at-least`.

use serde::{Deserialize, Serialize};

use super::{Record, Status, sections};
use crate::metrics;
use crate::settings::{Rate, key};
use crate::units::{counted, format_seconds, spell_duration};
use crate::workloads::Common;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Met,
    Broken,
}

impl Record {
    fn has_limit(&self) -> bool {
        self.config.has(key!(Common.at_most).name) || self.config.has(key!(Common.at_least).name)
    }

    /// Whether a row that ran has kept its limits, if it has any.
    pub(super) fn judge(&self) -> Option<Limit> {
        self.has_limit().then(|| self.breaches().first().map_or(Limit::Met, |_| Limit::Broken))
    }

    /// Frees a row from its limits.
    pub fn drop_limits(&mut self) {
        self.config.remove(key!(Common.at_most).name);
        self.config.remove(key!(Common.at_least).name);
        self.limit = None;
    }

    /// Says how the median breaks each limit that it does.
    fn breaches(&self) -> Vec<String> {
        let Some(time) = self.time().map(|time| time.median) else {
            return vec!["nothing was timed".into()];
        };
        let mut breaches = Vec::new();
        let at_most = self.config.get(key!(Common.at_most)).flatten();
        if let Some(most) = at_most.filter(|most| time > most.0) {
            let (time, most) = (format_seconds(time), spell_duration(most.0));
            breaches.push(format!("{time} is above at-most {most}"));
        }
        if let Some(least) = self.config.get(key!(Common.at_least)).flatten() {
            let rate = match least {
                Rate::Bytes(_) => self.bandwidth().unwrap_or(0.0),
                Rate::Count(_) => {
                    self.metrics.get(metrics::MESSAGES_PER_SECOND).unwrap_or(1.0 / time)
                }
            };
            if rate < least.per_second() {
                breaches.push(format!("{} is below at-least {least}", least.format(rate)));
            }
        }
        breaches
    }
}

/// A line for each row that broke a limit.
pub fn broken(records: &[Record]) -> Vec<String> {
    let mut lines = Vec::new();
    for section in sections(records) {
        let mut names = section.varying();
        names
            .retain(|name| ![key!(Common.at_most).name, key!(Common.at_least).name].contains(name));
        for row in section.rows().filter(|row| row.limit == Some(Limit::Broken)) {
            let subject = row.subject(names.iter().copied());
            lines.push(format!("{subject}: {}", row.breaches().join(", and ")));
        }
    }
    lines
}

/// How many rows have a limit and were skipped, or have not run yet.
pub fn unchecked(records: &[Record], pending: usize) -> usize {
    let limited = || records.iter().filter(|row| row.has_limit());
    let skipped = limited().filter(|row| row.status == Status::Skipped).count();
    limited().next().map_or(0, |_| pending + skipped)
}

/// The verdict in one sentence, if any row has a limit. `pending` rows have not run yet.
pub fn verdict(records: &[Record], pending: usize) -> Option<String> {
    let count = |test: &dyn Fn(&Record) -> bool| records.iter().filter(|row| test(row)).count();
    let met = count(&|row| row.limit == Some(Limit::Met));
    let broken = count(&|row| row.limit == Some(Limit::Broken));
    let failed = count(&|row| row.status == Status::Failed);
    let unchecked = unchecked(records, pending);
    let word = match (broken + failed, unchecked) {
        (1.., _) => "FAIL",
        (0, 1..) => "INCOMPLETE",
        (0, 0) => "PASS",
    };
    let mut text = format!("{word}: limits were met in {met} of {}", counted(met + broken, "row"));
    for (count, what) in [(failed, "failed"), (unchecked, "did not run")] {
        text.extend((count > 0).then(|| format!(", and {count} more {what}")));
    }
    records.iter().any(Record::has_limit).then_some(text + ".")
}
