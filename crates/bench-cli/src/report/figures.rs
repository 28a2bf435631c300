//! The pictures of one workload's results.

use std::collections::HashMap;

use super::charts::{self, Bar, Series};
use super::html::{figure, gallery};
use super::names::{
    self, ALGORITHM, FFT, LEGENDRE, PROCESS_GRID, SUM, TRANSPORT, case, method, size_axis,
    size_tick, with_case,
};
use super::phases;
use super::source::Source;
use crate::metrics::BYTES_PER_SECOND;
use crate::results::{Record, Section, groups};
use crate::units::{format_rate, format_seconds};

/// The most bars in a chart. The table has every row.
const MOST_BARS: usize = 24;
/// The most rows, and columns, of a heat map.
const MOST_CELLS: usize = 64;

/// Each case with its timed rows, which differ only in size and method and are ordered by size.
fn facets<'a>(section: &Section<'a>, axis: &str) -> Vec<(String, Vec<&'a Record>)> {
    let others =
        |row: &&Record| case(row, section.problem.iter().copied().filter(|name| *name != axis));
    let sorted = |mut rows: Vec<&'a Record>| {
        rows.sort_by_key(|row| row.config.field::<u64>(axis).ok());
        (others(&rows[0]), rows)
    };
    groups(section.rows().filter(|row| row.time().is_some()), others)
        .into_iter()
        .map(sorted)
        .collect()
}

/// The one figure that says most about a section.
pub fn first(section: &Section) -> String {
    let against_size = size_axis(&section.problem).and_then(|axis| {
        let (settings, rows) = facets(section, axis).into_iter().next()?;
        against_size(&rows, axis, &settings).into_iter().next()
    });
    let rows = Vec::from_iter(section.rows());
    against_size
        .or_else(|| by_phase(&rows, &section.varying(), ""))
        .unwrap_or_else(|| ranking(&rows, &section.varying(), section.workload()))
}

pub fn of(source: &Source, section: &Section) -> String {
    let timed = || section.rows().filter(|row| row.time().is_some());
    let telling = names::telling(section);
    let (mut sizes, mut heat, mut rankings) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(axis) = size_axis(&section.problem) {
        for (settings, rows) in facets(section, axis) {
            sizes.extend(against_size(&rows, axis, &settings));
            let names = Section::new(rows.clone()).method;
            let what = with_case("Time relative to the fastest method, at each size", &settings);
            heat.extend(heat_map(&what, &rows, &|row| method(row, &names), &|row| row.show(axis)));
        }
    }
    for group in &section.groups {
        let rows: Vec<&Record> = group.iter().copied().filter(|row| row.time().is_some()).collect();
        let Some(settings) = rows.first().map(|row| names::problem(row, &telling)) else {
            continue;
        };
        let rivals = Section::new(rows.clone());
        for name in
            [ALGORITHM, FFT, LEGENDRE, SUM].iter().filter(|name| rivals.method.contains(name))
        {
            let what = with_case(
                &format!("Time relative to the fastest, by {name} and transport"),
                &settings,
            );
            // On some process grids the setting has no effect, and only its default was run.
            let mut grids = groups(rows.iter().copied(), |row| row.show(PROCESS_GRID));
            grids.retain(|rows| rows.iter().any(|row| row.show(name) != rows[0].show(name)));
            heat.extend(heat_map(&what, &grids.concat(), &|row| row.show(TRANSPORT), &|row| {
                row.show(name)
            }));
        }
        if source.are_rivals(&rows) {
            rankings.push(ranking(&rows, &rivals.method, &settings));
        }
    }
    let mut phases: Vec<String> = match rankings.is_empty() {
        true => by_phase(&timed().collect::<Vec<_>>(), &section.problem, "").into_iter().collect(),
        false => {
            let of_group = |rows: &Vec<&Record>| {
                by_phase(
                    rows,
                    &Section::new(rows.clone()).method,
                    &names::problem(rows[0], &telling),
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
fn against_size(rows: &[&Record], axis: &str, settings: &str) -> Vec<String> {
    let facet = Section::new(rows.to_vec());
    let mut lines = groups(rows.iter().copied(), |row| method(row, &facet.method));
    let mean_loss = |rows: &[&Record]| {
        rows.iter().map(|row| row.loss().ln_1p()).sum::<f64>() / rows.len() as f64
    };
    lines.sort_by(|a, b| mean_loss(a).total_cmp(&mean_loss(b)));
    let size = |size: f64| size_tick(axis, size);
    let draw = |what: &str, y: &dyn Fn(&Record) -> Option<f64>, label: fn(f64) -> String| {
        let series = |rows: &Vec<&Record>| {
            let point = |row: &&Record| Some((row.config.field(axis).ok()?, y(row)?));
            Series::new(&method(rows[0], &facet.method), rows.iter().filter_map(point).collect())
        };
        let chart = charts::lines(
            &lines.iter().map(series).collect::<Vec<_>>(),
            (axis, &size),
            &label,
            true,
        );
        (!chart.is_empty())
            .then(|| figure(&with_case(&format!("{what} against {axis}"), settings), &chart, false))
    };
    let what = if rows[0].metrics.has(BYTES_PER_SECOND) {
        "Bandwidth"
    } else {
        "Bandwidth sent by a rank"
    };
    let time =
        draw(&format!("Time per {}", facet.operation()), &|row| Some(row.median()), format_seconds);
    time.into_iter().chain(draw(what, &Record::bandwidth, format_rate)).collect()
}

/// A row's time with its interval, named by these settings.
pub fn time_bar(row: &Record, names: &[&str], colour: &'static str) -> Bar {
    let place = row.ranking.map(|place| place.show()).unwrap_or_default();
    Bar {
        name: method(row, names),
        parts: vec![(row.median(), colour, row.title())],
        interval: row.time().filter(|time| time.has_interval()).map(|time| (time.low, time.high)),
        value: names::joined([format_seconds(row.median()), place]),
    }
}

fn ranking(rows: &[&Record], names: &[&str], settings: &str) -> String {
    let bar = |row: &&Record| {
        time_bar(row, names, if row.leads() { charts::LEADING } else { charts::PLAIN })
    };
    let bars: Vec<Bar> = rows.iter().take(MOST_BARS).map(bar).collect();
    let what = format!("Time per {}, with 95% intervals{}", rows[0].operation(), cut(rows.len()));
    figure(&with_case(&what, settings), &charts::bars(&bars), false)
}

fn cut(rows: usize) -> String {
    if rows > MOST_BARS {
        format!(", for the first {MOST_BARS} of {rows} methods")
    } else {
        String::new()
    }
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
        *cell = if row.median() < cell.median() { row } else { cell };
    }
    let cell = |line: usize, column: usize| {
        let row = best.get(&(lines[line].clone(), columns[column].clone()))?;
        Some((row.loss(), format_seconds(row.median())))
    };
    (best.len() >= lines.len() + columns.len() && !best.is_empty())
        .then(|| figure(what, &charts::heat_map(&lines, &columns, &cell), columns.len() > 6))
}

fn by_phase(rows: &[&Record], names: &[&str], settings: &str) -> Option<String> {
    let named = |row: &&Record| Some((method(row, names), phases::of(row)?));
    let bars = Vec::from_iter(rows.iter().take(MOST_BARS).filter_map(named));
    let what = format!("Mean time by phase{}", cut(rows.len()));
    (!bars.is_empty()).then(|| figure(&with_case(&what, settings), &phases::bars(&bars), false))
}
