//! The result file. Readers ignore fields that they do not know, so fields may be added.

use std::collections::BTreeMap;
use std::path::Path;

use commlayer::TransportKind;
use commlayer::measure::{Estimate, FEWEST_FOR_INTERVAL, Sample, steady_estimate};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Limit, Ranking};
use crate::error::{Error, Result};
use crate::files;
use crate::launch::Machine;
use crate::measure::{Experiment, Measured};
use crate::settings::{Config, Kind, Role, key, plain};
use crate::workloads::{self, Common};

const FORMAT: u64 = 1;
/// The largest result file that is read, in bytes.
const LARGEST: u64 = 256 << 20;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ResultFile {
    pub format: u64,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub date: String,
    /// The user's name for this launch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// The paper whose questions the report answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub study: Option<String>,
    /// The batch system's id of the job.
    #[serde(default)]
    pub job: Option<String>,
    /// `release` or `debug`.
    #[serde(default)]
    pub build: String,
    #[serde(default)]
    pub seed: u64,
    /// A hash of what was asked, by which `--resume-sweep` knows its own file.
    #[serde(default)]
    pub sweep: String,
    /// A hash of each input file of a sweep, by its path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, String>,
    /// How many experiments have no record yet.
    #[serde(default)]
    pub pending: usize,
    pub machine: Machine,
    pub results: Vec<Record>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Skipped,
    Failed,
}

/// One row: an experiment and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub workload: String,
    /// Its part in the comparison of `tune`: `opt`, `default`, `gen` or `coll`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    pub config: Config,
    /// How often the same was entered before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: usize,
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Whether a signal ended it before its last step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seconds: Option<Seconds>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ranking: Option<Ranking>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit: Option<Limit>,
    #[serde(default)]
    pub metrics: Map<String, Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

/// Per operation, on the slowest rank. `low` and `high` bound the median at 95%. All three are
/// those of the undisturbed samples, if there are any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seconds {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    /// In the order of the passes.
    #[serde(default)]
    pub samples: Vec<f64>,
    /// The indices of the samples in which a thread was kept from running, ascending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbed: Vec<usize>,
}

impl Seconds {
    pub fn of(taken: &[Sample]) -> Option<Self> {
        let Estimate { median, low, high } = steady_estimate(taken)?;
        let samples = taken.iter().map(|sample| sample.seconds).collect();
        let disturbed = (0..taken.len()).filter(|&pass| taken[pass].disturbed).collect();
        Some(Self { median, low, high, samples, disturbed })
    }

    /// The samples as they were taken.
    pub fn taken(&self) -> Vec<Sample> {
        let is_disturbed = |pass| self.disturbed.binary_search(&pass).is_ok();
        let sample = |(pass, &seconds)| Sample { seconds, disturbed: is_disturbed(pass) };
        self.samples.iter().enumerate().map(sample).collect()
    }

    /// Whether the median rests on enough samples for `low` and `high` to mean something.
    pub fn has_interval(&self) -> bool {
        let steady = self.samples.len().saturating_sub(self.disturbed.len());
        (if steady > 0 { steady } else { self.samples.len() }) >= FEWEST_FOR_INTERVAL
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}

impl From<Measured> for Record {
    fn from(Measured { experiment, outcome, samples, stopped }: Measured) -> Self {
        match outcome {
            Ok(outcome) => {
                let record = Self {
                    metrics: outcome.metrics,
                    notes: outcome.notes,
                    seconds: Seconds::of(&samples),
                    stopped,
                    ..Self::planned(&experiment)
                };
                Self { limit: record.judge(), ..record }
            }
            Err(error) => Self::refused(&experiment, &error),
        }
    }
}

impl Record {
    /// The record of an experiment as far as it is known before it runs.
    pub fn planned(experiment: &Experiment) -> Self {
        Self {
            workload: experiment.workload.name.into(),
            label: None,
            config: experiment.config.clone(),
            repeat: experiment.repeat,
            status: if experiment.skip.is_some() { Status::Skipped } else { Status::Ok },
            reason: experiment.skip.clone(),
            stopped: false,
            seconds: None,
            ranking: None,
            limit: None,
            metrics: Map::new(),
            notes: Vec::new(),
        }
    }

    /// The record of an experiment that ended in this error.
    pub fn refused(experiment: &Experiment, error: &Error) -> Self {
        let status = if error.exit_code() == 2 { Status::Skipped } else { Status::Failed };
        Self { status, reason: Some(error.to_string()), ..Self::planned(experiment) }
    }

    /// Its time, if it ran well and has one.
    pub fn time(&self) -> Option<&Seconds> {
        self.seconds.as_ref().filter(|seconds| self.status == Status::Ok && seconds.median > 0.0)
    }

    /// The one with the lowest median, of those that have a time.
    pub fn fastest<'a>(rows: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        let timed = rows.into_iter().filter_map(|row| Some((row.time()?.median, row)));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, row)| row)
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.get(name)?.as_f64()
    }

    /// Text that is equal for records of one workload whose settings of these roles are.
    pub fn key(&self, roles: &[Role]) -> String {
        let counts = |name: &str| roles.contains(&workloads::role(&self.workload, name));
        format!("{} {}", self.workload, self.config.key(counts))
    }

    /// Bytes a second: the workload's own figure, or else what the busiest rank sends.
    pub fn bandwidth(&self) -> Option<f64> {
        let sent = || Some(self.metric("bytes_sent")? / self.time()?.median);
        self.metric("bytes_per_second").or_else(sent)
    }

    /// Its settings, with the transport that `auto` or `measure` became in their place.
    pub fn used_config(&self) -> Config {
        // A job may have several plans, which need not have become the same transport.
        let all = || self.metrics.iter().filter(|(name, _)| name.ends_with("transport_used"));
        let used = all().map(|(_, used)| used).next().filter(|&first| {
            all().all(|(_, used)| used == first) && TransportKind::deserialize(first).is_ok()
        });
        let mut config = self.config.clone();
        for (name, value) in self.config.iter() {
            let setting = workloads::setting(&self.workload, name);
            let is_transport = setting.is_some_and(|one| matches!(one.kind, Kind::Transport));
            if is_transport && (value == "auto" || value == "measure") {
                config.set(name, used.unwrap_or(value));
            }
        }
        config
    }

    /// Text that is equal for rows that ran the same code, such as `auto` and what it became.
    pub fn code(&self) -> String {
        self.used_config().key(|name| workloads::role(&self.workload, name) != Role::Incidental)
    }

    /// A setting's value as it is shown, or nothing if the record lacks it.
    pub fn show(&self, name: &str) -> String {
        match (self.config.value(name), workloads::setting(&self.workload, name)) {
            (Some(value), Some(setting)) => setting.show(value),
            (value, _) => value.map(plain).unwrap_or_default(),
        }
    }

    /// `name=value` for those of `names` that it has.
    pub fn describe<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> String {
        let names = names.into_iter().filter(|name| self.config.has(name));
        names.map(|name| format!("{name}={}", self.show(name))).collect::<Vec<_>>().join(" ")
    }

    /// Whether a setting goes without saying: one that few use, at its default.
    pub fn is_routine(&self, name: &str) -> bool {
        let routine = [
            (key!(Common.put_threads).name, "1"),
            (key!(Common.mapping).name, "row"),
            (key!(Common.replicas).name, "1"),
            (key!(Common.buffers).name, "rewrite"),
        ];
        routine.contains(&(name, &self.show(name)))
    }

    /// The workload and its settings, in one line.
    pub fn title(&self) -> String {
        let names = self.config.iter().map(|(name, _)| name).filter(|name| !self.is_routine(name));
        format!("{} {}", self.workload, self.describe(names))
    }
}

impl ResultFile {
    /// A file with no results yet.
    pub fn new(machine: &Machine, seed: u64) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            date: format!("{:.0}", jiff::Timestamp::now()),
            job: crate::launch::host::batch_job(),
            build: if cfg!(debug_assertions) { "debug" } else { "release" }.into(),
            seed,
            machine: machine.clone(),
            ..Self::default()
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, LARGEST)?;
        Self::parse(&text).map_err(|cause| Error::input(format!("{}: {cause}", path.display())))
    }

    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let damaged = |cause| format!("not a result file ({cause}); --json writes one");
        match serde_json::from_str::<Header>(text).map_err(damaged)?.format {
            FORMAT => serde_json::from_str(text).map_err(damaged),
            other => Err(format!(
                "its format is {other}, and this version reads format {FORMAT}; use the version \
                 that wrote it"
            )),
        }
    }
}
