//! The last lines of `tune`: what to use, what that gains, and what came next.

use super::problem::Problem;
use crate::results::{Gain, Record};
use crate::settings::Role;
use crate::units::format_seconds;
use crate::workloads;

/// The answer for one problem, unless it has no confirmed choice.
pub fn answer(problem: &Problem) -> Option<String> {
    let rows = &problem.rows;
    let opt = rows.iter().find(|row| row.is_tuned())?;
    let command = format!("{}{}", opt.workload, opt.flags(|name| !opt.is_routine(name)));
    if problem.has_no_choice() {
        return Some(format!(
            "\nUse: {command}\nThere is nothing to tune, because all candidates run the same code with \
             these settings and ranks.\n"
        ));
    }
    let heading = if opt.is_cut_short() { "The fastest so far is" } else { "Use" };
    let mut text = format!("\n{heading}: {command}\n{}\n", gain(opt, rows)?);
    if !problem.runners_up.is_empty() {
        text += "Runners-up, from fewer samples:\n";
    }
    for (row, ratio) in &problem.runners_up {
        let differs = |name: &str| {
            let is_method = workloads::role(&row.workload, name) == Role::Method;
            is_method && row.config.value(name) != opt.config.value(name)
        };
        text += &format!("  {:+4.0}% with{}\n", 100.0 * (ratio - 1.0), row.flags(differs));
    }
    Some(text)
}

/// A sentence that compares the choice with the default.
fn gain(opt: &Record, rows: &[Record]) -> Option<String> {
    let operation = opt.operation();
    let seconds = opt.time()?.median;
    let time = format!("That takes {} per {operation}", format_seconds(seconds));
    let default = rows.iter().find(|row| row.label.as_deref() == Some("default"));
    let Some((default, usual)) = default.and_then(|row| Some((row, row.time()?.median))) else {
        return Some(format!("{time}. The default cannot run here."));
    };
    let factor = usual / seconds;
    Some(match opt.gain_over(default) {
        _ if default.code() == opt.code() => {
            format!(
                "{time}. That is the default, and none of the candidates that were tried beats it."
            )
        }
        Gain::Unsure(why) => {
            format!("{time}. It seems {factor:.2} times as fast as the default, but {why}.")
        }
        Gain::None if default.gain_over(opt) == Gain::Real => {
            format!(
                "{time}, but the default was faster when both were timed again. Keep the default."
            )
        }
        Gain::None => {
            format!("{time}. It ties with the default, so you can also keep the default.")
        }
        Gain::Real => format!("{time}, and is {factor:.2} times as fast as the default."),
    })
}
