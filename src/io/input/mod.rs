//! Fields from NetCDF files as they come. One process reads them, a level at a time.
//!
//! An ordinary file gives the same values as a clean one. An ambiguous or implausible one gives
//! an error that names the file, the variable, the cause, and the flag that settles it: each flag
//! is the field of [`Selection`] with that name.
//!
//! ```no_run
//! use halospec::io::input::{Dataset, Fields, Quantity, Selection};
//!
//! # fn main() -> halospec::Result<()> {
//! let selection = Selection { time: Some("2020-01-31T06:00".into()), ..Selection::default() };
//! let files = Dataset::open(&["era5.nc"], &selection)?;
//! let wind = files.require(&Quantity::EASTWARD_WIND)?;
//! let temperature = files.require(&Quantity::TEMPERATURE)?;
//! let fields = Fields::new(vec![wind, temperature], &selection)?;
//! for level in 0..fields.levels().values.len() {
//!     let kelvins = fields.read(1, level)?;
//!     println!("{}: {} K in the north", fields.levels().label(level), kelvins[[0, 0]]);
//! }
//! println!("{}", fields.report().join("\n"));
//! # Ok(())
//! # }
//! ```
//!
//! [`Input`] is the shallow-water model's start, built on these. `spectral::regrid` turns a level
//! on its [`Variable::grid`] into spherical harmonics. [`Variable::latitudes`] and
//! [`Variable::longitudes`] say where its values lie.

mod analysis;
mod attributes;
mod clock;
mod coordinate;
mod dataset;
mod fields;
mod flow;
mod format;
mod grid;
mod layout;
mod names;
mod plausible;
mod quantity;
mod reduced;
mod selection;
mod series;
#[cfg(test)]
mod tests;
mod times;
mod units;
mod unpack;
mod variable;
mod vertical;

pub(crate) use analysis::Analysis;
pub use analysis::Coefficients;
pub use dataset::Dataset;
pub use fields::Fields;
pub use flow::{Input, Request};
pub use quantity::{Place, Quantity};
pub use selection::Selection;
pub use variable::Variable;

/// The first few of some names or values, for a message.
fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const MOST: usize = 30;
    let mut items: Vec<_> = items.into_iter().take(MOST + 1).map(|item| item.to_string()).collect();
    if let Some(last) = items.get_mut(MOST) {
        *last = "...".into();
    }
    items.join(", ")
}
