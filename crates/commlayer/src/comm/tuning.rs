//! How long plans on a communicator may measure, and where their choices are kept.

use super::Comm;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

/// The budget and the file of everything that [measures](crate::measure) on a communicator.
///
/// A choice is always remembered for the rest of the run. If it is saved in a file, later runs
/// reuse it too.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub(crate) budget: Option<Duration>,
    pub(crate) file: Option<PathBuf>,
    /// The choices that were made with these settings, as the lines of a file.
    pub(crate) made: RefCell<String>,
}

impl Tuning {
    /// Saves choices in the file at `path`, and uses those that it holds. The file need not exist.
    ///
    /// A choice is used only for the same work and budget, on the same numbers of ranks, nodes and
    /// threads, with the same processor and MPI library. Several jobs may share the file. Only the
    /// first rank of each communicator opens it.
    pub fn saved_in(path: impl Into<PathBuf>) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    /// Limits the time of each choice. The default candidate is timed however short the budget.
    ///
    /// By default a choice gets twice the time of a first brief measurement of all candidates, but
    /// at least 0.3 s and at most 5 s.
    #[must_use]
    pub fn with_budget(self, budget: Duration) -> Self {
        Self { budget: Some(budget), ..self }
    }
}

impl Comm {
    /// The same communicator with other settings for measuring, which its splits inherit. The
    /// budget must be the same on all ranks.
    #[must_use]
    pub fn with_tuning(&self, tuning: Tuning) -> Self {
        Self { tuning: Rc::new(tuning), ..self.clone() }
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.tuning
    }
}
