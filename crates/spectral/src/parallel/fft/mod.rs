//! The parallel Fourier transforms, along a row of the process grid.
//!
//! On the grid's side they lend this rank's part of every row, listed as `[block][level][field]`.
//! A new algorithm is a file that implements [`FftMethod`], and a line in the table of
//! [`FftAlgorithm`].

mod distributed;
mod transpose;

use commlayer::TransposeAlgorithm::{Alltoallv, Logtrans, Srtrans, Swtrans};

use self::distributed::Distributed;
use self::transpose::Transposes::{Double, Single};
use super::decomposition::RowSplit;
use super::stages::FftMethod;

algorithm_table! {
    /// How a row of the process grid shares its Fourier transforms.
    ///
    /// A single transpose trades longitudes for levels. A double transpose trades them for equal
    /// shares of all rows, and then those for wavenumbers.
    #[derive(Default)]
    pub enum FftAlgorithm ("fft"): FftMethod {
        /// A transpose in PX - 1 send-receives.
        Srtrans = "srtrans" => Single(Srtrans),
        /// A transpose in PX - 1 swaps.
        Swtrans = "swtrans" => Single(Swtrans),
        /// A transpose in log PX exchanges.
        Logtrans = "logtrans" => Single(Logtrans),
        /// A transpose by `MPI_Alltoallv`.
        Alltoallv = "alltoallv" => Single(Alltoallv),
        /// `srtrans` before and after the FFT. It is the default, because it serves every pass and
        /// any number of levels.
        #[default]
        DoubleSrtrans = "double-srtrans" => Double(Srtrans),
        /// `swtrans` before and after the FFT.
        DoubleSwtrans = "double-swtrans" => Double(Swtrans),
        /// `logtrans` before and after the FFT.
        DoubleLogtrans = "double-logtrans" => Double(Logtrans),
        /// `alltoallv` before and after the FFT.
        DoubleAlltoallv = "double-alltoallv" => Double(Alltoallv),
        /// A distributed FFT in 1 + log PX swaps. No rank ever holds a whole row.
        Dfft = "dfft" => Distributed,
    }
}

impl FftAlgorithm {
    /// Whether MPI's own collective moves the data, so that the transport does not matter.
    pub fn is_native(self) -> bool {
        self.method().is_native()
    }

    /// Whether, with a PX above 1, the levels of a coefficient lie on different ranks. A model
    /// whose levels depend on each other cannot use such an algorithm there.
    pub fn splits_levels(self) -> bool {
        self.method().split() == RowSplit::Levels
    }
}
