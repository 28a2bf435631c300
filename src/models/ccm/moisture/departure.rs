//! Finds where parcels came from, and the tracers' values there.
//!
//! A row's points are taken in pieces, column after column. The geometry runs over a whole piece in
//! vector instructions. Interpolation goes point by point, and its vectors are the four numbers that
//! lie side by side in memory: a wind's components, or a tracer's levels.
#![allow(clippy::needless_range_loop)]

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use commlayer::simd::{Cpu, Vector, dispatch};
use spectral::Rings;

use super::angle::{atan2, max, min};
use super::halo::{BEYOND, Halo, colatitudes};
use super::hermite::{Basis, Slopes};

const PIECE: usize = 64;
type Values = [f64; PIECE];

/// A wind's three Cartesian components in m/s, and d sigma/dt.
pub(super) type Wind = [f64; 4];

/// The band from one extended row to the next one south.
#[derive(Clone, Copy, Debug)]
struct Band {
    /// The colatitudes of its edges.
    north: f64,
    south: f64,
    per_radian: f64,
    slopes: Slopes,
    /// The place in the halo at which the first of the four rows about it starts.
    start: usize,
}

/// A piece of the points of any row.
struct Arrivals {
    cos_lon: Values,
    sin_lon: Values,
    level: Values,
}

/// Where a piece of points lies among the grid's.
struct Places {
    /// The halo's column at which the stencil of four starts, and the way along its middle.
    west: [u64; PIECE],
    eastward: Values,
    colatitude: Values,
    /// The band, or one next to it.
    band: [u64; PIECE],
    /// The level above, and the way to the next.
    level: [u64; PIECE],
    downward: Values,
}

/// What the trajectories of one rank have in common.
pub(super) struct Departures {
    nlon: usize,
    /// Those of the halo.
    west: usize,
    width: usize,
    levels: usize,
    /// The instructions for the geometry, and those with at most four lanes for interpolation.
    wide: Cpu,
    narrow: Cpu,
    /// From north to south. The first and the last lie across a pole.
    bands: Vec<Band>,
    arrivals: Vec<Arrivals>,
}

/// One row's share of a step.
pub(super) struct RowOfWork<'a> {
    pub sin_lat: f64,
    pub cos_lat: f64,
    /// `[column, level]`
    pub winds: &'a [Wind],
    /// For each tracer: `[column, level]`, with a spare level above and below.
    pub tracers: Vec<&'a mut [f64]>,
}

/// What all rows read in a step. The arrays have the columns of the [`Halo`].
pub(super) struct Upstream<'a> {
    pub winds: &'a [Wind],
    pub tracers: &'a [Vec<f64>],
    /// The length of the step in s.
    pub seconds: f64,
    pub radius: f64,
}

impl Departures {
    pub fn new(cpu: Cpu, grid: &Rings, own_lons: Range<usize>, levels: usize, halo: &Halo) -> Self {
        let colatitudes = colatitudes(grid);
        let bands = colatitudes.windows(4).enumerate().map(|(row, x)| Band {
            north: x[1],
            south: x[2],
            per_radian: 1.0 / (x[2] - x[1]),
            slopes: Slopes::new([x[0], x[1], x[2], x[3]]),
            start: halo.row_start(row),
        });
        let lon = |point: usize| grid.longitudes()[(own_lons.start + point / levels) % grid.nlon()];
        let arrivals = (0..own_lons.len() * levels).step_by(PIECE).map(|first| Arrivals {
            cos_lon: std::array::from_fn(|i| lon(first + i).cos()),
            sin_lon: std::array::from_fn(|i| lon(first + i).sin()),
            level: std::array::from_fn(|i| ((first + i) % levels) as f64),
        });
        let narrow = Cpu::available().rfind(|narrow| narrow.lanes() <= 4);
        Self {
            nlon: grid.nlon(),
            west: halo.west,
            width: halo.width,
            levels,
            wide: cpu,
            narrow: narrow.filter(|_| cpu.lanes() > 4).unwrap_or(cpu),
            bands: bands.collect(),
            arrivals: arrivals.collect(),
        }
    }

    /// Gives each point of a row the tracers of its departure point.
    pub fn transport(&self, upstream: &Upstream<'_>, mut row: RowOfWork<'_>) {
        let (mut winds, mut values, mut places) = ([[0.0; 4]; PIECE], [0.0; PIECE], Places::new());
        let angle_per_speed = upstream.seconds / (2.0 * upstream.radius);
        let levels_per_rate = upstream.seconds * self.levels as f64;
        let (sin_lat, cos_lat) = (row.sin_lat, row.cos_lat);
        for (piece, (at, own_winds)) in
            self.arrivals.iter().zip(row.winds.chunks(PIECE)).enumerate()
        {
            let count = own_winds.len();
            winds[..count].copy_from_slice(own_winds);
            // The middle of the trajectory, first from the wind at its end.
            self.locate(
                &mut places,
                #[inline(always)]
                |i| {
                    let x = [cos_lat * at.cos_lon[i], cos_lat * at.sin_lon[i], sin_lat];
                    let level = at.level[i] - 0.5 * levels_per_rate * winds[i][3];
                    (upwind(x, winds[i], angle_per_speed), level)
                },
            );
            let found = &mut winds[..count];
            dispatch!(self.narrow, V => self.winds_at::<V>(upstream.winds, &places, found));
            // The departure point is the arrival point's mirror image in the middle, 2 (x.m) m - x
            // for a unit vector m. Only its direction matters, so m need not be one.
            self.locate(
                &mut places,
                #[inline(always)]
                |i| {
                    let x = [cos_lat * at.cos_lon[i], cos_lat * at.sin_lon[i], sin_lat];
                    let m = upwind(x, winds[i], angle_per_speed);
                    let (a, b) = (2.0 * dot(x, m), dot(m, m));
                    let departure = [a * m[0] - b * x[0], a * m[1] - b * x[1], a * m[2] - b * x[2]];
                    (departure, at.level[i] - levels_per_rate * winds[i][3])
                },
            );
            for (old, new) in upstream.tracers.iter().zip(&mut row.tracers) {
                dispatch!(self.narrow, V => self.tracer_at::<V>(old, &places, count, &mut values));
                self.store(&values[..count], piece * PIECE, new);
            }
        }
    }

    /// Finds the places of points that are given by a direction and a fractional level.
    fn locate(&self, places: &mut Places, point: impl Fn(usize) -> ([f64; 3], f64)) {
        dispatch!(self.wide, _ => self.locate_each(places, point));
    }

    #[inline(always)]
    fn locate_each(&self, places: &mut Places, point: impl Fn(usize) -> ([f64; 3], f64)) {
        let (nlon, nlat) = (self.nlon as f64, (self.bands.len() + 3 - 2 * BEYOND) as f64);
        let (lowest, first) = ((self.levels - 1) as f64, (self.west + 1) as f64);
        for i in 0..PIECE {
            let (x, level) = point(i);
            let lon = atan2(x[1], x[0]) * (nlon / TAU);
            // Counted from the halo's first column, it may be up to two turns short.
            let west = lon.floor() - first;
            let west = if west < 0.0 { west + nlon } else { west };
            places.west[i] = index(if west < 0.0 { west + nlon } else { west });
            places.eastward[i] = lon - lon.floor();
            places.colatitude[i] = atan2((x[0] * x[0] + x[1] * x[1]).sqrt(), x[2]);
            // Gaussian row j lies close to the colatitude (j + 3/4) pi / (nlat + 1/2).
            places.band[i] = index((places.colatitude[i] * ((nlat + 0.5) / PI) + 0.25).floor());
            let level = min(max(level, 0.0), lowest);
            let above = min(level.floor(), lowest - 1.0);
            places.level[i] = index(above);
            places.downward[i] = level - above;
        }
    }

    /// A point's band, its way across that, and its stencil's start among columns of `height`.
    #[inline(always)]
    fn stencil(&self, places: &Places, i: usize, height: usize) -> (&Band, f64, usize) {
        let (guess, colatitude) = (places.band[i] as usize, places.colatitude[i]);
        let mut band = &self.bands[guess];
        if colatitude < band.north || colatitude >= band.south {
            band = &self.bands[if colatitude < band.north { guess - 1 } else { guess + 1 }];
        }
        let start = (band.start + places.west[i] as usize) * height + places.level[i] as usize;
        (band, (colatitude - band.north) * band.per_radian, start)
    }

    /// An array of columns of `height`, as seen from each of the 4 x 4 columns of a stencil. The views
    /// are equally long, so that one check of bounds serves for all.
    #[inline(always)]
    fn views<'a, T>(&self, cells: &'a [T], height: usize) -> [[&'a [T]; 4]; 4] {
        let (len, mut views) = (cells.len() - (3 * self.width + 3) * height, [[cells; 4]; 4]);
        for j in 0..4 {
            for i in 0..4 {
                views[j][i] = &cells[(j * self.width + i) * height..][..len];
            }
        }
        views
    }

    /// Interpolates the winds linearly.
    #[inline(always)]
    fn winds_at<V: Vector>(&self, winds: &[Wind], places: &Places, found: &mut [Wind]) {
        let views = self.views(winds, self.levels);
        for i in 0..found.len().min(PIECE) {
            let (_, southward, start) = self.stencil(places, i, self.levels);
            for part in (0..4 / V::LANES).map(|part| part * V::LANES) {
                let mut rows = [V::zero(); 2];
                for j in 0..2 {
                    let mut pair = [V::zero(); 2];
                    for k in 0..2 {
                        let (west, east) =
                            (&views[j + 1][1][start + k], &views[j + 1][2][start + k]);
                        pair[k] = between(
                            [V::load(&west[part..]), V::load(&east[part..])],
                            places.eastward[i],
                        );
                    }
                    rows[j] = between(pair, places.downward[i]);
                }
                between(rows, southward).store(&mut found[i][part..]);
            }
        }
    }

    /// Interpolates a tracer along longitude, latitude and sigma, at the first `count` places.
    #[inline(always)]
    fn tracer_at<V: Vector>(
        &self,
        tracer: &[f64],
        places: &Places,
        count: usize,
        values: &mut Values,
    ) {
        let (views, count) = (self.views(tracer, self.levels + 2), count.min(PIECE));
        let (mut bands, mut stencil) = ([(&self.bands[0], 0.0); PIECE], [[0.0; PIECE]; 4]);
        for part in (0..4 / V::LANES).map(|part| part * V::LANES) {
            // Each direction has its own short loop, of which the processor can overlap several turns.
            let mut rows = [[V::zero(); 4]; PIECE];
            for i in 0..count {
                let (band, southward, start) = self.stencil(places, i, self.levels + 2);
                let along_lon = Basis::at(V::splat(places.eastward[i]));
                bands[i] = (band, southward);
                for j in 0..4 {
                    let mut q = [V::zero(); 4];
                    for column in 0..4 {
                        q[column] = V::load(&views[j][column][start + part..]);
                    }
                    rows[i][j] = along_lon.interpolate(&Slopes::EVEN, q);
                }
            }
            for i in 0..count {
                let (band, southward) = bands[i];
                let column = Basis::at(V::splat(southward)).interpolate(&band.slopes, rows[i]);
                for k in 0..V::LANES {
                    stencil[part + k][i] = column.lanes()[k];
                }
            }
        }
        let [a, b, c, d] = &stencil;
        for i in (0..PIECE).step_by(V::LANES) {
            let q = [V::load(&a[i..]), V::load(&b[i..]), V::load(&c[i..]), V::load(&d[i..])];
            let value = Basis::at(V::load(&places.downward[i..])).interpolate(&Slopes::EVEN, q);
            // Next to a value of 0, rounding alone could take it below.
            value.max(V::zero()).store(&mut values[i..]);
        }
    }

    /// Puts the values of the row's points from `first` on into their columns.
    #[inline(always)]
    fn store(&self, mut values: &[f64], first: usize, row: &mut [f64]) {
        let (mut column, mut level) = (first / self.levels, first % self.levels);
        while let Some(part @ [_, ..]) = values.split_off(..values.len().min(self.levels - level)) {
            row[column * (self.levels + 2) + 1 + level..][..part.len()].copy_from_slice(part);
            (column, level) = (column + 1, 0);
        }
    }
}

impl Places {
    #[inline(always)]
    fn new() -> Self {
        let (indices, zeros) = ([0; PIECE], [0.0; PIECE]);
        Self {
            west: indices,
            eastward: zeros,
            colatitude: zeros,
            band: indices,
            level: indices,
            downward: zeros,
        }
    }
}

#[inline(always)]
fn upwind(x: [f64; 3], wind: Wind, scale: f64) -> [f64; 3] {
    [x[0] - scale * wind[0], x[1] - scale * wind[1], x[2] - scale * wind[2]]
}

#[inline(always)]
fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn between<V: Vector>([a, b]: [V; 2], fraction: f64) -> V {
    (b - a).mul_add(V::splat(fraction), a)
}

/// A whole number as an integer. Unlike `as`, this becomes vector instructions: adding 2^52 moves
/// the number into the low bits.
#[inline(always)]
fn index(whole: f64) -> u64 {
    (whole + (1u64 << 52) as f64).to_bits() & u64::from(u32::MAX)
}
