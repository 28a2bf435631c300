//! What a transport is, for those who write their own.
//!
//! A [`Transport`] turns a checked [`Route`] into an [`Exchange`], once, and a
//! [`Plan`](crate::Plan) then runs the exchange. After [`TransportKind::register`], [`Options`] can
//! name your transport in every plan, sum, halo and transform, and the
//! [`conformance`](crate::conformance) suite tests it.
//!
//! The built-in transports use nothing but what is public here:
//!
//! | to | use |
//! |---|---|
//! | send and receive, in safe code | [`RequestSet`] |
//! | put and get | [`Comm::window`], [`Comm::shmem_window`]; or give your own [`Window`] to [`PutWithFlag`] or [`GetOnFlag`] |
//! | load and store within a node | [`Comm::share_memory`], [`Departures`], [`Deliveries`] |
//! | call MPI directly | `Comm::to_rsmpi`, `Comm::mpi_alltoall` |
//! | wait for a peer | [`Comm::waiter`] |
//! | tell peers where things lie | [`Route::tell_receivers`], [`Route::tell_peers`] |
//! | hand some peers to another transport | [`Route::with_peers`], [`TransportKind::transport`] |
//!
//! ```
//! use commlayer::transport::{Buffers, Exchange, Route, Transport};
//! use commlayer::{Buffer, Comm, InProcess, Result, conformance::Suite};
//!
//! /// Moves every round through one control collective.
//! struct Collective;
//!
//! struct Planned {
//!     comm: Comm,
//!     route: Route,
//!     outgoing: Buffer,
//!     incoming: Buffer,
//! }
//!
//! impl Transport for Collective {
//!     fn name(&self) -> String {
//!         "collective".into()
//!     }
//!
//!     fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
//!         let sizes = (0..route.rounds()).flat_map(|r| [route.sends(r), route.receives(r)]);
//!         let most = sizes.map(|side| side.bytes()).max().unwrap_or(0);
//!         let (outgoing, incoming) = (Buffer::new(most)?, Buffer::new(most)?);
//!         Ok(Box::new(Planned { comm: comm.clone(), route: route.clone(), outgoing, incoming }))
//!     }
//! }
//!
//! impl Exchange for Planned {
//!     fn buffers(&mut self, _: Option<usize>, _: Option<usize>) -> Buffers<'_> {
//!         Buffers::packed(&mut self.outgoing, &self.incoming)
//!     }
//!
//!     fn post(&mut self, round: usize) -> Result<()> {
//!         let mut parts = vec![Vec::new(); self.comm.size()];
//!         for edge in self.route.sends(round).edges() {
//!             parts[edge.peer] = self.outgoing[edge.offset..][..edge.bytes].to_vec();
//!         }
//!         let parts = self.comm.all_to_all(&parts)?;
//!         for edge in self.route.receives(round).edges() {
//!             self.incoming[edge.offset..][..edge.bytes].copy_from_slice(&parts[edge.peer]);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! for outcome in InProcess::new(3).run(|comm| Suite::new(7).check_transport(&comm, &Collective))? {
//!     outcome?;
//! }
//! # Ok::<(), commlayer::Error>(())
//! ```

pub(crate) mod auto;
mod call_order;
pub(crate) mod mpi_collective;
#[allow(unsafe_code)]
mod one_sided;
mod options;
#[allow(unsafe_code)]
mod requests;
#[allow(unsafe_code)]
mod shared;
mod table;
mod two_sided;

#[cfg(feature = "mpi")]
pub use crate::backend::mpi::{AlltoallFunction, MpiAlltoall};
pub use crate::backend::{
    Call, Fence, Mode, RankSet, SharedMemory, Synchronization, Window, WindowRequest,
};
pub use crate::comm::Waiter;
pub use crate::memory::{ALIGN, Block, Buffers, Deliveries, Departures, Incoming, Outgoing};
pub use crate::monitor::Cause;
pub use crate::schedule::{Edge, Message, Overlap, Packing, Route, Side};
pub use call_order::{CallOrder, Phase};
pub use one_sided::{GetOnFlag, OpenWindow, PutWithFlag, WindowSource};
pub use options::Options;
pub use requests::{BufferId, RequestId, RequestSet};
pub use table::{Registered, TransportKind};
pub use two_sided::Protocol;

use crate::{Comm, Result};

/// A way to move messages.
pub trait Transport {
    /// Its name in reports; the same on all ranks.
    fn name(&self) -> String;

    /// Collective. Allocates and prepares all that the exchange will need.
    ///
    /// An error on one rank is passed to all, provided that rank has made the same collective calls
    /// as the others.
    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>>;

    /// How its routes are laid out.
    fn packing(&self) -> Packing {
        Packing::Aligned
    }

    /// Whether in-process ranks lack it.
    fn needs_mpi(&self) -> bool {
        false
    }

    /// Whether [`Route::put_threads`] has an effect.
    fn uses_put_threads(&self) -> bool {
        false
    }

    /// Whether, with [`Overlap::Compute`], its `post` can return while messages are in flight.
    fn can_split(&self) -> bool {
        true
    }

    /// Whether [`Overlap::RecvAhead`] differs from [`Overlap::None`].
    fn can_receive_ahead(&self) -> bool {
        false
    }
}

/// One rank's part of a planned exchange.
///
/// Each round, in ascending order and on every rank, goes through `reserve`, `buffers` (to pack),
/// `post`, `wait`, `buffers` (to unpack) and `release`. Between two rounds one call of `buffers`
/// serves both, so the later round is reserved before the earlier is released.
///
/// Other plans may run between `post` and `wait`. So `reserve` and `post` may wait for a peer's
/// same `post` or its earlier `release`, but never for its `wait` of this round.
pub trait Exchange {
    /// Waits until the round's outgoing buffer may be written.
    fn reserve(&mut self, _round: usize) -> Result<()> {
        Ok(())
    }

    /// Returns the outgoing buffer of the round `sending` and the messages of the round `received`.
    /// A part that is not requested may be empty.
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_>;

    /// Sends the packed round on its way.
    fn post(&mut self, round: usize) -> Result<()>;

    /// Waits until the round's messages have arrived.
    fn wait(&mut self, _round: usize) -> Result<()> {
        Ok(())
    }

    /// Says that the round's received messages have been read.
    fn release(&mut self, _round: usize) -> Result<()> {
        Ok(())
    }

    /// Helps messages along without blocking.
    fn progress(&mut self) -> Result<()> {
        Ok(())
    }

    /// Collective; the last call. All ranks have finished the same number of exchanges.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether `post` can return before the round's messages have arrived.
    fn splits(&self) -> bool {
        false
    }

    /// How many of an exchange's sends go through shared memory with no call to MPI.
    fn shared_messages(&self) -> usize {
        0
    }

    /// How many messages this rank sends to other nodes in a round, if that differs from the
    /// route's count.
    fn internode_messages(&self, _round: usize) -> Option<usize> {
        None
    }

    /// How much buffer memory it holds.
    fn buffer_bytes(&self) -> usize {
        0
    }

    /// Reserves the first round and returns its buffer. A plan calls this to save one dynamic call,
    /// whose cost is measurable with small messages. There is no need to override it.
    fn open(&mut self) -> Result<Outgoing<'_>> {
        self.reserve(0)?;
        Ok(self.buffers(Some(0), None).outgoing)
    }

    /// Likewise, waits for the last round and lends its messages.
    fn arrive(&mut self, round: usize) -> Result<Incoming<'_>> {
        self.wait(round)?;
        Ok(self.buffers(None, Some(round)).incoming)
    }
}
