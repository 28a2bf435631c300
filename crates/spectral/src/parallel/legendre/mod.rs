//! The parallel Legendre transforms, along a column of the process grid.
//!
//! They lend the Fourier coefficients of this rank's latitudes as one piece for each group of
//! wavenumbers. A new algorithm is a file that implements [`LegendreMethod`], and a line in the
//! table of [`LegendreAlgorithm`].

mod ring;
mod serial;
mod sum;
mod transpose;

use commlayer::{Report, SumAlgorithm, TransposeAlgorithm};

use self::ring::RingPipeline;
pub(super) use self::serial::Serial;
use self::sum::Summed;
use self::transpose::Transposed;
use super::FieldBytes;
use super::engine::Planner;
use super::job::Batch;
use super::local::{Reader, Workers, Writer};
use crate::Result;

algorithm_table! {
    /// How a column of the process grid shares its Legendre transforms.
    ///
    /// A transpose trades latitudes for wavenumbers. A sum leaves the latitudes where they are and
    /// gives every rank of the column all its coefficients, so synthesis needs no messages.
    #[derive(Default)]
    pub enum LegendreAlgorithm ("legendre"): LegendreMethod {
        /// A transpose in PY - 1 send-receives.
        #[default]
        Srtrans = "srtrans" => Transposed(TransposeAlgorithm::Srtrans),
        /// A transpose in PY - 1 swaps.
        Swtrans = "swtrans" => Transposed(TransposeAlgorithm::Swtrans),
        /// A transpose in log PY exchanges.
        Logtrans = "logtrans" => Transposed(TransposeAlgorithm::Logtrans),
        /// A transpose by `MPI_Alltoallv`.
        Alltoallv = "alltoallv" => Transposed(TransposeAlgorithm::Alltoallv),
        /// A sum in log PY swaps of the whole vector.
        Exchsum = "exchsum" => Summed(SumAlgorithm::Exchsum),
        /// A sum by recursive halving and doubling, in 2 log PY swaps.
        Halfsum = "halfsum" => Summed(SumAlgorithm::Halfsum),
        /// A sum round a ring, in 2 (PY - 1) send-receives.
        Ringsum = "ringsum" => Summed(SumAlgorithm::Ringsum),
        /// Distributed coefficients that go round a ring, with computation between the PY - 1 hops.
        Ringpipe = "ringpipe" => RingPipeline,
        /// A sum by `MPI_Allreduce`.
        Allreduce = "allreduce" => Summed(SumAlgorithm::Allreduce),
        /// A sum inside each node, across the nodes, and back.
        Nodesum = "nodesum" => Summed(SumAlgorithm::Nodesum),
    }
}

impl LegendreAlgorithm {
    /// Whether MPI's own collective moves the data, so that the transport does not matter.
    pub fn is_native(self) -> bool {
        self.method().is_native()
    }
}

/// Where an algorithm keeps a column's coefficients, and where it computes with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Each rank holds all of them, and transforms them at its own latitudes.
    Replicated,
    /// Each rank holds some wavenumbers, and transforms those at all latitudes.
    OwnWavenumbers,
    /// Each rank holds some wavenumbers, but transforms all of them at its own latitudes.
    OwnLatitudes,
}

/// A family of parallel Legendre transforms. `fields` and `kept` count all levels of a batch that
/// the process column holds.
pub(crate) trait LegendreMethod: Sync {
    fn placement(&self) -> Placement;

    /// Whether MPI's own collective moves the data.
    fn is_native(&self) -> bool {
        false
    }

    /// Whether it computes while its own messages fly, with no need for a second batch.
    fn overlaps_itself(&self) -> bool {
        false
    }

    /// An estimate of a plan's memory for each field, on a column of `py` ranks.
    fn buffer_bytes(&self, field: FieldBytes, py: usize) -> f64;

    /// Collective over the column.
    fn plan_synthesis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
    ) -> Result<Box<dyn SynthesisPlan>>;

    /// Collective over the column.
    fn plan_analysis(
        &self,
        planner: &Planner<'_>,
        fields: usize,
        kept: usize,
    ) -> Result<Box<dyn AnalysisPlan>>;
}

/// From coefficients to Fourier coefficients. Another batch may compute between the two calls.
pub(crate) trait SynthesisPlan {
    fn start(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()>;

    fn finish(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        read: Reader<'_>,
    ) -> Result<()>;
}

/// From Fourier coefficients to coefficients. Another batch may compute between the two calls.
pub(crate) trait AnalysisPlan {
    fn start(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        write: Writer<'_>,
    ) -> Result<()>;

    fn finish(&mut self, workers: &mut Workers<'_>, batch: &Batch<'_>) -> Result<()>;

    /// What its messages are, if it has any.
    fn report(&self) -> Option<&Report>;
}
