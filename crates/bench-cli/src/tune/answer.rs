//! The last lines of `tune`: what to use, what that gains, and what came next.

use commlayer::measure::Verdict;

use super::problem::Problem;
use crate::results::{Record, Status, UNTRIED, rank};
use crate::settings::Role;
use crate::units::format_seconds;
use crate::workloads;

pub fn is_cut_short(opt: &Record) -> bool {
    opt.metric(UNTRIED) > Some(0.0)
}

pub fn is_opt(record: &Record) -> bool {
    record.label.as_deref() == Some("opt") && record.status == Status::Ok
}

/// The answer for one problem, unless it has no confirmed choice.
pub fn answer(problem: &Problem) -> Option<String> {
    let mut rows = problem.rows.clone();
    rank(&mut rows);
    let opt = rows.iter().find(|row| is_opt(row))?;
    let command = format!("{}{}", opt.workload, flags(opt, |name| !opt.is_routine(name)));
    if problem.has_no_choice() {
        return Some(format!(
            "\nUse: {command}\nThere is nothing to tune, because all candidates run the same code with \
             these settings and ranks.\n"
        ));
    }
    let heading = if is_cut_short(opt) { "The fastest so far is" } else { "Use" };
    let mut text = format!("\n{heading}: {command}\n{}\n", gain(opt, &rows)?);
    if !problem.runners_up.is_empty() {
        text += "Runners-up, from fewer samples:\n";
    }
    for (row, ratio) in &problem.runners_up {
        let differs = |name: &str| {
            let is_method = workloads::role(&row.workload, name) == Role::Method;
            is_method && row.config.value(name) != opt.config.value(name)
        };
        text += &format!("  {:+4.0}% with{}\n", 100.0 * (ratio - 1.0), flags(row, differs));
    }
    Some(text)
}

/// The settings of `row` that are `wanted`, as flags with a space before each.
fn flags(row: &Record, wanted: impl Fn(&str) -> bool) -> String {
    let names = row.config.iter().map(|(name, _)| name).filter(|name| wanted(name));
    let of =
        |name| row.config.list(name).into_iter().map(move |value| format!(" --{name} {value}"));
    names.flat_map(of).collect()
}

/// A sentence that compares the choice with the default.
fn gain(opt: &Record, rows: &[Record]) -> Option<String> {
    let operation = workloads::find(&opt.workload).ok()?.operation;
    let seconds = opt.time()?.median;
    let time = format!("That takes {} per {operation}", format_seconds(seconds));
    let default = rows.iter().find(|row| row.label.as_deref() == Some("default"));
    let Some((default, usual)) = default.and_then(|row| Some((row, row.time()?.median))) else {
        return Some(format!("{time}. The default cannot run here."));
    };
    let (own, theirs, factor) = (opt.ranking?, default.ranking?, usual / seconds);
    Some(match theirs.verdict {
        _ if default.code() == opt.code() => {
            format!("{time}. It is what the default does, so there is nothing to gain.")
        }
        Verdict::Unsure => format!(
            "{time}, and seems {factor:.2} times as fast as the default, from too few undisturbed \
             samples to be sure."
        ),
        _ if own.rank == theirs.rank => format!("{time}. It ties with the default."),
        _ => format!("{time}, and is {factor:.2} times as fast as the default."),
    })
}
