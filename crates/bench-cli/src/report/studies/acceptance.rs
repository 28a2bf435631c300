//! The figures with which a new cluster is signed off.

use super::{Ask, Question, Study, is, seconds};
use crate::report::names::{BYTES, PAIRS};
use crate::results::Record;
use crate::settings::key;
use crate::units::{format_number, format_rate, format_seconds};
use crate::workloads::{Collective, Swap, Workload};

/// Whether it is a swap between ranks 0 and 1, with this direction and window.
fn is_single(row: &Record, direction: &str, window: &str) -> bool {
    let shown =
        [PAIRS, key!(Swap.direction).name, key!(Swap.window).name].map(|name| row.show(name));
    shown == ["single", direction, window]
}

/// The sizes that the first screen quotes. The charts have all.
fn is_quoted(row: &Record) -> bool {
    ["8B", "8KiB", "1MiB", ""].contains(&&*row.show(BYTES))
}

fn millions(count: f64) -> String {
    format!("{} million", format_number(count / 1e6))
}

pub const STUDY: Study = Study {
    name: "acceptance",
    question: "Is this machine sound, and how fast is its MPI?",
    source: "Each is measured as the OSU micro-benchmark beside it measures it.",
    parts: &[
        Question {
            text: "Latency:",
            source: "osu_latency.",
            workload: Swap::NAME,
            rows: |row| is_quoted(row) && is_single(row, "one-way", "1"),
            cases: &[BYTES],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "Bandwidth:",
            source: "osu_bw.",
            workload: Swap::NAME,
            rows: |row| is_quoted(row) && is_single(row, "one-way", "64"),
            cases: &[BYTES],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "Two-way bandwidth:",
            source: "osu_bibw.",
            workload: Swap::NAME,
            rows: |row| is_quoted(row) && is_single(row, "both", "64"),
            cases: &[BYTES],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "Messages a second, of all pairs:",
            source: "osu_mbw_mr.",
            workload: Swap::NAME,
            rows: |row| is_quoted(row) && is(row, PAIRS, &["contention"]),
            cases: &[BYTES],
            ask: Ask::Figure(|row| row.metric("messages_per_second"), millions),
        },
        Question {
            text: "Collectives:",
            source: "osu_barrier, osu_bcast and their like.",
            workload: Collective::NAME,
            rows: is_quoted,
            cases: &[key!(Collective.op).name, BYTES],
            ask: Ask::Figure(seconds, format_seconds),
        },
    ],
};
