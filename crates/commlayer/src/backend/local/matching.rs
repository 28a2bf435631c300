//! Matches the sends and receives of in-process ranks, and copies between their buffers.

use crate::memory::Block;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A send or a receive. Once it is posted, its owner leaves `data` alone until `done` is set.
#[derive(Clone)]
pub(super) struct Operation {
    pub sender: usize,
    pub tag: i32,
    pub data: Block,
    pub done: Arc<AtomicBool>,
}

impl Operation {
    pub fn is_done(&self) -> bool {
        self.done.load(Ordering::Acquire)
    }
}

/// What became of a posted operation.
pub(super) enum Posted {
    /// It met its match, and both are done.
    Matched,
    /// It waits for its match.
    Pending,
    /// Its match has another length, so neither will ever be done.
    WrongLength,
}

#[derive(Default)]
struct Queues {
    /// Oldest first.
    sends: VecDeque<Operation>,
    receives: VecDeque<Operation>,
    capacity: usize,
}

/// The unmatched sends to one rank, and its unmatched receives.
#[derive(Default)]
pub(super) struct MatchQueue(Mutex<Queues>);

impl MatchQueue {
    /// Makes room for one more operation, so that posting never allocates.
    pub fn reserve_one(&self) {
        let Queues { sends, receives, capacity } = &mut *self.lock();
        *capacity += 1;
        sends.reserve(*capacity);
        receives.reserve(*capacity);
    }

    /// Posts a send or a receive. Whichever of the two comes second does the copy, so a send is
    /// never buffered.
    ///
    /// # Safety
    /// Until the operation is done, nobody else may write its data, or read it if it `is_receive`.
    pub unsafe fn post(&self, operation: &Operation, is_receive: bool) -> Posted {
        operation.done.store(false, Ordering::Relaxed);
        let mut queues = self.lock();
        let Queues { sends, receives, .. } = &mut *queues;
        let (alike, opposite) = if is_receive { (receives, sends) } else { (sends, receives) };
        let matches =
            |other: &Operation| (other.sender, other.tag) == (operation.sender, operation.tag);
        let Some(other) = opposite.iter().position(matches).and_then(|at| opposite.remove(at))
        else {
            alike.push_back(operation.clone());
            return Posted::Pending;
        };
        drop(queues);
        let (send, receive) = if is_receive { (&other, operation) } else { (operation, &other) };
        if send.data.len() != receive.data.len() {
            return Posted::WrongLength;
        }
        // SAFETY: both owners have given up their blocks until they see `done`, and an operation
        // leaves its queue for one caller only.
        unsafe { receive.data.bytes_mut().copy_from_slice(send.data.bytes()) };
        other.done.store(true, Ordering::Release);
        operation.done.store(true, Ordering::Release);
        Posted::Matched
    }

    fn lock(&self) -> MutexGuard<'_, Queues> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
