//! The parallel algorithms of the papers: they move data between ranks and call the serial kernels.
//!
//! The [`Engine`] takes a [`Job`] through the stages, one batch of levels at a time. `local` has
//! the loops that one rank runs by itself. `fft` and `legendre` have a file for each family of
//! algorithms, which lend their message buffers to those loops, and a table that names them.

/// Declares the enum of a stage's algorithms, and ties each value to its implementation.
macro_rules! algorithm_table {
    (
        $(#[$meta:meta])*
        pub enum $name:ident ($setting:literal): $method:path {
            $($(#[$variant_meta:meta])* $variant:ident = $spelling:literal => $made:expr),+ $(,)?
        }
    ) => {
        commlayer::choice! {
            $(#[$meta])*
            pub enum $name ($setting) { $($(#[$variant_meta])* $variant = $spelling),+ }
        }

        impl $name {
            pub(crate) fn method(self) -> &'static dyn $method {
                match self {
                    $(Self::$variant => &$made),+
                }
            }
        }
    };
}

mod decomposition;
mod engine;
mod fft;
mod job;
mod layout;
mod legendre;
mod local;
mod pipeline;
mod settings;
mod single_rank;

pub(crate) use decomposition::Decomposition;
pub(crate) use engine::Engine;
pub use fft::FftAlgorithm;
pub(crate) use job::{Counts, INPUT_OFFSET, Job, Patch};
pub use layout::Layout;
pub use legendre::LegendreAlgorithm;
pub(crate) use local::{CACHE_BYTES, take_front};
pub use settings::{Algorithm, Settings};

/// The bytes that one field of a batch takes up on a rank, in each of the three domains.
#[derive(Clone, Copy)]
pub(crate) struct FieldBytes {
    pub grid: f64,
    pub fourier: f64,
    pub spectral: f64,
}
