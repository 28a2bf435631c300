//! Expanding and checking a sweep before any of it runs.

use std::collections::{HashMap, HashSet};

use commlayer::{Options, Overlap, Shape, TransportKind};
use serde::{Deserialize, Serialize};

use super::{Request, paths};
use crate::error::{Error, Result};
use crate::launch::{Session, Site};
use crate::measure::{Bench, Experiment};
use crate::settings::{Config, Kind, MOST_COMBINATIONS, Setting, key, plain};
use crate::units::{counted, format_bytes};
use crate::workloads::{Buffers, Choices, Common, Entry};

const PROCESS_GRID: &str = key!(Common.process_grid).name;
const THREADS: &str = key!(Common.threads).name;

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub experiments: Vec<Experiment>,
    /// Which of the user's values were replaced by equivalent ones.
    pub notes: Vec<String>,
}

pub fn check_size(combinations: f64) -> Result<()> {
    if combinations > MOST_COMBINATIONS as f64 {
        return Err(Error::input(format!(
            "the sweep has {combinations} combinations or more, and the limit is \
             {MOST_COMBINATIONS}; shorten its lists, split it, or let `tune` search"
        )));
    }
    Ok(())
}

/// Read alone, since other common settings may still be shorthands such as `all`.
pub fn replicas(config: &Config) -> usize {
    config.get(key!(Common.replicas)).unwrap_or(1)
}

/// The combinations of a request, with `process-grid = all` spelled out.
pub fn expand(request: &Request, ranks: usize) -> Result<Vec<(Config, usize)>> {
    check_size(request.count())?;
    let mut combinations = Vec::new();
    for (config, repeat) in request.combinations() {
        if config.value(PROCESS_GRID).is_some_and(|grid| grid == "all") {
            for shape in Shape::all((ranks / replicas(&config)).max(1)) {
                let mut config = config.clone();
                config.set(PROCESS_GRID, shape);
                combinations.push((config, repeat));
            }
        } else {
            combinations.push((config, repeat));
        }
        check_size(combinations.len() as f64)?;
    }
    Ok(combinations)
}

/// Every different experiment that `requests` ask for. Not collective.
pub fn plan(requests: &[Request], session: &Session) -> Result<Plan> {
    let mut plan = Plan::default();
    let (mut seen, mut noted, mut copies) = (HashSet::new(), HashSet::new(), HashMap::new());
    let mut count = 0;
    for request in requests {
        let copy = *copies.entry(request.key()).and_modify(|copy| *copy += 1).or_insert(0);
        let combinations = expand(request, session.comm.size())?;
        count += combinations.len();
        check_size(count as f64)?;
        let (sweeps, settings) = (combinations.len() > 1, request.workload.settings());
        for (config, repeat) in combinations {
            let resolved = resolve(request.workload, config.clone(), session);
            let mut experiment =
                resolved.map_err(|error| Error::input(format!("{}{error}", request.origin)))?;
            (experiment.repeat, experiment.samples) = (repeat + copy, request.samples);
            for (name, given, used) in replaced(&settings, &config, &experiment.config) {
                if noted.insert((request.workload.name, name)) {
                    let when = if sweeps { "in some combinations, which run once" } else { "here" };
                    let workload = request.workload.name;
                    plan.notes.push(format!(
                        "{workload}: {name}={given} does the same as {name}={used} {when}"
                    ));
                }
            }
            for name in dropped(&settings, &config, &experiment) {
                if noted.insert((request.workload.name, name))
                    && has_no_effect(name, &config, &experiment, session)
                {
                    let when = if sweeps { "in some combinations" } else { "here" };
                    let workload = request.workload.name;
                    plan.notes.push(format!("{workload}: {name} has no effect {when}"));
                }
            }
            let rivals = rivals(&experiment, session)?;
            for mut experiment in [experiment].into_iter().chain(rivals) {
                let key = experiment.config.key(|_| true);
                if seen.insert((request.workload.name, key, experiment.repeat)) {
                    experiment.index = plan.experiments.len();
                    plan.experiments.push(experiment);
                }
            }
        }
    }
    Ok(plan)
}

/// What the workload wants timed beside an experiment.
fn rivals(experiment: &Experiment, session: &Session) -> Result<Vec<Experiment>> {
    let &Experiment { workload, ref config, repeat, samples, .. } = experiment;
    let rival = |choices: Choices| {
        let mut config = config.clone();
        choices.iter().for_each(|&(name, value)| config.give(name, value.into()));
        Ok(Experiment { repeat, samples, ..resolve(workload, config, session)? })
    };
    workload.rivals(config, &session.site(replicas(config))).into_iter().map(rival).collect()
}

/// The user's values that resolving changed: the name, the value given and the value used.
fn replaced(
    settings: &[Setting],
    given: &Config,
    resolved: &Config,
) -> Vec<(&'static str, String, String)> {
    let change = |setting: &Setting| {
        let (before, after) = (given.value(setting.name)?, resolved.value(setting.name)?);
        let changed = given.given(setting.name) && setting.sweeps() && before != after;
        changed.then(|| (setting.name, setting.show(before), setting.show(after)))
    };
    settings.iter().filter_map(change).collect()
}

/// The user's settings that resolving took out.
fn dropped(settings: &[Setting], given: &Config, resolved: &Experiment) -> Vec<&'static str> {
    let names = settings.iter().filter(|setting| !setting.is_shorthand).map(|setting| setting.name);
    names.filter(|name| given.given(name) && !resolved.config.has(name)).collect()
}

/// Whether the experiment is the same without this setting, which may instead have become others.
fn has_no_effect(name: &str, given: &Config, resolved: &Experiment, session: &Session) -> bool {
    let mut without = given.clone();
    without.withdraw(name);
    resolve(resolved.workload, without, session)
        .is_ok_and(|other| other.config.key(|_| true) == resolved.config.key(|_| true))
}

/// Completes and checks one combination. One that cannot run here comes back with its `skip`.
pub fn resolve(
    workload: &'static Entry,
    mut config: Config,
    session: &Session,
) -> Result<Experiment> {
    let settings = workload.settings();
    let site = session.site(replicas(&config));
    if !config.has(THREADS) {
        config.set(THREADS, session.threads);
    }
    let checked = check(workload, &settings, &mut config, session, &site);
    if !config.has(PROCESS_GRID) {
        config.set(PROCESS_GRID, Shape::new(1, site.ranks));
    }
    config.order_as(&settings);
    match checked {
        Ok(memory) => Ok(Experiment::new(workload, config, memory)),
        Err(Error::Skip(reason)) => {
            Ok(Experiment { skip: Some(reason), ..Experiment::new(workload, config, 0) })
        }
        Err(error) => Err(Error::input(error)),
    }
}

/// Gives the memory that a rank needs.
fn check(
    workload: &Entry,
    settings: &[Setting],
    config: &mut Config,
    session: &Session,
    site: &Site,
) -> Result<u64> {
    let transports = || settings.iter().filter(|setting| matches!(setting.kind, Kind::Transport));
    for setting in transports() {
        let numbered =
            config.value(setting.name).and_then(|value| Options::from_worley(&plain(value)));
        if let Some(options) = numbered.filter(|options| options.overlap == Overlap::Compute) {
            config.set(setting.name, options.transport);
            config.give(key!(Common.overlap).name, options.overlap.to_string().into());
        }
    }
    check_ranks(&config.read()?, session.comm.size(), site)?;
    paths::fill_placeholders(settings, config, false)?;
    paths::check_inputs(settings, config)?;
    let kinds = |config: &Config| -> Vec<(&str, TransportKind)> {
        transports()
            .filter_map(|setting| Some((setting.name, config.field(setting.name).ok()?)))
            .collect()
    };
    let settle_puts = |config: &mut Config| {
        if !kinds(config).iter().any(|(_, kind)| kind.transport().uses_put_threads()) {
            config.reset(&[key!(Common.put_threads).name]);
        }
    };
    settle_puts(config);
    let mut memory = workload.resolve(config, site)?;
    settle_puts(config);
    paths::fill_placeholders(settings, config, true)?;

    if let Some((name, kind)) =
        kinds(config).into_iter().find(|(_, kind)| kind.needs_shmem() && !cfg!(feature = "shmem"))
    {
        return Err(Error::skip(format!(
            "{name} {kind} needs OpenSHMEM; build with `--features shmem` on an Open MPI that has \
             liboshmem, as `make build` does"
        )));
    }
    if let Some((name, kind)) =
        kinds(config).into_iter().find(|(_, kind)| kind.transport().needs_mpi() && !site.is_mpi)
    {
        let way_out = if cfg!(feature = "mpi") {
            "start with mpirun instead of --ranks"
        } else {
            "build with the mpi feature"
        };
        return Err(Error::skip(format!("{name} {kind} needs MPI; {way_out}")));
    }
    if config.read::<Common>()?.buffers == Buffers::Cold {
        memory = memory.saturating_add(Bench::flush_bytes());
    }
    if memory > site.memory {
        return Err(Error::skip(format!(
            "the problem needs {} of memory on each rank, and {} is free; make it smaller or \
             use more nodes",
            format_bytes(memory),
            format_bytes(site.memory)
        )));
    }
    Ok(memory)
}

fn check_ranks(common: &Common, ranks: usize, site: &Site) -> Result<()> {
    let replicas = common.replicas;
    if !ranks.is_multiple_of(replicas) {
        let ranks = counted(ranks, "rank");
        return Err(Error::skip(format!(
            "replicas: {replicas} copies cannot share {ranks} equally; choose a divisor"
        )));
    }
    match common.process_grid {
        Some(shape) if shape.ranks() != site.ranks as u128 => {
            let fitting: Vec<String> =
                Shape::all(site.ranks).iter().map(Shape::to_string).collect();
            Err(Error::skip(format!(
                "process-grid {shape} needs {} ranks, and {} has {}; start that many, or choose \
                 from {}",
                shape.ranks(),
                if replicas == 1 { "this job" } else { "each replica" },
                site.ranks,
                fitting.join(", ")
            )))
        }
        _ => Ok(()),
    }
}
