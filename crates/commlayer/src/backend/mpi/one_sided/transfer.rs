//! Puts and gets.

use super::OneSided;
use crate::monitor::Cause;
use crate::{Error, Result, Threads, share};
use mpi::ffi::{self, MPI_Aint, RSMPI_UINT8_T as BYTE};
use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

/// A put is split over threads only into pieces of at least this size.
const PIECE_BYTES: usize = 32 << 10;

impl OneSided {
    /// Puts each message of an outgoing edge, inside an access epoch.
    pub fn put(&self, round: usize, edge: usize) -> Result<()> {
        let leg = &self.legs[round];
        let (link, buffer) = (&leg.sends.links[edge], &leg.sends.buffers[leg.slot()]);
        let (window, peer) = (Handle(self.window.raw), link.edge.peer);
        for message in &leg.sends.side.messages()[link.edge.messages.clone()] {
            let target = link.its_data[leg.slot()] + message.offset - link.edge.offset;
            let pieces = (message.bytes / PIECE_BYTES).clamp(1, self.threads.count());
            let failure = Mutex::new(Ok(()));
            let put = |piece| {
                let part = share(message.bytes, pieces, piece);
                let (from, len) =
                    (buffer.start().wrapping_add(message.offset + part.start), part.len() as c_int);
                let to = (target + part.start) as MPI_Aint;
                // SAFETY: both ranges lie in their buffers, and ours is not lent again before the
                // epoch ends or is flushed. With several pieces MPI allows calls from any thread.
                let put = unsafe {
                    call!(MPI_Put(
                        from.cast(),
                        len,
                        BYTE,
                        peer as c_int,
                        to,
                        len,
                        BYTE,
                        window.get()
                    ))
                };
                if put.is_err() {
                    *failure.lock().unwrap_or_else(PoisonError::into_inner) = put;
                }
            };
            self.peers.during(Cause::Completion, peer, || self.threads.for_each(0..pieces, put));
            failure.into_inner().unwrap_or_else(PoisonError::into_inner)?;
        }
        Ok(())
    }

    /// Gets each message of an incoming edge; they are here after [`Self::flush_origins`].
    pub fn get(&self, round: usize, edge: usize) -> Result<()> {
        let leg = &self.legs[round];
        let (link, buffer) = (&leg.receives.links[edge], &leg.receives.buffers[0]);
        for message in &leg.receives.side.messages()[link.edge.messages.clone()] {
            let from = (link.its_data[leg.slot()] + message.offset - link.edge.offset) as MPI_Aint;
            let (to, len) = (buffer.start().wrapping_add(message.offset), message.bytes as c_int);
            // SAFETY: both ranges lie in their buffers, and ours is not lent before the flush.
            unsafe {
                call!(MPI_Get(
                    to.cast(),
                    len,
                    BYTE,
                    link.edge.peer as c_int,
                    from,
                    len,
                    BYTE,
                    self.window.raw
                ))?
            };
        }
        Ok(())
    }
}

/// A window's handle, for the threads that share a put.
struct Handle(ffi::MPI_Win);

// SAFETY: other threads use it only under `MPI_THREAD_MULTIPLE`, which `put_threads` checks.
unsafe impl Sync for Handle {}

impl Handle {
    fn get(&self) -> ffi::MPI_Win {
        self.0
    }
}

pub(super) fn put_threads(count: usize) -> Result<Threads> {
    if count > 1 && mpi::environment::threading_support() != mpi::Threading::Multiple {
        return Err(Error::Unavailable(format!(
            "put-threads = {count} needs MPI_THREAD_MULTIPLE, which MPI was not started with or \
             does not grant; ask for it at start-up, or keep put-threads at 1"
        )));
    }
    Threads::new(count)
}
