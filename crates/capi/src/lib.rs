//! The C interface. It converts arguments and errors, and holds no algorithm.
//!
//! The comments on the exported items become those of `include/halospec.h`. Every exported function
//! trusts its caller in one thing: a pointer is null, or valid for the length that is stated.

#![allow(unsafe_code)]

mod arguments;
mod array;
mod cells;
mod comm;
mod exchange;
mod fft;
mod halo;
mod handles;
mod pattern;
mod redistribute;
mod settings;
mod status;
mod sums;
mod transform;
