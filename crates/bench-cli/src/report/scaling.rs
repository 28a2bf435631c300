//! One problem on several rank counts.

use super::Source;
use super::charts::{self, Series};
use super::html::{escape, figure, gallery};
use super::names::{PROBLEM, SIZE};
use crate::results::{Record, Section, groups};
use crate::settings::{Role, key};
use crate::units::{counted, format_number, format_seconds};
use crate::workloads::{Common, Compute, Workload};

/// POP's phases, each of which has a metric with its seconds.
const PHASES: [&str; 2] = ["baroclinic", "barotropic"];

#[derive(Clone, Copy)]
struct Point {
    ranks: f64,
    cores: f64,
    seconds: f64,
    /// The seconds of the [`PHASES`], if the workload has them.
    phases: Option<[f64; 2]>,
}

/// The best time of one problem at each rank count, in ascending order. There are two or more.
pub(super) struct Curve {
    workload: String,
    settings: String,
    /// Whether the ranks share a fixed amount of work, so that speed-up has a meaning.
    shares_work: bool,
    points: Vec<Point>,
}

impl Curve {
    fn speed_up(&self, point: Point) -> f64 {
        self.points[0].seconds / point.seconds
    }

    fn efficiency(&self, point: Point) -> f64 {
        self.speed_up(point) * self.points[0].cores / point.cores
    }

    /// A sentence on where the solver outweighs the rest; empty without phases.
    fn crossover(&self) -> String {
        let is_bound = |point: &&Point| point.phases.is_some_and(|[rest, solver]| solver > rest);
        match self.points.iter().rev().take_while(is_bound).last() {
            Some(point) => format!(
                " From {} on, the barotropic solver takes longer than the baroclinic phase.",
                counted(point.ranks as usize, "rank")
            ),
            None if self.points[0].phases.is_some() => {
                " On the most ranks, the baroclinic phase still outweighs the solver.".into()
            }
            None => String::new(),
        }
    }

    fn phase_series(&self) -> Option<Vec<Series>> {
        let series = |(index, name): (usize, &str)| {
            let points = self.points.iter().map(|point| Some((point.ranks, point.phases?[index])));
            Some(Series { name: name.into(), points: points.collect::<Option<_>>()? })
        };
        PHASES.into_iter().enumerate().map(series).collect()
    }
}

pub(super) fn curves(sources: &[Source]) -> Vec<Curve> {
    let timed = sources.iter().flat_map(|Source { file, .. }| {
        file.results.iter().filter(|row| row.workload != Compute::NAME).filter_map(|row| {
            let ranks = (file.machine.ranks
                / row.config.get(key!(Common.replicas)).unwrap_or(1).max(1))
                as f64;
            let cores = ranks * row.config.get(key!(Common.threads)).flatten().unwrap_or(1) as f64;
            let [first, second] = PHASES.map(|phase| row.metric(&format!("{phase}_seconds")));
            let phases = first.zip(second).map(Into::into);
            Some((row, Point { ranks, cores, seconds: row.time()?.median, phases }))
        })
    });
    let mut problems = groups(timed, |(row, _): &(&Record, Point)| row.key(&[Role::Problem]));
    for rows in &mut problems {
        rows.sort_by(|(_, a), (_, b)| {
            a.ranks.total_cmp(&b.ranks).then(a.seconds.total_cmp(&b.seconds))
        });
        rows.dedup_by_key(|(_, point)| point.ranks);
    }
    problems.retain(|rows| rows.len() > 1);
    let mut curves = Vec::new();
    for problems in groups(problems, |rows| rows[0].0.workload.clone()) {
        let mut names = Section::new(problems.iter().map(|rows| rows[0].0).collect()).problem;
        names.retain(|name| ![PROBLEM, SIZE].contains(name));
        curves.extend(problems.iter().map(|rows| Curve {
            workload: rows[0].0.workload.clone(),
            settings: rows[0].0.describe([PROBLEM, SIZE].into_iter().chain(names.iter().copied())),
            shares_work: rows[0].0.config.has(PROBLEM) || rows[0].0.config.has(SIZE),
            points: rows.iter().map(|(_, point)| *point).collect(),
        }));
    }
    curves
}

pub(super) fn findings(curves: &[Curve]) -> Vec<String> {
    let sentence = |curve: &Curve| {
        let (first, last) = (curve.points[0], curve.points[curve.points.len() - 1]);
        format!(
            "<b>{}</b> {}: from {} to {}, the speed-up is {:.2}, and the efficiency per core \
             {:.0}%.{}",
            escape(&curve.workload),
            escape(&curve.settings),
            first.ranks,
            counted(last.ranks as usize, "rank"),
            curve.speed_up(last),
            100.0 * curve.efficiency(last),
            curve.crossover()
        )
    };
    curves.iter().filter(|curve| curve.shares_work).take(6).map(sentence).collect()
}

pub(super) fn figures(curves: &[Curve]) -> String {
    let mut figures = Vec::new();
    for curves in groups(curves, |curve| curve.workload.clone()) {
        let mut draw = |what: &str, y: fn(&Curve, Point) -> f64, label: fn(f64) -> String, log| {
            let series = |curve: &&Curve| Series {
                name: curve.settings.clone(),
                points: curve.points.iter().map(|&point| (point.ranks, y(curve, point))).collect(),
            };
            let chart = charts::lines(
                &curves.iter().map(series).collect::<Vec<_>>(),
                &format_number,
                &label,
                log,
            );
            figures.push(figure(
                &format!("{}: {what} against ranks", curves[0].workload),
                &chart,
                false,
            ));
        };
        if curves[0].shares_work {
            draw("speed-up", Curve::speed_up, format_number, true);
            draw(
                "efficiency per core",
                Curve::efficiency,
                |share| format!("{:.0}%", 100.0 * share),
                false,
            );
        } else {
            draw("time", |_, point| point.seconds, format_seconds, true);
        }
        for curve in &curves {
            let caption =
                format!("{} {}: both phases against ranks", curve.workload, curve.settings);
            figures.extend(curve.phase_series().map(|series| {
                figure(
                    &caption,
                    &charts::lines(&series, &format_number, &format_seconds, true),
                    false,
                )
            }));
        }
    }
    if figures.is_empty() {
        return String::new();
    }
    let method = "The best method at each rank count, against the fewest ranks. Cores are ranks \
                  times threads.";
    format!("<h2>Scaling</h2>\n<p class=dim>{method}</p>\n{}", gallery(&figures, 8, "Scaling"))
}
