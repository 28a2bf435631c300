//! The three layouts of the distribution function, and the redistributions between them.

use std::ops::Range;

use commlayer::{ArrayLayout, Options, ProcessGrid, Redistribute, Shape, TransposeAlgorithm};

use super::Size;
use crate::Result;

// The axes of the distribution function. `PART` tells the real part from the imaginary one.
pub(super) const MODE: usize = 0;
pub(super) const SPEED: usize = 1;
pub(super) const PITCH: usize = 2;
const PART: usize = 3;
pub(super) const THETA: usize = 4;
const KX: usize = 5;

pub(super) type Layout = ArrayLayout<6>;

/// For the linear terms: the ranks divide the modes and the speeds.
pub(super) fn home(ranks: &ProcessGrid, size: Size) -> Layout {
    let shape = [size.modes, size.energy, size.pitch, 2, size.orbit, size.radial];
    Layout::pencils(ranks, shape, [MODE, SPEED])
}

/// For the nonlinear term: whole planes of ky and kx. A row of the process grid keeps its speeds.
pub(super) fn planes(ranks: &ProcessGrid, size: Size) -> Layout {
    let speeds = Layout::slabs(ranks.column(), home(ranks, size).shape(), SPEED);
    let planes = divided(speeds, [THETA, PITCH], ranks.shape().px, ranks.x());
    planes.with_order([SPEED, PITCH, THETA, PART, MODE, KX])
}

/// For the collisions: all of velocity space. The ranks divide theta and kx.
pub(super) fn velocities(ranks: &ProcessGrid, size: Size) -> Layout {
    let (whole, comm) = (Layout::whole(home(ranks, size).shape()), ranks.comm());
    divided(whole, [THETA, KX], comm.size(), comm.rank())
}

/// Divides two axes among `parts` ranks so that the largest share is as small as it can be.
fn divided(layout: Layout, axes: [usize; 2], parts: usize, index: usize) -> Layout {
    let [first, second] = axes.map(|axis| layout.shape()[axis]);
    let largest = |cut: &Shape| (first.div_ceil(cut.px) * second.div_ceil(cut.py), cut.py);
    let cut = Shape::all(parts).into_iter().min_by_key(largest).unwrap_or(Shape::new(parts, 1));
    layout.divided(axes[0], cut.px, index / cut.py).divided(axes[1], cut.py, index % cut.py)
}

/// The mode and the speed of each block of the home layout, in the order of memory.
#[derive(Clone, Debug)]
pub(super) struct Blocks {
    pub modes: Range<usize>,
    pub speeds: Range<usize>,
}

impl Blocks {
    pub fn of(home: &Layout) -> Self {
        Self { modes: home.ranges()[MODE].clone(), speeds: home.ranges()[SPEED].clone() }
    }

    pub fn len(&self) -> usize {
        self.modes.len() * self.speeds.len()
    }

    pub fn get(&self, block: usize) -> (usize, usize) {
        (
            self.modes.start + block / self.speeds.len(),
            self.speeds.start + block % self.speeds.len(),
        )
    }
}

/// The redistributions from the home layout to another and back.
#[derive(Debug)]
pub(super) struct RoundTrip {
    pub there: Redistribute<f64>,
    back: Redistribute<f64>,
    /// The values of this rank in the other layout.
    len: usize,
    /// How many redistributions it has made.
    pub count: u64,
}

impl RoundTrip {
    /// Collective.
    pub fn new(
        ranks: &ProcessGrid,
        [home, other]: [&Layout; 2],
        (algorithm, options): (TransposeAlgorithm, Options),
    ) -> Result<Self> {
        let plan = |from, to| Redistribute::with_method(ranks.comm(), from, to, algorithm, options);
        Ok(Self { there: plan(home, other)?, back: plan(other, home)?, len: other.len(), count: 0 })
    }

    /// Collective. Returns the part of `room` that now holds the array.
    pub fn leave<'a>(&mut self, home: &[f64], room: &'a mut [f64]) -> Result<&'a mut [f64]> {
        self.count += 1;
        self.there.run(home, &mut room[..self.len])?;
        Ok(&mut room[..self.len])
    }

    /// Collective.
    pub fn come_back(&mut self, other: &[f64], home: &mut [f64]) -> Result<()> {
        self.count += 1;
        Ok(self.back.run(other, home)?)
    }
}
