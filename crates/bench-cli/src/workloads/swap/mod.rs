//! `swap`: COMMTEST, the time of an exchange between pairs of ranks.

mod diagnosis;
mod link;
#[cfg(feature = "mpi")]
mod osu;
mod pairs;
mod times;

use std::time::{Duration, Instant};

use commlayer::{Overlap, Placement};

use self::link::Link;
use self::pairs::{Pairs, Ring};
use self::times::PairTimes;
use super::prelude::*;
use super::traffic::{MOST_BYTES, copies_in_a_plan};
use crate::error::agree;

/// With pairs in turn, each moves about this many bytes in a sample.
const TURN_BYTES: usize = 4 << 20;
/// `slow-node` waits this many times as long as each exchange took.
const DELAY: u32 = 9;

commlayer::choice! {
    /// Whether the two ranks of a pair send at once or in turn.
    pub enum Direction ("direction") {
        /// At once.
        Both = "both",
        /// In turn.
        OneWay = "one-way",
    }
}

settings! {
    pub struct Swap {
        /// The length of a message
        bytes: usize = bytes().at_most(MOST_BYTES).default("8,1KiB,8KiB,128KiB,2MiB"),
        /// With `both`, the two ranks send at once. With `one-way` they send in turn, and the time
        /// is half a round trip
        direction: Direction = choice(Direction::ALL).default("both"),
        /// The number of messages in flight at once. Above 1, --overlap defaults to `compute`
        window: usize = count().at_most(4096).default("1"),
        /// Which ranks exchange messages: single, neighbors, distance:N, contention, contention:N,
        /// ring or all-nodes
        pairs: Pairs = parsed("PLACEMENT", canonical::<Pairs>).all(Pairs::PLAIN).default("single"),
        /// Make this node ten times slower, to check that `--pairs all-nodes` finds it
        slow_node: Option<usize> = count().at_least(0),
        common: Common,
    }
}

impl Workload for Swap {
    const NAME: &str = "swap";
    const ABOUT: &str = "Latency and bandwidth between pairs of ranks (COMMTEST)";
    const OPERATION: &str = "exchange";
    const COLUMNS: &[Column] =
        &[metrics::BYTES_PER_SECOND.column, metrics::MESSAGES_PER_SECOND.column];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        self.common.no_grid();
        self.pairs.check(site.ranks, site.nodes)?;
        if self.window > 1 && !given.has(key!(Common.overlap)) {
            self.common.overlap = Overlap::Compute;
        }
        if let Some(node) = self.slow_node.filter(|&node| node >= site.nodes) {
            let last = site.nodes - 1;
            return Err(Error::skip(format!(
                "slow-node: there is no node {node}; give 0 to {last}"
            )));
        }
        Ok((self.window * self.bytes) as u64 * copies_in_a_plan(self.common.transport))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, placement) = (context.comm.clone(), context.comm.placement()?);
        let mut all = self.pairs.turns(&placement.node_of).peekable();
        let rings_at_once = all.peek().map_or(0, Vec::len);
        let turn = |rings: Vec<Ring>| Turn {
            ring: rings.into_iter().find(|ring| ring.contains(&comm.rank())),
            times: Vec::new(),
        };
        let mut job = SwapJob {
            swap: self.clone(),
            turns: all.map(turn).collect(),
            rings_at_once,
            comm,
            placement,
            link: None,
            carrier: None,
            verdict: Ok(()),
            seconds: 0.0,
        };
        job.connect(0)?;
        job.pause()?;
        Ok(Box::new(job))
    }
}

impl Swap {
    /// Whether these are the settings of `osu_mbw_mr`, whose ranks all meet before each window.
    fn is_message_rate_of_osu(&self, _is_mpi: bool) -> bool {
        #[cfg(feature = "mpi")]
        return matches!(self.pairs, Pairs::Contention(_))
            && osu::Benchmark::of(self, _is_mpi) == Some(osu::Benchmark::Bandwidth);
        #[cfg(not(feature = "mpi"))]
        false
    }
}

/// This rank's part in one turn.
struct Turn {
    ring: Option<Ring>,
    /// Seconds per operation in each run.
    times: Vec<f64>,
}

struct SwapJob {
    swap: Swap,
    comm: Comm,
    placement: Placement,
    turns: Vec<Turn>,
    rings_at_once: usize,
    /// The link of the latest turn. Only one is kept, since MPI has few communicators.
    link: Option<Box<dyn Link>>,
    /// What carried this rank's messages.
    carrier: Option<Outcome>,
    /// The first wrong data since the last pause.
    verdict: Result<()>,
    /// The time of this rank's slowest link in the last run.
    seconds: f64,
}

impl SwapJob {
    /// Collective: replaces the link by that of this turn.
    fn connect(&mut self, turn: usize) -> Result<()> {
        self.link = None;
        // Each ring has its own communicator, so that a fence waits for no other.
        let ring = self.turns[turn].ring.as_ref();
        let members = self.comm.split(ring.map_or(0, |ring| 1 + ring[0]), 0)?;
        let link =
            ring.map(|ring| link::connect(&self.swap, &members, ring, &self.placement.node_of));
        self.link = agree(&self.comm, link.transpose())?;
        let carrier = self.link.as_ref().map(|link| link.describe(&self.swap));
        self.carrier = carrier.or(self.carrier.take());
        Ok(())
    }

    /// Checks the data. A failure waits for the next pause, since other ranks go on until then.
    fn audit(&mut self) {
        let verdict = self.link.as_mut().map_or(Ok(()), |link| link.audit());
        self.verdict = std::mem::replace(&mut self.verdict, Ok(())).and(verdict);
    }

    fn time(&mut self, turn: usize, operations: u64) -> Result<()> {
        let is_slow = self.swap.slow_node == Some(self.placement.node_of[self.comm.rank()]);
        let meets = self.swap.is_message_rate_of_osu(self.comm.is_mpi());
        let at_once = if is_slow || meets { 1 } else { operations };
        let mut spent = Duration::ZERO;
        for _ in 0..operations / at_once {
            if meets {
                self.comm.barrier()?;
            }
            let Some(link) = &mut self.link else { continue };
            let start = Instant::now();
            link.run(at_once)?;
            if is_slow {
                std::thread::sleep(Duration::saturating_mul(start.elapsed(), DELAY));
            }
            spent += start.elapsed();
        }
        let Some(link) = &self.link else { return Ok(()) };
        let seconds = spent.as_secs_f64() / link.hops() as f64;
        self.turns[turn].times.push(seconds / operations as f64);
        self.seconds = self.seconds.max(seconds);
        Ok(())
    }
}

impl Job for SwapJob {
    /// Slow pairs are told from the others by the times of many runs.
    fn is_renewable(&self) -> bool {
        self.rings_at_once == 1
    }

    fn length(&self) -> Length {
        match self.turns.len() {
            1 => Length::Open,
            _ => Length::Batches(
                (TURN_BYTES / (self.swap.bytes * self.swap.window).max(1)).clamp(2, 100) as u64,
            ),
        }
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        self.seconds = 0.0;
        if self.turns.len() == 1 {
            return self.time(0, operations);
        }
        for turn in 0..self.turns.len() {
            self.connect(turn)?;
            // This also touches the new buffers.
            self.audit();
            self.comm.barrier()?;
            self.time(turn, operations)?;
            self.comm.barrier()?;
            self.audit();
        }
        Ok(())
    }

    fn seconds(&mut self, _: f64) -> f64 {
        self.seconds
    }

    fn pause(&mut self) -> Result<Flow> {
        self.audit();
        self.verdict.clone().map(|()| Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let Swap { bytes, window, direction, pairs, .. } = self.swap;
        *outcome = self.carrier.take().unwrap_or_default();
        if let Some(seconds) = timing.median {
            let messages = if direction == Direction::Both { 2 * window } else { window };
            outcome.set(metrics::BYTES_PER_SECOND, (messages * bytes) as f64 / seconds);
            if window > 1 {
                let of_all_pairs = (messages * self.rings_at_once) as f64;
                outcome.set(metrics::MESSAGES_PER_SECOND, of_all_pairs / seconds);
                outcome.set(metrics::TOTAL_BYTES_PER_SECOND, of_all_pairs * bytes as f64 / seconds);
            }
        }
        let own = self.turns.iter().filter_map(|turn| Some((turn.ring.as_ref()?, &turn.times[..])));
        let times = PairTimes::gather(&self.comm, &self.placement, own)?;
        times.record(outcome);
        let mut links_of_a_rank = 1;
        if pairs == Pairs::AllNodes {
            times.name_slow_nodes(outcome);
            outcome.set(metrics::ROUNDS, self.turns.len());
            links_of_a_rank = self.placement.nodes - 1;
        } else {
            times.name_slow_pairs(outcome);
        }
        // The profiler would miss OSU's calls, and count the checks between turns.
        let uncounted = self.link.as_ref().is_some_and(|link| !link.is_profiled());
        if pairs == Pairs::AllNodes || self.comm.reduce(u8::from(uncounted), u8::max)? > 0 {
            let messages = links_of_a_rank * window;
            outcome.set(metrics::MESSAGES, Mean(messages as f64));
            outcome.set(metrics::BYTES_SENT, Mean((messages * bytes) as f64));
            let node_of = &self.placement.node_of;
            let rings = pairs.turns(node_of).flatten();
            let crossing = rings.filter(|ring| node_of[ring[0]] != node_of[ring[1]]).count();
            let senders =
                if direction == Direction::OneWay && uncounted && window > 1 { 1 } else { 2 };
            outcome.set(metrics::INTERNODE_MESSAGES, Mean((crossing * senders * window) as f64));
        }
        Ok(())
    }
}
