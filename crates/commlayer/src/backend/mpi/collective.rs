//! MPI's own collectives: `neighbor`, `alltoall`, `alltoallv` and `allreduce`.

use super::{MpiGroup, count, group::drive_progress};
use crate::backend::Group;
use crate::comm::Peers;
use crate::memory::Block;
use crate::monitor::Cause;
use crate::transport::{Buffers, Exchange, Route, Side};
use crate::{Comm, Overlap, Result};
use mpi::ffi::{self, MPI_Comm, MPI_Request, RSMPI_DOUBLE as DOUBLE, RSMPI_UINT8_T as BYTE};
use std::ffi::c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Function {
    IneighborAlltoallv,
    Alltoall,
    Ialltoall,
    Alltoallv,
    Ialltoallv,
}

/// The sends or the receives of a round, as one block for each listed peer.
struct Blocks {
    buffer: Block,
    counts: Vec<c_int>,
    offsets: Vec<c_int>,
}

impl Blocks {
    fn new(side: &Side, peers: &[usize]) -> Result<Self> {
        count(side.bytes())?;
        // MPI refuses null arrays even for no peers, hence the spare entry.
        let (mut counts, mut offsets) = (vec![0; peers.len() + 1], vec![0; peers.len() + 1]);
        for edge in side.edges() {
            let index = peers.partition_point(|&peer| peer < edge.peer);
            (counts[index], offsets[index]) = (edge.bytes as c_int, edge.offset as c_int);
        }
        Ok(Self { buffer: Block::new(side.bytes())?, counts, offsets })
    }
}

/// One collective call for each round, on a communicator of its own.
struct Collective {
    function: Function,
    group: MpiGroup,
    parent: MPI_Comm,
    peers: Peers,
    legs: Vec<[Blocks; 2]>,
    /// The call in flight, which owns its round's buffers.
    request: Option<MPI_Request>,
}

/// Collective. All traffic with a peer is one block, and a peer is listed once, because libraries
/// mismatch the blocks of repeated neighbours.
pub(crate) fn plan_neighbor(comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
    let peers = route.peers();
    let ranks: Vec<_> = peers.iter().map(|&peer| peer as c_int).chain([0]).collect();
    let (degree, ranks) = (peers.len() as c_int, ranks.as_ptr());
    Collective::plan(comm, route, Function::IneighborAlltoallv, &peers, |parent| {
        // SAFETY: both lists hold `degree` ranks, and the graph is symmetric.
        MpiGroup::create(|graph| unsafe {
            let (equal, info) = (ffi::RSMPI_UNWEIGHTED(), ffi::RSMPI_INFO_NULL);
            call!(MPI_Dist_graph_create_adjacent(
                parent, degree, ranks, equal, degree, ranks, equal, info, 0, graph
            ))
        })
    })
}

/// Collective. The route is densely packed, and its blocks are all alike if `even`. Returns the MPI
/// function's name too.
pub(crate) fn plan_alltoall(
    comm: &Comm,
    route: &Route,
    even: bool,
    overlap: Overlap,
) -> Result<(String, Box<dyn Exchange>)> {
    let function = match (even, overlap == Overlap::Compute) {
        (true, false) => Function::Alltoall,
        (true, true) => Function::Ialltoall,
        (false, false) => Function::Alltoallv,
        (false, true) => Function::Ialltoallv,
    };
    let all: Vec<_> = (0..comm.size()).collect();
    Ok((
        format!("MPI_{function:?}"),
        Collective::plan(comm, route, function, &all, MpiGroup::duplicate)?,
    ))
}

/// Collective. Writes the sum over all ranks of `terms` to `sums`.
pub(crate) fn allreduce(comm: &Comm, terms: &[f64], sums: &mut [f64]) -> Result<()> {
    let piece = c_int::MAX as usize / size_of::<f64>();
    comm.collective(|group| {
        terms.chunks(piece).zip(sums.chunks_mut(piece)).try_for_each(|(terms, sums)| {
            let (len, raw) = (terms.len().min(sums.len()) as c_int, MpiGroup::of(group).raw);
            // SAFETY: both buffers hold `len` values.
            unsafe {
                call!(MPI_Allreduce(
                    terms.as_ptr().cast(),
                    sums.as_mut_ptr().cast(),
                    len,
                    DOUBLE,
                    ffi::RSMPI_SUM,
                    raw
                ))
            }
        })
    })
}

impl Collective {
    fn plan(
        comm: &Comm,
        route: &Route,
        function: Function,
        peers: &[usize],
        create: impl FnOnce(MPI_Comm) -> Result<MpiGroup>,
    ) -> Result<Box<dyn Exchange>> {
        let leg = |round| {
            Ok([
                Blocks::new(route.sends(round), peers)?,
                Blocks::new(route.receives(round), peers)?,
            ])
        };
        let legs = comm.agree((0..route.rounds()).map(leg).collect::<Result<_>>())?;
        let (group, parent) = comm.collective(|group| {
            let parent = MpiGroup::of(group).raw;
            Ok((create(parent)?, parent))
        })?;
        Ok(Box::new(Self { function, group, parent, peers: comm.peers(), legs, request: None }))
    }

    fn cause(&self) -> Cause {
        if self.function == Function::IneighborAlltoallv {
            Cause::Neighbors
        } else {
            Cause::Collective
        }
    }
}

impl Exchange for Collective {
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        assert!(self.request.is_none(), "a buffer was lent while a collective was using it");
        // SAFETY: no call is in flight, and send and receive buffers are distinct.
        unsafe {
            let incoming = received.map_or(&[][..], |round| self.legs[round][1].buffer.bytes());
            let outgoing =
                sending.map_or(&mut [][..], |round| self.legs[round][0].buffer.bytes_mut());
            Buffers::packed(outgoing, incoming)
        }
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let ([sends, receives], comm) = (&self.legs[round], self.group.raw);
        let (from, to) = (sends.buffer.start().cast(), receives.buffer.start().cast());
        let (len, sent, received) =
            (sends.counts[0], sends.counts.as_ptr(), receives.counts.as_ptr());
        let (at, into) = (sends.offsets.as_ptr(), receives.offsets.as_ptr());
        // SAFETY: the arrays describe the buffers, and all stay put and unlent until `wait`.
        let request = self.peers.during(self.cause(), 0, || unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            let new = &raw mut request;
            match self.function {
                Function::Alltoall => call!(MPI_Alltoall(from, len, BYTE, to, len, BYTE, comm)),
                Function::Ialltoall => {
                    call!(MPI_Ialltoall(from, len, BYTE, to, len, BYTE, comm, new))
                }
                Function::Alltoallv => {
                    call!(MPI_Alltoallv(from, sent, at, BYTE, to, received, into, BYTE, comm))
                }
                Function::Ialltoallv => {
                    call!(MPI_Ialltoallv(from, sent, at, BYTE, to, received, into, BYTE, comm, new))
                }
                Function::IneighborAlltoallv => {
                    call!(MPI_Ineighbor_alltoallv(
                        from, sent, at, BYTE, to, received, into, BYTE, comm, new
                    ))
                }
            }
            .map(|()| request)
        })?;
        self.request = self.splits().then_some(request);
        Ok(())
    }

    fn wait(&mut self, _: usize) -> Result<()> {
        let cause = self.cause();
        if let Some(request) = &mut self.request {
            // SAFETY: the handle is that of the call in flight.
            self.peers.during(cause, 0, || unsafe {
                call!(MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE))
            })?;
        }
        self.request = None;
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        drive_progress(self.parent)
    }

    fn close(&mut self) -> Result<()> {
        self.group.free()
    }

    fn splits(&self) -> bool {
        !matches!(self.function, Function::Alltoall | Function::Alltoallv)
    }

    fn buffer_bytes(&self) -> usize {
        self.legs.iter().flatten().map(|blocks| blocks.buffer.len()).sum()
    }
}
