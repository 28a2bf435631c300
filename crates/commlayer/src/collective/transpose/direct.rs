//! The transposes that send each block straight to its destination.

use super::{Request, Transpose};
use crate::collective::in_process_equivalent;
use crate::transport::mpi_collective::Alltoall;
use crate::{Element, Options, Overlap, Plan, Result, Round, Schedule};

/// A round in which the block from one rank to another travels in `step(from, to)`.
fn schedule(request: &Request, step: impl Fn(usize, usize) -> usize) -> Schedule {
    let (mut round, rank) = (Round::new(), request.comm.rank());
    for peer in 0..request.comm.size() {
        round.send(step(rank, peer), peer, request.send_counts[peer]);
        round.receive(step(peer, rank), peer, request.receive_counts[peer]);
    }
    round.into()
}

fn shifts(request: &Request) -> Schedule {
    let size = request.comm.size();
    schedule(request, |from, to| (to + size - from) % size)
}

fn plan<T: Element>(
    request: &Request,
    schedule: &Schedule,
    options: Options,
) -> Result<Transpose<T>> {
    Ok(Transpose { plan: Plan::new(request.comm, schedule, options)?, forwarder: None })
}

pub(super) fn srtrans<T: Element>(request: &Request) -> Result<Transpose<T>> {
    plan(request, &shifts(request), request.options)
}

pub(super) fn swtrans<T: Element>(request: &Request) -> Result<Transpose<T>> {
    let size = request.comm.size();
    let step = |from, to| if size.is_power_of_two() { from ^ to } else { (from + to) % size };
    plan(request, &schedule(request, step), request.options)
}

/// MPI's own collective; `MPI_Alltoall` if `is_even`, and else `MPI_Alltoallv`.
pub(super) fn native<T: Element>(request: &Request, is_even: bool) -> Result<Transpose<T>> {
    let Request { comm, options, .. } = *request;
    if !comm.is_mpi() || comm.size() == 1 {
        return plan(request, &shifts(request), in_process_equivalent(options));
    }
    let transport = Alltoall { is_even, is_nonblocking: options.overlap == Overlap::Compute };
    Ok(Transpose {
        plan: Plan::with_transport(comm, &shifts(request), &transport)?,
        forwarder: None,
    })
}
