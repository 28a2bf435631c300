//! What `tune` may choose from.

use std::collections::HashSet;

use commlayer::Shape;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::launch::Session;
use crate::measure::Experiment;
use crate::settings::{Config, Kind, Role, Setting, key};
use crate::sweep::{self, Request};
use crate::workloads::{Common, Entry, Reference};

/// These decide who computes what, and so which of the other settings matter at all.
const LAYOUT: [&str; 2] = [PROCESS_GRID, THREADS];
const PROCESS_GRID: &str = key!(Common.process_grid).name;
const THREADS: &str = key!(Common.threads).name;

/// Values for some methods. The others keep their defaults.
pub type Picks = Vec<(String, Value)>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub picks: Picks,
    pub experiment: Experiment,
}

impl Candidate {
    pub fn key(&self) -> String {
        self.experiment.config.key(|_| true)
    }

    fn with(&self, name: &str, value: &Value) -> Picks {
        with(&self.picks, name, value)
    }
}

fn with(picks: &Picks, name: &str, value: &Value) -> Picks {
    let others = picks.iter().filter(|(picked, _)| picked != name).cloned();
    others.chain([(name.to_string(), value.clone())]).collect()
}

/// One method, and the values to try.
pub struct Axis {
    name: &'static str,
    values: Vec<Value>,
}

/// One problem, and the ways to solve it.
pub struct Space {
    pub workload: &'static Entry,
    problem: Config,
    /// The first value of each method that the user gave.
    given: Picks,
    layout: Vec<Axis>,
    pub axes: Vec<Axis>,
}

impl Space {
    /// A list of a method bounds the search. Lists of other settings make several problems.
    pub fn of_each_problem(request: &Request, session: &Session) -> Result<Vec<Self>> {
        let settings = request.workload.settings();
        if let Some(output) = settings
            .iter()
            .find(|s| matches!(s.kind, Kind::Output) && request.list(s.name).is_some())
        {
            return Err(Error::input(format!(
                "{}: tune does not run whole simulations; save its choice with --save, and run \
                 that file",
                output.name
            )));
        }
        let methods: Vec<&Setting> =
            settings.iter().filter(|setting| setting.role == Role::Method).collect();
        let mut problems = request.clone();
        problems.lists.retain(|(name, _)| methods.iter().all(|method| method.name != *name));
        let mut seen = HashSet::new();
        let problems =
            sweep::expand(&problems, session.comm.size())?.into_iter().filter(|(config, _)| {
                seen.insert(config.key(|name| methods.iter().all(|method| method.name != name)))
            });
        problems.map(|(problem, _)| Self::new(request, &methods, problem, session)).collect()
    }

    fn new(
        request: &Request,
        methods: &[&Setting],
        problem: Config,
        session: &Session,
    ) -> Result<Self> {
        let ranks = session.site(sweep::replicas(&problem)).ranks;
        let threads = || {
            // A count in the environment bounds the search, as it bounds any other program.
            let most = session.free_threads.clamp(1, session.threads);
            (0..)
                .map(|power| 1 << power)
                .take_while(move |&n| n < most)
                .chain([most])
                .map(Value::from)
        };
        let (mut given, mut axes) = (Picks::new(), Vec::new());
        for method in methods {
            let listed = request
                .list(method.name)
                .filter(|items| !items.iter().any(|item| item.value == "all"));
            let values: Vec<Value> = match (listed, method.name) {
                (Some(items), _) => items.iter().map(|item| item.value.clone()).collect(),
                (None, PROCESS_GRID) => {
                    Shape::all(ranks).iter().map(|shape| shape.to_string().into()).collect()
                }
                (None, THREADS) => threads().collect(),
                (None, _) => method
                    .candidates()
                    .iter()
                    .flat_map(|typed| method.values(typed).unwrap_or_default())
                    .collect(),
            };
            given.extend(listed.map(|items| (method.name.into(), items[0].value.clone())));
            if values.len() > 1 {
                axes.push(Axis { name: method.name, values });
            }
        }
        let (layout, axes) = axes.into_iter().partition(|axis| LAYOUT.contains(&axis.name));
        Ok(Self { workload: request.workload, problem, given, layout, axes })
    }

    /// `transport (22), overlap (3)`.
    pub fn summary(&self) -> String {
        let axes = self
            .layout
            .iter()
            .chain(&self.axes)
            .map(|axis| format!("{} ({})", axis.name, axis.values.len()));
        Some(axes.collect::<Vec<_>>().join(", "))
            .filter(|text| !text.is_empty())
            .unwrap_or("nothing".into())
    }

    /// Collective: the default, then the default methods on each other layout.
    pub fn starts(&self, session: &Session) -> Result<Vec<Candidate>> {
        let mut all = vec![self.given.clone()];
        for axis in &self.layout {
            let varied: Vec<_> = all
                .iter()
                .flat_map(|picks| axis.values.iter().map(|value| with(picks, axis.name, value)))
                .collect();
            all.extend(varied);
        }
        session.on_root(|| self.resolve(self.given.clone(), session).map(drop))?;
        self.candidates(all, session)
    }

    /// Collective: `from`, then what differs from it in one method.
    pub fn along(
        &self,
        axis: &Axis,
        from: &Candidate,
        session: &Session,
    ) -> Result<Vec<Candidate>> {
        let varied = axis.values.iter().map(|value| from.with(axis.name, value));
        self.candidates([from.picks.clone()].into_iter().chain(varied).collect(), session)
    }

    /// Collective: a reference method on the layout of each of `starts`.
    pub fn reference(
        &self,
        reference: &Reference,
        starts: &[Candidate],
        session: &Session,
    ) -> Result<Vec<Candidate>> {
        let picks = |start: &Candidate| {
            let layout =
                start.picks.iter().filter(|(name, _)| LAYOUT.contains(&name.as_str())).cloned();
            layout
                .chain(reference.settings.iter().map(|&(name, value)| (name.into(), value.into())))
                .collect()
        };
        self.candidates(starts.iter().map(picks).collect(), session)
    }

    /// Whether the user has left every method open but the layout, so that a reference may win.
    pub fn is_open(&self) -> bool {
        self.given.iter().all(|(name, _)| LAYOUT.contains(&name.as_str()))
    }

    /// Those that differ once resolved. Picks that contradict each other are left out.
    fn candidates(&self, all: Vec<Picks>, session: &Session) -> Result<Vec<Candidate>> {
        session.on_root(|| {
            let mut seen = HashSet::new();
            let resolved = all.into_iter().filter_map(|picks| self.resolve(picks, session).ok());
            Ok(resolved.filter(|candidate| seen.insert(candidate.key())).collect())
        })
    }

    fn resolve(&self, picks: Picks, session: &Session) -> Result<Candidate> {
        let mut config = self.problem.clone();
        for setting in self.workload.settings() {
            if let Some((_, value)) = picks.iter().find(|(name, _)| name == setting.name) {
                config.give(setting.name, value.clone());
            }
        }
        Ok(Candidate { experiment: sweep::resolve(self.workload, config, session)?, picks })
    }
}
