//! A pair that makes the very calls of `osu_latency`, `osu_bw` or `osu_bibw`.
//!
//! Those keep one buffer each way for all messages, which therefore stay in the cache. A plan
//! gives every message of a window its own, and so cannot reach their figures.

use commlayer::simd::Cpu;
use commlayer::{BarePair, Overlap, Protocol, TransportKind};

use super::link::Link;
use super::pairs::{Pairs, Ring};
use super::{Direction, Swap};
use crate::workloads::payload::Payload;
use crate::workloads::prelude::*;
use crate::workloads::traffic::CALLS_TO_SETTLE;

/// The bytes with which a receiver says that it has the whole window.
const ACKNOWLEDGEMENT: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Benchmark {
    Latency,
    Bandwidth,
    TwoWayBandwidth,
}

impl Benchmark {
    /// The one whose calls these settings name, if any.
    pub fn of(swap: &Swap, is_mpi: bool) -> Option<Self> {
        let Common { transport: TransportKind::P2p(protocol), overlap, buffers, .. } = swap.common
        else {
            return None;
        };
        let benchmark = match (protocol, overlap, swap.window, swap.direction) {
            (Protocol::OrderedSimple, _, 1, Direction::OneWay) => Self::Latency,
            (Protocol::IsendIrecv, Overlap::Compute, 2.., Direction::OneWay) => Self::Bandwidth,
            (Protocol::IsendIrecv, Overlap::Compute, 2.., Direction::Both) => Self::TwoWayBandwidth,
            _ => return None,
        };
        (is_mpi && buffers == Buffers::Reuse && swap.pairs != Pairs::Ring).then_some(benchmark)
    }
}

pub struct OsuLink {
    bare: BarePair,
    benchmark: Benchmark,
    window: usize,
    /// 0 or 1.
    place: usize,
    ring: Ring,
    turn: u64,
    /// Whether an exchange has been made since the last audit.
    has_run: bool,
}

impl OsuLink {
    /// Collective over `comm`, which holds the two ranks of `ring` in order.
    pub fn new(benchmark: Benchmark, swap: &Swap, comm: &Comm, ring: &Ring) -> Result<Self> {
        let bare = BarePair::new(comm, swap.bytes)?;
        let (window, place, ring) = (swap.window, comm.rank(), ring.clone());
        Ok(Self { bare, benchmark, window, place, ring, turn: 0, has_run: false })
    }

    fn check(&mut self) -> Result<()> {
        let sender = self.ring[1 - self.place];
        let incoming = self.bare.incoming();
        let len = match (self.benchmark, self.place) {
            _ if !self.has_run => 0,
            (Benchmark::Bandwidth, 0) => ACKNOWLEDGEMENT.min(incoming.len()),
            _ => incoming.len(),
        };
        Payload::new(sender, 0, self.turn).check(&incoming[..len], sender)
    }
}

impl Link for OsuLink {
    fn hops(&self) -> usize {
        if self.benchmark == Benchmark::Latency { 2 } else { 1 }
    }

    fn run(&mut self, exchanges: u64) -> Result<()> {
        let (bare, peer, window) = (&mut self.bare, 1 - self.place, self.window);
        for _ in 0..exchanges {
            match (self.benchmark, self.place) {
                (Benchmark::Latency, 0) => {
                    bare.send(peer, usize::MAX).and_then(|()| bare.receive(peer))
                }
                (Benchmark::Latency, _) => {
                    bare.receive(peer).and_then(|()| bare.send(peer, usize::MAX))
                }
                (Benchmark::Bandwidth, 0) => {
                    bare.stream(peer, window, 0).and_then(|()| bare.receive(peer))
                }
                (Benchmark::Bandwidth, _) => {
                    bare.stream(peer, 0, window).and_then(|()| bare.send(peer, ACKNOWLEDGEMENT))
                }
                (Benchmark::TwoWayBandwidth, _) => bare.stream(peer, window, window),
            }?;
        }
        self.has_run = true;
        Ok(())
    }

    fn audit(&mut self) -> Result<()> {
        let verdict = self.check();
        self.turn += 1;
        let payload = Payload::new(self.ring[self.place], 0, self.turn);
        payload.write(Cpu::detect(), self.bare.outgoing());
        self.run(CALLS_TO_SETTLE.div_ceil(self.window as u64))?;
        // A spoilt byte shows whether the timed exchanges deliver too.
        self.bare.incoming().iter_mut().take(1).for_each(|first| *first = !*first);
        self.has_run = false;
        verdict
    }

    fn is_profiled(&self) -> bool {
        false
    }

    fn describe(&self, swap: &Swap) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.set(metrics::TRANSPORT_USED, swap.common.transport.to_string());
        outcome.set(metrics::SHARED_MESSAGES, 0);
        outcome.note(
            "this row makes the same MPI calls as the OSU benchmark, with one buffer in \
                   each direction",
        );
        outcome
    }
}
