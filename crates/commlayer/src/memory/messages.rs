//! A round's messages, as the caller's closures see them.

use super::{ALIGN, Block, Departures, Incoming, Outgoing};
use crate::{Error, Result};
use std::marker::PhantomData;

/// What a message can be made of: any plain-data type, such as `f64`, `i32` or `[f64; 2]`.
pub trait Element: bytemuck::Pod + Send + Sync {}

impl<T: bytemuck::Pod + Send + Sync> Element for T {}

/// Where one message lies, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    /// Its index among the transport's messages, or `None` if it lies in the plan's own buffer.
    pub carried: Option<usize>,
    pub offset: usize,
    pub bytes: usize,
}

/// The places of a round's sends or receives, known not to overlap.
#[derive(Debug)]
pub(crate) struct Layout {
    places: Vec<Place>,
    /// How long the plan's own buffer and the transport's must be.
    extents: [usize; 2],
}

impl Layout {
    pub fn new(places: Vec<Place>) -> Self {
        let mut sorted: Vec<_> = places.iter().filter(|place| place.bytes > 0).collect();
        sorted.sort_by_key(|place| place.offset);
        let mut extents = [0; 2];
        for place in sorted {
            let end = &mut extents[usize::from(place.carried.is_some())];
            assert!(*end <= place.offset, "two messages overlap");
            *end = place.offset.checked_add(place.bytes).expect("a message ends in memory");
        }
        Self { places, extents }
    }

    /// How long the plan's own buffer must be.
    pub fn own_bytes(&self) -> usize {
        self.extents[0]
    }

    #[inline]
    fn check(&self, own: &[u8], packed: Option<&[u8]>) -> Result<()> {
        let fits = |buffer: &[u8], at: usize| {
            let extent = self.extents[at];
            extent == 0 || buffer.len() >= extent && buffer.as_ptr().addr().is_multiple_of(ALIGN)
        };
        if fits(own, 0) && packed.is_none_or(|packed| fits(packed, 1)) {
            Ok(())
        } else {
            Err(unfit())
        }
    }
}

#[cold]
fn unfit() -> Error {
    Error::Invalid("the transport lent a short or misaligned buffer; use a `Buffer`".into())
}

/// The messages that a round is about to send, to be filled. Their old contents are unspecified.
///
/// Each starts on a 64-byte boundary, except in a transpose by MPI's own collective.
#[derive(Debug)]
pub struct Outbox<'a, T> {
    layout: &'a Layout,
    buffers: [*mut u8; 2],
    /// If the transport's messages lie apart, the block of each.
    scattered: Option<&'a [Block]>,
    _lent: PhantomData<&'a mut [T]>,
}

// SAFETY: an outbox stands for `&mut [T]`s, which are `Send`.
unsafe impl<T: Element> Send for Outbox<'_, T> {}
// SAFETY: a shared outbox gives no access to the messages that a `&&mut [T]` would not.
unsafe impl<T: Element> Sync for Outbox<'_, T> {}

impl<'a, T: Element> Outbox<'a, T> {
    #[inline]
    pub(crate) fn new(
        layout: &'a Layout,
        own: &'a mut [u8],
        carried: Outgoing<'a>,
    ) -> Result<Self> {
        let (start, scattered) = match carried {
            Outgoing::Packed(packed) => {
                layout.check(own, Some(packed))?;
                (packed.as_mut_ptr(), None)
            }
            Outgoing::Scattered(Departures(blocks)) => {
                layout.check(own, None)?;
                (std::ptr::null_mut(), Some(blocks))
            }
        };
        Ok(Self { layout, buffers: [own.as_mut_ptr(), start], scattered, _lent: PhantomData })
    }

    /// One message, by the index that [`Round::send`](crate::Round::send) gave.
    ///
    /// # Panics
    /// If the round has no such message.
    #[inline]
    pub fn message(&mut self, index: usize) -> &mut [T] {
        // SAFETY: the slice borrows the whole outbox.
        unsafe { self.lend(&self.layout.places[index]) }
    }

    /// All messages in order. They can be held at once, and filled by different threads.
    #[inline]
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> + Send {
        let this = &*self;
        // SAFETY: the iterator borrows the whole outbox and lends each place once, and the places
        // of a layout do not overlap.
        this.layout.places.iter().map(move |place| unsafe { this.lend(place) })
    }

    /// # Safety
    /// `place` must be of this layout, and not lent already.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    unsafe fn lend(&self, place: &Place) -> &mut [T] {
        if place.bytes == 0 {
            return &mut [];
        }
        let start = match self.scattered.zip(place.carried) {
            None => self.buffers[usize::from(place.carried.is_some())].wrapping_add(place.offset),
            Some((blocks, index)) => {
                assert!(blocks[index].len() == place.bytes, "a message was lent another's block");
                blocks[index].start()
            }
        };
        // SAFETY: `new` checked that the borrowed buffers hold every place, and a block is ours.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(start, place.bytes) })
    }
}

/// The messages that a round has received, aligned as those of an [`Outbox`].
pub struct Inbox<'a, T> {
    layout: &'a Layout,
    own: &'a [u8],
    carried: Incoming<'a>,
    _lent: PhantomData<&'a [T]>,
}

impl<'a, T: Element> Inbox<'a, T> {
    #[inline]
    pub(crate) fn new(layout: &'a Layout, own: &'a [u8], carried: Incoming<'a>) -> Result<Self> {
        match carried {
            Incoming::Packed(packed) => layout.check(own, Some(packed)),
            Incoming::InPlace(_) => layout.check(own, None),
        }?;
        Ok(Self { layout, own, carried, _lent: PhantomData })
    }

    /// One message, by the index that [`Round::receive`](crate::Round::receive) gave.
    ///
    /// # Panics
    /// If the round has no such message.
    #[inline(always)]
    pub fn message(&self, index: usize) -> &'a [T] {
        let Place { carried, offset, bytes } = self.layout.places[index];
        let buffer = match (carried, self.carried) {
            _ if bytes == 0 => return &[],
            (None, _) => self.own,
            (Some(_), Incoming::Packed(packed)) => packed,
            (Some(index), Incoming::InPlace(deliveries)) => {
                return bytemuck::cast_slice(&deliveries.message(index)[..bytes]);
            }
        };
        // SAFETY: `new` checked that the borrowed buffers hold every place.
        bytemuck::cast_slice(unsafe { buffer.get_unchecked(offset..offset + bytes) })
    }

    /// All messages in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [T]> + Send {
        (0..self.layout.places.len()).map(|index| self.message(index))
    }
}

impl<T> std::fmt::Debug for Inbox<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inbox").field("layout", self.layout).finish_non_exhaustive()
    }
}
