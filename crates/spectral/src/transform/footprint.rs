//! Where the caller's coefficients lie in memory, so that they can be fetched ahead.

use ndarray::ArrayView2;

use super::geometry::Geometry;
use crate::Complex;
use crate::kernels::prefetch::Ahead;
use crate::kernels::series::Series;

/// Arrays with fewer coefficients stay in cache, where fetching them only costs time.
const FEWEST: usize = 1 << 15;

/// The addresses of a spectral array. Nothing is read through them.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    origin: usize,
    /// From one level to the next. `None` if the array is small, or its levels are not contiguous.
    stride: Option<isize>,
}

impl Footprint {
    pub fn new(origin: *const Complex, [levels, len]: [usize; 2], strides: [isize; 2]) -> Self {
        let is_fetched = strides[1] == 1 && levels * len >= FEWEST;
        Self { origin: origin.addr(), stride: is_fetched.then_some(strides[0]) }
    }

    pub fn of(array: &ArrayView2<'_, Complex>) -> Self {
        Self::new(array.as_ptr(), array.dim().into(), [array.strides()[0], array.strides()[1]])
    }

    /// Asks for one wavenumber of level `held`.
    pub fn fetch(self, geometry: &Geometry, series: Series, held: usize, ahead: &mut Ahead) {
        if let Some(level) = self.stride {
            let range = geometry.coefficients(series);
            let origin = std::ptr::without_provenance::<Complex>(self.origin);
            let start = origin.wrapping_offset(held as isize * level).wrapping_add(range.start);
            ahead.add(start.cast(), 2 * range.len());
        }
    }
}
