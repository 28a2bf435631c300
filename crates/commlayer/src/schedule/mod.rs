//! An exchange described as plain data.

mod notes;
mod route;
mod routing;

pub use route::{Edge, Message, Packing, Route, Side};
pub(crate) use routing::Routing;

crate::choice! {
    /// How much of an exchange is in flight at once.
    #[derive(Default)]
    pub enum Overlap ("overlap") {
        /// Point-to-point protocols complete each step before the next, all inside `start`.
        #[default]
        None = "none",
        /// The receives of all steps and rounds are posted before the first send.
        RecvAhead = "recv-ahead",
        /// Like `recv-ahead`, and `start` returns as early as the protocol allows, and sends are
        /// awaited only when their buffer is next needed. Choose this to compute between `start`
        /// and `finish`.
        Compute = "compute",
    }
}

/// One send or receive, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub step: usize,
    pub peer: usize,
    pub len: usize,
}

/// The messages of one rank that can all be in flight at the same time.
///
/// A send matches the receive that its peer has in the same round and *step*. A rank has at most
/// one send and one receive in a step. Step numbers are arbitrary. Blocking protocols take the
/// steps in ascending order, and pair the send and the receive of each step. Other transports
/// ignore the steps. With one message for each peer, it always works to use step
/// `(peer - rank) mod P` for a send and `(rank - peer) mod P` for a receive.
///
/// Empty messages and messages to the rank itself are allowed, and never reach a transport.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Round {
    pub(crate) sends: Vec<Entry>,
    pub(crate) receives: Vec<Entry>,
}

impl Round {
    /// A round with no messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a send of `len` elements, and returns its index in the [`Outbox`](crate::Outbox).
    pub fn send(&mut self, step: usize, peer: usize, len: usize) -> usize {
        self.sends.push(Entry { step, peer, len });
        self.sends.len() - 1
    }

    /// Adds a receive of `len` elements, and returns its index in the [`Inbox`](crate::Inbox).
    pub fn receive(&mut self, step: usize, peer: usize, len: usize) -> usize {
        self.receives.push(Entry { step, peer, len });
        self.receives.len() - 1
    }
}

/// One rank's part of an exchange: rounds, each of which may depend on the data of the one before.
///
/// All ranks have the same number of rounds, though a rank's round may be empty. Make a schedule
/// from one [`Round`] with `into`, or from several with `collect`. Nothing here is collective.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub(crate) rounds: Vec<Round>,
}

impl Schedule {
    /// Sends `len` elements to `peer` and receives as many from it.
    pub fn swap(peer: usize, len: usize) -> Self {
        Self::send_receive(peer, peer, len)
    }

    /// Sends `len` elements to one rank and receives as many from another.
    pub fn send_receive(to: usize, from: usize, len: usize) -> Self {
        let mut round = Round::new();
        round.send(0, to, len);
        round.receive(0, from, len);
        round.into()
    }

    /// How many rounds there are; at least one.
    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }
}

impl From<Round> for Schedule {
    fn from(round: Round) -> Self {
        Self { rounds: vec![round] }
    }
}

impl FromIterator<Round> for Schedule {
    /// No rounds at all make one empty round.
    fn from_iter<I: IntoIterator<Item = Round>>(rounds: I) -> Self {
        let rounds: Vec<_> = rounds.into_iter().collect();
        if rounds.is_empty() { Round::new().into() } else { Self { rounds } }
    }
}
