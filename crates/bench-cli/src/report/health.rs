//! Whether the machine is sound: its limits, and its slow nodes, links and ranks.

use super::charts::{self, Bar};
use super::html::{code, escape, figure, list};
use super::names::{joined, with_case};
use super::opening::{Opening, Tone};
use super::source::Source;
use super::{figures, matrix};
use crate::metrics::{
    LINK_MATRIX, RankTime, SLOW_LINKS, SLOW_NODES, SLOW_RANKS, SLOWEST_RANKS, USUAL_SECONDS,
};
use crate::results::{Limit, Record, Section, limits, table};
use crate::units::{counted, format_seconds};

/// The most lines that the top of the page gives to one kind of fault.
const MOST_LINES: usize = 12;

/// Each file's verdict on its limits, and what broke them.
pub fn verdicts(sources: &[Source]) -> String {
    let of_source = |Source { file, title, .. }: &Source| {
        let verdict = limits::verdict(&file.results, file.pending)?;
        let class = if verdict.starts_with("PASS") { "sure" } else { "alarming" };
        let (text, broken) =
            (with_case(&verdict, title), first_lines(&limits::broken(&file.results)));
        Some(format!(
            "<div class=\"advice {class}\"><b>{}</b>\n{}</div>\n",
            escape(&text),
            list(&broken)
        ))
    };
    sources.iter().filter_map(of_source).collect()
}

fn first_lines(lines: &[String]) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_LINES);
    let shown = lines.iter().take(MOST_LINES).map(|line| escape(line));
    shown.chain((more > 0).then(|| format!("The tables below have {more} more."))).collect()
}

fn slow_notes(row: &Record) -> impl Iterator<Item = &String> {
    row.notes.iter().filter(|note| note.starts_with("slow "))
}

/// Sentences in HTML that name the slow parts.
pub fn findings(sources: &[Source]) -> Vec<String> {
    let mut lines = Vec::new();
    for source in sources {
        for section in source.sections() {
            for row in section.rows() {
                let case = joined([source.title.clone(), row.subject(section.varying())]);
                lines.extend(slow_notes(row).map(|note| with_case(note, &case) + "."));
            }
        }
    }
    first_lines(&lines).iter().map(|line| format!("<b>{line}</b>")).collect()
}

/// The opening of a page whose last launch has a slow part or a broken limit.
pub fn alarm(sources: &[Source]) -> Option<Opening> {
    let source = sources.last()?;
    let sections = source.sections();
    let find = |test: fn(&Record) -> bool| {
        sections.iter().find_map(|section| Some((section, section.rows().find(|row| test(row))?)))
    };
    if let Some((section, row)) = find(|row| slow_notes(row).next().is_some()) {
        let rows = || source.file.results.iter().map(|row| &row.metrics);
        let nodes =
            rows().flat_map(|metrics| metrics.get(SLOW_NODES)).flatten().map(|node| node.host);
        let ranks =
            rows().flat_map(|metrics| metrics.get(SLOW_RANKS)).flatten().map(|rank| rank.host);
        let hosts = std::collections::BTreeSet::from_iter(nodes.chain(ranks));
        let named = joined(hosts.iter().take(4).map(|host| code(host)));
        let advice = match hosts.len() {
            0 => "Check the slow links before you use this machine.".into(),
            1..=4 => format!(
                "Check {}, {named}, and keep jobs away until the fault is repaired.",
                counted(hosts.len(), "host")
            ),
            all => format!("Check {all} hosts, among them {named}, and keep jobs away from them."),
        };
        let evidence = escape(slow_notes(row).next()?);
        let reasons = vec![format!(
            "A parallel job runs at the pace of its slowest part. The test found a {evidence}."
        )];
        let chart = figure_of(row, section).unwrap_or_else(|| figures::first(section));
        return Some(Opening { tone: Tone::Alarming, advice, reasons, chart });
    }
    let (section, _) = find(|row| row.limit == Some(Limit::Broken))?;
    let broken = limits::broken(&source.file.results);
    Some(Opening {
        tone: Tone::Alarming,
        advice: format!(
            "Do not accept this machine yet: {} broke a limit.",
            counted(broken.len(), "result")
        ),
        reasons: vec![format!("The first is {}.", escape(broken.first()?))],
        chart: figures::first(section),
    })
}

/// The opening of a page whose last launch searched for faults and found none. With `is_due`, the
/// launch was meant to search, even if it did not get that far.
pub fn all_clear(sources: &[Source], is_due: bool) -> Option<Opening> {
    let Source { file, .. } = sources.last()?;
    let has = |test: fn(&Record) -> bool| file.results.iter().any(test);
    // With fewer nodes or ranks, there is nothing to compare them with.
    let links = file.machine.nodes > 2 && has(|row| row.metrics.has(SLOW_LINKS));
    let ranks = file.machine.ranks > 1 && has(|row| row.metrics.has(SLOW_RANKS));
    let sections = (links || ranks || is_due).then(|| sources.last().map(Source::sections))??;
    let verdict = limits::verdict(&file.results, file.pending);
    let checked = [
        Some(match ranks {
            true => "No rank computes more slowly than the others.",
            false => "The ranks were not compared.",
        }),
        Some(match links {
            true => "No node or link is slower than the others.",
            false => "The links were not compared, which takes three nodes or more.",
        }),
        verdict.is_none().then_some(
            "No limits were set, so compare the speeds below with those that you were promised.",
        ),
    ];
    let is_busy = table::busy_note(file.results.iter()).is_some();
    let is_whole = (links || ranks)
        && file.pending == 0
        && !has(|row| row.status == crate::results::Status::Failed)
        && verdict.is_none_or(|verdict| verdict.starts_with("PASS"));
    let (tone, advice) = match (is_whole, is_busy) {
        (false, _) => (
            Tone::Doubtful,
            "Complete the test: it found no fault, but some of it failed or did not run.",
        ),
        (_, true) => (
            Tone::Doubtful,
            "Repeat the test on idle nodes: it found no fault, but other processes disturbed it.",
        ),
        _ => (Tone::Sure, "Use this machine: the test found no fault."),
    };
    Some(Opening {
        tone,
        advice: advice.into(),
        reasons: vec![Vec::from_iter(checked.into_iter().flatten()).join(" ")],
        chart: (sections.iter().flat_map(self::figures).next())
            .or_else(|| sections.first().map(figures::first))
            .unwrap_or_default(),
    })
}

/// The matrix of each row that timed all pairs of nodes, and the bars of each that timed all ranks.
pub fn figures(section: &Section) -> Vec<String> {
    section.rows().filter_map(|row| figure_of(row, section)).collect()
}

fn figure_of(row: &Record, section: &Section) -> Option<String> {
    let case = super::names::problem(row, &[]);
    let case = if case.is_empty() { row.describe(section.varying()) } else { case };
    node_matrix(row, &case).or_else(|| rank_bars(row, &case))
}

fn node_matrix(row: &Record, case: &str) -> Option<String> {
    let (usual, links) = (row.metrics.get(USUAL_SECONDS)?, row.metrics.get(LINK_MATRIX)?);
    let cell = |a: usize, b: usize| {
        let seconds = links.between(a, b)?;
        Some((seconds / usual - 1.0, format_seconds(seconds)))
    };
    let key = format!(
        "<p class=dim>A typical link takes {}. The darkest colour means twice that or more, so a slow \
         node shows as a dark cross.</p>\n",
        format_seconds(usual)
    );
    let caption = with_case("Time between each pair of nodes", case);
    Some(figure(
        &caption,
        &(matrix::draw("node", &links.labels, &cell) + &key),
        links.labels.len() > 24,
    ))
}

fn rank_bars(row: &Record, case: &str) -> Option<String> {
    let (slowest, slow) = (row.metrics.get(SLOWEST_RANKS)?, row.metrics.get(SLOW_RANKS)?);
    let bar = |&RankTime { rank, seconds, .. }: &RankTime| {
        let is_slow = slow.iter().any(|entry| entry.rank == rank);
        let (name, value) = (format!("rank {rank}"), format_seconds(seconds));
        let colour = if is_slow { charts::colour(1) } else { charts::PLAIN };
        Bar { parts: vec![(seconds, colour, name.clone())], name, interval: None, value }
    };
    let bars: Vec<Bar> = slowest.iter().map(bar).collect();
    let caption = with_case("Time of the slowest ranks for the same work", case);
    Some(figure(&caption, &charts::bars(&bars), false))
}
