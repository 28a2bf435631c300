//! The Legendre stage of a rank that holds all coefficients of its column. It sends nothing.

use commlayer::{Buffer, Report};

use crate::Result;
use crate::parallel::decomposition::Placement;
use crate::parallel::job::Batch;
use crate::parallel::local::{Reader, Workers, Writer};
use crate::parallel::stages::{AnalysisPlan, FieldBytes, LegendreMethod, Planner, SynthesisPlan};

/// What every algorithm comes to where PY is 1.
pub(crate) struct Serial;

/// The Fourier coefficients of a batch.
struct SerialPlan(Buffer<f64>);

/// Collective over the column. A buffer for the cells of all the column's wavenumbers.
pub(super) fn cell_buffer(planner: &Planner<'_>, fields: usize) -> Result<Buffer<f64>> {
    Ok(planner.grid.column().agree(Buffer::new(planner.local.piece_lens(fields)[0]))?)
}

impl LegendreMethod for Serial {
    fn placement(&self) -> Placement {
        Placement::Replicated
    }

    fn buffer_bytes(&self, field: FieldBytes, _py: usize) -> f64 {
        field.fourier
    }

    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>> {
        Ok(Box::new(SerialPlan(cell_buffer(planner, fields)?)))
    }

    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        _kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>> {
        Ok(Box::new(SerialPlan(cell_buffer(planner, fields)?)))
    }
}

impl SynthesisPlan for SerialPlan {
    fn start(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        workers.synthesize(batch, workers.local.waves(), None, vec![&mut self.0]);
        Ok(())
    }

    fn finish(&mut self, workers: &mut Workers<'_>, _: &Batch<'_>, read: Reader<'_>) -> Result<()> {
        read(workers, &[&self.0])
    }
}

impl AnalysisPlan for SerialPlan {
    fn start(&mut self, workers: &mut Workers<'_>, _: &Batch<'_>, write: Writer<'_>) -> Result<()> {
        write(workers, vec![&mut self.0]);
        Ok(())
    }

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        workers.analyze(batch, workers.local.waves(), &[&self.0], None);
        Ok(())
    }

    fn report(&self) -> Option<&Report> {
        None
    }
}
