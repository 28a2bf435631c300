//! `shared`: each message to another node goes by a persistent request of its own.

use super::super::two_sided::PersistentExchange;
use super::BetweenNodes;
use crate::transport::{Block, Exchange, Route, Side, Transport};
use crate::{Comm, Result};

pub(crate) struct Shared;

impl Transport for Shared {
    fn name(&self) -> String {
        "shared".into()
    }

    fn plan(&self, comm: &Comm, route: &Route) -> Result<Box<dyn Exchange>> {
        super::plan::<Direct>(comm, route, &self.name())
    }

    fn can_receive_ahead(&self) -> bool {
        true
    }
}

struct Direct(PersistentExchange);

// SAFETY: the blocks are the buffers that the exchange itself would lend at the same points.
unsafe impl BetweenNodes for Direct {
    fn new(comm: &Comm, route: &Route) -> Result<Self> {
        PersistentExchange::new(comm, route).map(Self)
    }

    fn blocks(&self, route: &Route, round: usize, exchange: usize) -> [Vec<Block>; 2] {
        let parts = |side: &Side, buffer: &Block| {
            side.messages().iter().map(|m| buffer.part(m.offset, m.bytes)).collect()
        };
        [
            parts(route.sends(round), self.0.send_buffer(round, exchange)),
            parts(route.receives(round), self.0.receive_buffer(round)),
        ]
    }

    unsafe fn reserve(&mut self, round: usize) -> Result<()> {
        self.0.reserve(round)
    }

    unsafe fn post(&mut self, round: usize) -> Result<()> {
        self.0.post(round)
    }

    unsafe fn wait(&mut self, round: usize) -> Result<()> {
        self.0.wait(round)
    }

    unsafe fn release(&mut self, _: usize) {}

    unsafe fn close(&mut self) -> Result<()> {
        self.0.close()
    }

    fn progress(&mut self) -> Result<()> {
        self.0.progress()
    }

    fn buffer_bytes(&self) -> usize {
        self.0.buffer_bytes()
    }

    fn internode_messages(&self, _: usize) -> Option<usize> {
        None
    }
}
