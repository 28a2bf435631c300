//! The figures with which a new cluster is signed off.

use super::{Ask, Question, Study, is, seconds};
use crate::metrics;
use crate::report::names::{BYTES, PAIRS};
use crate::results::Record;
use crate::settings::key;
use crate::units::{format_number, format_rate, format_seconds, percent};
use crate::workloads::{Collective, Rma, Swap, Workload};

/// Whether it is a swap between ranks 0 and 1, with this direction and window.
fn is_single(row: &Record, direction: &str, window: &str) -> bool {
    let shown =
        [PAIRS, key!(Swap.direction).name, key!(Swap.window).name].map(|name| row.show(name));
    shown == ["single", direction, window]
}

/// The sizes that the answers quote. The charts have all.
fn is_quoted(row: &Record) -> bool {
    ["8B", "8KiB", "1MiB", ""].contains(&&*row.show(BYTES))
}

fn millions(count: f64) -> String {
    format!("{} million", format_number(count / 1e6))
}

const OP: &str = key!(Collective.op).name;

fn is_op(row: &Record, op: &str) -> bool {
    is_quoted(row) && row.show(OP) == op
}

const fn collective(
    text: &'static str,
    source: &'static str,
    rows: fn(&Record) -> bool,
) -> Question {
    let ask = Ask::Figure(seconds, format_seconds);
    Question { text, source, workload: Collective::NAME, rows, cases: &[BYTES], ask }
}

pub const STUDY: Study = Study {
    name: crate::results::osu::STUDY,
    question: "Is this machine sound, and how fast is its MPI?",
    advice: None,
    source: "Each figure is measured as the OSU micro-benchmarks measure it. Its table names \
             the benchmark.",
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
            text: "Messages per second, summed over all pairs:",
            source: "osu_mbw_mr.",
            workload: Swap::NAME,
            rows: |row| is_quoted(row) && is(row, PAIRS, &["contention"]),
            cases: &[BYTES],
            ask: Ask::Figure(|row| row.metrics.get(metrics::MESSAGES_PER_SECOND), millions),
        },
        collective("Barrier:", "osu_barrier.", |row| is_op(row, "barrier")),
        collective("Broadcast:", "osu_bcast.", |row| is_op(row, "bcast")),
        collective("Reduce:", "osu_reduce -T mpi_float.", |row| is_op(row, "reduce")),
        collective("Allreduce:", "osu_allreduce -T mpi_float.", |row| is_op(row, "allreduce")),
        collective("Allgather:", "osu_allgather.", |row| is_op(row, "allgather")),
        collective("All-to-all:", "osu_alltoall.", |row| is_op(row, "alltoall")),
        collective("Gather:", "osu_gather.", |row| is_op(row, "gather")),
        collective("Scatter:", "osu_scatter.", |row| is_op(row, "scatter")),
        collective("Reduce-scatter:", "osu_reduce_scatter -T mpi_float.", |row| {
            is_op(row, "reduce-scatter")
        }),
        Question {
            text: "Overlap of nonblocking collectives with computing:",
            source: "osu_iallreduce, osu_ialltoall and their like.",
            workload: Collective::NAME,
            rows: |row| is_quoted(row) && is(row, OP, &["i"]),
            cases: &[OP, BYTES],
            ask: Ask::Figure(|row| row.metrics.get(metrics::OVERLAP_SHARE), percent),
        },
        Question {
            text: "One-sided latency:",
            source: "osu_put_latency, osu_get_latency and osu_acc_latency.",
            workload: Rma::NAME,
            rows: |row| is_quoted(row) && row.show(key!(Rma.window).name) == "1",
            cases: &[OP, BYTES],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "One-sided bandwidth:",
            source: "osu_put_bw and osu_get_bw.",
            workload: Rma::NAME,
            rows: |row| is_quoted(row) && row.show(key!(Rma.window).name) == "64",
            cases: &[OP, BYTES],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
    ],
};
