//! The latitude-longitude mesh with its two polar caps.
//!
//! Cell (i, j) is centred at longitude i dlon and latitude j dlat - 90 degrees. The first and the
//! last row are the caps: one cell each, whose value is repeated along the row. A cell's western
//! *face*, southern *edge* and south-western *corner* have its indices.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use commlayer::simd::{Cpu, Vector};

use super::Settings;
use super::plane::{Rows, View, ViewMut};

pub(super) struct Mesh {
    /// The instructions for loops over its rows.
    pub cpu: Cpu,
    pub nlon: usize,
    /// The row of the northern cap.
    pub last: isize,
    pub dlon: f64,
    pub dlat: f64,
    /// The distance between rows.
    pub dy: f64,
    /// Of every row, and of one more in the north.
    rows: Vec<Metrics>,
    /// The sine and cosine of the longitudes of the centres, and of the faces.
    centres: Vec<(f64, f64)>,
    faces: Vec<(f64, f64)>,
}

/// The geometry of a row. What a cap lacks, or the edge beyond it, is zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Metrics {
    /// The row's mean cosine of latitude.
    pub cos: f64,
    /// The mean of that and of the row to the south.
    pub edge_cos: f64,
    /// A cell's area over that of one with a cosine of 1.
    pub weight: f64,
    /// One over the distance between centres, and between corners.
    pub per_dx: f64,
    pub per_edge_dx: f64,
}

impl Mesh {
    pub fn new(settings: &Settings, cpu: Cpu) -> Self {
        let (nlon, last, radius) = (settings.nlon, settings.nlat - 1, settings.radius);
        let (dlon, dlat) = (TAU / nlon as f64, PI / last as f64);
        let sine = |edge: usize| ((edge as f64 - 0.5) * dlat - FRAC_PI_2).sin();
        let cos = |j| if (1..last).contains(&j) { (sine(j + 1) - sine(j)) / dlat } else { 0.0 };
        let per_dx = |cos: f64| if cos > 0.0 { 1.0 / (radius * cos * dlon) } else { 0.0 };
        let metrics = |j: usize| {
            let (cos, edge_cos) = (cos(j), (cos(j.saturating_sub(1)) + cos(j)) / 2.0);
            let weight = if cos > 0.0 { cos } else { (1.0 + sine(1)) / dlat };
            Metrics { cos, edge_cos, weight, per_dx: per_dx(cos), per_edge_dx: per_dx(edge_cos) }
        };
        let circle =
            |shift: f64| (0..nlon).map(|i| ((i as f64 - shift) * dlon).sin_cos()).collect();
        Self {
            cpu,
            nlon,
            last: last as isize,
            dlon,
            dlat,
            dy: radius * dlat,
            rows: (0..last + 2).map(metrics).collect(),
            centres: circle(0.0),
            faces: circle(0.5),
        }
    }

    #[inline(always)]
    pub fn row(&self, j: isize) -> &Metrics {
        &self.rows[j as usize]
    }

    pub fn lat(&self, j: isize) -> f64 {
        j as f64 * self.dlat - FRAC_PI_2
    }

    /// Those of `rows` that exist, the caps included.
    pub fn cells(&self, rows: Rows) -> Rows {
        rows.start.max(0)..rows.end.min(self.last + 1)
    }

    /// Those of `rows` that have faces: all but the caps.
    pub fn faces(&self, rows: Rows) -> Rows {
        rows.start.max(1)..rows.end.min(self.last)
    }

    /// Those of `rows` that have edges and corners: all but the southern cap.
    pub fn edges(&self, rows: Rows) -> Rows {
        rows.start.max(1)..rows.end.min(self.last + 1)
    }

    /// The caps among `rows`, each with the step that leads away from it.
    pub fn caps(&self, rows: Rows) -> impl Iterator<Item = (isize, isize)> + use<> {
        [(0, 1), (self.last, -1)].into_iter().filter(move |(cap, _)| rows.contains(cap))
    }

    /// Completes a new row of centres: a cap takes the row's mean, and the margins are filled.
    #[inline(always)]
    pub fn finish_row(&self, plane: &mut ViewMut, j: isize) {
        if j == 0 || j == self.last { plane.average(j) } else { plane.wrap(j) }
    }

    /// The divergence in row `j`, times `factor`.
    #[inline(always)]
    pub fn divergence(&self, j: isize, factor: f64) -> Divergence {
        let (row, meridional) = (self.row(j), factor / (self.dy * self.row(j).weight));
        let (south, north) = (meridional * row.edge_cos, meridional * self.row(j + 1).edge_cos);
        Divergence { zonal: factor * row.per_dx, south, north }
    }

    /// The wind at a pole, from the D grid's `u` on edges and `v` on faces.
    pub fn pole_wind_of_d_grid(
        &self,
        (cap, away): (isize, isize),
        u: View,
        v: View,
    ) -> PoleWind<'_> {
        let j = cap + away;
        self.pole_wind(away, [u.row(j), u.row(j + 1)], [v.row(j), v.east(j)])
    }

    /// The wind at a pole, from the C grid's `u` on faces and `v` on edges.
    pub fn pole_wind_of_c_grid(
        &self,
        (cap, away): (isize, isize),
        u: View,
        v: View,
    ) -> PoleWind<'_> {
        let j = cap + away;
        self.pole_wind(away, [u.row(j), u.east(j)], [v.row(j), v.row(j + 1)])
    }

    /// The mean vector of the row next to a cap. Each component is the mean of two rows.
    fn pole_wind(&self, away: isize, u: [&[f64]; 2], v: [&[f64]; 2]) -> PoleWind<'_> {
        let (sign, mut x, mut y) = (away as f64, 0.0, 0.0);
        for (i, &(sin, cos)) in self.centres.iter().enumerate() {
            let (u, v) = (u[0][i] + u[1][i], sign * (v[0][i] + v[1][i]));
            x += v * cos - u * sin;
            y += v * sin + u * cos;
        }
        let count = 2.0 * self.nlon as f64;
        PoleWind { mesh: self, sign, x: x / count, y: y / count }
    }
}

/// The factors of a row's divergence. On a cap, the caller takes the row's mean afterwards.
#[derive(Clone, Copy)]
pub(super) struct Divergence {
    zonal: f64,
    south: f64,
    north: f64,
}

impl Divergence {
    /// Of the eastward fluxes through a cell's faces and the northward ones through its edges.
    #[inline(always)]
    pub fn of<V: Vector>(self, west: V, east: V, south: V, north: V) -> V {
        let meridional = north.mul_add(V::splat(self.north), south * -self.south);
        (east - west).mul_add(V::splat(self.zonal), meridional)
    }
}

/// The wind at a pole: one vector, with `x` towards longitude 0 and `y` towards 90 degrees east.
pub(super) struct PoleWind<'a> {
    mesh: &'a Mesh,
    /// 1 if northward is away from this pole, and -1 if it is towards it.
    sign: f64,
    x: f64,
    y: f64,
}

/// Where along a row its values stand.
#[derive(Clone, Copy)]
pub(super) enum At {
    Centres,
    Faces,
}

impl PoleWind<'_> {
    pub fn kinetic_energy(&self) -> f64 {
        (self.x * self.x + self.y * self.y) / 2.0
    }

    /// Writes the eastward component at each longitude.
    pub fn eastward(&self, at: At, row: &mut [f64]) {
        self.project(at, self.y, -self.x, row);
    }

    /// Writes the northward component at each longitude.
    pub fn northward(&self, at: At, row: &mut [f64]) {
        self.project(at, self.sign * self.x, self.sign * self.y, row);
    }

    fn project(&self, at: At, times_cos: f64, times_sin: f64, row: &mut [f64]) {
        let circle = match at {
            At::Centres => &self.mesh.centres,
            At::Faces => &self.mesh.faces,
        };
        for (value, (sin, cos)) in row.iter_mut().zip(circle) {
            *value = times_cos * cos + times_sin * sin;
        }
    }
}
