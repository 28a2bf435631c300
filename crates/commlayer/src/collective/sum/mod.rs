//! Every rank gets the element-wise sum of all ranks' vectors.

mod hypercube;
mod nodesum;
mod ring;
mod stage;

use crate::{Comm, Error, Options, Plan, Report, Result, Schedule, measure};
use stage::{Stage, copy};

algorithms! {
    /// How to sum vectors over P ranks.
    ///
    /// If P is not a power of two, `exchsum` and `halfsum` take one more round at each end.
    #[derive(Default)]
    pub enum SumAlgorithm ("sum");
    fn plan(comm: &Comm, len: usize) -> Result<Vec<Stage>>;

    /// log2 P SWAPs of the whole vector.
    Exchsum = "exchsum" => Ok(hypercube::exchsum(comm.rank(), comm.size(), len)),
    /// 2 log2 P SWAPs, of halving and then doubling length.
    #[default]
    Halfsum = "halfsum" => Ok(hypercube::halfsum(comm.rank(), comm.size(), len)),
    /// 2 (P - 1) SENDRECVs round a ring, each of 1/P of the vector.
    Ringsum = "ringsum" => Ok(ring::ringsum(comm.rank(), comm.size(), len)),
    /// `MPI_Allreduce`.
    Allreduce = "allreduce" => Self::Halfsum.plan(comm, len),
    /// Inside each node, across the nodes, and back, so that few messages leave a node.
    Nodesum = "nodesum" => nodesum::nodesum(comm, len),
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
    Native(Report, crate::Buffer<f64>),
}

/// A planned in-place sum of vectors of a fixed length. It leaves the same bits on every rank.
///
/// Its calls follow the rules of a [`Plan`].
///
/// A slice of the wrong length is refused on that rank alone, before anything is sent; see
/// [`Comm::refuse`].
#[derive(Debug)]
pub struct Sum {
    comm: Comm,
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
        let (options, mut zeros) = (options.into(), Vec::new());
        let make = |options| Self::on_named(comm, algorithm, len, options);
        if algorithm.is_native() {
            return make(options);
        }
        measure::plan(comm, "sum", (algorithm, len), options, make, |sum| {
            zeros.resize(len, 0.0);
            sum.run(&mut zeros)
        })
    }

    /// Collective.
    fn on_named(
        comm: &Comm,
        algorithm: SumAlgorithm,
        len: usize,
        options: Options,
    ) -> Result<Self> {
        let options = match algorithm {
            #[cfg(feature = "mpi")]
            SumAlgorithm::Allreduce if comm.is_mpi() => return Self::native(comm, len),
            SumAlgorithm::Allreduce => super::in_process_equivalent(options),
            _ => options,
        };
        let mut stages = algorithm.plan(comm, len)?;
        stages.resize(stages.len().max(1), Stage::default());
        let plan = Plan::new(comm, &Schedule::from_iter(stages.iter().map(Stage::round)), options)?;
        Ok(Self { comm: comm.clone(), method: Method::Scheduled(plan, stages), len })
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
            internode_messages: if comm.node_members()?.len() < comm.size() { messages } else { 0 },
            bytes,
            buffer_bytes: size_of_val(&*terms),
        };
        Ok(Self { comm: comm.clone(), method: Method::Native(report, terms), len })
    }

    /// Collective. Replaces `values` with the sum over all ranks.
    #[inline]
    pub fn run(&mut self, values: &mut [f64]) -> Result<()> {
        self.start(values)?;
        self.finish(values)
    }

    /// Collective. Writes the sum of all ranks' `terms` to `sums`. Compared with the in-place sum,
    /// this saves one copy with `MPI_Allreduce`, and adds one with the other algorithms.
    pub fn run_into(&mut self, terms: &[f64], sums: &mut [f64]) -> Result<()> {
        self.check(terms).and(self.check(sums))?;
        #[cfg(feature = "mpi")]
        if let Method::Native(report, _) = &self.method {
            return run_native(&self.comm, report, terms, sums);
        }
        copy(sums, terms);
        self.run(sums)
    }

    /// Collective. Sends the first round. Leave `values` alone until [`Self::finish`].
    pub fn start(&mut self, values: &mut [f64]) -> Result<()> {
        self.check(values)?;
        match &mut self.method {
            Method::Scheduled(plan, stages) => plan.start(|outbox| stages[0].pack(values, outbox)),
            #[cfg(feature = "mpi")]
            Method::Native(report, terms) => {
                copy(terms, values);
                run_native(&self.comm, report, terms, values)
            }
        }
    }

    /// Collective. Does the remaining rounds on the `values` that were given to [`Self::start`].
    pub fn finish(&mut self, values: &mut [f64]) -> Result<()> {
        self.check(values)?;
        let Some((plan, stages)) = self.scheduled() else { return Ok(()) };
        for pair in stages.windows(2) {
            plan.advance(|inbox, outbox| pair[0].relay(&pair[1], values, inbox, outbox))?;
        }
        plan.finish(|inbox| stages[stages.len() - 1].unpack(values, inbox))
    }

    /// As [`Plan::progress`]. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.scheduled().map_or(Ok(()), |(plan, _)| plan.progress())
    }

    /// The transport in use, and what an exchange sends. `MPI_Allreduce` counts as one message. Not
    /// collective.
    pub fn report(&self) -> &Report {
        match &self.method {
            Method::Scheduled(plan, _) => plan.report(),
            #[cfg(feature = "mpi")]
            Method::Native(report, _) => report,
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
        let cause = format!("this sum was planned for {len} values, but was given {given}");
        Err(self.comm.refuse(Error::Invalid(cause)))
    }
}

#[cfg(feature = "mpi")]
fn run_native(comm: &Comm, report: &Report, terms: &[f64], sums: &mut [f64]) -> Result<()> {
    let _waiting = comm.profiler().span("wait");
    let (messages, bytes) = (report.messages as u64, report.bytes as u64);
    let internode_messages = report.internode_messages as u64;
    comm.profiler().count(crate::Traffic { messages, bytes, internode_messages });
    comm.collective(|_| comm.mpi_group()?.allreduce(terms, sums))
}
