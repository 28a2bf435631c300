//! The way of one batch through the parallel stages, or of two halves in turn.

use std::ops::Range;

use super::Planner;
use super::column::{ForwardColumn, InverseColumn};
use super::job::{Batch, Counts};
use super::kernels::Crew;
use super::row::{self, RowPlan};
use super::rows::{sheets, sheets_mut};
use crate::Result;
use crate::kernels::legendre::Direction;

/// The plans of one direction. There is no row plan if PX is 1.
struct Way<Column> {
    column: Column,
    row: Option<Box<dyn RowPlan>>,
}

/// The plans for batches of one shape.
pub(super) struct Lane {
    inverse: Option<Way<InverseColumn>>,
    forward: Option<Way<ForwardColumn>>,
}

impl Lane {
    /// Collective.
    pub fn new(planner: &Planner<'_>, counts: Counts, levels: &Range<usize>) -> Result<Self> {
        let held = planner.kernels.parts.held_levels(levels, planner.kernels.x).len();
        let (mut inverse, mut forward) = (None, None);
        if counts.synthesized > 0 {
            let column = planner.agree(InverseColumn::new(planner, held * counts.synthesized))?;
            let row = planner.agree(row::plan(
                planner,
                Direction::Synthesis,
                levels,
                counts.synthesized,
            ))?;
            inverse = Some(Way { column, row });
        }
        if counts.analyzed > 0 {
            let column = planner.agree(ForwardColumn::new(
                planner,
                held * counts.analyzed,
                held * counts.kept,
            ))?;
            let row =
                planner.agree(row::plan(planner, Direction::Analysis, levels, counts.analyzed))?;
            forward = Some(Way { column, row });
        }
        Ok(Self { inverse, forward })
    }

    /// The transports of the analysis' two stages.
    pub fn transports(&self) -> Option<[Option<&str>; 2]> {
        let Way { column, row } = self.forward.as_ref()?;
        let reports = [row.as_ref().map(|row| row.report()), column.report()];
        Some(reports.map(|report| report.map(|report| report.transport.as_str())))
    }

    /// Where PX is 1: from one column stage, through the grid, into the other.
    fn through_grid(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let mut onwards = |crew: &mut Crew<'_>, input: &[&[f64]]| {
            let slots = &crew.kernels.slots;
            let input = &sheets(slots, input);
            let Some(Way { column, .. }) = &mut self.forward else {
                crew.through_grid(batch, input, Some(&[]));
                return Ok(());
            };
            column.start(crew, batch, |crew, output| {
                crew.through_grid(batch, input, Some(&sheets_mut(slots, output)));
            })
        };
        match &mut self.inverse {
            Some(Way { column, .. }) => column.finish(crew, batch, onwards),
            None => onwards(crew, &[]),
        }
    }

    /// Elsewhere: from one row stage, through the grid, into the other.
    fn on_grid(&mut self, crew: &mut Crew<'_>, batch: &Batch<'_>) -> Result<()> {
        let mut onwards = |crew: &mut Crew<'_>, input: &[&[f64]]| {
            let Some(Way { row: Some(row), .. }) = &mut self.forward else {
                crew.on_grid(batch, input, Vec::new());
                return Ok(());
            };
            row.start_analysis(crew, &mut |crew, output| crew.on_grid(batch, input, output))
        };
        match &mut self.inverse {
            Some(Way { row: Some(row), .. }) => row.finish_synthesis(crew, &mut onwards),
            _ => onwards(crew, &[]),
        }
    }
}

/// Collective. Takes the lanes through each stage in turn. A stage ends by sending, so with two
/// lanes, one computes while the other's messages fly.
pub(super) fn run(crew: &mut Crew<'_>, lanes: &mut [(&mut Lane, Batch<'_>)]) -> Result<()> {
    for (lane, batch) in lanes.iter_mut() {
        lane.inverse.iter_mut().try_for_each(|way| way.column.start(crew, batch))?;
    }
    if crew.kernels.parts.shape.px == 1 {
        lanes.iter_mut().try_for_each(|(lane, batch)| lane.through_grid(crew, batch))?;
    } else {
        inverse_rows(crew, lanes)?;
        lanes.iter_mut().try_for_each(|(lane, batch)| lane.on_grid(crew, batch))?;
        forward_rows(crew, lanes)?;
    }
    for (lane, batch) in lanes {
        lane.forward.iter_mut().try_for_each(|way| way.column.finish(crew, batch))?;
    }
    Ok(())
}

fn inverse_rows(crew: &mut Crew<'_>, lanes: &mut [(&mut Lane, Batch<'_>)]) -> Result<()> {
    let mut rows = Vec::new();
    for (lane, batch) in lanes {
        if let Some(Way { column, row: Some(row) }) = &mut lane.inverse {
            column.finish(crew, batch, |crew, pieces| row.start_synthesis(crew, pieces))?;
            rows.push(row);
        }
    }
    for relay in 0..rows.first().map_or(0, |row| row.relays()) {
        rows.iter_mut().try_for_each(|row| row.relay_synthesis(crew, relay))?;
    }
    Ok(())
}

fn forward_rows(crew: &mut Crew<'_>, lanes: &mut [(&mut Lane, Batch<'_>)]) -> Result<()> {
    let mut ways = Vec::new();
    for (lane, batch) in lanes {
        if let Some(Way { column, row: Some(row) }) = &mut lane.forward {
            ways.push((row, column, batch));
        }
    }
    for relay in 0..ways.first().map_or(0, |way| way.0.relays()) {
        ways.iter_mut().try_for_each(|way| way.0.relay_analysis(crew, relay))?;
    }
    ways.into_iter().try_for_each(|(row, column, batch)| row.finish_analysis(crew, batch, column))
}
