//! Memory that a transport reads or writes behind the compiler's back, and the safe ways to lend
//! it. With `native`, this holds all of the crate's `unsafe`.

mod block;
mod buffer;
mod messages;

pub(crate) use crate::backend::local::postbox::{Delivery, Parcel, Postbox};
pub(crate) use crate::transport::two_sided::port::{Call, Mode, Port, Transfer, TransferId, Wire};
pub(crate) use block::{ALIGN, Block, padded};
pub use buffer::Buffer;
pub use messages::{Departures, Element, Inbox, Outbox};
pub(crate) use messages::{Layout, Place};
