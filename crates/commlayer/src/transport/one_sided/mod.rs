//! The transports that put and get.

pub(super) mod fence;
pub(super) mod get;
pub(super) mod pscw;
pub(super) mod signal;
