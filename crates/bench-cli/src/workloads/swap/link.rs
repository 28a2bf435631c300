//! One rank's part in one pair or ring.

use commlayer::{Plan, Round};

use super::pairs::Ring;
use super::{Direction, Swap};
use crate::workloads::contents::{Contents, Expected, is_borrowed};
use crate::workloads::prelude::*;

/// Every method that may fail is collective over the ranks of the ring.
pub trait Link {
    /// The operations in one exchange: two if it goes there and back.
    fn hops(&self) -> usize;

    fn run(&mut self, exchanges: u64) -> Result<()>;

    /// Checks what the last run delivered, and then makes untimed exchanges of new data.
    fn audit(&mut self) -> Result<()>;

    /// Whether the profiler counts its messages.
    fn is_profiled(&self) -> bool {
        true
    }

    /// The metrics and notes about what carries the messages.
    fn describe(&self, swap: &Swap) -> Outcome;
}

/// Collective over `comm`, which holds the ranks of `ring` in order.
pub fn connect(swap: &Swap, comm: &Comm, ring: &Ring, node_of: &[usize]) -> Result<Box<dyn Link>> {
    #[cfg(feature = "mpi")]
    if let Some(benchmark) = super::osu::Benchmark::of(swap, comm.is_mpi()) {
        return Ok(Box::new(super::osu::OsuLink::new(benchmark, swap, comm, ring)?));
    }
    Ok(Box::new(Planned::new(swap, comm, ring, node_of)?))
}

/// A link on any transport.
struct Planned {
    plan: Plan<u8>,
    contents: Contents,
}

impl Planned {
    fn new(swap: &Swap, comm: &Comm, ring: &Ring, node_of: &[usize]) -> Result<Self> {
        let &Swap { bytes, window, direction, ref common, .. } = swap;
        // A plan leaves out an empty message, and would so time nothing.
        let bytes = bytes.max(1);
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
        let contents =
            crate::error::agree(comm, Contents::new(bytes, common.buffers, rank, expected))?;
        Ok(Self { plan, contents })
    }
}

impl Link for Planned {
    fn hops(&self) -> usize {
        self.plan.rounds()
    }

    fn run(&mut self, exchanges: u64) -> Result<()> {
        for _ in 0..exchanges {
            self.contents.next_turn();
            exchange(&mut self.plan, &mut self.contents)?;
        }
        Ok(())
    }

    fn describe(&self, swap: &Swap) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.transport(self.plan.report(), swap.common.overlap);
        if swap.bytes == 0 {
            outcome.note(
                "transports do not send empty messages, so this is the time of a \
                          message of one byte",
            );
        }
        outcome
    }

    fn audit(&mut self) -> Result<()> {
        self.contents.audit(|contents| exchange(&mut self.plan, contents))
    }
}

#[inline(always)]
fn exchange(plan: &mut Plan<u8>, contents: &mut Contents) -> Result<()> {
    plan.start(
        #[inline(always)]
        |outbox| contents.send(outbox),
    )?;
    for _ in 1..plan.rounds() {
        plan.advance(|inbox, outbox| {
            contents.receive(inbox);
            contents.send(outbox);
        })?;
    }
    Ok(plan.finish(
        #[inline(always)]
        |inbox| contents.receive(inbox),
    )?)
}
