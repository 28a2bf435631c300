//! The piecewise parabolic method, on runs of cells that the air enters from the same side.
//!
//! The same loops serve both directions: along a row, neighbours are the row shifted by a cell;
//! across rows, they are other rows.

use commlayer::simd::{Vector, prefetch};

use super::courant::UpwindRun;
use super::loops::{Loop, Stencil};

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
pub(crate) fn slope<V: Vector>([before, here, after]: [V; 3], limited: bool) -> V {
    if !limited {
        return after - before;
    }
    // At most four times either one-sided difference, and zero where their signs differ.
    let (down, up, zero) = (here - before, after - here, V::zero());
    (after - before).max(down.max(up).min(zero) * 4.0).min(down.min(up).max(zero) * 4.0)
}

#[inline(always)]
pub(crate) fn slopes<V: Vector>(over: Loop<V>, cells: Stencil<V>, limited: bool, out: &mut [V]) {
    for i in over.indices() {
        out[i] = slope(cells.at(i), limited);
    }
}

/// The inner operator: the mean of each cell and of the value at its departure point. The `cells`
/// are the cell itself and the two around that point, which lies a `fraction` of the way between them.
#[inline(always)]
pub(crate) fn half_step<V: Vector>(
    over: Loop<V>,
    run: UpwindRun,
    fraction: &[V],
    cells: Stencil<V>,
    out: &mut [V],
) {
    if run.whole == 0 {
        for i in over.indices() {
            let [here, _, far] = cells.at(i);
            out[i] = (fraction[i] * 0.5).mul_add(far - here, here);
        }
    } else {
        for i in over.indices() {
            let [here, near, far] = cells.at(i);
            out[i] = (here + fraction[i].mul_add(far - near, near)) * 0.5;
        }
    }
}

/// The mean of the middle cell's parabola over the `fraction` of it that lies furthest downwind.
/// The three cells are in the order of the flow, and `sign` is 1 if that is the order of the indices.
#[inline(always)]
pub(crate) fn outflow_mean<V: Vector>(
    [behind, here, ahead]: [V; 3],
    [slope_behind, slope, slope_ahead]: [V; 3],
    fraction: V,
    sign: V,
    limited: bool,
) -> V {
    // Twice the rise from the upwind edge to the mean, and from there to the downwind edge.
    let sixth = sign * (1.0 / 6.0);
    let first = sixth.mul_add(slope - slope_behind, here - behind);
    let second = sixth.mul_add(slope - slope_ahead, ahead - here);
    let half = if limited { sign * 0.5 } else { V::splat(0.5) };
    let weight = half.neg_mul_add(fraction, half);
    if !limited {
        return weight.mul_add(fraction.mul_add(first - second, second), here);
    }
    // Each has the direction of the slope, and at most its size.
    let (first, second) = (first.abs().min(slope.abs()), second.abs().min(slope.abs()));
    weight.times_sign(slope).mul_add(fraction.mul_add(first - second, second), here)
}

/// A run of faces, and the part of a cell that crosses each.
#[derive(Clone, Copy)]
pub(crate) struct Faces<'a, V: Vector> {
    pub over: Loop<V>,
    pub run: UpwindRun,
    pub fraction: &'a [V],
    /// The area of a whole cell.
    pub area: f64,
    pub limited: bool,
}

/// Of one field: the cells of [`UpwindRun::donors`], and their slopes.
pub(crate) type Donors<'a, V> = [Stencil<'a, V>; 2];

impl<V: Vector> Faces<'_, V> {
    /// The mean of the part of a cell that crosses.
    #[inline(always)]
    pub fn mean(self, [cells, slopes]: Donors<V>, i: usize) -> V {
        outflow_mean(
            cells.at(i),
            slopes.at(i),
            self.fraction[i],
            V::splat(self.run.sign()),
            self.limited,
        )
    }

    /// The fluxes of air and tracer, if less than a cell crosses. The tracer moves with the air's
    /// own flux, which keeps a constant mixing ratio so.
    ///
    /// These loops only compute, so meanwhile they prefetch the rows that are needed `soon`.
    #[inline(always)]
    pub fn fluxes(
        self,
        [air, tracer]: [Donors<V>; 2],
        [air_flux, tracer_flux]: [&mut [f64]; 2],
        soon: [&[f64]; 4],
    ) {
        let (over, area) = (self.over, self.run.sign() * self.area);
        let out = over.output(air_flux, 0);
        for i in over.indices() {
            prefetch(soon[0].as_ptr().wrapping_add(over.column(i)).addr());
            prefetch(soon[1].as_ptr().wrapping_add(over.column(i)).addr());
            out[i] = self.fraction[i] * area * self.mean(air, i);
        }
        let (air_flux, out) = (over.input(air_flux, 0), over.output(tracer_flux, 0));
        for i in over.indices() {
            prefetch(soon[2].as_ptr().wrapping_add(over.column(i)).addr());
            prefetch(soon[3].as_ptr().wrapping_add(over.column(i)).addr());
            out[i] = air_flux[i] * self.mean(tracer, i);
        }
    }
}
