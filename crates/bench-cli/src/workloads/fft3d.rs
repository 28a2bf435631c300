//! `fft3d`: a distributed FFT of a real array, and its inverse.

use std::fmt;
use std::str::FromStr;

use commlayer::simd::{Precision, Real};
use commlayer::{Buffer, Overlap, TransposeAlgorithm};
use spectral::Simd;
use spectral::fft::{self, Complex, Fft, Value};

use super::prelude::*;

commlayer::choice! {
    /// How the spectrum is left.
    pub enum Spectrum ("spectrum") {
        /// With its first axis whole.
        Transposed = "transposed",
        /// Divided and ordered like the field.
        Natural = "natural",
    }
}

/// The points along each axis. The last axis is contiguous.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size([usize; 3]);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let len = |part: &str| part.trim().parse().ok().filter(|&len| len > 0);
        let lens: Option<Vec<_>> = text.split(['x', 'X', '\u{d7}']).map(len).collect();
        let size = lens.and_then(|lens| lens.try_into().ok()).map(Self);
        size.ok_or_else(|| format!("`{text}` is not NXxNYxNZ, such as 128x128x128"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.0[0], self.0[1], self.0[2])
    }
}

commlayer::serde_as_text!(Size);

settings! {
    pub struct Fft3d {
        /// Points along each axis; the last axis is contiguous, and any lengths will do
        size: Size = parsed("NXxNYxNZ", canonical::<Size>).default("128x128x128"),
        /// The precision of the array and of the arithmetic
        precision: Precision = choice(Precision::ALL).default("f64"),
        /// Whether the spectrum stays transposed, or returns to the layout of the field
        spectrum: Spectrum = choice(Spectrum::ALL).default("transposed"),
        /// The algorithm of the transpose. `alltoall` and `alltoallv` call MPI's collectives
        algorithm: TransposeAlgorithm = choice(TransposeAlgorithm::ALL).default("srtrans").method(),
        /// The kernels' vector instructions [default: the widest that each rank has]
        simd: Option<Simd> = choice(Simd::ALL).method().untuned(),
        common: Common,
    }
}

impl Workload for Fft3d {
    const NAME: &str = "fft3d";
    const ABOUT: &str = "A distributed 3-D FFT on slabs or pencils, and its inverse";
    const OPERATION: &str = "round trip";
    const COLUMNS: &[Column] =
        &[metrics::COMMUNICATION_SHARE.column, metrics::ROUNDTRIP_ERROR.column];
    const HAS_PHASES: bool = true;

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_reuse();
        if site.ranks == 1 {
            self.algorithm = TransposeAlgorithm::default();
        }
        if site.ranks == 1 || self.algorithm.is_native() {
            self.common.no_transport();
        }
        let grid = self.settings().grid_for::<f64>(&self.size.0, site.ranks)?;
        self.common.process_grid.get_or_insert(grid.into());
        self.common.choose_grid(site, |_| Ok(()))?;

        let [nx, ny, nz] = self.size.0;
        let points = (nx.div_ceil(grid.py) * ny.div_ceil(grid.px) * (nz + 2)) as u64;
        let arrays = if self.spectrum == Spectrum::Natural { 7 } else { 3 };
        Ok(points.saturating_mul(arrays * if self.precision == Precision::F32 { 4 } else { 8 }))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        Ok(match self.precision {
            Precision::F32 => Box::new(RoundTrips::<f32>::new(self, context, 1e-5)?),
            _ => Box::new(RoundTrips::<f64>::new(self, context, 1e-13)?),
        })
    }
}

impl Fft3d {
    /// The library's form of these settings.
    fn settings(&self) -> fft::Settings {
        let mut settings = fft::Settings::default();
        settings.process_grid = self.common.process_grid.map(|grid| grid.horizontal);
        settings.mapping = self.common.mapping;
        settings.natural_order = self.spectrum == Spectrum::Natural;
        settings.algorithm = self.algorithm;
        settings.options = self.common.options();
        settings.simd = self.simd;
        settings
    }
}

/// Each round trip returns to the array that it came from, so the job needs only two arrays.
struct RoundTrips<R: Value<Real = R> + Real> {
    fft: Fft<R, 3>,
    field: Buffer<R>,
    spectrum: Buffer<Complex<R>>,
    seed: u64,
    /// A round trip that changes a value by more than this is wrong.
    tolerance: f64,
    /// The round trips that the field has made.
    count: u64,
    overlap: Overlap,
}

impl<R: Value<Real = R> + Real> RoundTrips<R> {
    /// Collective.
    fn new(settings: &Fft3d, context: &Context, tolerance: f64) -> Result<Self> {
        let fft = Fft::new(&context.comm, settings.size.0, &settings.settings())?;
        let (field, spectrum) = (fft.field_zeros()?, fft.spectrum_zeros()?);
        let (seed, overlap) = (context.seed, settings.common.overlap);
        let mut job = Self { fft, field, spectrum, seed, tolerance, count: 0, overlap };
        job.fill();
        Ok(job)
    }

    /// This rank's part of a random field between -1 and 1, which does not depend on the ranks.
    fn first_values(&self) -> impl Iterator<Item = R> + use<R> {
        let (layout, seed) = (self.fft.field_layout(), self.seed.rotate_left(40));
        let [_, ny, nz] = layout.shape();
        layout.indices().map(move |[x, y, z]| {
            let mut dice = fastrand::Rng::with_seed(seed ^ ((x * ny + y) * nz + z) as u64);
            R::from_f64(2.0 * dice.f64() - 1.0)
        })
    }

    fn fill(&mut self) {
        let values = self.first_values();
        self.field.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    }

    /// Collective. The largest change of a value, which fails if rounding cannot explain it.
    fn change(&self, round_trips: u64) -> Result<f64> {
        // Unlike `f64::max`, this order puts a NaN above every number.
        let larger = |a: f64, b: f64| std::cmp::max_by(a.abs(), b.abs(), f64::total_cmp);
        let changes =
            self.first_values().zip(&self.field[..]).map(|(a, b)| a.to_f64() - b.to_f64());
        let change = self.fft.process_grid().comm().reduce(changes.fold(0.0, larger), larger)?;
        if change <= self.tolerance * round_trips as f64 {
            return Ok(change);
        }
        Err(Error::failed(format!(
            "wrong answer: {round_trips} round trips changed a value of at most 1 by {change:.1e}"
        )))
    }
}

impl<R: Value<Real = R> + Real> Job for RoundTrips<R> {
    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            self.fft.forward(&self.field, &mut self.spectrum)?;
            self.fft.inverse(&mut self.spectrum, &mut self.field)?;
        }
        self.count += operations;
        Ok(())
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        self.change(self.count)?;
        // One more, of another field, in which nothing that is left over can pass for the answer.
        self.seed = !self.seed;
        self.fill();
        self.fft.forward(&self.field, &mut self.spectrum)?;
        self.field.fill(R::from_f64(f64::NAN));
        self.fft.inverse(&mut self.spectrum, &mut self.field)?;
        outcome.set(metrics::ROUNDTRIP_ERROR, self.change(1)?);

        let points: f64 = self.fft.field_layout().shape().iter().map(|&len| len as f64).product();
        outcome.set(
            metrics::MFLOPS,
            timing.median.map(|seconds| 5e-6 * points * points.log2() / seconds),
        );
        outcome.set(metrics::BUFFER_BYTES, self.fft.buffer_bytes());
        if let Some(report) = self.fft.report() {
            outcome.transport(report, self.overlap);
        }
        Ok(())
    }
}
