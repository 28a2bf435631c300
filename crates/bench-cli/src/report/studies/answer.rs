//! From a question and the results to a sentence and a table.

use commlayer::measure::{WIDEST_MARGIN, is_behind, median};

use super::{Ask, Question, Side};
use crate::report::Source;
use crate::report::figures::method;
use crate::report::html::{self, code, escape, figure};
use crate::results::{Record, Section, Status, groups};
use crate::units::{counted, format_seconds};

/// The characters of a table that fit beside another.
const HALF_PAGE: usize = 72;

/// The timed rows of one launch that agree in the settings of a question's `cases`.
struct Case<'a> {
    name: String,
    rows: Vec<&'a Record>,
}

/// A sentence in HTML, and the columns of a table.
type Answer = (String, Vec<(String, Vec<String>)>);

fn column<T>(heading: &str, items: &[T], cell: impl Fn(&T) -> String) -> (String, Vec<String>) {
    (heading.into(), items.iter().map(cell).collect())
}

/// ` at CASE`, unless there is nothing to tell cases apart by.
fn at(case: &Case) -> String {
    if case.name.is_empty() { String::new() } else { format!(" at {}", code(&case.name)) }
}

impl Case<'_> {
    /// How `row` differs in method from the others of the case.
    fn method(&self, row: &Record, among: fn(&Record) -> bool) -> String {
        let rivals = self.rows.iter().copied().filter(|row| among(row)).collect();
        let mut names = Section::new(rivals).varying();
        // The plain defaults go without saying.
        names.retain(|name| !["none", "auto"].contains(&&*row.show(name)));
        method(row, &names)
    }

    /// The time of `row`, and its method.
    fn timed(&self, row: &Record, among: fn(&Record) -> bool) -> String {
        let time = super::seconds(row).map(format_seconds).unwrap_or_default();
        format!("{time} {}", self.method(row, among))
    }
}

impl Question {
    fn rows<'a>(&self, source: &'a Source) -> impl Iterator<Item = &'a Record> {
        let rows = source.file.results.iter();
        rows.filter(|row| row.workload == self.workload && (self.rows)(row))
    }

    fn cases<'a>(&self, sources: &'a [Source]) -> Vec<Case<'a>> {
        let mut cases = Vec::new();
        for source in sources {
            let rows: Vec<&Record> = self.rows(source).filter(|row| row.time().is_some()).collect();
            let differs = |name: &&str| rows.iter().any(|row| row.show(name) != rows[0].show(name));
            let names: Vec<&str> = self.cases.iter().copied().filter(differs).collect();
            let name = |row: &&Record| {
                let launch = (sources.len() > 1).then(|| source.title().to_string());
                let words = launch.into_iter().chain(names.iter().map(|name| row.show(name)));
                words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
            };
            let of_rows = |rows: Vec<&'a Record>| Case { name: name(&rows[0]), rows };
            cases.extend(groups(rows.iter().copied(), name).into_iter().map(of_rows));
        }
        cases
    }

    /// A sentence in HTML, and the table behind it if there is an answer.
    pub(super) fn answer(&self, sources: &[Source]) -> (String, Option<String>) {
        let cases = self.cases(sources);
        let answer = match self.ask {
            Ask::Slower(one, other) => slower(&cases, one, other, false),
            Ask::Slowest(one, other) => slower(&cases, one, other, true),
            Ask::Figure(figure, format) => range(&cases, figure, format),
        };
        let Some((text, mut columns)) = answer else {
            return (
                format!("<span class=dim>Not measured: {}.</span>", escape(&self.why_not(sources))),
                None,
            );
        };
        columns.retain(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
        let caption = format!("{} {}", self.source, self.text);
        let width = |(heading, cells): &(String, Vec<String>)| {
            cells.iter().chain([heading]).map(|cell| cell.len() + 2).max().unwrap_or(0)
        };
        let is_wide = columns.iter().map(width).sum::<usize>() > HALF_PAGE;
        (text, Some(figure(caption.trim(), &html::table(&columns), is_wide)))
    }

    /// The reason of a row that would have helped.
    fn why_not(&self, sources: &[Source]) -> String {
        let rows = || sources.iter().flat_map(|source| self.rows(source));
        let tests = match self.ask {
            Ask::Slower(one, other) | Ask::Slowest(one, other) => vec![one.1, other.1],
            Ask::Figure(..) => vec![super::any as fn(&Record) -> bool],
        };
        let is_missing =
            |test: &fn(&Record) -> bool| !rows().any(|row| test(row) && row.status == Status::Ok);
        let reason = tests
            .into_iter()
            .find(is_missing)
            .and_then(|test| rows().find(|row| test(row))?.reason.clone());
        reason.unwrap_or("this launch has no such rows; they may need more ranks or nodes".into())
    }
}

/// Compares the fastest row of each side, case by case, or the `worst` of the first side.
fn slower(
    cases: &[Case],
    (one, is_one): Side,
    (other, is_other): Side,
    worst: bool,
) -> Option<Answer> {
    struct Pair<'a> {
        case: &'a Case<'a>,
        rows: [&'a Record; 2],
        ratio: f64,
        /// Whether each side is behind the other beyond doubt, if the samples can tell.
        behind: [Option<bool>; 2],
    }
    let mut pairs = Vec::new();
    for case in cases {
        let best = |test: fn(&Record) -> bool| {
            Record::fastest(case.rows.iter().copied().filter(|row| test(row)))
        };
        let time = |row: &Record| super::seconds(row).unwrap_or_default();
        let slowest = case
            .rows
            .iter()
            .copied()
            .filter(|row| is_one(row))
            .max_by(|a, b| time(a).total_cmp(&time(b)));
        let ours = if worst { slowest } else { best(is_one) };
        let Some((a, b)) = ours.zip(best(is_other)) else { continue };
        let (first, second) = (a.time()?, b.time()?);
        let (ours, theirs) = (first.taken(), second.taken());
        let behind = [is_behind(&ours, &theirs), is_behind(&theirs, &ours)];
        pairs.push(Pair { case, rows: [a, b], ratio: first.median / second.median, behind });
    }
    let middle = median(&pairs.iter().map(|pair| pair.ratio).collect::<Vec<_>>())?;
    let [losses, wins] =
        [0, 1].map(|side| pairs.iter().filter(|pair| pair.behind[side] == Some(true)).count());
    let verdict = match losses {
        0 if pairs.iter().any(|pair| pair.behind[0].is_none()) => {
            "There are too few undisturbed samples to say."
        }
        0 if middle > 1.0 + WIDEST_MARGIN => "The samples scatter too much to say.",
        0 => "No.",
        _ if losses == pairs.len() => "Yes.",
        _ if 2 * losses > pairs.len() => "Mostly.",
        _ => "Sometimes.",
    };
    let mut text = format!("{verdict} Against {other}, {one} takes {middle:.2} times as long");
    let lost = pairs.iter().filter(|pair| pair.behind[0] == Some(true));
    let worst = lost.max_by(|a, b| a.ratio.total_cmp(&b.ratio));
    let cases = counted(pairs.len(), "case");
    if pairs.len() > 1 {
        text += &format!(", as the median of {cases}");
    }
    if let Some(worst) = worst.filter(|_| pairs.len() > 1) {
        text += &format!(
            ". It is slower in {losses}, by up to {:.2} times{}",
            worst.ratio,
            at(worst.case)
        );
    }
    if pairs.len() > 1 && wins > 0 {
        text += &format!(". It is faster in {wins}");
    }
    let is_tie = |pair: &Pair| pair.behind == [Some(false); 2];
    let columns = vec![
        column("", &pairs, |pair| pair.case.name.clone()),
        column(one, &pairs, |pair| pair.case.timed(pair.rows[0], is_one)),
        column(other, &pairs, |pair| pair.case.timed(pair.rows[1], is_other)),
        column("ratio", &pairs, |pair| {
            format!("{:.2}{}", pair.ratio, if is_tie(pair) { " tie" } else { "" })
        }),
    ];
    Some((text + ".", columns))
}

/// Gives a figure of the fastest row of each case.
fn range(
    cases: &[Case],
    figure: fn(&Record) -> Option<f64>,
    format: fn(f64) -> String,
) -> Option<Answer> {
    let mut found = Vec::new();
    for case in cases {
        let row = Record::fastest(case.rows.iter().copied())?;
        found.extend(figure(row).map(|value| (case, row, value)));
    }
    let least = found.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
    let most = found.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    let [least, most] =
        [least, most].map(|(case, _, value)| format!("{}{}", format(*value), at(case)));
    let text = if least == most { format!("{least}.") } else { format!("From {least} to {most}.") };
    let columns = vec![
        column("", &found, |(case, ..)| case.name.clone()),
        column("figure", &found, |(.., value)| format(*value)),
        column("fastest method", &found, |(case, row, _)| case.method(row, super::any)),
    ];
    Some((text, columns))
}
