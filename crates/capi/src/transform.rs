//! Spherical harmonic transforms.

use std::ffi::{c_char, c_int};

use commlayer::Result;
use spectral::{EARTH_RADIUS, Precision, Problem, Real, Rounding, Settings, Transform};

use crate::arguments::{given, named, put, text};
use crate::array::{self, Array, Lent, lend, unfit};
use crate::comm::{Communicator, on_comm};
use crate::exchange::first;
use crate::handles::{self, Handled, create};
use crate::settings;
use crate::status::{call, flatten};

/// The transform runs as its settings say.
pub const HALOSPEC_UNTUNED: c_int = 0;
/// It measures every setting that is left open, but keeps the bits of its results.
pub const HALOSPEC_TUNE_SAME_BITS: c_int = 1;
/// It also tries the algorithms that add in another order.
pub const HALOSPEC_TUNE_ANY_BITS: c_int = 2;

/// A distributed transform between a grid on the sphere and spherical harmonics.
pub struct Spherical(Transform);

impl Handled for Spherical {
    const NAME: &str = "halospec_transform";
}

/// The shapes of this rank's arrays. A grid array has all levels.
#[repr(C)]
pub struct Sizes {
    /// {levels, latitudes, longitudes}, or {levels, 1, points} if the rings differ in length.
    pub grid_shape: [usize; 3],
    /// {levels, coefficients}.
    pub spectral_shape: [usize; 2],
}

/// Collective. Plans the transforms of a `problem` such as "T85L16" or "T319L8@O320", for grid
/// arrays of HALOSPEC_F64 or HALOSPEC_F32. Derivatives use `radius`, or the Earth's if that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_transform(
    comm: *const Communicator,
    problem: *const c_char,
    element: c_int,
    radius: f64,
    tuning: c_int,
    settings: *const c_char,
    transform: *mut *mut Spherical,
) -> c_int {
    // SAFETY: the host vouches for its pointers.
    on_comm(comm, |comm| unsafe {
        let mut settings: Settings = settings::read(comm, settings)?;
        let radius = if radius == 0.0 { EARTH_RADIUS } else { radius };
        comm.require_same("a transform's tuning", &tuning)?;
        let arguments = || {
            settings.precision = match element {
                array::HALOSPEC_F64 => Precision::F64,
                array::HALOSPEC_F32 => Precision::F32,
                _ => return unfit("a transform's grid", element),
            };
            let kinds = [
                (HALOSPEC_UNTUNED, None),
                (HALOSPEC_TUNE_SAME_BITS, Some(Rounding::Identical)),
                (HALOSPEC_TUNE_ANY_BITS, Some(Rounding::MayDiffer)),
            ];
            let problem: Problem = text(problem).parse().map_err(flatten)?;
            Ok((problem, settings, named("kind of tuning", &kinds, tuning)?))
        };
        create(comm, transform, arguments, |(problem, mut settings, rounding)| {
            if let Some(rounding) = rounding {
                let tuned =
                    Transform::tuned(comm, problem, &settings, rounding).map_err(flatten)?;
                settings = tuned.0.settings().clone();
            }
            Transform::with_radius(comm, problem, &settings, radius).map(Spherical).map_err(flatten)
        })
    })
}

/// Gives the shapes of this rank's arrays. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_transform_sizes(
    transform: *const Spherical,
    sizes: *mut Sizes,
) -> c_int {
    call(|| {
        handles::with(transform, |Spherical(own)| {
            let (grid_shape, spectral_shape) = (own.grid_shape(), own.spectral_shape());
            // SAFETY: the host vouches for its pointer.
            unsafe { put("sizes", sizes, Sizes { grid_shape, spectral_shape }) }
        })
    })
}

/// # Safety
/// `out` must be null, or have room for all `values`.
unsafe fn put_all<T>(name: &str, out: *mut T, values: impl Iterator<Item = T>) -> Result<()> {
    // SAFETY: the caller makes the same promise, and a null pointer ends the loop at once.
    values.enumerate().try_for_each(|(at, value)| unsafe { put(name, out.wrapping_add(at), value) })
}

/// Writes the angles in radians of each of this rank's points on one level. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_transform_points(
    transform: *const Spherical,
    longitudes: *mut f64,
    latitudes: *mut f64,
) -> c_int {
    call(|| {
        handles::with(transform, |Spherical(own)| {
            let (grid, layout) = (own.grid(), own.layout());
            let rings = layout.latitudes().iter().zip(layout.spans());
            let points = rings.flat_map(|(&ring, span)| span.clone().map(move |at| (ring, at)));
            let east = points.clone().map(|(ring, at)| grid.longitude(ring, at));
            // SAFETY: the host vouches for its pointers.
            unsafe {
                put_all("longitudes", longitudes, east)?;
                put_all("latitudes", latitudes, points.map(|(ring, _)| grid.latitudes()[ring]))
            }
        })
    })
}

/// Writes the global index of each level of this rank's spectral arrays, and the wavenumber m and
/// the degree n of each coefficient on one level. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_transform_coefficients(
    transform: *const Spherical,
    levels: *mut usize,
    m: *mut usize,
    n: *mut usize,
) -> c_int {
    call(|| {
        // SAFETY: the host vouches for its pointers.
        handles::with(transform, |Spherical(own)| unsafe {
            put_all("levels", levels, own.layout().levels().iter().copied())?;
            put_all("wavenumbers", m, own.layout().modes().map(|(m, _)| m))?;
            put_all("degrees", n, own.layout().modes().map(|(_, n)| n))
        })
    })
}

/// Which transform is meant, and whether its adjoint.
#[derive(Clone, Copy)]
enum Operation {
    Synthesis(bool),
    Analysis(bool),
}

/// Collective. `arrays` are a spectral and a grid array, or two of each.
fn apply<R: Real>(
    t: &mut Transform,
    operation: Operation,
    arrays: Vec<Lent>,
) -> spectral::Result<()> {
    use Operation::{Analysis, Synthesis};
    if arrays.len() == 2 {
        let [spectra, grid] = first::<R, 2>(arrays);
        let (mut a, mut f) = (t.spectral_view_mut(spectra)?, t.grid_view_mut(grid)?);
        return match operation {
            Synthesis(false) => t.synthesis(a.view(), f.view_mut()),
            Synthesis(true) => t.adjoint_synthesis(f.view(), a.view_mut()),
            Analysis(false) => t.analysis(f.view(), a.view_mut()),
            Analysis(true) => t.adjoint_analysis(a.view(), f.view_mut()),
        };
    }
    let [z, d, u, v] = first::<R, 4>(arrays);
    let (z, d) = (t.spectral_view_mut(z)?, t.spectral_view_mut(d)?);
    let (u, v) = (t.grid_view_mut(u)?, t.grid_view_mut(v)?);
    match operation {
        Synthesis(false) => t.vector_synthesis(z.view(), d.view(), u, v),
        Synthesis(true) => t.adjoint_vector_synthesis(u.view(), v.view(), z, d),
        Analysis(false) => t.vector_analysis(u.view(), v.view(), z, d),
        Analysis(true) => t.adjoint_vector_analysis(z.view(), d.view(), u, v),
    }
}

/// The first half of `arrays` is spectral.
///
/// # Safety
/// The arrays' data must be null or valid.
unsafe fn run(transform: *mut Spherical, operation: Operation, arrays: &[Option<&Array>]) -> c_int {
    call(|| {
        handles::with(transform, |Spherical(own)| {
            let is_double = own.settings().precision == Precision::F64;
            let is_spectral = |index: usize| 2 * index < arrays.len();
            let element = |index| match (is_spectral(index), is_double) {
                (true, true) => array::HALOSPEC_COMPLEX_F64,
                (true, false) => array::HALOSPEC_COMPLEX_F32,
                (false, true) => array::HALOSPEC_F64,
                (false, false) => array::HALOSPEC_F32,
            };
            let checked = || {
                let arrays = arrays.iter().map(|&array| given("array", array));
                // SAFETY: the caller makes the same promise.
                let lent = unsafe { lend(&arrays.collect::<Result<Vec<_>>>()?, element)? };
                for (index, array) in lent.iter().enumerate() {
                    match is_spectral(index) {
                        true => array.check_shape("spectral array", &own.spectral_shape())?,
                        false => array.check_shape("grid array", &own.grid_shape())?,
                    }
                }
                Result::Ok(lent)
            };
            let lent = checked().map_err(|error| own.comm().refuse(error))?;
            let apply = if is_double { apply::<f64> } else { apply::<f32> };
            apply(own, operation, lent).map_err(flatten)
        })
    })
}

/// Collective. From coefficients to the grid. If `adjoint` is not 0, this and the next three
/// functions apply their adjoint, which reads the arrays that they otherwise write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_synthesis(
    transform: *mut Spherical,
    spectra: Option<&Array>,
    grid: Option<&Array>,
    adjoint: c_int,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(transform, Operation::Synthesis(adjoint != 0), &[spectra, grid]) }
}

/// Collective. From the grid to coefficients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_analysis(
    transform: *mut Spherical,
    grid: Option<&Array>,
    spectra: Option<&Array>,
    adjoint: c_int,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(transform, Operation::Analysis(adjoint != 0), &[spectra, grid]) }
}

/// Collective. From the coefficients of vorticity and divergence to the eastward and northward wind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_vector_synthesis(
    transform: *mut Spherical,
    vorticity: Option<&Array>,
    divergence: Option<&Array>,
    u: Option<&Array>,
    v: Option<&Array>,
    adjoint: c_int,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(transform, Operation::Synthesis(adjoint != 0), &[vorticity, divergence, u, v]) }
}

/// Collective. From the eastward and northward wind to the coefficients of vorticity and divergence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_vector_analysis(
    transform: *mut Spherical,
    u: Option<&Array>,
    v: Option<&Array>,
    vorticity: Option<&Array>,
    divergence: Option<&Array>,
    adjoint: c_int,
) -> c_int {
    // SAFETY: the host vouches for its arrays.
    unsafe { run(transform, Operation::Analysis(adjoint != 0), &[vorticity, divergence, u, v]) }
}
