//! Several launches side by side: what differed between them, and what that did to the times.

use std::collections::{BTreeSet, HashMap};

use commlayer::measure::median;

use super::charts::{self, Bar, Series};
use super::compare::{Change, judge};
use super::html::{self, code, column, details, escape, figure, gallery, list};
use super::names::{longer, size_axis, size_tick};
use super::opening::{Opening, Tone};
use super::source::Source;
use crate::results::{Record, ResultFile, Section, groups, sections};
use crate::settings::Role;
use crate::units::{counted, format_seconds};

/// A smaller change than this is common between two launches with nothing changed.
const THRESHOLD: f64 = 0.1;
/// The most bars in the opening chart.
const MOST_BARS: usize = 8;

/// The files that have one label. A file without a label stands alone.
pub struct Launch<'a> {
    pub name: &'a str,
    pub files: Vec<&'a ResultFile>,
}

fn by_label(sources: &[Source]) -> Vec<Launch<'_>> {
    fn name(source: &Source) -> &str {
        source.file.label.as_ref().unwrap_or(&source.title)
    }
    let launches =
        groups(sources, |source| name(source).into()).into_iter().map(|sources| Launch {
            name: name(sources[0]),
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

    /// How it changed from the first launch to this one.
    fn change(&self, launch: usize) -> Change {
        judge(&self.rows[0], &self.rows[launch], THRESHOLD).0
    }
}

/// The experiments of the first launch that another has too, with the same settings of `roles`.
/// Of a file's rows with those settings, the fastest counts.
fn matches<'a>(launches: &[Launch<'a>], roles: &[Role]) -> Vec<Match<'a>> {
    let (mut found, mut places) = (Vec::<Match>::new(), HashMap::new());
    for (index, launch) in launches.iter().enumerate() {
        for file in &launch.files {
            let key = |row: &&Record| file.key(row, roles);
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

/// The launches of a page, and the experiments that they share.
pub struct Comparison<'a> {
    launches: Vec<Launch<'a>>,
    matches: Vec<Match<'a>>,
    /// Whether they share no method, so that the fastest of each problem is compared.
    takes_the_best: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let launches = by_label(sources);
        let exact = matches(&launches, &[Role::Problem, Role::Method]);
        let takes_the_best = exact.is_empty();
        let matches = if takes_the_best { matches(&launches, &[Role::Problem]) } else { exact };
        Self { launches, matches, takes_the_best }
    }

    /// The experiments that a launch shares with the first, each with the ratio of its times.
    fn ratios(&self, launch: usize) -> Vec<(f64, &Match<'a>)> {
        self.matches.iter().filter_map(|one| Some((one.ratio(launch)?, one))).collect()
    }

    fn count(&self, launch: usize, change: Change) -> usize {
        self.ratios(launch).iter().filter(|(_, one)| one.change(launch) == change).count()
    }

    fn what_differs(&self) -> String {
        let mut facts =
            Vec::from_iter(differences(&self.launches).iter().map(|(name, _)| code(name)));
        facts.extend(
            self.takes_the_best.then(|| "their methods, of which the fastest counts".into()),
        );
        match facts.is_empty() {
            true => "The launches have the same machine, MPI library and environment.".into(),
            false => format!("The launches differ in {}.", facts.join(", ")),
        }
    }

    /// Compares the first launch with the one that improves most on it, or else loses most.
    pub fn opening(&self) -> Option<Opening> {
        let balance = |launch| {
            self.count(launch, Change::Faster) as i64 - self.count(launch, Change::Slower) as i64
        };
        let others = || (1..self.launches.len()).filter(|&launch| !self.ratios(launch).is_empty());
        let better =
            others().filter(|&launch| balance(launch) > 0).max_by_key(|&launch| balance(launch));
        let launch = better.or(others().min_by_key(|&launch| balance(launch)))?;
        let [first, other] = [0, launch].map(|launch| escape(self.launches[launch].name));
        let [slower, faster] =
            [Change::Slower, Change::Faster].map(|change| self.count(launch, change));
        let mut ratios = self.ratios(launch);
        let middle = median(&Vec::from_iter(ratios.iter().map(|(ratio, _)| *ratio)))?;
        let advice = match slower.cmp(&faster) {
            _ if slower + faster == 0 => format!(
                "Use either set-up: \u{201c}{other}\u{201d} is as fast as \u{201c}{first}\u{201d}."
            ),
            std::cmp::Ordering::Less => format!("Prefer the set-up of \u{201c}{other}\u{201d}."),
            std::cmp::Ordering::Greater => format!("Prefer the set-up of \u{201c}{first}\u{201d}."),
            std::cmp::Ordering::Equal => {
                "Choose the set-up by your workload: each wins as often as the other.".into()
            }
        };
        let gain = format!(
            "Of {}, <b>{slower} got slower and {faster} got faster</b> from \u{201c}{first}\u{201d} to \
             \u{201c}{other}\u{201d}, by more than {:.0}%. The median experiment takes {middle:.2} \
             times as long.",
            counted(ratios.len(), "experiment"),
            100.0 * THRESHOLD
        );

        ratios.sort_by(|a, b| b.0.ln().abs().total_cmp(&a.0.ln().abs()));
        let sections = sections(self.matches.iter().map(Match::first));
        let bar = |&(ratio, one): &(f64, &Match)| {
            let section =
                sections.iter().find(|section| section.workload() == one.first().workload);
            let name = one.first().subject(section.map(Section::varying).unwrap_or_default());
            let colour = match one.change(launch) {
                Change::Slower => charts::colour(1),
                Change::Faster => charts::LEADING,
                Change::Same | Change::Broken => charts::PLAIN,
            };
            let value = if ratio < 1.0 {
                format!("{:.0}% shorter", 100.0 * (1.0 - ratio))
            } else {
                longer(ratio)
            };
            Bar { parts: vec![(ratio, colour, format!("{ratio:.2}"))], name, interval: None, value }
        };
        let bars = Vec::from_iter(ratios.iter().take(MOST_BARS).map(bar));
        let caption = format!(
            "The largest changes: time in \u{201c}{}\u{201d} relative to \u{201c}{}\u{201d}",
            self.launches[launch].name, self.launches[0].name
        );
        let chart = figure(&caption, &charts::bars(&bars), false);
        Some(Opening { tone: Tone::Sure, advice, reasons: vec![gain, self.what_differs()], chart })
    }

    /// The part of the page that compares the launches. Launches that share no experiment, such as
    /// those on different numbers of ranks, get only the table of what differed.
    pub fn section(&self) -> String {
        let (launches, differences) = (&self.launches, differences(&self.launches));
        let mut columns = vec![column("", &differences, |(name, _)| name.clone())];
        for (index, launch) in launches.iter().enumerate() {
            columns.push(column(launch.name, &differences, |(_, values)| values[index].clone()));
        }
        let summary = "What differed between the launches";
        let table = match differences.is_empty() {
            true => String::new(),
            false => details(summary, &html::table(&columns), !self.matches.is_empty()),
        };
        if self.matches.is_empty() {
            return table;
        }
        let (mut findings, mut by_workload) = (vec![self.what_differs()], String::new());
        for matches in groups(&self.matches, |one| one.first().workload.clone()) {
            let section = Section::new(matches.iter().map(|one| one.first()).collect());
            let sentence = |launch| sentence(launches, launch, &matches, &section);
            findings.extend((1..launches.len()).filter_map(sentence));
            by_workload += &side_by_side(launches, &matches, &section);
        }
        format!("<h2>The launches side by side</h2>\n{}{table}{by_workload}", list(&findings))
    }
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
        counted(ratios.len(), "experiment")
    );
    let mut is_same = true;
    for (change, word) in [(Change::Slower, "slower"), (Change::Faster, "faster")] {
        let has = |one: &Match| one.change(launch) == change;
        let changed: Vec<_> = ratios.iter().filter(|(_, one)| has(one)).collect();
        let most = if change == Change::Slower { changed.last() } else { changed.first() };
        let Some((ratio, one)) = most else { continue };
        let settings = one.first().describe(section.varying());
        let at = if settings.is_empty() { settings } else { format!(" at {}", code(&settings)) };
        text += &format!(
            " {} got {word}, and the largest change is to {ratio:.2} times as long{at}.",
            changed.len()
        );
        is_same = false;
    }
    Some(text + if is_same { " None changed by more than 10% beyond doubt." } else { "" })
}

/// A line for each launch against size, and a table of all times.
fn side_by_side(launches: &[Launch], matches: &[&Match], section: &Section) -> String {
    let mut figures = Vec::new();
    if let Some(axis) = size_axis(&section.problem) {
        let others = |one: &&&Match| {
            one.first().describe(section.varying().into_iter().filter(|name| *name != axis))
        };
        for mut facet in groups(matches, others).into_iter().filter(|facet| facet.len() > 1) {
            facet.sort_by_key(|one| one.first().config.field::<u64>(axis).ok());
            let series = |(index, launch): (usize, &Launch)| {
                let point =
                    |one: &&&Match| one.first().config.field(axis).ok().zip(one.seconds(index));
                Series::new(launch.name, facet.iter().filter_map(point).collect())
            };
            let series: Vec<_> = launches.iter().enumerate().map(series).collect();
            let size = |size: f64| size_tick(axis, size);
            let chart = charts::lines(&series, (axis, &size), &format_seconds, true);
            let caption = format!("Time per {} {}", section.operation(), others(&facet[0]));
            figures.push(figure(caption.trim_end(), &chart, false));
        }
    }
    let column = |heading: &str, cell: &dyn Fn(&Match) -> Option<String>| {
        column(heading, matches, |one| cell(one).unwrap_or_default())
    };
    let setting = |name| column(name, &|one| Some(one.first().show(name)));
    let mut columns: Vec<_> = section.varying().into_iter().map(setting).collect();
    for (index, launch) in launches.iter().enumerate() {
        columns.push(column(launch.name, &|one| one.seconds(index).map(format_seconds)));
        if index > 0 {
            columns.push(column("ratio", &|one| Some(format!("{:.2}", one.ratio(index)?))));
        }
    }
    let table = details(
        &format!("Table of {}", counted(matches.len(), "experiment")),
        &html::table(&columns),
        matches.len() <= 12,
    );
    format!(
        "<h3>{} by launch</h3>\n{}{table}",
        escape(section.workload()),
        gallery(&figures, 4, "Against size")
    )
}
