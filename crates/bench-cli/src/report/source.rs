//! The result files of a page, and the names by which the page tells them apart.

use super::names::{OVERLAP, PUT_THREADS, TRANSPORT, joined};
use crate::results::{Record, ResultFile, Section, Status, rank, sections};
use crate::settings::key;
use crate::units::counted;
use crate::workloads::Common;

/// A result file with its path.
pub type NamedFile = (String, ResultFile);

/// The results of one launch.
pub struct Source {
    path: String,
    /// What sets the launch apart from the others, such as `4 ranks`. Empty if there are no others.
    pub title: String,
    pub file: ResultFile,
}

impl Source {
    /// Ranks the rows of each file, and orders the files by their numbers of ranks.
    pub fn all(mut files: Vec<NamedFile>) -> Vec<Self> {
        files.iter_mut().for_each(|(_, file)| rank(&mut file.results));
        files.sort_by_key(|(_, file)| file.machine.ranks);
        let mut titles = vec![String::new(); files.len()];
        // Each fact is added to the titles of those launches that it helps to tell apart. A file's
        // name says least about a launch, so it comes last.
        let facts: [fn(&NamedFile) -> String; 6] = [
            |(_, file)| file.label.clone().unwrap_or_default(),
            |(_, file)| counted(file.machine.ranks, "rank"),
            |(_, file)| counted(file.machine.nodes, "node"),
            |(_, file)| file.machine.library(),
            |(_, file)| file.machine.cpu.clone(),
            |(path, _)| path.clone(),
        ];
        for (index, fact) in facts.into_iter().enumerate() {
            let (values, before) = (Vec::from_iter(files.iter().map(fact)), titles.clone());
            for (own, title) in titles.iter_mut().enumerate() {
                // A label and the ranks are always given if they differ at all.
                let is_rival = |other: &usize| index < 2 || before[*other] == before[own];
                if (0..files.len()).filter(is_rival).any(|other| values[other] != values[own]) {
                    *title = joined([title.clone(), values[own].clone()]);
                }
            }
        }
        let source = |((path, file), title)| Self { path, title, file };
        files.into_iter().zip(titles).map(source).collect()
    }

    /// The machine, the date and the file.
    pub fn provenance(&self) -> String {
        let Self { path, file, .. } = self;
        let job = file.job.as_ref().map(|job| format!("job {job}")).unwrap_or_default();
        let origin =
            joined([file.label.clone().unwrap_or_default(), file.date.clone(), job, path.clone()]);
        format!("{} ({origin})", file.machine.summary())
    }

    /// The rows that ran well, by workload.
    pub fn sections(&self) -> Vec<Section<'_>> {
        sections(self.file.results.iter().filter(|record| record.status == Status::Ok))
    }

    /// The ranks that shared the work of a row.
    pub fn ranks(&self, row: &Record) -> usize {
        let replicas = row.config.get(key!(Common.replicas)).unwrap_or(1);
        (self.file.machine.ranks / replicas.max(1)).max(1)
    }

    /// Whether a row had other ranks to send messages to.
    pub fn communicates(&self, row: &Record) -> bool {
        self.ranks(row) > 1
    }

    /// Whether rows of one problem differ in something that had an effect. On one rank, the ways to
    /// communicate all do the same.
    pub fn are_rivals(&self, rows: &[&Record]) -> bool {
        let has_effect = |name: &&str| {
            self.communicates(rows[0]) || ![TRANSPORT, OVERLAP, PUT_THREADS].contains(name)
        };
        rows.len() > 1 && Section::new(rows.to_vec()).method.iter().any(has_effect)
    }
}
