//! Fetching the next piece of work into the cache, a little at a time, while this one computes.

pub(crate) use lanefft::Prefetcher;

use super::simd::prefetch;

const LINE: usize = 64;

/// Prefetches one stretch of memory from within a kernel's innermost loop.
#[derive(Clone, Copy)]
pub(crate) struct PrefetchCursor {
    pub address: usize,
    /// The bytes that it moves at each fetch.
    pub pace: usize,
}

impl PrefetchCursor {
    /// Covers `values` in `steps` fetches, or as much of them as it can.
    #[inline(always)]
    pub fn over(values: &[f64], steps: usize) -> Self {
        Self {
            address: values.as_ptr().addr(),
            pace: size_of_val(values).div_ceil(steps.max(1)).min(LINE),
        }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.pace);
    }
}
