//! The pages of the manual that hold Rust, so that their blocks are compiled and run as doctests.

#[doc = include_str!("../docs/measuring.md")]
struct Measuring;

#[doc = include_str!("../docs/fvgrid.md")]
struct Fvgrid;

#[doc = include_str!("../docs/pop.md")]
struct Pop;

#[doc = include_str!("../docs/arrays.md")]
struct Arrays;

#[doc = include_str!("../docs/fft.md")]
struct Fft;

#[doc = include_str!("../docs/patterns.md")]
struct Patterns;

#[doc = include_str!("../docs/grids.md")]
struct Grids;

#[doc = include_str!("../docs/transports.md")]
struct Transports;
