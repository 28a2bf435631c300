//! Taking up a sweep that was cut short.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Request, paths};
use crate::error::{Error, Result};
use crate::files::identity;
use crate::launch::Machine;
use crate::measure::{Experiment, Trial};
use crate::results::{Record, ResultFile, Seconds, Status};
use crate::settings::Kind;

/// Of a longer input only this many bytes are hashed, with the time at which it was last changed.
const HASHED: u64 = 64 << 20;

/// A hash of what was asked, and of the ranks that it was asked of.
pub fn sweep_id(requests: &[Request], machine: &Machine, seed: u64) -> String {
    let asked: Vec<String> = requests.iter().map(Request::key).collect();
    let text =
        format!("{} {} {} {seed}\n{}", machine.ranks, machine.nodes, machine.mpi, asked.join("\n"));
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}

/// A hash of each file that the experiments read, by its path. It leaves out pipes, and a checkpoint
/// that its own run replaces.
pub fn input_hashes(experiments: &[Experiment]) -> BTreeMap<String, String> {
    let mut hashes = BTreeMap::new();
    for Experiment { workload, config, .. } in experiments {
        let settings = workload.settings();
        let of_kind = |is_kind: fn(&Kind) -> bool| -> Vec<_> {
            let chosen = settings.iter().filter(|setting| is_kind(&setting.kind));
            chosen.flat_map(|setting| paths::files_of(setting, config)).collect()
        };
        let written = of_kind(|kind| matches!(kind, Kind::Output));
        for path in of_kind(|kind| matches!(kind, Kind::Input)) {
            if path.is_file() && written.iter().all(|other| identity(other) != identity(&path)) {
                let entry = hashes.entry(path.display().to_string());
                // The workload itself reports a file that cannot be read.
                entry.or_insert_with(|| hash(&path).unwrap_or_default());
            }
        }
    }
    hashes
}

fn hash(path: &Path) -> io::Result<String> {
    let (file, mut head) = (File::open(path)?, Vec::new());
    let about = file.metadata()?;
    file.take(HASHED).read_to_end(&mut head)?;
    let changed = if about.len() > HASHED { about.mtime() } else { 0 };
    Ok(format!("{:08x}-{:x}-{changed:x}", crc32fast::hash(&head), about.len()))
}

/// The records of what has run, whole or in part, in the file at `path`, each with the index of its
/// experiment. Rows that failed are left out, since the cause may be gone, as a full disk's is.
/// A missing file gives `None`, so that one batch script can both start and resume.
pub fn finished(
    path: &Path,
    id: &str,
    inputs: &BTreeMap<String, String>,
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
    let has_changed = |(name, old): &(&String, &String)| inputs.get(*name) != Some(old);
    if let Some((name, _)) = file.inputs.iter().find(has_changed) {
        return Err(Error::input(format!(
            "resume-sweep: {name} has changed since {} was begun; restore it, or start afresh \
             without --resume-sweep",
            path.display()
        )));
    }
    let key =
        |record: &Record| (record.workload.clone(), record.config.key(|_| true), record.repeat);
    let places: HashMap<_, _> = experiments
        .iter()
        .map(|experiment| (key(&Record::planned(experiment)), experiment.index))
        .collect();
    // A row of an earlier release lacks the settings that were added since.
    let earlier = |record: &Record| {
        let agrees = |experiment: &&Experiment| {
            let (workload, config, repeat) = key(record);
            let planned = Record::planned(experiment);
            (workload, repeat) == (planned.workload, planned.repeat)
                && config == planned.config.key(|name| record.config.has(name))
        };
        experiments.iter().find(agrees).map(|experiment| experiment.index)
    };
    let place = |record: &Record| places.get(&key(record)).copied().or_else(|| earlier(record));
    let done = file.results.into_iter().filter(|record| record.status == Status::Ok);
    done.map(|record| Ok((place(&record).ok_or_else(foreign)?, record)))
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
        record.and_then(Record::time).map(Seconds::taken).unwrap_or_default()
    };
    // One pass is always left, since the metrics come from a live job.
    let count = trials.iter().map(|trial| earlier(trial).len()).fold(passes - 1, usize::min);
    for trial in trials {
        trial.samples = earlier(trial)[..count].to_vec();
    }
    count
}
