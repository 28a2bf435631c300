//! Buffers that a transport reads or writes while the compiler is not looking, and the safe views
//! through which a plan lends them to its caller.

mod block;
mod buffer;
mod huge_pages;
mod lent;
mod messages;
mod pages;

pub(crate) use block::padded;
pub use block::{ALIGN, Block};
pub use buffer::Buffer;
pub use huge_pages::advise_huge_pages;
pub use lent::{Buffers, Deliveries, Departures, Incoming, Outgoing};
pub use messages::{Element, Inbox, Outbox};
pub(crate) use messages::{Layout, Place};
pub(crate) use pages::Pages;
