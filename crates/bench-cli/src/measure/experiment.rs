//! One resolved combination.

use commlayer::TransportKind;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::settings::{Config, Kind};
use crate::workloads::{self, Entry};

#[derive(Clone, Serialize, Deserialize)]
pub struct Experiment {
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub workload: &'static Entry,
    pub config: Config,
    /// The bytes that the largest rank needs.
    pub memory: u64,
    /// Its place in the sweep.
    pub index: usize,
    /// How often the same was entered before.
    pub repeat: usize,
    pub samples: Option<usize>,
    /// Why it cannot run here.
    pub skip: Option<String>,
}

fn write_name<S: Serializer>(workload: &&Entry, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(workload.name)
}

fn read_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static Entry, D::Error> {
    workloads::find(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Experiment {
    /// Whether any of its transports runs on OpenSHMEM.
    pub fn uses_shmem(&self) -> bool {
        let settings = self.workload.settings().into_iter();
        let mut transports = settings.filter(|setting| matches!(setting.kind, Kind::Transport));
        transports.any(|s| self.config.field(s.name).is_ok_and(TransportKind::needs_shmem))
    }

    pub fn new(workload: &'static Entry, config: Config, memory: u64) -> Self {
        Self { workload, config, memory, index: 0, repeat: 0, samples: None, skip: None }
    }
}
