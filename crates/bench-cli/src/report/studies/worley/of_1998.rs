//! Worley (1998): the impact of the communication protocol on performance.

use super::{BEST_PROTOCOL, COLLECTIVES, OWN_ALGORITHMS, is_latency, is_portable, is_serial};
use crate::metrics;
use crate::report::names::{BYTES, DIRECTION, FFT, LEGENDRE, PROBLEM, PROCESS_GRID};
use crate::report::studies::{
    Advice, Ask, Question, SENDRECV, SHMEM, Study, TWO_SIDED, any, is, seconds,
};
use crate::results::Record;
use crate::units::{format_number, format_rate, format_seconds};
use crate::workloads::{Pstswm, Swap, Workload};

/// Whether it is DTH, DR or their form with collectives, which the full simulations use.
fn is_full(row: &Record) -> bool {
    is(row, FFT, &["double-", "dfft"]) || is(row, LEGENDRE, &["halfsum", "ringpipe", "allreduce"])
}

pub const OF_1998: Study = Study {
    name: "worley-1998",
    question: "Which MPI protocol should a spectral model use here?",
    advice: Some(Advice {
        workload: Pstswm::NAME,
        rows: |row| is_portable(row) && TWO_SIDED.1(row),
        usual: SENDRECV,
    }),
    source: "The questions are those of Worley's Impact of Communication Protocol on \
             Performance (1998). A protocol is the sequence of MPI calls that exchanges two \
             messages. Each side of a comparison counts with its fastest method.",
    parts: &[
        Question {
            text: "Are the parallel algorithms slower with MPI_Sendrecv than with the best \
                   protocol?",
            source: "Table 4 of the paper.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(SENDRECV, BEST_PROTOCOL),
        },
        Question {
            text: "Are they slower with MPI than with OpenSHMEM?",
            source: "Table 4 of the paper.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is the whole model slower with MPI_Sendrecv than with the best protocol?",
            source: "the column gen in Table 5 of the paper.",
            workload: Pstswm::NAME,
            rows: |row| is_full(row) && is_portable(row),
            cases: &[PROBLEM],
            ask: Ask::Slower(SENDRECV, BEST_PROTOCOL),
        },
        Question {
            text: "Is the whole model slower with MPI's collectives?",
            source: "the column coll in Table 5 of the paper.",
            workload: Pstswm::NAME,
            rows: is_full,
            cases: &[PROBLEM],
            ask: Ask::Slower(COLLECTIVES, OWN_ALGORITHMS),
        },
        Question {
            text: "Is a bare swap slower with MPI than with OpenSHMEM?",
            source: "Table 3 of the paper.",
            workload: Swap::NAME,
            rows: any,
            cases: &[BYTES, DIRECTION],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "What is MPI's best bandwidth?",
            source: "Table 3 of the paper.",
            workload: Swap::NAME,
            rows: |row| TWO_SIDED.1(row) && row.show(BYTES) != "8B",
            cases: &[BYTES, DIRECTION],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "What is MPI's latency?",
            source: "Table 3 of the paper.",
            workload: Swap::NAME,
            rows: |row| TWO_SIDED.1(row) && is_latency(row),
            cases: &[],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How many MFlop/s does one core reach?",
            source: "Table 1 of the paper.",
            workload: Pstswm::NAME,
            rows: is_serial,
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metrics.get(metrics::MFLOPS), format_number),
        },
    ],
};
