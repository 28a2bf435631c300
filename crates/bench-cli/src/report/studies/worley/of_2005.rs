//! Worley and others (2005): what distance, contention and latency do to real codes.

use super::{is_both_ways, is_latency};
use crate::metrics;
use crate::report::names::{ALGORITHM, BYTES, DIRECTION, PAIRS, SHAPE, SUM, TRANSPORT, WORDS};
use crate::report::studies::{
    Advice, Ask, Question, SHMEM, Side, Study, TWO_SIDED, any, is, seconds,
};
use crate::results::Record;
use crate::settings::key;
use crate::units::{format_rate, format_seconds, percent};
use crate::workloads::{Allreduce, Common, Gyro, Halo, Pop, Swap, Workload};

const NEAR: Side = ("the nearest pair", |row| is(row, PAIRS, &["single"]));
const FAR: Side = ("the slowest distant pair", |row| is(row, PAIRS, &["distance"]));
const ALONE: Side = ("a pair alone", |row| row.show(PAIRS) == "contention:1");
const CROWDED: Side = ("a pair among many", |row| {
    row.show(PAIRS) == "contention"
        && row.metrics.get(metrics::PAIRS).is_some_and(|pairs| pairs.len() > 1)
});

const MPI_SUM: Side = ("MPI_Allreduce", |row| is(row, ALGORITHM, &["allreduce"]));
const MPI_ALLTOALL: Side = ("MPI_Alltoall", |row| row.show(ALGORITHM) == "alltoall");
const OTHER_TRANSPOSE: Side = ("the best other transpose", |row| !MPI_ALLTOALL.1(row));
const PLAIN_MPI: Side =
    ("two-sided MPI with MPI_Allreduce", |row| TWO_SIDED.1(row) && row.show(SUM) == "allreduce");
const OWN_SUM: Side = ("a sum by two-sided messages", |row| TWO_SIDED.1(row) && !MPI_SUM.1(row));

fn barotropic_share(row: &Record) -> Option<f64> {
    let solve = row.metrics.get(metrics::BAROTROPIC_SECONDS)?;
    Some(solve / (solve + row.metrics.get(metrics::BAROCLINIC_SECONDS)?))
}

pub const OF_2005: Study = Study {
    name: "worley-2005",
    question: "How should a model that sends many small messages use this network?",
    advice: Some(Advice { workload: Pop::NAME, rows: any, usual: PLAIN_MPI }),
    source: "The questions are those of Worley and others' Comparative Analysis of \
             Interprocess Communication on the X1, XD1, and XT3 (2005). POP is an ocean model, \
             and GYRO a model of fusion plasma. OpenSHMEM also stands for the paper's Co-Array \
             Fortran. Each side of a comparison counts with its fastest method.",
    parts: &[
        Question {
            text: "What is MPI's latency?",
            source: "Table 2 of the paper.",
            workload: Swap::NAME,
            rows: |row| is_latency(row) && NEAR.1(row),
            cases: &[],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "What is MPI's bandwidth?",
            source: "Table 2 of the paper.",
            workload: Swap::NAME,
            rows: |row| NEAR.1(row) && row.show(BYTES) == "2MiB",
            cases: &[DIRECTION],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "Are messages slower between distant ranks?",
            source: "Figures 3.1 to 3.7 of the paper.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES],
            ask: Ask::Slowest(FAR, NEAR),
        },
        Question {
            text: "Are messages slower while many pairs send at once?",
            source: "Figures 3.8 to 3.14 of the paper.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES],
            ask: Ask::Slower(CROWDED, ALONE),
        },
        Question {
            text: "Is a halo exchange slower with MPI than with OpenSHMEM?",
            source: "Figures 4.1 to 4.3 of the paper.",
            workload: Halo::NAME,
            rows: any,
            cases: &[WORDS],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is MPI_Allreduce slower than a sum made of messages?",
            source: "Figures 4.4 to 4.10 of the paper.",
            workload: Allreduce::NAME,
            rows: any,
            cases: &[BYTES, key!(Common.buffers).name],
            ask: Ask::Slower(MPI_SUM, OWN_SUM),
        },
        Question {
            text: "Is POP slower with MPI than with OpenSHMEM?",
            source: "Figures 5.1 and 5.2 of the paper.",
            workload: Pop::NAME,
            rows: any,
            cases: &[],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "How long is POP's baroclinic phase, on the best process grid?",
            source: "Figures 5.2 and 5.3 of the paper.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(|row| row.metrics.get(metrics::BAROCLINIC_SECONDS), format_seconds),
        },
        Question {
            text: "How long is POP's barotropic phase, which is the solver?",
            source: "Figures 5.2 and 5.3 of the paper.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(|row| row.metrics.get(metrics::BAROTROPIC_SECONDS), format_seconds),
        },
        Question {
            text: "How much of POP's time is the solver, whose speed depends on latency?",
            source: "Figure 5.3 of the paper.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(barotropic_share, percent),
        },
        Question {
            text: "How long does a step of GYRO take, with MPI_Alltoall?",
            source: "Figures 5.4 and 5.5 of the paper.",
            workload: Gyro::NAME,
            rows: MPI_ALLTOALL.1,
            cases: &[SHAPE],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How much of that time is its transposes?",
            source: "Figure 5.6 of the paper.",
            workload: Gyro::NAME,
            rows: MPI_ALLTOALL.1,
            cases: &[SHAPE],
            ask: Ask::Communication,
        },
        Question {
            text: "Is GYRO slower with MPI_Alltoall than with another transpose?",
            source: "Figures 5.4 to 5.6 of the paper.",
            workload: Gyro::NAME,
            rows: any,
            cases: &[SHAPE],
            ask: Ask::Slower(MPI_ALLTOALL, OTHER_TRANSPOSE),
        },
    ],
};
