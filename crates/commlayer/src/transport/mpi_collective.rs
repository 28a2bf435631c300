//! `neighbor`, and the transposes `alltoall` and `alltoallv`: one MPI collective for each round.

use crate::transport::{Exchange, Packing, Route, Transport};
use crate::{Comm, Result};

/// `MPI_Ineighbor_alltoallv`. All traffic with a peer is one block, and a peer is listed once,
/// because libraries mismatch the blocks of repeated neighbours.
pub(super) struct Neighbor;

impl Transport for Neighbor {
    fn name(&self) -> String {
        "neighbor".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        plan(comm, route, None)
    }

    fn needs_mpi(&self) -> bool {
        true
    }
}

/// `MPI_Alltoall` or one of its three relatives.
pub(crate) struct Alltoall {
    /// Whether all blocks are equally long.
    pub is_even: bool,
    pub is_nonblocking: bool,
}

impl Transport for Alltoall {
    fn name(&self) -> String {
        let start = if self.is_nonblocking { "Ia" } else { "A" };
        format!("MPI_{start}lltoall{}", if self.is_even { "" } else { "v" })
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        plan(comm, route, Some(self))
    }

    fn needs_mpi(&self) -> bool {
        true
    }

    fn packing(&self) -> Packing {
        Packing::Dense
    }
}

#[cfg(not(feature = "mpi"))]
fn plan(_: &Comm, _: &Route, _: Option<&Alltoall>) -> Result<Box<dyn Exchange>> {
    Err(crate::Error::Unavailable("MPI's collectives need a build with the `mpi` feature".into()))
}

#[cfg(feature = "mpi")]
use with_mpi::plan;

#[cfg(feature = "mpi")]
mod with_mpi {
    use super::{Alltoall, Comm, Exchange, Result, Route};
    use crate::transport::{AlltoallFunction, Buffers, Cause, MpiAlltoall, Side, Waiter};

    struct Collective {
        calls: MpiAlltoall,
        function: AlltoallFunction,
        waiter: Waiter,
        cause: Cause,
    }

    /// Without an `alltoall`, plans the neighbourhood collective.
    pub(super) fn plan(
        comm: &Comm,
        route: &Route,
        alltoall: Option<&Alltoall>,
    ) -> Result<Box<dyn Exchange>> {
        let function = match alltoall.map(|kind| (kind.is_even, kind.is_nonblocking)) {
            None => AlltoallFunction::IneighborAlltoallv,
            Some((true, false)) => AlltoallFunction::Alltoall,
            Some((true, true)) => AlltoallFunction::Ialltoall,
            Some((false, false)) => AlltoallFunction::Alltoallv,
            Some((false, true)) => AlltoallFunction::Ialltoallv,
        };
        let (peers, cause) = match alltoall {
            None => (route.peers(), Cause::Neighbors),
            Some(_) => ((0..comm.size()).collect(), Cause::Collective),
        };
        let parts = |side: &Side| {
            let edges = peers.iter().map(|&peer| side.edge_with(peer).map(|at| &side.edges()[at]));
            edges.map(|edge| edge.map_or(0..0, |e| e.offset..e.offset + e.bytes)).collect()
        };
        let sides = |round| [route.sends(round), route.receives(round)].map(parts);
        let rounds: Vec<_> = (0..route.rounds()).map(sides).collect();
        let calls = comm.mpi_alltoall(function, &peers, &rounds)?;
        Ok(Box::new(Collective { calls, function, waiter: comm.waiter(), cause }))
    }

    impl Exchange for Collective {
        fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
            self.calls.lend(sending, received)
        }

        fn post(&mut self, round: usize) -> Result<()> {
            self.waiter.during(self.cause, 0, || self.calls.begin(round))
        }

        fn wait(&mut self, _: usize) -> Result<()> {
            self.waiter.during(self.cause, 0, || self.calls.wait())
        }

        fn progress(&mut self) -> Result<()> {
            self.calls.progress()
        }

        fn close(&mut self) -> Result<()> {
            self.calls.close()
        }

        fn splits(&self) -> bool {
            !self.function.blocks()
        }

        fn buffer_bytes(&self) -> usize {
            self.calls.bytes()
        }
    }
}
