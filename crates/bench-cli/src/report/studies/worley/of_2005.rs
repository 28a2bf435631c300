//! Worley and others (2005): what distance, contention and latency do to real codes.

use super::{is_both_ways, is_latency};
use crate::report::names::{ALGORITHM, BYTES, DIRECTION, PAIRS, TRANSPORT, WORDS};
use crate::report::studies::{
    Ask, Question, SHMEM, Side, Study, TWO_SIDED, any, is, percent, seconds,
};
use crate::results::Record;
use crate::settings::key;
use crate::units::{format_rate, format_seconds};
use crate::workloads::{Allreduce, Common, Gyro, Halo, Pop, Swap, Workload};

const NEAR: Side = ("the nearest pair", |row| is(row, PAIRS, &["single"]));
const FAR: Side = ("the slowest distant pair", |row| is(row, PAIRS, &["distance"]));
const ALONE: Side = ("a pair alone", |row| row.show(PAIRS) == "contention:1");
const CROWDED: Side = ("a pair among many", |row| {
    row.show(PAIRS) == "contention"
        && row.metrics.get("pairs").is_some_and(|pairs| pairs.get(1).is_some())
});

const MPI_SUM: Side = ("MPI_Allreduce", |row| is(row, ALGORITHM, &["allreduce"]));
const MPI_ALLTOALL: Side = ("MPI_Alltoall", |row| row.show(ALGORITHM) == "alltoall");
const OTHER_TRANSPOSE: Side = ("the best other transpose", |row| !MPI_ALLTOALL.1(row));
const SHAPE: &str = key!(Gyro.shape).name;

fn barotropic_share(row: &Record) -> Option<f64> {
    let solve = row.metric("barotropic_seconds")?;
    Some(solve / (solve + row.metric("baroclinic_seconds")?))
}

pub const OF_2005: Study = Study {
    name: "worley-2005",
    question: "How fast is this machine's network, and what does that mean for real codes?",
    source: "After Worley and others, Comparative Analysis of Interprocess Communication on the X1, XD1, and XT3 (2005). SHMEM stands for Co-Array Fortran too.",
    parts: &[
        Question {
            text: "What is MPI's latency?",
            source: "Table 2.",
            workload: Swap::NAME,
            rows: |row| is_latency(row) && NEAR.1(row),
            cases: &[],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "And its bandwidth?",
            source: "Table 2.",
            workload: Swap::NAME,
            rows: |row| NEAR.1(row) && row.show(BYTES) == "2MiB",
            cases: &[DIRECTION],
            ask: Ask::Figure(Record::bandwidth, format_rate),
        },
        Question {
            text: "Does distance cost?",
            source: "Figures 3.1 to 3.7.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES],
            ask: Ask::Slowest(FAR, NEAR),
        },
        Question {
            text: "Does contention cost?",
            source: "Figures 3.8 to 3.14.",
            workload: Swap::NAME,
            rows: is_both_ways,
            cases: &[BYTES],
            ask: Ask::Slower(CROWDED, ALONE),
        },
        Question {
            text: "Is HALO slower with MPI than with SHMEM?",
            source: "Figures 4.1 to 4.3.",
            workload: Halo::NAME,
            rows: any,
            cases: &[WORDS],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "Is MPI's sum slower than one of messages?",
            source: "Figures 4.4 to 4.10.",
            workload: Allreduce::NAME,
            rows: any,
            cases: &[BYTES, key!(Common.buffers).name],
            ask: Ask::Slower(MPI_SUM, TWO_SIDED),
        },
        Question {
            text: "Does POP lose by using MPI instead of SHMEM?",
            source: "Figures 5.1 and 5.2.",
            workload: Pop::NAME,
            rows: any,
            cases: &[],
            ask: Ask::Slower(TWO_SIDED, SHMEM),
        },
        Question {
            text: "How long is POP's baroclinic phase, on the best process grid?",
            source: "Figures 5.2 and 5.3.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(|row| row.metric("baroclinic_seconds"), format_seconds),
        },
        Question {
            text: "And its barotropic phase, the solver?",
            source: "Figures 5.2 and 5.3.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(|row| row.metric("barotropic_seconds"), format_seconds),
        },
        Question {
            text: "How much of its time is the solver, which latency binds?",
            source: "Figure 5.3.",
            workload: Pop::NAME,
            rows: any,
            cases: &[TRANSPORT],
            ask: Ask::Figure(barotropic_share, percent),
        },
        Question {
            text: "How long does a step of GYRO take, with MPI_Alltoall?",
            source: "Figures 5.4 and 5.5.",
            workload: Gyro::NAME,
            rows: MPI_ALLTOALL.1,
            cases: &[SHAPE],
            ask: Ask::Figure(seconds, format_seconds),
        },
        Question {
            text: "How much of that time is its transposes?",
            source: "Figure 5.6.",
            workload: Gyro::NAME,
            rows: MPI_ALLTOALL.1,
            cases: &[SHAPE],
            ask: Ask::Figure(|row| row.metric("communication_share"), percent),
        },
        Question {
            text: "Does GYRO lose by using MPI_Alltoall?",
            source: "Figures 5.4 to 5.6.",
            workload: Gyro::NAME,
            rows: any,
            cases: &[SHAPE],
            ask: Ask::Slower(MPI_ALLTOALL, OTHER_TRANSPOSE),
        },
    ],
};
