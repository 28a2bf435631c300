//! The one-dimensional operators of flux-form transport, which the models share.

pub(crate) mod courant;
pub(crate) mod loops;
pub(crate) mod ppm;
#[cfg(test)]
pub(crate) mod reference;
