//! A workload that is set up and ready to be timed.

use commlayer::Comm;
use serde::Serialize;

use crate::error::Result;
use crate::launch::Progress;
use crate::metrics::{Metric, Metrics};

/// What a job is set up with.
pub struct Context {
    /// The ranks of one replica, with their threads.
    pub comm: Comm,
    pub seed: u64,
    /// Whether an earlier launch of this sweep may have begun the experiment.
    pub resumes: bool,
    /// Whether an earlier run's checkpoint and output are replaced with no backup.
    pub overwrites: bool,
    pub(crate) progress: Progress,
}

impl Context {
    /// Tells the user something now, once for all ranks.
    pub fn say(&self, text: impl std::fmt::Display) {
        self.progress.say(&text.to_string());
    }
}

/// An experiment that is ready to be timed. Every method is collective.
///
/// The pipeline agrees on each result, so some ranks may fail alone, provided that they leave
/// no other rank waiting inside the same call.
pub trait Job {
    /// Asked once, after set-up.
    fn length(&self) -> Length {
        Length::Open
    }

    /// The operations after which their cost repeats, if some cost more than others. A sample is a
    /// whole number of such periods.
    fn period(&self) -> u64 {
        1
    }

    /// Whether a new job may take its place between samples. One that judges by the times of all its
    /// runs must say no.
    fn is_renewable(&self) -> bool {
        true
    }

    /// Timed: does exactly this many operations, at least one.
    fn run(&mut self, operations: u64) -> Result<()>;

    /// This rank's time for the last `run`, if it is not the clock's.
    fn seconds(&mut self, measured: f64) -> f64 {
        measured
    }

    /// The most operations that the next `run` may do: the same on all ranks, and at least one.
    fn until_pause(&self) -> u64 {
        u64::MAX
    }

    /// Untimed, after every `run`: checks the data, writes what is due, agrees on signals.
    fn pause(&mut self) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    /// Untimed, once: the last checks, output and metrics. Rank 0's outcome is recorded.
    /// `tune` may drop a job, or finish it, before its last step.
    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()>;
}

/// How many operations a job may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// Any number.
    Open,
    /// A simulation with exactly this many steps left. Warm-up and samples are groups of them.
    Steps(u64),
    /// Each sample is one run of this many, with no barrier between them. Cold buffers still
    /// need a run for each operation.
    Batches(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Continue,
    /// Finish this job now and end the sweep.
    Stop,
}

/// What was measured of a job.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// Seconds per operation, unless nothing ran.
    pub median: Option<f64>,
}

/// What a job reports of itself.
#[derive(Debug, Default)]
pub struct Outcome {
    pub(crate) metrics: Metrics,
    pub(crate) notes: Vec<String>,
}

impl Outcome {
    /// `None` records that the value is unknown.
    pub fn set<T: Serialize>(&mut self, metric: Metric<T>, value: impl Into<Option<T>>) {
        self.metrics.set(metric, value);
    }

    /// Adds a line under the table and to the record.
    pub fn note(&mut self, text: impl std::fmt::Display) {
        self.notes.push(text.to_string());
    }
}
