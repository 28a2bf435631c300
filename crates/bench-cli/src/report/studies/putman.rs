//! Putman, Lin and Shen: the best way to communicate differs from machine to machine.

use super::{Ask, ONE_SIDED, Question, SHARED, SHMEM, Side, Study, TWO_SIDED, any, is, percent};
use crate::report::names::{SIZE, TRANSPORT};
use crate::results::Record;
use crate::settings::key;
use crate::units::format_number;
use crate::workloads::{Common, Fvcore, Ghost, Workload};

const THREADS: &str = key!(Common.threads).name;

const OTHERS: Side = ("the best other way", |row| !TWO_SIDED.1(row));
const FENCES: Side = ("MPI_Win_fence", |row| is(row, TRANSPORT, &["rma:fence"]));

fn is_even(row: &Record) -> bool {
    !row.config.has(key!(Ghost.imbalance).name)
}

pub const STUDY: Study = Study {
    name: "putman",
    question: "Which way of communicating suits a finite-volume model here?",
    source: "After Putman, Lin and Shen on Mod_Comm and the fvGCM. Their MPI-1 is two-sided MPI, their MPI-2 one-sided MPI, and their MLP shared memory.",
    parts: &[
        Question {
            text: "Does the model lose by keeping to two-sided MPI?",
            source: "Figures 5, 8 and 9.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS],
            ask: Ask::Slower(TWO_SIDED, OTHERS),
        },
        Question {
            text: "How many days does it simulate in a day?",
            source: "Figures 5, 6 and 9.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS, TRANSPORT],
            ask: Ask::Figure(|row| row.metric("days_per_day"), format_number),
        },
        Question {
            text: "How much of its time is communication?",
            source: "Figures 7 and 8.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS, TRANSPORT],
            ask: Ask::Figure(|row| row.metric("communication_share"), percent),
        },
        Question {
            text: "Is ghosting slower with two-sided than with one-sided MPI?",
            source: "Figures 1 and 2.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, ONE_SIDED),
        },
        Question {
            text: "Than with SHMEM?",
            source: "Figure 1.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Than with shared memory?",
            source: "Figure 1.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, SHARED),
        },
        Question {
            text: "Under an uneven load, do fences make ranks wait?",
            source: "Figures 3 and 4.",
            workload: Ghost::NAME,
            rows: |row| !is_even(row),
            cases: &[],
            ask: Ask::Slower(FENCES, TWO_SIDED),
        },
    ],
};
