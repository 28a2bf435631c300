//! Legendre transforms by a global sum: each rank integrates over its own latitudes, and the column
//! adds up the results. Every rank then has all coefficients, so synthesis sends nothing.

use commlayer::{Buffer, Report, Sum, SumAlgorithm};

use super::serial::{Serial, cell_buffer};
use crate::Result;
use crate::parallel::decomposition::Placement;
use crate::parallel::job::Batch;
use crate::parallel::local::{Workers, Writer};
use crate::parallel::stages::{AnalysisPlan, FieldBytes, LegendreMethod, Planner, SynthesisPlan};

pub(super) struct Summed(pub SumAlgorithm);

struct SumPlan {
    cells: Buffer<f64>,
    sums: Buffer<f64>,
    sum: Sum,
}

impl LegendreMethod for Summed {
    fn placement(&self) -> Placement {
        Placement::Replicated
    }

    fn is_native(&self) -> bool {
        self.0 == SumAlgorithm::Allreduce
    }

    fn buffer_bytes(&self, field: FieldBytes, _py: usize) -> f64 {
        field.fourier + 4.0 * field.spectral
    }

    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>> {
        Serial.plan_synthesis(planner, fields)
    }

    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>> {
        let (local, comm) = (planner.local, planner.grid.column());
        let len = local.packed_len(local.waves(), kept);
        Ok(Box::new(SumPlan {
            sum: Sum::new(comm, self.0, len, planner.legendre_options)?,
            cells: cell_buffer(planner, fields)?,
            sums: comm.agree(Buffer::new(len))?,
        }))
    }
}

impl AnalysisPlan for SumPlan {
    fn start(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        write: Writer<'_>,
    ) -> Result<()> {
        write(workers, vec![&mut self.cells]);
        workers.analyze(batch, workers.local.waves(), &[&self.cells], Some(&mut self.sums));
        Ok(self.sum.start(&mut self.sums)?)
    }

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        self.sum.finish(&mut self.sums)?;
        workers.store(batch, workers.local.waves(), &mut self.sums);
        Ok(())
    }

    fn report(&self) -> Option<&Report> {
        Some(self.sum.report())
    }
}
