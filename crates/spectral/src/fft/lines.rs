//! What the transforms of the rows and of the columns of one plane have in common.
//!
//! Both take as many lines at once as a vector has lanes. The lines are copied to a buffer in the
//! nearest cache, transformed, and copied to wherever they go next. Those two copies also do all
//! packing and unpacking of messages.
#![allow(unsafe_code)]

use commlayer::Buffer;
use lanefft::Prefetcher;

use super::planes::Plane;

/// One thread's working memory.
#[derive(Debug)]
pub(super) struct Buffers {
    pub lines: Buffer,
    pub scratch: Buffer,
    pub prefetcher: Prefetcher,
    /// The rows that a transform of columns reads, and those that it writes.
    pub rows: [Vec<RowStart>; 2],
}

/// The address of the first column that a task has of one row.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowStart(pub *mut u8);

// SAFETY: each task sets the addresses that it uses, so none passes from one thread to another.
unsafe impl Send for RowStart {}

/// The two planes of a transform, and its direction.
#[derive(Clone, Copy)]
pub(super) struct Ends<'a> {
    pub from: Plane<'a>,
    pub to: Plane<'a>,
    pub is_forward: bool,
}
