//! The means of what crosses the points between two values, along rows and along meridians.
//!
//! The winds change from step to step and from level to level, so each lane chooses its upwind side
//! by a mask. Only rows in which the air passes whole cells take a slower way.

use commlayer::simd::{MAX_LANES, Vector, dispatch};

use super::ahead::{Fetcher, LONG_LOOP};
use super::mesh::{Mesh, Metrics};
use super::parabola::{Eastward, LEAD_IN, Northward, Sweep, crossing};
use super::plane::{Rows, Scratch, View, ViewMut, for_vectors, stride};
use crate::transport::ppm::{outflow_mean, slope};

/// The profile of a value within its cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profile {
    /// First-order upwind.
    Constant,
    /// The monotone piecewise parabolic method.
    Parabolic,
}

/// The largest of a vector's lanes.
#[inline(always)]
pub(super) fn largest<V: Vector>(vector: V) -> f64 {
    vector.lanes().iter().fold(f64::NEG_INFINITY, |a, &b| if b > a { b } else { a })
}

/// Whether any lane is above `limit`.
#[inline(always)]
pub(super) fn exceeds<V: Vector>(vector: V, limit: f64) -> bool {
    vector.lanes().iter().fold(false, |any, &lane| any | (lane > limit))
}

/// The value on the upwind side of a point between `before` and `after`.
#[inline(always)]
pub(super) fn upwind<V: Vector>(wind: V, before: V, after: V) -> V {
    V::select(wind.less_than(V::zero()), after, before)
}

/// A wind that blows for some time, and what it carries.
#[derive(Clone, Copy)]
pub(super) struct Crossing<'a> {
    pub wind: View<'a>,
    pub seconds: f64,
    /// A flux is this times the mean of what crosses. It is the wind, or the flux of air.
    pub carrier: View<'a>,
}

impl<'a> Crossing<'a> {
    /// A wind that carries things itself.
    pub fn by(wind: View<'a>, seconds: f64) -> Self {
        Self { wind, seconds, carrier: wind }
    }
}

/// Where the points of a zonal flux lie.
#[derive(Clone, Copy)]
pub(super) struct Points {
    /// Point i lies between the values i - 1 + `shift` and i + `shift`.
    pub shift: isize,
    /// One over the distance between them.
    pub per_dx: fn(&Metrics) -> f64,
}

impl Points {
    pub const FACES: Self = Self { shift: 0, per_dx: |row| row.per_dx };
    pub const CENTRES: Self = Self { shift: 1, per_dx: |row| row.per_dx };
    pub const CORNERS: Self = Self { shift: 0, per_dx: |row| row.per_edge_dx };
    pub const EDGES: Self = Self { shift: 1, per_dx: |row| row.per_edge_dx };
}

impl Crossing<'_> {
    /// The eastward fluxes of `q` in `rows`.
    pub fn zonal(
        self,
        mesh: &Mesh,
        (profile, points): (Profile, Points),
        q: View,
        rows: Rows,
        out: &mut ViewMut,
        mut scratch: Scratch,
    ) {
        let (mut slopes, shift) = (scratch.plane(&(0..1)), points.shift);
        dispatch!(mesh.cpu, V => for j in rows {
            let (scale, mut fastest) = (self.seconds * (points.per_dx)(mesh.row(j)), V::zero());
            let (wind, carrier) = (self.wind.row(j), self.carrier.row(j));
            if profile == Profile::Constant {
                for_vectors!(V, mesh, mut flux = out.row_mut(j);
                    wind = wind, carrier = carrier, west = q.from(j, shift - 1), east = q.from(j, shift)
                => {
                    fastest = fastest.max(wind.abs());
                    *flux = carrier * upwind(wind, west, east);
                });
            } else {
                let mut sweep = Sweep::new();
                for vectors in (1..LEAD_IN.div_ceil(V::LANES) + 1).rev() {
                    let cells = q.from(j, shift - (vectors * V::LANES) as isize);
                    sweep.step::<Eastward>([V::load(cells), V::load(&cells[1..]), V::load(&cells[2..])]);
                }
                for_vectors!(V, mesh, LONG_LOOP, mut flux = out.row_mut(j); wind = wind, carrier = carrier,
                    here = q.from(j, shift), next = q.from(j, shift + 1), beyond = q.from(j, shift + 2)
                => {
                    fastest = fastest.max(wind.abs());
                    *flux = carrier * crossing(wind * scale, sweep.step::<Eastward>([here, next, beyond]));
                });
            }
            if exceeds(fastest * scale, 1.0) {
                for_vectors!(V, mesh, mut out = slopes.row_mut(0);
                    west = q.west(j), here = q.row(j), east = q.east(j)
                => *out = if profile == Profile::Constant { V::zero() } else { slope([west, here, east], true) });
                slopes.wrap(0);
                let cells = [q.west(j), slopes.west(0)];
                long_fluxes(mesh, cells, shift, [wind, carrier], scale, out.row_mut(j));
            }
            out.wrap(j);
        });
    }

    /// The northward fluxes of `q` through `edges`. Gives the largest Courant number.
    pub fn meridional(
        self,
        mesh: &Mesh,
        profile: Profile,
        q: View,
        edges: Rows,
        out: &mut ViewMut,
    ) -> f64 {
        let (scale, pitch) = (self.seconds / mesh.dy, stride(mesh.nlon));
        dispatch!(mesh.cpu, V => {
            let mut fastest = V::zero();
            if profile == Profile::Constant {
                for j in edges {
                    for_vectors!(V, mesh, mut flux = out.row_mut(j);
                        wind = self.wind.row(j), carrier = self.carrier.row(j),
                        south = q.row(j - 1), north = q.row(j)
                    => *flux = carrier * upwind(wind, south, north));
                }
                return 0.0;
            }
            // Each vector of meridians goes through all rows. The slices start at the row that they
            // are first needed in, and have one length, so that the loop checks few bounds.
            let (count, first, pitch) = (edges.len(), edges.start, pitch / V::LANES);
            let Some(last) = count.checked_sub(1) else { return 0.0 };
            let len = last * pitch + mesh.nlon.div_ceil(V::LANES);
            let (lead_in, cells) = (V::slice(q.row(first - LEAD_IN as isize)), &V::slice(q.row(first + 2))[..len]);
            let (wind, carrier) = (&V::slice(self.wind.row(first))[..len], &V::slice(self.carrier.row(first))[..len]);
            let out = &mut V::slice_mut(out.row_mut(first))[..len];
            for mut at in 0..mesh.nlon.div_ceil(V::LANES) {
                let (mut sweep, mut three) = (Sweep::new(), [V::zero(), lead_in[at], lead_in[at + pitch]]);
                for row in 2..LEAD_IN + 2 {
                    three = [three[1], three[2], lead_in[at + row * pitch]];
                    sweep.step::<Northward>(three);
                }
                let mut soon = Fetcher::from_list(LONG_LOOP * V::LANES, count);
                while at < len {
                    soon.fetch();
                    three = [three[1], three[2], cells[at]];
                    fastest = fastest.max(wind[at].abs());
                    out[at] = carrier[at] * crossing(wind[at] * scale, sweep.step::<Northward>(three));
                    at += pitch;
                }
            }
            largest(fastest) * scale
        })
    }
}

/// The column `cells` upwind of `column`, around the zonal. No air passes more than all of it.
#[inline(always)]
pub(super) fn column_upwind(column: usize, cells: usize, eastward: bool, nlon: usize) -> usize {
    let column = if eastward { column + nlon - cells } else { column + cells };
    column.min(column.wrapping_sub(nlon))
}

/// Redoes the vectors of a row in which a Courant number exceeds 1. What crosses is then some whole
/// cells and a part of the next. `cells` and `slopes` start at column -1.
#[inline(never)]
fn long_fluxes(
    mesh: &Mesh,
    [cells, slopes]: [&[f64]; 2],
    shift: isize,
    [wind, carrier]: [&[f64]; 2],
    scale: f64,
    out: &mut [f64],
) {
    let nlon = mesh.nlon;
    dispatch!(mesh.cpu, V => for start in (0..nlon).step_by(V::LANES) {
        let courant = V::load(&wind[start..]) * scale;
        if !exceeds(courant.abs(), 1.0) {
            continue;
        }
        let mut gathered = [[0.0; MAX_LANES]; 8];
        for (lane, &courant) in courant.lanes().iter().enumerate().take(nlon - start) {
            let (eastward, whole) = (courant >= 0.0, (courant.abs() as usize).min(nlon));
            let east = column_upwind(start + lane, shift as usize, false, nlon);
            let mut column = column_upwind(east, usize::from(eastward), true, nlon);
            for _ in 0..whole {
                gathered[6][lane] += cells[column + 1];
                column = column_upwind(column, 1, eastward, nlon);
            }
            gathered[7][lane] = courant.abs() - whole as f64;
            let donors = if eastward { [0, 1, 2] } else { [2, 1, 0] };
            for (place, offset) in donors.into_iter().enumerate() {
                gathered[place][lane] = cells[column + offset];
                gathered[3 + place][lane] = slopes[column + offset];
            }
        }
        let mut vectors = [V::zero(); 8];
        for (vector, lanes) in vectors.iter_mut().zip(&gathered) {
            *vector = V::load(lanes);
        }
        let [q0, q1, q2, s0, s1, s2, passed, part] = vectors;
        let sign = upwind(courant, V::splat(1.0), V::splat(-1.0));
        let mean = part.mul_add(outflow_mean([q0, q1, q2], [s0, s1, s2], part, sign, true), passed) / courant.abs();
        let (long, short) = (V::load(&carrier[start..]) * mean, V::load(&out[start..]));
        V::select(V::splat(1.0).less_than(courant.abs()), long, short).store(&mut out[start..]);
    });
}
