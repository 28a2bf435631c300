//! The serial building blocks of the transform. Nothing here knows of ranks or messages.

pub(crate) mod fourier;
pub(crate) mod legendre;
pub(crate) mod prefetch;
pub(crate) mod scratch;
pub(crate) mod series;
pub(crate) mod simd;
pub(crate) mod winds;
