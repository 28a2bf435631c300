//! The serial building blocks of the transform. Nothing here knows of ranks or messages.
//!
//! The precision is a run-time choice, so memory is measured in *words*: values of `f64` that hold
//! one number in double precision or two in single. A vector takes up as many words in either.
//! Only the kernels look inside them, and the parallel algorithms just move them.

pub(crate) mod fourier;
pub(crate) mod legendre;
pub(crate) mod meridian;
pub(crate) mod prefetch;
pub(crate) mod scratch;
pub(crate) mod series;
pub(crate) mod simd;
pub(crate) mod winds;
