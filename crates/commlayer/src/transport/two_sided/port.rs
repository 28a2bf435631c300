//! The small send and receive interface under the two-sided transports.

use crate::comm::Peers;
use crate::memory::Block;
use crate::monitor::Cause;
use crate::transport::Buffers;
use crate::{Comm, Error, Result};

/// MPI's send modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Standard,
    Buffered,
    Ready,
    Synchronous,
}

/// The MPI call that a transfer stands for, in its blocking or its nonblocking form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Send(Mode),
    Receive,
    PersistentSend,
    PersistentReceive,
}

impl Call {
    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::PersistentReceive)
    }
}

/// A send or receive that can be made again and again.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub call: Call,
    pub peer: usize,
    pub tag: i32,
    pub data: Block,
}

/// Transfers are numbered from 0 in the order in which they were added.
pub(crate) type TransferId = usize;

/// Moves transfers: by MPI, or between threads.
///
/// From the start of a transfer to its end, the wire reads or writes its block. [`Port`] is the
/// only caller, and lends no block during that time.
pub(crate) trait Wire {
    fn add(&mut self, transfer: Transfer) -> Result<()>;

    /// Makes room for buffered sends, once all have been added.
    fn attach_buffer(&mut self) -> Result<()> {
        Ok(())
    }

    /// The blocking call.
    fn run(&mut self, id: TransferId) -> Result<()>;

    /// The nonblocking call.
    fn begin(&mut self, id: TransferId) -> Result<()>;

    fn wait(&mut self, id: TransferId) -> Result<()>;
    fn send_receive(&mut self, send: Option<TransferId>, receive: Option<TransferId>)
    -> Result<()>;
    fn progress(&mut self) -> Result<()>;

    /// Collective; nothing is in flight.
    fn close(&mut self) -> Result<()>;
}

struct Area {
    block: Block,
    /// How many of its transfers are in flight.
    busy: usize,
}

struct Status {
    area: usize,
    peer: usize,
    cause: Cause,
    active: bool,
}

/// A wire with the buffers that it moves. It lends a buffer only while no transfer uses it.
pub(crate) struct Port {
    wire: Box<dyn Wire>,
    peers: Peers,
    areas: Vec<Area>,
    transfers: Vec<Status>,
    allocated: usize,
}

impl Port {
    /// The area of messages with no content.
    pub const EMPTY: usize = 0;

    /// Collective.
    pub fn new(comm: &Comm) -> Result<Self> {
        let wire = comm.collective(|group| group.wire())?;
        let areas = vec![Area { block: Block::new(0)?, busy: 0 }];
        Ok(Self { wire, peers: comm.peers(), areas, transfers: Vec::new(), allocated: 0 })
    }

    /// Adds a buffer, and returns its number.
    pub fn allocate(&mut self, bytes: usize) -> Result<usize> {
        let block = Block::new(bytes)?;
        self.allocated += bytes;
        Ok(self.adopt(block))
    }

    /// Adds a buffer that `shared` also guards.
    pub(crate) fn adopt(&mut self, block: Block) -> usize {
        self.areas.push(Area { block, busy: 0 });
        self.areas.len() - 1
    }

    /// Adds a transfer of the `bytes` at `offset` in a buffer.
    pub fn add(
        &mut self,
        call: Call,
        (peer, tag): (usize, i32),
        area: usize,
        (offset, bytes): (usize, usize),
    ) -> Result<TransferId> {
        let data = self.areas[area].block.part(offset, bytes);
        self.wire.add(Transfer { call, peer, tag, data })?;
        let cause = if call.receives() { Cause::Message } else { Cause::Delivery };
        self.transfers.push(Status { area, peer, cause, active: false });
        Ok(self.transfers.len() - 1)
    }

    pub fn attach_buffer(&mut self) -> Result<()> {
        self.wire.attach_buffer()
    }

    /// Makes the blocking call.
    #[inline]
    pub fn run(&mut self, id: TransferId) -> Result<()> {
        self.occupy(id);
        self.block_on(id, |wire| wire.run(id))?;
        self.vacate(id);
        Ok(())
    }

    /// Makes the nonblocking call.
    #[inline]
    pub fn begin(&mut self, id: TransferId) -> Result<()> {
        self.occupy(id);
        self.wire.begin(id)
    }

    /// Waits for a transfer, if it is in flight.
    #[inline]
    pub fn wait(&mut self, id: TransferId) -> Result<()> {
        if self.transfers[id].active {
            self.block_on(id, |wire| wire.wait(id))?;
            self.vacate(id);
        }
        Ok(())
    }

    /// Makes one blocking call for two transfers, which are only ever run this way.
    #[inline(always)]
    pub fn send_receive(
        &mut self,
        send: Option<TransferId>,
        receive: Option<TransferId>,
    ) -> Result<()> {
        let Some(watched) = receive.or(send) else { return Ok(()) };
        match self.block_on(watched, |wire| wire.send_receive(send, receive)) {
            Ok(()) => Ok(()),
            Err(error) => self.abandon([send, receive], error),
        }
    }

    /// After a failure the transfers may still be in flight, so their buffers stay busy.
    #[cold]
    fn abandon(&mut self, transfers: [Option<TransferId>; 2], error: Error) -> Result<()> {
        transfers.into_iter().flatten().for_each(|id| self.occupy(id));
        Err(error)
    }

    pub fn progress(&mut self) -> Result<()> {
        self.wire.progress()
    }

    /// Collective. Waits for whatever is still in flight, and frees the wire.
    pub fn close(&mut self) -> Result<()> {
        (0..self.transfers.len()).try_for_each(|id| self.wait(id))?;
        self.wire.close()
    }

    /// The size of the buffers that it has allocated.
    pub fn bytes(&self) -> usize {
        self.allocated
    }

    /// Lends one buffer to be written and another to be read.
    #[inline(always)]
    pub fn lend(&mut self, outgoing: Option<usize>, incoming: Option<usize>) -> Buffers<'_> {
        assert!(outgoing.is_none() || outgoing != incoming, "one buffer lent twice");
        // SAFETY: no transfer uses the two distinct buffers, and none can start while `self` is
        // borrowed.
        unsafe {
            let incoming = incoming.map_or(&[][..], |area| self.idle(area).bytes());
            let outgoing = outgoing.map_or(&mut [][..], |area| self.idle(area).bytes_mut());
            Buffers::packed(outgoing, incoming)
        }
    }

    /// A buffer that no transfer uses.
    #[inline]
    pub(crate) fn idle(&self, area: usize) -> &Block {
        assert!(self.areas[area].busy == 0, "a buffer was lent while a message was using it");
        &self.areas[area].block
    }

    #[inline]
    fn block_on(
        &mut self,
        id: TransferId,
        call: impl FnOnce(&mut dyn Wire) -> Result<()>,
    ) -> Result<()> {
        let Status { cause, peer, .. } = self.transfers[id];
        self.peers.during(cause, peer, || call(&mut *self.wire))
    }

    #[inline]
    fn occupy(&mut self, id: TransferId) {
        let status = &mut self.transfers[id];
        assert!(!status.active, "a transfer was started twice");
        status.active = true;
        self.areas[status.area].busy += 1;
    }

    #[inline]
    fn vacate(&mut self, id: TransferId) {
        let status = &mut self.transfers[id];
        status.active = false;
        self.areas[status.area].busy -= 1;
    }
}
