//! The questions of a study, answered in words from its results.
//!
//! A preset names its study with the key `study`. Each question picks its rows by their settings,
//! so an edited copy of the preset is answered too, as far as it has the rows.

mod acceptance;
mod answer;
mod putman;
mod worley;

use super::Source;
use super::html::{escape, gallery};
use crate::report::names::TRANSPORT;
use crate::results::Record;
use crate::units::percent;

/// Every study.
const ALL: &[&Study] = &[
    &acceptance::STUDY,
    &worley::OF_1996,
    &worley::OF_1998,
    &worley::OF_2000,
    &worley::OF_2005,
    &putman::STUDY,
];

pub struct Study {
    name: &'static str,
    /// The heading of the page.
    question: &'static str,
    /// Where the questions come from.
    source: &'static str,
    parts: &'static [Question],
}

/// One of a study's tables or figures.
struct Question {
    text: &'static str,
    /// The table or figure that it redoes.
    source: &'static str,
    workload: &'static str,
    /// The rows that it is about.
    rows: fn(&Record) -> bool,
    /// The settings that tell one case from another. Over all others, the fastest row counts.
    cases: &'static [&'static str],
    ask: Ask,
}

enum Ask {
    /// Is the first side slower than the second? The question is put so that this means "yes".
    Slower(Side, Side),
    /// The same, but of the first side the slowest row counts.
    Slowest(Side, Side),
    /// How large is this figure?
    Figure(fn(&Record) -> Option<f64>, fn(f64) -> String),
}

/// A name for some rows, and the test that picks them.
type Side = (&'static str, fn(&Record) -> bool);

/// Whether the value of a setting starts with one of `starts`.
fn is(row: &Record, setting: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| row.show(setting).starts_with(start))
}

fn any(_: &Record) -> bool {
    true
}

fn seconds(row: &Record) -> Option<f64> {
    Some(row.time()?.median)
}

const SENDRECV: Side = ("MPI_Sendrecv", |row| is(row, TRANSPORT, &["p2p:sendrecv"]));
const TWO_SIDED: Side =
    ("the best two-sided MPI", |row| is(row, TRANSPORT, &["p2p:", "persistent"]));
const ONE_SIDED: Side = ("the best one-sided MPI", |row| is(row, TRANSPORT, &["rma:"]));
const SHMEM: Side = ("SHMEM", |row| is(row, TRANSPORT, &["shmem:"]));
const SHARED: Side = ("shared memory", |row| is(row, TRANSPORT, &["shared"]));

/// The study that the first of these files to name one belongs to.
pub(super) fn of(sources: &[Source]) -> Option<&'static Study> {
    let named =
        |name: &String| ALL.iter().copied().find(|study| study.name.eq_ignore_ascii_case(name));
    sources.iter().find_map(|source| source.file.study.as_ref().and_then(named))
}

impl Study {
    pub(super) fn heading(&self) -> &'static str {
        self.question
    }

    /// The answers in words, and the tables that they rest on.
    pub(super) fn answers(&self, sources: &[Source]) -> (Vec<String>, String) {
        let (mut sentences, mut tables) = (Vec::new(), Vec::new());
        for question in self.parts {
            let (text, table) = question.answer(sources);
            sentences.push(format!("<b>{}</b> {text}", escape(question.text)));
            tables.extend(table);
        }
        let heading = format!(
            "<h2>The figures behind the answers</h2>\n<p class=dim>{}</p>\n",
            escape(self.source)
        );
        (sentences, heading + &gallery(&tables, usize::MAX, ""))
    }
}
