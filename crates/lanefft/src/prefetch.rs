//! Fetching the next piece of work into the cache, a little at a time, while this one computes.
//!
//! The hardware's prefetcher starts only once a stream is being read. A burst of prefetches does not
//! help either: a processor stalls on it, or drops most of it. So kernels ask from their inner loops.

use commlayer::simd::prefetch;

const LINE: usize = 64;
/// Memory is asked for in runs of this many bytes.
const RUN: usize = 4 * LINE;

/// Evenly spaced runs.
#[derive(Clone, Copy, Debug, Default)]
struct Runs {
    address: usize,
    stride: usize,
    count: usize,
}

impl Runs {
    #[inline]
    fn over<T>(start: *const T, len: usize) -> Self {
        Self { address: start.addr(), stride: RUN, count: (size_of::<T>() * len).div_ceil(RUN) }
    }
}

/// A queue of memory that will be needed soon. Nothing is read through its addresses.
#[derive(Debug, Default)]
pub struct Prefetcher {
    /// What is being asked for. It is empty only if nothing is left.
    current: Runs,
    /// What follows, from the `next` on. None of these is empty.
    queue: Vec<Runs>,
    next: usize,
    /// How many runs have been added.
    added: usize,
    /// How many one [`Self::step`] asks for.
    quota: usize,
    /// What one [`Self::tick`] adds to `credit`. A run is asked for whenever that overflows.
    pace: u32,
    credit: u32,
}

impl Prefetcher {
    /// Forgets all that has been added.
    #[inline]
    pub fn clear(&mut self) {
        self.queue.clear();
        (self.current.count, self.next, self.added) = (0, 0, 0);
    }

    /// Adds `count` stretches of `len` values, `stride` values apart.
    #[inline]
    pub fn add_strided<T>(&mut self, start: *const T, len: usize, stride: usize, count: usize) {
        let runs = (size_of::<T>() * len).div_ceil(RUN);
        if len == stride {
            self.add(start, len * count);
        } else if runs >= count {
            (0..count).for_each(|index| self.add(start.wrapping_add(stride * index), len));
        } else {
            for address in (0..runs).map(|run| start.addr().wrapping_add(run * RUN)) {
                self.push(Runs { address, stride: stride.wrapping_mul(size_of::<T>()), count });
            }
        }
    }

    /// Adds `len` contiguous values.
    #[inline]
    pub fn add<T>(&mut self, start: *const T, len: usize) {
        self.push(Runs::over(start, len));
    }

    #[inline]
    fn push(&mut self, runs: Runs) {
        self.added += runs.count;
        if self.current.count == 0 {
            self.current = runs;
        } else if runs.count > 0 {
            self.queue.push(runs);
        }
    }

    /// Asks for the next run, if there is one.
    #[inline(always)]
    fn next_run(&mut self) {
        let Runs { address, stride, count } = self.current;
        if count == 0 {
            return;
        }
        for line in 0..RUN / LINE {
            prefetch(address.wrapping_add(line * LINE));
        }
        (self.current.address, self.current.count) = (address.wrapping_add(stride), count - 1);
        if count == 1
            && let Some(&next) = self.queue.get(self.next)
        {
            (self.current, self.next) = (next, self.next + 1);
        }
    }

    /// Shares what has been added among `ticks` calls of [`Self::tick`], as far as they go.
    #[inline]
    pub fn pace(&mut self, ticks: usize) {
        let pace = ((self.added as u64) << 32) / ticks.max(1) as u64;
        self.pace = u32::try_from(pace).unwrap_or(u32::MAX);
    }

    /// Asks for at most one run. This is for short loop bodies.
    #[inline(always)]
    pub fn tick(&mut self) {
        let is_due;
        (self.credit, is_due) = self.credit.overflowing_add(self.pace);
        if is_due {
            self.next_run();
        }
    }

    /// Shares what has been added among `steps` calls of [`Self::step`].
    #[inline]
    pub fn spread(&mut self, steps: usize) {
        self.quota = self.added.div_ceil(steps.max(1));
    }

    /// Asks for one share of what [`Self::spread`] has divided.
    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.quota {
            self.next_run();
        }
    }
}
