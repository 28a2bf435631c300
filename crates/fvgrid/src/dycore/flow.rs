//! Transport in two dimensions, by the scheme of Lin and Rood (1996).
//!
//! The flux in each direction is that of the field after half a step in the other.

use commlayer::simd::{Vector, dispatch};

use super::field::pieces;
use super::fluxes::{Crossing, Points, Profile, column_upwind, exceeds, upwind};
use super::mesh::Mesh;
use super::plane::{Rows, Scratch, View, ViewMut, for_vectors};

/// So few rows stay in the nearest cache between their half step and their zonal fluxes.
const ROWS_AT_ONCE: usize = 4;

/// Winds on the C grid that blow for some time.
#[derive(Clone, Copy)]
pub(super) struct Flow<'a> {
    pub mesh: &'a Mesh,
    /// Eastward on faces, and northward on edges.
    pub winds: [View<'a>; 2],
    pub seconds: f64,
    pub profile: Profile,
}

/// What crosses the faces and edges of some rows, per second and per metre of their length.
pub(super) struct Fluxes<'a> {
    pub east: ViewMut<'a>,
    pub north: ViewMut<'a>,
    rows: Rows,
    edges: Rows,
    /// The largest northward Courant number of parabolic fluxes.
    pub courant: f64,
}

impl<'a> Fluxes<'a> {
    /// Room for all the sides of `rows`.
    pub fn around(mesh: &Mesh, rows: &Rows, scratch: &mut Scratch<'a>) -> Self {
        let edges = rows.start..rows.end + 1;
        let (mut east, mut north) = (scratch.plane(rows), scratch.plane(&edges));
        for (cap, away) in mesh.caps(rows.clone()) {
            east.fill(cap, 0.0);
            north.fill(cap.max(cap - away), 0.0);
        }
        Self { east, north, rows: rows.clone(), edges: mesh.edges(edges), courant: 0.0 }
    }

    /// Leaves out the northern edge of the last row, which needs one ghost row more than the rest.
    pub fn without_last_edge(mut self) -> Self {
        self.edges.end = self.rows.end;
        self
    }

    pub fn views(&self) -> [View<'_>; 2] {
        [self.east.view(), self.north.view()]
    }
}

impl Flow<'_> {
    /// Finds the fluxes of `q`: the `carriers` times the mean of what crosses.
    pub fn carry(self, q: View, carriers: [View; 2], out: &mut Fluxes, mut scratch: Scratch) {
        let Self { mesh, winds, seconds, profile } = self;
        let crossing =
            |side: usize| Crossing { wind: winds[side], seconds, carrier: carriers[side] };
        let reach = if profile == Profile::Parabolic { 3 } else { 1 };
        let (faces, edges) = (mesh.faces(out.rows.clone()), out.edges.clone());

        for rows in pieces(faces, ROWS_AT_ONCE) {
            let mut scratch = scratch.lend();
            let mut moved = scratch.plane(&rows);
            self.half_step_north(q, rows.clone(), &mut moved);
            let method = (profile, Points::FACES);
            crossing(0).zonal(mesh, method, moved.view(), rows, &mut out.east, scratch);
        }
        if !edges.is_empty() {
            let mut moved = scratch.plane(&(out.rows.start - 3..out.rows.end + 3));
            self.half_step_east(q, edges.start - reach..edges.end + reach - 1, &mut moved);
            out.courant =
                crossing(1).meridional(mesh, profile, moved.view(), edges, &mut out.north);
        }
    }

    /// The mean of each cell and of what arrives there from the south or north.
    fn half_step_north(self, q: View, rows: Rows, out: &mut ViewMut) {
        let (mesh, v, scale) = (self.mesh, self.winds[1], 0.25 * self.seconds / self.mesh.dy);
        dispatch!(mesh.cpu, V => for j in rows {
            for_vectors!(V, mesh, mut out = out.row_mut(j); v_south = v.row(j), v_north = v.row(j + 1),
                south = q.row(j - 1), here = q.row(j), north = q.row(j + 1)
            => {
                let half = (v_south + v_north) * scale;
                *out = half.abs().mul_add(upwind(half, south, north) - here, here);
            });
            out.wrap(j);
        });
    }

    /// The mean of each cell and of what arrives there from the west or east. `rows` may reach
    /// beyond a pole.
    fn half_step_east(self, q: View, rows: Rows, out: &mut ViewMut) {
        let (mesh, u) = (self.mesh, self.winds[0]);
        dispatch!(mesh.cpu, V => for j in mesh.cells(rows.clone()) {
            let (scale, mut fastest) = (0.25 * self.seconds * mesh.row(j).per_dx, V::zero());
            for_vectors!(V, mesh, mut out = out.row_mut(j); u_west = u.row(j), u_east = u.east(j),
                west = q.west(j), here = q.row(j), east = q.east(j)
            => {
                let half = (u_west + u_east) * scale;
                fastest = fastest.max(half.abs());
                *out = half.abs().mul_add(upwind(half, west, east) - here, here);
            });
            if exceeds(fastest, 0.5) {
                long_half_step(q.row(j), u.row(j), 2.0 * scale, &mut out.row_mut(j)[..mesh.nlon]);
            }
        });
        for (cap, away) in mesh.caps(rows.clone()) {
            for distance in (1..3).filter(|distance| rows.contains(&(cap - away * distance))) {
                out.mirror(cap - away * distance, cap + away * distance, 1.0);
            }
        }
    }
}

/// Redoes the cells of a row whose air comes from beyond their neighbours. The Courant number is
/// `scale` times the sum of the winds on a cell's two faces.
#[inline(never)]
fn long_half_step(q: &[f64], u: &[f64], scale: f64, out: &mut [f64]) {
    let nlon = out.len();
    for (i, out) in out.iter_mut().enumerate() {
        let courant = (u[i] + u[i + 1]) * scale;
        if courant.abs() > 1.0 {
            let whole = (courant.abs() as usize).min(nlon);
            let near = column_upwind(i, whole, courant > 0.0, nlon);
            let far = column_upwind(near, 1, courant > 0.0, nlon);
            *out = (q[i] + q[near] + (courant.abs() - whole as f64) * (q[far] - q[near])) / 2.0;
        }
    }
}
