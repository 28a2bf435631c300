//! Puts, gets and atomic additions to a passive target.

use crate::backend::{Synchronization, Window, WindowRequest};
use crate::comm::Resource;
use crate::memory::Block;
use crate::{Comm, Error, Result};
use std::{cell::RefCell, rc::Rc, time::Instant};

crate::choice! {
    /// A one-sided call.
    pub enum Access ("op") {
        /// `MPI_Put`.
        Put = "put",
        /// `MPI_Get`.
        Get = "get",
        /// `MPI_Accumulate`, which atomically adds 1 to a `u64`.
        Accumulate = "accumulate",
    }
}

/// `None` once the window has been closed, or has failed with accesses in flight.
struct Open(RefCell<Option<Box<dyn Window>>>);

impl Resource for Open {
    fn starts(&self) -> Option<u64> {
        self.0.try_borrow().ok()?.as_ref().map(|_| 0)
    }

    fn close(&self, starts: Option<u64>) -> Result<()> {
        match (self.0.try_borrow_mut().ok().and_then(|mut window| window.take()), starts) {
            // SAFETY: the window has been taken, so nothing can lend its memory again.
            (Some(mut window), Some(_)) => unsafe { window.close() },
            (window, _) => {
                std::mem::forget(window);
                Ok(())
            }
        }
    }
}

/// Accesses from rank 0 to rank 1, in batches that each end with `MPI_Win_flush`. Each access of a
/// batch has its own part of the memory on both ranks, as in `osu_put_bw`.
pub struct BareWindow {
    comm: Comm,
    window: Rc<Open>,
    access: Access,
    /// The displacement of rank 1's memory.
    target: usize,
    /// Rank 0's memory, which lies outside the window, and its part for each access.
    own: Block,
    parts: Vec<Block>,
    /// What this rank has in the window.
    bytes: usize,
    /// How often each `u64` has been added to.
    additions: u64,
}

impl BareWindow {
    /// Collective, over at least two ranks. A batch is `batch` accesses of `bytes` each, which
    /// must be 8 for an addition.
    pub fn new(comm: &Comm, access: Access, bytes: usize, batch: usize) -> Result<Self> {
        let comm = comm.duplicate()?;
        comm.require_same("the accesses to a window", &(access, bytes, batch))?;
        let fits = comm.size() > 1 && (access != Access::Accumulate || bytes == 8);
        let Some(total) = bytes.checked_mul(batch).filter(|_| fits) else {
            return Err(Error::Invalid(format!(
                "cannot make {batch} {access}s of {bytes} bytes on {} ranks",
                comm.size()
            )));
        };
        let on = |rank: usize| if comm.rank() == rank { total } else { 0 };
        let own = comm.agree(Block::new(on(0)))?;
        let parts = (0..batch).filter(|_| comm.rank() == 0).map(|at| own.part(at * bytes, bytes));
        let window = comm.window(WindowRequest::new(on(1), Synchronization::Passive))?;
        let target = comm.broadcast(1, &[window.origin()])?[0];
        let window = Rc::new(Open(RefCell::new(Some(window))));
        comm.keep(window.clone())?;
        Ok(Self {
            parts: parts.collect(),
            bytes: on(1),
            comm,
            window,
            access,
            target,
            own,
            additions: 0,
        })
    }

    /// Lends the memory of puts or gets to `visit`: on rank 0 its own, on rank 1 the window's, and
    /// elsewhere none. That of additions is not lent, since only atomics may touch it.
    pub fn with_memory<R>(&mut self, visit: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        let mut copy = self.lend(|memory| memory.to_vec())?;
        // `visit` gets a copy, since it could finalize MPI, which frees the window.
        let result = visit(&mut copy);
        self.lend(|memory| memory.copy_from_slice(&copy)).map(|()| result)
    }

    fn lend<R>(&mut self, visit: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        self.comm.check_alive()?;
        let window = self.window.0.borrow();
        let memory = match (window.as_ref().ok_or(Error::Finalized)?, self.comm.rank()) {
            (window, 1) if self.access != Access::Accumulate => window.memory().part(0, self.bytes),
            _ => self.own.clone(),
        };
        // SAFETY: accesses are made only between the two barriers of `run`, on a communicator that
        // nothing else uses.
        Ok(visit(unsafe { memory.bytes_mut() }))
    }

    /// Whether every addition so far has arrived once. Only rank 1 can find that one has not.
    pub fn additions_are_right(&mut self) -> Result<bool> {
        let mut window = self.window.0.borrow_mut();
        let window = window.as_mut().ok_or(Error::Finalized)?;
        let flags = if self.access == Access::Accumulate { self.bytes / 8 } else { 0 };
        (0..flags).try_fold(true, |is_right, at| {
            // SAFETY: rank 1's memory is so many flags, and the other ranks have none.
            let mut has = |count| unsafe { window.has_reached(self.target + 8 * at, count) };
            Ok(is_right && has(self.additions)? && !has(self.additions + 1)?)
        })
    }

    /// Collective. Makes so many batches, and gives rank 0's time for them in seconds.
    pub fn run(&mut self, batches: u64) -> Result<f64> {
        self.comm.check_alive()?;
        // If anything fails, accesses may still be in flight, so all memory is leaked.
        let window = self.window.0.borrow_mut().take().ok_or(Error::Finalized)?;
        let mut held = std::mem::ManuallyDrop::new((window, self.own.clone()));
        let (window, access) = (&mut held.0, self.access);
        window.synchronize()?;
        self.comm.barrier()?;
        let start = Instant::now();
        for _ in 0..if self.comm.rank() == 0 { batches } else { 0 } {
            for (at, part) in self.parts.iter().enumerate() {
                let place = self.target + at * part.len();
                // SAFETY: each access has its own part of rank 1's memory, which starts on a
                // 64-byte boundary. Nobody else touches either side until the flush.
                unsafe {
                    match access {
                        Access::Put => window.put(part, 1, place)?,
                        Access::Get => window.get(part, 1, place)?,
                        Access::Accumulate => window.raise(1, place)?,
                    }
                }
            }
            window.flush(1)?;
        }
        let seconds = start.elapsed().as_secs_f64();
        self.comm.barrier()?;
        window.synchronize()?;
        self.additions += batches;
        *self.window.0.borrow_mut() = Some(std::mem::ManuallyDrop::into_inner(held).0);
        Ok(seconds)
    }
}
