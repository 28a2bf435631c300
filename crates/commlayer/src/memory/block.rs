//! Memory that several parties take turns with.

use super::Buffer;
use crate::Result;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Every message starts on a multiple of this many bytes: a cache line, and the widest vector.
pub const ALIGN: usize = 64;

/// Rounds up to a multiple of [`ALIGN`].
pub(crate) fn padded(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGN)
}

/// A range of memory that several parties take turns with, such as a rank and the MPI library, or
/// two ranks. Clones refer to the same bytes, and only the unsafe methods touch them.
#[derive(Clone)]
pub struct Block {
    start: *mut u8,
    len: usize,
    /// Keeps our own memory alive; never read through.
    _owner: Option<Arc<Buffer>>,
}

// SAFETY: a block is only an address. Every access is atomic or goes through an unsafe method whose
// caller rules out races.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    /// Allocates `len` zeroed bytes.
    pub fn new(len: usize) -> Result<Self> {
        let mut buffer = Buffer::new(len)?;
        Ok(Self { start: buffer.start(), len, _owner: Some(Arc::new(buffer)) })
    }

    /// Refers to memory that a library owns.
    ///
    /// # Safety
    /// The `len` bytes at `start` must be initialised, and stay valid for as long as any part of the block is used.
    pub unsafe fn foreign(start: *mut u8, len: usize) -> Self {
        Self { start, len, _owner: None }
    }

    /// Its length in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of its first byte.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// The `len` bytes at `offset`.
    ///
    /// # Panics
    /// If they do not lie in the block.
    pub fn part(&self, offset: usize, len: usize) -> Self {
        assert!(offset <= self.len && len <= self.len - offset, "part outside its block");
        Self { start: self.start.wrapping_add(offset), len, _owner: self._owner.clone() }
    }

    /// The counter at `offset`.
    ///
    /// # Safety
    /// Those eight bytes must only ever be accessed atomically.
    #[inline(always)]
    pub unsafe fn counter(&self, offset: usize) -> &AtomicU64 {
        let address = self.start.wrapping_add(offset).cast::<u64>();
        assert!(offset.saturating_add(8) <= self.len && address.is_aligned(), "misplaced counter");
        // SAFETY: in bounds and aligned, as just checked; the caller rules out plain accesses.
        unsafe { AtomicU64::from_ptr(address) }
    }

    /// The bytes, to be read.
    ///
    /// # Safety
    /// Nobody may write the bytes while the slice lives.
    #[inline]
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the block is valid, initialised memory, and the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// The bytes, to be written.
    ///
    /// # Safety
    /// Nobody else may read or write the bytes while the slice lives.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn bytes_mut(&self) -> &mut [u8] {
        // SAFETY: the block is valid, initialised memory, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

/// Shows no byte, since a peer may be writing them.
impl std::fmt::Debug for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Block({} bytes at {:p})", self.len, self.start)
    }
}
