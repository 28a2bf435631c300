//! Moves an array from one layout of boxes to another.

mod boxes;
#[allow(unsafe_code)]
mod copy;
mod layout;
mod mover;
mod tuning;

pub use layout::ArrayLayout;

use crate::measure::Findings;
use crate::{Comm, Element, Options, Report, Result, TransposeAlgorithm};
use bytemuck::{cast_slice, cast_slice_mut};
use mover::{Mover, Parts};
use std::marker::PhantomData;

/// A planned move of an array of `T` from one [`ArrayLayout`] to another, which may also put its
/// axes in another order.
///
/// It reads and writes the caller's own arrays, allocates nothing, and packs with the communicator's
/// [threads](Comm::threads). [`start`](Self::start) and [`finish`](Self::finish) follow the rules of
/// a [`Plan`](crate::Plan).
///
/// ```
/// use commlayer::{ArrayLayout, InProcess, Redistribute};
///
/// InProcess::new(3).try_run(|comm| {
///     let rows = ArrayLayout::slabs(&comm, [4, 5], 0);
///     let columns = ArrayLayout::slabs(&comm, [4, 5], 1).with_order([1, 0]);
///     let mut plan = Redistribute::new(&comm, &rows, &columns)?;
///
///     let value = |[i, j]: [usize; 2]| (10 * i + j) as f32;
///     let before: Vec<f32> = rows.indices().map(value).collect();
///     let mut after = vec![0.0; columns.len()];
///     plan.run(&before, &mut after)?;
///     assert!(columns.indices().map(value).eq(after));
///     Ok::<(), commlayer::Error>(())
/// })?;
/// # Ok::<(), commlayer::Error>(())
/// ```
#[derive(Debug)]
pub struct Redistribute<T> {
    mover: Mover,
    _elements: PhantomData<T>,
}

impl<T: Element> Redistribute<T> {
    /// Collective. Plans the move with the default algorithm and transport.
    ///
    /// Both layouts must have the same shape, and each must have the same order on all ranks. In
    /// each, every element must belong to exactly one rank. Any error is returned on all ranks.
    pub fn new<const N: usize>(
        comm: &Comm,
        from: &ArrayLayout<N>,
        to: &ArrayLayout<N>,
    ) -> Result<Self> {
        Self::with_method(comm, from, to, TransposeAlgorithm::default(), Options::default())
    }

    /// Collective. As [`Self::new`], with an `algorithm` and `options` that are the same on all
    /// ranks. `alltoall` needs blocks of one length, so it pads them all to the longest. The
    /// transport `measure` times whole moves of scratch arrays, packing included.
    pub fn with_method<const N: usize>(
        comm: &Comm,
        from: &ArrayLayout<N>,
        to: &ArrayLayout<N>,
        algorithm: TransposeAlgorithm,
        options: impl Into<Options>,
    ) -> Result<Self> {
        let mover = Self::parts(comm, from, to)?.plan_or_measure(algorithm, options.into())?;
        Ok(Self { mover, _elements: PhantomData })
    }

    /// Collective. As [`Self::new`], with the algorithm and the transport that move scratch arrays
    /// fastest. [`Comm::with_tuning`] sets the budget, and the file that keeps the choice.
    pub fn tuned<const N: usize>(
        comm: &Comm,
        from: &ArrayLayout<N>,
        to: &ArrayLayout<N>,
    ) -> Result<(Self, Findings)> {
        let (mover, findings) = Self::parts(comm, from, to)?.fastest()?;
        Ok((Self { mover, _elements: PhantomData }, findings))
    }

    /// Collective.
    fn parts<const N: usize>(
        comm: &Comm,
        from: &ArrayLayout<N>,
        to: &ArrayLayout<N>,
    ) -> Result<Parts> {
        const { assert!(size_of::<T>() > 0, "elements must have a size") };
        let held = |layout: &ArrayLayout<N>| comm.agree(layout.erased(comm.rank(), size_of::<T>()));
        Parts::new(comm, size_of::<T>(), held(from)?, held(to)?)
    }

    /// Collective. Copies this rank's part of `from` to wherever it belongs, and fills `to`.
    pub fn run(&mut self, from: &[T], to: &mut [T]) -> Result<()> {
        self.start(from, to)?;
        self.finish(to)
    }

    /// Collective. Sends the other ranks their parts of `from`, and copies the part that stays on
    /// this rank to `to`. Afterwards `from` may be changed.
    pub fn start(&mut self, from: &[T], to: &mut [T]) -> Result<()> {
        self.mover.check_len(0, from.len())?;
        self.mover.check_len(1, to.len())?;
        self.mover.start(cast_slice(from), cast_slice_mut(to))
    }

    /// Collective. Waits for the other ranks' parts, and writes them to `to`, which must be the
    /// array that [`Self::start`] was given.
    pub fn finish(&mut self, to: &mut [T]) -> Result<()> {
        self.mover.check_len(1, to.len())?;
        self.mover.finish(cast_slice_mut(to))
    }

    /// As [`Plan::progress`](crate::Plan::progress). Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.mover.transpose.progress()
    }

    /// The algorithm in use. Not collective.
    pub fn algorithm(&self) -> TransposeAlgorithm {
        self.mover.algorithm
    }

    /// The transport in use, and what an exchange sends. Not collective.
    pub fn report(&self) -> &Report {
        self.mover.transpose.report()
    }
}
