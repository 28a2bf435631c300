//! The transport `measure`: which transports it tries, and how a plan has them timed.

use super::closures::{self, Operation, Problem};
use super::tuner::{Request, hash_of, no_axes, tune};
use crate::{Comm, Error, Options, Overlap, Protocol, Result, TransportKind};
use std::hash::Hash;
use std::time::Duration;

/// Collective. The transports that `measure` tries on these ranks, the most promising first.
///
/// These are `auto`, and the other built-in and registered transports, with three exceptions. With
/// [`Overlap::Compute`], those that cannot return early are left out. `p2p:simple` is left out,
/// because it takes over MPI's one buffer for buffered sends. OpenSHMEM is tried only if it has
/// [been started](Comm::start_shmem).
pub fn transports(comm: &Comm, overlap: Overlap) -> Result<Vec<TransportKind>> {
    use TransportKind::{Aggregate, Auto, Neighbor, P2p, Persistent, Shared};
    if comm.size() == 1 {
        return Ok(vec![Auto]);
    }
    let is_one_node = comm.node_members()?.len() == comm.size();
    let first = [Auto, Persistent, Shared, Aggregate, P2p(Protocol::IsendIrecv), Neighbor];
    let rest = TransportKind::ALL.iter().copied().filter(|kind| !first.contains(kind));
    let all = first.into_iter().chain(TransportKind::registered()).chain(rest);
    let names = all.filter(|&kind| match kind {
        // There they run the same code as `auto`.
        Shared | Aggregate if is_one_node => false,
        P2p(Protocol::Simple) => false,
        _ if kind.needs_shmem() && !comm.has_shmem() => false,
        _ if kind.transport().needs_mpi() && !comm.is_mpi() => false,
        _ => overlap != Overlap::Compute || kind.transport().can_split(),
    });
    let names: Vec<String> = names.map(|kind| kind.to_string()).collect();
    let names: Vec<String> = comm.broadcast_value(0, Some(&names))?;
    comm.agree(names.iter().map(|name| name.parse()).collect())
}

/// Collective. Plans with `make`, which is never given the transport `measure`: if `options` ask for
/// that, it gets the transport with which `run` is fastest.
///
/// This is how a plan with packing of its own supports `measure`. `run` does one whole exchange on
/// scratch data, packing included. The choice is saved under `name` and `work`, which is whatever
/// describes this rank's exchange, such as its sizes and peers.
///
/// ```
/// use commlayer::{Comm, InProcess, Options, Plan, Result, Schedule, TransportKind, measure};
///
/// /// Plans to swap every second one of `2 * len` values with the other rank.
/// fn strided_swap(comm: &Comm, len: usize, options: Options) -> Result<Plan<f64>> {
///     let schedule = Schedule::swap(1 - comm.rank(), len);
///     let mut scratch = Vec::new();
///     let make = |options| Plan::new(comm, &schedule, options);
///     measure::plan(comm, "strided swap", len, options, make, |plan| {
///         scratch.resize(2 * len, 1.0);
///         plan.start(|outbox| {
///             let values = scratch.iter().step_by(2);
///             outbox.message(0).iter_mut().zip(values).for_each(|(to, from)| *to = *from);
///         })?;
///         plan.finish(|inbox| scratch[..len].copy_from_slice(inbox.message(0)))
///     })
/// }
///
/// InProcess::new(2).try_run(|comm| strided_swap(&comm, 100, TransportKind::Measure.into()).map(drop))?;
/// # Ok::<(), commlayer::Error>(())
/// ```
pub fn plan<P>(
    comm: &Comm,
    name: &str,
    work: impl Hash,
    options: Options,
    mut make: impl FnMut(Options) -> Result<P>,
    mut run: impl FnMut(&mut P) -> Result<()>,
) -> Result<P> {
    let Some(starts) = candidates(comm, options)? else {
        let is_measured = options.transport == TransportKind::Measure;
        return make(if is_measured {
            options.with_transport(TransportKind::Auto)
        } else {
            options
        });
    };
    let request =
        Request { name, work: hash_of((work, options)), starts, axes: 0, along: &no_axes };
    let make = &mut |name: &str| make(options.with_transport(name.parse()?));
    Ok(tune(comm, request, make, &mut run)?.prepared)
}

/// Collective. The names of the transports to time, if there is anything to measure.
fn candidates(comm: &Comm, options: Options) -> Result<Option<Vec<String>>> {
    comm.require_same("a plan's options", &options)?;
    if options.transport != TransportKind::Measure || comm.size() == 1 {
        return Ok(None);
    }
    Ok(Some(transports(comm, options.overlap)?.iter().map(TransportKind::to_string).collect()))
}

/// Collective. The seconds of an operation with each of `candidates` that is available, fastest
/// first. Nothing is saved.
pub(crate) fn time_options<'a>(
    comm: &Comm,
    candidates: &[Options],
    budget: Duration,
    set_up: &dyn Fn(Options) -> Result<Operation<'a>>,
) -> Result<Vec<(Options, f64)>> {
    comm.require_same("the candidates and the budget", &(candidates, budget))?;
    let starts: Vec<String> = (0..candidates.len()).map(|index| index.to_string()).collect();
    let find = |label: &str| candidates[label.parse::<usize>().expect("a label is an index")];
    let set_up = &|label: &str| -> Result<Operation<'_>> { set_up(find(label)) };
    let problem = Problem { starts, axes: 0, along: &no_axes, set_up, is_exhaustive: true };
    let outcome = closures::search(comm, &problem, Some(budget))?;
    let mut errors = outcome.skipped.into_iter().map(|(_, error)| error);
    match errors.find(|error| !matches!(error, Error::Unavailable(_))) {
        Some(error) => Err(error),
        None => Ok(outcome.timings.iter().map(|(label, time)| (find(label), *time)).collect()),
    }
}
