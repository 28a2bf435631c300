//! Sums over all ranks.

use std::ffi::{c_char, c_int};

use commlayer::{Accumulator, Comm, ExactSum, Report, Result, Sum, SumAlgorithm};

use crate::array::{HALOSPEC_F64, Lent};
use crate::comm::{Communicator, on_comm};
use crate::exchange::{Exchange, Phase, Plan, first};
use crate::handles::create;
use crate::settings::{self, Method};

impl Plan for Sum {
    fn act(&mut self, phase: Phase, arrays: Vec<Lent>) -> Result<()> {
        let [values] = first(arrays);
        match phase {
            Phase::Start => self.start(values),
            Phase::Finish => self.finish(values),
            Phase::Whole => self.run(values),
        }
    }

    fn progress(&mut self) -> Result<()> {
        self.progress()
    }

    fn report(&self) -> &Report {
        self.report()
    }
}

/// An exact sum, with the terms that were given to its start.
struct Exact(ExactSum, Vec<Accumulator>);

impl Plan for Exact {
    fn act(&mut self, phase: Phase, mut arrays: Vec<Lent>) -> Result<()> {
        let sums = if let Phase::Start = phase { None } else { Some(arrays.pop()) };
        if !matches!(phase, Phase::Finish) {
            self.1.clear();
            self.1.resize_with(arrays.len(), Accumulator::new);
            self.1.iter_mut().zip(arrays).for_each(|(sum, terms)| sum.add_all(terms.values()));
        }
        sums.map_or(Ok(()), |sums| self.0.run(&self.1, sums.unwrap_or_default().values()))
    }

    fn progress(&mut self) -> Result<()> {
        Ok(())
    }

    fn report(&self) -> &Report {
        self.0.report()
    }
}

/// # Safety
/// The pointers must be null or valid.
unsafe fn plan(
    comm: *const Communicator,
    settings: *const c_char,
    sum: *mut *mut Exchange,
    make: impl FnOnce(&Comm, SumAlgorithm, &Method) -> Result<Exchange>,
) -> c_int {
    // SAFETY: the caller makes the same promise.
    on_comm(comm, |comm| unsafe {
        let method: Method = settings::read(comm, settings)?;
        let algorithm =
            || method.algorithm.as_deref().map_or(Ok(SumAlgorithm::Exchsum), str::parse);
        create(comm, sum, algorithm, |algorithm| make(comm, algorithm, &method))
    })
}

/// Collective. Plans the sum of `len` doubles over all ranks, as MPI_Allreduce does in place. Every
/// call takes the one array; leave it alone between a start and its finish.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_sum(
    comm: *const Communicator,
    len: usize,
    settings: *const c_char,
    sum: *mut *mut Exchange,
) -> c_int {
    let make = |comm: &Comm, algorithm, method: &Method| {
        Ok(Exchange::new(Sum::new(comm, algorithm, len, method.options())?, HALOSPEC_F64, [1; 3]))
    };
    // SAFETY: the host vouches for its pointers.
    unsafe { plan(comm, settings, sum, make) }
}

/// Collective. Plans `count` sums that have the same bits however the terms are divided among the
/// ranks. halospec_run takes `count` arrays of doubles, of any lengths, and then one array for the
/// `count` results. halospec_start takes the terms alone, and halospec_finish the results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_exact_sum(
    comm: *const Communicator,
    count: usize,
    settings: *const c_char,
    sum: *mut *mut Exchange,
) -> c_int {
    let make = |comm: &Comm, algorithm, method: &Method| {
        let plan = Exact(ExactSum::new(comm, algorithm, count, method.options())?, Vec::new());
        Ok(Exchange::new(plan, HALOSPEC_F64, [count, 1, count + 1]))
    };
    // SAFETY: the host vouches for its pointers.
    unsafe { plan(comm, settings, sum, make) }
}
