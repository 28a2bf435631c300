//! Turning settings into decisions, without communication.

use commlayer::{Caches, Overlap, Shape};

use super::sizes::Sizes;
use crate::kernels::legendre::TableUse;
use crate::parallel::{Budgets, Counts, Decomposition};
use crate::{Error, Precision, Problem, Result, Settings};

/// What [`Settings`] come to for one problem and number of ranks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolved {
    /// The process grid.
    pub process_grid: Shape,
    /// The levels in one exchange of a scalar transform.
    pub transform_batch: usize,
    /// Whether the Legendre values are stored, not made on the fly or in registers.
    pub tables: bool,
    /// Whether anything is computed while messages fly. Except with `ringpipe`, that takes two
    /// levels in a batch.
    pub overlaps: bool,
    /// An estimate of the most memory that a rank needs for scalar transforms, without the
    /// caller's arrays.
    pub transform_bytes: u64,
}

/// How many fields a model has on each level, for [`Settings::resolve_pass`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassFields {
    /// Those of its [`Coefficients`](crate::pass::Coefficients).
    pub state: usize,
    /// Those that its kernel is given on the grid. A wind or a gradient is two.
    pub inputs: usize,
    /// Those that its kernel makes there.
    pub outputs: usize,
    /// The pass's tendencies.
    pub tendencies: usize,
}

/// What [`Settings`] come to for a [pass by level](crate::pass::Pass::by_level).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassCost {
    /// The levels in one exchange.
    pub batch: usize,
    /// An estimate of the most memory that a rank needs for the transform, the pass and the state.
    pub bytes: u64,
}

fn budgets(ranks: usize) -> Budgets {
    Budgets::new(Caches::shared_by(ranks, 1))
}

impl Settings {
    /// Decides what is left open, or says why `ranks` ranks cannot run `problem` this way.
    /// Not collective, and quick at any size.
    ///
    /// The default batch depends on the caches. This call takes the ranks to fill nodes like the
    /// caller's, whereas a [`Transform`](crate::Transform) asks where its ranks are.
    pub fn resolve(&self, problem: Problem, ranks: usize) -> Result<Resolved> {
        Ok(self.resolved(&self.decide(problem, problem.lengths()?, ranks)?, budgets(ranks)))
    }

    /// As [`Self::resolve`], for a model with these `fields`.
    pub fn resolve_pass(
        &self,
        problem: Problem,
        ranks: usize,
        fields: PassFields,
    ) -> Result<PassCost> {
        self.check_pass(problem)?;
        let parts = self.decide(problem, problem.lengths()?, ranks)?;
        let PassFields { state, inputs, outputs, tendencies } = fields;
        let counts = Counts { synthesized: inputs, analyzed: outputs, kept: tendencies };
        let sizes = Sizes::new(&parts, self);
        let batch = sizes.batch(counts.rows(), budgets(ranks));
        Ok(PassCost {
            batch,
            bytes: (sizes.job_bytes(batch, counts) + sizes.state_bytes(state)) as u64,
        })
    }

    /// Who holds what of a grid whose rings have these `lengths`.
    pub(crate) fn decide(
        &self,
        problem: Problem,
        lengths: Vec<usize>,
        ranks: usize,
    ) -> Result<Decomposition> {
        if self.batch == Some(0) {
            return Err(Error::Invalid("batch must be at least 1 level".into()));
        }
        if let Some(simd) = self.simd.filter(|simd| !simd.is_available()) {
            let best = commlayer::simd::Cpu::detect().simd();
            return Err(Error::Unsupported(format!("this CPU has no {simd}; use simd {best}")));
        }
        Ok(self.decompose(problem, lengths, self.shape(problem, ranks)?))
    }

    pub(super) fn resolved(&self, parts: &Decomposition, budgets: Budgets) -> Resolved {
        let (sizes, shape) = (Sizes::new(parts, self), parts.shape);
        let transform_batch = sizes.batch(1, budgets);
        let takes_turns = transform_batch > 1 || self.methods(shape).legendre.overlaps_itself();
        let both_ways = Counts { synthesized: 1, ..Counts::analysis(1) };
        Resolved {
            process_grid: shape,
            transform_batch,
            tables: sizes.table_use() == TableUse::Stored,
            overlaps: self.overlap == Overlap::Compute && shape.ranks() > 1 && takes_turns,
            transform_bytes: sizes.job_bytes(transform_batch, both_ways) as u64,
        }
    }

    /// As [`Self::resolve`], for a model that needs [whole columns](crate::pass::Pass::by_column).
    pub fn resolve_columns(&self, problem: Problem, ranks: usize) -> Result<Resolved> {
        self.check_pass(problem)?;
        let resolved = self.resolve(problem, ranks)?;
        self.check_columns(resolved.process_grid).map(|()| resolved)
    }

    pub(super) fn check_pass(&self, problem: Problem) -> Result<()> {
        let reason = if !problem.is_full_gaussian() {
            format!(
                "a full Gaussian grid, and {problem} has another; leave out the part from the @"
            )
        } else if self.precision != Precision::F64 {
            format!("the precision f64, not {}", self.precision)
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!("the fused pass and the models need {reason}")))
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
        let reason = if let Some(reason) = self.fft.method().refusal(problem, px) {
            reason
        } else if px > largest {
            format!("{problem} can feed a PX of at most {largest} with fft {}", self.fft)
        } else if py > pairs {
            format!("{problem} can feed a PY of at most {pairs}, one for each pair of latitudes")
        } else if py > 1 && problem.is_regular() && !self.legendre.is_transpose() {
            format!(
                "a regular grid needs all latitudes of a wavenumber on one rank, and legendre {} \
                 leaves them apart; use a transpose, such as srtrans",
                self.legendre
            )
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!("process-grid {shape} cannot run: {reason}")))
    }
}
