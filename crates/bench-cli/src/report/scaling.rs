//! Curves against the number of ranks, from the files of several launches.

use super::charts::{self, Series};
use super::html::{details, escape, figure, gallery, list};
use super::names::{self, joined, with_case};
use super::opening::{Opening, Tone};
use super::phases;
use super::source::Source;
use super::studies::{SENDRECV, Side, TWO_SIDED};
use crate::metrics::{
    BAROCLINIC_SECONDS, BAROTROPIC_SECONDS, COMMUNICATION_SHARE, DAYS_PER_DAY, Metric, Phases,
    YEARS_PER_DAY,
};
use crate::results::{Record, Section, groups};
use crate::settings::{Role, key};
use crate::units::{counted, format_number, format_seconds, percent};
use crate::workloads::{Common, Compute, Radiation, Workload};

/// The most problems of one workload in a chart. The colours allow no more.
const MOST_CURVES: usize = charts::COLOURS.len();
/// The parallel efficiency down to which more ranks are advised.
const WORTHWHILE: f64 = 0.5;
/// The choices whose loss is drawn: what the papers call the default protocol, and ours.
const DEFAULTS: [Side; 3] = [SENDRECV, TWO_SIDED, ("halospec's default", Record::is_default)];

/// The rows of one problem on one number of ranks.
struct Point<'a> {
    ranks: usize,
    /// The fastest first.
    rows: Vec<&'a Record>,
}

impl Point<'_> {
    fn best(&self) -> &Record {
        self.rows[0]
    }

    fn cores(&self) -> f64 {
        let threads = self.best().config.get(key!(Common.threads)).flatten().unwrap_or(1);
        self.ranks as f64 * threads.max(1) as f64
    }

    /// As in `4 ranks`, or `4 ranks of 2 threads`.
    fn name(&self) -> String {
        let (ranks, threads) = (counted(self.ranks, "rank"), self.cores() as usize / self.ranks);
        if threads > 1 { format!("{ranks} of {threads} threads") } else { ranks }
    }
}

/// One problem on two or more numbers of ranks, in ascending order.
pub struct Curve<'a> {
    name: String,
    points: Vec<Point<'a>>,
}

pub fn curves(sources: &[Source]) -> Vec<Curve<'_>> {
    // Labels name machines if one of them has several numbers of ranks. Otherwise they only name
    // the launches of one series.
    let label = |source: &Source| source.file.label.clone().unwrap_or_default();
    let by_label = groups(sources, |source| label(source));
    let is_series = |all: &Vec<&Source>| {
        all.iter().any(|one| one.file.machine.ranks != all[0].file.machine.ranks)
    };
    let has_machines = by_label.len() > 1 && by_label.iter().any(is_series);

    let mut timed = Vec::new();
    for source in sources {
        let machine = if has_machines { label(source) } else { String::new() };
        // An exchange on one rank sends nothing, and in these two every rank works alone.
        let counts = |row: &&Record| {
            let is_parallel = ![Compute::NAME, Radiation::NAME].contains(&&*row.workload);
            row.time().is_some() && is_parallel && (row.shares_work() || source.communicates(row))
        };
        let rows = source.file.results.iter().filter(counts);
        timed.extend(rows.map(|row| (machine.clone(), source.ranks(row), row)));
    }
    timed.sort_by_key(|&(_, ranks, _)| ranks);
    let mut problems =
        groups(timed, |(machine, _, row)| format!("{machine} {}", row.key(&[Role::Problem])));
    problems.retain(|rows| rows[0].1 != rows[rows.len() - 1].1);

    let mut curves = Vec::new();
    for problems in groups(problems, |rows| rows[0].2.workload.clone()) {
        let varying =
            names::telling(&Section::new(problems.iter().map(|rows| rows[0].2).collect()));
        for rows in &problems {
            let point = |same: &[(String, usize, _)]| {
                let mut rows: Vec<&Record> = same.iter().map(|(.., row)| *row).collect();
                rows.sort_by(|a, b| a.median().total_cmp(&b.median()));
                Point { ranks: same[0].1, rows }
            };
            let name = joined([rows[0].0.clone(), names::problem(rows[0].2, &varying)]);
            curves.push(Curve {
                name,
                points: rows.chunk_by(|a, b| a.1 == b.1).map(point).collect(),
            });
        }
    }
    curves
}

impl Curve<'_> {
    fn row(&self) -> &Record {
        self.points[0].best()
    }

    fn title(&self) -> String {
        with_case(&self.row().workload, &self.name)
    }

    fn speed_up(&self, point: &Point) -> f64 {
        self.row().median() / point.best().median()
    }

    fn efficiency(&self, point: &Point) -> f64 {
        self.speed_up(point) * self.points[0].cores() / point.cores()
    }

    fn series(&self, name: &str, y: impl Fn(&Point) -> Option<f64>) -> Series {
        let points = self.points.iter().filter_map(|point| Some((point.ranks as f64, y(point)?)));
        Series::new(name, points.collect())
    }

    /// The time, and the time that perfect scaling would give.
    fn time(&self) -> Series {
        let ideal = |point: &Point| Some(point.best().median() * self.efficiency(point));
        let mut series = self.series(&self.name, |point| Some(point.best().median()));
        if self.row().shares_work() {
            series.ideal = self.series("", ideal).points;
        }
        series
    }

    /// How well it scales, and what the overhead consists of.
    fn sentence(&self) -> String {
        let (first, last) = (&self.points[0], &self.points[self.points.len() - 1]);
        let mut text = format!(
            "From {} to {}, the speed-up is {:.2}, and the efficiency per core {:.0}%.",
            first.name(),
            last.name(),
            self.speed_up(last),
            100.0 * self.efficiency(last)
        );
        if let Some(phases) = phases::of(last.best()) {
            let overheads = phases.0.iter().filter(|(name, _)| phases::is_overhead(name));
            let share = |(name, seconds): &(String, f64)| {
                format!("{} {}", escape(name), percent(seconds / phases.total()))
            };
            let shares = joined(overheads.map(share));
            text.extend((!shares.is_empty()).then(|| format!(" The overhead is then: {shares}.")));
        }
        text + &self.solver_sentence().unwrap_or_default()
    }

    /// For POP: from how many ranks on the solver takes longer than the rest.
    fn solver_sentence(&self) -> Option<String> {
        let is_bound = |point: &&Point| {
            let metrics = &point.best().metrics;
            metrics.get(BAROTROPIC_SECONDS) > metrics.get(BAROCLINIC_SECONDS)
        };
        self.row().metrics.get(BAROTROPIC_SECONDS)?;
        Some(match self.points.iter().rev().take_while(is_bound).last() {
            Some(point) => format!(
                " From {} on, the barotropic solver takes longer than the baroclinic phase.",
                counted(point.ranks, "rank")
            ),
            None => " On the most ranks, the baroclinic phase still takes longer than the solver."
                .into(),
        })
    }

    /// The charts that have room for only one problem.
    fn figures(&self) -> Vec<String> {
        let (title, operation) = (self.title(), self.row().operation());
        let mut figures = Vec::new();

        let loss = |(name, test): Side| {
            self.series(name, |point| {
                let own = point.rows.iter().find(|row| test(row))?;
                (point.ranks > 1 && point.rows.len() > 1)
                    .then(|| own.median() / point.best().median() - 1.0)
            })
        };
        let caption = format!("{title}: loss of the default protocol, against the best method");
        figures.extend(chart(&caption, DEFAULTS.map(loss).into(), percent, false));

        let split = |point: &Point| phases::of(point.best());
        let all: Vec<Phases> = self.points.iter().filter_map(split).collect();
        let phase = |(colour, name): (&'static str, &str)| {
            let seconds =
                |point: &Point| Some(split(point)?.seconds(name)).filter(|time| *time > 0.0);
            // A phase of under a thousandth of the time would only stretch the axis.
            let shown =
                |point: &Point| seconds(point).filter(|time| *time > 1e-3 * point.best().median());
            Series { colour: Some(colour), ..self.series(name, shown) }
        };
        let lines = phases::colours(all.iter()).into_iter().map(phase).collect();
        let caption = format!("{title}: time of each phase, per {operation}");
        figures.extend(chart(&caption, lines, format_seconds, true));

        let of_pop = [("baroclinic", BAROCLINIC_SECONDS), ("barotropic", BAROTROPIC_SECONDS)]
            .map(|(name, metric)| self.series(name, |point| point.best().metrics.get(metric)));
        let caption = format!("{title}: both phases against ranks, with their messages");
        figures.extend(chart(&caption, of_pop.into(), format_seconds, true));

        let of_all_cores = |point: &Point| {
            let mut phases = phases::coarse(&split(point)?);
            phases.0.iter_mut().for_each(|(_, seconds)| *seconds *= point.cores());
            Some((point.name(), phases))
        };
        let bars = Vec::from_iter(self.points.iter().filter_map(of_all_cores));
        let caption = format!(
            "{title}: parallel overhead, as time per {operation} summed over the cores. With ideal \
             scaling, all bars are equal."
        );
        figures.extend((!bars.is_empty()).then(|| figure(&caption, &phases::bars(&bars), false)));
        figures
    }
}

/// A figure of those series that have points, if any has.
fn chart(
    caption: &str,
    mut series: Vec<Series>,
    y_label: fn(f64) -> String,
    log_y: bool,
) -> Option<String> {
    series.retain(|line| !line.points.is_empty());
    let chart = charts::lines(&series, ("ranks", &format_number), &y_label, log_y);
    (!chart.is_empty()).then(|| figure(caption, &chart, false))
}

fn time_chart(curves: &[&Curve]) -> Option<String> {
    let row = curves[0].row();
    let caption = format!("{}: time per {}", row.workload, row.operation());
    chart(&caption, curves.iter().map(|curve| curve.time()).collect(), format_seconds, true)
}

/// The charts that show all problems of a workload.
fn shared_figures(curves: &[&Curve]) -> Vec<String> {
    let of_metric = |what: &str, metric: Metric<f64>, fewest_ranks: usize, log_y: bool| {
        let y = |point: &Point| {
            point.best().metrics.get(metric).filter(|_| point.ranks >= fewest_ranks)
        };
        let series = curves.iter().map(|curve| curve.series(&curve.name, y)).collect();
        chart(&format!("{}: {what}", curves[0].row().workload), series, metric.column.format, log_y)
    };
    let charts = [
        time_chart(curves),
        of_metric("simulated days per day", DAYS_PER_DAY, 1, true)
            .filter(|_| !curves[0].row().metrics.has(YEARS_PER_DAY)),
        of_metric("simulated years per day", YEARS_PER_DAY, 1, true),
        of_metric(
            "share of the time in copying, communication and waiting",
            COMMUNICATION_SHARE,
            2,
            false,
        ),
    ];
    charts.into_iter().flatten().collect()
}

/// The section of the page.
pub fn section(curves: &[Curve]) -> String {
    let (mut models, mut exchanges) = (String::new(), Vec::new());
    for curves in groups(curves, |curve| curve.row().workload.clone()) {
        let (row, drawn) = (curves[0].row(), &curves[curves.len().saturating_sub(MOST_CURVES)..]);
        if !row.shares_work() {
            exchanges.extend(time_chart(drawn));
            continue;
        }
        let sentence =
            |curve: &&Curve| format!("<b>{}</b>: {}", escape(&curve.title()), curve.sentence());
        models += &list(&Vec::from_iter(drawn.iter().map(sentence)));
        // Presets list their largest problem last.
        let Some((last, others)) = drawn.split_last() else { continue };
        models += &gallery(&[shared_figures(drawn), last.figures()].concat(), usize::MAX, "");
        for curve in others {
            let charts = gallery(&curve.figures(), usize::MAX, "");
            models += &details(&format!("More charts of {}", curve.title()), &charts, false);
        }
    }
    if models.is_empty() && exchanges.is_empty() {
        return String::new();
    }
    format!(
        "<h2>Scaling with the number of ranks</h2>\n<p class=dim>Each point is the fastest method on \
         that number of ranks. Ideal time and efficiency count cores, which are ranks times threads. \
         Copying is packing and unpacking messages. Idle time is how much longer the average rank \
         waits than the busiest rank, and communication is the rest of the wait.</p>\n{models}{}",
        gallery(&exchanges, 4, "Time of exchanges")
    )
}

/// How many ranks to use, for a page that compares nothing else.
pub fn opening(curves: &[Curve]) -> Option<Opening> {
    let curve = curves.iter().rfind(|curve| curve.row().shares_work())?;
    let worthwhile = curve.points.iter().filter(|point| curve.efficiency(point) >= WORTHWHILE);
    let best = worthwhile.min_by(|a, b| a.best().median().total_cmp(&b.best().median()))?;
    let first = &curve.points[0];
    let gain = match best.ranks == first.ranks {
        true => "More ranks were slower, or left over half of their cores' time unused.".into(),
        false => format!(
            "That is <b>{:.2} times as fast</b> as {}. It is the fastest launch whose efficiency per \
             core is at least {:.0}%.",
            curve.speed_up(best),
            first.name(),
            100.0 * WORTHWHILE
        ),
    };
    Some(Opening {
        tone: Tone::Sure,
        advice: format!("Run {} on {}.", escape(&curve.title()), best.name()),
        reasons: vec![gain, curve.sentence()],
        chart: time_chart(&[curve])?,
    })
}
