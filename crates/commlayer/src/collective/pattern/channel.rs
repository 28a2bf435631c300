//! Moves fields from one side of a pattern to the other. Broadcasts and reductions both build on it.
//!
//! A message holds each field in turn, and ends with a status element. An exchange waits only for
//! neighbours, so that is how a rank that was given wrong arrays tells them, instead of leaving
//! them waiting.

use super::{Indices, Link, Side};
use crate::{Comm, Element, Error, Options, Plan, Result, Round, Schedule};

/// How a field lies in a slice: as `[layer][point][block]`.
///
/// The slice is cut into equally long layers. A layer may hold more points than the pattern needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FieldShape {
    /// How many layers there are, such as the levels of a `[level, lat, lon]` array.
    pub layers: usize,
    /// How many consecutive values each point has in a layer.
    pub block: usize,
}

impl FieldShape {
    /// `layers` layers, with `block` values for each point.
    pub const fn new(layers: usize, block: usize) -> Self {
        Self { layers, block }
    }

    /// One layer, with `block` values for each point.
    pub const fn block(block: usize) -> Self {
        Self::new(1, block)
    }

    /// `layers` layers, with one value for each point.
    pub const fn layers(layers: usize) -> Self {
        Self::new(layers, 1)
    }

    /// How many values a point has in all layers.
    #[inline]
    fn values(self) -> usize {
        self.layers.saturating_mul(self.block)
    }

    /// The length of each layer in a slice of `len` values, or 0 if they cannot be equally long.
    #[inline]
    pub(super) fn layer_len(self, len: usize) -> usize {
        match self.layers {
            1 => len,
            layers if layers > 0 && len.is_multiple_of(layers) => len / layers,
            _ => 0,
        }
    }
}

impl From<usize> for FieldShape {
    fn from(block: usize) -> Self {
        Self::block(block)
    }
}

#[derive(Debug)]
pub(super) struct Channel<T> {
    comm: Comm,
    pub plan: Plan<T>,
    pub from: Side,
    pub to: Side,
    pub fields: Vec<FieldShape>,
}

/// One message along each link, of `values` for each point and the status.
pub(super) fn schedule(comm: &Comm, from: &Side, to: &Side, values: usize) -> Schedule {
    let (rank, size) = (comm.rank(), comm.size());
    let len = |link: &Link| link.indices.len().saturating_mul(values).saturating_add(1);
    let mut round = Round::new();
    for link in from.links.iter() {
        round.send((link.peer + size - rank) % size, link.peer, len(link));
    }
    for link in to.links.iter() {
        round.receive((rank + size - link.peer) % size, link.peer, len(link));
    }
    round.into()
}

impl<T: Element> Channel<T> {
    /// Collective.
    pub fn new(
        comm: &Comm,
        from: &Side,
        to: &Side,
        fields: &[impl Into<FieldShape> + Copy],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let fields: Vec<FieldShape> = fields.iter().map(|&field| field.into()).collect();
        comm.require_same("the fields of an exchange", &fields)?;
        let values = fields.iter().map(|field| field.values()).fold(0, usize::saturating_add);
        let plan = Plan::new(comm, &schedule(comm, from, to, values), options)?;
        Ok(Self { comm: comm.clone(), plan, from: from.clone(), to: to.clone(), fields })
    }

    /// Packs the slices for every peer but `skipped`, and sends them.
    #[inline]
    pub fn start(&mut self, arrays: &[impl AsRef<[T]>], skipped: Option<usize>) -> Result<()> {
        let checked = self.check(&self.from, arrays);
        self.start_with(checked, |field, shape, Link { peer, indices }, part| {
            if Some(*peer) == skipped {
                return;
            }
            let (array, count) = (arrays[field].as_ref(), indices.len() * shape.block);
            let len = shape.layer_len(array.len());
            for layer in 0..shape.layers {
                indices.gather(shape.block, &array[layer * len..], &mut part[layer * count..]);
            }
        })
    }

    /// Waits, and calls `unpack(indices, block, message, layer)` for each layer of the slices and
    /// every peer but `skipped`.
    #[inline]
    pub fn finish(
        &mut self,
        arrays: &mut [&mut [T]],
        skipped: Option<usize>,
        unpack: impl Fn(&Indices, usize, &[T], &mut [T]),
    ) -> Result<()> {
        let checked = self.check(&self.to, arrays);
        self.finish_with(checked, |field, shape, Link { peer, indices }, part| {
            if Some(*peer) == skipped {
                return;
            }
            let (array, count) = (&mut *arrays[field], indices.len() * shape.block);
            let len = shape.layer_len(array.len());
            for layer in 0..shape.layers {
                unpack(indices, shape.block, &part[layer * count..], &mut array[layer * len..]);
            }
        })
    }

    /// Has `pack` fill each field's part of each message, unless `checked` is an error.
    #[inline]
    pub fn start_with(
        &mut self,
        checked: Result<()>,
        mut pack: impl FnMut(usize, FieldShape, &Link, &mut [T]),
    ) -> Result<()> {
        self.plan.start(|outbox| {
            for (link, message) in self.from.links.iter().zip(outbox.iter_mut()) {
                let (mut rest, status) = message.split_at_mut(message.len() - 1);
                for (field, &shape) in self.fields.iter().enumerate().filter(|_| checked.is_ok()) {
                    let part;
                    (part, rest) = rest.split_at_mut(link.indices.len() * shape.values());
                    if !part.is_empty() {
                        pack(field, shape, link, part);
                    }
                }
                bytemuck::bytes_of_mut(&mut status[0]).fill(checked.is_err().into());
            }
        })?;
        if checked.is_err() {
            // The caller will not finish an exchange that failed to start, but the neighbours do.
            self.plan.finish(|_| ())?;
        }
        checked.map_err(|error| self.comm.refuse(error))
    }

    /// Waits, and lends each field's part of each message to `unpack`, unless `checked` is an error
    /// or a neighbour's start failed.
    #[inline]
    pub fn finish_with(
        &mut self,
        checked: Result<()>,
        mut unpack: impl FnMut(usize, FieldShape, &Link, &[T]),
    ) -> Result<()> {
        self.plan.finish(|inbox| {
            checked.map_err(|error| self.comm.refuse(error))?;
            for (link, message) in self.to.links.iter().zip(inbox.iter()) {
                if bytemuck::bytes_of(&message[message.len() - 1])[0] != 0 {
                    return Err(Error::Mismatch(format!(
                        "rank {} started an exchange with other arrays than it was planned for",
                        link.peer
                    )));
                }
            }
            for (link, mut rest) in self.to.links.iter().zip(inbox.iter()) {
                for (field, &shape) in self.fields.iter().enumerate() {
                    let part;
                    (part, rest) = rest.split_at(link.indices.len() * shape.values());
                    if !part.is_empty() {
                        unpack(field, shape, link, part);
                    }
                }
            }
            Ok(())
        })?
    }

    #[inline]
    fn check(&self, side: &Side, arrays: &[impl AsRef<[T]>]) -> Result<()> {
        let (planned, given) = (self.fields.len(), arrays.len());
        if given != planned {
            return Err(Error::Invalid(format!(
                "the exchange was planned for {planned} fields, but was given {given}"
            )));
        }
        for (field, (&shape, array)) in self.fields.iter().zip(arrays).enumerate() {
            let (len, needed) = (array.as_ref().len(), side.points.saturating_mul(shape.block));
            if shape.layers > 0 && shape.layer_len(len) < needed {
                return Err(misfit(side, field, shape, len));
            }
        }
        Ok(())
    }
}

#[cold]
fn misfit(
    side: &Side,
    field: usize,
    FieldShape { layers, block }: FieldShape,
    len: usize,
) -> Error {
    let layers = if layers > 1 { format!(", in each of {layers} equal layers") } else { "".into() };
    Error::Invalid(format!(
        "field {field} has {len} values, but must hold {} {} of {block} each{layers}",
        side.points, side.name
    ))
}
