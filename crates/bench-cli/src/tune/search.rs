//! The order of the search: layouts first, then one method at a time on the best few of them.

use std::collections::HashSet;

use super::race::{Placed, Referee};
use super::space::{Candidate, Space};
use crate::error::Result;
use crate::results::Record;

/// A layout is searched if its default is within this factor of the best one: other methods
/// seldom win back more.
const PROMISING: f64 = 1.5;
const MOST_LAYOUTS: usize = 3;
/// A change must gain this factor, so that noise alone does not lead away from the default.
const WORTHWHILE: f64 = 1.02;
/// Rounds over all methods. The second finds what pays only with the first round's choices.
const ROUNDS: usize = 2;

/// Collective: finds the best way to solve one problem by `deadline`, and gives the records that
/// confirm it. The first of `starts` is the default.
pub fn search(
    referee: &Referee,
    space: &Space,
    starts: Vec<Candidate>,
    deadline: f64,
) -> Result<Vec<Record>> {
    let (bench, session) = (referee.bench, referee.bench.session);
    let part = |fraction: f64, end: f64| bench.elapsed().map(|now| now + fraction * (end - now));
    let mut layouts = candidates(referee.race(starts.clone(), part(0.2, deadline)?, PROMISING)?);
    if layouts.is_empty() {
        let refusals = starts.iter().take(1).filter_map(|start| referee.refusal(start));
        return Ok(refusals
            .filter(|record| record.status == crate::results::Status::Skipped)
            .collect());
    }
    layouts.truncate(MOST_LAYOUTS);

    let references = space.workload.references;
    let confirming = (2 + references.len()) as f64 * referee.cost(20);
    let search_end = part(0.9, deadline)?.min(deadline - confirming);
    let mut labelled = vec![("default", starts[0].clone())];
    for reference in references {
        let all = space.reference(reference, &layouts, session)?;
        let end = part(0.1, search_end)?;
        let time_to_race = all.len() > 1 && bench.elapsed()? + 2.0 * referee.cost(3) < end;
        let placed = if time_to_race {
            candidates(referee.race(all.clone(), end, 1.0)?)
        } else {
            Vec::new()
        };
        labelled.extend(placed.into_iter().chain(all).next().map(|best| (reference.name, best)));
    }

    let mut finalists = descend(referee, space, layouts, part(0.85, search_end)?)?;
    let rivals = labelled.iter().filter(|(label, _)| *label == "default" || space.is_open());
    finalists.extend(rivals.map(|(_, candidate)| candidate.clone()));
    let mut seen = HashSet::new();
    finalists.retain(|finalist| seen.insert(finalist.key()));
    if bench.elapsed()? + 2.0 * referee.cost(3) < search_end && !referee.stopped() {
        finalists = winner(referee.race(finalists, search_end, WORTHWHILE)?, &starts[0])
            .into_iter()
            .collect();
    }
    labelled.splice(..0, finalists.into_iter().take(1).map(|winner| ("opt", winner)));
    referee.confirm(&labelled, deadline)
}

fn candidates(placed: Vec<Placed>) -> Vec<Candidate> {
    placed.into_iter().map(|placed| placed.candidate).collect()
}

/// The `incumbent` if it was placed at all, or else the best.
fn winner(placed: Vec<Placed>, incumbent: &Candidate) -> Option<Candidate> {
    candidates(placed).into_iter().min_by_key(|candidate| candidate.key() != incumbent.key())
}

/// Improves each of `leaders` by racing the values of one method at a time.
fn descend(
    referee: &Referee,
    space: &Space,
    mut leaders: Vec<Candidate>,
    deadline: f64,
) -> Result<Vec<Candidate>> {
    let (bench, session) = (referee.bench, referee.bench.session);
    let mut raced = HashSet::new();
    let per_round = leaders.len() * space.axes.len();
    for round in 0..ROUNDS {
        for turn in 0..per_round {
            // The best layout goes first, in case the time runs out.
            let (leader, axis) =
                (&mut leaders[turn / space.axes.len()], &space.axes[turn % space.axes.len()]);
            let field = space.along(axis, leader, session)?;
            let mut keys: Vec<String> = field.iter().map(Candidate::key).collect();
            keys.sort();
            if field.len() < 2 || !raced.insert(keys) || referee.stopped() {
                continue;
            }
            let now = bench.elapsed()?;
            if now + 2.0 * referee.cost(3) > deadline {
                referee.pass_over(&field);
                continue;
            }
            // An equal share of what is left, or what it takes to try them all if that is more.
            let turns_left = per_round - turn + (ROUNDS - 1 - round) * per_round / 2;
            let share =
                ((deadline - now) / turns_left as f64).max(field.len() as f64 * referee.cost(5));
            let placed = referee.race(field, deadline.min(now + share), WORTHWHILE)?;
            if let Some(winner) = winner(placed, leader) {
                *leader = winner;
            }
        }
    }
    Ok(leaders)
}
