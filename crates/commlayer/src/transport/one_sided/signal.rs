//! `rma:signal` and `shmem:put`: the sender puts its data, and then raises a flag.

use super::{Direction, Handshake, RouteWindow, WindowSource};
use crate::transport::{Exchange, Route, Transport};
use crate::{Comm, Result};

/// The transport that puts and then raises a flag, on any kind of window.
#[derive(Clone, Copy, Debug)]
pub struct PutWithFlag(pub WindowSource);

impl Transport for PutWithFlag {
    fn name(&self) -> String {
        self.0.name.into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        super::plan(comm, route, self.0, Direction::PassivePut, |_| Ok(Flags))
    }

    fn needs_mpi(&self) -> bool {
        self.0.needs_mpi
    }

    fn uses_put_threads(&self) -> bool {
        self.0.has_put_threads
    }
}

struct Flags;

// SAFETY: a sender puts into a slot only after the slot's last turn has been acknowledged, which
// its receiver does on release. The announcement follows the puts, and completes them.
unsafe impl Handshake for Flags {
    unsafe fn post(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            for edge in window.outgoing_edges(round) {
                window.await_acknowledgement(round, edge)?;
                window.put(round, edge)?;
            }
            window.announce(round, true)
        }
    }

    unsafe fn wait(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        window.incoming_edges(round).try_for_each(|edge| window.await_announcement(round, edge))?;
        window.synchronize()
    }

    unsafe fn release(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        // The unpacking's loads must be over before the sender hears that the slot is free.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        // SAFETY: the slot is no longer lent.
        unsafe { window.acknowledge(round) }
    }
}
