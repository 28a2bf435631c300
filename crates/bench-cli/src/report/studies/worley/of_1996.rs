//! Worley (1996): how best to use MPI, and what is given up by using it.

use super::{BEST_PROTOCOL, COLLECTIVES, OWN_ALGORITHMS, is_portable};
use crate::report::names::{FFT, LEGENDRE, PROBLEM, PROCESS_GRID};
use crate::report::studies::{
    Advice, Ask, Question, SENDRECV, SHARED, SHMEM, Study, TWO_SIDED, any, is, seconds,
};
use crate::units::format_seconds;
use crate::workloads::{Pstswm, Workload};

pub const OF_1996: Study = Study {
    name: "worley-1996",
    question: "How should a spectral model communicate on this machine?",
    advice: Some(Advice { workload: Pstswm::NAME, rows: any, usual: SENDRECV }),
    source: "The questions are those of Worley's evaluation of MPI with the shallow-water \
             model PSTSWM (1996). OpenSHMEM and shared memory stand for the paper's native \
             libraries. Each side of a comparison counts with its fastest method.",
    parts: &[
        Question {
            text: "Is MPI_Sendrecv slower than the best two-sided protocol?",
            source: "Figure 3 of the paper.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(SENDRECV, BEST_PROTOCOL),
        },
        Question {
            text: "Is MPI slower than OpenSHMEM?",
            source: "Figure 4 of the paper.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is MPI slower than shared memory?",
            source: "Figure 4 of the paper.",
            workload: Pstswm::NAME,
            rows: is_portable,
            cases: &[PROBLEM, PROCESS_GRID, FFT, LEGENDRE],
            ask: Ask::Slower(TWO_SIDED, SHARED),
        },
        Question {
            text: "Are MPI's collectives slower than algorithms made of messages?",
            source: "Figure 5 of the paper.",
            workload: Pstswm::NAME,
            rows: |row| !is(row, FFT, &["dfft"]) && !is(row, LEGENDRE, &["ringpipe"]),
            cases: &[PROBLEM, PROCESS_GRID],
            ask: Ask::Slower(COLLECTIVES, OWN_ALGORITHMS),
        },
        Question {
            text: "How long does the fastest step take?",
            source: "Figure 1 of the paper.",
            workload: Pstswm::NAME,
            rows: any,
            cases: &[PROBLEM],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How much of that step is communication?",
            source: "Figure 2 of the paper.",
            workload: Pstswm::NAME,
            rows: any,
            cases: &[PROBLEM],
            ask: Ask::Communication,
        },
    ],
};
