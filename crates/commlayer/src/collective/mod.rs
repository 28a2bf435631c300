//! Transposes, vector sums and patterns, written once as schedules, with MPI's own beside them.

mod logtrans;
pub(crate) mod pattern;
mod sum;
mod sum_rounds;
mod transpose;

pub use sum::{Sum, SumAlgorithm};
pub use transpose::{Transpose, TransposeAlgorithm};

use crate::{Options, Protocol, TransportKind};

/// What in-process ranks run a native collective's equivalent on.
fn in_process_equivalent(options: Options) -> Options {
    Options::new(TransportKind::P2p(Protocol::IsendIrecv)).with_overlap(options.overlap)
}
