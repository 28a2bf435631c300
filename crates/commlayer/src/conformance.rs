//! The tests that every transport must pass: a built-in transport, your own, or a built-in one on a
//! new MPI library.

use crate::transport::Transport;
use crate::{
    Comm, Error, Inbox, Options, Outbox, Plan, Result, Round, Schedule, Sum, SumAlgorithm,
};
use fastrand::Rng;
use std::time::Duration;

/// Message lengths in words. Eager limits lie between 256 B and 64 KiB.
const LENGTHS: [usize; 10] = [0, 1, 1, 6, 7, 31, 500, 520, 1100, 9000];

/// Seeded random schedules, run with every word of every message checked.
///
/// The schedules include several rounds, messages from a rank to itself, several messages to one
/// peer, empty messages, rings of every length, and sizes on both sides of the eager limit. The
/// suite also runs one-way traffic into a slow reader, many repeats with drifting ranks, two plans
/// in flight around a sum, and plans dropped in different orders, some half-way through an
/// exchange.
#[derive(Clone, Debug)]
pub struct Suite {
    seed: u64,
    schedules: usize,
    repeats: usize,
}

type Planner<'a> = &'a dyn Fn(&Schedule) -> Result<Plan<u64>>;

impl Suite {
    /// Four schedules, and 200 repeats of the drifting one.
    pub fn new(seed: u64) -> Self {
        Self { seed, schedules: 4, repeats: 200 }
    }

    /// Sets the number of random schedules, and of repeats with drifting ranks.
    #[must_use]
    pub fn with_effort(self, schedules: usize, repeats: usize) -> Self {
        Self { schedules, repeats, ..self }
    }

    /// Collective; the suite and `options` must be the same on all ranks. Tests a built-in
    /// or a registered transport. Wrong data is an [`Error::Mismatch`] on all ranks.
    pub fn check(&self, comm: &Comm, options: impl Into<Options>) -> Result<()> {
        let options = options.into();
        self.run(comm, &|schedule| Plan::new(comm, schedule, options))
    }

    /// Collective. As [`Self::check`], for your own transport, which need not be registered.
    pub fn check_transport(&self, comm: &Comm, transport: &dyn Transport) -> Result<()> {
        self.run(comm, &|schedule| Plan::with_transport(comm, schedule, transport))
    }

    fn run(&self, comm: &Comm, planner: Planner) -> Result<()> {
        // All ranks draw the same schedules from one generator, and their own pauses from another.
        let mut common = Rng::with_seed(self.seed);
        let mut own = Rng::with_seed(common.u64(..).wrapping_add(comm.rank() as u64));
        let mut random =
            |lengths| Trial::new(comm, planner, random_schedule(comm, &mut common, lengths));

        let mut trials = Vec::new();
        for _ in 0..self.schedules {
            let mut trial = random(&LENGTHS)?;
            (0..3).try_for_each(|_| trial.exchange(|| ()))?;
            trial.verdict(comm, "a random schedule")?;
            trials.push(trial);
        }

        let mut drifting = random(&LENGTHS[..8])?;
        for _ in 0..self.repeats {
            let mut drift = || pause(if own.u8(..16) == 0 { own.u64(..200) } else { 0 });
            drift();
            drifting.exchange(drift)?;
        }
        drifting.verdict(comm, "drifting ranks")?;

        let mut nested = [random(&LENGTHS)?, random(&LENGTHS)?];
        two_in_flight(comm, &mut nested)?;
        slow_reader(comm, planner)?;

        // One plan is dropped in flight, and the ranks drop the others in different orders and on
        // different sides of the next planning.
        drifting.start()?;
        trials.extend(nested.into_iter().chain([drifting]));
        own.shuffle(&mut trials);
        trials.truncate(own.usize(..=trials.len()));
        let mut last = random(&LENGTHS)?;
        drop(trials);
        last.exchange(|| ())?;
        comm.collect()?;
        last.exchange(|| ())?;
        last.verdict(comm, "dropping plans")
    }
}

fn pause(microseconds: u64) {
    if microseconds > 0 {
        std::thread::sleep(Duration::from_micros(microseconds));
    }
}

/// Each step is a random permutation of the ranks, with some messages left out.
fn random_schedule(comm: &Comm, random: &mut Rng, lengths: &[usize]) -> Schedule {
    let rounds = random.usize(1..=3);
    let random_round = |_| {
        let mut round = Round::new();
        let mut targets: Vec<_> = (0..comm.size()).collect();
        let usual = lengths[random.usize(..lengths.len())];
        // Steps descend, so that the order of adding differs from the order of sending.
        for step in (0..random.usize(..5)).rev() {
            // Keeping the permutation gives two messages to one peer, and inverting it an answer.
            match random.u8(..4) {
                0 => {}
                1 => targets = inverse(&targets),
                _ => random.shuffle(&mut targets),
            }
            for (from, &to) in targets.iter().enumerate() {
                let len =
                    if random.bool() { usual } else { lengths[random.usize(..lengths.len())] };
                if from == comm.rank() {
                    round.send(3 * step, to, len);
                }
                if to == comm.rank() {
                    round.receive(3 * step, from, len);
                }
            }
        }
        round
    };
    (0..rounds).map(random_round).collect()
}

fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<_> = (0..permutation.len()).collect();
    inverse.sort_by_key(|&from| permutation[from]);
    inverse
}

/// Start A, start B, a sum, finish B, finish A.
fn two_in_flight(comm: &Comm, [a, b]: &mut [Trial; 2]) -> Result<()> {
    let mut sum = Sum::new(comm, SumAlgorithm::Exchsum, 1, Options::default())?;
    for _ in 0..3 {
        a.start()?;
        b.start()?;
        a.plan.progress()?;
        let mut count = [1.0];
        sum.run(&mut count)?;
        if count[0] != comm.size() as f64 {
            a.fault.get_or_insert(format!("the sum between the two plans gave {}", count[0]));
        }
        b.finish(|| ())?;
        a.finish(|| ())?;
    }
    a.verdict(comm, "two plans in flight")?;
    b.verdict(comm, "two plans in flight")
}

/// A chain in which nobody answers, and the last rank pauses with each message in its hands.
fn slow_reader(comm: &Comm, planner: Planner) -> Result<()> {
    let (rank, last) = (comm.rank(), comm.size() - 1);
    for len in [3, 700] {
        let mut round = Round::new();
        if rank < last {
            round.send(0, rank + 1, len);
        }
        if rank > 0 {
            round.receive(0, rank - 1, len);
        }
        let mut trial = Trial::new(comm, planner, round.into())?;
        for _ in 0..6 {
            trial.exchange(|| pause(if rank == last { 1000 } else { 0 }))?;
        }
        trial.verdict(comm, "a slow reader")?;
    }
    Ok(())
}

/// A plan whose payloads depend on the sender, the exchange, the round, the step and the position.
struct Trial {
    plan: Plan<u64>,
    schedule: Schedule,
    rank: usize,
    exchanges: usize,
    fault: Option<String>,
}

fn first_word(sender: usize, exchange: usize, round: usize, step: usize) -> u64 {
    [sender, exchange, round, step]
        .iter()
        .fold(1, |word, &part| Rng::with_seed(word ^ part as u64).u64(..))
}

fn fill(outbox: &mut Outbox<u64>, sends: &Round, [rank, exchange, round]: [usize; 3]) {
    for (message, send) in outbox.iter_mut().zip(&sends.sends) {
        let first = first_word(rank, exchange, round, send.step);
        message.iter_mut().zip(0..).for_each(|(word, at)| *word = first ^ at);
    }
}

fn inspect(
    inbox: &Inbox<u64>,
    receives: &Round,
    [rank, exchange, round]: [usize; 3],
) -> Option<String> {
    inbox.iter().zip(&receives.receives).find_map(|(message, receive)| {
        let first = first_word(receive.peer, exchange, round, receive.step);
        let wrong = (0..receive.len).find(|&at| message.get(at) != Some(&(first ^ at as u64)))?;
        Some(format!(
            "word {wrong} of {} from rank {} to rank {rank}, in exchange {exchange}, round {round}",
            receive.len, receive.peer
        ))
    })
}

impl Trial {
    fn new(comm: &Comm, planner: Planner, schedule: Schedule) -> Result<Self> {
        Ok(Self {
            plan: planner(&schedule)?,
            schedule,
            rank: comm.rank(),
            exchanges: 0,
            fault: None,
        })
    }

    fn start(&mut self) -> Result<()> {
        self.exchanges += 1;
        self.plan
            .start(|outbox| fill(outbox, &self.schedule.rounds[0], [self.rank, self.exchanges, 0]))
    }

    /// Calls `delay` while it holds the last round's messages, before it reads them.
    fn finish(&mut self, delay: impl FnOnce()) -> Result<()> {
        let (rounds, fault) = (&self.schedule.rounds, &mut self.fault);
        let label = |round| [self.rank, self.exchanges, round];
        let mut check = |inbox: &Inbox<u64>, round: usize| {
            *fault = fault.take().or_else(|| inspect(inbox, &rounds[round], label(round)));
        };
        for (round, next) in rounds.iter().enumerate().skip(1) {
            self.plan.advance(|inbox, outbox| {
                fill(outbox, next, label(round));
                check(inbox, round - 1);
            })?;
        }
        self.plan.finish(|inbox| {
            delay();
            check(inbox, rounds.len() - 1);
        })
    }

    fn exchange(&mut self, delay: impl FnOnce()) -> Result<()> {
        self.start()?;
        self.finish(delay)
    }

    /// Collective.
    fn verdict(&self, comm: &Comm, test: &str) -> Result<()> {
        comm.agree(self.fault.as_ref().map_or(Ok(()), |fault| {
            let transport = &self.plan.report().transport;
            Err(Error::Mismatch(format!("{transport} delivered wrong data with {test}: {fault}")))
        }))
    }
}
