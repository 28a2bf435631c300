//! Fetching the next piece of work into the cache, a little at a time, while this one computes.
//!
//! The hardware's prefetcher starts only once a stream is being read, and a burst of prefetches
//! stalls as long as the reads themselves would.

use crate::kernels::simd::prefetch;

const LINE: usize = 64;
/// The lines in each run of a contiguous range.
const RUN_LINES: usize = 4;

/// Runs of cache lines at equal distances. Nothing is read through the address.
struct Runs {
    address: usize,
    lines: usize,
    stride: usize,
    count: usize,
}

#[derive(Default)]
pub(crate) struct Prefetcher {
    pending: Vec<Runs>,
    /// The lines that one step fetches.
    quota: usize,
}

impl Prefetcher {
    pub fn clear(&mut self) {
        self.pending.clear();
    }

    /// Adds `count` runs of `len` values, `stride` values apart.
    #[inline]
    pub fn add_runs(&mut self, start: *const f64, len: usize, stride: usize, count: usize) {
        if len * count > 0 {
            let lines = (8 * len).div_ceil(LINE);
            self.pending.push(Runs { address: start.addr(), lines, stride: 8 * stride, count });
        }
    }

    /// Adds `len` contiguous values.
    #[inline]
    pub fn add(&mut self, start: *const f64, len: usize) {
        let run = RUN_LINES * LINE / 8;
        self.add_runs(start, run, run, len.div_ceil(run));
    }

    /// Shares what has been added among `steps` calls of [`Self::step`].
    #[inline]
    pub fn spread(&mut self, steps: usize) {
        let lines: usize = self.pending.iter().map(|runs| runs.lines * runs.count).sum();
        self.quota = lines.div_ceil(steps.max(1));
    }

    #[inline]
    pub fn step(&mut self) {
        let mut left = self.quota;
        while left > 0
            && let Some(runs) = self.pending.last_mut()
        {
            let Runs { mut address, lines, stride, mut count } = *runs;
            while left > 0 && count > 0 {
                // Runs are whole cells, or as good as, so the lines go in pairs.
                let mut line = 0;
                while line < lines {
                    prefetch(address.wrapping_add(line * LINE));
                    prefetch(address.wrapping_add(line * LINE + LINE));
                    line += 2;
                }
                (address, count, left) =
                    (address.wrapping_add(stride), count - 1, left.saturating_sub(lines));
            }
            (runs.address, runs.count) = (address, count);
            if count == 0 {
                self.pending.pop();
            }
        }
    }
}

/// Prefetching from within a kernel's innermost loop.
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
