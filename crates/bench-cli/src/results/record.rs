//! The result file. Readers ignore fields that they do not know, so fields may be added.

use std::collections::BTreeMap;
use std::path::Path;

use commlayer::TransportKind;
use commlayer::measure::{Estimate, FEWEST_FOR_INTERVAL, Sample, Verdict, steady_estimate};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Limit, Ranking};
use crate::error::{Error, Result};
use crate::files;
use crate::launch::{Machine, OVERSUBSCRIBED};
use crate::measure::{Experiment, Measured};
use crate::metrics::{self, Metrics};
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
    pub metrics: Metrics,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

/// Per operation, on the slowest rank. `low` and `high` bound the median at 95%. All three are
/// those of the undisturbed samples. If too few are undisturbed, the bounds are those of all samples.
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
            metrics: Metrics::default(),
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

    /// The median of its time, or 0 if it has none.
    pub fn median(&self) -> f64 {
        self.time().map_or(0.0, |time| time.median)
    }

    /// How much longer it takes than its fastest rival, as a fraction.
    pub fn loss(&self) -> f64 {
        self.ranking.map_or(0.0, |ranking| ranking.loss)
    }

    /// Whether it is the fastest of its rivals, or ties with the fastest.
    pub fn leads(&self) -> bool {
        self.ranking.is_some_and(|place| matches!(place.verdict, Verdict::Best | Verdict::Tie))
    }

    /// Whether it is the choice that `tune` made.
    pub fn is_tuned(&self) -> bool {
        self.label.as_deref() == Some("opt") && self.status == Status::Ok
    }

    /// Whether it is a choice of `tune` whose search ended before it had tried every candidate.
    pub fn is_cut_short(&self) -> bool {
        self.metrics.get(metrics::UNTRIED) > Some(0)
    }

    /// Whether it is what a user gets who chooses no method.
    pub fn is_default(&self) -> bool {
        let unchanged = |(name, value)| match workloads::setting(&self.workload, name) {
            Some(setting) if setting.role == Role::Method => match setting.default {
                Some(default) => plain(value) == default,
                None if name == key!(Common.handicap).name => *value == 0,
                None => name != key!(Common.process_grid).name || plain(value).starts_with("1x"),
            },
            _ => true,
        };
        let label = self.label.as_ref();
        label.map_or_else(|| self.config.iter().all(unchanged), |label| label == "default")
    }

    /// Whether its ranks and threads outnumbered the cores.
    pub fn is_oversubscribed(&self) -> bool {
        self.notes.iter().any(|note| note.starts_with(OVERSUBSCRIBED))
    }

    /// What one of its timed operations is called.
    pub fn operation(&self) -> &'static str {
        workloads::find(&self.workload).map_or("operation", |workload| workload.operation)
    }

    /// Whether its ranks share a fixed amount of computation, so that more ranks should be faster.
    pub fn shares_work(&self) -> bool {
        workloads::find(&self.workload).is_ok_and(|workload| workload.has_phases)
    }

    /// Text that is equal for records of one workload whose settings of these roles are.
    pub fn key(&self, roles: &[Role]) -> String {
        let counts = |name: &str| roles.contains(&workloads::role(&self.workload, name));
        format!("{} {}", self.workload, self.config.key(counts))
    }

    /// Bytes a second: the workload's own figure, or else what the busiest rank sends.
    pub fn bandwidth(&self) -> Option<f64> {
        let sent = || Some(self.metrics.get(metrics::BYTES_SENT)?.0 / self.time()?.median);
        self.metrics.get(metrics::BYTES_PER_SECOND).or_else(sent)
    }

    /// Its settings, with the transport that `auto` or `measure` became in their place.
    pub fn used_config(&self) -> Config {
        // A job may have several plans, which need not have become the same transport.
        let keys = [metrics::TRANSPORT_USED, metrics::HALO_TRANSPORT_USED];
        let all = || keys.into_iter().filter_map(|key| self.metrics.get(key));
        let used = all().next().filter(|first| {
            all().all(|used| used == *first) && first.parse::<TransportKind>().is_ok()
        });
        let mut config = self.config.clone();
        for (name, value) in self.config.iter() {
            let setting = workloads::setting(&self.workload, name);
            let is_transport = setting.is_some_and(|one| matches!(one.kind, Kind::Transport));
            if let Some(used) = &used
                && is_transport
                && (value == "auto" || value == "measure")
            {
                config.set(name, used);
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

    /// The workload, and `name=value` for those of `names` that it has.
    pub fn subject<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> String {
        format!("{} {}", self.workload, self.describe(names)).trim_end().into()
    }

    /// The settings that are `wanted`, as flags with a space before each.
    pub fn flags(&self, wanted: impl Fn(&str) -> bool) -> String {
        let names = self.config.iter().map(|(name, _)| name).filter(|name| wanted(name));
        let of = |name| {
            self.config.list(name).into_iter().map(move |value| format!(" --{name} {value}"))
        };
        names.flat_map(of).collect()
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
        self.subject(names)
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

    /// Text that is equal for rows of different files that have the same ranks, and the same
    /// settings of these roles.
    pub fn key(&self, row: &Record, roles: &[Role]) -> String {
        // A choice that an earlier release did not have was at its default there.
        let counts = |name: &str| {
            let default = workloads::setting(&row.workload, name).and_then(|own| own.default);
            let is_default =
                default.is_some() && default == row.config.value(name).and_then(Value::as_str);
            !is_default && roles.contains(&workloads::role(&row.workload, name))
        };
        format!("{} {} {}", self.machine.ranks, row.workload, row.config.key(counts))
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
        let damaged = |cause| format!("not a result file ({cause}); give a file that --json wrote");
        match serde_json::from_str::<Header>(text).map_err(damaged)?.format {
            FORMAT => serde_json::from_str(text).map_err(damaged),
            other => Err(format!(
                "its format is {other}, and this version reads format {FORMAT}; use the version \
                 that wrote it"
            )),
        }
    }
}
