//! `rma`: plain one-sided calls from rank 0 to rank 1, as OSU's one-sided benchmarks make them.

use commlayer::simd::Cpu;
use commlayer::{Access, BareWindow, Overlap};

use super::payload::Payload;
use super::prelude::*;
use super::traffic::{CALLS_TO_SETTLE, MOST_BYTES};

settings! {
    pub struct Rma {
        /// The call; an accumulate adds 1 to a u64, so it always has 8 bytes
        op: Access = choice(Access::ALL).default("all"),
        /// The length of a put or a get
        bytes: usize = bytes().at_least(1).at_most(MOST_BYTES).default("8,8KiB,1MiB"),
        /// Calls before each flush: 1 gives the latency, and 64 the bandwidth
        window: usize = count().at_most(4096).default("1"),
        common: Common,
    }
}

impl Workload for Rma {
    const NAME: &str = "rma";
    const ABOUT: &str = "Latency and bandwidth of MPI's put, get and accumulate";
    const OPERATION: &str = "flush";
    const COLUMNS: &[Column] =
        &[metrics::BYTES_PER_SECOND.column, metrics::MESSAGES_PER_SECOND.column];
    const HAS_THREADS: bool = false;
    const DEFAULTS: Choices = &[(key!(Common.buffers).name, "reuse")];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_grid();
        self.common.no_transport();
        self.common.overlap = Overlap::None;
        // The target takes no part, so it could not know when to read or write.
        if self.common.buffers == Buffers::Rewrite {
            self.common.buffers = Buffers::Reuse;
        }
        if self.op == Access::Accumulate {
            self.bytes = 8;
        }
        if site.ranks < 2 {
            return Err(Error::skip("rma needs 2 ranks; start with `mpirun -n 2` or `--ranks 2`"));
        }
        Ok(2 * (self.bytes * self.window) as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let comm = &context.comm;
        let bare = BareWindow::new(comm, self.op, self.bytes, self.window)?;
        let crosses_nodes = comm.any(comm.rank() == 0 && !comm.node_members()?.contains(&1))?;
        let (rma, rank) = (self.clone(), comm.rank());
        let mut job = Accesses { rma, bare, rank, crosses_nodes, turn: 0, seconds: 0.0 };
        job.renew()?;
        Ok(Box::new(job))
    }
}

struct Accesses {
    rma: Rma,
    bare: BareWindow,
    rank: usize,
    crosses_nodes: bool,
    turn: u64,
    seconds: f64,
}

impl Accesses {
    /// The rank whose data the other gets.
    fn source(&self) -> usize {
        usize::from(self.rma.op == Access::Get)
    }

    fn payload(&self) -> Payload {
        Payload::new(self.source(), 0, self.turn)
    }

    /// Sends new data, and then spoils a byte of each part to show whether timed calls deliver too.
    fn renew(&mut self) -> Result<()> {
        self.turn += 1;
        let (payload, is_source, bytes) =
            (self.payload(), self.rank == self.source(), self.rma.bytes);
        if is_source {
            self.bare.with_memory(|memory| payload.write(Cpu::detect(), memory))?;
        }
        self.bare.run(1)?;
        if !is_source {
            self.bare.with_memory(|memory| {
                memory.iter_mut().step_by(bytes).for_each(|byte| *byte = !*byte)
            })?;
        }
        Ok(())
    }
}

impl Job for Accesses {
    fn run(&mut self, operations: u64) -> Result<()> {
        self.bare.run(CALLS_TO_SETTLE.div_ceil(self.rma.window as u64))?;
        self.seconds = self.bare.run(operations)?;
        Ok(())
    }

    fn seconds(&mut self, _: f64) -> f64 {
        self.seconds
    }

    fn pause(&mut self) -> Result<Flow> {
        let (payload, source) = (self.payload(), self.source());
        let verdict = match self.rma.op {
            Access::Accumulate if self.bare.additions_are_right()? => Ok(()),
            Access::Accumulate => {
                Err(Error::failed("wrong data: an accumulate is missing from the sums on rank 1"))
            }
            _ => self.bare.with_memory(|memory| payload.check(memory, source))?,
        };
        self.renew()?;
        verdict.map(|()| Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        let Rma { bytes, window, .. } = self.rma;
        if let Some(seconds) = timing.median {
            outcome.set(metrics::BYTES_PER_SECOND, (window * bytes) as f64 / seconds);
            outcome.set(metrics::MESSAGES_PER_SECOND, window as f64 / seconds);
        }
        outcome.set(metrics::MESSAGES, Mean(window as f64));
        outcome.set(metrics::BYTES_SENT, Mean((window * bytes) as f64));
        let crossing = if self.crosses_nodes { window } else { 0 };
        outcome.set(metrics::INTERNODE_MESSAGES, Mean(crossing as f64));
        Ok(())
    }
}
