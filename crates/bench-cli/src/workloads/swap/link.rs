//! One rank's part in one pair or ring.

use commlayer::{Plan, Report, Round};

use super::pairs::Ring;
use super::{Direction, Swap};
use crate::workloads::courier::{Courier, Expected, is_borrowed};
use crate::workloads::prelude::*;

pub struct Link {
    plan: Plan<u8>,
    courier: Courier,
}

impl Link {
    /// Collective over `comm`, which holds the ranks of `ring` in order.
    pub fn new(swap: &Swap, comm: &Comm, ring: &Ring, node_of: &[usize]) -> Result<Self> {
        let &Swap { bytes, window, direction, ref common, .. } = swap;
        let (place, size) = (comm.rank(), comm.size());
        let (next, previous) = ((place + 1) % size, (place + size - 1) % size);
        // One way, the messages go once round the ring: in a pair, there and back.
        let (rounds, sends_in, receives_in) = match direction {
            Direction::Both => (1, 0, 0),
            Direction::OneWay => (size, place, previous),
        };
        let mut rounds = vec![Round::new(); rounds];
        for step in 0..window {
            rounds[sends_in].send(step, next, bytes);
            rounds[receives_in].receive(step, previous, bytes);
        }
        let plan = Plan::new(comm, &rounds.into_iter().collect(), common.options())?;

        let (rank, sender) = (ring[place], ring[previous]);
        let borrowed = is_borrowed(plan.report(), node_of[sender] == node_of[rank]);
        let expected = (0..window).map(|index| Expected { sender, index, borrowed }).collect();
        let courier =
            crate::error::agree(comm, Courier::new(bytes, common.buffers, rank, expected))?;
        Ok(Self { plan, courier })
    }

    pub fn report(&self) -> &Report {
        self.plan.report()
    }

    /// The operations in one exchange: two if it goes there and back.
    pub fn hops(&self) -> usize {
        self.plan.rounds()
    }

    pub fn run(&mut self, exchanges: u64) -> Result<()> {
        for _ in 0..exchanges {
            self.courier.next_turn();
            exchange(&mut self.plan, &mut self.courier)?;
        }
        Ok(())
    }

    pub fn audit(&mut self) -> Result<()> {
        self.courier.audit(|courier| exchange(&mut self.plan, courier))
    }
}

#[inline(always)]
fn exchange(plan: &mut Plan<u8>, courier: &mut Courier) -> Result<()> {
    plan.start(|outbox| courier.send(outbox))?;
    for _ in 1..plan.rounds() {
        plan.advance(|inbox, outbox| {
            courier.receive(inbox);
            courier.send(outbox);
        })?;
    }
    Ok(plan.finish(|inbox| courier.receive(inbox))?)
}
