//! The dry dynamics: one fused pass from the coefficients to the grid and back.

mod column;
mod stepper;

use std::sync::atomic::{AtomicBool, Ordering};

use spectral::Transform;
use spectral::ndarray::ArrayViewMut3;
use spectral::pass::{Arrays, Coefficients, Grid, Kernel, Pass, Wave};

use self::column::Columns;
pub(super) use self::stepper::Stepper;
use super::Parameters;
use crate::Result;

pub(super) struct Dynamics {
    pass: Pass,
    columns: Columns,
}

impl Dynamics {
    /// Collective.
    pub fn new(transform: &mut Transform, parameters: &Parameters) -> Result<Self> {
        let pass = column::plan(transform)?;
        pass.prepare(transform)?;
        Ok(Self { pass, columns: Columns::new(transform, parameters) })
    }

    /// Collective. Takes one step, and says whether this rank's part of the result is physical.
    /// With tracers, `winds` are the four arrays for the winds of the middle time.
    pub fn advance(
        &self,
        transform: &mut Transform,
        state: &mut Coefficients,
        stepper: &Stepper,
        winds: Vec<ArrayViewMut3<'_, f64>>,
    ) -> Result<bool> {
        let step = Step { columns: &self.columns, stepper, is_physical: AtomicBool::new(true) };
        if winds.is_empty() {
            self.pass.run(transform, state, &step)?;
        } else {
            self.pass.run_with(
                transform,
                state,
                &step,
                Arrays { write: winds, ..Arrays::default() },
            )?;
        }
        Ok(step.is_physical.into_inner())
    }
}

struct Step<'a> {
    columns: &'a Columns,
    stepper: &'a Stepper,
    is_physical: AtomicBool,
}

impl Kernel for Step<'_> {
    #[inline(always)]
    fn on_grid(&self, grid: Grid<'_>) {
        self.columns.tendencies(grid);
    }

    #[inline(always)]
    fn update(&self, wave: Wave<'_>) {
        if !self.stepper.advance(wave) {
            self.is_physical.store(false, Ordering::Relaxed);
        }
    }
}
