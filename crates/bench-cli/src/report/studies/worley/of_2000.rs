//! Worley (2000): what a cluster of shared-memory nodes does for a spectral climate model.

use super::{COLLECTIVES, OWN_ALGORITHMS, is_both_ways, is_latency, is_portable, is_serial};
use crate::metrics;
use crate::report::names::{
    BYTES, FFT, LEGENDRE, LONGITUDES, MAPPING, PAIRS, PROBLEM, PROCESS_GRID,
};
use crate::report::studies::{Advice, Ask, Question, SENDRECV, Side, Study, any, is, seconds};
use crate::results::Record;
use crate::units::{format_number, format_rate, format_seconds};
use crate::workloads::{Ccm, Pstswm, Radiation, Swap, Workload};

const DISTRIBUTED: Side = ("the distributed transform", |row| {
    is(row, FFT, &["dfft"]) || is(row, LEGENDRE, &["ringpipe"])
});
const TRANSPOSING: Side = ("the transpose", |row| is_portable(row) && !DISTRIBUTED.1(row));

const BY_ROW: Side = ("the row mapping", |row| row.show(MAPPING) == "row");
const BY_COLUMN: Side = ("the column mapping", |row| row.show(MAPPING) == "column");
const GENERIC: Side = ("the generic choice, MPI_Sendrecv on bands of latitude", |row| {
    SENDRECV.1(row) && TRANSPOSING.1(row) && is(row, PROCESS_GRID, &["1x"])
});

pub const OF_2000: Study = Study {
    name: "worley-2000",
    question: "How should a spectral climate model be run on this machine?",
    advice: Some(Advice { workload: Ccm::NAME, rows: |row| !is_serial(row), usual: GENERIC }),
    source: "The questions are those of Worley's Performance Evaluation of the IBM SP and the \
             Compaq AlphaServer SC (2000). The rates of one core are measured while every rank \
             is busy. Each side of a comparison counts with its fastest method.",
    parts: &[
        Question {
            text: "How many days does the climate model simulate in a day?",
            source: "Figure 6 of the paper.",
            workload: Ccm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metrics.get(metrics::DAYS_PER_DAY), format_number),
        },
        Question {
            text: "How much of its time is communication?",
            source: "Figure 7 of the paper.",
            workload: Ccm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM],
            ask: Ask::Communication,
        },
        Question {
            text: "Are distributed transforms slower than transposes?",
            source: "Figure 5 of the paper.",
            workload: Ccm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(DISTRIBUTED, TRANSPOSING),
        },
        Question {
            text: "Is the model slower if consecutive ranks form the columns of the process \
                   grid, instead of its rows?",
            source: "Figure 5 of the paper.",
            workload: Ccm::NAME,
            rows: any,
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(BY_COLUMN, BY_ROW),
        },
        Question {
            text: "Are MPI's collectives slower than algorithms made of messages?",
            source: "Section 4.3 of the paper.",
            workload: Pstswm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(COLLECTIVES, OWN_ALGORITHMS),
        },
        Question {
            text: "How long does a step of the shallow-water model take, with the ranks in one \
                   row or column?",
            source: "Figure 4 of the paper.",
            workload: Pstswm::NAME,
            rows: |row| !is_serial(row),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "What bandwidth does a rank get?",
            source: "Figure 3 of the paper.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES, PAIRS],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "What is the latency?",
            source: "Table 2 of the paper.",
            workload: Swap::NAME,
            rows: is_latency,
            cases: &[PAIRS],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How many MFlop/s does a core reach in the dynamics?",
            source: "Figure 1 of the paper.",
            workload: Pstswm::NAME,
            rows: is_serial,
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metrics.get(metrics::MFLOPS), format_number),
        },
        Question {
            text: "How many columns a second does a core's radiation reach, by the length of \
                   its longitude loop?",
            source: "Figure 2 of the paper.",
            workload: Radiation::NAME,
            rows: any,
            cases: &[LONGITUDES],
            ask: Ask::Figure(|row| row.metrics.get(metrics::COLUMNS_PER_SECOND), format_number),
        },
    ],
};
