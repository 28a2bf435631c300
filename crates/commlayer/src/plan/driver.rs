//! Keeps the calls on an exchange in order, and ends it cleanly whatever state it was dropped in.

use crate::comm::Resource;
use crate::transport::{Buffers, Exchange};
use crate::{Error, Result};
use std::cell::RefCell;

/// In one word, since every call compares and stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct State(usize);

impl State {
    pub const IDLE: Self = Self(usize::MAX - 2);
    /// A call failed or panicked half-way.
    pub const BROKEN: Self = Self(usize::MAX - 1);
    pub const CLOSED: Self = Self(usize::MAX);

    /// This round has been posted.
    pub const fn flying(round: usize) -> Self {
        Self(round)
    }

    /// The round in flight.
    pub fn round(self) -> Option<usize> {
        (self.0 < Self::IDLE.0).then_some(self.0)
    }
}

/// Takes the place of an exchange that has been closed.
struct Closed;

impl Exchange for Closed {
    fn buffers(&mut self, _: Option<usize>, _: Option<usize>) -> Buffers<'_> {
        Buffers::packed(&mut [], &[])
    }

    fn post(&mut self, _: usize) -> Result<()> {
        Err(Error::Finalized)
    }
}

/// An exchange, and how far it has got. A plan and the registry share it.
pub(super) struct Driver {
    exchange: Box<dyn Exchange>,
    rounds: usize,
    state: State,
    starts: u64,
}

impl Driver {
    pub fn new(exchange: Box<dyn Exchange>, rounds: usize) -> Self {
        Self { exchange, rounds, state: State::IDLE, starts: 0 }
    }

    #[inline]
    pub fn state(&self) -> State {
        self.state
    }

    /// Runs `call`, which leads to the state `next`. Until it has, the driver counts as broken.
    #[inline(always)]
    pub fn run<R>(
        &mut self,
        next: State,
        call: impl FnOnce(&mut dyn Exchange) -> Result<R>,
    ) -> Result<R> {
        self.starts += u64::from(self.state == State::IDLE && next != State::IDLE);
        self.state = State::BROKEN;
        let result = call(&mut *self.exchange)?;
        self.state = next;
        Ok(result)
    }

    /// Runs exchanges with whatever the buffers hold until `starts` of them have finished, so that
    /// no message is left unmatched.
    fn drain(&mut self, starts: u64) -> Result<()> {
        loop {
            match self.state.round() {
                None if self.starts < starts => self.run(State::flying(0), |exchange| {
                    exchange.reserve(0)?;
                    exchange.post(0)
                }),
                Some(round) if round + 1 < self.rounds => {
                    self.run(State::flying(round + 1), |exchange| {
                        exchange.wait(round)?;
                        exchange.reserve(round + 1)?;
                        exchange.release(round)?;
                        exchange.post(round + 1)
                    })
                }
                Some(round) => self.run(State::IDLE, |exchange| {
                    exchange.wait(round)?;
                    exchange.release(round)
                }),
                None => return self.exchange.close(),
            }?;
        }
    }
}

impl Resource for RefCell<Driver> {
    fn starts(&self) -> Option<u64> {
        let driver = self.try_borrow().ok()?;
        (driver.state != State::BROKEN).then_some(driver.starts)
    }

    fn close(&self, starts: Option<u64>) -> Result<()> {
        let mut driver = self.try_borrow_mut().map_err(|_| {
            Error::Invalid("MPI was finalized inside a closure that a plan had lent buffers".into())
        })?;
        let drained = starts.map(|starts| driver.drain(starts));
        let exchange = std::mem::replace(&mut driver.exchange, Box::new(Closed));
        driver.state = State::CLOSED;
        if drained != Some(Ok(())) {
            // Messages may still be flying into its memory.
            std::mem::forget(exchange);
        }
        drained.unwrap_or(Ok(()))
    }
}
