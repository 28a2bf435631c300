//! A first-fit allocator for this rank's part of the symmetric heap.

use crate::memory::{ALIGN, Block};
use std::collections::BTreeMap;

/// Windows lie two cache lines apart, since processors fetch lines in pairs.
pub(super) const ALIGNMENT: usize = 2 * ALIGN;

pub(super) struct Arena {
    pub memory: Block,
    /// From the start to the end of each part that is in use.
    taken: BTreeMap<usize, usize>,
}

impl Arena {
    pub fn new(memory: Block) -> Self {
        Self { memory, taken: BTreeMap::new() }
    }

    /// The offset of `bytes` free bytes, if there are so many together.
    pub fn take(&mut self, bytes: usize) -> Option<usize> {
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let starts = [0].into_iter().chain(self.taken.values().copied());
        let ends = self.taken.keys().copied().chain([self.memory.len()]);
        let (start, _) = starts.zip(ends).find(|(start, end)| end - start >= bytes)?;
        self.taken.insert(start, start + bytes);
        Some(start)
    }

    pub fn give_back(&mut self, offset: usize) {
        self.taken.remove(&offset);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_make_room_in_the_shmem_arena() {
        let mut arena = Arena::new(Block::new(512).unwrap());
        let taken = [0, 129, 128, 1].map(|bytes| arena.take(bytes));
        assert_eq!(taken, [Some(0), Some(128), Some(384), None]);
        arena.give_back(0);
        assert_eq!(arena.take(384), None);
        arena.give_back(128);
        assert_eq!(arena.take(384), Some(0));
    }
}
