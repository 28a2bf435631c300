//! What the results say, in words.

use commlayer::measure::Verdict;

use super::Source;
use super::figures::{method, size_axis};
use super::html::{code, escape};
use super::names::{BYTES, PROCESS_GRID};
use crate::results::{Record, Section, Status, groups};
use crate::settings::{Role, plain};
use crate::units::{counted, format_rate, format_seconds};
use crate::workloads;

/// The most problems of one workload that get a sentence each.
const MOST_SENTENCES: usize = 4;

/// Sentences in HTML.
pub(super) fn of(source: &Source) -> Vec<String> {
    let mut found = Vec::new();
    for section in source.sections() {
        let name = |settings: String| {
            format!("<b>{}</b> {}", escape(section.workload()), escape(&settings))
                .trim_end()
                .to_string()
        };
        let axis = size_axis(&section);
        let others = |rows: &&Vec<&Record>| {
            rows[0].describe(section.problem.iter().copied().filter(|name| Some(*name) != axis))
        };
        let facets = groups(section.groups.iter().filter(|rows| rows[0].time().is_some()), others);
        for facet in facets.iter().take(MOST_SENTENCES) {
            let sentence = match axis.filter(|_| facet.len() > 1) {
                Some(axis) => over_sizes(facet.clone(), axis),
                None => one_problem(facet[0]),
            };
            found.push(format!("{}: {sentence}", name(others(&facet[0]))));
        }
        if facets.len() > MOST_SENTENCES {
            found.push(format!(
                "{} has {} more below.",
                name(String::new()),
                facets.len() - MOST_SENTENCES
            ));
        }
    }
    found
}

/// Whether it is what a user gets who chooses no method.
fn is_default(row: &Record) -> bool {
    let unchanged = |(name, value)| match workloads::setting(&row.workload, name) {
        Some(setting) if setting.role == Role::Method => match setting.default {
            Some(default) => plain(value) == default,
            None => name != PROCESS_GRID || plain(value).starts_with("1x"),
        },
        _ => true,
    };
    row.label.as_ref().map_or_else(|| row.config.iter().all(unchanged), |label| label == "default")
}

fn loss(row: &Record) -> f64 {
    row.ranking.map_or(0.0, |ranking| ranking.loss)
}

fn is_behind(row: &Record) -> bool {
    row.ranking.is_some_and(|ranking| ranking.verdict == Verdict::Behind)
}

fn time(row: &Record) -> String {
    format_seconds(row.time().map_or(0.0, |time| time.median))
}

fn longer(row: &Record) -> String {
    match loss(row) {
        loss if loss < 1.0 => format!("{:.0}% longer", 100.0 * loss),
        loss => format!("{:.1} times as long", 1.0 + loss),
    }
}

/// `rows` are in the order of their ranks.
fn one_problem(rows: &[&Record]) -> String {
    let (rivals, best) = (Section::new(rows.to_vec()), rows[0]);
    let name = |row: &Record| {
        Some(method(row, &rivals.method))
            .filter(|name| !name.is_empty())
            .map_or("one run".into(), |name| code(&name))
    };
    let cost = format!("{} per {}", time(best), rivals.operation());
    let tied = rows
        .iter()
        .filter(|row| row.ranking.is_some_and(|place| place.verdict == Verdict::Tie))
        .count();
    let mut text = match best.ranking.map(|ranking| ranking.verdict) {
        None => format!("{cost}."),
        Some(Verdict::Unsure) => format!(
            "{} had the lowest median, {cost}, but there are too few samples to rank.",
            name(best)
        ),
        Some(Verdict::Tie) if tied == rows.len() => {
            format!("all {tied} methods tie, at about {cost}.")
        }
        Some(Verdict::Tie) => format!(
            "{} is fastest, at {cost}, in a tie with {}.",
            name(best),
            counted(tied - 1, "other")
        ),
        Some(_) => format!("{} is fastest, at {cost}.", name(best)),
    };
    let default = rows.iter().copied().find(|row| {
        is_default(row) && row.ranking.is_some_and(|place| place.verdict != Verdict::Unsure)
    });
    match default {
        Some(default) if is_behind(default) => {
            text += &format!(" The default takes {}.", longer(default))
        }
        Some(_) => text += " The default loses nothing.",
        None => {}
    }
    if let Some(worst) = rows.iter().rfind(|row| is_behind(row)).filter(|worst| !is_default(worst))
    {
        text += &format!(" The slowest, {}, takes {}.", name(worst), longer(worst));
    }
    if let Some(share) = best.metric("communication_share").filter(|share| *share >= 0.005) {
        text += &format!(" Packing and waiting are {:.0}% of the time.", 100.0 * share);
    }
    text
}

/// `sizes` holds the ranked rows of each size.
fn over_sizes(mut sizes: Vec<&Vec<&Record>>, axis: &str) -> String {
    sizes.sort_by_key(|rows| rows[0].config.field::<u64>(axis).ok());
    let all = Section::new(sizes.iter().flat_map(|rows| rows.iter().copied()).collect());
    let size = |row: &Record| {
        escape(&if axis == BYTES { row.show(axis) } else { format!("{} {axis}", row.show(axis)) })
    };
    let (smallest, largest) = (sizes[0][0], sizes[sizes.len() - 1][0]);
    let mut text = format!(
        "{} at {}, and {} at {}.",
        time(smallest),
        size(smallest),
        time(largest),
        size(largest)
    );
    let rates = all.rows().filter_map(|row| Some((row.metric("bytes_per_second")?, row)));
    if let Some((rate, row)) = rates.max_by(|a, b| a.0.total_cmp(&b.0)) {
        text += &format!(" Bandwidth peaks at {}, at {}.", format_rate(rate), size(row));
    }
    let leaders = all.rows().filter(|row| {
        row.ranking.is_some_and(|place| matches!(place.verdict, Verdict::Best | Verdict::Tie))
    });
    let leaders = groups(leaders, |row| method(row, &all.method));
    if let Some(wins) =
        leaders.iter().rev().max_by_key(|wins| wins.len()).filter(|_| !all.method.is_empty())
    {
        let name = code(&method(wins[0], &all.method));
        text += &format!(
            " {name} is fastest, or ties, at {} of {} sizes.",
            wins.len().min(sizes.len()),
            sizes.len()
        );
        let defaults = all.rows().filter(|row| is_default(row) && is_behind(row));
        if let Some(worst) = defaults.max_by(|a, b| loss(a).total_cmp(&loss(b))) {
            text += &format!(
                " The default loses most at {}, where it takes {}.",
                size(worst),
                longer(worst)
            );
        }
    }
    text
}

/// What a reader must know before trusting the rest.
pub(super) fn cautions(Source { file, .. }: &Source) -> Vec<String> {
    let count = |test: fn(&Record) -> bool| file.results.iter().filter(|row| test(row)).count();
    let counts = [
        (count(|row| row.status == Status::Failed), "<b>failed</b>; the reasons are at the end."),
        (
            count(|row| row.status == Status::Skipped),
            "could not run here; the reasons are at the end.",
        ),
        (file.pending, "had not finished when the file was saved."),
        (
            count(|row| row.notes.iter().any(|note| note.starts_with("oversubscribed"))),
            "had more ranks and threads than cores, which distorts times.",
        ),
    ];
    let mut found: Vec<String> = (counts.iter().filter(|(count, _)| *count > 0))
        .map(|(count, what)| format!("{} {what}", counted(*count, "experiment")))
        .collect();
    found.extend((file.build == "debug").then(|| "These times are from a debug build.".into()));
    found.extend(file.results.is_empty().then(|| "There are no results.".into()));
    found
}
