//! What MPI and in-process ranks each provide. Everything else is written once, on top.

pub(crate) mod local;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;

use crate::memory::{Block, Wire};
use crate::{Result, Shape};
use std::{ops::Range, path::Path, rc::Rc};

/// Messages, each with the rank that it goes to or came from.
pub(crate) type Addressed = Vec<(usize, Vec<u8>)>;

/// A group of ranks. All but the first four methods and `abort` are collective.
pub(crate) trait Group {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    fn host(&self) -> Result<String>;

    /// Polls `ready`, giving way to other ranks and driving message progress in between.
    fn wait_until(&self, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()>;

    /// Tells `rank` that what it polls for may have changed.
    fn wake(&self, _rank: usize) {}

    fn barrier(&self) -> Result<()>;
    fn broadcast(&self, root: usize, bytes: &[u8]) -> Result<Vec<u8>>;
    fn all_gather(&self, bytes: &[u8]) -> Result<Vec<Vec<u8>>>;
    fn all_to_all(&self, parts: &[&[u8]]) -> Result<Vec<Vec<u8>>>;

    /// Sends each part to its rank, and returns those that came, each source's in their order.
    /// All ranks must have met in another collective call since their last such exchange.
    fn sparse_exchange(&self, parts: Addressed) -> Result<Addressed>;

    /// The ranks with the same `color`, in the order of `key` and then of rank.
    fn split(&self, color: usize, key: usize) -> Result<Rc<dyn Group>>;

    /// The lowest rank that shares memory with this one.
    fn node_leader(&self) -> Result<usize>;

    /// This rank's x + PX y on a grid that the library may reorder.
    fn cartesian_position(&self, shape: Shape) -> Result<usize>;

    /// A channel for messages that no other channel can match.
    fn wire(&self) -> Result<Box<dyn Wire>>;

    /// Gives each rank `bytes` zeroed bytes that the others on its node can see. Fails on all ranks
    /// or none.
    fn share_memory(&self, bytes: usize) -> Result<SharedMemory>;

    /// Opens a file. May fail on some ranks only.
    fn open(&self, path: &Path, create: bool) -> Result<Box<dyn File>>;

    fn abort(&self, code: i32);

    /// Releases the library's handles.
    fn free(&self) -> Result<()> {
        Ok(())
    }

    #[cfg(feature = "mpi")]
    fn native(&self) -> Option<&crate::backend::mpi::MpiGroup> {
        None
    }
}

/// Memory that the ranks of a node can all address.
pub(crate) struct SharedMemory {
    /// By rank; `None` on other nodes.
    pub segments: Vec<Option<Block>>,
    /// Collective; the segments must not be touched afterwards.
    pub free: Box<dyn FnMut() -> Result<()>>,
}

/// A file that all ranks have open. Every method is collective, and may fail on some ranks only.
pub(crate) trait File {
    fn size(&self) -> Result<u64>;
    fn write(&mut self, extents: &[Range<u64>], bytes: &[u8]) -> Result<()>;
    fn read(&mut self, extents: &[Range<u64>], bytes: &mut [u8]) -> Result<()>;
    fn close(&mut self) -> Result<()>;
}
