//! Distributed FFTs of Cartesian arrays in two and three dimensions.
//!
//! ```
//! use spectral::commlayer::InProcess;
//! use spectral::fft::{Fft, Settings};
//!
//! InProcess::new(2).try_run(|comm| {
//!     let mut fft = Fft::<f64, 3>::new(&comm, [6, 5, 8], &Settings::default())?;
//!     let wave = |[i, _, _]: [usize; 3]| (std::f64::consts::TAU * i as f64 / 6.0).cos();
//!     let field: Vec<f64> = fft.field_layout().indices().map(wave).collect();
//!     let mut spectrum = fft.spectrum_zeros()?;
//!     fft.forward(&field, &mut spectrum)?;
//!     for (k, value) in fft.wavenumbers().zip(spectrum.iter()) {
//!         let expected = if matches!(k, [-1 | 1, 0, 0]) { 120.0 } else { 0.0 };
//!         assert!((value - expected).norm() < 1e-12);
//!     }
//!     Ok::<(), spectral::Error>(())
//! })?;
//! # Ok::<(), spectral::Error>(())
//! ```

mod columns;
mod decomposition;
mod engine;
mod lines;
mod planes;
mod rows;
mod stages;

use std::array::from_fn;
use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};
use commlayer::simd::{Cpu, Real, Vectors};
use commlayer::{
    ArrayLayout, Buffer, Comm, Element, Mapping, Options, ProcessGrid, Redistribute, Report, Shape,
    TransportKind, TransposeAlgorithm, measure,
};
pub use num_complex::Complex;

use self::engine::Engine;
use crate::{Error, Result, Simd};

/// What a field can hold: `f64` or `f32` for a real transform, and a [`Complex`] of either for a
/// complex one.
pub trait Value: Element + sealed::Sealed {
    /// The precision.
    type Real: Real;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! values {
    ($($value:ty => $real:ty),+) => {$(
        impl sealed::Sealed for $value {}
        impl Value for $value {
            type Real = $real;
        }
    )+};
}
values!(f64 => f64, f32 => f32, Complex<f64> => f64, Complex<f32> => f32);

/// How an [`Fft`] is divided, and how it communicates. It must be the same on all ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// `py` ranks divide the first axis of the field, and `px` the second of three. `1xP` gives
    /// slabs, and any other grid pencils. The default is slabs, unless there are too many ranks.
    pub process_grid: Option<Shape>,
    /// Which rank sits where on the process grid.
    pub mapping: Mapping,
    /// Whether the spectrum is divided and ordered like the field. That takes one more
    /// redistribution and one more array. By default the spectrum stays transposed.
    pub natural_order: bool,
    /// How the ranks exchange their blocks.
    pub algorithm: TransposeAlgorithm,
    /// The transport; `measure` times round trips of scratch arrays. With `overlap` compute, a batch is transformed while the one before travels.
    pub options: Options,
    /// The vector instructions. The default is the widest that this rank has.
    pub simd: Option<Simd>,
}

impl Settings {
    /// The process grid of a transform of `T` on this many ranks, or why there is none.
    pub fn grid_for<T: Value>(&self, shape: &[usize], ranks: usize) -> Result<Shape> {
        decomposition::process_grid(shape, kept::<T>(shape), ranks, self.process_grid)
    }
}

/// An error as a measurement takes it.
fn plan_error(error: Error) -> commlayer::Error {
    match error {
        Error::Comm(error) => error,
        other => commlayer::Error::Unavailable(other.to_string()),
    }
}

const fn is_real<T: Value>() -> bool {
    size_of::<T>() == size_of::<T::Real>()
}

/// The length of the spectrum's last axis.
fn kept<T: Value>(shape: &[usize]) -> usize {
    shape.last().map_or(0, |&len| if is_real::<T>() { len / 2 + 1 } else { len })
}

/// The forward and the inverse transform of a distributed field of `T` with `N` axes, of any lengths.
///
/// The conventions are NumPy's: the forward transform has the kernel exp(-2 pi i jk / n) and no
/// factor, and the inverse divides by the number of points. The spectrum of a real field keeps the
/// wavenumbers from 0 to n/2 of the last axis.
///
/// A transform allocates nothing, and uses the communicator's [threads](Comm::threads). Its bits are
/// the same on every process grid, transport and count of threads, for one instruction set.
pub struct Fft<T: Value, const N: usize> {
    grid: ProcessGrid,
    engine: Engine,
    field: ArrayLayout<N>,
    spectrum: ArrayLayout<N>,
    natural: Option<Natural<T::Real>>,
}

/// The way between the transposed spectrum and the natural one.
struct Natural<R> {
    transposed: Buffer<[R; 2]>,
    there: Redistribute<[R; 2]>,
    back: Redistribute<[R; 2]>,
}

impl<T: Value, const N: usize> Fft<T, N> {
    /// Collective. Plans for a field of this `shape`, whose last axis is contiguous.
    pub fn new(comm: &Comm, shape: [usize; N], settings: &Settings) -> Result<Self> {
        const { assert!(N == 2 || N == 3, "an FFT has two or three axes") };
        let name = std::any::type_name::<T>();
        comm.require_same("an FFT's type, shape and settings", &(name, shape, settings))?;
        let grid =
            ProcessGrid::new(comm, settings.grid_for::<T>(&shape, comm.size())?, settings.mapping)?;
        if settings.options.transport != TransportKind::Measure || settings.algorithm.is_native() {
            return Self::on(grid, shape, settings);
        }
        let work = format!("{name} {shape:?} {settings:?}");
        let make = |options| {
            Self::on(grid.clone(), shape, &Settings { options, ..*settings }).map_err(plan_error)
        };
        let mut scratch = None;
        let mut round_trip = |fft: &mut Self| -> Result<()> {
            let (field, spectrum) = match &mut scratch {
                Some(arrays) => arrays,
                None => scratch.insert((fft.field_zeros()?, fft.spectrum_zeros()?)),
            };
            fft.forward(field, spectrum)?;
            fft.inverse(spectrum, field)
        };
        let run = |fft: &mut Self| round_trip(fft).map_err(plan_error);
        Ok(measure::plan(comm, "Cartesian FFT", work, settings.options, make, run)?)
    }

    /// Collective. Plans on a grid that fits, with the transport that the settings name.
    fn on(grid: ProcessGrid, shape: [usize; N], settings: &Settings) -> Result<Self> {
        let comm = grid.comm();
        let cpu = comm.agree(settings.simd.map_or(Ok(Cpu::detect()), |simd| {
            Cpu::new(simd).ok_or_else(|| {
                Error::Unsupported(format!("rank {} has no {simd}; leave simd out", comm.rank()))
            })
        }))?;
        let (vectors, kept) = (Vectors::of::<T::Real>(cpu), kept::<T>(&shape));
        let engine = Engine::new(&grid, vectors, &shape, (is_real::<T>(), kept), settings)?;

        let spectral = from_fn(|axis| if axis == N - 1 { kept } else { shape[axis] });
        let order = from_fn(|axis| if N == 3 && axis < 2 { 1 - axis } else { axis });
        let transposed = ArrayLayout::pencils(&grid, spectral, [N - 1, 1]).with_order(order);
        let natural = ArrayLayout::pencils(&grid, spectral, [1, 0]);
        let plan = |from, to| {
            Redistribute::with_method(comm, from, to, settings.algorithm, settings.options)
        };
        let way = || -> Result<_> {
            let buffer = comm.agree(Buffer::new(transposed.len()))?;
            Ok(Natural {
                transposed: buffer,
                there: plan(&transposed, &natural)?,
                back: plan(&natural, &transposed)?,
            })
        };
        let way = settings.natural_order.then(way).transpose()?;
        let spectrum = if settings.natural_order { natural } else { transposed };
        Ok(Self {
            field: ArrayLayout::pencils(&grid, shape, [1, 0]),
            grid,
            engine,
            spectrum,
            natural: way,
        })
    }

    /// Collective. Writes the transform of `field` to `spectrum`.
    pub fn forward(&mut self, field: &[T], spectrum: &mut [Complex<T::Real>]) -> Result<()> {
        self.check_lens([field.len(), spectrum.len()])?;
        let Some(Natural { transposed, there, .. }) = &mut self.natural else {
            return self.engine.forward(cast_slice(field), cast_slice_mut(spectrum));
        };
        self.engine.forward(cast_slice(field), cast_slice_mut(transposed))?;
        Ok(there.run(transposed, cast_slice_mut(spectrum))?)
    }

    /// Collective. Writes the field that has this `spectrum`. **It works in `spectrum`, and leaves
    /// its values undefined.**
    pub fn inverse(&mut self, spectrum: &mut [Complex<T::Real>], field: &mut [T]) -> Result<()> {
        self.check_lens([field.len(), spectrum.len()])?;
        let Some(Natural { transposed, back, .. }) = &mut self.natural else {
            return self.engine.inverse(cast_slice_mut(spectrum), cast_slice_mut(field));
        };
        back.run(cast_slice(spectrum), transposed)?;
        self.engine.inverse(cast_slice_mut(transposed), cast_slice_mut(field))
    }

    /// This rank's part of the field.
    pub fn field_layout(&self) -> &ArrayLayout<N> {
        &self.field
    }

    /// This rank's part of the spectrum. A transposed one has all of the first axis. In three
    /// dimensions it lies in memory as `[k1][k0][k2]`.
    pub fn spectrum_layout(&self) -> &ArrayLayout<N> {
        &self.spectrum
    }

    /// The wavenumbers of each value of this rank's spectrum, in the order of memory. They count
    /// whole waves along each axis, and are those of NumPy's `fftfreq` and `rfftfreq` times n.
    pub fn wavenumbers(&self) -> impl ExactSizeIterator<Item = [isize; N]> + use<T, N> {
        let shape = self.field.shape();
        self.spectrum.indices().map(move |index| {
            from_fn(|axis| match index[axis] {
                k if 2 * k < shape[axis] || is_real::<T>() && axis == N - 1 => k as isize,
                k => k as isize - shape[axis] as isize,
            })
        })
    }

    /// Collective. An array for this rank's part of the field. Any slice of that length will do, but
    /// this one is aligned, and in huge pages if it is large.
    pub fn field_zeros(&self) -> Result<Buffer<T>> {
        Ok(self.grid.comm().agree(Buffer::new(self.field.len()))?)
    }

    /// Collective. As [`Self::field_zeros`], for the spectrum.
    pub fn spectrum_zeros(&self) -> Result<Buffer<Complex<T::Real>>> {
        Ok(self.grid.comm().agree(Buffer::new(self.spectrum.len()))?)
    }

    /// The ranks, and their places.
    pub fn process_grid(&self) -> &ProcessGrid {
        &self.grid
    }

    /// What planning made of an exchange with other ranks, if this rank has any.
    pub fn report(&self) -> Option<&Report> {
        self.engine.reports().find(|report| report.messages > 0)
    }

    /// The memory that this rank's plan holds, beside the caller's two arrays.
    pub fn buffer_bytes(&self) -> usize {
        let natural = self.natural.iter().map(|Natural { transposed, there, back }| {
            size_of_val(&transposed[..]) + there.report().buffer_bytes + back.report().buffer_bytes
        });
        self.engine.bytes() + natural.sum::<usize>()
    }

    fn check_lens(&self, lens: [usize; 2]) -> Result<()> {
        let (comm, expected) = (self.grid.comm(), [self.field.len(), self.spectrum.len()]);
        if lens == expected {
            return Ok(());
        }
        Err(comm.refuse(Error::Invalid(format!(
            "on rank {}, an FFT's field and spectrum have {lens:?} values, but their layouts have \
             {expected:?}",
            comm.rank()
        ))))
    }
}

impl<T: Value, const N: usize> fmt::Debug for Fft<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Fft");
        fields.field("field", &self.field).field("spectrum", &self.spectrum).finish_non_exhaustive()
    }
}
