//! Ordinary memory that starts on a page, as a C program's from `posix_memalign` does.

use crate::{Error, Result};
use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

const PAGE: usize = 4096;

#[derive(Clone, Copy)]
#[repr(C, align(4096))]
struct Page([u8; PAGE]);

// SAFETY: a page is bytes alone, and as long as its alignment, so it has no padding.
unsafe impl Zeroable for Page {}
// SAFETY: likewise.
unsafe impl Pod for Page {}

/// Zeroed bytes. Unlike a [`Buffer`](super::Buffer), they do not ask for huge pages.
#[derive(Default)]
pub(crate) struct Pages {
    pages: Vec<Page>,
    len: usize,
}

impl Pages {
    pub fn new(len: usize) -> Result<Self> {
        // Even no bytes get an address of their own, since MPI refuses buffers that share one.
        let (mut pages, count) = (Vec::new(), len.div_ceil(PAGE).max(1));
        let refusal = |_| Error::Unavailable(format!("cannot allocate {len} bytes; ask for less"));
        pages.try_reserve_exact(count).map_err(refusal)?;
        pages.resize(count, Page([0; PAGE]));
        Ok(Self { pages, len })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &cast_slice(&self.pages)[..self.len]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut cast_slice_mut(&mut self.pages)[..self.len]
    }
}
