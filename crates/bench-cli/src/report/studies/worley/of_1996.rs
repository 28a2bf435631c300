//! Worley (1996): how best to use MPI, and what is given up by using it.

use super::{COLLECTIVES, is_portable};
use crate::report::names::{FFT, LEGENDRE, PROBLEM, PROCESS_GRID};
use crate::report::studies::{
    Ask, Question, SENDRECV, SHARED, SHMEM, Study, TWO_SIDED, any, is, percent, seconds,
};
use crate::units::format_seconds;
use crate::workloads::{Pstswm, Workload};

pub const OF_1996: Study = Study {
    name: "worley-1996",
    question: "How is MPI best used here, and what is given up by using it?",
    source: "After Worley's evaluation of MPI with PSTSWM (1996). SHMEM and shared memory stand for its native libraries.",
    parts: &[
        Question {
            text: "Does the choice of protocol matter?",
            source: "Figure 3.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(SENDRECV, TWO_SIDED),
        },
        Question {
            text: "Is MPI slower than SHMEM?",
            source: "Figure 4.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is MPI slower than shared memory?",
            source: "Figure 4.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHARED),
        },
        Question {
            text: "Are MPI's collectives slower than portable code?",
            source: "Figure 5.",
            workload: Pstswm::NAME,
            rows: |row| !is(row, FFT, &["dfft"]) && !is(row, LEGENDRE, &["ringpipe"]),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(COLLECTIVES, ("the best portable code", is_portable)),
        },
        Question {
            text: "How long does the fastest step take?",
            source: "Figure 1.",
            workload: Pstswm::NAME,
            rows: any,
            cases: &[PROBLEM],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How much of it is communication?",
            source: "Figure 2.",
            workload: Pstswm::NAME,
            rows: any,
            cases: &[PROBLEM],
            ask: Ask::Figure(|row| row.metric("communication_share"), percent),
        },
    ],
};
