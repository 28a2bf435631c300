//! Fetching the next piece of work into the cache, a little at a time, while this one computes.

use std::marker::PhantomData;

pub(crate) use lanefft::Prefetcher;

use super::simd::{has_many_registers, prefetch};

/// The bytes in a cache line.
pub(crate) const CACHE_LINE: usize = 64;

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
            pace: size_of_val(values).div_ceil(steps.max(1)).min(CACHE_LINE),
        }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.pace);
    }

    /// Does so many `fetches` with fewer instructions: it asks for as many whole lines.
    #[inline(always)]
    pub fn fetch_lines(&mut self, fetches: usize) {
        for line in 0..fetches {
            prefetch(self.address.wrapping_add(line * CACHE_LINE));
        }
        self.address = self.address.wrapping_add(fetches * self.pace);
    }
}

/// Shares a [`Prefetcher`]'s queue among the tiles of a kernel for vectors `V`.
///
/// Memory is best asked for from the inner loop. But with few registers, a branch there makes the compiler
/// keep the sums in memory, so each tile then asks for its share before it starts.
pub(crate) struct Paced<'a, V>(&'a mut Prefetcher, PhantomData<V>);

impl<'a, V> Paced<'a, V> {
    /// For so many `tiles`, whose inner loops have so many `turns` in all.
    #[inline(always)]
    pub fn new(prefetcher: &'a mut Prefetcher, tiles: usize, turns: usize) -> Self {
        prefetcher.pace(turns);
        prefetcher.spread(if has_many_registers::<V>() { turns } else { tiles });
        Self(prefetcher, PhantomData)
    }

    #[inline(always)]
    pub fn before_tile(&mut self) {
        if !has_many_registers::<V>() {
            self.0.step();
        }
    }

    /// Asks for at most one run, which suits a loop of a few dozen operations.
    #[inline(always)]
    pub fn in_short_loop(&mut self) {
        if has_many_registers::<V>() {
            self.0.tick();
        }
    }

    /// Asks for a turn's whole share.
    #[inline(always)]
    pub fn in_long_loop(&mut self) {
        if has_many_registers::<V>() {
            self.0.step();
        }
    }
}
