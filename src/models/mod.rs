//! Whole models, and the states that they start from.

pub mod air;
pub mod jablonowski;
