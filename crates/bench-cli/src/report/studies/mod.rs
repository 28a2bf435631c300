//! The questions of a study, answered in words from its results.
//!
//! A preset names its study with the key `study`. Each question picks its rows by their settings,
//! so an edited copy of the preset is answered too, as far as it has the rows.

mod acceptance;
mod answer;
mod putman;
mod worley;

use super::html::{self, details, escape, list};
use super::names::TRANSPORT;
use super::source::Source;
use crate::results::Record;
use crate::units::counted;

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
    pub name: &'static str,
    /// The heading of the page.
    pub question: &'static str,
    /// The recommendation that answers it. Without one, the page opens like any other.
    pub advice: Option<Advice>,
    /// Where the questions come from.
    source: &'static str,
    parts: &'static [Question],
}

/// Which rows a study chooses its recommendation from.
pub struct Advice {
    pub workload: &'static str,
    pub rows: fn(&Record) -> bool,
    /// What a program does if nobody tunes it.
    pub usual: Side,
}

/// One of a study's tables or figures.
struct Question {
    text: &'static str,
    /// The table, figure or benchmark that it repeats.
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
    /// What share of the time is communication?
    Communication,
}

/// A name for some rows, and the test that picks them.
pub type Side = (&'static str, fn(&Record) -> bool);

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

pub const SENDRECV: Side = ("MPI_Sendrecv", |row| is(row, TRANSPORT, &["p2p:sendrecv"]));
pub const TWO_SIDED: Side = ("two-sided MPI", |row| is(row, TRANSPORT, &["p2p:", "persistent"]));
const ONE_SIDED: Side = ("one-sided MPI", |row| is(row, TRANSPORT, &["rma:"]));
const SHMEM: Side = ("OpenSHMEM", |row| is(row, TRANSPORT, &["shmem:"]));
const SHARED: Side = ("shared memory", |row| is(row, TRANSPORT, &["shared"]));

/// The study that the first of these files to name one belongs to.
pub(super) fn of(sources: &[Source]) -> Option<&'static Study> {
    let named =
        |name: &String| ALL.iter().copied().find(|study| study.name.eq_ignore_ascii_case(name));
    sources.iter().find_map(|source| source.file.study.as_ref().and_then(named))
}

impl Study {
    /// The section of the page with the answers. Each has its table folded beneath it.
    pub fn answers(&self, sources: &[Source]) -> String {
        let (mut answers, mut missing) = (Vec::new(), Vec::new());
        for question in self.parts {
            let asked = format!("<b>{}</b>", escape(question.text));
            match question.answer(sources) {
                Ok(answer) => {
                    let origin =
                        format!("<p class=dim>Compare with {}</p>\n", escape(question.source));
                    let table = details("Table", &(html::table(&answer.table) + &origin), false);
                    answers.push(format!("{asked} {}\n{table}", answer.text));
                }
                Err(why) => missing.push(format!("{asked} Not measured: {}.", escape(&why))),
            }
        }
        let summary = format!("{} could not be answered here", counted(missing.len(), "question"));
        format!(
            "<h2>Questions and answers</h2>\n<p class=dim>{}</p>\n<div \
             class=answers>\n{}</div>\n{}",
            escape(self.source),
            list(&answers),
            if missing.is_empty() {
                String::new()
            } else {
                details(&summary, &list(&missing), false)
            }
        )
    }
}
