//! `collective`: MPI's own collectives, timed as the OSU micro-benchmarks time them.

use std::time::Instant;

use bytemuck::cast_slice_mut;
use commlayer::simd::Cpu;
use commlayer::{Bare, Collective as Op, Overlap};

use super::payload::Payload;
use super::prelude::*;
use super::traffic::{CALLS_TO_SETTLE, MOST_BYTES};

/// A term of a sum is a whole number below this, so that sums of `f32` are exact.
const TERMS: usize = 13;

settings! {
    pub struct Collective {
        /// Which of MPI's collectives to call; the root is rank 0, and sums are of f32
        op: Op = choice(Op::ALL).default("all"),
        /// The message, the vector, or each rank's block
        bytes: Option<usize> = bytes().at_most(MOST_BYTES).default("8,8KiB,1MiB"),
        common: Common,
    }
}

impl Workload for Collective {
    const NAME: &str = "collective";
    const ABOUT: &str = "MPI's own collectives, as OSU times them";
    const OPERATION: &str = "call";
    const COLUMNS: &[&str] = &["bytes_per_second"];
    const HAS_THREADS: bool = false;
    const DEFAULTS: Choices = &[(key!(Common.buffers).name, "reuse")];

    fn resolve(&mut self, site: &Site, _: &Given) -> Result<u64> {
        self.common.no_grid();
        self.common.no_transport();
        self.common.overlap = Overlap::None;
        self.bytes = self.bytes.filter(|_| self.op != Op::Barrier);
        let bytes = self.bytes.unwrap_or(0);
        if self.op.is_sum() && !bytes.is_multiple_of(4) {
            let op = self.op;
            return Err(Error::skip(format!("bytes: {op} sums f32 values; give a multiple of 4")));
        }
        // MPI may take as much again for itself.
        Ok(2 * self.op.lengths(bytes, site.ranks).iter().sum::<usize>() as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, bytes) = (context.comm.clone(), self.bytes.unwrap_or(0));
        let mut job = Calls {
            bare: Bare::new(&comm, self.op.lengths(bytes, comm.size()))?,
            comm,
            op: self.op,
            bytes,
            rewrites: self.common.buffers == Buffers::Rewrite,
            turn: 0,
            seconds: 0.0,
        };
        job.write();
        Ok(Box::new(job))
    }
}

struct Calls {
    bare: Bare,
    comm: Comm,
    op: Op,
    bytes: usize,
    rewrites: bool,
    /// Counts the writes, so that what an earlier call delivered cannot pass the check.
    turn: u64,
    /// The time inside the calls of the last run, as a mean over the ranks.
    seconds: f64,
}

impl Calls {
    fn term(turn: u64, rank: usize, at: usize) -> f32 {
        ((turn as usize + 3 * rank + at) % TERMS) as f32
    }

    fn write(&mut self) {
        self.turn += 1;
        let (rank, turn) = (self.comm.rank(), self.turn);
        let buffer = match self.op {
            Op::Bcast if rank == 0 => self.bare.incoming(),
            _ => self.bare.outgoing(),
        };
        if self.op.is_sum() {
            let terms = cast_slice_mut::<u8, f32>(buffer).iter_mut().enumerate();
            terms.for_each(|(at, term)| *term = Self::term(turn, rank, at));
        } else {
            for (index, block) in buffer.chunks_mut(self.bytes.max(1)).enumerate() {
                Payload::new(rank, index, turn).write(Cpu::detect(), block);
            }
        }
    }

    fn check(&mut self) -> Result<()> {
        let (rank, ranks, turn) = (self.comm.rank(), self.comm.size(), self.turn);
        if !self.op.is_sum() {
            let index = if self.op == Op::Alltoall { rank } else { 0 };
            let mut blocks = self.bare.incoming().chunks(self.bytes.max(1)).enumerate();
            return blocks
                .try_for_each(|(from, block)| Payload::new(from, index, turn).check(block, from));
        }
        let sum = |at| (0..ranks).map(|rank| Self::term(turn, rank, at)).sum();
        let expected: [f32; TERMS] = std::array::from_fn(sum);
        let sums = cast_slice_mut::<u8, f32>(self.bare.incoming());
        let has_sums = self.op == Op::Allreduce || rank == 0;
        match sums.iter().zip(expected.iter().cycle()).position(|(sum, expected)| sum != expected) {
            Some(at) if has_sums => {
                Err(Error::failed(format!("wrong data: value {at} of the sum on rank {rank}")))
            }
            _ => Ok(()),
        }
    }
}

impl Job for Calls {
    fn run(&mut self, operations: u64) -> Result<()> {
        let mut seconds = 0.0;
        for _ in 0..operations {
            if self.rewrites {
                self.write();
                self.comm.barrier()?;
            }
            let start = Instant::now();
            self.bare.collective(self.op)?;
            seconds += start.elapsed().as_secs_f64();
            // Without this, a root would run ahead, and its calls would overlap.
            if self.op != Op::Barrier {
                self.bare.collective(Op::Barrier)?;
            }
        }
        self.seconds = self.comm.reduce(seconds, |a, b| a + b)? / self.comm.size() as f64;
        Ok(())
    }

    fn seconds(&mut self, _: f64) -> f64 {
        self.seconds
    }

    fn pause(&mut self) -> Result<Flow> {
        let verdict = self.check();
        self.write();
        (0..CALLS_TO_SETTLE).try_for_each(|_| self.bare.collective(self.op))?;
        // A spoilt byte in each block shows whether the timed calls deliver too.
        if self.op != Op::Bcast || self.comm.rank() > 0 {
            let blocks = self.bare.incoming().chunks_mut(self.bytes.max(1));
            blocks.for_each(|block| block[0] = !block[0]);
        }
        verdict.map(|()| Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        if let Some(seconds) = timing.median.filter(|_| self.bytes > 0) {
            outcome.metric("bytes_per_second", self.bytes as f64 / seconds);
        }
        // Only MPI knows which messages it sends.
        for unknown in ["messages", "bytes_sent", "internode_messages"] {
            outcome.metric(unknown, None::<u64>);
        }
        if !self.comm.is_mpi() {
            outcome.note("in-process ranks have no MPI, so this is the time of a plain stand-in");
        }
        Ok(())
    }
}
