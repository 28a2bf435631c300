//! Every rank sends a block to every rank.

mod direct;
mod logtrans;

use crate::plan::{read_all, write_all};
use crate::{Comm, Element, Error, Inbox, Options, Outbox, Plan, Report, Result, measure};
use logtrans::Forwarder;

algorithms! {
    /// How to transpose among P ranks.
    #[derive(Default)]
    pub enum TransposeAlgorithm ("transpose");
    fn plan<T>(request: &Request) -> Result<Transpose<T>>;

    /// P - 1 SENDRECVs: step i sends i ranks ahead, and receives from i ranks behind.
    #[default]
    Srtrans = "srtrans" => direct::srtrans(request),
    /// P - 1 SWAPs, one with each rank.
    Swtrans = "swtrans" => direct::swtrans(request),
    /// ceil(log2 P) rounds, each forwarding about half of all blocks: SWAPs if P is a power of
    /// two, else SENDRECVs in Bruck's order.
    Logtrans = "logtrans" => logtrans::logtrans(request),
    /// `MPI_Alltoall`; all blocks must be equally long.
    Alltoall = "alltoall" => direct::native(request, true),
    /// `MPI_Alltoallv`.
    Alltoallv = "alltoallv" => direct::native(request, false),
}

/// The checked arguments of [`Transpose::new`].
struct Request<'a> {
    comm: &'a Comm,
    send_counts: &'a [usize],
    receive_counts: &'a [usize],
    options: Options,
}

impl TransposeAlgorithm {
    /// Whether it is MPI's own, and so ignores the transport. In-process ranks run `srtrans` on
    /// `p2p:isend-irecv` in its place, and their [`Report`] says so.
    pub fn is_native(self) -> bool {
        matches!(self, Self::Alltoall | Self::Alltoallv)
    }
}

/// A planned all-to-all exchange of blocks, which may be uneven or empty.
///
/// [`start`](Self::start) and [`finish`](Self::finish) follow the rules of a [`Plan`].
#[derive(Debug)]
pub struct Transpose<T> {
    plan: Plan<T>,
    forwarder: Option<Forwarder<T>>,
}

impl<T: Element> Transpose<T> {
    /// Collective; `algorithm` and `options` must be the same on all ranks. This rank sends
    /// `send_counts[i]` elements to rank `i`, and receives `receive_counts[i]` from it.
    pub fn new(
        comm: &Comm,
        algorithm: TransposeAlgorithm,
        send_counts: &[usize],
        receive_counts: &[usize],
        options: impl Into<Options>,
    ) -> Result<Self> {
        check(comm, algorithm, send_counts, receive_counts)?;
        let make =
            |options| algorithm.plan(&Request { comm, send_counts, receive_counts, options });
        if algorithm.is_native() {
            return make(options.into());
        }
        let work = (algorithm, send_counts, receive_counts, size_of::<T>());
        measure::plan(comm, "transpose", work, options.into(), make, |transpose| {
            transpose.start(write_all)?;
            transpose.finish(read_all)
        })
    }

    /// Collective. Calls `pack` to fill the outgoing blocks, indexed by destination, and sends
    /// them.
    pub fn start(&mut self, pack: impl FnOnce(&mut Outbox<'_, T>)) -> Result<()> {
        match &mut self.forwarder {
            None => self.plan.start(pack),
            Some(forwarder) => forwarder.start(&mut self.plan, pack),
        }
    }

    /// Collective. Waits for the incoming blocks, and calls `unpack` with them, indexed by source.
    pub fn finish<R>(&mut self, unpack: impl FnOnce(&Inbox<'_, T>) -> R) -> Result<R> {
        match &mut self.forwarder {
            None => self.plan.finish(unpack),
            Some(forwarder) => forwarder.finish(&mut self.plan, unpack),
        }
    }

    /// As [`Plan::progress`]. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.plan.progress()
    }

    /// The transport in use, and what an exchange sends. For MPI's own collectives, the messages
    /// are the blocks handed to MPI. Not collective.
    pub fn report(&self) -> &Report {
        self.plan.report()
    }
}

/// Collective.
fn check(
    comm: &Comm,
    algorithm: TransposeAlgorithm,
    sends: &[usize],
    receives: &[usize],
) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    comm.require_same("a transpose's algorithm", &algorithm)?;
    comm.agree(if sends.len() == size && receives.len() == size {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "a transpose needs a send and a receive count for each of {size} ranks"
        )))
    })?;
    let coming =
        comm.all_to_all(&sends.iter().map(|&count| vec![count]).collect::<Vec<_>>())?.concat();
    comm.agree(match (0..size).find(|&peer| coming[peer] != receives[peer]) {
        Some(peer) => Err(Error::Mismatch(format!(
            "in a transpose, rank {peer} sends {} elements to rank {rank}, which expects {}",
            coming[peer], receives[peer]
        ))),
        None if algorithm == TransposeAlgorithm::Alltoall
            && sends.iter().chain(receives).any(|&count| count != sends[0]) =>
        {
            Err(Error::Unavailable("alltoall needs blocks of one length; choose alltoallv".into()))
        }
        None => Ok(()),
    })
}
