//! Measures which way to communicate is fastest on this machine.
//!
//! A workload ([`workloads`]) declares its [`settings`] and sets up a job, which [`measure`] times.
//! The time and the job's [`metrics`] become a row of the [`results`]. A [`sweep`] does this for
//! every combination that flags or a file ask for, and [`tune`] does it for the combinations that
//! its search picks. The [`report`] reads the result files. [`launch`] starts the ranks, and
//! [`record`] watches a program that starts its own. `layers.rs` tests the order of the modules.

mod cli;
mod doctor;
mod error;
mod files;
mod launch;
#[cfg(test)]
mod layers;
mod measure;
mod metrics;
mod record;
mod report;
mod results;
mod settings;
mod sweep;
#[cfg(test)]
mod testing;
mod tune;
mod units;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ArgMatches;

use crate::cli::value;
use crate::error::{Error, Result};
use crate::report::compare;
use crate::sweep::file::{self, Study};
use crate::sweep::{Flags, Request, presets};

fn main() -> ExitCode {
    let status = match cli::parse(std::env::args_os().collect()) {
        Ok(matches) => dispatch(&matches).unwrap_or_else(|error| launch::once(|| Err(error))),
        Err(usage) => launch::once(|| {
            // As in `launch::tell`, a failure to print has nowhere to go.
            let _ = usage.print();
            Ok(usage.exit_code() as u8)
        }),
    };
    ExitCode::from(status)
}

fn dispatch(matches: &ArgMatches) -> Result<u8> {
    let (name, matches) = subcommand(matches)?;
    let files =
        || matches.get_many("files").into_iter().flatten().cloned().collect::<Vec<PathBuf>>();
    Ok(match name {
        "run" => run(matches)?,
        "tune" => tune(matches)?,
        "record" => record::run(&record::Request {
            output: value(matches, "output").unwrap_or_default(),
            mpicc: value(matches, "mpicc"),
            dry_run: value(matches, "dry-run").unwrap_or(false),
            words: matches.get_many("program").into_iter().flatten().cloned().collect(),
        }),
        "presets" => {
            launch::once(|| presets::show(value(matches, "name"), value(matches, "ranks")))
        }
        "report" => launch::once(|| {
            report::write(&files(), &value::<PathBuf>(matches, "output").unwrap_or_default())
        }),
        "compare" => {
            launch::once(|| compare::run(&files(), value(matches, "threshold").unwrap_or_default()))
        }
        "doctor" => launch::run(Flags::read(matches)?.start, &doctor::run),
        "completions" => launch::once(|| completions(matches)),
        workload => {
            let (request, mut flags) = (request(workload, matches)?, Flags::read(matches)?);
            flags.start.threads = sweep::thread_use(std::slice::from_ref(&request));
            launch::run(flags.start, &|session| {
                sweep::run(session, Ok(vec![request.clone()]), &flags)
            })
        }
    })
}

fn subcommand(matches: &ArgMatches) -> Result<(&str, &ArgMatches)> {
    matches.subcommand().ok_or_else(|| Error::input("name a command; --help lists them"))
}

fn request(workload: &str, matches: &ArgMatches) -> Result<Request> {
    let mut request = Request::new(workloads::find(workload).map_err(Error::Input)?, String::new());
    cli::apply(matches, &mut request)?;
    Ok(request)
}

fn run(matches: &ArgMatches) -> Result<u8> {
    let mut flags = Flags::read(matches)?;
    let name: PathBuf = value(matches, "study").unwrap_or_default();
    let preset = presets::find(&name.to_string_lossy()).filter(|_| !name.is_file());
    // A file is read once, since it may be a pipe. A preset is fitted when the ranks are known.
    let text = preset.is_none().then(|| read_experiment_file(&name));
    let study = |ranks| -> Result<Study> {
        let text = preset
            .map(|preset| Ok(preset.fit(ranks)))
            .or(text.clone())
            .unwrap_or(Ok(String::new()))?;
        let mut study = file::parse(&name.to_string_lossy(), &text)?;
        study.requests.iter_mut().try_for_each(|request| cli::apply(matches, request))?;
        Ok(study)
    };
    // Rank 0's reading is the one that counts, but these are needed before it can be shared.
    let early = study(launch::expected_ranks(flags.start.ranks).unwrap_or(1)).unwrap_or_default();
    flags.start.threads = sweep::thread_use(&early.requests);
    flags.start.timeout = flags.start.timeout.or(early.timeout);
    flags.study = early.name.clone();
    flags.source = preset.is_none().then(|| name.clone());
    Ok(launch::run(flags.start, &|session| {
        let seed = session.on_root(|| Ok(flags.seed.or(early.seed)))?;
        let requests = study(session.comm.size()).map(|study| study.requests);
        sweep::run(session, requests, &Flags { seed, ..flags.clone() })
    }))
}

fn read_experiment_file(path: &Path) -> Result<String> {
    if !path.exists() && path.extension().is_none() {
        let known: Vec<_> = presets::names().collect();
        return Err(Error::input(settings::unknown(
            "file or preset",
            &path.to_string_lossy(),
            &known,
        )));
    }
    files::read_text(path, file::LARGEST)
}

fn tune(matches: &ArgMatches) -> Result<u8> {
    let (workload, matches) = subcommand(matches)?;
    #[cfg(feature = "mpi")]
    if workload == "mpi" {
        let typed = |name: &str| matches.get_many(name).map(|texts| texts.cloned().collect());
        let budget = value(matches, "budget").unwrap_or_default();
        return tune::mpi::run(&tune::mpi::Request::read(&typed)?, budget, &Flags::read(matches)?);
    }
    let (request, mut flags) = (request(workload, matches)?, Flags::read(matches)?);
    flags.start.threads = sweep::thread_use(std::slice::from_ref(&request));
    let budget: f64 = value(matches, "budget").unwrap_or_default();
    let started = std::time::Instant::now();
    Ok(launch::run(flags.start, &|session| {
        tune::run(session, &request, budget - started.elapsed().as_secs_f64(), &flags)
    }))
}

fn completions(matches: &ArgMatches) -> Result<u8> {
    let mut script = Vec::new();
    if let Some(shell) = value::<clap_complete::Shell>(matches, "shell") {
        clap_complete::generate(shell, &mut cli::command(), "bench-cli", &mut script);
    }
    launch::print(&String::from_utf8_lossy(&script)).map(|()| 0)
}
