//! The run-time choices.

use commlayer::{Mapping, Options, Overlap, Shape, TransportKind};
use serde::{Deserialize, Serialize};

use super::decomposition::{Decomposition, RowSplit};
use super::fft::FftAlgorithm;
use super::legendre::{LegendreAlgorithm, Serial};
use super::stages::Methods;
use crate::{Precision, Problem, Simd};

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

/// How a [`Transform`](crate::Transform) runs. Start from the default and set what you need.
///
/// With serde, each field is spelled as in `bench-cli`'s experiment files, and other keys are
/// refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Settings {
    /// The type of the arrays, the kernels and the messages of the plain transforms. The fused pass
    /// needs the default, `f64`.
    pub precision: Precision,
    /// How often an analysis is refined on its residual, on a grid that has no exact quadrature:
    /// HEALPix, or rings with weights of your own. Each time costs a round trip. The default is 3.
    pub iterations: usize,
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
    /// By default 256 MiB. Both ways give the same bits. Large truncations need no tables.
    pub table_limit: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            precision: Precision::F64,
            iterations: 3,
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
    pub(crate) fn methods(&self, shape: Shape) -> Methods {
        Methods {
            fft: (shape.px > 1).then(|| self.fft.method()),
            legendre: if shape.py > 1 { self.legendre.method() } else { &Serial },
        }
    }

    /// Who holds what of a grid whose rings have these `lengths`.
    pub(crate) fn decompose(
        &self,
        problem: Problem,
        lengths: Vec<usize>,
        shape: Shape,
    ) -> Decomposition {
        let Methods { fft, legendre } = self.methods(shape);
        let split = fft.map_or(RowSplit::Wavenumbers, |fft| fft.split());
        Decomposition::new(problem, lengths, shape, self.precision, (split, legendre.placement()))
    }

    /// The options of a stage whose own transport is `stage`.
    pub(crate) fn options(&self, stage: Option<TransportKind>) -> Options {
        let options = Options::new(stage.unwrap_or(self.transport));
        options.with_overlap(self.overlap).with_put_threads(self.put_threads)
    }
}
