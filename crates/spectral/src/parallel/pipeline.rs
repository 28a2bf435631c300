//! The way of one batch through the parallel stages, or of two halves in turn.

use std::ops::Range;

use super::job::{Batch, Counts};
use super::local::Workers;
use super::stages::{AnalysisPlan, FftPlan, Methods, Planner, SynthesisPlan};
use crate::Result;
use crate::kernels::legendre::Direction;

/// The plans of one direction. There is no FFT plan if PX is 1.
struct Stages<LegendrePlan: ?Sized> {
    legendre: Box<LegendrePlan>,
    fft: Option<Box<dyn FftPlan>>,
}

/// The plans for batches of one shape. A direction with no fields has none.
pub(super) struct Pipeline {
    synthesis: Option<Stages<dyn SynthesisPlan>>,
    analysis: Option<Stages<dyn AnalysisPlan>>,
}

impl Pipeline {
    /// Collective.
    pub fn new(
        planner: &Planner<'_>,
        methods: Methods,
        counts: Counts,
        levels: &Range<usize>,
    ) -> Result<Self> {
        let (parts, comm) = (&planner.local.parts, planner.grid.comm());
        let held = parts.held_levels(levels, planner.local.x).len();
        // A plan is made within a row or a column, so its error must be spread to the others.
        let fft = |direction, fields| {
            comm.agree(
                methods.fft.map(|fft| fft.plan(planner, direction, levels, fields)).transpose(),
            )
        };
        let (mut synthesis, mut analysis) = (None, None);
        if counts.synthesized > 0 {
            let plan = methods.legendre.plan_synthesis(planner, held * counts.synthesized);
            let legendre = comm.agree(plan)?;
            synthesis =
                Some(Stages { legendre, fft: fft(Direction::Synthesis, counts.synthesized)? });
        }
        if counts.analyzed > 0 {
            let (fields, kept) = (held * counts.analyzed, held * counts.kept);
            let legendre = comm.agree(methods.legendre.plan_analysis(planner, fields, kept))?;
            analysis = Some(Stages { legendre, fft: fft(Direction::Analysis, counts.analyzed)? });
        }
        Ok(Self { synthesis, analysis })
    }

    /// The transports of the analysis' Fourier and Legendre stage.
    pub fn transports(&self) -> Option<[Option<&str>; 2]> {
        let Stages { legendre, fft } = self.analysis.as_ref()?;
        let reports = [fft.as_ref().map(|fft| fft.report()), legendre.report()];
        Some(reports.map(|report| report.map(|report| report.transport.as_str())))
    }

    /// Where PX is 1: from one Legendre stage, through the FFTs and the grid, into the other.
    fn through_grid(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        let mut onwards = |workers: &mut Workers<'_>, input: &[&[f64]]| {
            let Some(Stages { legendre, .. }) = &mut self.analysis else {
                workers.through_grid(batch, input, Vec::new());
                return Ok(());
            };
            legendre.start(workers, batch, &mut |workers, output| {
                workers.through_grid(batch, input, output);
            })
        };
        match &mut self.synthesis {
            Some(Stages { legendre, .. }) => legendre.finish(workers, batch, &mut onwards),
            None => onwards(workers, &[]),
        }
    }

    /// Elsewhere: from one Fourier stage, through the grid, into the other.
    fn on_grid(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        let mut onwards = |workers: &mut Workers<'_>, input: &[&[f64]]| {
            let Some(Stages { fft: Some(fft), .. }) = &mut self.analysis else {
                workers.on_grid(batch, input, Vec::new());
                return Ok(());
            };
            fft.start_analysis(workers, &mut |workers, output| {
                workers.on_grid(batch, input, output)
            })
        };
        match &mut self.synthesis {
            Some(Stages { fft: Some(fft), .. }) => fft.finish_synthesis(workers, &mut onwards),
            _ => onwards(workers, &[]),
        }
    }
}

/// One or two batches, each with its plans.
type Halves<'a, 'b> = [(&'a mut Pipeline, Batch<'b>)];

/// Collective. Takes the halves through each stage in turn. A stage ends by sending, so with two
/// halves, one computes while the other's messages fly.
pub(super) fn run(workers: &mut Workers<'_>, halves: &mut Halves<'_, '_>) -> Result<()> {
    for (plans, batch) in halves.iter_mut() {
        plans.synthesis.iter_mut().try_for_each(|stages| stages.legendre.start(workers, batch))?;
    }
    if workers.local.parts.shape.px == 1 {
        halves.iter_mut().try_for_each(|(plans, batch)| plans.through_grid(workers, batch))?;
    } else {
        inverse_ffts(workers, halves)?;
        halves.iter_mut().try_for_each(|(plans, batch)| plans.on_grid(workers, batch))?;
        forward_ffts(workers, halves)?;
    }
    for (plans, batch) in halves {
        plans.analysis.iter_mut().try_for_each(|stages| stages.legendre.finish(workers, batch))?;
    }
    Ok(())
}

fn inverse_ffts(workers: &mut Workers<'_>, halves: &mut Halves<'_, '_>) -> Result<()> {
    let mut started = Vec::new();
    for (plans, batch) in halves {
        if let Some(Stages { legendre, fft: Some(fft) }) = &mut plans.synthesis {
            legendre.finish(workers, batch, &mut |workers, pieces| {
                fft.start_synthesis(workers, batch, pieces)
            })?;
            started.push((fft, batch));
        }
    }
    for relay in 0..started.first().map_or(0, |(fft, _)| fft.relays()) {
        started
            .iter_mut()
            .try_for_each(|(fft, batch)| fft.relay_synthesis(workers, batch, relay))?;
    }
    Ok(())
}

fn forward_ffts(workers: &mut Workers<'_>, halves: &mut Halves<'_, '_>) -> Result<()> {
    let mut started = Vec::new();
    for (plans, batch) in halves {
        if let Some(Stages { legendre, fft: Some(fft) }) = &mut plans.analysis {
            started.push((fft, legendre, batch));
        }
    }
    for relay in 0..started.first().map_or(0, |(fft, ..)| fft.relays()) {
        started
            .iter_mut()
            .try_for_each(|(fft, _, batch)| fft.relay_analysis(workers, batch, relay))?;
    }
    let mut started = started.into_iter();
    started
        .try_for_each(|(fft, legendre, batch)| fft.finish_analysis(workers, batch, &mut **legendre))
}
