//! Checks that an exchange's methods are called in their order.

use crate::{Error, Result};

/// One of the calls that each round of an [`Exchange`](super::Exchange) goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// [`Exchange::reserve`](super::Exchange::reserve).
    Reserve,
    /// [`Exchange::post`](super::Exchange::post).
    Post,
    /// [`Exchange::wait`](super::Exchange::wait).
    Wait,
    /// [`Exchange::release`](super::Exchange::release).
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Ready,
    Reserved,
    Posted,
    Arrived,
    /// The round has arrived, and the next has been reserved.
    Relaying,
    /// A call has failed, or the exchange has been closed.
    Unusable,
}

/// An exchange that hands out memory which its peers also access is sound only if its methods are
/// called in order. A plan keeps that order, but any safe code can call the methods, so such an
/// exchange uses this type to check the order.
#[derive(Debug)]
pub struct CallOrder {
    state: State,
    round: usize,
    rounds: usize,
}

impl CallOrder {
    /// For an exchange of this many rounds that has not started.
    pub fn new(rounds: usize) -> Self {
        Self { state: State::Ready, round: 0, rounds }
    }

    /// Runs `call` if this phase of this round is the next in order. If `call` fails, all later
    /// steps fail too.
    #[inline(always)]
    pub fn step(
        &mut self,
        phase: Phase,
        round: usize,
        call: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (is_current, next) = (round == self.round, self.round + 1);
        let after = match (phase, self.state) {
            (Phase::Reserve, State::Ready) if is_current => (State::Reserved, round),
            (Phase::Reserve, State::Arrived) if round == next && next < self.rounds => {
                (State::Relaying, self.round)
            }
            (Phase::Post, State::Reserved) if is_current => (State::Posted, round),
            (Phase::Wait, State::Posted) if is_current => (State::Arrived, round),
            (Phase::Release, State::Arrived) if is_current => {
                (State::Ready, if next == self.rounds { 0 } else { next })
            }
            (Phase::Release, State::Relaying) if is_current => (State::Reserved, next),
            _ => return Err(out_of_order()),
        };
        self.state = State::Unusable;
        call()?;
        (self.state, self.round) = after;
        Ok(())
    }

    /// Checks the arguments of [`Exchange::buffers`](super::Exchange::buffers).
    ///
    /// # Panics
    /// Unless `sending` is reserved and not posted, and `received` has arrived and is not released.
    #[inline(always)]
    pub fn assert_lendable(&self, sending: Option<usize>, received: Option<usize>) {
        let (reserved, arrived) = match self.state {
            State::Reserved => (Some(self.round), None),
            State::Arrived => (None, Some(self.round)),
            State::Relaying => (Some(self.round + 1), Some(self.round)),
            _ => (None, None),
        };
        assert!(
            (sending.is_none() || sending == reserved)
                && (received.is_none() || received == arrived),
            "an exchange was asked for buffers that a peer may be using"
        );
    }

    /// Fails unless the exchange is between two runs. All later steps fail.
    pub fn close(&mut self) -> Result<()> {
        let state = std::mem::replace(&mut self.state, State::Unusable);
        if state == State::Ready && self.round == 0 { Ok(()) } else { Err(out_of_order()) }
    }
}

#[cold]
fn out_of_order() -> Error {
    Error::Invalid(
        "an exchange was called out of order; each round goes through reserve, post, wait and \
         release, and `close` comes last"
            .into(),
    )
}
