//! The pictures of one workload's results.

use std::collections::HashMap;

use commlayer::measure::Verdict;

use super::charts::{self, Bar, Series};
use super::html::{figure, gallery};
use super::names::{ALGORITHM, BYTES, FFT, LEGENDRE, PROCESS_GRID, SOLVER, SUM, TRANSPORT, WORDS};
use crate::results::{Record, Section, groups};
use crate::units::{format_number, format_rate, format_seconds, spell_bytes};

/// The most bars in a chart. The table has every row.
const MOST_BARS: usize = 24;
/// The most rows, and columns, of a heat map.
const MOST_CELLS: usize = 64;

/// The setting that measures a message, if the section sweeps it.
pub fn size_axis<'a>(section: &Section<'a>) -> Option<&'a str> {
    section.problem.iter().copied().find(|name| [BYTES, WORDS].contains(name))
}

/// How a row does the work, as far as that differs from its rivals.
pub fn method(row: &Record, names: &[&str]) -> String {
    let word = |name: &&str| match row.show(name) {
        value if value.is_empty() || row.is_routine(name) => None,
        value if [TRANSPORT, ALGORITHM, PROCESS_GRID, SOLVER].contains(name) => Some(value),
        value => Some(format!("{name}={value}")),
    };
    let words =
        row.label.iter().map(|label| format!("{label}:")).chain(names.iter().filter_map(word));
    words.collect::<Vec<_>>().join(" ")
}

fn median(row: &Record) -> f64 {
    row.time().map_or(0.0, |time| time.median)
}

fn loss(row: &Record) -> f64 {
    row.ranking.map_or(0.0, |ranking| ranking.loss)
}

fn caption(what: &str, settings: &str) -> String {
    if settings.is_empty() { what.to_string() } else { format!("{what}: {settings}") }
}

pub fn of(section: &Section) -> String {
    let timed = || section.rows().filter(|row| row.time().is_some());
    let (mut sizes, mut heat, mut rankings) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(axis) = size_axis(section) {
        let others = |row: &&Record| {
            row.describe(section.problem.iter().copied().filter(|name| *name != axis))
        };
        for mut rows in groups(timed(), others) {
            rows.sort_by_key(|row| row.config.field::<u64>(axis).ok());
            let (settings, facet) = (others(&rows[0]), Section::new(rows.clone()));
            sizes.extend(against_size(&facet, &rows, axis, &settings));
            let what = caption("Time over the best at each size", &settings);
            heat.extend(heat_map(&what, &rows, &|row| method(row, &facet.method), &|row| {
                row.show(axis)
            }));
        }
    }
    for group in &section.groups {
        let rows: Vec<&Record> = group.iter().copied().filter(|row| row.time().is_some()).collect();
        let Some(settings) = rows.first().map(|row| row.describe(section.problem.iter().copied()))
        else {
            continue;
        };
        let rivals = Section::new(rows.clone());
        for name in
            [ALGORITHM, FFT, LEGENDRE, SUM].iter().filter(|name| rivals.method.contains(name))
        {
            let what = caption(&format!("Time over the best, by {name} and transport"), &settings);
            // On some process grids the setting has no effect, and only its default was run.
            let mut grids = groups(rows.iter().copied(), |row| row.show(PROCESS_GRID));
            grids.retain(|rows| rows.iter().any(|row| row.show(name) != rows[0].show(name)));
            heat.extend(heat_map(&what, &grids.concat(), &|row| row.show(TRANSPORT), &|row| {
                row.show(name)
            }));
        }
        if rows.len() > 1 || section.rows().count() == 1 {
            rankings.push(ranking(&rivals, &settings));
        }
    }
    let mut phases: Vec<String> = match rankings.is_empty() {
        true => phases(&timed().collect::<Vec<_>>(), &section.problem, "").into_iter().collect(),
        false => {
            let of_group = |rows: &Vec<&Record>| {
                phases(
                    rows,
                    &Section::new(rows.clone()).method,
                    &rows[0].describe(section.problem.iter().copied()),
                )
            };
            section.groups.iter().filter_map(of_group).collect()
        }
    };
    if rankings.len() == 1 {
        rankings.append(&mut phases);
    }
    if !sizes.is_empty() && rankings.len() > 2 {
        // The two that are shown are those of the first size and the last.
        rankings[1..].rotate_right(1);
    }
    let shown = if sizes.is_empty() { 4 } else { 2 };
    gallery(&super::matrix::traffic(section), 2, "Traffic matrices")
        + &gallery(&sizes, 6, "Against size")
        + &gallery(&rankings, shown, "Rankings")
        + &gallery(&heat, 2, "Heat maps")
        + &gallery(&phases, 2, "Time by phase")
        + &gallery(super::spectrum::of(section).as_slice(), 1, "Spectra")
}

/// Time, and bandwidth where it has a meaning. `rows` are in the order of their sizes.
fn against_size(facet: &Section, rows: &[&Record], axis: &str, settings: &str) -> Vec<String> {
    let mut lines = groups(rows.iter().copied(), |row| method(row, &facet.method));
    let mean_loss = |rows: &[&Record]| {
        rows.iter().map(|row| loss(row).ln_1p()).sum::<f64>() / rows.len() as f64
    };
    lines.sort_by(|a, b| mean_loss(a).total_cmp(&mean_loss(b)));
    let size =
        |size: f64| if axis == BYTES { spell_bytes(size as u64) } else { format_number(size) };
    let draw = |what: &str, y: &dyn Fn(&Record) -> Option<f64>, label: fn(f64) -> String| {
        let series = |rows: &Vec<&Record>| Series {
            name: method(rows[0], &facet.method),
            points: rows
                .iter()
                .filter_map(|row| Some((row.config.field(axis).ok()?, y(row)?)))
                .collect(),
        };
        let chart =
            charts::lines(&lines.iter().map(series).collect::<Vec<_>>(), &size, &label, true);
        (!chart.is_empty())
            .then(|| figure(&caption(&format!("{what} against {axis}"), settings), &chart, false))
    };
    let what = if rows[0].metrics.contains_key("bytes_per_second") {
        "Bandwidth"
    } else {
        "Bandwidth sent by a rank"
    };
    let time =
        draw(&format!("Time per {}", facet.operation()), &|row| Some(median(row)), format_seconds);
    time.into_iter().chain(draw(what, &Record::bandwidth, format_rate)).collect()
}

fn ranking(rivals: &Section, settings: &str) -> String {
    let bar = |row: &Record| {
        let leads =
            row.ranking.is_some_and(|place| matches!(place.verdict, Verdict::Best | Verdict::Tie));
        let time = row.time().filter(|time| time.has_interval());
        Bar {
            name: method(row, &rivals.method),
            parts: vec![(median(row), if leads { "#4dbb99" } else { "#9dbcd9" }, row.title())],
            interval: time.map(|time| (time.low, time.high)),
            value: format_seconds(median(row))
                + &row.ranking.map(|place| format!(", {}", place.show())).unwrap_or_default(),
        }
    };
    let bars: Vec<Bar> = rivals.rows().take(MOST_BARS).map(bar).collect();
    let what = format!(
        "Time per {}, with 95% intervals{}",
        rivals.operation(),
        cut(rivals.rows().count())
    );
    figure(&caption(&what, settings), &charts::bars(&bars), false)
}

fn cut(rows: usize) -> String {
    if rows > MOST_BARS { format!(" (first {MOST_BARS} of {rows})") } else { String::new() }
}

/// The best loss in each cell, if the rows fill more than a line and a column.
fn heat_map(
    what: &str,
    rows: &[&Record],
    down: &dyn Fn(&Record) -> String,
    across: &dyn Fn(&Record) -> String,
) -> Option<String> {
    let names = |name: &dyn Fn(&Record) -> String| -> Vec<String> {
        groups(rows, |row| name(row)).iter().take(MOST_CELLS).map(|rows| name(rows[0])).collect()
    };
    let (lines, columns) = (names(down), names(across));
    let mut best: HashMap<(String, String), &Record> = HashMap::new();
    for &row in rows {
        let cell = best.entry((down(row), across(row))).or_insert(row);
        *cell = if median(row) < median(cell) { row } else { cell };
    }
    let cell = |line: usize, column: usize| {
        let row = best.get(&(lines[line].clone(), columns[column].clone()))?;
        Some((loss(row), format_seconds(median(row))))
    };
    (best.len() >= lines.len() + columns.len() && !best.is_empty())
        .then(|| figure(what, &charts::heat_map(&lines, &columns, &cell), columns.len() > 6))
}

fn phases(rows: &[&Record], names: &[&str], settings: &str) -> Option<String> {
    let mut known = vec!["wait", "pack"];
    let mut bars = Vec::new();
    for row in rows.iter().take(MOST_BARS) {
        let Some(phases) = row.metrics.get("phase_seconds").and_then(|phases| phases.as_object())
        else {
            continue;
        };
        for name in phases.keys().take(16) {
            known.extend(Some(name.as_str()).filter(|name| !known.contains(name)));
        }
        let part = |(index, name): (usize, &&str)| {
            let seconds = phases.get(*name)?.as_f64()?;
            Some((seconds, phase_colour(index), format!("{name}: {}", format_seconds(seconds))))
        };
        let parts: Vec<_> = known.iter().enumerate().filter_map(part).collect();
        let value = format_seconds(parts.iter().map(|part| part.0).sum());
        bars.push(Bar { name: method(row, names), parts, interval: None, value });
    }
    let legend =
        charts::legend(known.iter().enumerate().map(|(index, name)| (phase_colour(index), *name)));
    let what = format!("Mean time by phase{}", cut(rows.len()));
    (!bars.is_empty())
        .then(|| figure(&caption(&what, settings), &(charts::bars(&bars) + &legend), false))
}

/// Warm colours for the two phases of communication.
fn phase_colour(index: usize) -> &'static str {
    charts::colour([1, 4, 0, 2, 5, 3, 7, 6].get(index).copied().unwrap_or(index))
}
