//! Every rank sends a block to every rank.

use super::logtrans::Relay;
use crate::{Comm, Element, Error, Inbox, Options, Outbox, Plan, Report, Result, Round};

crate::choice! {
    /// How to transpose among P ranks.
    #[derive(Default)]
    pub enum TransposeAlgorithm ("transpose") {
        /// P - 1 SENDRECVs: step i sends i ranks ahead, and receives from i ranks behind.
        #[default]
        Srtrans = "srtrans",
        /// P - 1 SWAPs, one with each rank.
        Swtrans = "swtrans",
        /// ceil(log2 P) rounds, each forwarding about half of all blocks: SWAPs if P is a power of
        /// two, else SENDRECVs in Bruck's order.
        Logtrans = "logtrans",
        /// `MPI_Alltoall`; all blocks must be equally long.
        Alltoall = "alltoall",
        /// `MPI_Alltoallv`.
        Alltoallv = "alltoallv",
    }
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
    relay: Option<Relay<T>>,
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
        use TransposeAlgorithm::*;
        let (options, size) = (options.into(), comm.size());
        check(comm, algorithm, send_counts, receive_counts)?;
        if algorithm == Logtrans && size > 2 {
            let (relay, schedule) = Relay::new(comm, send_counts)?;
            return Ok(Self { plan: Plan::new(comm, &schedule, options)?, relay: Some(relay) });
        }
        // On one or two ranks, `logtrans` forwards nothing and is a plain swap.
        let step = |from: usize, to: usize| match algorithm {
            Swtrans | Logtrans if size.is_power_of_two() => from ^ to,
            Swtrans => (from + to) % size,
            _ => (to + size - from) % size,
        };
        let mut round = Round::new();
        for peer in 0..size {
            round.send(step(comm.rank(), peer), peer, send_counts[peer]);
            round.receive(step(peer, comm.rank()), peer, receive_counts[peer]);
        }
        let schedule = round.into();
        let plan = match algorithm {
            #[cfg(feature = "mpi")]
            Alltoall | Alltoallv if comm.is_mpi() && size > 1 => {
                comm.require_same("a transpose's overlap", &options.overlap)?;
                Plan::build(comm, &schedule, crate::transport::Packing::Dense, &|route| {
                    crate::backend::mpi::plan_alltoall(
                        comm,
                        route,
                        algorithm == Alltoall,
                        options.overlap,
                    )
                })
            }
            Alltoall | Alltoallv => {
                Plan::new(comm, &schedule, super::in_process_equivalent(options))
            }
            _ => Plan::new(comm, &schedule, options),
        }?;
        Ok(Self { plan, relay: None })
    }

    /// Collective. Lends the outgoing blocks, indexed by destination, to `pack`, and sends them.
    pub fn start(&mut self, pack: impl FnOnce(&mut Outbox<'_, T>)) -> Result<()> {
        match &mut self.relay {
            None => self.plan.start(pack),
            Some(relay) => relay.start(&mut self.plan, pack),
        }
    }

    /// Collective. Waits for the incoming blocks, and lends them by source to `unpack`.
    pub fn finish<R>(&mut self, unpack: impl FnOnce(&Inbox<'_, T>) -> R) -> Result<R> {
        match &mut self.relay {
            None => self.plan.finish(unpack),
            Some(relay) => relay.finish(&mut self.plan, unpack),
        }
    }

    /// As [`Plan::progress`]. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.plan.progress()
    }

    /// What planning made of it. For MPI's own collectives, the messages are the blocks handed to
    /// MPI. Not collective.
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
