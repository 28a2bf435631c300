//! Records as one flat table, for spreadsheets.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Record, ResultFile};
use crate::error::{Error, Result};

pub fn render(file: &ResultFile) -> Result<String> {
    let rows: Vec<_> = file.results.iter().map(|record| cells(file, record)).collect();
    let (mut headings, mut seen) = (Vec::new(), HashSet::new());
    for part in 0..3 {
        let names = rows.iter().flat_map(|row| &row[part]).map(|(name, _)| name);
        headings.extend(names.filter(|name| seen.insert(*name)));
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    if !rows.is_empty() {
        writer.write_record(headings.iter().map(|name| inert(name))).map_err(Error::failed)?;
    }
    for row in &rows {
        let row: HashMap<_, _> = row.iter().flatten().map(|(name, value)| (name, value)).collect();
        let cell = |name| match row.get(name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => inert(text),
            Some(other) => other.to_string(),
        };
        writer.write_record(headings.iter().map(cell)).map_err(Error::failed)?;
    }
    String::from_utf8(writer.into_inner().map_err(Error::failed)?).map_err(Error::failed)
}

/// What was asked, what came of it, and the metrics.
fn cells(file: &ResultFile, record: &Record) -> [Vec<(String, Value)>; 3] {
    let mut asked = vec![
        ("workload".into(), json!(record.workload)),
        ("ranks".into(), json!(file.machine.ranks)),
    ];
    asked.extend(file.label.iter().map(|label| ("launch".into(), json!(label))));
    asked.extend(record.label.iter().map(|label| ("label".into(), json!(label))));
    asked.extend(record.config.iter().map(|(name, value)| (name.into(), value.clone())));
    let (time, ranking) = (record.time(), record.ranking);
    let found = [
        ("status", json!(record.status)),
        ("reason", json!(record.reason)),
        ("median", json!(time.map(|time| time.median))),
        ("low", json!(time.map(|time| time.low))),
        ("high", json!(time.map(|time| time.high))),
        ("samples", json!(time.map(|time| time.samples.len()))),
        ("rank", json!(ranking.map(|ranking| ranking.rank))),
        ("loss", json!(ranking.map(|ranking| ranking.loss))),
        ("verdict", json!(ranking.map(|ranking| ranking.verdict))),
        ("limit", json!(record.limit)),
        ("notes", json!(record.notes.join("; "))),
    ];
    let mut metrics = Vec::new();
    for (name, value) in record.metrics.iter() {
        // `iterations` is a setting of one workload and a metric of another.
        let is_setting =
            crate::workloads::ALL.iter().any(|w| crate::workloads::setting(w.name, name).is_some());
        match value.as_object() {
            Some(parts) => {
                let parts = parts.iter().filter(|(_, value)| !value.is_array());
                metrics
                    .extend(parts.map(|(part, value)| (format!("{name}.{part}"), value.clone())));
            }
            None if is_setting => metrics.push((format!("metrics.{name}"), value.clone())),
            // A spectrum or a matrix has no place in one cell.
            None if value.is_array() => {}
            None => metrics.push((name.clone(), value.clone())),
        }
    }
    [asked, found.map(|(name, value)| (name.to_string(), value)).into(), metrics]
}

/// Keeps a spreadsheet from taking text for a formula.
fn inert(text: &str) -> String {
    let formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if formula { format!("'{text}") } else { text.to_string() }
}
