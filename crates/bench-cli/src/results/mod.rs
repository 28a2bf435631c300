//! Records of what was measured, and the forms that they are shown and kept in.

pub mod advice;
pub mod csv;
mod gain;
pub mod limits;
pub mod osu;
mod ranking;
mod record;
mod section;
mod sink;
pub mod table;

pub use gain::Gain;
pub use limits::Limit;
pub use ranking::{Ranking, groups, rank};
pub use record::{Record, ResultFile, Seconds, Status};
pub use section::{Section, sections};
pub use sink::{Destinations, Sink};
