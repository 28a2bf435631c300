//! Runs a step's messages: every byte is written, moved, read and checked.

use std::collections::HashMap;

use commlayer::simd::Cpu;
use commlayer::{Inbox, Options, Outbox, Plan, Round, Schedule};

use super::advice;
use super::collectives::{Calls, Collectives};
use super::step::{Step, Stream};
use crate::metrics::TrafficMatrix;
use crate::units::counted;
use crate::workloads::contents::Contents;
use crate::workloads::payload::{Payload, fold};
use crate::workloads::prelude::*;

/// A stream as it travels to its two ranks: its round, source, target, bytes and count.
type Wired = [u64; 5];

struct Message {
    sender: usize,
    /// Tells it from the sender's other messages.
    number: usize,
    bytes: usize,
}

impl Message {
    #[inline]
    fn payload(&self, turn: u64) -> Payload {
        Payload::new(self.sender, self.number, turn)
    }
}

/// This rank's messages, by round.
struct Messages {
    sends: Vec<Vec<Message>>,
    receives: Vec<Vec<Message>>,
}

pub struct Replay {
    plan: Plan<u8>,
    messages: Messages,
    collectives: Calls,
    simd: Cpu,
    rank: usize,
    options: Options,
    /// How many exchanges there have been, and how many of them have been checked.
    turn: u64,
    checked: u64,
    /// The sum of all words read in the unchecked ones.
    folded: u64,
    /// On rank 0, the metrics and notes that describe the step.
    description: Outcome,
}

impl Replay {
    /// Collective. Rank 0 has the step, and tells each rank its own part.
    pub fn new(comm: &Comm, step: Option<&Step>, options: Options) -> Result<Self> {
        let mut parts = HashMap::<usize, Vec<Wired>>::new();
        for stream in step.iter().flat_map(|step| &step.streams) {
            let Stream { round, source, target, bytes, count, .. } = *stream;
            let wired = [round, source as u64, target as u64, bytes.max(1), count];
            parts.entry(source).or_default().push(wired);
            if target != source {
                parts.entry(target).or_default().push(wired);
            }
        }
        let own = comm.sparse_exchange(parts)?.pop().unwrap_or_default().1;
        let rounds = comm.broadcast_value(0, step.map(|step| &step.rounds))?;
        let collectives: Collectives =
            comm.broadcast_value(0, step.map(|step| &step.collectives))?;
        // A plan has at least one round, which may be empty.
        let (schedule, messages) = schedule(comm, usize::max(rounds, 1), &own);
        let node_of = comm.gather(0, &comm.node_members()?[..1])?.unwrap_or_default().concat();
        let mut replay = Self {
            plan: Plan::new(comm, &schedule, options)?,
            messages,
            collectives: Calls::new(comm, &collectives, rounds)?,
            simd: Cpu::detect(),
            rank: comm.rank(),
            options,
            turn: 0,
            checked: 0,
            folded: 0,
            description: step.map(|all| describe(all, options, &node_of)).unwrap_or_default(),
        };
        replay.pause()?;
        Ok(replay)
    }

    /// One exchange, which shows `read` each message that arrives, with its turn.
    #[inline]
    fn exchange(&mut self, mut read: impl FnMut(&Message, u64, &[u8])) -> Result<()> {
        self.turn += 1;
        let (Messages { sends, receives }, simd, turn) = (&self.messages, self.simd, self.turn);
        let write_round = |round: usize, outbox: &mut Outbox<u8>| {
            for (message, bytes) in sends[round].iter().zip(outbox.iter_mut()) {
                message.payload(turn).write(simd, bytes);
            }
        };
        let mut read_round = |round: usize, inbox: &Inbox<u8>| {
            for (message, bytes) in receives[round].iter().zip(inbox.iter()) {
                read(message, turn, bytes);
            }
        };
        let (collectives, mut called) = (&mut self.collectives, Ok(()));
        collectives.run(0)?;
        self.plan.start(|outbox| write_round(0, outbox))?;
        for round in 1..sends.len() {
            self.plan.advance(|inbox, outbox| {
                read_round(round - 1, inbox);
                called = collectives.run(round);
                write_round(round, outbox);
            })?;
            called.clone()?;
        }
        self.plan.finish(|inbox| read_round(sends.len() - 1, inbox))?;
        Ok(collectives.run(sends.len())?)
    }

    /// Compares what the timed exchanges read with the sum of what they should have.
    fn check_timed(&self) -> Result<()> {
        let sums = self.messages.receives.iter().flatten().flat_map(|message| {
            (self.checked + 1..=self.turn).map(|turn| message.payload(turn).folded(message.bytes))
        });
        if sums.fold(0, u64::wrapping_add) == self.folded {
            return Ok(());
        }
        Err(Error::failed(format!("wrong data: what rank {} read is not what was sent", self.rank)))
    }
}

impl Job for Replay {
    fn run(&mut self, operations: u64) -> Result<()> {
        let (simd, mut folded) = (self.simd, self.folded);
        for _ in 0..operations {
            self.exchange(|_, _, bytes| folded = folded.wrapping_add(fold(simd, bytes)))?;
        }
        self.folded = folded;
        Ok(())
    }

    /// A sum cannot see bytes in the wrong place, so further exchanges are checked word by word.
    fn pause(&mut self) -> Result<Flow> {
        let mut verdict = self.check_timed().and(self.collectives.renew());
        for _ in 0..Contents::AUDITS {
            self.exchange(|message, turn, bytes| {
                if verdict.is_ok() {
                    verdict = message.payload(turn).check(bytes, message.sender);
                }
            })?;
        }
        (self.checked, self.folded) = (self.turn, 0);
        let verdict = verdict.and(self.collectives.renew());
        verdict.map(|()| Flow::Continue)
    }

    fn finish(&mut self, _: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.metrics.append(&mut self.description.metrics);
        outcome.notes.append(&mut self.description.notes);
        outcome.transport(self.plan.report(), self.options.overlap);
        if outcome.metrics.has(metrics::IS_BASELINE) {
            outcome.set(metrics::CALLS, advice::calls(&self.plan.report().transport, self.options));
        }
        Ok(())
    }
}

/// The n-th messages between all pairs of ranks come before the next ones. Among them, each rank
/// sends first to its successor, as in a transpose.
fn schedule(comm: &Comm, rounds: usize, streams: &[Wired]) -> (Schedule, Messages) {
    let (rank, ranks) = (comm.rank(), comm.size());
    let by_round = || (0..rounds).map(|_| Vec::new()).collect();
    let mut messages = Messages { sends: by_round(), receives: by_round() };
    let (mut schedule, mut counts) = (vec![Round::new(); rounds], HashMap::new());
    for stream in streams {
        let [round, source, target, bytes, count] = stream.map(|word| word as usize);
        let before = counts.entry((round, source, target)).or_insert(0);
        for nth in *before..*before + count {
            let step = nth * ranks + (target + ranks - source) % ranks;
            let message = || Message { sender: source, number: step * rounds + round, bytes };
            if source == rank {
                schedule[round].send(step, target, bytes);
                messages.sends[round].push(message());
            }
            if target == rank {
                schedule[round].receive(step, source, bytes);
                messages.receives[round].push(message());
            }
        }
        *before += count;
    }
    (schedule.into_iter().collect(), messages)
}

/// The counts leave out what a rank sends to itself, as those of all workloads do.
fn describe(step: &Step, options: Options, node_of: &[usize]) -> Outcome {
    let ranks = node_of.len();
    let (mut messages, mut bytes_sent) = (vec![0; ranks], vec![0; ranks]);
    let (mut to_self, mut internode_bytes) = (0, 0);
    let mut matrix = TrafficMatrix::new(ranks);
    let streams = step.streams.iter().map(|all| (all.source, all.target, all.bytes, all.count));
    let flows = step.collectives.flows().map(|(source, target, bytes)| (source, target, bytes, 1));
    for (source, target, bytes, count) in streams.chain(flows) {
        if source == target {
            to_self += count;
            continue;
        }
        messages[source] += count;
        bytes_sent[source] += count * bytes;
        matrix.add(source, target, count * bytes);
        if node_of[source] != node_of[target] {
            internode_bytes += count * bytes;
        }
    }
    let mut outcome = Outcome { notes: step.notes.clone(), ..Outcome::default() };
    outcome.notes.extend(step.limits.map(String::from));
    outcome.set(metrics::MESSAGES, messages.iter().max().map(|&most| Mean(most as f64)));
    outcome.set(metrics::BYTES_SENT, bytes_sent.iter().max().map(|&most| Mean(most as f64)));
    outcome.set(metrics::TOTAL_MESSAGES, messages.iter().sum::<u64>());
    outcome.set(metrics::TOTAL_BYTES, bytes_sent.iter().sum::<u64>());
    outcome.set(metrics::INTERNODE_BYTES, internode_bytes);
    outcome.set(metrics::SELF_MESSAGES, to_self);
    outcome.set(metrics::ROUNDS, step.rounds);
    outcome.set(metrics::PAIRS_LEFT_OUT, step.pairs_left_out);
    if let Some(share) = step.mpi_share {
        outcome.set(metrics::COLLECTIVE_CALLS, step.collectives.count());
        outcome.set(
            metrics::COLLECTIVE_BYTES,
            step.collectives.flows().map(|flow| flow.2).sum::<u64>(),
        );
        outcome.set(metrics::RECORDED_MPI_SHARE, share);
        outcome.set(metrics::RECORDED_MESSAGE_SHARE, step.message_share);
    }
    if let Some(baseline) = step.baseline {
        let is_same =
            (baseline.transport, baseline.overlap) == (options.transport, options.overlap);
        outcome.set(metrics::IS_BASELINE, is_same);
    } else if step.streams.is_empty() {
        outcome.note("the step has only collectives; tune them with `bench-cli tune mpi --from`");
    }
    outcome.set(metrics::TRAFFIC_MATRIX, matrix);
    let named = step.last_rank.map_or(0, |(last, _)| last + 1);
    if named < ranks {
        let named = counted(named, "rank");
        outcome.note(format!("the pattern has {named}, so the others of the {ranks} are idle"));
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::super::step::Origin;
    use super::*;

    #[test]
    fn a_wrong_word_in_a_timed_exchange_fails_the_job() {
        let origin = Origin { file: 0, line: 1 };
        let stream = Stream { round: 0, source: 0, target: 0, bytes: 21, count: 2, origin };
        let step = Step { streams: vec![stream], rounds: 1, ..Step::default() };
        let mut replay = Replay::new(&Comm::solo(), Some(&step), Options::default()).unwrap();
        replay.run(3).unwrap();
        assert_eq!(replay.pause(), Ok(Flow::Continue));
        replay.run(3).unwrap();
        replay.messages.sends[0][1].number += 1;
        replay.run(1).unwrap();
        replay.messages.sends[0][1].number -= 1;
        assert!(replay.pause().is_err());
    }
}
