//! The pressure force: Lin's (1997) integral around a finite volume, or the slope of shallow water.

use std::ops::Range;

use commlayer::simd::{Vector, dispatch, exp, ln};

use super::field::Field;
use super::mesh::Mesh;
use super::plane::{Rows, Scratch, View, ViewMut, for_vectors};
use super::{Equations, Settings};

/// The grid whose winds the force acts on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Staggering {
    /// u on faces and v on edges. The force is taken between centres.
    C,
    /// u on edges and v on faces. The force is taken between corners.
    D,
}

/// The air that exerts the force.
#[derive(Clone, Copy)]
pub(super) struct Air<'a> {
    pub mass: &'a Field,
    pub theta: &'a Field,
    pub surface_geopotential: View<'a>,
}

/// The surface between two layers.
struct Interface<'a> {
    geopotential: ViewMut<'a>,
    /// p^kappa.
    exner: ViewMut<'a>,
}

impl Interface<'_> {
    /// Fills the margins of row `j`, and then that row of the `corners`, if they are given.
    #[inline(always)]
    fn finish_row<V: Vector>(
        &mut self,
        mesh: &Mesh,
        settings: &Settings,
        j: isize,
        corners: Option<&mut Self>,
    ) {
        self.geopotential.wrap(j);
        self.exner.wrap(j);
        if let Some(corners) = corners {
            self.average_to_corners::<V>(mesh, settings, j, corners);
        }
    }

    /// Fills row `j` of the `corners` from the centres around them.
    #[inline(always)]
    fn average_to_corners<V: Vector>(
        &self,
        mesh: &Mesh,
        settings: &Settings,
        j: isize,
        corners: &mut Self,
    ) {
        let count = if settings.equations == Equations::Hydrostatic { 2 } else { 1 };
        let planes =
            [(&self.geopotential, &mut corners.geopotential), (&self.exner, &mut corners.exner)];
        for (from, to) in planes.into_iter().take(count) {
            let (mut before, (south, north)) =
                (V::splat(from.west(j - 1)[0] + from.west(j)[0]), (from.row(j - 1), from.row(j)));
            for_vectors!(V, mesh, mut mean = to.row_mut(j); south = south, north = north => {
                *mean = (V::predecessors(before, south + north) + (south + north)) * 0.25;
                before = south + north;
            });
            to.wrap(j);
        }
    }
}

/// The force in some rows, found layer by layer from the ground up.
pub(super) struct PressureForce<'a> {
    mesh: &'a Mesh,
    settings: &'a Settings,
    air: Air<'a>,
    staggering: Staggering,
    rows: Rows,
    /// The rows of the centres that it needs.
    centre_rows: Rows,
    /// Those of the corners between them, which only the D grid needs.
    corner_rows: Rows,
    /// At the top of the current layer.
    pressure: ViewMut<'a>,
    /// A row of the logarithm of that.
    log_pressure: ViewMut<'a>,
    /// The top and the bottom of the current layer. Shallow water has only the top's geopotential.
    centres: [Interface<'a>; 2],
    corners: [Interface<'a>; 2],
}

/// A row, and the column in it that belongs to column 0 of the result.
type Point = (isize, isize);

impl<'a> PressureForce<'a> {
    pub fn at_ground(
        (mesh, settings): (&'a Mesh, &'a Settings),
        air: Air<'a>,
        staggering: Staggering,
        rows: Rows,
        scratch: &mut Scratch<'a>,
    ) -> Self {
        let room = rows.start - 1..rows.end + isize::from(staggering == Staggering::D);
        let (pressure, log_pressure) = (scratch.plane(&room), scratch.plane(&(0..1)));
        let mut interface =
            |()| Interface { geopotential: scratch.plane(&room), exner: scratch.plane(&room) };
        let (centres, corners) = ([(); 2].map(&mut interface), [(); 2].map(interface));
        let centre_rows = mesh.cells(room);
        let corner_rows =
            if staggering == Staggering::D { centre_rows.start + 1..centre_rows.end } else { 0..0 };
        let mut force = Self {
            mesh,
            settings,
            air,
            staggering,
            rows,
            centre_rows,
            corner_rows,
            pressure,
            log_pressure,
            centres,
            corners,
        };
        if settings.equations == Equations::Hydrostatic {
            force.weigh_columns();
        }
        force
    }

    /// Starts from the surface pressure, which is the weight of all layers.
    fn weigh_columns(&mut self) {
        let Self {
            mesh,
            settings,
            air,
            pressure,
            centre_rows,
            corner_rows,
            centres: [top, _],
            corners: [corners, _],
            ..
        } = self;
        let kappa = settings.kappa();
        centre_rows.clone().for_each(|j| pressure.fill(j, settings.top_pressure));
        dispatch!(mesh.cpu, V => {
            // Memory serves several levels at once faster than one.
            let grouped = settings.levels / 4 * 4;
            for k in (0..grouped).step_by(4) {
                let [a, b, c, d] = [0, 1, 2, 3].map(|below| air.mass.level(k + below));
                for j in centre_rows.clone() {
                    for_vectors!(V, mesh, mut p = pressure.row_mut(j);
                        a = a.row(j), b = b.row(j), c = c.row(j), d = d.row(j)
                    => *p = *p + a + b + c + d);
                }
            }
            for mass in (grouped..settings.levels).map(|k| air.mass.level(k)) {
                for j in centre_rows.clone() {
                    for_vectors!(V, mesh, mut p = pressure.row_mut(j); m = mass.row(j) => *p = *p + m);
                }
            }
            for j in centre_rows.clone() {
                for_vectors!(V, mesh, mut s = top.exner.row_mut(j), mut h = top.geopotential.row_mut(j);
                    p = pressure.row(j), ground = air.surface_geopotential.row(j)
                => (*s, *h) = (exp(ln(p) * kappa), ground));
                top.finish_row::<V>(mesh, settings, j, corner_rows.contains(&j).then_some(corners));
            }
        });
    }

    /// The memory that [`rise`](Self::rise) reads for layer `k`.
    pub fn addresses(&self, k: usize) -> [Range<usize>; 2] {
        [self.air.theta, self.air.mass].map(|field| field.level(k).addresses(&self.centre_rows))
    }

    /// Moves up to layer `k`, by the hydrostatic equation.
    pub fn rise(&mut self, k: usize) {
        self.centres.swap(0, 1);
        self.corners.swap(0, 1);
        let Self {
            mesh,
            settings,
            air,
            pressure,
            log_pressure,
            centres: [top, bottom],
            corners: [corners, _],
            ..
        } = self;
        let (mass, theta) = (air.mass.level(k), air.theta.level(k));
        let (kappa, cp, gravity) = (settings.kappa(), settings.heat_capacity, settings.gravity);
        dispatch!(mesh.cpu, V => for j in self.centre_rows.clone() {
            if settings.equations == Equations::ShallowWater {
                for_vectors!(V, mesh, mut h = top.geopotential.row_mut(j);
                    depth = mass.row(j), ground = air.surface_geopotential.row(j)
                => *h = depth * gravity + ground);
            } else {
                // With the logarithm in a loop of its own, more vectors are under way at once.
                for_vectors!(V, mesh, LONG_LOOP,
                    mut p = pressure.row_mut(j), mut log = log_pressure.row_mut(0);
                    m = mass.row(j)
                => {
                    *p = *p - m;
                    *log = ln(*p);
                });
                for_vectors!(V, mesh, LONG_LOOP,
                    mut s = top.exner.row_mut(j), mut h = top.geopotential.row_mut(j);
                    log = log_pressure.row(0), theta = theta.row(j),
                    s_below = bottom.exner.row(j), h_below = bottom.geopotential.row(j)
                => {
                    *s = exp(log * kappa);
                    *h = (theta * cp).mul_add(s_below - *s, h_below);
                });
            }
            top.finish_row::<V>(mesh, settings, j, self.corner_rows.contains(&j).then_some(corners));
        });
    }

    /// Adds `factor` times the current layer's force on a unit of mass to `u` and `v`.
    pub fn add(&self, factor: f64, [u, v]: [&mut ViewMut; 2]) {
        let (mesh, per_dy) = (self.mesh, factor / self.mesh.dy);
        let (faces, edges) = (mesh.faces(self.rows.clone()), mesh.edges(self.rows.clone()));
        let is_c_grid = self.staggering == Staggering::C;
        let (u_rows, v_rows) = if is_c_grid { (faces, edges) } else { (edges, faces) };
        // Each row gets both components at once, while its values are in the nearest cache.
        dispatch!(mesh.cpu, V => for j in self.rows.clone() {
            let row = mesh.row(j);
            let (zonal, meridional) = match is_c_grid {
                true => (([(j, -1), (j, 0)], factor * row.per_dx), ([(j - 1, 0), (j, 0)], per_dy)),
                false => (([(j, 0), (j, 1)], factor * row.per_edge_dx), ([(j, 0), (j + 1, 0)], per_dy)),
            };
            if u_rows.contains(&j) {
                self.add_between::<V>(zonal, u.row_mut(j));
            }
            if v_rows.contains(&j) {
                self.add_between::<V>(meridional, v.row_mut(j));
            }
        });
    }

    /// Adds the force between two points to a row. `scale` is the factor over their distance.
    #[inline(always)]
    fn add_between<V: Vector>(
        &self,
        ([(j1, i1), (j2, i2)], scale): ([Point; 2], f64),
        out: &mut [f64],
    ) {
        let [top, bottom] =
            if self.staggering == Staggering::C { &self.centres } else { &self.corners };
        let (h1, h2) = (top.geopotential.from(j1, i1), top.geopotential.from(j2, i2));
        if self.settings.equations == Equations::ShallowWater {
            return for_vectors!(V, self.mesh, mut out = out; h1 = h1, h2 = h2
            => *out = (h1 - h2).mul_add(V::splat(scale), *out));
        }
        for_vectors!(V, self.mesh, mut out = out; h1 = h1, h2 = h2,
            s1 = top.exner.from(j1, i1), s2 = top.exner.from(j2, i2),
            h1_below = bottom.geopotential.from(j1, i1), h2_below = bottom.geopotential.from(j2, i2),
            s1_below = bottom.exner.from(j1, i1), s2_below = bottom.exner.from(j2, i2)
        => {
            let (rising, falling) = (s1_below - s2, s2_below - s1);
            let work = (h1_below - h2).mul_add(falling, (h1 - h2_below) * rising);
            *out = (work / (rising + falling)).mul_add(V::splat(scale), *out);
        });
    }
}
