//! The boxes of all ranks: whether they tile the array, and which ranks exchange what.

use super::copy::MAX_AXES;
use super::layout::Held;
use crate::{Comm, Error, Result};
use std::{ops::Range, sync::Arc};

/// The start and the end along each axis.
const WORDS: usize = 2 * MAX_AXES;

/// Every rank's box of one layout.
#[derive(Hash)]
pub(super) struct Boxes {
    words: Arc<[usize]>,
}

impl Boxes {
    /// Collective. Fails on all ranks unless each element is in exactly one box. `role` names the
    /// layout in messages.
    pub fn gather(comm: &Comm, own: &Held, role: &str) -> Result<Self> {
        let what = format!("the shape and the order of the {role} layout");
        comm.require_same(&what, &(&own.shape, &own.order))?;
        let mut words = [0; WORDS];
        for (pair, range) in words.chunks_exact_mut(2).zip(&own.ranges) {
            pair.copy_from_slice(&[range.start, range.end]);
        }
        let boxes = Self { words: comm.all_gather_words(words)? };
        let rank = comm.rank();
        comm.agree(match boxes.meeting(&own.ranges).find(|&(other, _)| other != rank) {
            Some((other, both)) => Err(Error::Invalid(format!(
                "in the {role} layout, ranks {rank} and {other} both hold {both:?}; give each \
                 element to exactly one rank"
            ))),
            None => Ok(()),
        })?;
        match boxes.hole(&own.shape) {
            Some(index) => Err(Error::Invalid(format!(
                "in the {role} layout, no rank holds the element {index:?} of the shape {:?}; give \
                 each element to exactly one rank",
                own.shape
            ))),
            None => Ok(boxes),
        }
    }

    /// The ranks whose boxes meet `ranges`, in ascending order, each with the part in common.
    pub fn meeting<'a>(
        &'a self,
        ranges: &'a [Range<usize>],
    ) -> impl Iterator<Item = (usize, Vec<Range<usize>>)> + 'a {
        self.words.chunks_exact(WORDS).enumerate().filter_map(move |(rank, words)| {
            let common = (words.chunks_exact(2).zip(ranges))
                .map(|(theirs, ours)| ours.start.max(theirs[0])..ours.end.min(theirs[1]));
            common.clone().all(|range| !range.is_empty()).then(|| (rank, common.collect()))
        })
    }

    /// An element that no box holds, found by halving. The boxes must not overlap.
    fn hole(&self, shape: &[usize]) -> Option<Vec<usize>> {
        let lacks = |part: &[Range<usize>]| {
            self.meeting(part).map(|(_, common)| volume(&common)).sum::<usize>() < volume(part)
        };
        let mut part: Vec<_> = shape.iter().map(|&len| 0..len).collect();
        if !lacks(&part) {
            return None;
        }
        while let Some(axis) = part.iter().position(|range| range.len() > 1) {
            let Range { start, end } = part[axis];
            let middle = start.midpoint(end);
            part[axis] = start..middle;
            if !lacks(&part) {
                part[axis] = middle..end;
            }
        }
        Some(part.iter().map(|range| range.start).collect())
    }
}

pub(super) fn volume(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).product()
}

/// Collective. The ranks that exchange with this one, directly or through others: their
/// communicator, and their numbers in `comm` in ascending order. Between two layouts of pencils,
/// these are a row or a column of the process grid.
pub(super) fn connected(comm: &Comm, peers: &[usize]) -> Result<(Comm, Vec<usize>)> {
    // Each rank takes the lowest label among its peers', until no label changes.
    let mut labels = comm.all_gather_words([comm.rank()])?;
    loop {
        let lowest = peers.iter().map(|&peer| labels[peer]).fold(labels[comm.rank()], usize::min);
        let next = comm.all_gather_words([labels[lowest]])?;
        if next == labels {
            break;
        }
        labels = next;
    }
    let label = labels[comm.rank()];
    let members: Vec<_> = (0..comm.size()).filter(|&rank| labels[rank] == label).collect();
    let is_everyone = members.len() == comm.size();
    Ok((if is_everyone { comm.clone() } else { comm.split(label, comm.rank())? }, members))
}
