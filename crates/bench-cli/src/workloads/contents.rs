//! Fills and reads the messages of a benchmark as `buffers` says, and checks what arrived.

use commlayer::simd::Cpu;
use commlayer::{Buffer, Inbox, Outbox, Report, TransportKind};

use super::payload::{Payload, fold};
use super::prelude::*;

/// An incoming message.
pub struct Expected {
    pub sender: usize,
    /// Its index in the sender's outbox.
    pub index: usize,
    /// Whether the transport leaves it in shared memory.
    pub borrowed: bool,
}

/// Whether a plan leaves a message in memory that other ranks can address.
pub fn is_borrowed(report: &Report, is_from_this_node: bool) -> bool {
    let runs = |kind: TransportKind| report.transport == kind.to_string();
    runs(TransportKind::Aggregate) || runs(TransportKind::Shared) && is_from_this_node
}

/// The data that one rank sends and expects, in an exchange whose messages are equally long.
pub struct Contents {
    simd: Cpu,
    rank: usize,
    bytes: usize,
    reuses: bool,
    expected: Vec<Expected>,
    /// Where borrowed messages are copied when buffers are reused.
    private: Buffer,
    turn: u64,
    /// The last turn that has been checked, and the sum of all words read since.
    checked: u64,
    folded: u64,
    /// Whether this exchange is an untimed one, checked word by word.
    audits: bool,
    verdict: Result<()>,
}

impl Contents {
    /// Untimed exchanges after each run: one for each slot of a transport.
    pub const AUDITS: u64 = 2;

    pub fn new(
        bytes: usize,
        buffers: Buffers,
        rank: usize,
        expected: Vec<Expected>,
    ) -> Result<Self> {
        let reuses = buffers == Buffers::Reuse;
        let copies = reuses && expected.iter().any(|message| message.borrowed);
        Ok(Self {
            simd: Cpu::detect(),
            rank,
            bytes,
            reuses,
            private: Buffer::new(if copies { bytes * expected.len() } else { 0 })?,
            expected,
            turn: 0,
            checked: 0,
            folded: 0,
            audits: false,
            verdict: Ok(()),
        })
    }

    /// Begins a timed exchange.
    #[inline]
    pub fn next_turn(&mut self) {
        self.turn += 1;
    }

    #[inline(always)]
    pub fn send(&self, outbox: &mut Outbox<u8>) {
        if !self.reuses || self.audits {
            for (index, message) in outbox.iter_mut().enumerate() {
                Payload::new(self.rank, index, self.turn).write(self.simd, message);
            }
        }
    }

    #[inline(always)]
    pub fn receive(&mut self, inbox: &Inbox<u8>) {
        if self.audits || self.reuses {
            return self.receive_unfolded(inbox);
        }
        for message in inbox.iter() {
            self.folded = self.folded.wrapping_add(fold(self.simd, message));
        }
    }

    #[inline(always)]
    fn receive_unfolded(&mut self, inbox: &Inbox<u8>) {
        for (at, (message, from)) in inbox.iter().zip(&self.expected).enumerate() {
            if self.audits && self.verdict.is_ok() {
                self.verdict = from.payload(self.turn).check(message, from.sender);
            } else if from.borrowed && self.reuses {
                self.private[at * self.bytes..][..self.bytes].copy_from_slice(message);
            }
        }
    }

    /// Checks what the timed exchanges since the last audit delivered. Then `exchange` runs
    /// [`Self::AUDITS`] more that are checked word by word, and that leave new data in the buffers.
    pub fn audit(&mut self, mut exchange: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.verdict = self.check_timed();
        self.turn += 1;
        (self.checked, self.folded, self.audits) = (self.turn, 0, true);
        (0..Self::AUDITS).try_for_each(|_| exchange(self))?;
        self.audits = false;
        self.verdict.clone()
    }

    fn check_timed(&self) -> Result<()> {
        if self.turn == self.checked {
            return Ok(());
        }
        if self.reuses {
            // Ranks that trade their buffers send back and forth what both wrote last.
            let mut copies = self.expected.iter().zip(self.private.chunks(self.bytes)).enumerate();
            return copies.try_for_each(|(index, (from, copy))| {
                let ours = Payload::new(self.rank, index, self.checked).check(copy, self.rank);
                let settled = !from.borrowed || ours.is_ok();
                if settled { Ok(()) } else { from.payload(self.checked).check(copy, from.sender) }
            });
        }
        let sums = (self.checked + 1..=self.turn).flat_map(|turn| {
            self.expected.iter().map(move |from| from.payload(turn).folded(self.bytes))
        });
        if sums.fold(0, u64::wrapping_add) == self.folded {
            return Ok(());
        }
        Err(Error::failed(format!("wrong data: what rank {} read is not what was sent", self.rank)))
    }
}

impl Expected {
    fn payload(&self, turn: u64) -> Payload {
        Payload::new(self.sender, self.index, turn)
    }
}

#[cfg(test)]
mod tests {
    use commlayer::{Options, Plan, Schedule};

    use super::*;

    #[test]
    fn one_stale_message_among_many_is_seen() {
        let expected = vec![Expected { sender: 0, index: 0, borrowed: false }];
        let mut contents = Contents::new(24, Buffers::Rewrite, 0, expected).unwrap();
        let mut plan =
            Plan::new(&Comm::solo(), &Schedule::swap(0, 24), Options::default()).unwrap();
        let mut exchange = |contents: &mut Contents, stale: bool| {
            plan.start(|outbox| _ = (!stale).then(|| contents.send(outbox)))?;
            Ok(plan.finish(|inbox| contents.receive(inbox))?)
        };
        for stale_turn in [None, Some(5)] {
            for turn in 0..10 {
                contents.next_turn();
                exchange(&mut contents, stale_turn == Some(turn)).unwrap();
            }
            let verdict = contents.audit(|contents| exchange(contents, false));
            assert_eq!(verdict.is_ok(), stale_turn.is_none());
        }
    }
}
