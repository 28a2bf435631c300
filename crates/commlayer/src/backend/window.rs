//! One-sided access: the interface under `rma:*` and `shmem:*`.

use crate::memory::Block;
use crate::{Error, Result, Threads, share};
use std::sync::OnceLock;

/// A put is split over threads only into pieces of at least this size.
const PIECE_BYTES: usize = 32 << 10;

/// How the ranks of a window tell each other that data has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronization {
    /// The target takes part, by fences or by post, start, complete and wait.
    Active,
    /// The target only polls flags. The window is open to all ranks until it is closed.
    Passive,
}

/// What a window is to be made for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WindowRequest {
    /// The size of this rank's memory, which may differ from rank to rank.
    pub bytes: usize,
    /// The same on all ranks.
    pub synchronization: Synchronization,
    /// How many threads share a large put.
    pub put_threads: usize,
}

impl WindowRequest {
    /// A request with one put thread.
    pub fn new(bytes: usize, synchronization: Synchronization) -> Self {
        Self { bytes, synchronization, put_threads: 1 }
    }
}

/// A fence's place in a series of epochs. All ranks give the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// Opens the first epoch.
    First,
    /// Ends one epoch and opens the next. The rank has not stored to its own memory in between.
    Between,
    /// Ends the last epoch, likewise.
    Last,
}

/// Some of a window's ranks, by the number that [`Window::rank_set`] gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankSet(pub usize);

/// Memory on every rank that the other ranks can put to and get from, with MPI's rules.
///
/// [`Comm::window`](crate::Comm::window) makes one. A byte is addressed by its rank and its
/// *displacement*: that rank's [`origin`](Self::origin) plus its offset in that rank's
/// [`memory`](Self::memory). A *flag* is 8 aligned bytes that are touched only by
/// [`raise`](Self::raise) and [`has_reached`](Self::has_reached). A library with no active-target
/// synchronisation leaves out the last six methods.
///
/// # Safety
/// The memory must start on a 64-byte boundary, be zeroed at first, and stay valid until the window
/// is closed or dropped. Each method must give the completion and the ordering that it describes,
/// and a call after `close` must fail.
pub unsafe trait Window {
    /// This rank's memory.
    fn memory(&self) -> &Block;

    /// The displacement of this rank's memory.
    fn origin(&self) -> usize;

    /// Starts to copy `data` to a peer. It is complete after a flush, or at the end of the epoch.
    ///
    /// # Safety
    /// The target bytes must lie in the peer's memory. Until the put is complete, nobody else may
    /// touch them or write `data`, and `data` must stay allocated.
    unsafe fn put(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()>;

    /// Starts to fill `data` from a peer. It is complete after a flush, or at the end of the epoch.
    ///
    /// # Safety
    /// The source bytes must lie in the peer's memory. Until the get is complete, nobody may write
    /// them or touch `data`, and `data` must stay allocated.
    unsafe fn get(&mut self, data: &Block, peer: usize, displacement: usize) -> Result<()>;

    /// Adds 1 to a peer's flag. The peer sees that after a flush at the latest.
    ///
    /// # Safety
    /// The displacement must be that of a flag of the peer.
    unsafe fn raise(&mut self, peer: usize, displacement: usize) -> Result<()>;

    /// Whether a flag of this rank has been raised `count` times.
    ///
    /// # Safety
    /// The displacement must be that of a flag of this rank.
    unsafe fn has_reached(&mut self, displacement: usize, count: u64) -> Result<bool>;

    /// Completes all that this rank has started towards `peer`, in a passive window.
    fn flush(&mut self, peer: usize) -> Result<()>;

    /// Makes this rank's earlier puts reach `peer` before its later flags do.
    fn order(&mut self, peer: usize) -> Result<()> {
        self.flush(peer)
    }

    /// Orders this rank's own loads and stores of its memory against the flags, as `MPI_Win_sync`
    /// does. Call it between a flag and reading, and between writing and a flag.
    fn synchronize(&mut self) -> Result<()>;

    /// Helps transfers along without blocking.
    fn progress(&mut self) -> Result<()> {
        Ok(())
    }

    /// Collective. Frees the window; no epoch of active synchronisation may be open.
    ///
    /// # Safety
    /// The memory must not be used again.
    unsafe fn close(&mut self) -> Result<()>;

    /// Collective. `MPI_Win_fence`.
    fn fence(&mut self, _place: Fence) -> Result<()> {
        Err(passive_only())
    }

    /// Names some distinct ranks, for [`Self::post`] and [`Self::start`].
    fn rank_set(&mut self, _ranks: &[usize]) -> Result<RankSet> {
        Err(passive_only())
    }

    /// `MPI_Win_post`: lets these ranks access this rank's memory.
    fn post(&mut self, _origins: RankSet) -> Result<()> {
        Err(passive_only())
    }

    /// `MPI_Win_start`: opens an epoch of access to these ranks, once they have posted.
    fn start(&mut self, _targets: RankSet) -> Result<()> {
        Err(passive_only())
    }

    /// `MPI_Win_complete`: ends that epoch.
    fn complete(&mut self) -> Result<()> {
        Err(passive_only())
    }

    /// `MPI_Win_wait`: waits until all ranks that were let in have completed.
    fn wait(&mut self) -> Result<()> {
        Err(passive_only())
    }
}

fn passive_only() -> Error {
    Error::Unavailable("this window has flags, but no fences or epochs; use flags".into())
}

/// Calls `put(offset, len)` on the pieces of a message, one for each thread if it is long enough.
#[inline]
pub(super) fn put_in_pieces(
    threads: &Threads,
    bytes: usize,
    put: impl Fn(usize, usize) -> Result<()> + Sync,
) -> Result<()> {
    let pieces = (bytes / PIECE_BYTES).min(threads.count());
    if pieces <= 1 {
        return put(0, bytes);
    }
    let failure = OnceLock::new();
    threads.for_each(0..pieces, |piece| {
        let part = share(bytes, pieces, piece);
        if let Err(error) = put(part.start, part.len()) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
