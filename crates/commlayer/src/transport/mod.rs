//! What a transport is, for those who write their own.
//!
//! A [`Transport`] turns a checked [`Route`] into an [`Exchange`], once. A [`Plan`](crate::Plan)
//! made by [`with_transport`](crate::Plan::with_transport) then drives it. The
//! [`conformance`](crate::conformance) suite tests it.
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

mod builtin;
#[cfg(feature = "mpi")]
mod one_sided;
pub(crate) mod options;
mod sabotage;
mod shared;
pub(crate) mod two_sided;

#[doc(hidden)]
pub use crate::memory::Departures;
pub use crate::schedule::route::{Edge, Message, Route, Side};
pub(crate) use crate::schedule::route::{Packing, Routing};
pub(crate) use builtin::plan_builtin;
pub(crate) use sabotage::Sabotage;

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

    /// Lends the outgoing buffer of the round `sending` and the messages of the round `received`.
    /// What is not asked for may be empty.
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

    /// How much buffer memory it holds.
    fn buffer_bytes(&self) -> usize {
        0
    }

    /// `reserve` and `buffers` in one dynamic call, since small messages notice each.
    #[doc(hidden)]
    fn open(&mut self) -> Result<Outgoing<'_>> {
        self.reserve(0)?;
        Ok(self.buffers(Some(0), None).outgoing)
    }

    /// Likewise `wait` and `buffers`.
    #[doc(hidden)]
    fn arrive(&mut self, round: usize) -> Result<Incoming<'_>> {
        self.wait(round)?;
        Ok(self.buffers(None, Some(round)).incoming)
    }
}

/// What [`Exchange::buffers`] lends. Every buffer starts on a 64-byte boundary.
#[non_exhaustive]
pub struct Buffers<'a> {
    /// Room for the messages of [`Route::sends`].
    pub outgoing: Outgoing<'a>,
    /// The messages of [`Route::receives`].
    pub incoming: Incoming<'a>,
}

impl<'a> Buffers<'a> {
    /// Two buffers, laid out as the [`Route`] says.
    #[inline]
    pub fn packed(outgoing: &'a mut [u8], incoming: &'a [u8]) -> Self {
        Self { outgoing: Outgoing::Packed(outgoing), incoming: Incoming::Packed(incoming) }
    }
}

/// Where a round's messages are packed.
#[non_exhaustive]
pub enum Outgoing<'a> {
    /// In one buffer, laid out as [`Route::sends`] says.
    Packed(&'a mut [u8]),
    /// Anywhere. Only the built-in transports can lend this.
    #[doc(hidden)]
    Scattered(Departures<'a>),
}

/// Where a round's received messages lie.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Incoming<'a> {
    /// In one buffer, laid out as [`Route::receives`] says.
    Packed(&'a [u8]),
    /// Anywhere.
    Scattered(&'a dyn Arrivals),
}

/// Finds received messages that do not lie in one buffer.
pub trait Arrivals: Sync {
    /// Bytes that begin with the message of this index in [`Side::messages`].
    fn message(&self, index: usize) -> &[u8];
}
