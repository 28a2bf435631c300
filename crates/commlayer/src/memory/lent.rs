//! The forms in which a transport lends its memory to a plan.

use super::Block;

/// What [`Exchange::buffers`](crate::transport::Exchange::buffers) returns. Every buffer starts on
/// a 64-byte boundary.
#[non_exhaustive]
pub struct Buffers<'a> {
    /// Room for the messages that a round sends.
    pub outgoing: Outgoing<'a>,
    /// The messages that a round has received.
    pub incoming: Incoming<'a>,
}

impl<'a> Buffers<'a> {
    /// Any two forms.
    #[inline]
    pub fn new(outgoing: Outgoing<'a>, incoming: Incoming<'a>) -> Self {
        Self { outgoing, incoming }
    }

    /// Two buffers, laid out as the [`Route`](crate::transport::Route) says.
    #[inline]
    pub fn packed(outgoing: &'a mut [u8], incoming: &'a [u8]) -> Self {
        Self::new(Outgoing::Packed(outgoing), Incoming::Packed(incoming))
    }
}

/// Where a round's messages are packed.
#[non_exhaustive]
pub enum Outgoing<'a> {
    /// In one buffer, laid out as [`Route::sends`](crate::transport::Route::sends) says.
    Packed(&'a mut [u8]),
    /// Each in a block of its own, as in memory that is shared with its receiver.
    Scattered(Departures<'a>),
}

/// Where a round's received messages lie.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Incoming<'a> {
    /// In one buffer, laid out as [`Route::receives`](crate::transport::Route::receives) says.
    Packed(&'a [u8]),
    /// Each in a block of its own, as in memory that is shared with its sender.
    InPlace(Deliveries<'a>),
}

/// A block for each message that a round sends, borrowed for writing.
#[derive(Debug)]
pub struct Departures<'a>(pub(super) &'a [Block]);

impl<'a> Departures<'a> {
    /// The blocks go in the order of [`Side::messages`](crate::transport::Side::messages), and each
    /// is exactly as long as its message.
    ///
    /// # Safety
    /// The blocks must not overlap, and nobody else may read or write them during `'a`.
    #[inline]
    pub unsafe fn new(blocks: &'a [Block]) -> Self {
        Self(blocks)
    }
}

/// A block for each message that a round has received, borrowed for reading.
#[derive(Clone, Copy, Debug)]
pub struct Deliveries<'a>(&'a [Block]);

impl<'a> Deliveries<'a> {
    /// The blocks go in the order of [`Side::messages`](crate::transport::Side::messages).
    ///
    /// # Safety
    /// Nobody may write the blocks during `'a`.
    #[inline]
    pub unsafe fn new(blocks: &'a [Block]) -> Self {
        Self(blocks)
    }

    #[inline(always)]
    pub(super) fn message(self, index: usize) -> &'a [u8] {
        // SAFETY: the caller of `new` has ruled out writers.
        unsafe { self.0[index].bytes() }
    }
}
