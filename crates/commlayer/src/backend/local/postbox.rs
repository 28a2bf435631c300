//! Matches the sends and receives of in-process ranks, and copies between their buffers.

use crate::memory::Block;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A started send or receive. Its owner leaves `data` alone until `done` is set.
#[derive(Clone)]
pub(crate) struct Parcel {
    /// The sender and the tag.
    pub label: (usize, i32),
    pub data: Block,
    pub done: Arc<AtomicBool>,
}

impl Parcel {
    /// Copies a send that has not been posted into `spare`, which is done.
    pub fn copy_to(&self, spare: &Self) {
        assert!(spare.done.load(Ordering::Acquire), "the spare is in use");
        copy(self, spare);
    }
}

/// What became of a posted parcel.
#[derive(PartialEq, Eq)]
pub(crate) enum Delivery {
    /// It met its match, and both are done.
    Made,
    /// It waits for its match.
    Pending,
}

#[derive(Default)]
struct Queues {
    /// The unmatched sends and the unmatched receives, oldest first.
    waiting: [VecDeque<Parcel>; 2],
    capacity: usize,
}

/// The unmatched traffic to one rank.
#[derive(Default)]
pub(crate) struct Postbox(Mutex<Queues>);

impl Postbox {
    /// Makes room for one more parcel, so that posting never allocates.
    pub fn widen(&self) {
        let mut queues = self.lock();
        queues.capacity += 1;
        let capacity = queues.capacity;
        queues.waiting.iter_mut().for_each(|queue| queue.reserve(capacity));
    }

    /// Posts a send or a receive. Whichever of the two comes second does the copy, so a send is
    /// never buffered.
    pub fn post(&self, parcel: &Parcel, receives: bool) -> Delivery {
        parcel.done.store(false, Ordering::Relaxed);
        let mut queues = self.lock();
        let opposite = &mut queues.waiting[usize::from(!receives)];
        let found = opposite.iter().position(|other| other.label == parcel.label);
        let Some(other) = found.and_then(|index| opposite.remove(index)) else {
            queues.waiting[usize::from(receives)].push_back(parcel.clone());
            return Delivery::Pending;
        };
        drop(queues);
        if receives {
            copy(&other, parcel)
        } else {
            copy(parcel, &other)
        }
        other.done.store(true, Ordering::Release);
        parcel.done.store(true, Ordering::Release);
        Delivery::Made
    }

    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn copy(from: &Parcel, to: &Parcel) {
    // SAFETY: both owners have given up their blocks until they see `done`, and a parcel leaves its
    // queue for one caller only.
    unsafe { to.data.bytes_mut().copy_from_slice(from.data.bytes()) }
}
