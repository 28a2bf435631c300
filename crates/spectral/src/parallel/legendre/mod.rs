//! The parallel Legendre transforms, along a column of the process grid.
//!
//! They lend the Fourier coefficients of this rank's latitudes as one piece for each group of
//! wavenumbers. A new algorithm is a file that implements [`LegendreMethod`], and a line in the
//! table of [`LegendreAlgorithm`].

mod ring;
mod serial;
mod sum;
mod transpose;

use commlayer::{SumAlgorithm, TransposeAlgorithm};

use self::ring::RingPipeline;
pub(super) use self::serial::Serial;
use self::sum::Summed;
use self::transpose::Transposed;
use super::decomposition::Placement;
use super::stages::LegendreMethod;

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

    pub(crate) fn is_transpose(self) -> bool {
        self.method().placement() == Placement::OwnWavenumbers
    }
}
