//! Distributed FFTs of Cartesian arrays.

use std::ffi::{c_char, c_int};

use commlayer::{ArrayLayout, Comm, Mapping, Options, Overlap, Result, Shape};
use commlayer::{TransportKind, TransposeAlgorithm};
use serde::{Deserialize, Serialize};
use spectral::fft::{self, Complex, Value};

use crate::arguments::{given, list, put};
use crate::array::{self, Array, Lent, lend, unfit};
use crate::comm::{Communicator, on_comm};
use crate::handles::{self, Handled, create};
use crate::redistribute::Layout;
use crate::settings;
use crate::status::{call, flatten, invalid};

commlayer::choice! {
    /// How the spectrum is divided and ordered.
    enum Spectrum ("spectrum") {
        /// As the last stage leaves it.
        Transposed = "transposed",
        /// As the field is.
        Natural = "natural",
    }
}

/// The settings of the workload `fft3d` that say how it runs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    process_grid: Option<Shape>,
    mapping: Mapping,
    spectrum: Option<Spectrum>,
    algorithm: Option<TransposeAlgorithm>,
    transport: TransportKind,
    overlap: Overlap,
}

/// An FFT, whatever its type and number of axes.
trait Planned {
    fn layouts(&self) -> [Layout; 2];

    /// Collective.
    fn run(&mut self, field: Lent, spectrum: Lent, is_forward: bool) -> Result<()>;

    /// Refuses arrays whose shapes differ from those of this rank's parts.
    fn check(&self, field: &Lent, spectrum: &Lent) -> Result<()>;
}

impl<T: Value, const N: usize> Planned for fft::Fft<T, N> {
    fn layouts(&self) -> [Layout; 2] {
        [self.field_layout().into(), self.spectrum_layout().into()]
    }

    fn run(&mut self, field: Lent, spectrum: Lent, is_forward: bool) -> Result<()> {
        let (field, spectrum) = (field.values(), spectrum.values());
        let outcome =
            if is_forward { self.forward(field, spectrum) } else { self.inverse(spectrum, field) };
        outcome.map_err(flatten)
    }

    fn check(&self, field: &Lent, spectrum: &Lent) -> Result<()> {
        let shape = |part: &ArrayLayout<N>| part.order().map(|axis| part.ranges()[axis].len());
        field.check_shape("field", &shape(self.field_layout()))?;
        spectrum.check_shape("spectrum", &shape(self.spectrum_layout()))
    }
}

/// A distributed FFT in two or three dimensions.
pub struct Fft {
    plan: Box<dyn Planned>,
    comm: Comm,
    /// The types of the field and of the spectrum.
    elements: [c_int; 2],
}

impl Handled for Fft {
    const NAME: &str = "halospec_fft";
}

/// Collective.
fn plan<T: Value>(comm: &Comm, shape: &[usize], given: &Settings) -> Result<Box<dyn Planned>> {
    let mut settings = fft::Settings::default();
    (settings.process_grid, settings.mapping) = (given.process_grid, given.mapping);
    settings.natural_order = given.spectrum == Some(Spectrum::Natural);
    settings.algorithm = given.algorithm.unwrap_or(settings.algorithm);
    settings.options = Options::new(given.transport).with_overlap(given.overlap);
    Ok(match *shape {
        [a, b] => Box::new(fft::Fft::<T, 2>::new(comm, [a, b], &settings).map_err(flatten)?),
        [a, b, c] => Box::new(fft::Fft::<T, 3>::new(comm, [a, b, c], &settings).map_err(flatten)?),
        _ => return invalid(format!("an FFT has 2 or 3 axes, not {}", shape.len())),
    })
}

/// Collective. Plans the FFT of a real or complex field of `element`, with `axes` extents in
/// `shape`. The conventions are those of NumPy's rfftn and fftn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_fft(
    comm: *const Communicator,
    element: c_int,
    axes: usize,
    shape: *const usize,
    settings: *const c_char,
    fft: *mut *mut Fft,
) -> c_int {
    use array::{HALOSPEC_COMPLEX_F32 as C32, HALOSPEC_COMPLEX_F64 as C64};
    // SAFETY: the host vouches for its pointers.
    on_comm(comm, |comm| unsafe {
        let settings = settings::read(comm, settings)?;
        comm.require_same("an FFT's element type and number of axes", &(element, axes))?;
        let make = |shape| {
            let (plan, spectrum) = match element {
                array::HALOSPEC_F64 => (plan::<f64>(comm, shape, &settings)?, C64),
                array::HALOSPEC_F32 => (plan::<f32>(comm, shape, &settings)?, C32),
                C64 => (plan::<Complex<f64>>(comm, shape, &settings)?, C64),
                C32 => (plan::<Complex<f32>>(comm, shape, &settings)?, C32),
                _ => return unfit("an FFT", element),
            };
            Ok(Fft { plan, comm: comm.clone(), elements: [element, spectrum] })
        };
        create(comm, fft, || list("shape", shape, axes), make)
    })
}

/// Gives this rank's parts of the field and of the spectrum. The index k of an axis of n points is
/// the wavenumber k below n/2, and k - n above. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_fft_layouts(
    fft: *const Fft,
    field: *mut Layout,
    spectrum: *mut Layout,
) -> c_int {
    call(|| {
        let [of_field, of_spectrum] = handles::with(fft, |fft| Ok(fft.plan.layouts()))?;
        // SAFETY: the host vouches for its pointers.
        unsafe { put("layout", field, of_field).and(put("layout", spectrum, of_spectrum)) }
    })
}

/// # Safety
/// The arrays' data must be null or valid.
unsafe fn run(fft: *mut Fft, arrays: [Option<&Array>; 2], is_forward: bool) -> c_int {
    call(|| {
        handles::with(fft, |Fft { plan, comm, elements }| {
            let checked = || {
                let arrays = [given("field", arrays[0])?, given("spectrum", arrays[1])?];
                // SAFETY: the caller makes the same promise.
                let mut lent = unsafe { lend(&arrays, |index| elements[index])? };
                plan.check(&lent[0], &lent[1])?;
                Result::Ok((lent.remove(0), lent.remove(0)))
            };
            let (field, spectrum) = checked().map_err(|error| comm.refuse(error))?;
            plan.run(field, spectrum, is_forward)
        })
    })
}

/// Collective. Writes the transform of `field` to `spectrum`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_fft_forward(
    fft: *mut Fft,
    field: Option<&Array>,
    spectrum: Option<&Array>,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(fft, [field, spectrum], true) }
}

/// Collective. Writes the field that has this `spectrum`, and leaves the spectrum undefined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_fft_inverse(
    fft: *mut Fft,
    spectrum: Option<&Array>,
    field: Option<&Array>,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(fft, [field, spectrum], false) }
}
