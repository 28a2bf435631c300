//! What the results of each workload say, in words.

use commlayer::measure::Verdict;

use super::html::{code, escape};
use super::names::{self, case, joined, longer, method, size_axis, with_case};
use super::source::Source;
use crate::metrics::{BYTES_PER_SECOND, COMMUNICATION_SHARE};
use crate::results::{Record, Section, Status, groups, table};
use crate::units::{counted, format_rate, format_seconds};

/// The most problems of one workload that get a sentence each.
const MOST_SENTENCES: usize = 4;

/// Sentences in HTML.
pub fn of(source: &Source, section: &Section) -> Vec<String> {
    let name = |settings: String| {
        let case = escape(&joined([source.title.clone(), settings]));
        with_case(&format!("<b>{}</b>", escape(section.workload())), &case)
    };
    let axis = size_axis(&section.problem);
    let telling = names::telling(section);
    let varying =
        Vec::from_iter(section.problem.iter().copied().filter(|name| Some(*name) != axis));
    let others = |rows: &&Vec<&Record>| case(rows[0], varying.iter().copied());
    let facets = groups(section.groups.iter().filter(|rows| rows[0].time().is_some()), others);
    let mut found = Vec::new();
    for facet in facets.iter().take(MOST_SENTENCES) {
        let (settings, sentence) = match axis.filter(|_| facet.len() > 1) {
            Some(axis) => (others(&facet[0]), over_sizes(source, facet.clone(), axis)),
            None => (names::problem(facet[0][0], &telling), one_problem(source, facet[0])),
        };
        found.push(format!("{}: {sentence}", name(settings)));
    }
    if facets.len() > MOST_SENTENCES {
        let more = counted(facets.len() - MOST_SENTENCES, "more problem");
        found.push(format!("{}: The table has {more}.", name(String::new())));
    }
    found
}

fn has_verdict(row: &Record, verdicts: &[Verdict]) -> bool {
    row.ranking.is_some_and(|place| verdicts.contains(&place.verdict))
}

fn is_behind(row: &Record) -> bool {
    has_verdict(row, &[Verdict::Behind])
}

/// `rows` are in the order of their ranks.
fn one_problem(source: &Source, rows: &[&Record]) -> String {
    let (rivals, best) = (Section::new(rows.to_vec()), rows[0]);
    let name = |row: &Record| code(&method(row, &rivals.method));
    let cost = format!("{} per {}", format_seconds(best.median()), rivals.operation());
    if !source.are_rivals(rows) {
        let why = if rows.len() > 1 && !source.communicates(best) {
            " One rank sends no messages, so the transport makes no difference."
        } else {
            ""
        };
        return format!("It takes {cost}.{why}");
    }
    let tied = rows.iter().filter(|row| has_verdict(row, &[Verdict::Tie])).count();
    let mut text = match best.ranking.map(|ranking| ranking.verdict) {
        None => format!("It takes {cost}."),
        Some(Verdict::Unsure) => format!(
            "{} looks fastest, at {cost}, but too few samples were undisturbed to be sure.",
            name(best)
        ),
        Some(Verdict::Tie) if tied == rows.len() => {
            format!("The {tied} methods tie, at about {cost}.")
        }
        Some(Verdict::Tie) => format!(
            "{} is fastest, at {cost}, and ties with {}.",
            name(best),
            counted(tied - 1, "other method")
        ),
        Some(_) => format!("{} is fastest, at {cost}.", name(best)),
    };
    let longer = |row: &Record| longer(1.0 + row.loss());
    match rows.iter().find(|row| row.is_default()) {
        Some(default) if is_behind(default) => {
            text += &format!(" The default takes {}.", longer(default))
        }
        Some(default) if std::ptr::eq(*default, best) => text += " That is the default.",
        Some(default) if default.leads() => text += " The default is as fast.",
        _ => {}
    }
    if let Some(worst) = rows.iter().rfind(|row| is_behind(row)).filter(|row| !row.is_default()) {
        text += &format!(" The slowest, {}, takes {}.", name(worst), longer(worst));
    }
    let share = best.metrics.get(COMMUNICATION_SHARE).filter(|_| source.communicates(best));
    if let Some(share) = share.filter(|share| *share >= 0.005) {
        text += &format!(" Communication is {:.0}% of the fastest time.", 100.0 * share);
    }
    text
}

/// `sizes` holds the ranked rows of each size.
fn over_sizes(source: &Source, mut sizes: Vec<&Vec<&Record>>, axis: &str) -> String {
    sizes.sort_by_key(|rows| rows[0].config.field::<u64>(axis).ok());
    let all = Section::new(sizes.iter().flat_map(|rows| rows.iter().copied()).collect());
    let size = |row: &Record| escape(&case(row, [axis]));
    let (smallest, largest) = (sizes[0][0], sizes[sizes.len() - 1][0]);
    let mut text = format!(
        "One {} takes {} at {}, and {} at {}.",
        all.operation(),
        format_seconds(smallest.median()),
        size(smallest),
        format_seconds(largest.median()),
        size(largest)
    );
    if !source.communicates(smallest) {
        return text;
    }
    let rates = all.rows().filter_map(|row| Some((row.metrics.get(BYTES_PER_SECOND)?, row)));
    if let Some((rate, row)) = rates.max_by(|a, b| a.0.total_cmp(&b.0)) {
        text += &format!(" The highest bandwidth is {}, at {}.", format_rate(rate), size(row));
    }
    let leaders = groups(all.rows().filter(|row| row.leads()), |row| method(row, &all.method));
    if let Some(wins) =
        leaders.iter().rev().max_by_key(|wins| wins.len()).filter(|_| !all.method.is_empty())
    {
        let name = code(&method(wins[0], &all.method));
        text += &format!(
            " {name} is fastest, or ties, at {} of {} sizes.",
            wins.len().min(sizes.len()),
            sizes.len()
        );
        let defaults = all.rows().filter(|row| row.is_default() && is_behind(row));
        if let Some(worst) = defaults.max_by(|a, b| a.loss().total_cmp(&b.loss())) {
            text += &format!(
                " The default loses most at {}, where it takes {}.",
                size(worst),
                longer(1.0 + worst.loss())
            );
        }
    }
    text
}

/// What a reader must know before trusting the results, as sentences in HTML.
pub fn cautions(sources: &[Source]) -> Vec<String> {
    let files = || sources.iter().map(|source| &source.file);
    let rows = || files().flat_map(|file| &file.results);
    let count = |test: fn(&Record) -> bool| rows().filter(|row| test(row)).count();
    let counts = [
        (count(|row| row.status == Status::Failed), "<b>failed</b>. The reasons are at the end."),
        (
            count(|row| row.status == Status::Skipped),
            "could not run here. The reasons are at the end.",
        ),
        (
            files().fold(0, |sum: usize, file| sum.saturating_add(file.pending)),
            "had not finished when the results were saved.",
        ),
        (
            count(Record::is_oversubscribed),
            "had more ranks and threads than cores, so their times include waiting for a core.",
        ),
    ];
    let mut found: Vec<String> = (counts.iter().filter(|(count, _)| *count > 0))
        .map(|(count, what)| format!("{} {what}", counted(*count, "experiment")))
        .collect();
    for source in sources {
        let note =
            table::busy_note(source.file.results.iter()).map(|note| names::capitalised(&note));
        found.extend(note.map(|note| escape(&with_case(&note, &source.title)) + "."));
    }
    if files().any(|file| file.build == "debug") {
        found.push(
            "These times are from a debug build, which is much slower than a release.".into(),
        );
    }
    found
}
