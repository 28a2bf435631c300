//! Arrays that stand in for the caller's while transports are timed.

use super::channel::Channel;
use super::{FieldShape, Indices, Side};
use crate::{Buffer, Comm, Element, Result};

/// An array for each field on the sending side, and then one for each on the receiving side.
pub(super) struct Scratch<T>(pub Vec<Buffer<T>>);

impl<T: Element> Scratch<T> {
    /// Collective. One exchange between the arrays. The first call allocates them.
    pub fn exchange(&mut self, comm: &Comm, channel: &mut Channel<T>) -> Result<()> {
        let lanes = &channel.lanes;
        if self.0.len() < lanes.len() {
            let from = lanes.iter().map(|lane| array(&lane.from, lane.shape));
            let to = lanes.iter().map(|lane| array(&lane.to, lane.shape));
            self.0 = comm.agree(from.chain(to).collect())?;
        }
        let mut arrays: Vec<&mut [T]> = self.0.iter_mut().map(|array| &mut **array).collect();
        let (from, to) = arrays.split_at_mut(lanes.len());
        channel.start(from, None)?;
        channel.finish(to, None, Indices::scatter)
    }
}

/// Only the points that travel are written. That gives them memory of their own, and leaves the
/// pages between them without any.
fn array<T: Element>(side: &Side, FieldShape { layers, block }: FieldShape) -> Result<Buffer<T>> {
    let layer_len = side.points.saturating_mul(block);
    let mut array = Buffer::<T>::new(layer_len.saturating_mul(layers))?;
    for layer in array.chunks_exact_mut(layer_len.max(1)) {
        for points in side.links.iter().flat_map(|link| link.indices.ranges()) {
            let values = &mut layer[points.start * block..points.end * block];
            bytemuck::cast_slice_mut::<T, u8>(values).fill(1);
        }
    }
    Ok(array)
}
