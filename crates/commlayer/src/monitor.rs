//! What a rank is waiting for, readable from another thread.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// Why a rank is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// For a peer's message.
    Message = 1,
    /// For a peer to receive its message.
    Delivery,
    /// For a peer to free a buffer.
    Acknowledgement,
    /// For all ranks, in a collective call.
    Collective,
    /// For all ranks, at a window's fence.
    Fence,
    /// For all its neighbours.
    Neighbors,
    /// For a put, a get or a flag to complete at a peer.
    Completion,
    /// For all ranks, to end MPI.
    Shutdown,
}

/// By [`Cause`]; `{}` stands for the peer.
const PHRASES: [&str; 8] = [
    "a message from rank {}",
    "rank {} to receive its message",
    "rank {} to free a buffer",
    "the other ranks in a collective call",
    "the other ranks at a window fence",
    "its neighbours in an exchange",
    "a one-sided operation on rank {} to complete",
    "the other ranks to shut down",
];

// One word holds a whole wait, so that a blocking call pays two plain stores for being watched.
const CAUSE_BITS: u32 = 4;
const PEER_BITS: u32 = 24;
const TICKET_SHIFT: u32 = CAUSE_BITS + PEER_BITS;

#[derive(Debug)]
#[repr(align(128))]
struct State {
    word: AtomicU64,
    rank: usize,
    /// The error with which the rank has turned down a collective call, until it is known to be in
    /// step with the others again.
    refusal: Mutex<String>,
    has_refusal: AtomicBool,
}

/// Lets a watchdog thread see what a rank is blocked on. Nothing here is collective.
#[derive(Clone, Debug)]
pub struct Monitor(Arc<State>);

impl Monitor {
    pub(crate) fn new(rank: usize) -> Self {
        let (word, refusal, has_refusal) = Default::default();
        Self(Arc::new(State { word, rank, refusal, has_refusal }))
    }

    /// Returns whether the rank had no refusal before.
    pub(crate) fn note_refusal(&self, message: String) -> bool {
        *self.0.refusal.lock().unwrap_or_else(PoisonError::into_inner) = message;
        !self.0.has_refusal.swap(true, Relaxed)
    }

    #[inline]
    pub(crate) fn forget_refusal(&self) {
        self.0.has_refusal.store(false, Relaxed);
    }

    pub(crate) fn refusal(&self) -> Option<String> {
        let message = || self.0.refusal.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.0.has_refusal.load(Relaxed).then(message)
    }

    /// The wait that the rank is in, if any. Two readings are equal only within one blocking call,
    /// so if a later reading equals an earlier one, the rank has been blocked all that time.
    pub fn waiting(&self) -> Option<Wait> {
        let word = self.0.word.load(Relaxed);
        (!word.is_multiple_of(1 << CAUSE_BITS)).then_some(Wait { rank: self.0.rank, word })
    }

    /// Runs a call that may block on `peer`, a rank of the whole job.
    #[inline]
    pub(crate) fn during<R>(&self, cause: Cause, peer: usize, call: impl FnOnce() -> R) -> R {
        let ticket = ((self.0.word.load(Relaxed) >> TICKET_SHIFT) + 1) << TICKET_SHIFT;
        let peer = (peer as u64 % (1 << PEER_BITS)) << CAUSE_BITS;
        self.0.word.store(ticket | peer | cause as u64, Relaxed);
        let result = call();
        self.0.word.store(ticket, Relaxed);
        result
    }
}

/// One blocking call of one rank. Displays as a sentence, with the ranks of the whole job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    rank: usize,
    word: u64,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phrase = PHRASES[(self.word % (1 << CAUSE_BITS)) as usize - 1];
        let peer = (self.word >> CAUSE_BITS) % (1 << PEER_BITS);
        write!(f, "rank {} waits for {}", self.rank, phrase.replace("{}", &peer.to_string()))
    }
}
