//! Sends and receives on one buffer each way.

use crate::backend::mpi::{MpiGroup, Requests};
use crate::comm::Waiter;
use crate::memory::Pages;
use crate::monitor::Cause;
use crate::{Comm, Error, Result};
use std::rc::Rc;

/// One outgoing and one incoming buffer, and MPI's point-to-point calls on them.
pub struct BarePair {
    comm: Comm,
    mpi: Rc<MpiGroup>,
    waiter: Waiter,
    outgoing: Pages,
    incoming: Pages,
    requests: Requests,
}

impl BarePair {
    /// Collective, over MPI ranks. Each buffer has `bytes`.
    pub fn new(comm: &Comm, bytes: usize) -> Result<Self> {
        let comm = comm.duplicate()?;
        comm.require_same("the length of the buffers", &bytes)?;
        let buffers = Pages::new(bytes).and_then(|first| Ok((first, Pages::new(bytes)?)));
        let (outgoing, incoming) = comm.agree(buffers)?;
        let (mpi, waiter) = (comm.mpi_group()?, comm.waiter());
        Ok(Self { comm, mpi, waiter, outgoing, incoming, requests: Requests::default() })
    }

    /// What this rank sends. It starts on a page.
    pub fn outgoing(&mut self) -> &mut [u8] {
        self.outgoing.bytes_mut()
    }

    /// What this rank has received. It starts on a page.
    pub fn incoming(&mut self) -> &mut [u8] {
        self.incoming.bytes_mut()
    }

    #[inline]
    fn with_peer(
        &mut self,
        cause: Cause,
        peer: usize,
        call: impl FnOnce(&MpiGroup, &mut Pages, &mut Pages, &mut Requests) -> Result<()>,
    ) -> Result<()> {
        if peer >= self.comm.size() {
            return Err(Error::Invalid(format!("there is no MPI rank {peer}")));
        }
        self.waiter.during(cause, peer, || {
            call(&self.mpi, &mut self.outgoing, &mut self.incoming, &mut self.requests)
        })
    }

    /// `MPI_Send` of the outgoing buffer, or of its first `most` bytes.
    #[inline]
    pub fn send(&mut self, peer: usize, most: usize) -> Result<()> {
        self.with_peer(Cause::Delivery, peer, |mpi, from, _, _| {
            mpi.send(peer, &from.bytes()[..most.min(from.bytes().len())])
        })
    }

    /// `MPI_Recv` into the incoming buffer.
    #[inline]
    pub fn receive(&mut self, peer: usize) -> Result<()> {
        self.with_peer(Cause::Message, peer, |mpi, _, to, _| mpi.receive(peer, to.bytes_mut()))
    }

    /// So many `MPI_Irecv`, then so many `MPI_Isend`, and an `MPI_Waitall` for each of the two.
    ///
    /// All messages leave from the one outgoing buffer and land in the one incoming buffer, as in
    /// `osu_bw`. The MPI standard does not say what overlapping receives leave there; since the
    /// messages are equal, libraries leave that message.
    pub fn stream(&mut self, peer: usize, sends: usize, receives: usize) -> Result<()> {
        self.with_peer(Cause::Message, peer, |mpi, from, to, requests| {
            mpi.stream(peer, (from, sends), (to, receives), requests)
        })
    }
}
