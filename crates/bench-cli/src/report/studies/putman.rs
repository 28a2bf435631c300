//! Putman, Lin and Shen: the best way to communicate differs from machine to machine.

use super::{Advice, Ask, ONE_SIDED, Question, SHARED, SHMEM, Side, Study, TWO_SIDED, any, is};
use crate::metrics;
use crate::report::names::{PUT_THREADS, SIZE, THREADS, TRANSPORT};
use crate::results::Record;
use crate::settings::key;
use crate::units::format_number;
use crate::workloads::{Fvcore, Ghost, Workload};

const OTHERS: Side = ("the best other transport", |row| !TWO_SIDED.1(row));
const FENCES: Side = ("MPI_Win_fence", |row| is(row, TRANSPORT, &["rma:fence"]));

const SINGLE_PUTS: Side =
    ("a put by one thread", |row| ONE_SIDED.1(row) && !has_threaded_puts(row));
const THREADED_PUTS: Side = ("a threaded put", has_threaded_puts);

fn has_threaded_puts(row: &Record) -> bool {
    !["", "1"].contains(&&*row.show(PUT_THREADS))
}

fn is_even(row: &Record) -> bool {
    !row.config.has(key!(Ghost.imbalance).name)
}

pub const STUDY: Study = Study {
    name: "putman",
    question: "Which way of communicating suits a finite-volume model here?",
    advice: Some(Advice { workload: Fvcore::NAME, rows: any, usual: TWO_SIDED }),
    source: "The questions are those of Putman, Lin and Shen's paper on Mod_Comm and the \
             fvGCM. The paper's MPI-1 is two-sided MPI, its MPI-2 is one-sided MPI, and its MLP \
             is shared memory. Ghosting is the exchange of halos. Each side of a comparison \
             counts with its fastest method.",
    parts: &[
        Question {
            text: "Is the model slower with two-sided MPI than with another transport?",
            source: "Figures 5, 8 and 9 of the paper.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS],
            ask: Ask::Slower(TWO_SIDED, OTHERS),
        },
        Question {
            text: "How many days does the model simulate in a day?",
            source: "Figures 5, 6 and 9 of the paper.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS],
            ask: Ask::Figure(|row| row.metrics.get(metrics::DAYS_PER_DAY), format_number),
        },
        Question {
            text: "How much of its time is communication?",
            source: "Figures 7 and 8 of the paper.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS],
            ask: Ask::Communication,
        },
        Question {
            text: "Is ghosting slower with two-sided than with one-sided MPI?",
            source: "Figures 1 and 2 of the paper.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, ONE_SIDED),
        },
        Question {
            text: "Is ghosting slower with two-sided MPI than with OpenSHMEM?",
            source: "Figure 1 of the paper.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is ghosting slower with two-sided MPI than with shared memory?",
            source: "Figure 1 of the paper.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(TWO_SIDED, SHARED),
        },
        Question {
            text: "Is ghosting slower if only one thread puts each message?",
            source: "Figures 1 and 2 of the paper.",
            workload: Ghost::NAME,
            rows: is_even,
            cases: &[SIZE],
            ask: Ask::Slower(SINGLE_PUTS, THREADED_PUTS),
        },
        Question {
            text: "Is the model slower if only one thread puts each message?",
            source: "Figure 8 of the paper.",
            workload: Fvcore::NAME,
            rows: any,
            cases: &[SIZE, THREADS],
            ask: Ask::Slower(SINGLE_PUTS, THREADED_PUTS),
        },
        Question {
            text: "Under an uneven load, do fences make ranks wait longer?",
            source: "Figures 3 and 4 of the paper.",
            workload: Ghost::NAME,
            rows: |row| !is_even(row),
            cases: &[],
            ask: Ask::Slower(FENCES, TWO_SIDED),
        },
    ],
};
