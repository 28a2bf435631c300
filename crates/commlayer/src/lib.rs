#![doc = include_str!("../README.md")]

#[allow(unsafe_code)]
mod backend;
mod caches;
mod choice;
mod collective;
mod comm;
pub mod conformance;
mod error;
mod launch;
pub mod measure;
#[allow(unsafe_code)]
mod memory;
mod monitor;
mod plan;
mod profile;
mod safeguard;
mod schedule;
mod share;
pub mod simd;
pub mod testing;
mod threads;
pub mod transport;

pub use backend::Collective;
#[cfg(feature = "mpi")]
pub use backend::mpi::ControlVariable;
pub use caches::Caches;
#[cfg(feature = "mpi")]
pub use collective::bare::BarePair;
pub use collective::bare::{Access, BareCollective, BareWindow};
pub use collective::pattern::{Broadcast, FieldShape, Indices, Link, Pattern, Reduce, combine};
pub use collective::{Accumulator, ExactSum};
pub use collective::{ArrayLayout, Redistribute};
pub use collective::{Sum, SumAlgorithm, Transpose, TransposeAlgorithm};
pub use comm::{Comm, InProcess, Mapping, Nodes, ParallelFile, Placement, ProcessGrid, Shape};
#[cfg(feature = "mpi")]
pub use comm::{ThreadSupport, Universe};
pub use error::{Error, Result};
pub use launch::Launch;
pub use memory::{Buffer, Element, Inbox, Outbox, advise_huge_pages};
pub use monitor::{Monitor, Wait};
#[cfg(feature = "mpi")]
pub use mpi;
pub use plan::{Plan, Report, Timing, time_transports};
pub use profile::{Event, Profile, ProfileMode, Profiler, Span, Traffic};
pub use schedule::{Round, Schedule};
pub use share::share;
pub use threads::Threads;
pub use transport::{Options, Overlap, Protocol, TransportKind};

/// What the expansion of [`choice!`] refers to.
#[doc(hidden)]
pub mod __macro_support {
    pub use crate::choice::find;
    pub use serde;
}
