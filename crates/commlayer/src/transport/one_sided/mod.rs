//! The transports that put and get. Each is written once, on a [`Window`].
//!
//! They share the layout of a route in a window, and differ in how they synchronise.

mod fence;
mod get;
mod layout;
mod pscw;
mod signal;

pub(super) use fence::PutWithFence;
pub use get::GetOnFlag;
pub(super) use pscw::PutWithPscw;
pub use signal::PutWithFlag;

use crate::transport::{Buffers, CallOrder, Exchange, Phase, Route, Window, WindowRequest};
use crate::{Comm, Result};
use layout::{Direction, RouteWindow};

/// Collective. Makes a window on all ranks, or fails on all.
pub type OpenWindow = fn(&Comm, WindowRequest) -> Result<Box<dyn Window>>;

/// A kind of window, and the name of a transport on it.
#[derive(Clone, Copy, Debug)]
pub struct WindowSource {
    name: &'static str,
    open: OpenWindow,
    needs_mpi: bool,
    has_put_threads: bool,
}

impl WindowSource {
    /// For windows of the caller's. `needs_mpi` says whether in-process ranks lack them.
    ///
    /// # Safety
    /// `open` must give a new window of the requested size, whose ranks are the communicator's.
    pub const unsafe fn new(name: &'static str, open: OpenWindow, needs_mpi: bool) -> Self {
        Self { name, open, needs_mpi, has_put_threads: false }
    }

    /// The windows of [`Comm::window`].
    const fn of_comm(name: &'static str) -> Self {
        Self { name, open: Comm::window, needs_mpi: false, has_put_threads: true }
    }

    /// The windows of [`Comm::shmem_window`].
    const fn of_shmem(name: &'static str) -> Self {
        Self { name, open: Comm::shmem_window, needs_mpi: true, has_put_threads: false }
    }
}

pub(super) const RMA_SIGNAL: WindowSource = WindowSource::of_comm("rma:signal");
pub(super) const RMA_GET: WindowSource = WindowSource::of_comm("rma:get");
pub(super) const SHMEM_PUT: WindowSource = WindowSource::of_shmem("shmem:put");
pub(super) const SHMEM_GET: WindowSource = WindowSource::of_shmem("shmem:get");

/// How one transport synchronises. Its methods are those of [`Exchange`].
///
/// # Safety
/// Callers must keep the order that [`CallOrder`] checks. In return, no put or get may touch a
/// round's send buffer from `reserve` to `post`, or write its receive buffer from `wait` to
/// `release`.
unsafe trait Handshake: 'static {
    unsafe fn reserve(&mut self, _window: &mut RouteWindow, _round: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn post(&mut self, window: &mut RouteWindow, round: usize) -> Result<()>;
    unsafe fn wait(&mut self, window: &mut RouteWindow, round: usize) -> Result<()>;

    unsafe fn release(&mut self, _window: &mut RouteWindow, _round: usize) -> Result<()> {
        Ok(())
    }
}

struct OneSided<H> {
    window: RouteWindow,
    handshake: H,
    order: CallOrder,
}

/// Collective. `handshake` is called once the window has been made.
fn plan<H: Handshake>(
    comm: &Comm,
    route: &Route,
    source: WindowSource,
    direction: Direction,
    handshake: impl FnOnce(&mut RouteWindow) -> Result<H>,
) -> Result<Box<dyn Exchange>> {
    comm.require_same("a plan's transport and rounds", &(source.name, direction, route.rounds()))?;
    let mut window = RouteWindow::new(comm, route, source.open, direction)?;
    let handshake = handshake(&mut window)?;
    Ok(Box::new(OneSided { window, handshake, order: CallOrder::new(route.rounds()) }))
}

impl<H: Handshake> Exchange for OneSided<H> {
    fn reserve(&mut self, round: usize) -> Result<()> {
        let Self { window, handshake, order } = self;
        // SAFETY: the call is in order.
        order.step(Phase::Reserve, round, || unsafe { handshake.reserve(window, round) })
    }

    fn buffers(&mut self, sending: Option<usize>, received: Option<usize>) -> Buffers<'_> {
        self.order.assert_lendable(sending, received);
        // SAFETY: at these points of their rounds, the handshake keeps puts and gets away.
        unsafe { self.window.lend(sending, received) }
    }

    fn post(&mut self, round: usize) -> Result<()> {
        let Self { window, handshake, order } = self;
        // SAFETY: the call is in order.
        order.step(Phase::Post, round, || unsafe { handshake.post(window, round) })
    }

    fn wait(&mut self, round: usize) -> Result<()> {
        let Self { window, handshake, order } = self;
        // SAFETY: the call is in order.
        order.step(Phase::Wait, round, || unsafe { handshake.wait(window, round) })
    }

    fn release(&mut self, round: usize) -> Result<()> {
        let Self { window, handshake, order } = self;
        order.step(Phase::Release, round, || {
            // SAFETY: the call is in order, and it ends the round's turn.
            unsafe { handshake.release(window, round).map(|()| window.end_turn(round)) }
        })
    }

    fn progress(&mut self) -> Result<()> {
        self.window.progress()
    }

    fn close(&mut self) -> Result<()> {
        self.order.close()?;
        // SAFETY: no round is in flight, and from now on none can start or be lent.
        unsafe { self.window.close() }
    }

    fn splits(&self) -> bool {
        true
    }

    fn buffer_bytes(&self) -> usize {
        self.window.bytes()
    }
}
