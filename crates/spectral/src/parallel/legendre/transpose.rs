//! Legendre transforms by a transpose, which trades latitudes for wavenumbers. The serial stages on
//! both sides read and write the messages in place.

use commlayer::{Report, Transpose, TransposeAlgorithm};

use crate::Result;
use crate::parallel::decomposition::Placement;
use crate::parallel::job::Batch;
use crate::parallel::local::{Reader, Workers, Writer};
use crate::parallel::stages::{AnalysisPlan, FieldBytes, LegendreMethod, Planner, SynthesisPlan};

pub(super) struct Transposed(pub TransposeAlgorithm);

/// For each rank of the column: the length of this rank's wavenumbers at that rank's latitudes.
fn band_lens(planner: &Planner<'_>, fields: usize) -> Vec<usize> {
    let local = planner.local;
    let waves = local.groups[local.y].len();
    local.blocks.iter().map(|blocks| local.cells_len(waves, blocks * fields)).collect()
}

impl LegendreMethod for Transposed {
    fn placement(&self) -> Placement {
        Placement::OwnWavenumbers
    }

    fn is_native(&self) -> bool {
        self.0 == TransposeAlgorithm::Alltoallv
    }

    /// A plan holds four copies of what it exchanges, and one of what stays.
    fn buffer_bytes(&self, field: FieldBytes, py: usize) -> f64 {
        field.fourier * (4.0 - 3.0 / py as f64)
    }

    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>> {
        let (sent, received) = (band_lens(planner, fields), planner.local.piece_lens(fields));
        let (comm, options) = (planner.grid.column(), planner.legendre_options);
        Ok(Box::new(Transpose::<f64>::new(comm, self.0, &sent, &received, options)?))
    }

    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        _kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>> {
        let (sent, received) = (planner.local.piece_lens(fields), band_lens(planner, fields));
        let (comm, options) = (planner.grid.column(), planner.legendre_options);
        Ok(Box::new(Transpose::<f64>::new(comm, self.0, &sent, &received, options)?))
    }
}

impl SynthesisPlan for Transpose<f64> {
    fn start(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        Ok(Transpose::start(self, |outbox| {
            workers.synthesize(batch, workers.local.waves(), None, outbox.iter_mut().collect());
        })?)
    }

    fn finish(&mut self, workers: &mut Workers<'_>, _: &Batch<'_>, read: Reader<'_>) -> Result<()> {
        Transpose::finish(self, |inbox| read(workers, &inbox.iter().collect::<Vec<_>>()))?
    }
}

impl AnalysisPlan for Transpose<f64> {
    fn start(&mut self, workers: &mut Workers<'_>, _: &Batch<'_>, write: Writer<'_>) -> Result<()> {
        Ok(Transpose::start(self, |outbox| write(workers, outbox.iter_mut().collect()))?)
    }

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()> {
        Ok(Transpose::finish(self, |inbox| {
            workers.analyze(batch, workers.local.waves(), &inbox.iter().collect::<Vec<_>>(), None);
        })?)
    }

    fn report(&self) -> Option<&Report> {
        Some(Transpose::report(self))
    }
}
