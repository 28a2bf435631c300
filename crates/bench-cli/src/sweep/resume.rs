//! Taking up a sweep that was cut short.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::Request;
use crate::error::{Error, Result};
use crate::launch::Machine;
use crate::measure::{Experiment, Trial};
use crate::results::{Record, ResultFile, Status};

/// A hash of what was asked, and of the ranks that it was asked of.
pub fn sweep_id(requests: &[Request], machine: &Machine, seed: u64) -> String {
    let asked: Vec<String> = requests.iter().map(Request::key).collect();
    let text =
        format!("{} {} {} {seed}\n{}", machine.ranks, machine.nodes, machine.mpi, asked.join("\n"));
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}

/// The records of what has run, whole or in part, in the file at `path`, each with the index of its experiment.
/// A missing file gives `None`, so that one batch script can both start and resume.
pub fn finished(
    path: &Path,
    id: &str,
    experiments: &[Experiment],
) -> Result<Option<Vec<(usize, Record)>>> {
    if !path.exists() {
        return Ok(None);
    }
    let file = ResultFile::read(path)?;
    let foreign = || {
        Error::input(format!(
            "resume-sweep: {} is from another sweep; repeat the settings, seed, ranks and threads \
             that made it, or give --json a new file",
            path.display()
        ))
    };
    if file.sweep != id {
        return Err(foreign());
    }
    let key =
        |record: &Record| (record.workload.clone(), record.config.key(|_| true), record.repeat);
    let places: HashMap<_, _> = experiments
        .iter()
        .map(|experiment| (key(&Record::planned(experiment)), experiment.index))
        .collect();
    let done = file.results.into_iter().filter(|record| record.status != Status::Skipped);
    done.map(|record| Ok((*places.get(&key(&record)).ok_or_else(foreign)?, record)))
        .collect::<Result<_>>()
        .map(Some)
}

/// Gives rivals the samples that an earlier launch took of them before it was stopped, and says how
/// many of the `passes` that saves. Each gets as many as all have, so that passes stay paired.
pub fn carry_samples(
    trials: &mut [Trial],
    records: &BTreeMap<usize, Record>,
    passes: usize,
) -> usize {
    let earlier = |trial: &Trial| {
        let record = records.get(&trial.experiment.index).filter(|_| !trial.is_simulation());
        record.and_then(Record::time).map_or(&[][..], |time| &time.samples)
    };
    // One pass is always left, since the metrics come from a live job.
    let count = trials.iter().map(|trial| earlier(trial).len()).fold(passes - 1, usize::min);
    for trial in trials {
        trial.samples = earlier(trial)[..count].to_vec();
    }
    count
}
