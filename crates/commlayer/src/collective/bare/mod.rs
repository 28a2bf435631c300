//! MPI's own calls with no plan around them, as the OSU micro-benchmarks make them. They measure
//! the library alone; programs are better served by a [`Plan`](crate::Plan).

mod collective;
#[cfg(feature = "mpi")]
mod pair;
#[allow(unsafe_code)]
mod window;

pub use collective::BareCollective;
#[cfg(feature = "mpi")]
pub use pair::BarePair;
pub use window::{Access, BareWindow};
