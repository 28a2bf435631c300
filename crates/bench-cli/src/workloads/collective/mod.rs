//! `collective`: MPI's own collectives, timed as the OSU micro-benchmarks time them.

pub mod checked;

use std::time::Instant;

use commlayer::Overlap;

use self::checked::CheckedCall;
use super::prelude::*;
use super::traffic::{CALLS_TO_SETTLE, MOST_BYTES};
use commlayer::measure::median;

/// After each sample, a nonblocking call is made this often beside computing.
const OVERLAPPED_CALLS: u64 = 4;

commlayer::choice! {
    /// A collective, or its nonblocking form.
    #[allow(missing_docs)]
    pub enum Op ("op") {
        Barrier = "barrier",
        Bcast = "bcast",
        Reduce = "reduce",
        Allreduce = "allreduce",
        Allgather = "allgather",
        Alltoall = "alltoall",
        Alltoallv = "alltoallv",
        Gather = "gather",
        Scatter = "scatter",
        ReduceScatter = "reduce-scatter",
        Ibarrier = "ibarrier",
        Ibcast = "ibcast",
        Ireduce = "ireduce",
        Iallreduce = "iallreduce",
        Iallgather = "iallgather",
        Ialltoall = "ialltoall",
        Ialltoallv = "ialltoallv",
        Igather = "igather",
        Iscatter = "iscatter",
        IreduceScatter = "ireduce-scatter",
    }
}

impl Op {
    fn is_nonblocking(self) -> bool {
        self.name().starts_with('i')
    }

    fn collective(self) -> Result<commlayer::Collective> {
        Ok(self.name().trim_start_matches('i').parse()?)
    }
}

settings! {
    pub struct Collective {
        /// Which of MPI's collectives to call; the root is rank 0, and sums are of f32
        op: Op = choice(Op::ALL).default("all"),
        /// The size of the message, of the vector, or of each rank's block
        bytes: Option<usize> = bytes().at_most(MOST_BYTES).default("8,8KiB,1MiB"),
        common: Common,
    }
}

impl Workload for Collective {
    const NAME: &str = "collective";
    const ABOUT: &str = "MPI's collectives, timed as the OSU benchmarks time them";
    const OPERATION: &str = "call";
    const COLUMNS: &[Column] = &[metrics::BYTES_PER_SECOND.column, metrics::OVERLAP_SHARE.column];
    const HAS_THREADS: bool = false;
    const DEFAULTS: Choices = &[(key!(Common.buffers).name, "reuse")];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_grid();
        self.common.no_transport();
        self.common.overlap = Overlap::None;
        let op = self.op.collective()?;
        self.bytes = self.bytes.filter(|_| op != commlayer::Collective::Barrier);
        let bytes = self.bytes.unwrap_or(0);
        if op.is_sum() && !bytes.is_multiple_of(4) {
            let op = self.op;
            return Err(Error::skip(format!("bytes: {op} sums f32 values; give a multiple of 4")));
        }
        let block = checked::equal_blocks(op, bytes, site.ranks).into_iter().max().unwrap_or(0);
        Ok(checked::memory(op, block as u64, site.ranks))
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, bytes) = (context.comm.duplicate()?, self.bytes.unwrap_or(0));
        let op = self.op.collective()?;
        Ok(Box::new(Calls {
            call: CheckedCall::new(&comm, op, 0, &checked::equal_blocks(op, bytes, comm.size()))?,
            comm,
            op: self.op,
            bytes,
            rewrites: self.common.buffers == Buffers::Rewrite,
            seconds: 0.0,
            pace: 0.0,
            overlaps: Vec::new(),
        }))
    }
}

struct Calls {
    call: CheckedCall,
    comm: Comm,
    op: Op,
    bytes: usize,
    rewrites: bool,
    /// The time inside the calls of the last run, as a mean over the ranks, and that of one call.
    seconds: f64,
    pace: f64,
    /// For each run, the share of a nonblocking call's time that computing has hidden.
    overlaps: Vec<f64>,
}

impl Calls {
    /// Makes the calls, each beside `work` seconds of computing if it is nonblocking. Gives the
    /// time in them that was not spent computing, as a mean over the ranks.
    fn time(&mut self, calls: u64, work: f64) -> Result<f64> {
        let (is_nonblocking, mut seconds) = (self.op.is_nonblocking(), 0.0);
        for _ in 0..calls {
            if self.rewrites {
                self.call.write();
                self.comm.barrier()?;
            }
            let start = Instant::now();
            match is_nonblocking {
                true => self.call.bare.run_beside(|| seconds -= compute(work))?,
                false => self.call.bare.run()?,
            }
            seconds += start.elapsed().as_secs_f64();
            // Without this, a root would run ahead, and its calls would overlap.
            if self.op != Op::Barrier {
                self.comm.barrier()?;
            }
        }
        Ok(self.comm.reduce(seconds, |a, b| a + b)? / self.comm.size() as f64)
    }
}

/// Keeps the core busy for about so many seconds, with no call to MPI, and gives how many it was.
#[inline]
fn compute(seconds: f64) -> f64 {
    if seconds == 0.0 {
        return 0.0;
    }
    let start = Instant::now();
    std::iter::repeat_with(|| start.elapsed().as_secs_f64())
        .find(|&spent| spent >= seconds)
        .unwrap_or(0.0)
}

impl Job for Calls {
    fn run(&mut self, operations: u64) -> Result<()> {
        self.seconds = self.time(operations, 0.0)?;
        self.pace = self.seconds / operations as f64;
        Ok(())
    }

    fn seconds(&mut self, _: f64) -> f64 {
        self.seconds
    }

    fn pause(&mut self) -> Result<Flow> {
        let mut verdict = self.call.check();
        self.call.write();
        self.time(CALLS_TO_SETTLE, 0.0)?;
        if self.op.is_nonblocking() && self.pace > 0.0 {
            // As in OSU, the computing lasts as long as the call does alone.
            self.call.spoil();
            let exposed = self.time(OVERLAPPED_CALLS, self.pace)? / OVERLAPPED_CALLS as f64;
            self.overlaps.push((1.0 - exposed / self.pace).max(0.0));
            verdict = verdict.and(self.call.check());
            self.time(CALLS_TO_SETTLE, 0.0)?;
        }
        self.call.spoil();
        verdict.map(|()| Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        if let Some(seconds) = timing.median.filter(|_| self.bytes > 0) {
            outcome.set(metrics::BYTES_PER_SECOND, self.bytes as f64 / seconds);
        }
        if let Some(share) = median(&self.overlaps) {
            outcome.set(metrics::OVERLAP_SHARE, share);
        }
        // Only MPI knows which messages it sends.
        for unknown in [metrics::MESSAGES, metrics::BYTES_SENT, metrics::INTERNODE_MESSAGES] {
            outcome.set(unknown, None);
        }
        if !self.comm.is_mpi() {
            outcome.note(
                "in-process ranks have no MPI, so this is the time of a simple \
                          substitute for the collective",
            );
        }
        Ok(())
    }
}
