//! Where the time of an operation goes: computation, and the three kinds of parallel overhead.

use super::charts::{self, Bar};
use crate::metrics::{IDLE_SECONDS, PHASE_SECONDS, Phases};
use crate::results::Record;
use crate::units::format_seconds;

const COMMUNICATION: &str = "communication";
const COPYING: &str = "copying";
const IDLE: &str = "idle";
/// Older result files do not tell these two apart.
const COMMUNICATION_OR_IDLE: &str = "communication and idle";
/// The kinds of overhead, in warm colours.
const OVERHEADS: [(&str, &str); 4] = [
    (COMMUNICATION, "#d55e00"),
    (COMMUNICATION_OR_IDLE, "#d55e00"),
    (COPYING, "#e69f00"),
    (IDLE, "#cc79a7"),
];
/// The colours of the phases that compute.
const COOL: [&str; 7] =
    ["#0072b2", "#009e73", "#56b4e9", "#5d4e9c", "#8fd3b6", "#39434f", "#9dbcd9"];
const MOST_PHASES: usize = 16;

/// Seconds per operation in each phase that computes, and then in each kind of overhead.
pub fn of(row: &Record) -> Option<Phases> {
    let mut phases = row.metrics.get(PHASE_SECONDS)?;
    let (wait, pack) = (phases.seconds(Phases::WAIT), phases.seconds(Phases::PACK));
    phases.0.retain(|(name, _)| ![Phases::WAIT, Phases::PACK].contains(&&**name));
    phases.0.truncate(MOST_PHASES);
    phases.add(COPYING, pack);
    match row.metrics.get(IDLE_SECONDS) {
        Some(idle) => {
            phases.add(COMMUNICATION, wait - idle);
            phases.add(IDLE, idle);
        }
        None => phases.add(COMMUNICATION_OR_IDLE, wait),
    }
    phases.0.retain(|(_, seconds)| *seconds > 0.0);
    Some(phases)
}

pub fn is_overhead(phase: &str) -> bool {
    OVERHEADS.iter().any(|(name, _)| *name == phase)
}

/// The same time, with all phases that compute joined into one.
pub fn coarse(phases: &Phases) -> Phases {
    let mut joined = Phases::default();
    for (name, seconds) in &phases.0 {
        joined.add(if is_overhead(name) { name } else { "computation" }, *seconds);
    }
    joined
}

/// Each phase of any of these, with its colour. Those that compute come first.
pub fn colours<'a>(all: impl Iterator<Item = &'a Phases>) -> Vec<(&'static str, &'a str)> {
    let mut names = Vec::new();
    for (name, _) in all.flat_map(|phases| &phases.0) {
        names.extend((!names.contains(&&**name)).then_some(&**name));
    }
    let cool = COOL.into_iter().chain(std::iter::repeat(charts::GREY));
    let computing = cool.zip(names.iter().copied().filter(|name| !is_overhead(name)));
    let overheads = OVERHEADS.into_iter().filter(|(name, _)| names.contains(name));
    computing.chain(overheads.map(|(name, colour)| (colour, name))).collect()
}

/// A stacked bar for each name, with the legend.
pub fn bars(named: &[(String, Phases)]) -> String {
    let colours = colours(named.iter().map(|(_, phases)| phases));
    let bar = |(name, phases): &(String, Phases)| {
        let part = |&(colour, phase): &(&'static str, &str)| {
            let seconds = phases.seconds(phase);
            (seconds, colour, format!("{phase}: {}", format_seconds(seconds)))
        };
        let (parts, value) = (colours.iter().map(part).collect(), format_seconds(phases.total()));
        Bar { name: name.clone(), parts, interval: None, value }
    };
    charts::bars(&Vec::from_iter(named.iter().map(bar))) + &charts::legend(colours.clone())
}
