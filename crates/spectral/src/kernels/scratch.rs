//! Aligned working memory that grows on demand.

use std::alloc::{Layout, handle_alloc_error};
use std::fmt;

use commlayer::Buffer;

/// One thread's working memory, aligned for any vector instructions. It keeps its size from one use
/// to the next, but not its values.
#[derive(Default)]
pub struct Scratch(Option<Buffer<f64>>);

impl Scratch {
    /// Makes room for `len` values, or says that memory is short.
    pub(crate) fn reserve(&mut self, len: usize) -> commlayer::Result<()> {
        if self.0.as_ref().is_none_or(|buffer| buffer.len() < len) {
            self.0 = None;
            self.0 = Some(Buffer::in_huge_pages(len)?);
        }
        Ok(())
    }

    /// `len` unspecified values. It is for small sizes: like a `Vec`, it aborts without memory.
    #[inline(always)]
    pub fn values(&mut self, len: usize) -> &mut [f64] {
        if self.0.as_ref().is_none_or(|buffer| buffer.len() < len) {
            self.grow(len);
        }
        &mut self.0.as_deref_mut().unwrap_or_default()[..len]
    }

    /// `count` arrays of unspecified values, such as [`Values`](crate::pass::Values).
    #[inline]
    pub fn pieces<const N: usize>(&mut self, count: usize) -> &mut [[f64; N]] {
        self.values(count.saturating_mul(N)).as_chunks_mut().0
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        if self.reserve(len).is_err() {
            handle_alloc_error(Layout::array::<f64>(len).unwrap_or(Layout::new::<f64>()));
        }
    }

    /// All that it holds.
    pub(crate) fn contents(&self) -> &[f64] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scratch({} values)", self.contents().len())
    }
}
