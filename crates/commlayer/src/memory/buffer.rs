//! Aligned memory with one owner.

use super::huge_pages::{HUGE_PAGE, advise_huge_pages};
use super::{ALIGN, Element};
use crate::{Error, Result};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

/// Zeroed elements that start on a 64-byte boundary, as a transport's buffers must.
///
/// Pages cost no memory until they are written. Large buffers ask Linux for huge pages, since
/// strided packing is bound by address translation.
#[derive(Debug)]
pub struct Buffer<T = u8> {
    bytes: Vec<u8>,
    range: Range<usize>,
    _elements: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// Allocates `len` elements, or returns an error if there is not enough memory. Not collective.
    pub fn new(len: usize) -> Result<Self> {
        let size = len.saturating_mul(size_of::<T>());
        let align = if size >= HUGE_PAGE { HUGE_PAGE } else { ALIGN.max(align_of::<T>()) };
        let mut bytes: Vec<u8> =
            bytemuck::try_zeroed_vec(size.saturating_add(align)).map_err(|()| {
                Error::Unavailable(format!(
                    "cannot allocate {size} bytes; use a smaller size or more nodes"
                ))
            })?;
        let start = bytes.as_ptr().align_offset(align);
        advise_huge_pages(&mut bytes[start..][..size]);
        Ok(Self { bytes, range: start..start + size, _elements: PhantomData })
    }

    /// As [`Self::new`], with `len` elements or more. Linux gives only whole huge pages, so a buffer
    /// that fills over a quarter of one is rounded up to whole ones. Not collective.
    pub fn in_huge_pages(len: usize) -> Result<Self> {
        let page = HUGE_PAGE / size_of::<T>().clamp(1, HUGE_PAGE);
        Self::new(len.checked_next_multiple_of(page).filter(|_| len > page / 4).unwrap_or(len))
    }

    /// An address that stays valid when the buffer moves, as a borrow's would not.
    pub(super) fn start(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_add(self.range.start)
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        let Range { start, end } = self.range;
        // SAFETY: `new` put the range inside the bytes, which never move.
        bytemuck::cast_slice(unsafe { self.bytes.get_unchecked(start..end) })
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let Range { start, end } = self.range;
        // SAFETY: as in `deref`.
        bytemuck::cast_slice_mut(unsafe { self.bytes.get_unchecked_mut(start..end) })
    }
}
