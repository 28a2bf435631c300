//! Two-sided messages between in-process ranks, by the strictest reading of MPI's rules.

use super::group::LocalGroup;
use crate::Result;
use crate::backend::Group;
use crate::memory::{Block, Call, Delivery, Mode, Parcel, Postbox, Transfer, TransferId, Wire};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How many unreceived copies of one buffered message there is room for.
const BUFFERED_COPIES: usize = 2;

struct Request {
    call: Call,
    peer: usize,
    parcel: Parcel,
    /// Room for a buffered send's copies.
    spares: Vec<Parcel>,
}

pub(super) struct LocalWire {
    group: LocalGroup,
    /// By receiver.
    postboxes: Vec<Arc<Postbox>>,
    requests: Vec<Request>,
}

impl LocalWire {
    pub fn new(group: LocalGroup, postboxes: Vec<Arc<Postbox>>) -> Self {
        Self { group, postboxes, requests: Vec::new() }
    }
}

fn is_done(parcel: &Parcel) -> bool {
    parcel.done.load(Ordering::Acquire)
}

impl Wire for LocalWire {
    fn add(&mut self, Transfer { call, peer, tag, data }: Transfer) -> Result<()> {
        let rank = self.group.rank();
        let (sender, receiver) = if call.receives() { (peer, rank) } else { (rank, peer) };
        let parcel = |data| {
            self.postboxes[receiver].widen();
            Parcel { label: (sender, tag), data, done: Arc::new(AtomicBool::new(true)) }
        };
        let copies = if call == Call::Send(Mode::Buffered) { BUFFERED_COPIES } else { 0 };
        let spares =
            (0..copies).map(|_| Block::new(data.len()).map(parcel)).collect::<Result<_>>()?;
        self.requests.push(Request { call, peer, parcel: parcel(data), spares });
        Ok(())
    }

    fn run(&mut self, id: TransferId) -> Result<()> {
        self.begin(id)?;
        self.wait(id)
    }

    fn begin(&mut self, id: TransferId) -> Result<()> {
        self.group.shake();
        let Request { call, peer, parcel, spares } = &self.requests[id];
        let mut posted = parcel;
        if *call == Call::Send(Mode::Buffered) {
            posted = spares.iter().find(|spare| is_done(spare)).ok_or_else(|| {
                self.group.violation(*peer, "a buffered send ran out of buffer space")
            })?;
            parcel.copy_to(posted);
        }
        let receiver = if call.receives() { self.group.rank() } else { *peer };
        match self.postboxes[receiver].post(posted, call.receives()) {
            Delivery::Made => self.group.wake(*peer),
            Delivery::Pending if *call == Call::Send(Mode::Ready) => {
                return Err(self.group.violation(*peer, "a ready send found no posted receive"));
            }
            Delivery::Pending => {}
        }
        Ok(())
    }

    fn wait(&mut self, id: TransferId) -> Result<()> {
        self.group.wait_until(&mut || Ok(is_done(&self.requests[id].parcel)))
    }

    fn send_receive(
        &mut self,
        send: Option<TransferId>,
        receive: Option<TransferId>,
    ) -> Result<()> {
        receive.into_iter().chain(send).try_for_each(|id| self.begin(id))?;
        receive.into_iter().chain(send).try_for_each(|id| self.wait(id))
    }

    fn progress(&mut self) -> Result<()> {
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
