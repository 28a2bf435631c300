//! Passive-target synchronisation, by counters that are only ever accessed with MPI's atomics.

use super::{Half, Link, OneSided};
use crate::Result;
use crate::monitor::Cause;
use crate::transport::Edge;
use mpi::ffi::{self, MPI_Aint, RSMPI_UINT64_T as WORD};
use std::ffi::c_int;

impl OneSided {
    /// Opens the one epoch that lasts until [`Self::close`].
    pub fn lock_all(&mut self) -> Result<()> {
        // SAFETY: the window is live, and nobody takes an exclusive lock on it.
        unsafe { call!(MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, self.window.raw))? };
        self.locked = true;
        Ok(())
    }

    /// Orders our own loads and stores of the window against the peers' access.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_sync(self.window.raw)) }
    }

    pub fn flush_targets(&self, round: usize) -> Result<()> {
        self.flush(&self.legs[round].sends)
    }

    pub fn flush_origins(&self, round: usize) -> Result<()> {
        self.flush(&self.legs[round].receives)
    }

    /// Tells an outgoing edge's peer that this turn's data is there; takes effect with a flush.
    pub fn announce(&self, round: usize, edge: usize) -> Result<()> {
        self.count_up(&self.legs[round].sends.links[edge])
    }

    pub fn await_announcement(&mut self, round: usize, edge: usize) -> Result<()> {
        self.legs[round].received_slot = self.legs[round].slot();
        let leg = &self.legs[round];
        self.await_count(&leg.receives.links[edge], leg.turns + 1, Cause::Message)
    }

    /// Tells a round's origins that this turn's slot is free, and ends the turn.
    pub fn acknowledge(&mut self, round: usize) -> Result<()> {
        self.legs[round].receives.links.iter().try_for_each(|link| self.count_up(link))?;
        self.legs[round].turns += 1;
        self.flush_origins(round)
    }

    /// Waits until an outgoing edge's peer is done with what this turn's slot last held.
    pub fn await_acknowledgement(&self, round: usize, edge: usize) -> Result<()> {
        let leg = &self.legs[round];
        if leg.turns < 2 || !self.acknowledges {
            return Ok(());
        }
        self.await_count(&leg.sends.links[edge], leg.turns - 1, Cause::Acknowledgement)
    }

    fn flush(&self, half: &Half) -> Result<()> {
        half.links.iter().try_for_each(|Link { edge: Edge { peer, .. }, .. }| {
            // SAFETY: the window is live and locked.
            self.peers.during(Cause::Completion, *peer, || unsafe {
                call!(MPI_Win_flush(*peer as c_int, self.window.raw))
            })
        })
    }

    fn count_up(&self, link: &Link) -> Result<()> {
        static ONE: u64 = 1;
        let (peer, at) = (link.edge.peer as c_int, link.its_counter as MPI_Aint);
        // SAFETY: the operand lives for ever, and the counter lies in the peer's window.
        self.peers.during(Cause::Completion, link.edge.peer, || unsafe {
            call!(MPI_Accumulate(
                (&raw const ONE).cast(),
                1,
                WORD,
                peer,
                at,
                1,
                WORD,
                ffi::RSMPI_SUM,
                self.window.raw
            ))
        })
    }

    fn await_count(&self, link: &Link, least: u64, cause: Cause) -> Result<()> {
        let (zero, at, window) = (0_u64, link.our_counter as MPI_Aint, self.window.raw);
        self.peers.wait_until(cause, link.edge.peer, || {
            let mut count = 0_u64;
            let (operand, result) = ((&raw const zero).cast(), (&raw mut count).cast());
            // SAFETY: adding 0 is an atomic read, and the flush completes it while both words live.
            unsafe {
                call!(MPI_Fetch_and_op(
                    operand,
                    result,
                    WORD,
                    self.rank,
                    at,
                    ffi::RSMPI_SUM,
                    window
                ))?;
                call!(MPI_Win_flush(self.rank, window))?;
            }
            Ok(count >= least)
        })
    }
}
