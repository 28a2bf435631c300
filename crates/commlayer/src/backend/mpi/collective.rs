//! MPI's own all-to-all collectives, with buffers that are lent only between calls.

use super::{MpiGroup, count};
use crate::backend::Group;
use crate::memory::{Block, Buffers};
use crate::{Error, Result};
use mpi::ffi::{self, MPI_Request, RSMPI_UINT8_T as BYTE};
use std::ffi::c_int;
use std::{ops::Range, rc::Rc};

/// One of MPI's all-to-all functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlltoallFunction {
    /// `MPI_Ineighbor_alltoallv`.
    IneighborAlltoallv,
    /// `MPI_Alltoall`.
    Alltoall,
    /// `MPI_Ialltoall`.
    Ialltoall,
    /// `MPI_Alltoallv`.
    Alltoallv,
    /// `MPI_Ialltoallv`.
    Ialltoallv,
}

impl AlltoallFunction {
    /// Whether the call returns only when it is complete.
    pub fn blocks(self) -> bool {
        matches!(self, Self::Alltoall | Self::Alltoallv)
    }
}

/// A buffer with one part for each peer, as MPI's vector collectives want it described.
struct Parts {
    buffer: Block,
    counts: Vec<c_int>,
    offsets: Vec<c_int>,
}

impl Parts {
    /// If `even`, the parts must be equally long and follow each other.
    fn new(parts: &[Range<usize>], peers: usize, even: bool) -> Result<Self> {
        let used = || parts.iter().filter(|part| !part.is_empty());
        let ascends = used().flat_map(|part| [part.start, part.end]).is_sorted();
        let end = used().map(|part| part.end).max().unwrap_or(0);
        let is_even = parts.iter().all(|part| part.len().checked_mul(peers) == Some(end));
        if parts.len() != peers || !ascends || (even && !is_even) {
            return Err(Error::Invalid(
                "an all-to-all needs one part for each peer, in ascending order".into(),
            ));
        }
        count(end)?;
        // MPI refuses null arrays even for no peers, hence the spare entry.
        let column = |entry: &dyn Fn(&Range<usize>) -> usize| {
            parts.iter().map(|part| entry(part) as c_int).chain([0]).collect()
        };
        let (counts, offsets) = (column(&Range::len), column(&|part| part.start.min(end)));
        Ok(Self { buffer: Block::new(end)?, counts, offsets })
    }
}

/// An all-to-all call for each of several rounds, on a communicator of its own.
/// [`Comm::mpi_alltoall`](crate::Comm::mpi_alltoall) makes one.
pub struct MpiAlltoall {
    function: AlltoallFunction,
    /// `None` once closed.
    group: Option<MpiGroup>,
    parent: Rc<MpiGroup>,
    /// By round: the sends and the receives.
    rounds: Vec<[Parts; 2]>,
    /// The call in flight, which owns the buffers.
    request: Option<MPI_Request>,
}

impl MpiAlltoall {
    /// Collective. Fails on all ranks or none.
    pub(crate) fn new(
        parent: Rc<MpiGroup>,
        function: AlltoallFunction,
        peers: &[usize],
        rounds: &[[Vec<Range<usize>>; 2]],
    ) -> Result<Self> {
        use AlltoallFunction::*;
        let listed = if function == IneighborAlltoallv { peers.len() } else { parent.size() };
        let parts = |parts| Parts::new(parts, listed, matches!(function, Alltoall | Ialltoall));
        let rounds = rounds.iter().map(|[sends, receives]| Ok([parts(sends)?, parts(receives)?]));
        let rounds = parent.all_succeed(rounds.collect())?;
        let group = match function {
            IneighborAlltoallv => parent.graph(peers),
            _ => parent.duplicate(),
        }?;
        Ok(Self { function, group: Some(group), parent, rounds, request: None })
    }

    /// Lends one round's send buffer and one round's receive buffer.
    ///
    /// # Panics
    /// If a call is in flight.
    pub fn lend(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        assert!(self.request.is_none(), "a buffer was lent while a collective was using it");
        // SAFETY: no call is in flight, and send and receive buffers are distinct.
        unsafe {
            let incoming = received.map_or(&[][..], |round| self.rounds[round][1].buffer.bytes());
            let outgoing =
                sending.map_or(&mut [][..], |round| self.rounds[round][0].buffer.bytes_mut());
            Buffers::packed(outgoing, incoming)
        }
    }

    /// Collective. Makes a round's call.
    ///
    /// # Panics
    /// If a call is in flight.
    pub fn begin(&mut self, round: usize) -> Result<()> {
        use AlltoallFunction::*;
        assert!(self.request.is_none(), "a collective was started twice");
        let comm = self.group.as_ref().ok_or(Error::Finalized)?.raw()?;
        let [sends, receives] = &self.rounds[round];
        let (from, to) = (sends.buffer.start().cast(), receives.buffer.start().cast());
        let (len, room) = (sends.counts[0], receives.counts[0]);
        let (sent, received) = (sends.counts.as_ptr(), receives.counts.as_ptr());
        let (at, into) = (sends.offsets.as_ptr(), receives.offsets.as_ptr());
        // SAFETY: the arrays describe the buffers, and all stay put and unlent until `wait`.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            let new = &raw mut request;
            match self.function {
                Alltoall => call!(MPI_Alltoall(from, len, BYTE, to, room, BYTE, comm)),
                Ialltoall => call!(MPI_Ialltoall(from, len, BYTE, to, room, BYTE, comm, new)),
                Alltoallv => {
                    call!(MPI_Alltoallv(from, sent, at, BYTE, to, received, into, BYTE, comm))
                }
                Ialltoallv => {
                    call!(MPI_Ialltoallv(from, sent, at, BYTE, to, received, into, BYTE, comm, new))
                }
                IneighborAlltoallv => call!(MPI_Ineighbor_alltoallv(
                    from, sent, at, BYTE, to, received, into, BYTE, comm, new
                )),
            }?;
            self.request = (!self.function.blocks()).then_some(request);
        }
        Ok(())
    }

    /// Completes the call in flight, if there is one.
    pub fn wait(&mut self) -> Result<()> {
        if let Some(request) = &mut self.request {
            super::check_running()?;
            // SAFETY: the handle is that of the call in flight.
            unsafe { call!(MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE))? };
        }
        self.request = None;
        Ok(())
    }

    /// Helps the call along without blocking.
    pub fn progress(&mut self) -> Result<()> {
        self.parent.progress()
    }

    /// Collective. Frees the communicator.
    pub fn close(&mut self) -> Result<()> {
        self.wait()?;
        // SAFETY: the group is dropped next.
        self.group.take().map_or(Ok(()), |group| unsafe { group.free() })
    }

    /// The size of its buffers.
    pub fn bytes(&self) -> usize {
        self.rounds.iter().flatten().map(|parts| parts.buffer.len()).sum()
    }
}

impl Drop for MpiAlltoall {
    fn drop(&mut self) {
        if self.request.is_some() {
            // MPI is still using them.
            std::mem::forget(std::mem::take(&mut self.rounds));
        }
    }
}
