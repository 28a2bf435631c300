//! Aligned working memory that grows on demand.

use std::alloc::{Layout, handle_alloc_error};

use commlayer::Buffer;

#[derive(Default)]
pub(crate) struct Scratch(Option<Buffer<f64>>);

impl Scratch {
    /// Makes room for `len` values, or says that memory is short.
    pub fn reserve(&mut self, len: usize) -> commlayer::Result<()> {
        if self.0.as_ref().is_none_or(|buffer| buffer.len() < len) {
            self.0 = None;
            self.0 = Some(Buffer::new(len)?);
        }
        Ok(())
    }

    /// The first `len` values, which are unspecified after growing. For small sizes: like a `Vec`,
    /// it aborts without memory.
    #[inline]
    pub fn first(&mut self, len: usize) -> &mut [f64] {
        match (self.reserve(len), &mut self.0) {
            (Ok(()), Some(buffer)) => &mut buffer[..len],
            _ => handle_alloc_error(Layout::array::<f64>(len).unwrap_or(Layout::new::<f64>())),
        }
    }

    pub fn values(&self) -> &[f64] {
        self.0.as_deref().unwrap_or_default()
    }
}
