//! Copies roots to their leaves.

use super::channel::{Channel, Lane};
use super::{FieldShape, Indices, Pattern};
use crate::{Comm, Element, Options, Report, Result};
use std::path::Path;

/// A planned copy of roots to their leaves, from [`Pattern::broadcast`](crate::Pattern::broadcast).
///
/// Every call takes one slice for each planned field. All fields travel together, in one message
/// for each neighbour. An exchange allocates nothing, and does not borrow the slices while it is in
/// flight. Starts and finishes follow the rules of a [`Plan`](crate::Plan).
///
/// A rank that starts with slices that are too short gets an error, and so do the ranks that it
/// sends to, whose leaves stay as they were. Slices that are too short for `finish` are an error on
/// that rank alone.
#[derive(Debug)]
pub struct Broadcast<T> {
    channel: Channel<T>,
    rank: usize,
    /// How `run` copies this rank's roots to its own leaves; `None` if packing them is quicker.
    own_copies: Option<Vec<OwnCopy>>,
}

/// Consecutive roots whose leaves are consecutive too, and on the same rank.
#[derive(Debug)]
struct OwnCopy {
    root: usize,
    leaf: usize,
    points: usize,
}

/// A direct copy pays if it moves this many values on average.
const DIRECT_VALUES: usize = 8;

fn own_copies<T>(channel: &Channel<T>, rank: usize) -> Option<Vec<OwnCopy>> {
    let Lane { from, to, .. } = channel.lanes.first()?;
    let roots = &from.links.iter().find(|link| link.peer == rank)?.indices;
    let leaves = &to.links.iter().find(|link| link.peer == rank)?.indices;
    let mut copies = Vec::<OwnCopy>::new();
    for (root, leaf) in roots.iter().zip(leaves.iter()) {
        match copies.last_mut() {
            Some(last) if (last.root + last.points, last.leaf + last.points) == (root, leaf) => {
                last.points += 1;
            }
            _ => copies.push(OwnCopy { root, leaf, points: 1 }),
        }
    }
    let block = channel.lanes.iter().map(|lane| lane.shape.block).min()?;
    (roots.len().saturating_mul(block) >= DIRECT_VALUES * copies.len()).then_some(copies)
}

impl<T: Element> Broadcast<T> {
    pub(super) fn new(channel: Channel<T>, rank: usize) -> Self {
        Self { own_copies: own_copies(&channel, rank), channel, rank }
    }

    /// Collective. Plans the copy of fields that each have their own pattern on `comm`, such as
    /// the cells and the edges of one mesh. They still travel in one message for each neighbour.
    pub fn joined(
        comm: &Comm,
        fields: &[(&Pattern, FieldShape)],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let lane = |&(pattern, shape): &(&Pattern, FieldShape)| Lane {
            shape,
            from: pattern.roots.clone(),
            to: pattern.leaves.clone(),
        };
        let channel = Channel::of_lanes(comm, fields.iter().map(lane).collect(), options.into())?;
        Ok(Self { channel, rank: comm.rank(), own_copies: None })
    }

    /// Collective. Sends the roots as they are now.
    #[inline]
    pub fn start(&mut self, roots: &[&[T]]) -> Result<()> {
        self.channel.start(roots, None)
    }

    /// Collective. Waits for the roots, and writes them to the leaves.
    #[inline]
    pub fn finish(&mut self, leaves: &mut [&mut [T]]) -> Result<()> {
        self.channel.finish(leaves, None, Indices::scatter)
    }

    /// Collective. Starts and finishes. Because both arrays are available, runs of roots go
    /// straight to their leaves on the same rank, with no buffer in between.
    #[inline]
    pub fn run(&mut self, roots: &[&[T]], leaves: &mut [&mut [T]]) -> Result<()> {
        let skipped = self.own_copies.is_some().then_some(self.rank);
        self.channel.start(roots, skipped)?;
        self.channel.finish(leaves, skipped, Indices::scatter)?;
        let Some(copies) = &self.own_copies else { return Ok(()) };
        for ((Lane { shape, .. }, roots), leaves) in
            self.channel.lanes.iter().zip(roots).zip(leaves)
        {
            let (root_layer, leaf_layer) =
                (shape.layer_len(roots.len()), shape.layer_len(leaves.len()));
            for layer in 0..shape.layers {
                let (roots, leaves) =
                    (&roots[layer * root_layer..], &mut leaves[layer * leaf_layer..]);
                for OwnCopy { root, leaf, points } in copies {
                    let values = &roots[root * shape.block..][..points * shape.block];
                    leaves[leaf * shape.block..][..values.len()].copy_from_slice(values);
                }
            }
        }
        Ok(())
    }

    /// Collective. Starts and finishes, on slices that hold both the roots and the leaves.
    #[inline]
    pub fn update(&mut self, fields: &mut [&mut [T]]) -> Result<()> {
        self.channel.start(fields, None)?;
        self.finish(fields)
    }

    /// Collective. As [`Self::start`], for data that is not in slices. `pack(field, roots, part)`
    /// fills a field's part of one message, as `[layer][root][block]`.
    ///
    /// `checked` is the caller's own check of its data. If that is an error, nothing is packed, the
    /// neighbours are told, and the error is returned with the exchange finished.
    #[inline]
    pub fn start_with(
        &mut self,
        checked: Result<()>,
        mut pack: impl FnMut(usize, &Indices, &mut [T]),
    ) -> Result<()> {
        self.channel.start_with(checked, |field, _, link, part| pack(field, &link.indices, part))
    }

    /// Collective. As [`Self::finish`], for data that is not in slices. `unpack(field, leaves,
    /// part)` gets a field's part of one message, unless `checked` is an error.
    #[inline]
    pub fn finish_with(
        &mut self,
        checked: Result<()>,
        mut unpack: impl FnMut(usize, &Indices, &[T]),
    ) -> Result<()> {
        self.channel.finish_with(checked, |field, _, link, part| unpack(field, &link.indices, part))
    }

    /// As [`Plan::progress`](crate::Plan::progress). Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.channel.plan.progress()
    }

    /// Collective. As [`Pattern::save_csv`], for the messages of all the planned fields.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.channel.save_csv(path.as_ref())
    }

    /// The transport in use, and what an exchange sends. Each message has one element more than its
    /// points need, for a status. Not collective.
    pub fn report(&self) -> &Report {
        self.channel.plan.report()
    }
}
