//! The numbers of the fields among the model's coefficients, and the way from them to the grid.

use commlayer::simd::Cpu;
use spectral::Transform;
use spectral::ndarray::{Array2, ArrayViewMut3};
use spectral::pass::{Arrays, Coefficients, Grid, Input, Kernel, Pass};

use crate::Result;

pub(super) const VORTICITY: usize = 0;
pub(super) const DIVERGENCE: usize = 1;
pub(super) const TEMPERATURE: usize = 2;
/// Added to one of those, it gives the same field at the previous time.
pub(super) const OLD: usize = 3;
/// The radiation's heating in K/s. It is the last field, and is there only with radiation.
pub(super) const HEATING: usize = 6;

/// The surface fields: ln ps, the same at the previous time, and the ground's geopotential.
pub(super) const LOG_PRESSURE: usize = 0;
pub(super) const OLD_LOG_PRESSURE: usize = 1;
pub(super) const GROUND: usize = 2;
pub(super) const SURFACE_FIELDS: usize = 3;

/// The instructions for whose vectors the coefficients are laid out.
pub(super) fn cpu(transform: &Transform) -> Cpu {
    Cpu::new(transform.simd()).expect("a transform runs on this CPU")
}

/// A planned synthesis of one surface field, and perhaps of others with levels.
pub(super) struct Synthesis(Pass);

impl Synthesis {
    /// Collective.
    pub fn new(transform: &mut Transform, inputs: &[Input], surface: usize) -> Result<Self> {
        Ok(Self(Pass::by_column(transform, inputs, &[], &[Input::Value(surface)], &[])?))
    }

    /// Collective. Fills an array for each field that has levels, and gives the surface field.
    pub fn run(
        &self,
        transform: &mut Transform,
        state: &mut Coefficients,
        fields: &mut [ArrayViewMut3<'_, f64>],
    ) -> Result<Array2<f64>> {
        let ([_, rows, columns], kernel) = (transform.grid_shape(), CopyOut(fields.len()));
        let mut surface = Array2::zeros((rows, columns));
        let write = fields.iter_mut().map(|field| field.view_mut()).collect();
        let arrays = Arrays { write, write_surface: vec![surface.view_mut()], ..Arrays::default() };
        self.0.run_with(transform, state, &kernel, arrays)?;
        Ok(surface)
    }
}

/// Copies this many fields, and one of the surface.
struct CopyOut(usize);

impl Kernel for CopyOut {
    #[inline(always)]
    fn on_grid(&self, grid: Grid<'_>) {
        let Grid { levels, input, mut write, .. } = grid;
        for field in 0..self.0 {
            for k in levels.clone() {
                *write.get_mut(field, k) = *input.get(field, k);
            }
        }
        *write.surface_mut::<1>()[0] = *input.surface::<1>()[0];
    }
}
