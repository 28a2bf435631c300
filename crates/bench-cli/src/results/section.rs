//! The records of one workload, arranged for a table or a report.

use super::{Limit, Record, groups};
use crate::settings::Role;
use crate::units::format_seconds;
use crate::workloads;

pub struct Section<'a> {
    /// Rows that solve the same problem, in the order of their ranks. None is empty.
    pub groups: Vec<Vec<&'a Record>>,
    /// The settings of the problem that differ between rows.
    pub problem: Vec<&'a str>,
    /// The other settings that differ.
    pub method: Vec<&'a str>,
}

/// One section for each workload.
pub fn sections<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Section<'a>> {
    groups(records, |record| record.workload.clone()).into_iter().map(Section::new).collect()
}

impl<'a> Section<'a> {
    /// `records` are of one workload, and at least one.
    pub fn new(records: Vec<&'a Record>) -> Self {
        let first = records[0];
        let mut seen = std::collections::HashSet::new();
        let names = records.iter().flat_map(|record| record.config.iter().map(|(name, _)| name));
        let differs = |name: &&str| {
            records.iter().any(|row| row.config.value(name) != first.config.value(name))
        };
        let (problem, method) = (names.filter(|name| seen.insert(*name)).filter(differs))
            .partition(|name| workloads::role(&first.workload, name) == Role::Problem);
        let mut groups = groups(records, |record| record.key(&[Role::Problem]));
        let place = |record: &Record| {
            record.ranking.map_or((usize::MAX, 0.0), |place| (place.rank, place.loss))
        };
        for group in &mut groups {
            group.sort_by(|a, b| {
                place(a).0.cmp(&place(b).0).then(place(a).1.total_cmp(&place(b).1))
            });
        }
        Self { groups, problem, method }
    }

    pub fn rows(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.groups.iter().flatten().copied()
    }

    pub fn workload(&self) -> &'a str {
        &self.groups[0][0].workload
    }

    pub fn operation(&self) -> &'static str {
        self.groups[0][0].operation()
    }

    /// The settings that differ between rows.
    pub fn varying(&self) -> Vec<&'a str> {
        [&self.problem[..], &self.method].concat()
    }

    /// The settings that all rows share, in one line.
    pub fn constants(&self) -> String {
        let (first, varying) = (self.groups[0][0], self.varying());
        let names = first.config.iter().map(|(name, _)| name);
        first.describe(names.filter(|name| !varying.contains(name) && !first.is_routine(name)))
    }

    /// The heading of each column, and under it a cell for each row. Empty columns are left out.
    pub fn columns(&self) -> Vec<(String, Vec<String>)> {
        let mut columns = Vec::new();
        let mut add = |heading: &str, cell: &dyn Fn(&Record) -> Option<String>| {
            let cells: Vec<String> = self.rows().map(|row| cell(row).unwrap_or_default()).collect();
            if cells.iter().any(|cell| !cell.is_empty()) {
                columns.push((heading.to_string(), cells));
            }
        };
        for name in &self.problem {
            add(name, &|row| Some(row.show(name)));
        }
        add("rank", &|row| Some(row.ranking?.rank.to_string()));
        add("", &|row| row.label.clone());
        for name in &self.method {
            add(name, &|row| Some(row.show(name)));
        }
        add(&format!("per {}", self.operation()), &|row| {
            Some(row.time().map_or(row.status.name().into(), |time| format_seconds(time.median)))
        });
        add("95% interval", &|row| {
            let time = row.time().filter(|time| time.has_interval())?;
            Some(format!("{} - {}", format_seconds(time.low), format_seconds(time.high)))
        });
        add("loss", &|row| Some(row.ranking?.show()));
        for &column in workloads::find(self.workload()).map_or(&[][..], |workload| workload.columns)
        {
            add(column.name, &|row| row.metrics.show(column));
        }
        add("limit", &|row| Some(if row.limit? == Limit::Met { "met" } else { "BROKEN" }.into()));
        columns
    }
}
