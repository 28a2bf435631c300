//! Combines leaves into their roots.

use super::channel::{Channel, Lane};
use super::{FieldShape, Indices, Pattern};
use crate::{Comm, Element, Options, Report, Result};

/// A planned combining of leaves into their roots, from [`Pattern::reduce`](crate::Pattern::reduce).
///
/// Each root starts from its own value and is combined with its leaves one by one: by ascending
/// rank, and within a rank by ascending index. So the result has the same bits on every transport.
/// [`combine`](crate::combine) has the usual operations. In every other respect this is a
/// [`Broadcast`](crate::Broadcast) run backwards.
#[derive(Debug)]
pub struct Reduce<T>(pub(super) Channel<T>);

impl<T: Element> Reduce<T> {
    /// Collective. The reverse of [`Broadcast::joined`](crate::Broadcast::joined).
    pub fn joined(
        comm: &Comm,
        fields: &[(&Pattern, FieldShape)],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let lane = |&(pattern, shape): &(&Pattern, FieldShape)| Lane {
            shape,
            from: pattern.leaves.clone(),
            to: pattern.roots.clone(),
        };
        Channel::of_lanes(comm, fields.iter().map(lane).collect(), options.into()).map(Self)
    }

    /// Collective. Sends the leaves as they are now.
    #[inline]
    pub fn start(&mut self, leaves: &[&[T]]) -> Result<()> {
        self.0.start(leaves, None)
    }

    /// Collective. Waits for the leaves, and for each sets its root to `combine(root, leaf)`.
    #[inline]
    pub fn finish(&mut self, roots: &mut [&mut [T]], combine: impl Fn(T, T) -> T) -> Result<()> {
        self.0.finish(roots, None, |indices, block, part, layer| {
            indices.combine(block, part, layer, &combine);
        })
    }

    /// Collective. Starts and finishes.
    #[inline]
    pub fn run(
        &mut self,
        leaves: &[&[T]],
        roots: &mut [&mut [T]],
        combine: impl Fn(T, T) -> T,
    ) -> Result<()> {
        self.start(leaves)?;
        self.finish(roots, combine)
    }

    /// Collective. Starts and finishes, on slices that hold both the roots and the leaves.
    #[inline]
    pub fn update(&mut self, fields: &mut [&mut [T]], combine: impl Fn(T, T) -> T) -> Result<()> {
        self.0.start(fields, None)?;
        self.finish(fields, combine)
    }

    /// Collective. As [`Broadcast::start_with`](crate::Broadcast::start_with), packing leaves.
    #[inline]
    pub fn start_with(
        &mut self,
        checked: Result<()>,
        mut pack: impl FnMut(usize, &Indices, &mut [T]),
    ) -> Result<()> {
        self.0.start_with(checked, |field, _, link, part| pack(field, &link.indices, part))
    }

    /// Collective. As [`Broadcast::finish_with`](crate::Broadcast::finish_with), with the roots
    /// that each part is to be combined into. The messages come by ascending rank.
    #[inline]
    pub fn finish_with(
        &mut self,
        checked: Result<()>,
        mut unpack: impl FnMut(usize, &Indices, &[T]),
    ) -> Result<()> {
        self.0.finish_with(checked, |field, _, link, part| unpack(field, &link.indices, part))
    }

    /// As [`Plan::progress`](crate::Plan::progress). Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.0.plan.progress()
    }

    /// As [`Broadcast::report`](crate::Broadcast::report). Not collective.
    pub fn report(&self) -> &Report {
        self.0.plan.report()
    }
}
