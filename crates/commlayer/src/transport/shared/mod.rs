//! `shared`: loads and stores within a node, as in MLP; persistent requests between nodes.

mod segment;
#[allow(unsafe_code)]
mod slots;

use super::two_sided::persistent::Requests;
use crate::memory::Port;
use crate::transport::{Buffers, Exchange, Route, Side};
use crate::{Comm, Overlap, Result};
use slots::Slots;

/// Without overlap, a round that sends more than this has one slot, since memory then counts for
/// more than slack between ranks.
const TWO_SLOT_BYTES: usize = 4 << 20;

struct Shared {
    near: Slots,
    far: Requests,
    has_far: bool,
}

pub(crate) fn plan(comm: &Comm, route: &Route, overlap: Overlap) -> Result<Box<dyn Exchange>> {
    let slots = |side: &Side| match overlap {
        Overlap::None | Overlap::RecvAhead if side.bytes() > TWO_SLOT_BYTES => 1,
        _ => 2,
    };
    let mut far = Requests::new(Port::new(comm)?, overlap);
    let near = match Slots::new(comm, route, &mut far.port, slots) {
        Ok(near) => near,
        Err(error) => return far.close().and(Err(error)),
    };
    let added = (0..route.rounds()).try_for_each(|round| {
        far.add_leg(route, round, near.areas(round), |peer| !near.reaches(peer))
    });
    let mut this = Shared { has_far: !far.is_empty(), near, far };
    if let Err(error) = comm.agree(added) {
        this.close()?;
        return Err(error);
    }
    Ok(Box::new(this))
}

impl Exchange for Shared {
    #[inline(always)]
    fn reserve(&mut self, round: usize) -> Result<()> {
        if self.has_far {
            self.far.reserve(round)?;
        }
        self.near.reserve(round)
    }

    #[inline(always)]
    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        let received = received.map(|round| (round, self.far.incoming(round)));
        self.near.lend(&mut self.far.port, sending, received)
    }

    fn post(&mut self, round: usize) -> Result<()> {
        self.near.post(&self.far.port, round);
        if self.has_far { self.far.post(round) } else { Ok(()) }
    }

    #[inline(always)]
    fn wait(&mut self, round: usize) -> Result<()> {
        if self.has_far {
            self.far.wait(round)?;
        }
        self.near.wait(round)
    }

    fn release(&mut self, round: usize) -> Result<()> {
        self.near.release(round);
        Ok(())
    }

    fn progress(&mut self) -> Result<()> {
        self.far.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.far.close()?;
        self.near.close()
    }

    fn splits(&self) -> bool {
        true
    }

    fn shared_messages(&self) -> usize {
        self.near.messages()
    }

    fn buffer_bytes(&self) -> usize {
        self.near.bytes() + self.far.buffer_bytes()
    }
}
