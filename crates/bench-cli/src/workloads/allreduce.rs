//! `allreduce`: the sum of a vector over all ranks.

use std::hint::black_box;

use bytemuck::{cast_slice, cast_slice_mut};
use commlayer::simd::Cpu;
use commlayer::{Buffer, Overlap, Sum, SumAlgorithm};

use super::payload::{fold, ramp};
use super::prelude::*;
use super::traffic::MOST_BYTES;
use crate::error::agree;

/// A term is 1 + k / 2^32 for a whole k below 2^32, so that sums are exact in any order.
const FRACTION_BITS: u32 = 32;
const STEP: u64 = 1 << (f64::MANTISSA_DIGITS - 1 - FRACTION_BITS);

settings! {
    pub struct Allreduce {
        /// The length of the vector, at 8 bytes a value
        bytes: usize = bytes().at_least(8).at_most(MOST_BYTES).default("8,64KiB,16MiB"),
        /// The algorithm of the sum. `allreduce` calls MPI_Allreduce
        algorithm: SumAlgorithm = choice(SumAlgorithm::ALL).default("all").method(),
        common: Common,
    }
}

impl Workload for Allreduce {
    const NAME: &str = "allreduce";
    const ABOUT: &str = "Sums of a vector of f64 over all ranks";
    const OPERATION: &str = "sum";
    const COLUMNS: &[Column] = &[metrics::BYTES_PER_SECOND.column];
    const HAS_THREADS: bool = false;

    fn resolve(&mut self, _: &Site, _: &Given) -> Result<u64> {
        self.common.no_grid();
        if !self.bytes.is_multiple_of(8) {
            return Err(Error::input(format!(
                "bytes: {} is not a whole number of f64 values; give a multiple of 8",
                self.bytes
            )));
        }
        if self.algorithm.is_native() {
            self.common.no_transport();
            self.common.overlap = Overlap::None;
        }
        Ok(8 * self.bytes as u64)
    }

    fn set_up(&self, context: &Context) -> Result<Box<dyn Job>> {
        let (comm, len) = (&context.comm, self.bytes / 8);
        let reuses = self.common.buffers == Buffers::Reuse;
        let in_place = !reuses && !self.algorithm.is_native();
        let buffer = |len| agree(comm, Buffer::new(len).map_err(Error::from));
        let mut job = SumJob {
            sum: Sum::new(comm, self.algorithm, len, self.common.options())?,
            terms: (!in_place).then(|| buffer(len)).transpose()?,
            sums: buffer(len)?,
            comm: comm.clone(),
            rank: comm.rank(),
            simd: Cpu::detect(),
            overlap: self.common.overlap,
            reuses,
            turn: 0,
        };
        job.write_terms();
        Ok(Box::new(job))
    }
}

struct SumJob {
    comm: Comm,
    rank: usize,
    sum: Sum,
    /// `None` if the sum is made in place.
    terms: Option<Buffer<f64>>,
    sums: Buffer<f64>,
    simd: Cpu,
    overlap: Overlap,
    reuses: bool,
    turn: u64,
}

/// The k of a rank's first term; the following ones count up from it.
#[inline]
fn first_term(rank: usize, turn: u64) -> u64 {
    (rank as u64 + 1).wrapping_mul(turn.wrapping_mul(2) + 1) % (1 << 30)
}

impl SumJob {
    #[inline]
    fn write_terms(&mut self) {
        self.turn += 1;
        let terms = self.terms.as_mut().unwrap_or(&mut self.sums);
        let first = 1_f64.to_bits() + first_term(self.rank, self.turn) * STEP;
        ramp(self.simd, cast_slice_mut(terms), first, STEP);
    }
}

impl Job for SumJob {
    fn run(&mut self, operations: u64) -> Result<()> {
        for _ in 0..operations {
            if !self.reuses {
                self.write_terms();
            }
            match &self.terms {
                Some(terms) => self.sum.run_into(terms, &mut self.sums),
                None => self.sum.run(&mut self.sums),
            }?;
            if !self.reuses {
                black_box(fold(self.simd, cast_slice(&self.sums)));
            }
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<Flow> {
        let ranks = self.comm.size();
        let first: u64 = (0..ranks).map(|rank| first_term(rank, self.turn)).sum();
        let expected = |at: usize| {
            ranks as f64 + (first + (ranks * at) as u64) as f64 / (1_u64 << FRACTION_BITS) as f64
        };
        if let Some((at, sum)) =
            self.sums.iter().enumerate().find(|&(at, sum)| *sum != expected(at))
        {
            return Err(Error::failed(format!(
                "wrong data: value {at} of the sum is {sum} on rank {}, not {}",
                self.rank,
                expected(at)
            )));
        }
        if self.reuses {
            self.write_terms();
        }
        Ok(Flow::Continue)
    }

    fn finish(&mut self, timing: &Timing, outcome: &mut Outcome) -> Result<()> {
        outcome.transport(self.sum.report(), self.overlap);
        let bytes = size_of_val(&*self.sums) as f64;
        outcome.set(metrics::BYTES_PER_SECOND, timing.median.map(|seconds| bytes / seconds));
        Ok(())
    }
}
