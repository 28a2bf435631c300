//! What the replay of a recording says about the program's own MPI calls.

use super::{Gain, Record, Section};
use crate::metrics::{CALLS, IS_BASELINE, RECORDED_MESSAGE_SHARE, RECORDED_MPI_SHARE};
use crate::units::{format_seconds, percent};

/// A sentence for each problem whose rows hold the program's own way and some other.
pub fn of(section: &Section) -> Vec<String> {
    section.groups.iter().filter_map(|rows| sentence(rows)).collect()
}

fn sentence(rows: &[&Record]) -> Option<String> {
    let is_baseline = |row: &Record| row.metrics.get(IS_BASELINE) == Some(true);
    let own = rows.iter().copied().find(|row| is_baseline(row))?;
    let best = Record::fastest(rows.iter().copied().filter(|row| !is_baseline(row)))?;
    let (now, then) = (own.time()?.median, best.median());
    let (own_calls, best_calls) = (own.metrics.get(CALLS)?, best.metrics.get(CALLS)?);
    let opening =
        format!("the program uses {own_calls}, and its step takes {} here.", format_seconds(now));
    Some(match best.gain_over(own) {
        Gain::Real => format!(
            "{opening} Change to {best_calls}: the step then takes {}, which is {:.0}% less, \
             and {}",
            format_seconds(then),
            100.0 * (1.0 - then / now),
            saving(own, best)?,
        ),
        Gain::Unsure(_) => {
            format!("{opening} The samples cannot tell whether other calls are faster")
        }
        Gain::None => format!("{opening} Keep those calls, since none of the others is faster"),
    })
}

/// What the recorded program would save with the calls of `best` in place of its `own`.
pub fn saving(own: &Record, best: &Record) -> Option<String> {
    let share = (1.0 - best.median() / own.median()) * own.metrics.get(RECORDED_MPI_SHARE)?;
    // Only the messages change, however large their part of the replayed step is.
    let share = share.min(own.metrics.get(RECORDED_MESSAGE_SHARE).unwrap_or(share));
    Some(format!("would save about {} of the recorded run", percent(share)))
}
