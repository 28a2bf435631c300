//! A schedule made ready to run on a transport.

mod driver;
mod tune;

pub use tune::{Timing, time_transports};
pub(crate) use tune::{read_all, write_all};

use crate::memory::Layout;
use crate::schedule::Routing;
use crate::transport::{Transport, auto};
use crate::{
    Buffer, Comm, Element, Error, Inbox, Options, Outbox, ProfileMode, Result, Schedule, Traffic,
    TransportKind, measure,
};
use driver::{Driver, State};
use std::{cell::RefCell, fmt, marker::PhantomData, rc::Rc};

/// What planning made of a schedule, on this rank.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The transport in use; never `auto` or `measure`.
    pub transport: String,
    /// Whether `start` returns while messages are in flight. If not, `start` completes the whole
    /// first round.
    pub splits: bool,
    /// How many messages one exchange sends to other ranks.
    pub messages: usize,
    /// How many of them go through shared memory with no call to MPI.
    pub shared_messages: usize,
    /// How many messages leave this rank for other nodes, counting messages that the transport
    /// joins as one.
    pub internode_messages: usize,
    /// The payload that one exchange sends to other ranks.
    pub bytes: usize,
    /// The memory that the plan holds.
    pub buffer_bytes: usize,
}

/// Where the caller's messages of one round lie.
struct RoundLayout {
    outbox: Layout,
    inbox: Layout,
    /// Messages to this rank itself are packed here, and lent back as received.
    own: Buffer,
    traffic: Traffic,
}

/// An exchange of elements of type `T` that can be run again and again, allocating nothing.
///
/// The plan owns the message buffers, and your closures borrow them to pack and unpack. One
/// exchange is [`start`](Self::start), [`advance`](Self::advance) for each further round, and
/// [`finish`](Self::finish). These calls are collective in the weak sense that all ranks make them
/// in the same order; they wait only as long as the transport requires. Several plans may be in
/// flight at once.
///
/// Dropping a plan never communicates, even half-way through an exchange; see [`Comm::collect`].
pub struct Plan<T> {
    driver: Rc<RefCell<Driver>>,
    layouts: Vec<RoundLayout>,
    comm: Comm,
    report: Report,
    _elements: PhantomData<T>,
}

impl<T: Element> Plan<T> {
    /// Collective; `options` must be the same on all ranks, and the schedules must fit together.
    /// Any error is returned on all ranks.
    ///
    /// With the transport `measure`, each timed exchange writes every value that it sends and reads
    /// every value that it receives. To have your own packing timed instead, use [`measure::plan`].
    pub fn new(comm: &Comm, schedule: &Schedule, options: impl Into<Options>) -> Result<Self> {
        let make = |options| Self::on_named(comm, schedule, options);
        let work = (schedule, size_of::<T>());
        measure::plan(comm, "plan", work, options.into(), make, Self::rehearse)
    }

    /// Collective. Runs on the transport that the `options` name, which is not `measure`.
    fn on_named(comm: &Comm, schedule: &Schedule, options: Options) -> Result<Self> {
        if options.transport.needs_shmem() && !cfg!(feature = "shmem") {
            // Its error names the feature, which matters more than the kind of ranks.
            comm.start_shmem()?;
        }
        Self::build(comm, schedule, options.transport.transport(), options)
    }

    /// Collective. As [`Self::new`], on your own transport, which need not be registered, and with
    /// no overlap.
    pub fn with_transport(
        comm: &Comm,
        schedule: &Schedule,
        transport: &dyn Transport,
    ) -> Result<Self> {
        comm.require_same("a plan's transport", &transport.name())?;
        Self::build(comm, schedule, transport, Options::default())
    }

    /// Collective. Runs on `transport`, whichever the `options` name.
    fn build(
        comm: &Comm,
        schedule: &Schedule,
        transport: &dyn Transport,
        Options { overlap, put_threads, .. }: Options,
    ) -> Result<Self> {
        if put_threads == 0 {
            return Err(Error::Invalid("put-threads must be at least 1".into()));
        }
        if transport.needs_mpi() && !comm.is_mpi() {
            return Err(Error::Unavailable(format!(
                "{} needs MPI ranks, not in-process ones; start a build with the `mpi` feature \
                 under mpirun, or choose another transport",
                transport.name()
            )));
        }
        comm.collect()?;
        let routing = Routing::new::<T>(comm, schedule, transport.packing(), overlap, put_threads)?;
        let (driver, layouts, report) = assemble(comm, routing, transport)?;
        Ok(Self { driver, layouts, comm: comm.clone(), report, _elements: PhantomData })
    }

    /// Collective. Calls `pack` to fill the first round's messages, and sends them.
    #[inline(always)]
    pub fn start(&mut self, pack: impl FnOnce(&mut Outbox<'_, T>)) -> Result<()> {
        match self.comm.profiler().mode() {
            ProfileMode::Off => self.start_as::<false>(pack),
            _ => rarely(|| self.start_as::<true>(pack)),
        }
    }

    #[inline(always)]
    fn start_as<const TIMED: bool>(&mut self, pack: impl FnOnce(&mut Outbox<'_, T>)) -> Result<()> {
        self.comm.check_alive()?;
        let mut driver = self.driver.borrow_mut();
        if driver.state() != State::IDLE {
            return Err(self.out_of_turn("start", driver.state()));
        }
        let (layout, profiler) = (&mut self.layouts[0], self.comm.profiler());
        driver.run(
            State::flying(0),
            #[inline(always)]
            |exchange| {
                let _waiting = profiler.span_if::<TIMED>("wait");
                let outgoing = exchange.open()?;
                let packing = profiler.span_if::<TIMED>("pack");
                pack(&mut Outbox::new(&layout.outbox, &mut layout.own, outgoing)?);
                drop(packing);
                exchange.post(0)?;
                // A peer may be waiting for the message, so the counting comes after it.
                profiler.count(layout.traffic);
                Ok(())
            },
        )
    }

    /// Collective. Waits for the round in flight, calls `relay` with the received messages and
    /// those of the next round, and sends the next round.
    #[inline]
    pub fn advance(&mut self, relay: impl FnOnce(&Inbox<'_, T>, &mut Outbox<'_, T>)) -> Result<()> {
        self.comm.check_alive()?;
        let mut driver = self.driver.borrow_mut();
        let Some(round) = driver.state().round().filter(|round| round + 1 < self.layouts.len())
        else {
            return Err(self.out_of_turn("advance", driver.state()));
        };
        let (done, coming) = self.layouts.split_at_mut(round + 1);
        let (layout, next, profiler) = (&done[round], &mut coming[0], self.comm.profiler());
        driver.run(State::flying(round + 1), |exchange| {
            let _waiting = profiler.span("wait");
            exchange.wait(round)?;
            exchange.reserve(round + 1)?;
            let buffers = exchange.buffers(Some(round + 1), Some(round));
            let packing = profiler.span("pack");
            relay(
                &Inbox::new(&layout.inbox, &layout.own, buffers.incoming)?,
                &mut Outbox::new(&next.outbox, &mut next.own, buffers.outgoing)?,
            );
            drop(packing);
            exchange.release(round)?;
            profiler.count(next.traffic);
            exchange.post(round + 1)
        })
    }

    /// Collective. Waits for the last round, and calls `unpack` with its messages.
    #[inline(always)]
    pub fn finish<R>(&mut self, unpack: impl FnOnce(&Inbox<'_, T>) -> R) -> Result<R> {
        match self.comm.profiler().mode() {
            ProfileMode::Off => self.finish_as::<false, R>(unpack),
            _ => rarely(|| self.finish_as::<true, R>(unpack)),
        }
    }

    #[inline(always)]
    fn finish_as<const TIMED: bool, R>(
        &mut self,
        unpack: impl FnOnce(&Inbox<'_, T>) -> R,
    ) -> Result<R> {
        self.comm.check_alive()?;
        let mut driver = self.driver.borrow_mut();
        let round = self.layouts.len() - 1;
        if driver.state() != State::flying(round) {
            return Err(self.out_of_turn("finish", driver.state()));
        }
        let (layout, profiler) = (&self.layouts[round], self.comm.profiler());
        driver.run(
            State::IDLE,
            #[inline(always)]
            |exchange| {
                let _waiting = profiler.span_if::<TIMED>("wait");
                let incoming = exchange.arrive(round)?;
                let packing = profiler.span_if::<TIMED>("pack");
                let result = unpack(&Inbox::new(&layout.inbox, &layout.own, incoming)?);
                drop(packing);
                exchange.release(round)?;
                Ok(result)
            },
        )
    }

    /// Makes progress on the messages in flight, without blocking. Many MPI libraries move long
    /// messages only inside their calls, so call this now and then during long work. Not
    /// collective.
    pub fn progress(&mut self) -> Result<()> {
        self.comm.check_alive()?;
        let mut driver = self.driver.borrow_mut();
        match driver.state() {
            state @ (State::BROKEN | State::CLOSED) => Err(self.out_of_turn("progress", state)),
            state => driver.run(state, |exchange| exchange.progress()),
        }
    }

    /// How many rounds an exchange has. Not collective.
    pub fn rounds(&self) -> usize {
        self.layouts.len()
    }

    /// What planning made of the schedule. Not collective.
    pub fn report(&self) -> &Report {
        &self.report
    }

    #[cold]
    fn out_of_turn(&self, call: &str, state: State) -> Error {
        let due = match (state, state.round()) {
            (State::CLOSED, _) => return Error::Finalized,
            (State::IDLE, _) => "no exchange is in flight; call `start` first",
            (_, None) => "an earlier call on it failed; make a new plan",
            (_, Some(round)) if round + 1 < self.layouts.len() => {
                "it has more rounds; call `advance`"
            }
            (_, Some(_)) => "its last round is in flight; call `finish`",
        };
        self.comm.refuse(Error::Invalid(format!("`{call}` was called on a plan, but {due}")))
    }
}

impl<T> fmt::Debug for Plan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(&self.report).finish()
    }
}

/// Keeps a path out of the way of untimed small messages, which notice every instruction.
#[cold]
fn rarely<R>(path: impl FnOnce() -> R) -> R {
    path()
}

/// Collective. The part of planning that does not depend on the type of the elements.
fn assemble(
    comm: &Comm,
    Routing { route, layouts }: Routing,
    transport: &dyn Transport,
) -> Result<(Rc<RefCell<Driver>>, Vec<RoundLayout>, Report)> {
    let node = comm.node_members()?;
    let layouts = layouts.into_iter().enumerate().map(|(round, [outbox, inbox])| {
        let sent = route.sends(round).messages().iter().filter(|sent| sent.peer != comm.rank());
        let traffic = sent.fold(Traffic::default(), |traffic, sent| {
            let internode_messages = node.binary_search(&sent.peer).is_err().into();
            traffic + Traffic { messages: 1, bytes: sent.bytes as u64, internode_messages }
        });
        Ok(RoundLayout { own: Buffer::new(outbox.own_bytes())?, outbox, inbox, traffic })
    });
    let mut layouts: Vec<_> = comm.agree(layouts.collect::<Result<_>>())?;
    let (transport, exchange) = comm.agree(match transport.name() {
        name if name == TransportKind::Auto.to_string() => auto::choose(comm, &route),
        name => transport.plan(comm, &route).map(|exchange| (name, exchange)),
    })?;
    for (round, RoundLayout { traffic, .. }) in layouts.iter_mut().enumerate() {
        let joined = exchange.internode_messages(round).map(|count| count as u64);
        traffic.internode_messages = joined.unwrap_or(traffic.internode_messages);
    }
    let traffic =
        layouts.iter().fold(Traffic::default(), |traffic, layout| traffic + layout.traffic);
    let report = Report {
        transport,
        splits: exchange.splits(),
        messages: traffic.messages as usize,
        internode_messages: traffic.internode_messages as usize,
        shared_messages: exchange.shared_messages(),
        bytes: traffic.bytes as usize,
        buffer_bytes: exchange.buffer_bytes()
            + layouts.iter().map(|layout| layout.own.len()).sum::<usize>(),
    };
    let driver = Rc::new(RefCell::new(Driver::new(exchange, layouts.len())));
    comm.keep(driver.clone())?;
    Ok((driver, layouts, report))
}
