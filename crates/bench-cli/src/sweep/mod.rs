//! From requests to experiments, and from experiments to records.

pub mod file;
pub mod flags;
pub mod paths;
mod plan;
pub mod presets;
mod request;
mod resume;
mod runner;
#[cfg(test)]
mod tests;

pub use flags::Flags;
pub use plan::{expand, replicas, resolve};
pub use request::{Request, thread_use};
pub use runner::run;
