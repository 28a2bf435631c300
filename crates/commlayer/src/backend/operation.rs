//! MPI's collectives by name, and the buffers of one call.

use crate::memory::Pages;
use crate::{Error, Result};
use std::ffi::c_int;
use std::ops::Range;

crate::choice! {
    /// One of MPI's collectives.
    pub enum Collective ("op") {
        /// `MPI_Barrier`.
        Barrier = "barrier",
        /// `MPI_Bcast`.
        Bcast = "bcast",
        /// `MPI_Reduce`.
        Reduce = "reduce",
        /// `MPI_Allreduce`.
        Allreduce = "allreduce",
        /// `MPI_Allgather`.
        Allgather = "allgather",
        /// `MPI_Alltoall`.
        Alltoall = "alltoall",
        /// `MPI_Gather`.
        Gather = "gather",
        /// `MPI_Scatter`.
        Scatter = "scatter",
        /// `MPI_Reduce_scatter`.
        ReduceScatter = "reduce-scatter",
        /// `MPI_Reduce_scatter_block`.
        ReduceScatterBlock = "reduce-scatter-block",
        /// `MPI_Scan`.
        Scan = "scan",
        /// `MPI_Exscan`.
        Exscan = "exscan",
        /// `MPI_Allgatherv`.
        Allgatherv = "allgatherv",
        /// `MPI_Alltoallv`.
        Alltoallv = "alltoallv",
        /// `MPI_Gatherv`.
        Gatherv = "gatherv",
        /// `MPI_Scatterv`.
        Scatterv = "scatterv",
    }
}

use Collective::*;

impl Collective {
    /// Whether it adds values up.
    pub fn is_sum(self) -> bool {
        matches!(self, Reduce | Allreduce | ReduceScatter | ReduceScatterBlock | Scan | Exscan)
    }

    /// Whether its blocks may differ in length.
    pub fn is_uneven(self) -> bool {
        matches!(self, ReduceScatter | Allgatherv | Alltoallv | Gatherv | Scatterv)
    }

    /// Whether a rank has a block of its own for each target, and not one for all.
    pub fn has_block_for_each(self) -> bool {
        matches!(
            self,
            Alltoall | Alltoallv | Scatter | Scatterv | ReduceScatter | ReduceScatterBlock
        )
    }
}

/// The blocks of one buffer, which follow each other.
pub(crate) struct Blocks {
    /// One for all ranks, or one for each. There is always a first.
    pub bytes: Vec<c_int>,
    pub offsets: Vec<c_int>,
}

impl Blocks {
    fn new(blocks: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut bytes, mut offsets, mut end) = (Vec::new(), Vec::new(), 0_usize);
        for block in blocks {
            offsets.push(end as c_int);
            bytes.push(block as c_int);
            end = end.saturating_add(block);
        }
        match c_int::try_from(end) {
            Ok(_) => Ok(Self { bytes, offsets }),
            Err(_) => Err(Error::Unavailable(
                "one collective can move under 2 GiB on a rank, as MPI's counts are 32-bit".into(),
            )),
        }
    }

    pub fn of(&self, rank: usize) -> Range<usize> {
        let at = if self.bytes.len() == 1 { 0 } else { rank };
        self.offsets[at] as usize..(self.offsets[at] + self.bytes[at]) as usize
    }

    fn buffer(&self) -> Result<Pages> {
        Pages::new(self.of(self.bytes.len() - 1).end)
    }
}

/// The arguments of a call, on which all its ranks agree, and buffers of the lengths that they imply.
pub(crate) struct Layout {
    pub op: Collective,
    pub root: usize,
    /// The bytes of the terms of a sum: 4 for `f32`, or 1 for `u8`. Otherwise 1.
    pub width: usize,
    /// The length of a block of an even collective.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    pub block: c_int,
    /// The terms in each block of a scattered sum.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    pub terms: Vec<c_int>,
    pub sent: Blocks,
    pub received: Blocks,
    pub outgoing: Pages,
    pub incoming: Pages,
}

impl Layout {
    /// `coming` is what each rank sends here in an `alltoallv`.
    pub fn new(
        (rank, ranks): (usize, usize),
        op: Collective,
        root: usize,
        blocks: &[usize],
        coming: Vec<usize>,
    ) -> Result<Self> {
        let is_root = rank == root;
        let of = |rank: usize| if op == Barrier { 0 } else { blocks[rank % blocks.len()] };
        let own = |is_used: bool| vec![if is_used { of(rank) } else { 0 }];
        let each = |is_used: bool| if is_used { (0..ranks).map(of).collect() } else { vec![0] };
        let (sent, received) = match op {
            Barrier | Allreduce | Scan | Exscan => (own(true), own(true)),
            Bcast => (own(is_root), own(!is_root)),
            Reduce => (own(true), own(is_root)),
            Gather | Gatherv => (own(true), each(is_root)),
            Scatter | Scatterv => (each(is_root), own(true)),
            Allgather | Allgatherv => (own(true), each(true)),
            Alltoall => (each(true), each(true)),
            Alltoallv => (each(true), coming),
            ReduceScatter | ReduceScatterBlock => (each(true), own(true)),
        };
        let (sent, received) = (Blocks::new(sent)?, Blocks::new(received)?);
        let has_floats = op.is_sum() && blocks.iter().all(|block| block.is_multiple_of(4));
        let width = if has_floats { 4 } else { 1 };
        Ok(Self {
            op,
            root,
            width,
            block: of(rank) as c_int,
            terms: sent.bytes.iter().map(|bytes| bytes / width as c_int).collect(),
            outgoing: sent.buffer()?,
            incoming: received.buffer()?,
            sent,
            received,
        })
    }
}
