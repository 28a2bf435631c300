//! The transports that send and receive.

mod p2p;
mod persistent;
mod protocol;
mod send_order;
mod sendrecv;

pub(super) use persistent::{Persistent, PersistentExchange};
pub(super) use protocol::P2p;
pub use protocol::Protocol;

use crate::transport::{Message, Route};
use std::collections::BTreeMap;

/// Each message has a tag for its data and one for its handshake; MPI promises 32768 tags.
const TAGGED_MESSAGES: usize = 1 << 14;

/// The peer and the tag of a message's data.
fn envelope(message: &Message) -> (usize, i32) {
    (message.peer, 2 * (message.ordinal % TAGGED_MESSAGES) as i32)
}

/// A round's send and receive in each step.
fn steps(route: &Route, round: usize) -> BTreeMap<usize, [Option<&Message>; 2]> {
    let mut pairs = BTreeMap::<usize, [Option<&Message>; 2]>::new();
    for (half, side) in [route.sends(round), route.receives(round)].into_iter().enumerate() {
        side.messages().iter().for_each(|m| pairs.entry(m.step).or_default()[half] = Some(m));
    }
    pairs
}
