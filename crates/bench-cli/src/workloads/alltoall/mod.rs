//! `alltoall`: every rank sends a block to every rank.

mod gyro;

use commlayer::{Overlap, Report, Transpose, TransposeAlgorithm};
use halospec::models::gyro::Benchmark;

use self::gyro::Redistribution;
use super::contents::{Contents, Expected, is_borrowed};
use super::prelude::*;
use super::traffic::{MOST_BYTES, copies_in_a_plan};
use crate::error::agree;

settings! {
    pub struct Alltoall {
        /// The size of the block that each rank sends to each other rank
        bytes: Option<usize> = bytes().at_least(1).at_most(MOST_BYTES).default("8,8KiB,1MiB"),
        /// Move the array of one of GYRO's benchmarks, instead of blocks of --bytes
        shape: Option<Benchmark> = choice(Benchmark::ALL),
        /// The number of pieces in which the array of --shape is moved [default: 1, or as few as
        /// memory allows]
        pieces: Option<usize> = choice(gyro::PIECES),
        /// The algorithm of the transpose. `alltoall` and `alltoallv` call MPI's collectives
        algorithm: TransposeAlgorithm = choice(TransposeAlgorithm::ALL).default("all").method(),
        common: Common,
    }
}

impl Workload for Alltoall {
    const NAME: &str = "alltoall";
    const ABOUT: &str = "Transposes: equal blocks, or GYRO's redistribution of a 5-D array";
    const OPERATION: &str = "transpose";
    const COLUMNS: &[Column] = &[metrics::BYTES_PER_SECOND.column];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, site: &Site, given: &Given) -> Result<u64> {
        self.common.no_grid();
        if self.algorithm.is_native() {
            self.common.no_transport();
        }
        // Blocks that pass through other ranks need buffers for each round.
        let forwards = site.ranks > 2 && self.algorithm == TransposeAlgorithm::Logtrans;
        let forwarded = if forwards { 2 * u64::from(site.ranks.ilog2() + 1) } else { 0 };
        let copies = copies_in_a_plan(self.common.transport) + forwarded;
        match self.shape {
            Some(_) if given.has(key!(Alltoall.bytes)) => {
                Err(Error::input("bytes and shape both say what to move; give one of them"))
            }
            Some(shape) => {
                self.bytes = None;
                self.common.no_reuse();
                gyro::resolve(shape, self, site, copies)
            }
            None => {
                self.pieces = None;
                if forwards && self.common.buffers == Buffers::Reuse {
                    return Err(Error::skip(
                        "algorithm logtrans forwards blocks through its send buffer, so it cannot \
                         reuse the contents of that buffer; use --buffers rewrite",
                    ));
                }
                Ok(copies * (site.ranks * self.bytes.unwrap_or_default()) as u64)
            }
        }
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        if let Some(shape) = self.shape {
            return Ok(Box::new(Redistribution::new(shape, self, &context.comm)?));
        }
        let (comm, node_of) = (&context.comm, context.comm.placement()?.node_of);
        let (rank, bytes) = (comm.rank(), self.bytes.unwrap_or_default());
        let (counts, algorithm) = (vec![bytes; comm.size()], self.algorithm);
        let transpose = Transpose::new(comm, algorithm, &counts, &counts, self.common.options())?;
        let expected = (0..comm.size()).map(|sender| {
            // Only MPI's own collectives copy a rank's block to itself.
            let own = sender == rank && !(algorithm.is_native() && comm.is_mpi());
            Expected {
                sender,
                index: rank,
                borrowed: own || is_borrowed(transpose.report(), node_of[sender] == node_of[rank]),
            }
        });
        let expected = expected.collect();
        let mut job = Blocks {
            contents: agree(comm, Contents::new(bytes, self.common.buffers, rank, expected))?,
            transpose,
            overlap: self.common.overlap,
            moved: 2 * bytes * (comm.size() - 1),
        };
        job.pause()?;
        Ok(Box::new(job))
    }
}

/// Equal blocks.
struct Blocks {
    transpose: Transpose<u8>,
    contents: Contents,
    overlap: Overlap,
    moved: usize,
}

#[inline]
fn exchange(transpose: &mut Transpose<u8>, contents: &mut Contents) -> Result<()> {
    transpose.start(|outbox| contents.send(outbox))?;
    Ok(transpose.finish(|inbox| contents.receive(inbox))?)
}

impl Job for Blocks {
    fn run(&mut self, operations: u64) -> Result<()> {
        (0..operations).try_for_each(|_| {
            self.contents.next_turn();
            exchange(&mut self.transpose, &mut self.contents)
        })
    }

    fn pause(&mut self) -> Result<Flow> {
        self.contents.audit(|contents| exchange(&mut self.transpose, contents))?;
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        record(outcome, self.transpose.report(), self.overlap, self.moved, timing);
        Ok(())
    }
}

/// `moved` is what this rank sends to the others and receives from them in an operation.
fn record(outcome: &mut Outcome, report: &Report, overlap: Overlap, moved: usize, timing: &Timing) {
    outcome.transport(report, overlap);
    outcome.set(metrics::BYTES_PER_SECOND, timing.median.map(|seconds| moved as f64 / seconds));
}
