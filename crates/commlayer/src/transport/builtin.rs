//! From a transport's name to its code.

use super::two_sided::{p2p, persistent, sendrecv};
use super::{Exchange, Route, shared};
use crate::{Comm, Error, Options, Protocol, Result, TransportKind};

/// Collective. Returns the exchange, and what `auto` became.
pub(crate) fn plan_builtin(
    comm: &Comm,
    route: &Route,
    options: Options,
) -> Result<(TransportKind, Box<dyn Exchange>)> {
    let Options { transport, overlap, put_threads } = options;
    if put_threads == 0 {
        return Err(Error::Invalid("put-threads must be at least 1".into()));
    }
    let exchange = match transport {
        TransportKind::Auto => {
            let with = |transport| plan_builtin(comm, route, Options { transport, ..options });
            return match comm.agree(with(TransportKind::Shared)) {
                Err(Error::Unavailable(_)) => with(TransportKind::Persistent),
                outcome => outcome,
            };
        }
        TransportKind::P2p(Protocol::Sendrecv) => sendrecv::plan(comm, route),
        TransportKind::P2p(protocol) => p2p::plan(comm, route, protocol, overlap),
        TransportKind::Persistent => persistent::plan(comm, route, overlap),
        TransportKind::Shared => shared::plan(comm, route, overlap),
        #[cfg(feature = "mpi")]
        TransportKind::RmaFence if comm.is_mpi() => {
            super::one_sided::fence::plan(comm, route, put_threads)
        }
        #[cfg(feature = "mpi")]
        TransportKind::RmaPscw if comm.is_mpi() => {
            super::one_sided::pscw::plan(comm, route, put_threads)
        }
        #[cfg(feature = "mpi")]
        TransportKind::RmaSignal if comm.is_mpi() => {
            super::one_sided::signal::plan(comm, route, put_threads)
        }
        #[cfg(feature = "mpi")]
        TransportKind::RmaGet if comm.is_mpi() => super::one_sided::get::plan(comm, route),
        #[cfg(feature = "mpi")]
        TransportKind::Neighbor if comm.is_mpi() => crate::backend::mpi::plan_neighbor(comm, route),
        _ => Err(Error::Unavailable(format!(
            "{transport} needs MPI ranks, not in-process ones; start a build with the `mpi` \
             feature under mpirun, or choose p2p, persistent or shared"
        ))),
    }?;
    Ok((transport, exchange))
}
