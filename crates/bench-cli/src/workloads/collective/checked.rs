//! A collective call whose data is written and checked.

use bytemuck::cast_slice_mut;
use commlayer::simd::Cpu;
use commlayer::{BareCollective, Collective};

use crate::workloads::payload::Payload;
use crate::workloads::prelude::*;

/// A term of a sum is a whole number below this, so that sums of `f32` are exact.
const TERMS: usize = 13;

pub struct CheckedCall {
    pub bare: BareCollective,
    op: Collective,
    root: usize,
    rank: usize,
    ranks: usize,
    /// Counts the writes, so that what an earlier call delivered cannot pass the check.
    turn: u64,
}

/// Blocks of `bytes` for any collective. As in OSU, the bytes of a `reduce-scatter` are its whole
/// vector.
pub fn equal_blocks(op: Collective, bytes: usize, ranks: usize) -> Vec<usize> {
    let share = |rank| 4 * commlayer::share(bytes / 4, ranks, rank).len();
    match op {
        Collective::ReduceScatter => (0..ranks).map(share).collect(),
        _ => vec![bytes; if op.is_uneven() { ranks } else { 1 }],
    }
}

/// The most memory that a rank needs for blocks of `bytes`. MPI may take as much again for itself.
pub fn memory(op: Collective, bytes: u64, ranks: usize) -> u64 {
    use Collective::*;
    let blocks = match op {
        Barrier | Bcast | Reduce | Allreduce | Scan | Exscan => 2,
        Alltoall | Alltoallv => 2 * ranks,
        _ => 1 + ranks,
    };
    bytes.saturating_mul(2 * blocks as u64)
}

impl CheckedCall {
    /// Collective. The arguments are those of [`BareCollective::new`].
    pub fn new(comm: &Comm, op: Collective, root: usize, blocks: &[usize]) -> Result<Self> {
        let bare = BareCollective::new(comm, op, root, blocks)?;
        let mut call = Self { bare, op, root, rank: comm.rank(), ranks: comm.size(), turn: 0 };
        call.write();
        Ok(call)
    }

    /// A term of the block for `target`. Among bytes only one rank has any, so that no sum overflows.
    fn term(&self, rank: usize, target: usize, at: usize) -> u8 {
        let has_term = self.bare.sums_floats() || at % TERMS % self.ranks == rank;
        u8::from(has_term) * ((self.turn as usize + 3 * rank + target + at) % TERMS) as u8
    }

    /// Gives the next call new data.
    pub fn write(&mut self) {
        self.turn += 1;
        let floats = self.bare.sums_floats();
        for target in 0..if self.op.has_block_for_each() { self.ranks } else { 1 } {
            let terms: [u8; TERMS] = std::array::from_fn(|at| self.term(self.rank, target, at));
            let (block, terms) = (self.bare.outgoing(target), terms.into_iter().cycle());
            if floats {
                cast_slice_mut::<u8, f32>(block)
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(to, term)| *to = term.into());
            } else if self.op.is_sum() {
                block.iter_mut().zip(terms).for_each(|(to, term)| *to = term);
            } else {
                Payload::new(self.rank, target, self.turn).write(Cpu::detect(), block);
            }
        }
    }

    /// The ranks from which this one gets a block or a term.
    fn sources(&self) -> std::ops::Range<usize> {
        use Collective::*;
        match self.op {
            Bcast | Scatter | Scatterv => self.root..self.root + 1,
            Scan => 0..self.rank + 1,
            Exscan => 0..self.rank,
            _ => 0..self.ranks,
        }
    }

    /// Checks every byte that the last call delivered.
    pub fn check(&mut self) -> Result<()> {
        let target = if self.op.has_block_for_each() { self.rank } else { 0 };
        if !self.op.is_sum() || self.sources().is_empty() {
            return self.sources().try_for_each(|source| {
                Payload::new(source, target, self.turn).check(self.bare.incoming(source), source)
            });
        }
        let sum = |at| self.sources().map(|source| f32::from(self.term(source, target, at))).sum();
        let expected = std::array::from_fn::<f32, TERMS, _>(sum).into_iter().cycle();
        let wrong = match (self.bare.sums_floats(), self.bare.incoming(0)) {
            (true, sums) => {
                cast_slice_mut::<u8, f32>(sums).iter().zip(expected).position(|(a, b)| *a != b)
            }
            (false, sums) => sums.iter().zip(expected).position(|(a, b)| f32::from(*a) != b),
        };
        wrong.map_or(Ok(()), |at| {
            Err(Error::failed(format!("wrong data: value {at} of the sum on rank {}", self.rank)))
        })
    }

    /// Spoils a byte of each block that has come, which shows whether later calls deliver too.
    pub fn spoil(&mut self) {
        for source in self.sources().take(if self.op.is_sum() { 1 } else { usize::MAX }) {
            self.bare.incoming(source).iter_mut().take(1).for_each(|byte| *byte = !*byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use commlayer::InProcess;

    use super::*;

    #[test]
    fn every_collective_passes_only_with_what_it_delivered() {
        let test = |comm: Comm| {
            for (&op, bytes) in Collective::ALL[1..].iter().flat_map(|op| [(op, 7), (op, 120)]) {
                let blocks =
                    Vec::from_iter((1..=if op.is_uneven() { 3 } else { 1 }).map(|n| n * bytes));
                let mut call = CheckedCall::new(&comm, op, 1, &blocks).unwrap();
                call.bare.run().unwrap();
                assert_eq!(call.check(), Ok(()), "{op}");
                call.spoil();
                assert!(comm.any(call.check().is_err()).unwrap(), "{op}");
                call.bare.run().unwrap();
                call.write();
                assert!(comm.any(call.check().is_err()).unwrap(), "{op}");
            }
        };
        InProcess::new(3).run(test).unwrap();
    }
}
