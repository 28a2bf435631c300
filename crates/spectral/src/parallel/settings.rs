//! The run-time choices.

use commlayer::{
    Mapping, Options, Overlap, Shape, SumAlgorithm, TransportKind, TransposeAlgorithm,
};
use serde::{Deserialize, Serialize};

use crate::Simd;

commlayer::choice! {
    /// How a row of the process grid shares its Fourier transforms.
    ///
    /// A single transpose trades longitudes for levels. A double transpose trades them for equal
    /// shares of all rows, and then those for wavenumbers.
    #[derive(Default)]
    pub enum FftAlgorithm ("fft") {
        /// A transpose in PX - 1 send-receives.
        #[default]
        Srtrans = "srtrans",
        /// A transpose in PX - 1 swaps.
        Swtrans = "swtrans",
        /// A transpose in log PX exchanges.
        Logtrans = "logtrans",
        /// A transpose by `MPI_Alltoallv`.
        Alltoallv = "alltoallv",
        /// `srtrans` before and after the FFT.
        DoubleSrtrans = "double-srtrans",
        /// `swtrans` before and after the FFT.
        DoubleSwtrans = "double-swtrans",
        /// `logtrans` before and after the FFT.
        DoubleLogtrans = "double-logtrans",
        /// `alltoallv` before and after the FFT.
        DoubleAlltoallv = "double-alltoallv",
        /// A distributed FFT in 1 + log PX swaps. No rank ever holds a whole row.
        Dfft = "dfft",
    }
}

commlayer::choice! {
    /// How a column of the process grid shares its Legendre transforms.
    ///
    /// A transpose trades latitudes for wavenumbers. A sum leaves the latitudes where they are and
    /// gives every rank of the column all its coefficients, so synthesis needs no messages.
    #[derive(Default)]
    pub enum LegendreAlgorithm ("legendre") {
        /// A transpose in PY - 1 send-receives.
        #[default]
        Srtrans = "srtrans",
        /// A transpose in PY - 1 swaps.
        Swtrans = "swtrans",
        /// A transpose in log PY exchanges.
        Logtrans = "logtrans",
        /// A transpose by `MPI_Alltoallv`.
        Alltoallv = "alltoallv",
        /// A sum in log PY swaps of the whole vector.
        Exchsum = "exchsum",
        /// A sum by recursive halving and doubling, in 2 log PY swaps.
        Halfsum = "halfsum",
        /// A sum round a ring, in 2 (PY - 1) send-receives.
        Ringsum = "ringsum",
        /// Distributed coefficients that go round a ring, with computation between the PY - 1 hops.
        Ringpipe = "ringpipe",
        /// A sum by `MPI_Allreduce`.
        Allreduce = "allreduce",
    }
}

commlayer::choice! {
    /// The pairs of algorithms that Worley's papers name.
    pub enum Algorithm ("algorithm") {
        /// `double-srtrans` and `halfsum`.
        Dth = "DTH",
        /// An older name of `DTH`.
        Tn = "TN",
        /// `dfft` and `ringpipe`.
        Dr = "DR",
        /// An older name of `DR`.
        Dp = "DP",
    }
}

impl Algorithm {
    /// The algorithms of the two stages.
    pub fn stages(self) -> (FftAlgorithm, LegendreAlgorithm) {
        match self {
            Self::Dth | Self::Tn => (FftAlgorithm::DoubleSrtrans, LegendreAlgorithm::Halfsum),
            Self::Dr | Self::Dp => (FftAlgorithm::Dfft, LegendreAlgorithm::Ringpipe),
        }
    }
}

/// The families of [`FftAlgorithm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowMethod {
    /// PX is 1.
    Local,
    Single(TransposeAlgorithm),
    Double(TransposeAlgorithm),
    Distributed,
}

impl FftAlgorithm {
    /// Whether MPI's own collective moves the data, so that the transport does not matter.
    pub fn is_native(self) -> bool {
        matches!(self, Self::Alltoallv | Self::DoubleAlltoallv)
    }

    pub(crate) fn method(self, px: usize) -> RowMethod {
        use TransposeAlgorithm::{Alltoallv, Logtrans, Srtrans, Swtrans};
        match self {
            _ if px == 1 => RowMethod::Local,
            Self::Srtrans => RowMethod::Single(Srtrans),
            Self::Swtrans => RowMethod::Single(Swtrans),
            Self::Logtrans => RowMethod::Single(Logtrans),
            Self::Alltoallv => RowMethod::Single(Alltoallv),
            Self::DoubleSrtrans => RowMethod::Double(Srtrans),
            Self::DoubleSwtrans => RowMethod::Double(Swtrans),
            Self::DoubleLogtrans => RowMethod::Double(Logtrans),
            Self::DoubleAlltoallv => RowMethod::Double(Alltoallv),
            Self::Dfft => RowMethod::Distributed,
        }
    }
}

/// The families of [`LegendreAlgorithm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnMethod {
    /// PY is 1.
    Local,
    Transpose(TransposeAlgorithm),
    Sum(SumAlgorithm),
    Ring,
}

impl LegendreAlgorithm {
    /// Whether MPI's own collective moves the data, so that the transport does not matter.
    pub fn is_native(self) -> bool {
        matches!(self, Self::Alltoallv | Self::Allreduce)
    }

    pub(crate) fn method(self, py: usize) -> ColumnMethod {
        match self {
            _ if py == 1 => ColumnMethod::Local,
            Self::Srtrans => ColumnMethod::Transpose(TransposeAlgorithm::Srtrans),
            Self::Swtrans => ColumnMethod::Transpose(TransposeAlgorithm::Swtrans),
            Self::Logtrans => ColumnMethod::Transpose(TransposeAlgorithm::Logtrans),
            Self::Alltoallv => ColumnMethod::Transpose(TransposeAlgorithm::Alltoallv),
            Self::Exchsum => ColumnMethod::Sum(SumAlgorithm::Exchsum),
            Self::Halfsum => ColumnMethod::Sum(SumAlgorithm::Halfsum),
            Self::Ringsum => ColumnMethod::Sum(SumAlgorithm::Ringsum),
            Self::Allreduce => ColumnMethod::Sum(SumAlgorithm::Allreduce),
            Self::Ringpipe => ColumnMethod::Ring,
        }
    }
}

/// How a [`Transform`](crate::Transform) runs. Start from the default and set what you need.
///
/// With serde, each field is spelled as in `bench-cli`'s experiment files, and other keys are
/// refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Settings {
    /// PX ranks along longitude by PY along latitude. By default, the smallest PX that can run.
    pub process_grid: Option<Shape>,
    /// How ranks are placed on the process grid.
    pub mapping: Mapping,
    /// The parallel Fourier transform.
    pub fft: FftAlgorithm,
    /// The parallel Legendre transform.
    pub legendre: LegendreAlgorithm,
    /// The transport of both stages.
    pub transport: TransportKind,
    /// Another transport for the Fourier stage.
    pub fft_transport: Option<TransportKind>,
    /// Another transport for the Legendre stage.
    pub legendre_transport: Option<TransportKind>,
    /// With `compute`, each batch goes as two halves, one computing while the other's messages fly.
    pub overlap: Overlap,
    /// The threads that share a large RMA put.
    pub put_threads: usize,
    /// The levels in one exchange. By default, as many as suit the caches.
    pub batch: Option<usize>,
    /// The vector instructions. By default, the widest that all ranks have.
    pub simd: Option<Simd>,
    /// The most bytes of Legendre tables on a rank; above it, the values are made on the fly.
    /// By default 256 MiB. Both ways give the same bits.
    pub table_limit: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            process_grid: None,
            mapping: Mapping::default(),
            fft: FftAlgorithm::default(),
            legendre: LegendreAlgorithm::default(),
            transport: TransportKind::default(),
            fft_transport: None,
            legendre_transport: None,
            overlap: Overlap::None,
            put_threads: 1,
            batch: None,
            simd: None,
            table_limit: None,
        }
    }
}

impl Settings {
    /// The options of a stage whose own transport is `stage`.
    pub(crate) fn options(&self, stage: Option<TransportKind>) -> Options {
        let options = Options::new(stage.unwrap_or(self.transport));
        options.with_overlap(self.overlap).with_put_threads(self.put_threads)
    }
}
