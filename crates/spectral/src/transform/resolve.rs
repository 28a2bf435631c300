//! Turning settings into decisions, without communication.

use commlayer::{Overlap, Shape};

use super::sizes::{Sizes, TYPICAL_PASS};
use crate::kernels::legendre::TableUse;
use crate::parallel::Decomposition;
use crate::{Error, Problem, Result, Settings};

/// What [`Settings`] come to for one problem and number of ranks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolved {
    /// The process grid.
    pub process_grid: Shape,
    /// The levels in one exchange of a typical [pass](crate::pass): one with five fields on
    /// the grid for each level.
    pub batch: usize,
    /// The levels in one exchange of a scalar transform. Its default is larger than `batch`'s.
    pub transform_batch: usize,
    /// Whether the Legendre values are stored, not made on the fly or in registers.
    pub tables: bool,
    /// Whether anything is computed while messages fly. Except with `ringpipe`, that takes two
    /// levels in a batch.
    pub overlaps: bool,
    /// An estimate of the most memory that a rank needs for scalar transforms, without the
    /// caller's arrays.
    pub transform_bytes: u64,
    /// An estimate of the most memory that a rank needs for a model with such a pass, and a state
    /// of seven fields on each level.
    pub model_bytes: u64,
}

impl Settings {
    /// Decides what is left open, or says why `ranks` ranks cannot run `problem` this way.
    /// Not collective, and quick at any size.
    pub fn resolve(&self, problem: Problem, ranks: usize) -> Result<Resolved> {
        if self.batch == Some(0) {
            return Err(Error::Invalid("batch must be at least 1 level".into()));
        }
        if let Some(simd) = self.simd.filter(|simd| !simd.is_available()) {
            let best = commlayer::simd::Cpu::detect().simd();
            return Err(Error::Unsupported(format!("this CPU has no {simd}; use simd {best}")));
        }
        let shape = self.shape(problem, ranks)?;
        let parts = Decomposition::new(problem, shape, self);
        let sizes = Sizes::new(parts, self);
        let [batch, transform_batch] = [TYPICAL_PASS.rows(), 1].map(|fields| sizes.batch(fields));
        let takes_turns = batch > 1 || parts.legendre.overlaps_itself();
        Ok(Resolved {
            process_grid: shape,
            batch,
            transform_batch,
            tables: sizes.table_use() == TableUse::Stored,
            overlaps: self.overlap == Overlap::Compute && ranks > 1 && takes_turns,
            transform_bytes: sizes.transform_bytes(transform_batch) as u64,
            model_bytes: sizes.model_bytes(batch) as u64,
        })
    }

    /// As [`Self::resolve`], for a model that needs [whole columns](crate::pass::Pass::by_column).
    pub fn resolve_columns(&self, problem: Problem, ranks: usize) -> Result<Resolved> {
        let resolved = self.resolve(problem, ranks)?;
        self.check_columns(resolved.process_grid).map(|()| resolved)
    }

    pub(super) fn check_columns(&self, shape: Shape) -> Result<()> {
        if shape.px == 1 || !self.fft.splits_levels() {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "fft {0} on process-grid {shape} puts the levels of a wavenumber on different ranks, \
             and this model needs them on one; use fft double-{0} or dfft, or a PX of 1",
            self.fft
        )))
    }

    fn shape(&self, problem: Problem, ranks: usize) -> Result<Shape> {
        if let Some(shape) = self.process_grid {
            if shape.px.checked_mul(shape.py) != Some(ranks) || ranks == 0 {
                return Err(Error::Unsupported(format!(
                    "process-grid {shape} does not match the {ranks} ranks: PX times PY must be {ranks}"
                )));
            }
            return self.check(problem, shape).map(|()| shape);
        }
        let widths = (1..=ranks.min(problem.nlon())).filter(|&px| ranks.is_multiple_of(px));
        let mut shapes = widths.map(|px| Shape::new(px, ranks / px));
        shapes.find(|&shape| self.check(problem, shape).is_ok()).ok_or_else(|| {
            Error::Unsupported(format!(
                "{problem} cannot feed {ranks} ranks with fft {}: no process grid has PX up to {} \
                 and PY up to {}; use another number of ranks or a larger problem",
                self.fft,
                self.fft.method().largest_px(problem),
                problem.pairs()
            ))
        })
    }

    fn check(&self, problem: Problem, shape: Shape) -> Result<()> {
        let (px, py, pairs) = (shape.px, shape.py, problem.pairs());
        let largest = self.fft.method().largest_px(problem);
        let reason = if let Some(reason) = self.fft.method().refusal(px) {
            reason
        } else if px > largest {
            format!("{problem} can feed a PX of at most {largest} with fft {}", self.fft)
        } else if py > pairs {
            format!("{problem} can feed a PY of at most {pairs}, one for each pair of latitudes")
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!("process-grid {shape} cannot run: {reason}")))
    }
}
