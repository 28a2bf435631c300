//! The entries of the metrics that are lists.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// Seconds per operation in each span of the profiler, as a mean over the ranks.
#[derive(Clone, Debug, Default)]
pub struct Phases(pub Vec<(String, f64)>);

impl Phases {
    /// Copying between a caller's arrays and the buffers of messages.
    pub const PACK: &str = "pack";
    /// Time inside the transport, which includes waiting for late ranks.
    pub const WAIT: &str = "wait";

    pub fn seconds(&self, name: &str) -> f64 {
        self.0.iter().find(|(phase, _)| phase == name).map_or(0.0, |(_, seconds)| *seconds)
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|(_, seconds)| seconds).sum()
    }

    pub fn add(&mut self, name: &str, seconds: f64) {
        match self.0.iter_mut().find(|(phase, _)| phase == name) {
            Some((_, sum)) => *sum += seconds,
            None => self.0.push((name.to_string(), seconds)),
        }
    }
}

impl Serialize for Phases {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(name, seconds)| (name, seconds)))
    }
}

impl<'de> Deserialize<'de> for Phases {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let entries = Map::deserialize(from)?.into_iter();
        Ok(Self(entries.filter_map(|(name, seconds)| Some((name, seconds.as_f64()?))).collect()))
    }
}

/// The time that one rank takes for its own work.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RankTime {
    pub rank: usize,
    pub host: String,
    pub node: usize,
    pub seconds: f64,
}

/// The time of a pair or ring of ranks.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PairTime {
    pub ranks: Vec<usize>,
    pub hosts: Vec<String>,
    pub nodes: Vec<usize>,
    pub seconds: f64,
}

/// A node whose links are slow, with their median time.
#[derive(Debug, Serialize, Deserialize)]
pub struct SlowNode {
    pub node: usize,
    pub host: String,
    pub seconds: f64,
}

/// A slow link between two nodes that are otherwise sound.
#[derive(Debug, Serialize, Deserialize)]
pub struct SlowLink {
    pub nodes: [usize; 2],
    pub hosts: [String; 2],
    pub seconds: f64,
}

/// A configuration that `tune` tried.
#[derive(Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The settings in which it differs from the default.
    pub changes: Map<String, Value>,
    /// Its time divided by the default's.
    pub ratio: f64,
}
