//! Horizontal grids that are not made of latitudes and longitudes.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

/// Where the rows and columns of a [`Description`](super::Description) lie.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Horizontal {
    /// Along its `latitudes` and `longitudes`, over the whole globe.
    #[default]
    Globe,
    /// On a plane. Its `latitudes` and `longitudes` are y and x in metres, evenly spaced and rising.
    Plane,
    /// Along curves on the globe. Its `latitudes` and `longitudes` only number the rows and columns.
    Curvilinear(Arc<Curvilinear>),
}

/// The `[latitude, longitude]` of a grid's points, in degrees. Seen from above, the next row lies to
/// the left of the next column.
#[derive(Clone, Debug)]
pub struct Curvilinear {
    /// Of each cell's centre, by row and column.
    pub centres: Array2<[f64; 2]>,
    /// Of the corners, which have one more row and one more column.
    pub corners: Array2<[f64; 2]>,
}

type Point = [f64; 3];

fn unit_vector(place: [f64; 2]) -> Point {
    let [(z, across), (y, x)] = place.map(|degrees| degrees.to_radians().sin_cos());
    [across * x, across * y, z]
}

fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

impl Curvilinear {
    /// The corners of a cell, anticlockwise.
    pub(super) fn corners_of(&self, (j, i): (usize, usize)) -> [[f64; 2]; 4] {
        [[j, i], [j, i + 1], [j + 1, i + 1], [j + 1, i]].map(|corner| self.corners[corner])
    }

    /// The area of a cell on the unit sphere, as that of two triangles of great circles.
    pub(super) fn area(&self, cell: (usize, usize)) -> f64 {
        let [a, b, c, d] = self.corners_of(cell).map(unit_vector);
        let triangle =
            |b, c| 2.0 * dot(a, cross(b, c)).atan2(1.0 + dot(a, b) + dot(b, c) + dot(c, a));
        triangle(b, c) + triangle(c, d)
    }

    /// The `values` of the cells at evenly spaced samples of the globe, so many to a degree, from the
    /// south pole and from longitude 0. A sample in no cell is NaN.
    pub(super) fn sampled(&self, values: ArrayView2<f64>, per_degree: usize) -> Array2<f64> {
        let (rows, columns, scale) = (180 * per_degree, 360 * per_degree, per_degree as f64);
        let mut samples = Array2::from_elem((rows, columns), f64::NAN);
        for (cell, &value) in values.indexed_iter().filter(|(_, value)| !value.is_nan()) {
            let ([lat, lon], corners) =
                (self.centres[cell], self.corners_of(cell).map(unit_vector));
            let centre = unit_vector([lat, lon]);
            // Only the samples near a circle around the cell are tried.
            let radius =
                corners.iter().map(|&corner| dot(corner, centre)).fold(1.0, f64::min).acos();
            let ratio = radius.sin() / lat.to_radians().cos();
            let wide = if ratio.abs() < 1.0 { ratio.asin().abs().to_degrees() } else { 180.0 };
            let around = |middle: f64, half: f64| {
                ((middle - half) * scale).floor() as i64..((middle + half) * scale).ceil() as i64
            };
            let sides = [0, 1, 2, 3].map(|n| cross(corners[n], corners[(n + 1) % 4]));
            for y in
                around(lat + 90.0, radius.to_degrees()).filter(|y| (0..rows as i64).contains(y))
            {
                for x in around(lon, wide) {
                    let place = [(y as f64 + 0.5) / scale - 90.0, (x as f64 + 0.5) / scale];
                    let sample = unit_vector(place);
                    if sides.iter().all(|&side| dot(side, sample) > -1e-14) {
                        samples[[y as usize, x.rem_euclid(columns as i64) as usize]] = value;
                    }
                }
            }
        }
        samples
    }
}
