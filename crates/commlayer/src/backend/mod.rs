//! What MPI, OpenSHMEM and in-process ranks each provide. Everything else is written once, on top.
//!
//! A [`Group`] has the collective calls, a [`Wire`] sends and receives, and a [`Window`] puts and
//! gets.

pub(crate) mod local;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;
mod operation;
#[cfg(feature = "shmem")]
pub(crate) mod shmem;
mod window;
mod wire;

pub use operation::Collective;
pub(crate) use operation::Layout;
pub use window::{Fence, RankSet, Synchronization, Window, WindowRequest};
pub use wire::{Call, Mode};
pub(crate) use wire::{Transfer, Wire};

use crate::Result;
use crate::memory::Block;
use std::{ops::Range, path::Path, rc::Rc, sync::Arc};

/// Messages, each with the rank that it goes to or came from.
pub(crate) type Addressed = Vec<(usize, Vec<u8>)>;

/// Takes one rank's bytes into the total so far.
pub(crate) type Fold<'a> = dyn FnMut(&mut [u8], &[u8]) + 'a;

/// A group of ranks. Its methods are collective, but for those above `barrier`, and `abort`.
pub(crate) trait Group {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    fn host(&self) -> Result<String>;

    /// Polls `ready`, giving way to other ranks and driving message progress in between.
    fn wait_until(&self, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()>;

    /// Tells `rank` that what it polls for may have changed.
    fn wake(&self, _rank: usize) {}

    /// Whether in-process ranks have been stopped by a panic, an abort or a deadlock.
    fn has_failed(&self) -> bool {
        false
    }

    /// The MPI communicator that this is, if it is one.
    #[cfg(feature = "mpi")]
    fn as_mpi(self: Rc<Self>) -> Option<Rc<mpi::MpiGroup>> {
        None
    }

    fn barrier(&self) -> Result<()>;
    fn broadcast(&self, root: usize, bytes: &[u8]) -> Result<Vec<u8>>;

    /// The least over the ranks of each value.
    fn least(&self, values: [i64; 2]) -> Result<[i64; 2]>;

    /// The lowest rank on which `condition` holds.
    fn first_rank_where(&self, condition: bool) -> Result<Option<usize>> {
        let [first, _] = self.least([if condition { self.rank() as i64 } else { i64::MAX }, 0])?;
        Ok((first < i64::MAX).then_some(first as usize))
    }

    /// One rank folds the `bytes` of all, which are equally many, in rank order. All get the total.
    fn fold(&self, bytes: &[u8], fold: &mut Fold) -> Result<Vec<u8>>;

    /// Every rank's `words`, which are equally many, one rank after another.
    fn all_gather_words(&self, words: &[usize]) -> Result<Arc<[usize]>>;

    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>>;
    fn all_to_all(&self, parts: &[&[u8]]) -> Result<Vec<Vec<u8>>>;

    /// Sends each part to its rank, and returns those that came, each source's in their order.
    /// All ranks must have met in another collective call since their last such exchange.
    fn sparse_exchange(&self, parts: Addressed) -> Result<Addressed>;

    /// The ranks with the same `color`, in the order of `key` and then of rank.
    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>>;

    /// The ranks that can share memory with this one, itself included, in ascending order.
    fn node_members(&self) -> Result<Arc<[usize]>>;

    /// This rank's x + PX y on a grid that the library may reorder.
    fn cartesian_position(&self, px: usize, py: usize) -> Result<usize>;

    /// A channel for messages that no other channel can match.
    fn wire(self: Rc<Self>) -> Result<Box<dyn Wire>>;

    /// Fails on all ranks or none.
    fn window(self: Rc<Self>, request: WindowRequest) -> Result<Box<dyn Window>>;

    /// Gives each rank `bytes` zeroed bytes that the others on its node can see. Fails on all ranks
    /// or none.
    fn share_memory(&self, bytes: usize) -> Result<SharedMemory>;

    /// Opens a file. May fail on some ranks only.
    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>>;

    fn abort(&self, code: i32);

    /// Releases the library's handles.
    ///
    /// # Safety
    /// The group must not be used again.
    unsafe fn free(&self) -> Result<()> {
        Ok(())
    }
}

/// A segment of memory for each rank of a node, which all of them can address.
/// [`Comm::share_memory`](crate::Comm::share_memory) makes it.
pub struct SharedMemory {
    /// The ranks of this node, in ascending order, and their segments.
    segments: Arc<[(usize, Block)]>,
    /// Those of them that count as this node, if nodes are only pretended.
    pub(crate) near: Option<Arc<[usize]>>,
    #[cfg(feature = "mpi")]
    allocation: Option<mpi::Allocation>,
}

impl SharedMemory {
    /// Memory that needs no collective call to be freed.
    fn on_heap(segments: Arc<[(usize, Block)]>) -> Self {
        Self {
            segments,
            near: None,
            #[cfg(feature = "mpi")]
            allocation: None,
        }
    }

    /// A rank's segment, if that rank is on this node. It starts on a 64-byte boundary.
    pub fn segment(&self, rank: usize) -> Option<&Block> {
        let found = self.segments.binary_search_by_key(&rank, |segment| segment.0);
        let is_near = self.near.as_ref().is_none_or(|near| near.binary_search(&rank).is_ok());
        found.ok().filter(|_| is_near).map(|at| &self.segments[at].1)
    }

    /// Collective. Gives the memory back; merely dropping it does not.
    ///
    /// # Safety
    /// No part of any segment may be used again.
    pub unsafe fn free(&mut self) -> Result<()> {
        self.segments = Arc::default();
        #[cfg(feature = "mpi")]
        if let Some(mut allocation) = self.allocation.take() {
            // SAFETY: the caller makes the same promise.
            unsafe { allocation.free()? };
        }
        Ok(())
    }
}

/// A file that all ranks have open. Every method is collective, and may fail on some ranks only.
pub(crate) trait File {
    fn size(&self) -> Result<u64>;
    fn write(&mut self, extents: &[Range<u64>], bytes: &[u8]) -> Result<()>;
    fn read(&mut self, extents: &[Range<u64>], bytes: &mut [u8]) -> Result<()>;
    fn close(&mut self) -> Result<()>;
}
