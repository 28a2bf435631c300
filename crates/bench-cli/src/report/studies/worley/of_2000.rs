//! Worley (2000): what a cluster of shared-memory nodes does for a spectral climate model.

use super::{COLLECTIVES, is_both_ways, is_latency, is_portable, is_serial};
use crate::report::names::{BYTES, FFT, LEGENDRE, PAIRS, PROBLEM, PROCESS_GRID};
use crate::report::studies::{Ask, Question, Side, Study, TWO_SIDED, is, percent, seconds};
use crate::results::Record;
use crate::units::{format_number, format_rate, format_seconds};
use crate::workloads::{Ccm, Pstswm, Swap, Workload};

const DISTRIBUTED: Side = ("DR", |row| is(row, FFT, &["dfft"]) || is(row, LEGENDRE, &["ringpipe"]));
const TRANSPOSING: Side = ("DTH", |row| is_portable(row) && !DISTRIBUTED.1(row));

fn radiation(row: &Record) -> Option<f64> {
    row.metrics.get("phase_seconds")?.get("radiation")?.as_f64()
}

pub const OF_2000: Study = Study {
    name: "worley-2000",
    question: "How well does this machine run a spectral climate model?",
    source: "After Worley, Performance Evaluation of the IBM SP and the Compaq AlphaServer SC (2000). Serial rates are with every rank busy.",
    parts: &[
        Question {
            text: "How many days does CCM/MP-2D simulate in a day?",
            source: "Figure 6.",
            workload: Ccm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metric("days_per_day"), format_number),
        },
        Question {
            text: "How much of its time is communication?",
            source: "Figure 7.",
            workload: Ccm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metric("communication_share"), percent),
        },
        Question {
            text: "Are distributed transforms slower than transposes?",
            source: "Figure 5.",
            workload: Ccm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(DISTRIBUTED, TRANSPOSING),
        },
        Question {
            text: "Are MPI's collectives slower than portable code?",
            source: "Section 4.3.",
            workload: Pstswm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(COLLECTIVES, TWO_SIDED),
        },
        Question {
            text: "How long does a step of PSTSWM take on a line of ranks?",
            source: "Figure 4.",
            workload: Pstswm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "What bandwidth does a rank get?",
            source: "Figure 3.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES, PAIRS],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "What is the latency?",
            source: "Table 2.",
            workload: Swap::NAME,
            rows: is_latency,
            cases: &[PAIRS],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How many MFlop/s does a core reach in the dynamics?",
            source: "Figure 1.",
            workload: Pstswm::NAME,
            rows: is_serial,
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metric("mflops"), format_number),
        },
        Question {
            text: "How long does its radiation take, per step?",
            source: "Figure 2.",
            workload: Ccm::NAME,
            rows: is_serial,
            cases: &[PROBLEM],
            ask: Ask::Figure(radiation, format_seconds),
        },
    ],
};
