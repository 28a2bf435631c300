//! Records of what was measured, and the forms that they are shown and kept in.

pub mod advice;
pub mod csv;
pub mod limits;
mod links;
pub mod osu;
mod ranking;
mod record;
mod section;
mod sink;
pub mod table;
mod traffic;

pub use limits::Limit;
pub use links::LinkMatrix;
pub use ranking::{Ranking, UNTRIED, groups, rank};
pub use record::{Record, ResultFile, Seconds, Status};
pub use section::{Section, sections};
pub use sink::{Destinations, Sink};
pub use traffic::TrafficMatrix;
