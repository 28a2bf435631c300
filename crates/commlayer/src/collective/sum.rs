//! Every rank gets the element-wise sum of all ranks' vectors.

use super::sum_rounds::{self, Stage};
use crate::{Comm, Error, Options, Plan, Report, Result, Round, Schedule};

/// Values that are summed and then passed on while they are still in the first-level cache.
const CHUNK: usize = 512;

crate::choice! {
    /// How to sum vectors over P ranks.
    ///
    /// If P is not a power of two, `exchsum` and `halfsum` take one more round at each end.
    #[derive(Default)]
    pub enum SumAlgorithm ("sum") {
        /// log2 P SWAPs of the whole vector.
        Exchsum = "exchsum",
        /// 2 log2 P SWAPs, of halving and then doubling length.
        #[default]
        Halfsum = "halfsum",
        /// 2 (P - 1) SENDRECVs round a ring, each of 1/P of the vector.
        Ringsum = "ringsum",
        /// `MPI_Allreduce`.
        Allreduce = "allreduce",
    }
}

impl SumAlgorithm {
    /// Whether it is MPI's own, and so ignores the transport. In-process ranks run `halfsum` on
    /// `p2p:isend-irecv` in its place, and their [`Report`] says so.
    pub fn is_native(self) -> bool {
        self == Self::Allreduce
    }
}

#[derive(Debug)]
enum Method {
    Scheduled(Plan<f64>, Vec<Stage>),
    #[cfg(feature = "mpi")]
    /// `MPI_IN_PLACE` is a macro that the bindings lack, so the terms are copied to a buffer.
    Native(Comm, Report, crate::Buffer<f64>),
}

/// A planned sum of vectors of one length, in place. It leaves the same bits on every rank.
///
/// Its calls follow the rules of a [`Plan`].
///
/// A slice of the wrong length is refused on that rank alone, before anything is sent.
#[derive(Debug)]
pub struct Sum {
    method: Method,
    len: usize,
}

impl Sum {
    /// Collective; all arguments must be the same on all ranks.
    pub fn new(
        comm: &Comm,
        algorithm: SumAlgorithm,
        len: usize,
        options: impl Into<Options>,
    ) -> Result<Self> {
        comm.require_same("a sum's algorithm and length", &(algorithm, len))?;
        let (rank, size, mut options) = (comm.rank(), comm.size(), options.into());
        let mut stages = match algorithm {
            SumAlgorithm::Exchsum => sum_rounds::exchsum(rank, size, len),
            SumAlgorithm::Halfsum => sum_rounds::halfsum(rank, size, len),
            SumAlgorithm::Ringsum => sum_rounds::ringsum(rank, size, len),
            #[cfg(feature = "mpi")]
            SumAlgorithm::Allreduce if comm.is_mpi() => return Self::native(comm, len),
            SumAlgorithm::Allreduce => {
                options = super::in_process_equivalent(options);
                sum_rounds::halfsum(rank, size, len)
            }
        };
        stages.resize(stages.len().max(1), Stage::default());
        let rounds = stages.iter().map(|stage| {
            let mut round = Round::new();
            round.send(0, stage.to, stage.sent.len());
            round.receive(0, stage.from, stage.received.len());
            round
        });
        let plan = Plan::new(comm, &Schedule::from_iter(rounds), options)?;
        Ok(Self { method: Method::Scheduled(plan, stages), len })
    }

    #[cfg(feature = "mpi")]
    fn native(comm: &Comm, len: usize) -> Result<Self> {
        let terms = comm.agree(crate::Buffer::new(len))?;
        let messages = usize::from(comm.size() > 1 && len > 0);
        let (transport, bytes) = ("MPI_Allreduce".into(), messages * size_of_val(&*terms));
        let report = Report {
            transport,
            splits: false,
            messages,
            shared_messages: 0,
            bytes,
            buffer_bytes: size_of_val(&*terms),
        };
        Ok(Self { method: Method::Native(comm.clone(), report, terms), len })
    }

    /// Collective. Replaces `values` with the sum over all ranks.
    #[inline]
    pub fn run(&mut self, values: &mut [f64]) -> Result<()> {
        self.start(values)?;
        self.finish(values)
    }

    /// Collective. Writes the sum of all ranks' `terms` to `sums`. This saves `MPI_Allreduce` a copy,
    /// and costs the other algorithms one.
    pub fn run_into(&mut self, terms: &[f64], sums: &mut [f64]) -> Result<()> {
        self.check(terms).and(self.check(sums))?;
        #[cfg(feature = "mpi")]
        if let Method::Native(comm, report, _) = &self.method {
            return run_native(comm, report, terms, sums);
        }
        copy(sums, terms);
        self.run(sums)
    }

    /// Collective. Sends the first round. Leave `values` alone until [`Self::finish`].
    pub fn start(&mut self, values: &mut [f64]) -> Result<()> {
        self.check(values)?;
        match &mut self.method {
            Method::Scheduled(plan, stages) => {
                plan.start(|outbox| copy(outbox.message(0), &values[stages[0].sent.clone()]))
            }
            #[cfg(feature = "mpi")]
            Method::Native(comm, report, terms) => {
                copy(terms, values);
                run_native(comm, report, terms, values)
            }
        }
    }

    /// Collective. Does the remaining rounds on the `values` that were given to [`Self::start`].
    pub fn finish(&mut self, values: &mut [f64]) -> Result<()> {
        self.check(values)?;
        let Some((plan, stages)) = self.scheduled() else { return Ok(()) };
        for pair in stages.windows(2) {
            plan.advance(|inbox, outbox| {
                relay(values, &pair[0], inbox.message(0), &pair[1], outbox.message(0));
            })?;
        }
        let last = &stages[stages.len() - 1];
        plan.finish(|inbox| absorb(&mut values[last.received.clone()], inbox.message(0), last.adds))
    }

    /// As [`Plan::progress`]. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.scheduled().map_or(Ok(()), |(plan, _)| plan.progress())
    }

    /// What planning made of it. `MPI_Allreduce` counts as one message. Not collective.
    pub fn report(&self) -> &Report {
        match &self.method {
            Method::Scheduled(plan, _) => plan.report(),
            #[cfg(feature = "mpi")]
            Method::Native(_, report, _) => report,
        }
    }

    fn scheduled(&mut self) -> Option<(&mut Plan<f64>, &[Stage])> {
        match &mut self.method {
            Method::Scheduled(plan, stages) => Some((plan, stages)),
            #[cfg(feature = "mpi")]
            Method::Native(..) => None,
        }
    }

    #[inline]
    fn check(&self, values: &[f64]) -> Result<()> {
        let (given, len) = (values.len(), self.len);
        if given == len {
            return Ok(());
        }
        Err(Error::Invalid(format!("this sum was planned for {len} values, but was given {given}")))
    }
}

#[cfg(feature = "mpi")]
fn run_native(comm: &Comm, report: &Report, terms: &[f64], sums: &mut [f64]) -> Result<()> {
    let _waiting = comm.profiler().span("wait");
    let (messages, bytes) = (report.messages as u64, report.bytes as u64);
    comm.profiler().count(crate::Traffic { messages, bytes });
    crate::backend::mpi::allreduce(comm, terms, sums)
}

#[inline]
fn copy(to: &mut [f64], from: &[f64]) {
    match (to, from) {
        ([to], [from]) => *to = *from,
        (to, from) => to.copy_from_slice(from),
    }
}

#[inline]
fn absorb(values: &mut [f64], arrived: &[f64], adds: bool) {
    if adds {
        values.iter_mut().zip(arrived).for_each(|(value, arrived)| *value += arrived);
    } else {
        copy(values, arrived);
    }
}

/// Absorbs one stage's message and packs the next stage's, passing over the values once.
fn relay(values: &mut [f64], stage: &Stage, arrived: &[f64], next: &Stage, outgoing: &mut [f64]) {
    let mut pack = |values: &[f64], start: usize, end: usize| {
        let (start, end) = (start.max(next.sent.start), end.min(next.sent.end));
        if start < end {
            copy(
                &mut outgoing[start - next.sent.start..end - next.sent.start],
                &values[start..end],
            );
        }
    };
    pack(values, 0, stage.received.start);
    for (start, arrived) in stage.received.clone().step_by(CHUNK).zip(arrived.chunks(CHUNK)) {
        absorb(&mut values[start..start + arrived.len()], arrived, stage.adds);
        pack(values, start, start + arrived.len());
    }
    pack(values, stage.received.end, usize::MAX);
}
