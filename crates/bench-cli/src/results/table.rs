//! The ranked table on a terminal.

use commlayer::measure::{BUSY_SHARE, FEWEST_FOR_INTERVAL, Verdict};

use super::{Record, Section, Status, groups, osu, sections};
use crate::metrics::DISTURBED_SHARE;
use crate::units::counted;

const WIDTH: usize = 100;

/// The tables of all workloads, with their notes and what was skipped. The `study` of a new cluster
/// has a table for each of OSU's programs.
pub fn render(records: &[Record], study: Option<&str>) -> String {
    let has_names = study.is_some_and(|study| study.eq_ignore_ascii_case(osu::STUDY));
    let heading = |record: &Record| match osu::name(record).filter(|_| has_names) {
        Some(name) => format!("{name}, as {}", record.workload),
        None => record.workload.clone(),
    };
    let mut text = String::new();
    let ran = records.iter().filter(|record| record.status != Status::Skipped);
    for rows in groups(ran, |record| heading(record)) {
        let (heading, section) = (heading(rows[0]), Section::new(rows));
        text += &format!("\n{}", wrap(&format!("{heading}: {}", section.constants())));
        let lines = align(&section.columns());
        let mut lines = lines.iter().map(|line| format!("  {line}\n"));
        text.extend(lines.next());
        let spaced = section.groups.iter().any(|group| group.len() > 1);
        for (index, group) in section.groups.iter().enumerate() {
            text += if spaced && index > 0 { "\n" } else { "" };
            text.extend(lines.by_ref().take(group.len()));
        }
        text.extend(notes(&section).iter().map(|note| format!("note: {note}\n")));
    }
    let skipped = reasons(records, Status::Skipped);
    text += if skipped.is_empty() { "" } else { "\n" };
    text.extend(skipped.iter().map(|line| format!("skipped {line}\n")));
    text
}

/// The line of headings, then a line for each row.
pub fn align(columns: &[(String, Vec<String>)]) -> Vec<String> {
    let mut lines = vec![String::new(); columns.first().map_or(0, |(_, cells)| cells.len() + 1)];
    for (heading, cells) in columns {
        let column = || std::iter::once(heading).chain(cells);
        let width = column().map(|cell| cell.chars().count()).max().unwrap_or(0).min(200);
        let numeric =
            cells.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit() || c == '+'));
        for (line, cell) in lines.iter_mut().zip(column()) {
            *line +=
                &if numeric { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") };
        }
    }
    lines.iter().map(|line| line.trim_end().to_string()).collect()
}

fn wrap(text: &str) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("    {word}")),
        }
    }
    format!("{}\n", lines.join("\n").trim_start())
}

/// Each different note once, saying which rows it is about unless it is about all.
pub fn notes(section: &Section) -> Vec<String> {
    let all = section.rows().flat_map(|row| row.notes.iter().map(move |note| (note, row)));
    let line = |group: Vec<(&String, &Record)>| {
        let rows: Vec<&Record> = group.iter().map(|(_, row)| *row).collect();
        match rows.len() >= section.rows().count() {
            true => group[0].0.clone(),
            false => format!("{}: {}", which(&rows, &section.varying()), group[0].0),
        }
    };
    let mut notes: Vec<String> =
        groups(all, |(note, _)| note.to_string()).into_iter().map(line).collect();
    let is_unsure =
        |row: &Record| row.ranking.is_some_and(|place| place.verdict == Verdict::Unsure);
    let has_few = |row: &Record| {
        row.time()
            .is_some_and(|time| time.samples.len() < FEWEST_FOR_INTERVAL + time.disturbed.len())
    };
    notes.extend(busy_note(section.rows()));
    if section.rows().any(Record::is_cut_short) {
        notes.push(
            "the search was cut short, so a candidate that was not tried may be faster".into(),
        );
    }
    if section.rows().any(is_unsure) && section.rows().any(has_few) {
        notes.push(format!(
            "? marks rows with fewer than {FEWEST_FOR_INTERVAL} undisturbed samples, which is \
             too few to tell a loss from a tie"
        ));
    }
    notes.extend(super::advice::of(section));
    notes
}

/// Says that a node was busy, if other processes often kept the ranks of these rows from running.
pub fn busy_note<'a>(rows: impl Iterator<Item = &'a Record>) -> Option<String> {
    // Ranks that outnumber the cores wait for each other, and have a note of their own.
    let rows = rows.filter(|row| !row.is_oversubscribed());
    let shares: Vec<f64> = rows.filter_map(|row| row.metrics.get(DISTURBED_SHARE)).collect();
    describe_load(shares.iter().sum::<f64>() / shares.len() as f64)
}

/// Says that a node is busy, if ranks waited for a core during a large `share` of the time.
pub fn describe_load(share: f64) -> Option<String> {
    (share > BUSY_SHARE).then(|| {
        format!(
            "busy node: other processes kept a rank from running for {:.0}% of the time; \
             disturbed samples are left out of the rankings, so measure on an idle node if you \
             can",
            100.0 * share
        )
    })
}

/// One line for each different reason of the rows with this status.
pub fn reasons(records: &[Record], status: Status) -> Vec<String> {
    let mut lines = Vec::new();
    for section in sections(records) {
        let rows = section.rows().filter(|row| row.status == status);
        for rows in groups(rows, |row| row.reason.clone().unwrap_or_default()) {
            let subject = format!("{} {}", section.workload(), which(&rows, &section.varying()));
            lines.push(format!(
                "{}: {}",
                subject.trim_end(),
                rows[0].reason.as_deref().unwrap_or_default()
            ));
        }
    }
    lines
}

/// Names some rows by those of the `varying` settings that they share.
fn which(rows: &[&Record], varying: &[&str]) -> String {
    let shared =
        |name: &&str| rows.iter().all(|row| row.config.value(name) == rows[0].config.value(name));
    let settings = rows[0]
        .describe(varying.iter().copied().filter(shared).filter(|name| !rows[0].is_routine(name)));
    match rows.len() {
        1 => settings,
        count => format!("{settings} ({})", counted(count, "row")).trim_start().to_string(),
    }
}
