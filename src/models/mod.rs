//! The built-in models, each as a [`Simulation`](crate::run::Simulation), and their first states.

pub mod advect;
pub mod air;
mod blow_up;
pub mod ccm;
pub mod fvcore;
pub mod gyro;
pub mod jablonowski;
pub mod pop;
pub mod pstswm;
