//! The parallel algorithms of the papers: they move data between ranks and call the serial kernels.
//!
//! Each module uses only those before it:
//!
//! | Module | Job |
//! |---|---|
//! | `layout`, `decomposition` | who holds what |
//! | `budgets` | what the caches hold |
//! | `job` | what a caller of the engine supplies |
//! | `local` | the loops that one rank runs by itself |
//! | `stages` | the traits that an algorithm implements |
//! | `fft`, `legendre` | the algorithms, which lend their message buffers to those loops |
//! | `settings` | the choice among them |
//! | `pipeline`, `single_rank` | the way of one batch of levels through the stages |
//! | `engine` | runs a job batch by batch, and keeps the plans |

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

mod budgets;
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
mod stages;

pub(crate) use budgets::Budgets;
pub(crate) use decomposition::Decomposition;
pub(crate) use engine::Engine;
pub use fft::FftAlgorithm;
pub(crate) use job::{Counts, INPUT_OFFSET, Job, Patch};
pub use layout::Layout;
pub use legendre::LegendreAlgorithm;
pub(crate) use local::take_front;
pub use settings::{Algorithm, Settings};
pub(crate) use stages::{FieldBytes, Methods};
