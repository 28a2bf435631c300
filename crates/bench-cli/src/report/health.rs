//! Whether the machine is sound: its limits, its slow nodes, links and ranks.

use serde::Deserialize;

use super::charts::{self, Bar};
use super::html::{escape, figure, list};
use super::matrix;
use crate::results::{LinkMatrix, Record, ResultFile, Section, limits, table};
use crate::units::format_seconds;

/// The most lines that the top of the page gives to one kind of fault.
const MOST_LINES: usize = 12;

/// The verdict on a file's limits, and what broke them.
pub fn verdict(file: &ResultFile, prefix: &str) -> String {
    let Some(verdict) = limits::verdict(&file.results, file.pending) else { return String::new() };
    let class = if verdict.starts_with("PASS") { "pass" } else { "fail" };
    let broken = list(&first_lines(&limits::broken(&file.results)));
    format!("<div class=\"verdict {class}\"><b>{prefix}{}</b>\n{broken}</div>\n", escape(&verdict))
}

fn first_lines(lines: &[String]) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_LINES);
    let shown = lines.iter().take(MOST_LINES).map(|line| escape(line));
    shown.chain((more > 0).then(|| format!("The tables below have {more} more."))).collect()
}

/// Sentences in HTML that name the slow parts, or say that the search found none.
pub fn findings(file: &ResultFile) -> Vec<String> {
    let mut lines = Vec::new();
    for section in crate::results::sections(&file.results) {
        for row in section.rows() {
            let subject = format!("{} {}", row.workload, row.describe(section.varying()));
            let slow = row.notes.iter().filter(|note| note.starts_with("slow "));
            lines.extend(slow.map(|note| format!("{note} ({}).", subject.trim_end())));
        }
    }
    lines.extend(table::busy_note(file.results.iter()).map(|note| format!("{note}.")));
    let mut found: Vec<_> =
        first_lines(&lines).iter().map(|line| format!("<b>{line}</b>")).collect();
    // Too few have nothing to be compared with.
    let searches = [
        (
            &["slow_nodes", "slow_links"][..],
            file.machine.nodes > 2,
            "No node or link is slow beside the others.",
        ),
        (&["slow_ranks"], file.machine.ranks > 1, "No rank computes slowly beside the others."),
    ];
    for (metrics, are_enough, all_clear) in searches {
        let of_row = |row: &Record| -> Vec<bool> {
            metrics
                .iter()
                .filter_map(|name| Some(row.metrics.get(*name)?.as_array()?.is_empty()))
                .collect()
        };
        let clear: Vec<bool> = file.results.iter().flat_map(of_row).collect();
        found.extend(
            (are_enough && !clear.is_empty() && !clear.contains(&false)).then(|| all_clear.into()),
        );
    }
    found
}

/// The matrix of each row that timed all pairs of nodes, and the bars of each that timed all ranks.
pub fn figures(section: &Section) -> Vec<String> {
    let of_row = |row: &Record| {
        let settings = row.describe(section.varying());
        node_matrix(row, &settings).or_else(|| rank_bars(row, &settings))
    };
    section.rows().filter_map(of_row).collect()
}

fn node_matrix(row: &Record, settings: &str) -> Option<String> {
    let usual = row.metric("usual_seconds")?;
    let links = LinkMatrix::deserialize(row.metrics.get(LinkMatrix::METRIC)?).ok()?;
    let cell = |a: usize, b: usize| {
        let seconds = links.between(a, b)?;
        Some((seconds / usual - 1.0, format_seconds(seconds)))
    };
    let key = format!(
        "<p class=dim>The usual link takes {}, and the darkest twice that or more. A slow node is a \
         dark cross.</p>\n",
        format_seconds(usual)
    );
    let caption = format!("Time between each pair of nodes {settings}");
    Some(figure(
        caption.trim_end(),
        &(matrix::draw("node", &links.labels, &cell) + &key),
        links.labels.len() > 24,
    ))
}

fn rank_bars(row: &Record, settings: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Rank {
        rank: usize,
        seconds: f64,
    }
    let list = |name: &str| Vec::<Rank>::deserialize(row.metrics.get(name)?).ok();
    let (slowest, slow) = (list("slowest_ranks")?, list("slow_ranks")?);
    let bar = |&Rank { rank, seconds }: &Rank| {
        let is_slow = slow.iter().any(|entry| entry.rank == rank);
        let (name, value) = (format!("rank {rank}"), format_seconds(seconds));
        let colour = if is_slow { charts::colour(1) } else { "#9dbcd9" };
        Bar { parts: vec![(seconds, colour, name.clone())], name, interval: None, value }
    };
    let bars: Vec<Bar> = slowest.iter().map(bar).collect();
    let caption = format!("Time of the slowest ranks {settings}");
    Some(figure(caption.trim_end(), &charts::bars(&bars), false))
}
