//! The settings that the report treats in a way of their own.

use crate::settings::key;
use crate::workloads::{Allreduce, Common, Ghost, Halo, Pop, Stages, Swap, Transforms};

pub const TRANSPORT: &str = key!(Common.transport).name;
pub const PROCESS_GRID: &str = key!(Common.process_grid).name;

// How large a message is.
pub const BYTES: &str = key!(Swap.bytes).name;
pub const WORDS: &str = key!(Halo.words).name;

// How large a problem is that the ranks share.
pub const PROBLEM: &str = key!(Transforms.problem).name;
pub const SIZE: &str = key!(Ghost.size).name;

// Which algorithm does the work.
pub const ALGORITHM: &str = key!(Allreduce.algorithm).name;
pub const FFT: &str = key!(Stages.fft).name;
pub const LEGENDRE: &str = key!(Stages.legendre).name;
pub const SUM: &str = key!(Pop.sum).name;
pub const SOLVER: &str = key!(Pop.solver).name;

// Who swaps with whom, and how.
pub const PAIRS: &str = key!(Swap.pairs).name;
pub const DIRECTION: &str = key!(Swap.direction).name;
