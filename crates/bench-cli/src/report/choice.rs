//! Which method to use: the recommendation of a page whose rows have rivals.

use commlayer::measure::Verdict;

use super::charts::{self, Bar};
use super::html::{code, escape, figure};
use super::names::{self, TRANSPORT, joined, longer, method};
use super::opening::{Opening, Tone};
use super::source::Source;
use super::studies::{Advice, Side};
use crate::metrics::{CALLS, IS_BASELINE};
use crate::results::{Gain, Record, Section, advice, groups, sections};
use crate::settings::{Role, plain};
use crate::units::{counted, format_seconds};
use crate::workloads;

/// The most bars in the opening chart.
const MOST_BARS: usize = 8;

/// The timed rows of one problem in one launch.
struct Contest<'a> {
    source: &'a Source,
    /// The problem in words.
    problem: String,
    /// The fastest first.
    rows: Vec<&'a Record>,
    /// The settings in which they differ.
    methods: Vec<&'a str>,
    best: &'a Record,
    /// What the best row is compared with: the usual method, or else the next fastest.
    baseline: &'a Record,
    /// The name of the method that a user has now, if it was timed.
    usual: Option<&'static str>,
}

/// The recommendation that a study asks for: of the cases that the samples decide, that with the
/// most ranks and the last problem.
pub fn of_study(sources: &[Source], advice: &Advice) -> Option<Opening> {
    let wanted = |row: &Record| row.workload == advice.workload && (advice.rows)(row);
    let all = contests(sources, &wanted, Some(advice.usual));
    let lead = all
        .iter()
        .max_by_key(|one| (one.usual.is_some(), one.is_decided(), one.source.ranks(one.best)))?;
    Some(lead.opening(&all))
}

/// The recommendation that gains most, on the most ranks. Models come before single exchanges.
pub fn of_any(sources: &[Source]) -> Option<Opening> {
    let all = contests(sources, &|_| true, None);
    let weight = |one: &Contest| {
        let gains = one.usual.is_some() && one.gain() == Gain::Real;
        let slowest = one.rows[one.rows.len() - 1].median() / one.best.median();
        let order = (
            one.is_decided(),
            one.source.ranks(one.best),
            gains,
            one.best.shares_work(),
            one.usual.is_some(),
        );
        (order, if gains { one.factor() } else { slowest })
    };
    let lead = all.iter().max_by(|a, b| {
        let (a, b) = (weight(a), weight(b));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    })?;
    Some(lead.opening(&all))
}

fn contests<'a>(
    sources: &'a [Source],
    wanted: &dyn Fn(&Record) -> bool,
    usual: Option<Side>,
) -> Vec<Contest<'a>> {
    let mut all = Vec::new();
    for source in sources {
        let timed = source.file.results.iter().filter(|row| row.time().is_some() && wanted(row));
        for section in sections(timed) {
            let telling = names::telling(&section);
            for rows in section.groups.into_iter().filter(|rows| source.are_rivals(rows)) {
                let problem = names::problem(rows[0], &telling);
                all.extend(Contest::new(source, problem, rows, usual));
            }
        }
    }
    all
}

/// The transport that carried a row's messages.
fn transport(row: &Record) -> String {
    row.used_config().value(TRANSPORT).map(plain).unwrap_or_default()
}

impl<'a> Contest<'a> {
    fn new(
        source: &'a Source,
        problem: String,
        mut rows: Vec<&'a Record>,
        usual: Option<Side>,
    ) -> Option<Self> {
        rows.sort_by(|a, b| a.median().total_cmp(&b.median()));
        let methods = Section::new(rows.clone()).method;
        let first = |test: &dyn Fn(&Record) -> bool| rows.iter().copied().find(|row| test(row));
        let best = first(&Record::is_tuned).unwrap_or(rows[0]);
        let usual = match usual {
            Some((name, test)) => first(&test).map(|row| (row, name)),
            None => first(&|row| row.metrics.get(IS_BASELINE) == Some(true))
                .map(|row| (row, "the program's own calls"))
                .or_else(|| Some((first(&Record::is_default)?, "the default"))),
        };
        let baseline = match usual {
            Some((row, _)) => row,
            None => first(&|row| row.code() != best.code())?,
        };
        let usual = usual.map(|(_, name)| name);
        Some(Self { source, problem, rows, methods, best, baseline, usual })
    }

    fn gain(&self) -> Gain {
        self.best.gain_over(self.baseline)
    }

    /// Why another method may be faster, although the best row ties with the baseline.
    fn doubt(&self) -> Option<&'static str> {
        if self.gain() != Gain::None {
            return None;
        }
        let is_unsure = self.best.ranking.is_some_and(|place| place.verdict == Verdict::Unsure);
        let unsure = self.rows.iter().find_map(|row| match row.gain_over(self.best) {
            Gain::Unsure(why) if is_unsure => Some(why),
            _ => None,
        });
        let is_cut_short = self.rows.iter().any(|row| row.is_cut_short());
        unsure.or(is_cut_short.then_some("the search left some untried; give it a larger budget"))
    }

    fn is_decided(&self) -> bool {
        !matches!(self.gain(), Gain::Unsure(_)) && self.doubt().is_none()
    }

    /// How many times as fast as the baseline the best row is.
    fn factor(&self) -> f64 {
        self.baseline.median() / self.best.median()
    }

    /// The launch and the problem, as in `4 ranks, T42L16`.
    fn case(&self) -> String {
        let ranks = counted(self.source.ranks(self.best), "rank");
        let launch = self.source.file.label.clone().unwrap_or_default();
        joined([launch, ranks, self.problem.clone()])
    }

    /// The flags that select `row`, of those settings that are `wanted`.
    fn flags_among(&self, row: &Record, wanted: impl Fn(&str) -> bool) -> String {
        let is_choice = |name: &str| {
            let is_fixed = name == TRANSPORT && row.show(TRANSPORT) != "auto";
            (is_fixed || self.methods.contains(&name))
                && workloads::role(&row.workload, name) == Role::Method
        };
        let used = Record { config: row.used_config(), ..row.clone() };
        let flags = used.flags(|name| is_choice(name) && wanted(name));
        let usual = || used.flags(is_choice);
        code(if flags.is_empty() { usual() } else { flags }.trim())
    }

    fn flags(&self, row: &Record) -> String {
        self.flags_among(row, |name| !row.is_routine(name))
    }

    /// The best row in a few words: what sets it apart from the baseline.
    fn change(&self) -> String {
        let (best, baseline) = (self.best, self.baseline);
        let [own, usual] = [best, baseline].map(|row| names::family(&transport(row)));
        match (best.metrics.get(CALLS), own) {
            (Some(calls), _) => escape(&calls),
            (None, Some(family)) if own != usual && usual.is_some() => escape(family),
            _ => {
                let [ours, theirs] = [best, baseline].map(Record::used_config);
                self.flags_among(best, |name| ours.value(name) != theirs.value(name))
            }
        }
    }

    fn opening(&self, all: &[Contest]) -> Opening {
        let (best, baseline, how) = (self.best, self.baseline, self.change());
        let next = || format!("the next best, {}", code(&method(baseline, &self.methods)));
        let usual = self.usual.map_or_else(next, escape);
        let is_replay = best.metrics.has(CALLS);
        let workload =
            if is_replay { "the recorded program".into() } else { escape(&best.workload) };
        let operation = best.operation();
        let (gain, factor) = (self.gain(), self.factor());
        let is_usual = gain == Gain::None && self.usual.is_some();
        let chosen = if is_usual { baseline } else { best };
        let time = format!(
            "One {operation} takes {} ({})",
            format_seconds(chosen.median()),
            escape(&self.case())
        );
        let (advice, reason) = match (gain, self.doubt()) {
            (_, Some(doubt)) => (
                format!("For {workload}, measure again before you choose a method."),
                format!("No method has been shown to beat {usual}, but <b>{doubt}</b>. {time}."),
            ),
            (Gain::Real, _) => (
                format!("For {workload}, use {how}."),
                format!("That is <b>{factor:.2} times as fast</b> as {usual}. {time}."),
            ),
            (Gain::None, _) if is_usual => (
                format!("For {workload}, keep {usual}."),
                format!("<b>No other method in this run was measurably faster.</b> {time}."),
            ),
            (Gain::None, _) => {
                (format!("For {workload}, use {how}."), format!("It ties with {usual}. {time}."))
            }
            (Gain::Unsure(why), _) => (
                format!(
                    "For {workload}, {how} looks fastest. Measure again before you rely on it."
                ),
                format!("It seems <b>{factor:.2} times as fast</b> as {usual}, but {why}. {time}."),
            ),
        };
        let mut reasons = vec![reason];
        let flags = self.flags(chosen);
        reasons.extend((!is_replay && !advice.contains(&flags)).then(|| match is_usual {
            true => format!("Here, that is the same as {flags}."),
            false => format!("The settings are {flags}."),
        }));
        let replayed = advice::saving(baseline, best).filter(|_| gain == Gain::Real);
        reasons.extend(replayed.map(|saving| format!("The change {saving}.")));
        reasons.extend(self.worst(chosen).filter(|_| gain == Gain::None));
        reasons.extend(self.elsewhere(chosen, all));
        let tone = if self.is_decided() { Tone::Sure } else { Tone::Doubtful };
        Opening { tone, advice, reasons, chart: self.chart(chosen, tone) }
    }

    /// What the worst choice would cost.
    fn worst(&self, chosen: &Record) -> Option<String> {
        let slowest = self.rows.last().filter(|row| chosen.gain_over(row) == Gain::Real)?;
        let (name, ratio) = (method(slowest, &self.methods), slowest.median() / chosen.median());
        Some(format!("Avoid {}, which takes {}.", code(&name), longer(ratio)))
    }

    /// Whether the choice also holds for the workload's other problems and launches.
    fn elsewhere(&self, chosen: &Record, all: &[Contest]) -> Option<String> {
        let is_same = |row: &&&Record| {
            let same = |name: &&str| row.config.value(name) == chosen.config.value(name);
            row.workload == chosen.workload && self.methods.iter().all(same)
        };
        let others = all.iter().filter(|other| !std::ptr::eq(*other, self) && other.is_decided());
        let verdicts = others.filter_map(|other| {
            let gain = other.best.gain_over(other.rows.iter().find(is_same)?);
            (!matches!(gain, Gain::Unsure(_))).then_some((other, gain))
        });
        let verdicts = Vec::from_iter(verdicts);
        let lost = Vec::from_iter(verdicts.iter().filter(|(_, gain)| *gain == Gain::Real));
        let cases = counted(verdicts.len(), "other case");
        Some(match lost.last() {
            _ if verdicts.is_empty() => return None,
            None => format!("The same choice is also fastest, or ties, in {cases}."),
            Some((other, _)) => format!(
                "Another choice is faster in {} of {cases}. For example, use {} with {}.",
                lost.len(),
                other.flags(other.best),
                escape(&other.case())
            ),
        })
    }

    /// The choice, the baseline, the slowest row, and the fastest row with each value of a setting.
    fn chart(&self, chosen: &Record, tone: Tone) -> String {
        let (baseline, slowest) = (self.baseline, self.rows[self.rows.len() - 1]);
        let by_value = |name: &&str| groups(self.rows.iter().copied(), |row| row.show(name));
        let mut names = self.methods.clone();
        names.sort_by_key(|name| *name != TRANSPORT);
        let leaders = names.iter().flat_map(by_value).map(|rows| rows[0]);
        let wanted = [self.best, baseline, slowest].into_iter().chain(leaders);
        let mut shown: Vec<&Record> = Vec::new();
        for row in wanted.chain(self.rows.iter().copied()) {
            if shown.len() < MOST_BARS && !shown.iter().any(|other| std::ptr::eq(*other, row)) {
                shown.push(row);
            }
        }
        shown.sort_by(|a, b| a.median().total_cmp(&b.median()));

        let bar = |row: &&Record| {
            let colour = match () {
                () if std::ptr::eq(*row, chosen) => charts::LEADING,
                () if std::ptr::eq(*row, baseline) && self.usual.is_some() => charts::USUAL,
                () => charts::PLAIN,
            };
            let is_tie = row.ranking.is_some_and(|place| place.verdict == Verdict::Tie);
            let loss = match std::ptr::eq(*row, chosen) {
                true => String::new(),
                false => format!("{:+.0}%", 100.0 * (row.median() / chosen.median() - 1.0)),
            };
            let tie = if is_tie && !loss.is_empty() { "tie" } else { "" };
            let value = joined([format_seconds(row.median()), loss, tie.into()]);
            let bar = super::figures::time_bar(row, &self.methods, colour);
            let used = transport(row);
            let became = if self.methods.contains(&TRANSPORT) && used != row.show(TRANSPORT) {
                &used
            } else {
                ""
            };
            Bar { value, name: names::with_case(&bar.name, became), ..bar }
        };
        let mut legend = vec![(
            charts::LEADING,
            match tone {
                Tone::Sure => "recommended",
                _ if self.gain() == Gain::None => "not beaten so far",
                _ => "looks fastest",
            },
        )];
        let usual = self.usual.filter(|_| !std::ptr::eq(baseline, chosen));
        legend.extend(usual.map(|name| (charts::USUAL, name)));
        let mut caption = format!(
            "Time per {} of {} ({}). Shorter is better.",
            chosen.operation(),
            chosen.workload,
            self.case()
        );
        if shown.len() < self.rows.len() {
            caption += &format!(" {} of {} methods are shown.", shown.len(), self.rows.len());
        }
        let bars = charts::bars(&Vec::from_iter(shown.iter().map(bar)));
        let about = workloads::find(&chosen.workload)
            .map(|one| format!("<p class=dim>{}: {}.</p>\n", code(one.name), escape(one.about)));
        figure(&caption, &(bars + &charts::legend(legend) + &about.unwrap_or_default()), false)
    }
}
