//! Sends and receives that are safe to use, because they own their buffers.

use crate::backend::{Call, Transfer, Wire};
use crate::comm::Waiter;
use crate::memory::{Block, Buffers};
use crate::monitor::Cause;
use crate::{Comm, Error, Result};
use std::collections::BTreeMap;
use std::ops::Range;

/// A buffer of a [`RequestSet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(usize);

/// A request of a [`RequestSet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(usize);

struct OwnedBuffer {
    block: Block,
    /// How many of its requests are in flight.
    busy: usize,
    is_sent: bool,
    /// From the start to the end of each part that is received into.
    received: BTreeMap<usize, usize>,
}

struct Request {
    buffer: usize,
    peer: usize,
    receives: bool,
    is_active: bool,
}

/// Two-sided requests that can be started repeatedly, together with their buffers.
///
/// They run on MPI or between in-process ranks, and match only those of the same set on other
/// ranks. A buffer can be borrowed only while no request uses it. Starting a request that is in
/// flight, or asking for a buffer that is in use, panics.
pub struct RequestSet {
    wire: Box<dyn Wire>,
    waiter: Waiter,
    ranks: usize,
    buffers: Vec<OwnedBuffer>,
    requests: Vec<Request>,
    allocated: usize,
    is_closed: bool,
}

impl RequestSet {
    /// The buffer of messages with no content.
    pub const EMPTY: BufferId = BufferId(0);

    /// Collective.
    pub fn new(comm: &Comm) -> Result<Self> {
        let (wire, waiter, ranks) = (comm.wire()?, comm.waiter(), comm.size());
        let (buffers, requests) = (Vec::new(), Vec::new());
        let mut set =
            Self { wire, waiter, ranks, buffers, requests, allocated: 0, is_closed: false };
        set.allocate(0)?;
        Ok(set)
    }

    /// Adds a zeroed buffer.
    pub fn allocate(&mut self, bytes: usize) -> Result<BufferId> {
        let block = Block::new(bytes)?;
        self.allocated += bytes;
        // SAFETY: nobody else has the new block.
        Ok(unsafe { self.adopt(block) })
    }

    /// Adds a buffer that others use too, such as shared memory.
    ///
    /// # Safety
    /// While the buffer is borrowed or one of its requests is in flight, nobody else may write it,
    /// or read what is being written.
    pub unsafe fn adopt(&mut self, block: Block) -> BufferId {
        self.buffers.push(OwnedBuffer {
            block,
            busy: 0,
            is_sent: false,
            received: BTreeMap::new(),
        });
        BufferId(self.buffers.len() - 1)
    }

    /// The memory of a buffer.
    pub fn block(&self, buffer: BufferId) -> &Block {
        &self.buffers[buffer.0].block
    }

    /// Adds a request for the bytes `part` of a buffer, whose length must match the peer's request.
    ///
    /// A buffer is either sent from or received into, and no two receives may overlap.
    pub fn add(
        &mut self,
        call: Call,
        (peer, tag): (usize, i32),
        BufferId(buffer): BufferId,
        part: Range<usize>,
    ) -> Result<RequestId> {
        let refuse = |cause: &str| Err(Error::Invalid(format!("cannot add a request: {cause}")));
        let (owned, receives) = (&mut self.buffers[buffer], call.receives());
        let overlaps = || {
            let before = owned.received.range(..part.end).next_back();
            before.is_some_and(|(_, &end)| end > part.start)
        };
        if self.is_closed || peer >= self.ranks || tag < 0 {
            return refuse("its set must be open, its peer a rank, and its tag not negative");
        } else if part.start > part.end || part.end > owned.block.len() {
            return refuse("its bytes lie outside its buffer");
        } else if part.is_empty() {
            // It touches no byte.
        } else if receives && !owned.is_sent && !overlaps() {
            owned.received.insert(part.start, part.end);
        } else if !receives && owned.received.is_empty() {
            owned.is_sent = true;
        } else {
            return refuse("a receive shares its bytes with no other, and its buffer with no send");
        }
        let data = owned.block.part(part.start, part.len());
        self.wire.add(Transfer { call, peer, tag, data })?;
        self.requests.push(Request { buffer, peer, receives, is_active: false });
        Ok(RequestId(self.requests.len() - 1))
    }

    /// Makes room for two unreceived copies of each buffered send. Call it once all have been added.
    pub fn attach_buffer(&mut self) -> Result<()> {
        self.wire.attach_buffer()
    }

    /// Makes the blocking call.
    #[inline]
    pub fn run(&mut self, RequestId(id): RequestId) -> Result<()> {
        self.occupy(id);
        // SAFETY: the request was idle, its buffer is now busy, and `add` has seen that it conflicts
        // with no other request.
        self.block_on(id, |wire| unsafe { wire.run(id) })?;
        self.vacate(id);
        Ok(())
    }

    /// Makes the nonblocking call.
    #[inline]
    pub fn begin(&mut self, RequestId(id): RequestId) -> Result<()> {
        self.occupy(id);
        // SAFETY: as in `run`.
        let begun = unsafe { self.wire.begin(id) };
        // A request that failed to begin may be in flight, and `wait` would not know.
        begun.inspect_err(|_| self.buffers[self.requests[id].buffer].busy += 1)
    }

    /// Waits for a request, if it is in flight.
    #[inline]
    pub fn wait(&mut self, RequestId(id): RequestId) -> Result<()> {
        if self.requests[id].is_active {
            self.block_on(id, |wire| wire.wait(id))?;
            self.vacate(id);
        }
        Ok(())
    }

    /// Makes one blocking call for a send and a receive, as `MPI_Sendrecv` does.
    #[inline(always)]
    pub fn send_receive(
        &mut self,
        send: Option<RequestId>,
        receive: Option<RequestId>,
    ) -> Result<()> {
        let (send, receive) = (send.map(|id| id.0), receive.map(|id| id.0));
        let Some(watched) = receive.or(send) else { return Ok(()) };
        let is_idle = |id: usize, receives| {
            self.requests[id].receives == receives && !self.requests[id].is_active
        };
        assert!(
            send.is_none_or(|id| is_idle(id, false)) && receive.is_none_or(|id| is_idle(id, true)),
            "`send_receive` takes an idle send and an idle receive"
        );
        // SAFETY: both are idle and conflict with no other request, and nothing is lent meanwhile.
        match self.block_on(watched, |wire| unsafe { wire.send_receive(send, receive) }) {
            Ok(()) => Ok(()),
            Err(error) => self.abandon([send, receive], error),
        }
    }

    /// After a failure the requests may still be in flight, so their buffers stay busy for ever.
    #[cold]
    fn abandon(&mut self, requests: [Option<usize>; 2], error: Error) -> Result<()> {
        for id in requests.into_iter().flatten() {
            self.occupy(id);
            self.buffers[self.requests[id].buffer].busy += 1;
        }
        Err(error)
    }

    /// Helps requests along without blocking.
    pub fn progress(&mut self) -> Result<()> {
        self.wire.progress()
    }

    /// Collective. Waits for whatever is still in flight, and frees the requests.
    pub fn close(&mut self) -> Result<()> {
        (0..self.requests.len()).try_for_each(|id| self.wait(RequestId(id)))?;
        self.requests.clear();
        if std::mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        // SAFETY: nothing is in flight, and with no request left or to come, the wire is done with.
        unsafe { self.wire.close() }
    }

    /// The size of the buffers that it has allocated.
    pub fn bytes(&self) -> usize {
        self.allocated
    }

    /// Lends one buffer to be written and another to be read.
    #[inline(always)]
    pub fn lend(&mut self, outgoing: Option<BufferId>, incoming: Option<BufferId>) -> Buffers<'_> {
        assert!(outgoing.is_none() || outgoing != incoming, "one buffer was lent twice");
        let idle = |BufferId(buffer)| {
            let OwnedBuffer { block, busy, .. } = &self.buffers[buffer];
            assert!(*busy == 0, "a buffer was lent while a message was using it");
            block
        };
        // SAFETY: no request uses the two distinct buffers, and none can start while `self` is
        // borrowed.
        unsafe {
            let incoming = incoming.map_or(&[][..], |buffer| idle(buffer).bytes());
            let outgoing = outgoing.map_or(&mut [][..], |buffer| idle(buffer).bytes_mut());
            Buffers::packed(outgoing, incoming)
        }
    }

    #[inline]
    fn block_on(
        &mut self,
        id: usize,
        call: impl FnOnce(&mut dyn Wire) -> Result<()>,
    ) -> Result<()> {
        let Request { peer, receives, .. } = self.requests[id];
        let cause = if receives { Cause::Message } else { Cause::Delivery };
        self.waiter.during(cause, peer, || call(&mut *self.wire))
    }

    #[inline]
    fn occupy(&mut self, id: usize) {
        let request = &mut self.requests[id];
        assert!(!request.is_active, "a request was started twice");
        request.is_active = true;
        self.buffers[request.buffer].busy += 1;
    }

    #[inline]
    fn vacate(&mut self, id: usize) {
        let request = &mut self.requests[id];
        request.is_active = false;
        self.buffers[request.buffer].busy -= 1;
    }
}
