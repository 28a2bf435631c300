//! The calls that tune a caller's closures, with a saved choice if there is one.

use super::closures::{self, Operation, Problem, agree_on_set_up};
use super::saved::{self, Entry, Key};
use super::{BUSY_SHARE, Verdict, load_probe};
use crate::{Comm, Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::cell::RefCell;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

/// How long a node is watched to learn whether it is still busy: several time slices.
const PROBE: Duration = Duration::from_millis(30);

/// Any error of a caller's closure.
pub type Failure = Box<dyn std::error::Error>;

/// One setting of a [`search`]: it lists the candidates that differ from a given one in that
/// setting alone, the most promising first.
pub type Axis<'a, C> = &'a dyn Fn(&C) -> Vec<C>;

/// The fastest candidate.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tuned<C, P> {
    /// The candidate; the same on all ranks.
    pub choice: C,
    /// A new set-up of it, which has not been run.
    pub prepared: P,
    /// How the choice was made.
    pub findings: Findings,
}

/// How a choice was made; the same on all ranks. Candidates are given as text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Findings {
    /// Whether the choice is the best, ties with others, or is unsure. An unsure choice is the one
    /// that seemed fastest, where the node was busy or the budget short.
    pub verdict: Verdict,
    /// Whether the choice was made earlier. Then nothing was timed, and the rest is empty.
    pub was_saved: bool,
    /// The seconds of an operation of each candidate that was timed, fastest first.
    pub timings: Vec<(String, f64)>,
    /// The candidates that could not be set up, and why.
    pub skipped: Vec<(String, Error)>,
    /// How many candidates the budget left no time for.
    pub untried: usize,
    /// The share of the samples' time in which a thread was ready to run and did not.
    pub disturbed_share: f64,
}

/// Collective; `candidates` must be the same on all ranks. Finds the candidate with which `run` is
/// fastest on the slowest rank. The first candidate is the default, and another must gain 2%.
///
/// `set_up` prepares a candidate, untimed; a candidate for which it fails is skipped. `run` does one
/// operation, so give it scratch data. Both are called many times, on all ranks together, and up to
/// seven set-ups are alive at once.
///
/// The choice is saved under `name`, so put into the name whatever sizes the choice depends on.
/// [`Comm::with_tuning`] sets the budget and the file.
pub fn fastest<C: Clone + Debug, P>(
    comm: &Comm,
    name: &str,
    candidates: &[C],
    mut set_up: impl FnMut(&C) -> Result<P, Failure>,
    mut run: impl FnMut(&mut P) -> Result<(), Failure>,
) -> Result<Tuned<C, P>> {
    let mut labels = Vec::<String>::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let label = format!("{candidate:?}");
        labels.push(if labels.contains(&label) { format!("{label} #{index}") } else { label });
    }
    let find = |label: &str| match labels.iter().position(|known| known == label) {
        Some(index) => Ok(&candidates[index]),
        None => Err(Error::Invalid(format!("{label} is not one of the candidates"))),
    };
    let Tuned { choice, prepared, findings } = tune(
        comm,
        Request { name, work: 0, starts: labels.clone(), axes: 0, along: &no_axes },
        &mut |label| set_up(find(label)?).map_err(own_error),
        &mut |prepared| run(prepared).map_err(own_error),
    )?;
    Ok(Tuned { choice: find(&choice)?.clone(), prepared, findings })
}

/// Collective. As [`fastest`], for candidates that are combinations of several settings.
///
/// It times each of `starts`, and then each change along one of the `axes` on the best of them. If
/// the budget allows, it combines the changes that helped, and does the same on other good starts.
pub fn search<C: Serialize + DeserializeOwned, P>(
    comm: &Comm,
    name: &str,
    starts: &[C],
    axes: &[Axis<'_, C>],
    mut set_up: impl FnMut(&C) -> Result<P, Failure>,
    mut run: impl FnMut(&mut P) -> Result<(), Failure>,
) -> Result<Tuned<C, P>> {
    let unfit = |cause| Error::Invalid(format!("a candidate cannot be kept as JSON: {cause}"));
    let read = |text: &str| serde_json::from_str::<C>(text).map_err(unfit);
    let write = |all: &[C]| -> Result<Vec<String>> {
        all.iter().map(|one| serde_json::to_string(one).map_err(unfit)).collect()
    };
    let along = |axis: usize, from: &str| write(&axes[axis](&read(from)?));
    let starts = comm.agree(write(starts))?;
    let Tuned { choice, prepared, findings } = tune(
        comm,
        Request { name, work: 0, starts, axes: axes.len(), along: &along },
        &mut |text| set_up(&read(text)?).map_err(own_error),
        &mut |prepared| run(prepared).map_err(own_error),
    )?;
    Ok(Tuned { choice: read(&choice)?, prepared, findings })
}

fn own_error(failure: Failure) -> Error {
    failure.downcast().map_or_else(|other| Error::Invalid(other.to_string()), |own| *own)
}

pub(super) fn no_axes(_: usize, _: &str) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What is to be tuned, with its candidates as text.
pub(super) struct Request<'a> {
    pub name: &'a str,
    /// A hash of this rank's work, beyond what the name says.
    pub work: u64,
    pub starts: Vec<String>,
    pub axes: usize,
    pub along: &'a dyn Fn(usize, &str) -> Result<Vec<String>>,
}

/// Collective. The only part of tuning that is compiled for each type of set-up.
pub(super) fn tune<P>(
    comm: &Comm,
    request: Request<'_>,
    set_up: &mut dyn FnMut(&str) -> Result<P>,
    run: &mut dyn FnMut(&mut P) -> Result<()>,
) -> Result<Tuned<String, P>> {
    let (set_up, run, mut prepared) = (RefCell::new(set_up), RefCell::new(run), None);
    let operation = |candidate: &str| -> Result<Operation<'_>> {
        let (mut prepared, run) = (set_up.borrow_mut()(candidate)?, &run);
        Ok(Box::new(move |count| {
            let mut run = run.borrow_mut();
            (0..count).try_for_each(|_| run(&mut prepared))
        }))
    };
    let (choice, findings) = choose(comm, request, &operation, &mut |choice| {
        prepared = Some(set_up.borrow_mut()(choice)?);
        Ok(())
    })?;
    let prepared = prepared.expect("the choice was set up");
    Ok(Tuned { choice, prepared, findings })
}

/// Collective. Recalls or measures a choice, and has it set up by `prepare`.
fn choose<'a>(
    comm: &'a Comm,
    Request { name, work, starts, axes, along }: Request<'a>,
    set_up: &dyn Fn(&str) -> Result<Operation<'a>>,
    prepare: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<(String, Findings)> {
    let budget = comm.tuning().budget;
    comm.require_same("the candidates and the budget of a measurement", &(&starts, axes, budget))?;
    let changes = starts.iter().take(1).flat_map(|first| (0..axes).map(|axis| along(axis, first)));
    let changes: Vec<_> = comm.agree(changes.collect::<Result<_>>())?;
    let key = Key::new(comm, name, (work, &starts, changes))?;

    if let Some(Entry { choice, verdict, busy, .. }) = saved::recall(comm, &key)? {
        // A choice that a busy node left unsure stands only until the node is quiet.
        let stands = !busy || load_probe(comm, PROBE)? > BUSY_SHARE;
        // A choice that this launch cannot set up is measured again too.
        if stands && agree_on_set_up(comm, prepare(&choice))?.is_ok() {
            let findings = Findings {
                verdict,
                was_saved: true,
                timings: Vec::new(),
                skipped: Vec::new(),
                untried: 0,
                disturbed_share: 0.0,
            };
            return Ok((choice, findings));
        }
    }

    let set_up = &|candidate: &str| -> Result<Operation<'_>> { set_up(candidate) };
    let problem = Problem { starts, axes, along, set_up, is_exhaustive: false };
    let closures::Outcome { choice, verdict, timings, skipped, untried, disturbed_share } =
        closures::search(comm, &problem, budget)?;
    let busy = verdict == Verdict::Unsure && disturbed_share > BUSY_SHARE;
    saved::keep(comm, &Entry { key, choice: choice.clone(), verdict, busy })?;
    agree_on_set_up(comm, prepare(&choice))??;
    Ok((choice, Findings { verdict, was_saved: false, timings, skipped, untried, disturbed_share }))
}
