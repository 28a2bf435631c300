//! The global case: a tripolar grid, its continents, and its first state.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fvgrid::Grid;
use fvgrid::pop::{EquationOfState, Mixing, Ocean};
use ndarray::Array2;
use spectral::Complex;

use super::Topography;
use crate::io::Curvilinear;
use crate::run::Planet;

/// The latitudes of the southern wall, and of the grid's two northern poles.
const SOUTH: f64 = -78.0 * PI / 180.0;
const JOIN: f64 = 65.0 * PI / 180.0;
/// The longitude of the first of those poles, in Siberia. The other lies opposite, in Canada.
const FIRST_POLE: f64 = 80.0 * PI / 180.0;
/// Within this angle of a pole, where the cells become very narrow, all is land.
const POLAR_LAND: f64 = 5.5 * PI / 180.0;
/// The depth of the last level's bottom, and the least depth of the sea, in metres.
const DEEPEST: f64 = 5500.0;
const SHALLOWEST: f64 = 30.0;
/// The made-up continents are unions of discs: latitude, longitude and radius, in degrees.
const CONTINENTS: [[f64; 3]; 12] = [
    [-90.0, 0.0, 20.0],
    [52.0, 260.0, 22.0],
    [24.0, 260.0, 10.0],
    [10.0, 278.0, 10.0],
    [-10.0, 302.0, 19.0],
    [-36.0, 294.0, 10.0],
    [48.0, 92.0, 29.0],
    [48.0, 40.0, 20.0],
    [15.0, 14.0, 24.0],
    [-16.0, 26.0, 15.0],
    [-25.0, 134.0, 15.0],
    [73.0, 320.0, 8.0],
];

type Point = [f64; 3];

fn dot(a: Point, b: Point) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn unit_vector(latitude: f64, longitude: f64) -> Point {
    [latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()]
}

/// The latitude and the longitude in degrees.
fn degrees([x, y, z]: Point) -> [f64; 2] {
    [z.atan2(x.hypot(y)).to_degrees(), y.atan2(x).to_degrees().rem_euclid(360.0)]
}

/// The world ocean on Murray's (1996) grid. Up to 65N its lines are latitudes and longitudes. Beyond,
/// they are the circles of bipolar coordinates in the stereographic plane.
pub struct Globe {
    size: [usize; 3],
    planet: Planet,
    /// `[row, column]`, in metres.
    depths: Array2<f64>,
}

impl Globe {
    /// With the ground of `topography`, or else with made-up continents.
    pub fn new(size: [usize; 3], planet: Planet, topography: Option<&Topography>) -> Self {
        let mut globe = Self { size, planet, depths: Array2::zeros((0, 0)) };
        let [columns, rows, _] = size;
        let poles = [FIRST_POLE, FIRST_POLE + PI].map(|longitude| unit_vector(JOIN, longitude));
        let discs = CONTINENTS.map(|disc| disc.map(f64::to_radians));
        let discs = discs.map(|[lat, lon, radius]| (unit_vector(lat, lon), radius));
        globe.depths = Array2::from_shape_fn((rows, columns), |(j, i)| {
            let centre = globe.direction([i as f64 + 0.5, j as f64 + 0.5]);
            let touches_pole =
                globe.latitude(j as f64 + 1.0) > JOIN && (i + 1) % (columns / 2) <= 1;
            let depth = match topography {
                _ if touches_pole
                    || poles.iter().any(|&pole| dot(pole, centre) > POLAR_LAND.cos()) =>
                {
                    0.0
                }
                Some(topography) => -topography.height(degrees(centre)),
                None => made_up_depth(centre, &discs),
            };
            if depth > 0.0 { depth.max(SHALLOWEST) } else { 0.0 }
        });
        globe
    }

    /// A stable step: 1800 s at 320x384x40 on Earth.
    pub fn step([columns, rows, levels]: [usize; 3], planet: Planet) -> f64 {
        let earth = Planet::EARTH;
        let fineness = (columns as f64 / 320.0).max(rows as f64 / 384.0).max(levels as f64 / 120.0);
        let waves = fineness * earth.radius / planet.radius
            * (planet.gravity / earth.gravity).sqrt().max(1.0);
        5400.0 / (1.8 * waves + 1.2 * (planet.rotation / earth.rotation).abs().max(1.0))
    }

    /// The latitude of a row that is counted on evenly to the north pole.
    fn latitude(&self, y: f64) -> f64 {
        SOUTH + (FRAC_PI_2 - SOUTH) * y / self.size[1] as f64
    }

    /// The unit vector of a place.
    fn direction(&self, [x, y]: [f64; 2]) -> Point {
        let (latitude, turn) = (self.latitude(y), (x / self.size[0] as f64).rem_euclid(1.0));
        if latitude <= JOIN {
            return unit_vector(latitude, FIRST_POLE + TAU * turn);
        }
        // In the unit disc, the poles are 1 and -1. The rim has the angle pi/2, and the fold 0.
        let angle = FRAC_PI_2 * (FRAC_PI_2 - latitude) / (FRAC_PI_2 - JOIN);
        let (sine, cosine) = (PI * turn).sin_cos();
        let turned = Complex::from_polar(cosine.abs(), angle * cosine.signum());
        let in_disc = (turned - sine) / (turned + sine);
        let w = in_disc * Complex::from_polar(((FRAC_PI_2 - JOIN) / 2.0).tan(), FIRST_POLE);
        [2.0 * w.re, 2.0 * w.im, 1.0 - w.norm_sqr()].map(|part| part / (1.0 + w.norm_sqr()))
    }

    /// The cosine and the sine of the angle from east to the grid's x, at the centre of a cell.
    pub fn bearing(&self, row: usize, column: usize) -> [f64; 2] {
        let [x, y] = [column, row].map(|index| index as f64 + 0.5);
        let [before, [a, b, c], after] = [x - 0.01, x, x + 0.01].map(|x| self.direction([x, y]));
        let along = [0, 1, 2].map(|axis| after[axis] - before[axis]);
        let parts = [[-b, a, 0.0], [-a * c, -b * c, a * a + b * b]].map(|axis| dot(axis, along));
        parts.map(|part| part / parts[0].hypot(parts[1]))
    }

    /// The grid, for the output.
    pub fn curvilinear(&self) -> Curvilinear {
        let places = |more: usize, offset: f64| {
            Array2::from_shape_fn((self.size[1] + more, self.size[0] + more), |(j, i)| {
                degrees(self.direction([i as f64 + offset, j as f64 + offset]))
            })
        };
        Curvilinear { centres: places(0, 0.5), corners: places(1, 0.0) }
    }
}

/// Slopes that fall away from the `discs` of land, to a floor with ridges.
fn made_up_depth(point: Point, discs: &[(Point, f64)]) -> f64 {
    let [x, y, z] = point;
    let offshore =
        discs.iter().map(|&(centre, radius)| dot(centre, point).min(1.0).acos() - radius);
    let bays = 0.03 * (11.0 * x + 3.0 * z).sin() * (9.0 * y - 7.0 * z).cos();
    let floor = 4400.0 + 1000.0 * (7.0 * x + 2.0 * y).sin() * (5.0 * z - 4.0 * y).cos();
    floor * ((offshore.fold(PI, f64::min) + bays) / 0.06).tanh()
}

impl Ocean for Globe {
    fn grid(&self) -> Grid {
        Grid::tripolar(self.size[0], self.size[1])
    }

    /// Of 40 levels, the first is 10 m thick and the last 380 m.
    fn thicknesses(&self) -> Vec<f64> {
        let depth = |level: usize| {
            let share = level as f64 / self.size[2] as f64;
            DEEPEST * (0.072 * share + 0.928 * share.powi(3))
        };
        (0..self.size[2]).map(|level| depth(level + 1) - depth(level)).collect()
    }

    fn point(&self, place: [f64; 2]) -> Point {
        self.direction(place).map(|part| part * self.planet.radius)
    }

    fn depth(&self, row: usize, column: usize) -> f64 {
        self.depths[[row, column]]
    }

    /// Warm and salty water in the tropics, and fresher water near the poles, over a cold abyss.
    fn water(&self, place: [f64; 2], depth: f64) -> [f64; 2] {
        let polar = self.direction(place)[2].powi(2);
        let upper = (-depth / 600.0).exp();
        [1.5 + 26.0 * (1.0 - polar).powi(2) * upper, 34.7 + (0.8 - 1.3 * polar) * upper]
    }

    /// The horizontal mixing grows with the cell, so that it damps the grid's noise everywhere.
    fn mixing(&self, width: f64) -> Mixing {
        Mixing {
            viscosity: 0.4 * width,
            diffusivity: 0.03 * width,
            vertical_viscosity: 1e-3,
            vertical_diffusivity: 3e-5,
            convective_diffusivity: 1.0,
        }
    }

    fn coriolis(&self, place: [f64; 2]) -> f64 {
        2.0 * self.planet.rotation * self.direction(place)[2]
    }

    /// Trade winds, westerlies and polar easterlies.
    fn stress(&self, place: [f64; 2]) -> Point {
        let [x, y, z] = self.direction(place);
        let strength = -0.1 * (4.0 * z.clamp(-1.0, 1.0).asin()).cos();
        [-y * strength, x * strength, 0.0]
    }

    fn equation_of_state(&self) -> EquationOfState {
        EquationOfState::Wright
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_is_orthogonal_and_folds_onto_itself() {
        let globe = Globe::new([40, 48, 1], Planet::EARTH, None);
        for (j, i) in (0..48).flat_map(|j| (0..40).map(move |i| (f64::from(j), f64::from(i)))) {
            let [along_x, along_y] = [[1e-4, 0.0], [0.0, 1e-4]].map(|[x, y]| {
                let [a, b] =
                    [-1.0, 1.0].map(|n| globe.direction([i + 0.5 + n * x, j + 0.5 + n * y]));
                [0, 1, 2].map(|axis| b[axis] - a[axis])
            });
            let lengths = (dot(along_x, along_x) * dot(along_y, along_y)).sqrt();
            assert!(dot(along_x, along_y).abs() < 1e-6 * lengths, "{j} {i}");
            let [beyond, mirror] =
                [[i + 0.5, 48.5], [39.5 - i, 47.5]].map(|at| globe.direction(at));
            assert!(dot(beyond, mirror) > 1.0 - 1e-14);
        }
    }
}
