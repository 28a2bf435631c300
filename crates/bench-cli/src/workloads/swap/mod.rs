//! `swap`: COMMTEST, the time of an exchange between pairs of ranks.

mod link;
mod pairs;

use std::collections::BTreeMap;

use commlayer::Overlap;
use serde::Serialize;

use self::link::Link;
use self::pairs::{Pairs, Ring};
use super::prelude::*;
use super::traffic::{MOST_BYTES, copies_in_a_plan};
use crate::error::agree;
use crate::stats::median;
use crate::units::format_seconds;

/// A pair is named as slow if it takes this many times as long as the median pair.
const SLOW: f64 = 1.5;
/// With pairs in turn, each moves about this many bytes in a sample.
const TURN_BYTES: u64 = 4 << 20;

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
        bytes: usize = bytes().at_least(1).at_most(MOST_BYTES).default("8,1KiB,8KiB,128KiB,2MiB"),
        /// Both ranks send at once, or in turn (timed as half a round trip)
        direction: Direction = choice(Direction::ALL).default("both"),
        /// Messages in flight; more than 1 makes `compute` the default overlap
        window: usize = count().at_most(4096).default("1"),
        /// Who exchanges: single, neighbors, distance:N, contention, contention:N, ring or
        /// all-nodes
        pairs: Pairs = parsed("PLACEMENT", canonical::<Pairs>).all(Pairs::PLAIN).default("single"),
        common: Common,
    }
}

impl Workload for Swap {
    const NAME: &str = "swap";
    const ABOUT: &str = "Latency and bandwidth between pairs of ranks (COMMTEST)";
    const OPERATION: &str = "exchange";
    const COLUMNS: &[&str] = &["bytes_per_second"];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        self.common.no_grid();
        self.pairs.check(site.ranks, site.nodes)?;
        if self.window > 1 && !given.has(key!(Common.overlap)) {
            self.common.overlap = Overlap::Compute;
        }
        let links = if self.pairs == Pairs::AllNodes { site.nodes - 1 } else { 1 };
        Ok((links * self.window * self.bytes) as u64 * copies_in_a_plan(self.common.transport))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, placement) = (&context.comm, context.comm.placement()?);
        let mut turns = Vec::new();
        for rings in self.pairs.turns(&placement.node_of) {
            // Each ring has its own communicator, so that a fence waits for no other.
            let own = rings.into_iter().find(|ring| ring.contains(&comm.rank()));
            let members = comm.split(own.as_ref().map_or(0, |ring| 1 + ring[0]), 0)?;
            let link = own.map(|ring| Link::new(self, &members, ring, &placement.node_of));
            turns.push(agree(comm, link.transpose())?);
        }
        let bytes = (self.bytes * self.window) as u64;
        let mut job = SwapJob {
            comm: comm.clone(),
            hosts: placement.hosts,
            turns,
            bytes,
            direction: self.direction,
            overlap: self.common.overlap,
            seconds: 0.0,
        };
        job.pause()?;
        Ok(Box::new(job))
    }
}

struct SwapJob {
    comm: Comm,
    hosts: Vec<String>,
    /// This rank's link in each turn, if it has one.
    turns: Vec<Option<Link>>,
    /// What a rank sends in an exchange.
    bytes: u64,
    direction: Direction,
    overlap: Overlap,
    /// The time of this rank's slowest link in the last run.
    seconds: f64,
}

#[derive(Serialize)]
struct PairTime<'a> {
    ranks: Ring,
    hosts: Vec<&'a str>,
    seconds: f64,
}

impl Job for SwapJob {
    fn length(&self) -> Length {
        match self.turns.len() {
            1 => Length::Open,
            _ => Length::Batches((TURN_BYTES / self.bytes).clamp(2, 200)),
        }
    }

    fn run(&mut self, operations: u64) -> Result<()> {
        self.seconds = 0.0;
        for (turn, link) in self.turns.iter_mut().enumerate() {
            if turn > 0 {
                self.comm.barrier()?;
            }
            if let Some(link) = link {
                self.seconds = self.seconds.max(link.run(operations)?);
            }
        }
        Ok(())
    }

    fn seconds(&mut self, _: f64) -> f64 {
        self.seconds
    }

    fn pause(&mut self) -> Result<Flow> {
        // Every link is audited, even after a failure, since its partner waits for it.
        let verdicts: Vec<_> = self.turns.iter_mut().flatten().map(Link::audit).collect();
        verdicts.into_iter().collect::<Result<()>>().map(|()| Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        if let Some(link) = self.turns.iter().flatten().next() {
            outcome.transport(link.plan.report(), self.overlap);
        }
        let ways = if self.direction == Direction::Both { 2.0 } else { 1.0 };
        outcome
            .metric("bytes_per_second", timing.median.map(|time| ways * self.bytes as f64 / time));

        let pairs = self.pair_times()?;
        let typical = median(&pairs.iter().map(|pair| pair.seconds).collect::<Vec<_>>());
        for PairTime { ranks, hosts, seconds } in &pairs {
            if let Some(typical) = typical.filter(|typical| *seconds > SLOW * typical) {
                outcome.note(format!(
                    "slow pair: rank {} on {} with rank {} on {} takes {}, against a median of {}",
                    ranks[0],
                    hosts[0],
                    ranks[1],
                    hosts[1],
                    format_seconds(*seconds),
                    format_seconds(typical)
                ));
            }
        }
        outcome.metric("pairs", pairs);
        Ok(())
    }
}

impl SwapJob {
    /// Collective. The median time of each pair or ring, on its slowest rank.
    fn pair_times(&self) -> Result<Vec<PairTime<'_>>> {
        let links = self.turns.iter().flatten();
        let own: Vec<_> = links.filter_map(|l| Some((l.ring.clone(), median(&l.times)?))).collect();
        let mut slowest = BTreeMap::<Ring, f64>::new();
        for (ring, seconds) in self.comm.all_gather_values(&own)?.concat() {
            slowest.entry(ring).and_modify(|most| *most = most.max(seconds)).or_insert(seconds);
        }
        let named = slowest.into_iter().map(|(ranks, seconds)| {
            let hosts = ranks.iter().map(|&rank| self.hosts[rank].as_str()).collect();
            PairTime { ranks, hosts, seconds }
        });
        Ok(named.collect())
    }
}
