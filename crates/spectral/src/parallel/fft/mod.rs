//! The parallel Fourier transforms, along a row of the process grid.
//!
//! On the grid's side they lend this rank's part of every row, listed as `[block][level][field]`.
//! A new algorithm is a file that implements [`FftMethod`], and a line in the table of
//! [`FftAlgorithm`].

mod distributed;
mod transpose;

use std::ops::Range;

use commlayer::Report;
use commlayer::TransposeAlgorithm::{Alltoallv, Logtrans, Srtrans, Swtrans};

use self::distributed::Distributed;
use self::transpose::Transposes::{Double, Single};
use super::FieldBytes;
use super::engine::Planner;
use super::job::Batch;
use super::legendre::AnalysisPlan;
use super::local::{Reader, Workers, Writer};
use crate::kernels::legendre::Direction;
use crate::{Problem, Result};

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
        self.method().splits_levels()
    }
}

/// A family of parallel Fourier transforms, for a row of `px` ranks.
pub(crate) trait FftMethod: Sync {
    /// Whether process columns share the spectral domain by levels, not by wavenumbers.
    fn splits_levels(&self) -> bool;

    /// The wavenumbers that process column `x` ends up with, ascending.
    fn wavenumbers(&self, truncation: usize, x: usize, px: usize) -> Vec<usize>;

    /// Whether MPI's own collective moves the data.
    fn is_native(&self) -> bool {
        false
    }

    /// The length of the FFTs that a rank does by itself.
    fn local_length(&self, nlon: usize, _px: usize) -> usize {
        nlon
    }

    /// The longest row of ranks that `problem` can feed.
    fn largest_px(&self, problem: Problem) -> usize {
        problem.truncation() + 1
    }

    /// Why no problem can run on such a row, if that is so.
    fn refusal(&self, _px: usize) -> Option<String> {
        None
    }

    /// An estimate of a plan's memory for each field.
    fn buffer_bytes(&self, field: FieldBytes, px: usize) -> f64;

    /// Collective over the row. Plans for `fields` fields of each of `levels`.
    fn plan(
        &self,
        planner: &Planner<'_>,
        direction: Direction,
        levels: &Range<usize>,
        fields: usize,
    ) -> Result<Box<dyn FftPlan>>;
}

/// A plan for one direction, of which only that direction's methods are called. Each call but
/// `finish` ends by sending, so that another batch can compute meanwhile.
pub(crate) trait FftPlan {
    /// How many calls of a `relay` method come between a start and a finish.
    fn relays(&self) -> usize;

    /// Takes the Fourier coefficients, as a piece for each group of wavenumbers.
    fn start_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        pieces: &[&[f64]],
    ) -> Result<()>;

    fn relay_synthesis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        relay: usize,
    ) -> Result<()>;

    fn finish_synthesis(&mut self, workers: &mut Workers<'_>, read: Reader<'_>) -> Result<()>;

    fn start_analysis(&mut self, workers: &mut Workers<'_>, write: Writer<'_>) -> Result<()>;

    fn relay_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        relay: usize,
    ) -> Result<()>;

    /// Starts `legendre` with the Fourier coefficients.
    fn finish_analysis(
        &mut self,
        workers: &mut Workers<'_>,
        batch: &Batch<'_>,
        legendre: &mut dyn AnalysisPlan,
    ) -> Result<()>;

    fn report(&self) -> &Report;
}
