//! From a question and the results to a sentence and a table.

use commlayer::measure::{WIDEST_MARGIN, median};

use super::{Ask, Question, Side};
use crate::metrics::COMMUNICATION_SHARE;
use crate::report::html::{Column, column, escape};
use crate::report::names::{self, capitalised, joined, method, with_case};
use crate::report::source::Source;
use crate::results::{Gain, Record, Section, Status, groups};
use crate::units::{counted, format_seconds, percent};

/// An answer lists up to this many figures, and gives the range of more.
const MOST_LISTED: usize = 3;

/// The timed rows of one launch that agree in the settings of a question's `cases`.
struct Case<'a> {
    name: String,
    rows: Vec<&'a Record>,
}

/// Sentences in HTML, and the table behind them.
pub struct Answer {
    pub text: String,
    pub table: Vec<Column>,
}

impl Case<'_> {
    /// How `row` differs in method from the others of the case.
    fn method(&self, row: &Record, among: fn(&Record) -> bool) -> String {
        let rivals = self.rows.iter().copied().filter(|row| among(row)).collect();
        let mut names = Section::new(rivals).varying();
        // The plain defaults need no mention.
        names.retain(|name| !["none", "auto"].contains(&&*row.show(name)));
        method(row, &names)
    }

    /// The time of `row`, and its method.
    fn timed(&self, row: &Record, among: fn(&Record) -> bool) -> String {
        with_case(&format_seconds(row.median()), &self.method(row, among))
    }
}

impl Question {
    /// A question about communication leaves out the rows that sent no message.
    fn rows<'a>(&self, source: &'a Source) -> impl Iterator<Item = &'a Record> {
        let counts = |row| matches!(self.ask, Ask::Figure(..)) || source.communicates(row);
        let rows = source.file.results.iter();
        rows.filter(move |row| row.workload == self.workload && (self.rows)(row) && counts(row))
    }

    fn cases<'a>(&self, sources: &'a [Source]) -> Vec<Case<'a>> {
        let timed = |source| self.rows(source).filter(|row| row.time().is_some());
        let all: Vec<&Record> = sources.iter().flat_map(timed).collect();
        let differs = |name: &&str| all.iter().any(|row| row.show(name) != all[0].show(name));
        let varying: Vec<&str> = self.cases.iter().copied().filter(differs).collect();
        let mut cases = Vec::new();
        for source in sources {
            let name = |row: &&Record| {
                joined([source.title.clone(), names::case(row, varying.iter().copied())])
            };
            let of_rows = |rows: Vec<&'a Record>| Case { name: name(&rows[0]), rows };
            cases.extend(groups(timed(source), name).into_iter().map(of_rows));
        }
        cases
    }

    /// The answer, or the reason why there is none.
    pub(super) fn answer(&self, sources: &[Source]) -> Result<Answer, String> {
        let cases = self.cases(sources);
        let answer = match self.ask {
            Ask::Slower(one, other) => slower(&cases, one, other, false),
            Ask::Slowest(one, other) => slower(&cases, one, other, true),
            Ask::Figure(figure, format) => range(&cases, figure, format),
            Ask::Communication => {
                range(&cases, |row| row.metrics.get(COMMUNICATION_SHARE), percent)
            }
        };
        answer.ok_or_else(|| self.why_not(sources))
    }

    /// The reason of a skipped or failed row that the question needs.
    fn why_not(&self, sources: &[Source]) -> String {
        let rows = || sources.iter().flat_map(|source| self.rows(source));
        let tests = match self.ask {
            Ask::Slower(one, other) | Ask::Slowest(one, other) => vec![one.1, other.1],
            Ask::Figure(..) | Ask::Communication => vec![super::any as fn(&Record) -> bool],
        };
        let is_missing =
            |test: &fn(&Record) -> bool| !rows().any(|row| test(row) && row.status == Status::Ok);
        let reason = tests
            .into_iter()
            .find(is_missing)
            .and_then(|test| rows().find(|row| test(row))?.reason.clone());
        reason.unwrap_or(
            "these results lack its experiments, which may need more ranks or nodes".into(),
        )
    }
}

/// The rows that stand for the two sides of a question in one case.
struct Pair<'a> {
    case: &'a Case<'a>,
    one: &'a Record,
    other: &'a Record,
}

impl Pair<'_> {
    fn ratio(&self) -> f64 {
        self.one.median() / self.other.median()
    }

    /// Whether the first side is slower beyond doubt.
    fn loses(&self) -> bool {
        self.other.gain_over(self.one) == Gain::Real
    }

    fn wins(&self) -> bool {
        self.one.gain_over(self.other) == Gain::Real
    }

    /// Whether only the slower side had more threads than cores.
    fn is_unfair(&self) -> bool {
        let [slow, fast] =
            if self.ratio() > 1.0 { [self.one, self.other] } else { [self.other, self.one] };
        slow.is_oversubscribed() && !fast.is_oversubscribed()
    }

    /// Why the samples cannot tell which side is faster.
    fn doubt(&self) -> Option<&'static str> {
        [self.other.gain_over(self.one), self.one.gain_over(self.other)]
            .into_iter()
            .find_map(|gain| if let Gain::Unsure(why) = gain { Some(why) } else { None })
    }
}

/// Compares the fastest row of each side, case by case, or the `worst` row of the first side.
fn slower(
    cases: &[Case],
    (one, is_one): Side,
    (other, is_other): Side,
    worst: bool,
) -> Option<Answer> {
    let mut pairs = Vec::new();
    for case in cases {
        let side =
            |test: fn(&Record) -> bool| case.rows.iter().copied().filter(move |row| test(row));
        let slowest = side(is_one).max_by(|a, b| a.median().total_cmp(&b.median()));
        let first = if worst { slowest } else { Record::fastest(side(is_one)) };
        let rows = first.zip(Record::fastest(side(is_other)));
        pairs.extend(rows.map(|(one, other)| Pair { case, one, other }));
    }
    let middle_of = |counts: fn(&Pair) -> bool| {
        median(&Vec::from_iter(pairs.iter().filter(|pair| counts(pair)).map(Pair::ratio)))
    };
    let middle = middle_of(|_| true)?;
    let lost = Vec::from_iter(pairs.iter().filter(|pair| pair.loses()));
    let wins = pairs.iter().filter(|pair| pair.wins()).count();
    // A case whose samples decide nothing counts neither for nor against.
    let doubts = Vec::from_iter(pairs.iter().filter_map(Pair::doubt));
    let decided = pairs.len() - doubts.len();
    let is_unclear = 2 * decided < pairs.len() || lost.is_empty() && middle > 1.0 + WIDEST_MARGIN;
    let verdict = match (lost.len(), doubts.first()) {
        (_, Some(why)) if is_unclear => format!("Unclear, because {why}."),
        (0, _) => "No.".into(),
        (losses, _) if losses == decided => "Yes.".into(),
        (losses, _) if 2 * losses > decided => "Mostly.".into(),
        _ => "Sometimes.".into(),
    };
    let (middle, counted_cases) = match middle_of(|pair| pair.doubt().is_none()) {
        Some(middle) if !is_unclear => (middle, decided),
        _ => (middle, pairs.len()),
    };
    let mut text =
        format!("{verdict} {} takes {middle:.2} times as long as {other}", capitalised(one));
    if counted_cases > 1 {
        text += &format!(", as the median of {counted_cases} cases");
    }
    if pairs.len() > 1 && decided > 0 {
        let ties = decided - lost.len() - wins;
        let counts =
            [("slower", lost.len()), ("tied", ties), ("faster", wins), ("undecided", doubts.len())];
        let counts = counts.iter().filter(|(_, count)| *count > 0);
        text += &format!(
            ". It is {}",
            joined(counts.map(|(word, count)| format!("{word} in {}", counted(*count, "case"))))
        );
        if let Some(worst) = lost.iter().max_by(|a, b| a.ratio().total_cmp(&b.ratio())) {
            let largest = format!(". The largest ratio is {:.2}", worst.ratio());
            text += &with_case(&largest, &escape(&worst.case.name));
        }
    }
    text += ".";
    if pairs.iter().any(Pair::is_unfair) {
        text += " The slower side had more threads than cores, so give each rank more cores \
                 for a fair test.";
    }
    let outcome = |pair: &Pair| match () {
        () if pair.loses() => "slower",
        () if pair.wins() => "faster",
        () if pair.doubt().is_some() => "undecided",
        () => "tied",
    };
    let table = vec![
        column("case", &pairs, |pair| pair.case.name.clone()),
        column(one, &pairs, |pair| pair.case.timed(pair.one, is_one)),
        column(other, &pairs, |pair| pair.case.timed(pair.other, is_other)),
        column("ratio", &pairs, |pair| format!("{:.2}, {}", pair.ratio(), outcome(pair))),
    ];
    Some(Answer { text, table })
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
    let phrase =
        |(case, _, value): &(&Case, _, f64)| with_case(&format(*value), &escape(&case.name));
    let least = found.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
    let most = found.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    let text = match found.len() {
        ..=MOST_LISTED => format!("{}.", joined(found.iter().map(phrase))),
        _ => format!("From {} to {}.", phrase(least), phrase(most)),
    };
    let table = vec![
        column("case", &found, |(case, ..)| case.name.clone()),
        column("value", &found, |(.., value)| format(*value)),
        column("fastest method", &found, |(case, row, _)| case.method(row, super::any)),
    ];
    Some(Answer { text, table })
}
