//! The transports that send and receive.

pub(super) mod p2p;
pub(super) mod persistent;
#[allow(unsafe_code)]
pub(crate) mod port;
pub(super) mod sendrecv;
