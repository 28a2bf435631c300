//! How far each case is from its known answer.

use std::f64::consts::PI;

use commlayer::Accumulator;
use fvgrid::pop::{DENSITY, Diagnostics, Variable};

use super::basins::{BETA, GYRE_STRESS, LOCK};
use super::{Case, Pop, Shape};
use crate::Result;

/// What a case measures, beside what it should be.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The name of the figure, such as `period`.
    pub name: &'static str,
    /// The figure, in SI units.
    pub value: f64,
    /// Its difference from the closed form, relative to that unless it is zero.
    pub error: f64,
    /// The greatest error at the case's default size and length.
    pub allowed: f64,
}

/// Times the seiche by the moments at which its surface is level.
#[derive(Default)]
pub(super) struct Crossings {
    /// The last amplitude, the first and the last moment, and how many moments there were.
    pub numbers: [f64; 4],
}

impl Crossings {
    fn add(&mut self, amplitude: f64, seconds: f64, dt: f64) {
        let [before, first, last, count] = &mut self.numbers;
        if amplitude * *before < 0.0 {
            *last = seconds - dt * amplitude / (amplitude - *before);
            *first = if *count == 0.0 { *last } else { *first };
            *count += 1.0;
        }
        *before = amplitude;
    }

    fn period(&self) -> Option<f64> {
        let [_, first, last, count] = self.numbers;
        (count > 1.0).then(|| 2.0 * (last - first) / (count - 1.0))
    }
}

impl Pop {
    /// The case's own figure, unless the run is too short to have it. Collective.
    pub fn case_check(&self, state: &Diagnostics) -> Result<Option<Check>> {
        let small = |name, value, allowed| Some(Check { name, value, error: value, allowed });
        let near = |name, value: f64, exact: f64, allowed| {
            Some(Check { name, value, error: (value / exact - 1.0).abs(), allowed })
        };
        let Shape::Basin(basin) = &self.shape else {
            return Ok(small("drift", state.heat_change.abs().max(state.salt_change.abs()), 1e-12));
        };
        let ([columns, rows, levels], gravity) = (self.size, self.description.planet.gravity);
        let wave_speed = (gravity * basin.depth).sqrt();
        Ok(match self.case {
            Case::Seiche => (self.crossings.period())
                .and_then(|period| near("period", period, 2.0 * basin.length / wave_speed, 0.01)),
            Case::Gyre => {
                // The one or two cells in the middle of an axis share the weight.
                let middle = |at: usize, cells: usize| {
                    (f64::from(at == cells / 2) + f64::from(at == (cells - 1) / 2)) / 2.0
                };
                let mut transport = 0.0;
                for level in 0..levels {
                    let v = |j, i, v| v * middle(j, rows) * middle(i, columns);
                    transport += self.total(Variable::V, level, v)? * basin.depth / levels as f64;
                }
                near(
                    "transport",
                    transport,
                    -GYRE_STRESS * PI / (basin.length * DENSITY * BETA),
                    0.03,
                )
            }
            Case::LockExchange if self.core.steps() == 0 => None,
            Case::LockExchange => {
                let bottom = self.core.level(Variable::Temperature, levels - 1);
                let whole = self.core.blocks().gather(0, &bottom, f64::NAN)?;
                let cells = whole.map(|tiles| front(&tiles[0].row(0).to_vec()));
                let cells = self.core.blocks().comm().broadcast(0, cells.as_slice())?[0];
                let speed = 0.5 * wave_speed * (0.2 * (LOCK[1] - LOCK[0]) / DENSITY).sqrt();
                let exact = speed * self.description.seconds(self.core.steps());
                near("front", cells * basin.spacing()[0] - basin.length / 2.0, exact, 0.1)
            }
            _ => small("speed", state.speed_max, 1e-12),
        })
    }

    /// Notes the amplitude of the seiche. Collective.
    pub(super) fn watch_seiche(&mut self) -> Result<()> {
        let mode = |i: usize| (PI * (i as f64 + 0.5) / self.size[0] as f64).cos();
        let amplitude = self.total(Variable::Surface, 0, |_, i, height| height * mode(i))?;
        let seconds = self.description.seconds(self.core.steps());
        self.crossings.add(amplitude, seconds, self.description.dt);
        Ok(())
    }

    /// The exact sum of a `term` of each cell's row, column and value. Collective.
    fn total(
        &self,
        variable: Variable,
        level: usize,
        term: impl Fn(usize, usize, f64) -> f64,
    ) -> Result<f64> {
        let (blocks, mut sum) = (self.core.blocks(), Accumulator::new());
        let values = self.core.level(variable, level);
        super::cells(blocks).for_each(|(at, [j, i])| sum.add(term(j, i, values[at])));
        Ok(sum.total(blocks.comm())?)
    }
}

/// How far east, in cells, a row's temperature last rises through the mean of the two waters'.
fn front(row: &[f64]) -> f64 {
    let mean = (LOCK[0] + LOCK[1]) / 2.0;
    match row.iter().rposition(|&t| t < mean) {
        Some(i) if i + 1 < row.len() => i as f64 + 0.5 + (mean - row[i]) / (row[i + 1] - row[i]),
        Some(_) => row.len() as f64,
        None => 0.0,
    }
}
