//! Fetching what a thread will need next into its cache, while it computes.
//!
//! A stage makes many short passes over a tile. Left alone, the first pass over each field waits for
//! memory, and the others leave the memory idle. So a stage lists the rows that it will need, and
//! every loop over a row fetches a little of that list. Nothing here changes a value.

use std::cell::Cell;
use std::ops::Range;

use commlayer::simd::prefetch;

/// The longest list.
const MOST: usize = 16;

struct Queue {
    /// The next address to fetch, and the end of its range.
    current: Cell<[usize; 2]>,
    /// The ranges after that one, the last first.
    waiting: [Cell<[usize; 2]>; MOST],
    count: Cell<usize>,
}

thread_local! {
    static QUEUE: Queue = const {
        Queue {
            current: Cell::new([0; 2]),
            waiting: [const { Cell::new([0; 2]) }; MOST],
            count: Cell::new(0),
        }
    };
}

/// Replaces this thread's list by these ranges of addresses, in the order that they are needed.
pub(super) fn fetch_soon(ranges: impl DoubleEndedIterator<Item = Range<usize>>) {
    QUEUE.with(|queue| {
        let places = queue.waiting.iter().zip(ranges.rev().filter(|range| !range.is_empty()));
        queue.count.set(places.map(|(place, range)| place.set([range.start, range.end])).count());
        queue.current.set([queue.current.get()[0], 0]);
    });
}

/// The address of the next `bytes` to fetch. Once the list is done, it stays the same.
#[inline(always)]
fn take(bytes: usize) -> usize {
    QUEUE.with(|queue| {
        let [mut start, mut end] = queue.current.get();
        if start >= end {
            let Some(last) = queue.count.get().checked_sub(1) else { return start };
            [start, end] = queue.waiting[last % MOST].get();
            queue.count.set(last);
        }
        queue.current.set([start.wrapping_add(bytes), end]);
        start
    })
}

/// The bytes to fetch for each value that a loop computes: in one of a few operations, and in one of
/// dozens. A processor drops the requests that come faster than memory can serve them.
pub(super) const SHORT_LOOP: usize = 4;
pub(super) const LONG_LOOP: usize = 8;

/// Fetches a little more at each turn of a loop.
#[derive(Clone, Copy)]
pub(super) struct Fetcher {
    address: usize,
    step: usize,
}

impl Fetcher {
    /// Takes enough of the list for `count` turns. A `step` is at most a cache line.
    #[inline(always)]
    pub fn from_list(step: usize, count: usize) -> Self {
        Self { address: take(step * count), step }
    }

    /// Apart from the list: one line every `step` bytes.
    #[inline(always)]
    pub fn strided(address: usize, step: usize) -> Self {
        Self { address, step }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}
