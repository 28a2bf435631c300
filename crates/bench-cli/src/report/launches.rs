//! Several launches side by side: what differed between them, and what that did to the times.

use std::collections::{BTreeSet, HashMap};

use commlayer::measure::median;

use super::Source;
use super::charts::{self, Series};
use super::compare::{Change, judge};
use super::figures::size_axis;
use super::html::{self, code, details, escape, figure, gallery};
use super::names::BYTES;
use crate::results::{Record, ResultFile, Section, groups};
use crate::settings::Role;
use crate::units::{counted, format_number, format_seconds, spell_bytes};

/// A smaller change than this is common between two launches with nothing changed.
const THRESHOLD: f64 = 0.1;

/// The files that have one label. A file without a label stands alone.
pub struct Launch<'a> {
    pub name: &'a str,
    pub files: Vec<&'a ResultFile>,
}

pub(super) fn by_label(sources: &[Source]) -> Vec<Launch<'_>> {
    let groups = groups(sources, |source| source.title().to_string());
    let launches = groups.into_iter().map(|sources| Launch {
        name: sources[0].title(),
        files: sources.iter().map(|source| &source.file).collect(),
    });
    launches.collect()
}

/// Each fact that is not the same for all launches, with its value in each.
pub fn differences(launches: &[Launch]) -> Vec<(String, Vec<String>)> {
    let mut found = Vec::new();
    let mut add = |name: &str, fact: &dyn Fn(&ResultFile) -> String| {
        let of_launch = |launch: &Launch| {
            let distinct: BTreeSet<String> = launch.files.iter().map(|file| fact(file)).collect();
            Vec::from_iter(distinct).join(" or ")
        };
        let values: Vec<String> = launches.iter().map(of_launch).collect();
        if values.iter().any(|value| *value != values[0]) {
            found.push((name.to_string(), values));
        }
    };
    add("MPI", &|file| file.machine.mpi.clone());
    add("ranks", &|file| file.machine.ranks.to_string());
    add("nodes", &|file| file.machine.nodes.to_string());
    add("hosts", &|file| abridged(file.machine.hosts.iter().map(String::as_str)));
    add("cores", &|file| abridged(file.machine.placement.iter().map(|place| &*place.cores)));
    add("processor", &|file| format!("{} ({})", file.machine.cpu, file.machine.simd));
    add("thread level", &|file| file.machine.thread_level.clone().unwrap_or("none".into()));
    add("bench-cli", &|file| format!("{} {}", file.version, file.build));
    let files = launches.iter().flat_map(|launch| &launch.files);
    let names: BTreeSet<_> = files
        .flat_map(|file| file.machine.environment.iter().flatten())
        .map(|(name, _)| name)
        .collect();
    for name in names {
        add(name, &|file| match &file.machine.environment {
            Some(variables) => variables.get(name).cloned().unwrap_or("not set".into()),
            None => "not recorded".into(),
        });
    }
    found
}

/// The first few of a list. A checksum stands for the rest, so that different lists still differ.
fn abridged<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let items: Vec<&str> = items.collect();
    let (first, rest) = items.split_at(items.len().min(4));
    let checksum = crc32fast::hash(rest.join(" ").as_bytes()) as u16;
    let more = format!(" and {} more (#{checksum:04x})", rest.len());
    first.join(" ") + if rest.is_empty() { "" } else { &more }
}

/// One experiment, with its timed rows in each launch.
struct Match<'a> {
    rows: Vec<Vec<&'a Record>>,
}

impl<'a> Match<'a> {
    fn first(&self) -> &'a Record {
        self.rows[0][0]
    }

    fn seconds(&self, launch: usize) -> Option<f64> {
        median(
            &self.rows[launch]
                .iter()
                .filter_map(|row| Some(row.time()?.median))
                .collect::<Vec<_>>(),
        )
    }

    /// Its time in a launch over its time in the first.
    fn ratio(&self, launch: usize) -> Option<f64> {
        Some(self.seconds(launch)? / self.seconds(0)?)
    }
}

/// The experiments of the first launch that another has too, with the same settings of `roles`.
/// Of a file's rows with those settings, the fastest counts.
fn matches<'a>(launches: &[Launch<'a>], roles: &[Role]) -> Vec<Match<'a>> {
    let (mut found, mut places) = (Vec::<Match>::new(), HashMap::new());
    for (index, launch) in launches.iter().enumerate() {
        for file in &launch.files {
            let key = |row: &&Record| format!("{} {}", file.machine.ranks, row.key(roles));
            for rows in groups(file.results.iter().filter(|row| row.time().is_some()), key) {
                let place = *places.entry(key(&rows[0])).or_insert(found.len());
                if place == found.len() {
                    found.push(Match { rows: vec![Vec::new(); launches.len()] });
                }
                found[place].rows[index].extend(Record::fastest(rows));
            }
        }
    }
    found.retain(|one| (1..launches.len()).any(|launch| one.ratio(launch).is_some()));
    found
}

/// The findings, and the part of the page that compares the launches.
pub(super) fn compare(launches: &[Launch]) -> (Vec<String>, String) {
    if launches.len() < 2 {
        return (Vec::new(), String::new());
    }
    let differences = differences(launches);
    let mut facts: Vec<String> = differences.iter().map(|(name, _)| code(name)).collect();
    let mut page = String::from("<h2>What differed between the launches</h2>\n");
    let mut columns =
        vec![(String::new(), differences.iter().map(|(name, _)| name.clone()).collect())];
    for (index, launch) in launches.iter().enumerate() {
        let values = differences.iter().map(|(_, values)| values[index].clone());
        columns.push((launch.name.into(), values.collect()));
    }
    page += &match differences.is_empty() {
        true => "<p>Nothing in the machine, its MPI or the environment.</p>\n".into(),
        false => format!("<div class=scrolls>{}</div>\n", html::table(&columns)),
    };

    let mut all = matches(launches, &[Role::Problem, Role::Method]);
    if all.is_empty() {
        all = matches(launches, &[Role::Problem]);
        facts
            .extend(all.first().map(|_| "their methods, of which each one's best is taken".into()));
    }
    let mut findings = vec![match facts.is_empty() {
        true => "Nothing that is recorded differs between the launches.".into(),
        false => format!("The launches differ in {}.", facts.join(", ")),
    }];
    for matches in groups(&all, |one| one.first().workload.clone()) {
        let section = Section::new(matches.iter().map(|one| one.first()).collect());
        findings
            .extend((1..launches.len()).filter_map(|i| sentence(launches, i, &matches, &section)));
        page += &side_by_side(launches, &matches, &section);
    }
    (findings, page)
}

/// How one workload fared in a launch against the first.
fn sentence(
    launches: &[Launch],
    launch: usize,
    matches: &[&Match],
    section: &Section,
) -> Option<String> {
    let mut ratios: Vec<_> =
        matches.iter().filter_map(|one| Some((one.ratio(launch)?, one))).collect();
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let middle = median(&ratios.iter().map(|(ratio, _)| *ratio).collect::<Vec<_>>())?;
    let mut text = format!(
        "<b>{}</b> against <b>{}</b>: {} takes {middle:.2} times as long, as the median of {}.",
        escape(launches[launch].name),
        escape(launches[0].name),
        escape(section.workload()),
        counted(ratios.len(), "row")
    );
    let mut is_same = true;
    for (change, word) in [(Change::Slower, "slower"), (Change::Faster, "faster")] {
        let has = |one: &Match| judge(&one.rows[0], &one.rows[launch], THRESHOLD).0 == change;
        let changed: Vec<_> = ratios.iter().filter(|(_, one)| has(one)).collect();
        let most = if change == Change::Slower { changed.last() } else { changed.first() };
        let Some((ratio, one)) = most else { continue };
        let settings = one.first().describe(section.varying());
        let at = if settings.is_empty() { settings } else { format!(" at {}", code(&settings)) };
        text += &format!(" {} got {word}, to {ratio:.2} times{at}.", changed.len());
        is_same = false;
    }
    Some(text + if is_same { " No row changed beyond doubt by over 10%." } else { "" })
}

/// A line for each launch against size, and a table of all times.
fn side_by_side(launches: &[Launch], matches: &[&Match], section: &Section) -> String {
    let mut figures = Vec::new();
    if let Some(axis) = size_axis(section) {
        let others = |one: &&&Match| {
            one.first().describe(section.varying().into_iter().filter(|name| *name != axis))
        };
        for mut facet in groups(matches, others).into_iter().filter(|facet| facet.len() > 1) {
            facet.sort_by_key(|one| one.first().config.field::<u64>(axis).ok());
            let series = |(index, launch): (usize, &Launch)| {
                let point =
                    |one: &&&Match| one.first().config.field(axis).ok().zip(one.seconds(index));
                Series {
                    name: launch.name.into(),
                    points: facet.iter().filter_map(point).collect(),
                }
            };
            let series: Vec<_> = launches.iter().enumerate().map(series).collect();
            let size = |size: f64| {
                if axis == BYTES { spell_bytes(size as u64) } else { format_number(size) }
            };
            let chart = charts::lines(&series, &size, &format_seconds, true);
            let caption = format!("Time per {} {}", section.operation(), others(&facet[0]));
            figures.push(figure(caption.trim_end(), &chart, false));
        }
    }
    let column = |heading: &str, cell: &dyn Fn(&Match) -> Option<String>| {
        (heading.to_string(), matches.iter().map(|one| cell(one).unwrap_or_default()).collect())
    };
    let setting = |name| column(name, &|one| Some(one.first().show(name)));
    let mut columns: Vec<_> = section.varying().into_iter().map(setting).collect();
    for (index, launch) in launches.iter().enumerate() {
        columns.push(column(launch.name, &|one| one.seconds(index).map(format_seconds)));
        if index > 0 {
            columns.push(column("ratio", &|one| Some(format!("{:.2}", one.ratio(index)?))));
        }
    }
    columns.retain(|(_, cells): &(_, Vec<String>)| cells.iter().any(|cell| !cell.is_empty()));
    let table = details(
        &format!("Table of {}", counted(matches.len(), "row")),
        &html::table(&columns),
        matches.len() <= 12,
    );
    format!(
        "<h2>{} by launch</h2>\n{}{table}",
        escape(section.workload()),
        gallery(&figures, 4, "Against size")
    )
}
