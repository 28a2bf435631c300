//! Fetching the next piece of work into the cache, a little at a time, while this one computes.
//!
//! The hardware's prefetcher starts only once a stream is being read, and a burst of prefetches
//! stalls as long as the reads themselves would.

use commlayer::simd::prefetch;

const LINE: usize = 64;
/// Memory is asked for in runs of this many bytes.
const RUN: usize = 4 * LINE;

/// A queue of memory that will be needed soon. Nothing is read through its addresses.
#[derive(Debug, Default)]
pub struct Prefetcher {
    runs: Vec<usize>,
    /// How many of them have been asked for.
    done: usize,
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
        self.runs.clear();
        self.done = 0;
    }

    /// Adds `count` stretches of `len` values, `stride` values apart.
    #[inline]
    pub fn add_strided<T>(&mut self, start: *const T, len: usize, stride: usize, count: usize) {
        if size_of::<T>() * len <= RUN {
            let starts = (0..count).map(|index| start.wrapping_add(stride * index).addr());
            return self.runs.extend(starts);
        }
        for index in 0..count {
            self.add(start.wrapping_add(stride * index), len);
        }
    }

    /// Adds `len` contiguous values.
    #[inline]
    pub fn add<T>(&mut self, start: *const T, len: usize) {
        let runs = 0..(size_of::<T>() * len).div_ceil(RUN);
        self.runs.extend(runs.map(|run| start.addr().wrapping_add(run * RUN)));
    }

    /// As [`Self::add`], for values that are needed before those that are still waiting.
    #[inline]
    pub fn add_first<T>(&mut self, start: *const T, len: usize) {
        let (waiting, before) = (self.runs.len() - self.done, self.runs.len());
        self.add(start, len);
        let added = self.runs.len() - before;
        for index in 0..added.min(waiting) {
            self.runs.swap(self.done + index, before + added - 1 - index);
        }
    }

    /// Asks for the next run, if there is one.
    #[inline(always)]
    pub fn next_run(&mut self) {
        if let Some(&run) = self.runs.get(self.done) {
            for line in 0..RUN / LINE {
                prefetch(run.wrapping_add(line * LINE));
            }
            self.done += 1;
        }
    }

    /// Shares what has been added among `ticks` calls of [`Self::tick`], as far as they go.
    #[inline]
    pub fn pace(&mut self, ticks: usize) {
        let pace = ((self.runs.len() as u64) << 32) / ticks.max(1) as u64;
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
        self.quota = self.runs.len().div_ceil(steps.max(1));
    }

    /// Asks for one share of what [`Self::spread`] has divided.
    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.quota {
            self.next_run();
        }
    }
}
