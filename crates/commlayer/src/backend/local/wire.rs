//! Two-sided messages between in-process ranks, by the strictest reading of MPI's rules.

use super::group::LocalGroup;
use super::matching::{MatchQueue, Operation, Posted};
use crate::Result;
use crate::backend::{Call, Group, Mode, Transfer, Wire};
use crate::memory::Block;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// How many unreceived copies of one buffered message there is room for.
const BUFFERED_COPIES: usize = 2;

struct Request {
    call: Call,
    peer: usize,
    operation: Operation,
    /// Room for a buffered send's copies.
    copies: Vec<Operation>,
}

pub(super) struct LocalWire {
    group: LocalGroup,
    /// By receiver.
    queues: Arc<Vec<MatchQueue>>,
    requests: Vec<Request>,
}

impl LocalWire {
    pub fn new(group: LocalGroup, queues: Arc<Vec<MatchQueue>>) -> Self {
        Self { group, queues, requests: Vec::new() }
    }
}

impl Wire for LocalWire {
    fn add(&mut self, Transfer { call, peer, tag, data }: Transfer) -> Result<()> {
        let rank = self.group.rank();
        let (sender, receiver) = if call.receives() { (peer, rank) } else { (rank, peer) };
        let operation = |data| {
            self.queues[receiver].reserve_one();
            Operation { sender, tag, data, done: Arc::new(AtomicBool::new(true)) }
        };
        let copies = if call == Call::Send(Mode::Buffered) { BUFFERED_COPIES } else { 0 };
        let copies =
            (0..copies).map(|_| Block::new(data.len()).map(operation)).collect::<Result<_>>()?;
        self.requests.push(Request { call, peer, operation: operation(data), copies });
        Ok(())
    }

    unsafe fn run(&mut self, id: usize) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.begin(id)? };
        self.wait(id)
    }

    unsafe fn begin(&mut self, id: usize) -> Result<()> {
        self.group.delay_randomly();
        let Request { call, peer, operation, copies } = &self.requests[id];
        let broken = |rule| self.group.violation(*peer, rule);
        let mut posted = operation;
        if *call == Call::Send(Mode::Buffered) {
            let free = copies.iter().find(|copy| copy.is_done());
            posted = free.ok_or_else(|| broken("a buffered send ran out of buffer space"))?;
            // SAFETY: the copy is not in flight, and the caller keeps writers from the original.
            unsafe { posted.data.bytes_mut().copy_from_slice(operation.data.bytes()) };
        }
        let receiver = if call.receives() { self.group.rank() } else { *peer };
        // SAFETY: the caller gives up the block until `wait`, and a copy is touched only above.
        match unsafe { self.queues[receiver].post(posted, call.receives()) } {
            Posted::Matched => self.group.wake(*peer),
            Posted::WrongLength => return Err(broken("a send and its receive differ in length")),
            Posted::Pending if *call == Call::Send(Mode::Ready) => {
                return Err(broken("a ready send found no posted receive"));
            }
            Posted::Pending => {}
        }
        Ok(())
    }

    unsafe fn send_receive(&mut self, send: Option<usize>, receive: Option<usize>) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        receive.into_iter().chain(send).try_for_each(|id| unsafe { self.begin(id) })?;
        receive.into_iter().chain(send).try_for_each(|id| self.wait(id))
    }

    fn wait(&mut self, id: usize) -> Result<()> {
        self.group.wait_until(&mut || Ok(self.requests[id].operation.is_done()))
    }

    fn progress(&mut self) -> Result<()> {
        Ok(())
    }

    unsafe fn close(&mut self) -> Result<()> {
        self.requests.clear();
        Ok(())
    }
}
