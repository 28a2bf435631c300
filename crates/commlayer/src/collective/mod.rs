//! Transposes, vector sums and patterns, written once as schedules, with MPI's own beside them.

/// Declares an enum of algorithms, as [`choice!`](crate::choice) does, and the method that plans one.
/// Each line is `Variant = "name" => how to plan it`.
macro_rules! algorithms {
    (
        $(#[$meta:meta])*
        pub enum $name:ident ($setting:literal);
        fn plan$(<$element:ident>)?($($argument:ident: $type:ty),+) -> $planned:ty;
        $($(#[$variant_meta:meta])* $variant:ident = $spelling:literal => $plan:expr,)+
    ) => {
        crate::choice! {
            $(#[$meta])*
            pub enum $name ($setting) { $($(#[$variant_meta])* $variant = $spelling),+ }
        }

        impl $name {
            /// Collective.
            fn plan$(<$element: crate::Element>)?(self, $($argument: $type),+) -> $planned {
                match self {
                    $(Self::$variant => $plan),+
                }
            }
        }
    };
}

pub(crate) mod bare;
mod exact;
pub(crate) mod pattern;
mod redistribute;
mod sum;
mod transpose;

pub use exact::{Accumulator, ExactSum};
pub use redistribute::{ArrayLayout, Redistribute};
pub use sum::{Sum, SumAlgorithm};
pub use transpose::{Transpose, TransposeAlgorithm};

use crate::{Options, Protocol, TransportKind};

/// What in-process ranks run a native collective's equivalent on.
fn in_process_equivalent(options: Options) -> Options {
    Options::new(TransportKind::P2p(Protocol::IsendIrecv)).with_overlap(options.overlap)
}
