//! `rma:get` and `shmem:get`: the sender raises a flag, and the receiver fetches the data.

use super::{Direction, Handshake, RouteWindow, WindowSource};
use crate::transport::{Exchange, Route, Transport};
use crate::{Comm, Result};

/// The transport that waits for a flag and then gets, on any kind of window.
#[derive(Clone, Copy, Debug)]
pub struct GetOnFlag(pub WindowSource);

impl Transport for GetOnFlag {
    fn name(&self) -> String {
        self.0.name.into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        super::plan(comm, route, self.0, Direction::Get, |_| Ok(Flags))
    }

    fn needs_mpi(&self) -> bool {
        self.0.needs_mpi
    }
}

struct Flags;

// SAFETY: a receiver gets a slot between its announcement and its acknowledgement, all inside
// `wait`. The sender reserves the slot again only after that acknowledgement.
unsafe impl Handshake for Flags {
    unsafe fn reserve(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        window
            .outgoing_edges(round)
            .try_for_each(|edge| window.await_acknowledgement(round, edge))?;
        // The packing's stores must not overtake the flags that allow them.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        Ok(())
    }

    unsafe fn post(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        window.synchronize()?;
        // SAFETY: the slot has been packed.
        unsafe { window.announce(round, false) }
    }

    unsafe fn wait(&mut self, window: &mut RouteWindow, round: usize) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            for edge in window.incoming_edges(round) {
                window.await_announcement(round, edge)?;
                window.get(round, edge)?;
            }
            window.flush_origins(round)?;
            window.acknowledge(round)
        }
    }
}
