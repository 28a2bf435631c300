//! The kinetic energy of a model's last state, by scale.

use super::charts::{self, Series};
use super::html::figure;
use crate::metrics::KINETIC_ENERGY_SPECTRUM;
use crate::results::{Record, Section, groups};
use crate::units::format_number;

/// Energies this far below a spectrum's largest are rounding errors, and are drawn at this level.
const FLOOR: f64 = 1e-16;

fn energies(row: &Record) -> Option<Vec<f64>> {
    row.metrics.get(KINETIC_ENERGY_SPECTRUM)
}

/// One chart with a line for each problem, if the rows have spectra.
pub fn of(section: &Section) -> Option<String> {
    let name = |row: &&Record| row.describe(section.problem.iter().copied());
    // Rivals differ only in their methods, and so have the same spectrum.
    let problems = groups(section.rows().filter(|row| energies(row).is_some()), name);
    let line = |rows: &Vec<&Record>| {
        let by_degree = (0..).map(f64::from).zip(energies(rows[0]).into_iter().flatten());
        let mut points = Vec::from_iter(by_degree);
        let largest = points.iter().map(|(_, energy)| *energy).fold(0.0, f64::max);
        points.retain(|&(degree, _)| degree > 0.0 && largest > 0.0);
        points.iter_mut().for_each(|(_, energy)| *energy = energy.max(FLOOR * largest));
        Series::new(&name(&rows[0]), points)
    };
    let lines: Vec<_> = problems.iter().take(charts::COLOURS.len()).map(line).collect();
    let mut caption = "Kinetic energy spectrum at the end, in m\u{b2}/s\u{b2}".to_owned();
    if lines.len() < problems.len() {
        caption += &format!(" (first {} of {})", lines.len(), problems.len());
    }
    let chart =
        charts::lines(&lines, ("degree", &format_number), &|energy| format!("{energy:.2e}"), true);
    (!chart.is_empty()).then(|| figure(&caption, &chart, false))
}
