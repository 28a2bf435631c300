//! Worley (1998): the impact of the communication protocol on performance.

use super::{COLLECTIVES, is_latency, is_portable, is_serial};
use crate::report::names::{BYTES, DIRECTION, FFT, LEGENDRE, PROBLEM, PROCESS_GRID};
use crate::report::studies::{Ask, Question, SENDRECV, SHMEM, Study, TWO_SIDED, any, is, seconds};
use crate::results::Record;
use crate::units::{format_number, format_rate, format_seconds};
use crate::workloads::{Pstswm, Swap, Workload};

/// Whether it is DTH, DR or their form with collectives, which the full simulations use.
fn is_full(row: &Record) -> bool {
    is(row, FFT, &["double-", "dfft"]) || is(row, LEGENDRE, &["halfsum", "ringpipe", "allreduce"])
}

pub const OF_1998: Study = Study {
    name: "worley-1998",
    question: "Does the communication protocol still matter here?",
    source: "After Worley, Impact of Communication Protocol on Performance (1998). Times are of a step or an exchange.",
    parts: &[
        Question {
            text: "Do the parallel algorithms lose by using MPI_Sendrecv?",
            source: "Table 4.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(SENDRECV, TWO_SIDED),
        },
        Question {
            text: "Do they lose by using MPI instead of SHMEM?",
            source: "Table 4.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Does the whole model lose by the generic protocol?",
            source: "Table 5, gen.",
            workload: Pstswm::NAME,
            rows: |row| is_full(row) && is_portable(row),
            cases: &[PROBLEM],
            ask: Ask::Slower(SENDRECV, TWO_SIDED),
        },
        Question {
            text: "Does it lose by MPI's collectives?",
            source: "Table 5, coll.",
            workload: Pstswm::NAME,
            rows: is_full,
            cases: &[PROBLEM],
            ask: Ask::Slower(COLLECTIVES, TWO_SIDED),
        },
        Question {
            text: "Is a bare swap slower with MPI than with SHMEM?",
            source: "Table 3.",
            workload: Swap::NAME,
            rows: any,
            cases: &[BYTES, DIRECTION],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "What is MPI's best bandwidth?",
            source: "Table 3.",
            workload: Swap::NAME,
            rows: |row| TWO_SIDED.1(row) && row.show(BYTES) != "8B",
            cases: &[BYTES, DIRECTION],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "And its latency?",
            source: "Table 3.",
            workload: Swap::NAME,
            rows: |row| TWO_SIDED.1(row) && is_latency(row),
            cases: &[],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How many MFlop/s does one core reach?",
            source: "Table 1.",
            workload: Pstswm::NAME,
            rows: is_serial,
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metric("mflops"), format_number),
        },
    ],
};
