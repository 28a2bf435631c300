//! What a command line or an `[[experiment]]` asks for: a list of values for each setting.

use serde_json::Value;

use crate::launch::{ThreadUse, host};
use crate::settings::{Config, Item, Setting, key};
use crate::workloads::{Common, Entry};

#[derive(Clone)]
pub struct Request {
    pub workload: &'static Entry,
    /// The settings that the user gave.
    pub lists: Vec<(&'static str, Vec<Item>)>,
    pub samples: Option<usize>,
    /// What goes before a message about it: `sweep.toml:12: `, or nothing for a command line.
    pub origin: String,
}

impl Request {
    pub fn new(workload: &'static Entry, origin: String) -> Self {
        Self { workload, lists: Vec::new(), samples: None, origin }
    }

    pub fn list(&self, name: &str) -> Option<&[Item]> {
        self.lists.iter().find(|(listed, _)| *listed == name).map(|(_, items)| items.as_slice())
    }

    /// Gives a setting its values, in place of any earlier ones.
    pub fn set(&mut self, name: &'static str, items: Vec<Item>) {
        self.lists.retain(|(listed, _)| *listed != name);
        self.lists.push((name, items));
    }

    /// Text that is equal for requests that ask for the same.
    pub fn key(&self) -> String {
        let list = |(name, items): &(&str, Vec<Item>)| {
            format!("{name}={}", items.iter().map(|item| item.value.clone()).collect::<Value>())
        };
        let mut lists: Vec<String> = self.lists.iter().map(list).collect();
        lists.sort();
        format!("{} {} samples={}", self.workload.name, lists.join(" "), self.samples.unwrap_or(0))
    }

    /// The list of each setting that has one, the user's or the default.
    fn axes(&self, settings: &[Setting]) -> Vec<(&'static str, Vec<Item>)> {
        let axis = |setting: &Setting| {
            let defaults =
                setting.default_values().into_iter().map(|value| Item { value, repeat: 0 });
            (
                setting.name,
                self.list(setting.name).map_or_else(|| defaults.collect(), <[_]>::to_vec),
            )
        };
        settings.iter().map(axis).filter(|(_, items)| !items.is_empty()).collect()
    }

    /// The size of the cross product, found without making it.
    pub fn count(&self) -> f64 {
        let axes = self.axes(&self.workload.settings());
        axes.iter().map(|(_, items)| items.len() as f64).product()
    }

    /// The cross product, each combination with its number of literal repeats.
    pub fn combinations(&self) -> Vec<(Config, usize)> {
        let settings = self.workload.settings();
        let mut combinations = vec![(Config::of_defaults(&settings), 0)];
        for (name, items) in self.axes(&settings) {
            let extend = |(config, repeat): &(Config, usize), item: &Item| {
                let mut config = config.clone();
                match self.list(name) {
                    Some(_) => config.give(name, item.value.clone()),
                    None => config.set(name, &item.value),
                }
                (config, repeat + item.repeat)
            };
            let pairs =
                combinations.iter().flat_map(|base| items.iter().map(move |item| (base, item)));
            combinations = pairs.map(|(base, item)| extend(base, item)).collect();
        }
        combinations
    }
}

/// The least use of threads that will do for all of `requests`.
pub fn thread_use(requests: &[Request]) -> ThreadUse {
    let by_default = host::threads_asked().unwrap_or_else(host::parallelism) > 1;
    let of_one = |request: &Request| {
        let several = |name| Some(request.list(name)?.iter().any(|item| item.value != 1));
        let threads = several(key!(Common.threads).name).unwrap_or(by_default);
        if several(key!(Common.put_threads).name) == Some(true) {
            ThreadUse::CallMpi
        } else if request.workload.has_threads && threads {
            ThreadUse::Compute
        } else {
            ThreadUse::None
        }
    };
    requests.iter().map(of_one).max().unwrap_or_default()
}
