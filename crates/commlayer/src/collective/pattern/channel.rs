//! Moves fields from one side of a pattern to the other. Broadcasts and reductions both build on it.
//!
//! A message holds each field in turn, and ends with a status element. An exchange waits only for
//! neighbours, so that is how a rank that was given wrong arrays tells them, instead of leaving
//! them waiting.

use super::{Indices, Link, Side, scratch::Scratch};
use crate::{Comm, Element, Error, Options, Plan, Result, Round, Schedule, measure};
use std::{collections::BTreeMap, path::Path};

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

/// One field of an exchange, and the points between which it moves.
#[derive(Clone, Debug, Hash)]
pub(super) struct Lane {
    pub shape: FieldShape,
    pub from: Side,
    pub to: Side,
}

#[derive(Debug)]
pub(super) struct Channel<T> {
    comm: Comm,
    pub plan: Plan<T>,
    /// The sides of all lanes have one link, which may be empty, for each message.
    pub lanes: Vec<Lane>,
    /// The peer and the values of each message that is sent.
    sends: Vec<(usize, usize)>,
    /// The same of each message that is received.
    receives: Vec<(usize, usize)>,
}

/// One message along each link, of `values` for each point and the status.
pub(super) fn schedule(comm: &Comm, from: &Side, to: &Side, values: usize) -> Schedule {
    let [sends, receives] = [from, to].map(|side| messages([(side, values)]));
    schedule_of(comm, &sends, &receives)
}

fn schedule_of(comm: &Comm, sends: &[(usize, usize)], receives: &[(usize, usize)]) -> Schedule {
    let (rank, size) = (comm.rank(), comm.size());
    let mut round = Round::new();
    for &(peer, values) in sends {
        round.send((peer + size - rank) % size, peer, values.saturating_add(1));
    }
    for &(peer, values) in receives {
        round.receive((rank + size - peer) % size, peer, values.saturating_add(1));
    }
    round.into()
}

/// The ascending peers of some sides, each side with its values for a point, and the values that
/// each peer's message holds.
fn messages<'a>(sides: impl IntoIterator<Item = (&'a Side, usize)>) -> Vec<(usize, usize)> {
    let mut messages = BTreeMap::<usize, usize>::new();
    for (side, values) in sides {
        for link in side.links.iter() {
            let total = messages.entry(link.peer).or_default();
            *total = total.saturating_add(link.indices.len().saturating_mul(values));
        }
    }
    Vec::from_iter(messages)
}

/// Gives `side` an empty link for each of the `messages` that it has no part in.
fn align(side: &mut Side, messages: &[(usize, usize)]) {
    if side.links.len() < messages.len() {
        let mut links = side.links.iter().cloned().peekable();
        let link = |&(peer, _): &(usize, usize)| {
            let own = links.next_if(|link| link.peer == peer);
            own.unwrap_or(Link { peer, indices: Indices::default() })
        };
        let aligned = messages.iter().map(link).collect();
        side.links = aligned;
    }
}

impl<T: Element> Channel<T> {
    /// Collective. All fields move between the same points.
    pub fn new(
        comm: &Comm,
        from: &Side,
        to: &Side,
        fields: &[impl Into<FieldShape> + Copy],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let lane = |&shape| Lane { shape: Into::into(shape), from: from.clone(), to: to.clone() };
        Self::of_lanes(comm, fields.iter().map(lane).collect(), options.into())
    }

    /// Collective.
    pub fn of_lanes(comm: &Comm, mut lanes: Vec<Lane>, options: Options) -> Result<Self> {
        let shapes = Vec::from_iter(lanes.iter().map(|lane| lane.shape));
        comm.require_same("the fields of an exchange", &shapes)?;
        let sends = messages(lanes.iter().map(|lane| (&lane.from, lane.shape.values())));
        let receives = messages(lanes.iter().map(|lane| (&lane.to, lane.shape.values())));
        for lane in &mut lanes {
            align(&mut lane.from, &sends);
            align(&mut lane.to, &receives);
        }
        let make = |options| {
            let plan = Plan::new(comm, &schedule_of(comm, &sends, &receives), options)?;
            let (lanes, sends, receives) = (lanes.clone(), sends.clone(), receives.clone());
            Ok(Self { comm: comm.clone(), plan, lanes, sends, receives })
        };
        let (work, mut scratch) = ((&lanes, size_of::<T>()), Scratch(Vec::new()));
        measure::plan(comm, "pattern", work, options, make, |channel| {
            scratch.exchange(comm, channel)
        })
    }

    /// Collective. Has rank 0 write the messages between ranks.
    pub fn save_csv(&self, path: &Path) -> Result<()> {
        let bytes = |&(peer, values): &(usize, usize)| (peer, values * size_of::<T>());
        save_csv(&self.comm, path, self.sends.iter().map(bytes))
    }

    /// Packs the slices for every peer but `skipped`, and sends them.
    #[inline]
    pub fn start(&mut self, arrays: &[impl AsRef<[T]>], skipped: Option<usize>) -> Result<()> {
        let checked = self.check(|lane| &lane.from, arrays);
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
        let checked = self.check(|lane| &lane.to, arrays);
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
            for (index, message) in outbox.iter_mut().enumerate() {
                let (mut rest, status) = message.split_at_mut(message.len() - 1);
                for (field, lane) in self.lanes.iter().enumerate().filter(|_| checked.is_ok()) {
                    let (shape, link) = (lane.shape, &lane.from.links[index]);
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
            for ((peer, _), message) in self.receives.iter().zip(inbox.iter()) {
                if bytemuck::bytes_of(&message[message.len() - 1])[0] != 0 {
                    return Err(Error::Mismatch(format!(
                        "rank {peer} started an exchange with other arrays than it was planned for"
                    )));
                }
            }
            for (index, mut rest) in inbox.iter().enumerate() {
                for (field, lane) in self.lanes.iter().enumerate() {
                    let (shape, link) = (lane.shape, &lane.to.links[index]);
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
    fn check(&self, side: impl Fn(&Lane) -> &Side, arrays: &[impl AsRef<[T]>]) -> Result<()> {
        let (planned, given) = (self.lanes.len(), arrays.len());
        if given != planned {
            return Err(Error::Invalid(format!(
                "the exchange was planned for {planned} fields, but was given {given}"
            )));
        }
        for (field, (lane, array)) in self.lanes.iter().zip(arrays).enumerate() {
            let (shape, side) = (lane.shape, side(lane));
            let (len, needed) = (array.as_ref().len(), side.points.saturating_mul(shape.block));
            if shape.layers > 0 && shape.layer_len(len) < needed {
                return Err(misfit(side, field, shape, len));
            }
        }
        Ok(())
    }
}

/// Collective. Has rank 0 write every rank's `(peer, bytes)` messages to other ranks.
pub(super) fn save_csv(
    comm: &Comm,
    path: &Path,
    messages: impl Iterator<Item = (usize, usize)>,
) -> Result<()> {
    let rank = comm.rank();
    let lines: String = (messages.filter(|&(peer, _)| peer != rank))
        .map(|(peer, bytes)| format!("{rank},{peer},{bytes}\n"))
        .collect();
    let written = comm.gather(0, lines.as_bytes())?.map_or(Ok(()), |lines| {
        std::fs::write(path, [b"source,target,bytes\n".to_vec(), lines.concat()].concat())
            .map_err(|cause| Error::Io(format!("cannot write {}: {cause}", path.display())))
    });
    comm.agree(written)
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
