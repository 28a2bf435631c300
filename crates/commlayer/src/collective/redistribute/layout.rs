//! Which box of an array a rank holds, and how the box lies in its memory.

use super::copy::MAX_AXES;
use crate::{Comm, Error, ProcessGrid, Result, share};
use std::array::from_fn;
use std::ops::Range;

/// The box that one rank holds of an array with `N` axes, and its place in the rank's memory.
///
/// Axes are always numbered as in the whole array's shape. By default the last one is contiguous, as
/// in C and ndarray. Nothing here is collective. [`Redistribute`](crate::Redistribute) checks that
/// the boxes of all ranks fit together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayLayout<const N: usize> {
    shape: [usize; N],
    ranges: [Range<usize>; N],
    order: [usize; N],
    ghosts: [usize; N],
}

impl<const N: usize> ArrayLayout<N> {
    /// This rank holds `ranges` of an array of this `shape`. With an empty range, it holds nothing.
    pub fn new(shape: [usize; N], ranges: [Range<usize>; N]) -> Self {
        const { assert!(N >= 1 && N <= MAX_AXES, "an array has from one to six axes") };
        Self { shape, ranges, order: from_fn(|axis| axis), ghosts: [0; N] }
    }

    /// This rank holds the whole array.
    pub fn whole(shape: [usize; N]) -> Self {
        Self::new(shape, shape.map(|len| 0..len))
    }

    /// The ranks of `comm` divide one axis among them, as evenly as they can.
    ///
    /// # Panics
    /// If there is no such axis.
    pub fn slabs(comm: &Comm, shape: [usize; N], axis: usize) -> Self {
        Self::whole(shape).divided(axis, comm.size(), comm.rank())
    }

    /// The first of `axes` is divided along x of the process grid, and the second along y.
    ///
    /// # Panics
    /// If there is no such axis.
    pub fn pencils(grid: &ProcessGrid, shape: [usize; N], axes: [usize; 2]) -> Self {
        Self::slabs(grid.row(), shape, axes[0]).divided(axes[1], grid.shape().py, grid.y())
    }

    /// Cuts the box along `axis` into `parts` even [`share`]s, and keeps the one of this `index`.
    ///
    /// # Panics
    /// If there is no such axis or part.
    #[must_use]
    pub fn divided(mut self, axis: usize, parts: usize, index: usize) -> Self {
        assert!(axis < N, "an array of {N} axes has no axis {axis}");
        assert!(index < parts, "there is no part {index} of {parts}");
        let (start, part) = (self.ranges[axis].start, share(self.ranges[axis].len(), parts, index));
        self.ranges[axis] = start + part.start..start + part.end;
        self
    }

    /// Lists the axes as they lie in memory, from the slowest to the contiguous one. A Fortran array
    /// of three axes has the order `[2, 1, 0]`.
    ///
    /// # Panics
    /// Unless `order` names each axis once.
    #[must_use]
    pub fn with_order(self, order: [usize; N]) -> Self {
        let is_permutation = (0..N).all(|axis| order.contains(&axis));
        assert!(is_permutation, "the order {order:?} must name each axis below {N} once");
        Self { order, ..self }
    }

    /// The rank's array has this many more cells at both ends of each axis. A redistribution neither
    /// reads nor writes them.
    #[must_use]
    pub fn with_ghosts(self, ghosts: [usize; N]) -> Self {
        Self { ghosts, ..self }
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// This rank's indices along each axis.
    pub fn ranges(&self) -> &[Range<usize>; N] {
        &self.ranges
    }

    /// The axes as they lie in memory, from the slowest to the contiguous one.
    pub fn order(&self) -> [usize; N] {
        self.order
    }

    /// How many elements this rank's array has, ghosts included.
    pub fn len(&self) -> usize {
        (0..N).map(|axis| self.extent(axis)).product()
    }

    /// Whether this rank's array has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For each axis, how many elements lie between two neighbours in this rank's array.
    pub fn strides(&self) -> [usize; N] {
        let (mut strides, mut stride) = ([0; N], 1);
        for &axis in self.order.iter().rev() {
            strides[axis] = stride;
            stride *= self.extent(axis);
        }
        strides
    }

    /// Where an element of the whole array lies in this rank's array, if this rank holds it.
    pub fn offset(&self, index: [usize; N]) -> Option<usize> {
        let strides = self.strides();
        let along = |axis: usize| {
            let (range, index) = (&self.ranges[axis], index[axis]);
            range
                .contains(&index)
                .then(|| (index - range.start + self.ghosts[axis]) * strides[axis])
        };
        (0..N).map(along).sum()
    }

    /// The index in the whole array of each element that this rank holds, in the order of memory.
    /// Ghosts are left out.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = [usize; N]> + use<N> {
        let (ranges, order) = (self.ranges.clone(), self.order);
        let mut next = from_fn(|axis| ranges[axis].start);
        (0..ranges.iter().map(Range::len).product()).map(move |_: usize| {
            let index: [usize; N] = next;
            for &axis in order.iter().rev() {
                next[axis] += 1;
                if next[axis] < ranges[axis].end {
                    break;
                }
                next[axis] = ranges[axis].start;
            }
            index
        })
    }

    fn extent(&self, axis: usize) -> usize {
        self.ranges[axis].len().saturating_add(self.ghosts[axis].saturating_mul(2))
    }

    /// The same without `N`, so that planning is compiled only once. Elements have `size` bytes.
    pub(super) fn erased(&self, rank: usize, size: usize) -> Result<Held> {
        let Self { shape, ranges, .. } = self;
        if ranges.iter().zip(shape).any(|(range, &len)| range.start > range.end || range.end > len)
        {
            return Err(Error::Invalid(format!(
                "rank {rank} has the ranges {ranges:?}, which are not within the array's shape \
                 {shape:?}"
            )));
        }
        let fits = |lens: [usize; N]| {
            let bytes = lens.iter().try_fold(size, |all, &len| all.checked_mul(len.max(1)));
            bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
        };
        if !fits(*shape) || !fits(from_fn(|axis| self.extent(axis))) {
            return Err(Error::Invalid(format!(
                "an array of the shape {shape:?}, with {:?} ghosts, is too large for any memory",
                self.ghosts
            )));
        }
        Ok(Held {
            shape: shape.to_vec(),
            order: self.order.to_vec(),
            ranges: ranges.to_vec(),
            strides: self.strides().to_vec(),
            first: self.offset(from_fn(|axis| ranges[axis].start)).unwrap_or(0),
            len: self.len(),
        })
    }
}

/// A checked [`ArrayLayout`] of any number of axes.
#[derive(Debug)]
pub(super) struct Held {
    pub shape: Vec<usize>,
    pub order: Vec<usize>,
    pub ranges: Vec<Range<usize>>,
    pub strides: Vec<usize>,
    /// Where the first element of the box lies.
    pub first: usize,
    pub len: usize,
}

impl Held {
    /// The array of a message, which holds `ranges` in the order of `self` and has no ghosts.
    pub fn message(&self, ranges: &[Range<usize>]) -> Self {
        let (mut strides, mut len) = (vec![0; ranges.len()], 1);
        for &axis in self.order.iter().rev() {
            strides[axis] = len;
            len *= ranges[axis].len();
        }
        let (shape, order) = (self.shape.clone(), self.order.clone());
        Self { shape, order, ranges: ranges.to_vec(), strides, first: 0, len }
    }

    /// Where the first element of a part of the box lies.
    pub fn start_of(&self, part: &[Range<usize>]) -> usize {
        let steps = part.iter().zip(&self.ranges).map(|(part, all)| part.start - all.start);
        self.first + steps.zip(&self.strides).map(|(steps, stride)| steps * stride).sum::<usize>()
    }
}
