//! MPI's own calls with no plan around them, as the OSU micro-benchmarks make them.

#[cfg(feature = "mpi")]
use crate::backend::mpi::{MpiGroup, Requests};
use crate::memory::Pages;
#[cfg(feature = "mpi")]
use crate::monitor::Cause;
use crate::{Comm, Error, Result};
use bytemuck::{cast_slice, cast_slice_mut};

crate::choice! {
    /// One of MPI's collectives. The root is rank 0, and sums are of `f32`.
    pub enum Collective ("op") {
        /// `MPI_Barrier`.
        Barrier = "barrier",
        /// `MPI_Bcast`. The root's incoming buffer replaces that of the others.
        Bcast = "bcast",
        /// `MPI_Reduce`.
        Reduce = "reduce",
        /// `MPI_Allreduce`.
        Allreduce = "allreduce",
        /// `MPI_Allgather`.
        Allgather = "allgather",
        /// `MPI_Alltoall`.
        Alltoall = "alltoall",
    }
}

impl Collective {
    /// The lengths of the outgoing and the incoming buffer, for blocks of `bytes`.
    pub fn lengths(self, bytes: usize, ranks: usize) -> [usize; 2] {
        let all = bytes.saturating_mul(ranks);
        match self {
            Self::Barrier => [0, 0],
            Self::Bcast => [0, bytes],
            Self::Reduce | Self::Allreduce => [bytes, bytes],
            Self::Allgather => [bytes, all],
            Self::Alltoall => [all, all],
        }
    }

    /// Whether it adds up `f32` values, so that its bytes are a multiple of 4.
    pub fn is_sum(self) -> bool {
        matches!(self, Self::Reduce | Self::Allreduce)
    }
}

/// One outgoing and one incoming buffer, and MPI's calls on them. It measures the library alone;
/// programs are better served by a [`Plan`](crate::Plan).
///
/// ```
/// use commlayer::{Bare, Collective, InProcess};
///
/// let gathered = InProcess::new(3).run(|comm| {
///     let mut bare = Bare::new(&comm, Collective::Allgather.lengths(1, 3)).unwrap();
///     bare.outgoing()[0] = comm.rank() as u8;
///     bare.collective(Collective::Allgather).unwrap();
///     bare.incoming().to_vec()
/// });
/// assert_eq!(gathered.unwrap(), [[0, 1, 2]; 3]);
/// ```
pub struct Bare {
    comm: Comm,
    outgoing: Pages,
    incoming: Pages,
    #[cfg(feature = "mpi")]
    mpi: Option<(std::rc::Rc<MpiGroup>, crate::comm::Waiter, Requests)>,
}

impl Bare {
    /// Collective. `lengths` are the bytes of the outgoing and the incoming buffer.
    pub fn new(comm: &Comm, lengths: [usize; 2]) -> Result<Self> {
        let comm = comm.duplicate()?;
        comm.require_same("the lengths of the buffers", &lengths)?;
        let buffers = Pages::new(lengths[0]).and_then(|first| Ok((first, Pages::new(lengths[1])?)));
        let (outgoing, incoming) = comm.agree(buffers)?;
        #[cfg(feature = "mpi")]
        let mpi = comm.mpi_group().ok().map(|group| (group, comm.waiter(), Requests::default()));
        Ok(Self {
            comm,
            outgoing,
            incoming,
            #[cfg(feature = "mpi")]
            mpi,
        })
    }

    /// What this rank sends. It starts on a page.
    pub fn outgoing(&mut self) -> &mut [u8] {
        self.outgoing.bytes_mut()
    }

    /// What this rank has received. It starts on a page.
    pub fn incoming(&mut self) -> &mut [u8] {
        self.incoming.bytes_mut()
    }

    /// Collective. Makes one call, on buffers of [`Collective::lengths`]. In-process ranks, which
    /// have no MPI, get the same result from the collectives of [`Comm`].
    #[inline]
    pub fn collective(&mut self, op: Collective) -> Result<()> {
        use Collective::*;
        let (comm, from, to) = (&self.comm, self.outgoing.bytes(), self.incoming.bytes_mut());
        let bytes =
            if matches!(op, Allgather | Alltoall) { to.len() / comm.size() } else { to.len() };
        if op == Barrier {
            return comm.barrier();
        }
        if op.lengths(bytes, comm.size()) != [from.len(), to.len()] || op.is_sum() && bytes % 4 != 0
        {
            return Err(Error::Invalid(format!("the buffers do not have the lengths of {op}")));
        }
        #[cfg(feature = "mpi")]
        if let Some((mpi, ..)) = &self.mpi {
            return comm.collective(|_| match op {
                Bcast => mpi.bcast(to),
                Reduce | Allreduce => {
                    mpi.sum_floats(cast_slice(from), cast_slice_mut(to), op == Allreduce)
                }
                _ => mpi.blocks(from, to, bytes, op == Alltoall),
            });
        }
        let received = match op {
            Bcast => comm.broadcast(0, to)?,
            Reduce | Allreduce => {
                let terms = comm.all_gather::<f32>(cast_slice(from))?;
                if op == Allreduce || comm.rank() == 0 {
                    for (at, sum) in cast_slice_mut::<u8, f32>(to).iter_mut().enumerate() {
                        *sum = terms.iter().map(|terms| terms[at]).sum();
                    }
                }
                return Ok(());
            }
            Alltoall => {
                let block = |rank: usize| from[rank * bytes..][..bytes].to_vec();
                comm.all_to_all(&(0..comm.size()).map(block).collect::<Vec<_>>())?.concat()
            }
            _ => comm.all_gather(from)?.concat(),
        };
        to.iter_mut().zip(received).for_each(|(to, from)| *to = from);
        Ok(())
    }
}

/// Calls between two ranks. They need MPI.
#[cfg(feature = "mpi")]
impl Bare {
    #[inline]
    fn with_peer(
        &mut self,
        cause: Cause,
        peer: usize,
        call: impl FnOnce(&MpiGroup, &mut Pages, &mut Pages, &mut Requests) -> Result<()>,
    ) -> Result<()> {
        match &mut self.mpi {
            Some((mpi, waiter, requests)) if peer < self.comm.size() => {
                waiter.during(cause, peer, || {
                    call(mpi, &mut self.outgoing, &mut self.incoming, requests)
                })
            }
            _ => Err(Error::Invalid(format!("there is no MPI rank {peer}"))),
        }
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

    /// So many `MPI_Irecv`, then so many `MPI_Isend`, and one `MPI_Waitall`.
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
