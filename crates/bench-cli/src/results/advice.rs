//! What the replay of a recording says about the program's own MPI calls.

use commlayer::measure::Verdict;

use super::{Record, Section};
use crate::units::format_seconds;

/// The metrics of a replay: its calls in words, whether those are the program's own, and the share
/// of the recorded run that MPI took without waiting for late ranks.
pub const CALLS: &str = "calls";
pub const IS_BASELINE: &str = "is_baseline";
pub const MPI_SHARE: &str = "recorded_mpi_share";

/// A sentence for each problem whose rows hold the program's own way and some other.
pub fn of(section: &Section) -> Vec<String> {
    section.groups.iter().filter_map(|rows| sentence(rows)).collect()
}

fn sentence(rows: &[&Record]) -> Option<String> {
    let is_baseline = |row: &Record| row.metrics.get(IS_BASELINE).is_some_and(|is| is == true);
    let own = rows.iter().copied().find(|row| is_baseline(row))?;
    let best = Record::fastest(rows.iter().copied().filter(|row| !is_baseline(row)))?;
    let (now, then) = (own.time()?.median, best.time()?.median);
    let [own_calls, best_calls] = [own, best].map(|row| row.metrics.get(CALLS)?.as_str());
    let (own_calls, best_calls, took) = (own_calls?, best_calls?, format_seconds(now));
    let opening = format!("the program uses {own_calls}, and its step takes {took} here.");
    Some(match own.ranking?.verdict {
        Verdict::Behind if then < now => format!(
            "{opening} Change to {best_calls}: the step then takes {}, which is {:.0}% less, and \
             would save about {:.1}% of the recorded run",
            format_seconds(then),
            100.0 * (1.0 - then / now),
            100.0 * (1.0 - then / now) * own.metric(MPI_SHARE)?,
        ),
        Verdict::Unsure => {
            format!("{opening} The samples cannot tell whether other calls are faster")
        }
        _ => format!("{opening} Keep those calls, since none of the others is faster"),
    })
}
