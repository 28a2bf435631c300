//! The piecewise parabolic method, on runs of cells that the air enters from the same side.
//!
//! The same loops serve both directions: along a row, neighbours are the row shifted by a cell;
//! across rows, they are other rows.

use pulp::Simd;

use super::courant::Run;
use crate::grid::memory::prefetch;
use crate::simd::{Input, Inputs, Loop, Output, Vector};

commlayer::choice! {
    /// How a cell's parabola is constrained.
    #[derive(Default)]
    pub enum Limiter ("limiter") {
        /// No new extremes in either direction, by the constraint of Lin (2004).
        #[default]
        Monotone = "monotone",
        /// Fourth-order edge values as they are: more accurate, with ripples.
        None = "none",
    }
}

/// The slope of the middle cell. A slope here is the change over the width of two cells.
#[inline(always)]
fn slope<S: Simd>([before, here, after]: [Vector<S>; 3], limited: bool) -> Vector<S> {
    if !limited {
        return after - before;
    }
    // At most four times either one-sided difference, and zero where their signs differ.
    let (down, up, zero) = (here - before, after - here, here.filled(0.0));
    (after - before).max(4.0 * down.max(up).min(zero)).min(4.0 * down.min(up).max(zero))
}

#[inline(always)]
pub(crate) fn slopes<S: Simd>(over: Loop<S>, cells: Inputs<S>, limited: bool, mut out: Output<S>) {
    for i in over.indices() {
        out.set(i, slope(cells.at(i), limited));
    }
}

/// The inner operator: the mean of each cell and of what arrives there in a step. The `cells` are
/// itself and the two between which that left, a `fraction` of the way from the first.
#[inline(always)]
pub(crate) fn half_step<S: Simd>(
    over: Loop<S>,
    run: Run,
    fraction: Input<S>,
    cells: Inputs<S>,
    mut out: Output<S>,
) {
    if run.whole == 0 {
        for i in over.indices() {
            let [here, _, far] = cells.at(i);
            out.set(i, here.plus(0.5 * fraction.at(i), far - here));
        }
    } else {
        for i in over.indices() {
            let [here, near, far] = cells.at(i);
            out.set(i, 0.5 * (here + near.plus(fraction.at(i), far - near)));
        }
    }
}

/// The mean of the middle cell's parabola over the `fraction` of it that lies furthest downwind.
/// The three cells are in the order of the flow, and `sign` is 1 if that is the order of the indices.
#[inline(always)]
fn leaving<S: Simd>(
    [behind, here, ahead]: [Vector<S>; 3],
    [slope_behind, slope, slope_ahead]: [Vector<S>; 3],
    fraction: Vector<S>,
    sign: f64,
    limited: bool,
) -> Vector<S> {
    // Twice the rise from the upwind edge to the mean, and from there to the downwind edge.
    let sixth = here.filled(sign / 6.0);
    let first = (here - behind).plus(sixth, slope - slope_behind);
    let second = (ahead - here).plus(sixth, slope - slope_ahead);
    let half = here.filled(if limited { 0.5 * sign } else { 0.5 });
    let weight = half.plus(0.0 - half, fraction);
    if !limited {
        return here.plus(weight, second.plus(fraction, first - second));
    }
    // Each has the direction of the slope, and at most its size.
    let (first, second) = (first.abs().min(slope.abs()), second.abs().min(slope.abs()));
    here.plus(weight.times_sign(slope), second.plus(fraction, first - second))
}

/// A run of faces, and the part of a cell that crosses each.
#[derive(Clone, Copy)]
pub(crate) struct Faces<'a, S: Simd> {
    pub over: Loop<S>,
    pub run: Run,
    pub fraction: Input<'a, S>,
    /// The area of a whole cell.
    pub area: f64,
    pub limited: bool,
}

/// Of one field: the cells of [`Run::donors`], and their slopes.
pub(crate) type Donors<'a, S> = [Inputs<'a, S>; 2];

impl<S: Simd> Faces<'_, S> {
    /// The mean of the part of a cell that crosses.
    #[inline(always)]
    pub fn mean(self, [cells, slopes]: Donors<S>, i: usize) -> Vector<S> {
        leaving(cells.at(i), slopes.at(i), self.fraction.at(i), self.run.sign(), self.limited)
    }

    /// The fluxes of air and tracer, if less than a cell crosses. The tracer moves with the air's
    /// own flux, which keeps a constant mixing ratio so.
    ///
    /// These loops wait for no memory, so they fetch the rows that are needed `soon`.
    #[inline(always)]
    pub fn fluxes(
        self,
        [air, tracer]: [Donors<S>; 2],
        [air_flux, tracer_flux]: [&mut [f64]; 2],
        soon: [&[f64]; 4],
    ) {
        let (over, area) = (self.over, self.run.sign() * self.area);
        let mut out = over.output(air_flux, 0);
        for i in over.indices() {
            prefetch(soon[0], over.column(i));
            prefetch(soon[1], over.column(i));
            out.set(i, area * self.fraction.at(i) * self.mean(air, i));
        }
        let (air_flux, mut out) = (over.input(air_flux, 0), over.output(tracer_flux, 0));
        for i in over.indices() {
            prefetch(soon[2], over.column(i));
            prefetch(soon[3], over.column(i));
            out.set(i, air_flux.at(i) * self.mean(tracer, i));
        }
    }
}
