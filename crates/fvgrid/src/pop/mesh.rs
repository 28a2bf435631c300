//! The blocks of an ocean, and the lengths and coefficients of their cells.

use std::ops::Range;

use commlayer::simd::{MAX_LANES, Vector};
use commlayer::{Error, ProcessGrid, Result};
use ndarray::{Array2, Array4, s};

use super::span::Span;
use super::{DENSITY, EquationOfState, GHOSTS, LandBlocks, Mixing, Ocean, Settings, planes};
use crate::{Block, Blocks, Boundary, Ghosts, Position};

/// The solver takes about as long for a column as the baroclinic phase takes for so many levels.
const SOLVER_LEVELS: u64 = 24;

/// What does not change in a run.
pub(super) struct Mesh {
    pub blocks: Blocks,
    /// The ghost cells, and spare rows into which a loop over vectors may run.
    pub room: Ghosts,
    pub physics: Physics,
    /// For each of this rank's blocks.
    pub metrics: Vec<Metrics>,
    /// The levels of sea in each column of cells.
    pub sea_levels: Array4<f64>,
    /// The share of all blocks that is left out.
    pub left_out: f64,
}

/// What all columns have in common.
pub(super) struct Physics {
    pub dt: f64,
    pub gravity: f64,
    pub equation: EquationOfState,
    pub thicknesses: Vec<f64>,
    /// The depth of the top of each level, and of the last one's bottom.
    pub tops: Vec<f64>,
}

impl Physics {
    pub fn middle(&self, level: usize) -> f64 {
        self.tops[level] + self.thicknesses[level] / 2.0
    }

    /// The pressure that the equation of state takes for a depth.
    pub fn pressure(&self, depth: f64) -> f64 {
        DENSITY * self.gravity * depth
    }
}

/// The cells around the centres, which hold heat and salt, or those around the corners, which hold
/// momentum. Each vector is a plane of the block, with its ghost cells.
#[derive(Default)]
pub(super) struct Cells {
    /// How many levels are sea.
    pub levels: Vec<f64>,
    pub inverse_area: Vec<f64>,
    /// Of the eastern and the northern face: the horizontal mixing coefficient times the face's
    /// length, over the distance across it.
    pub conductance: [Vec<f64>; 2],
    pub vertical_mixing: Vec<f64>,
}

/// The coefficients of one block. Each vector is a plane, with its ghost cells.
#[derive(Default)]
pub(super) struct Metrics {
    pub rows: usize,
    pub columns: usize,
    /// The length of a row of the plane.
    pub stride: usize,
    /// The levels on which the block has work.
    pub levels: usize,
    pub centres: Cells,
    pub corners: Cells,
    /// At the centres.
    pub area: Vec<f64>,
    pub convective_mixing: Vec<f64>,
    /// At the corners, as is all that follows: half of the cell's width across x, which is its
    /// length along y, and half of its width across y.
    pub half_width: [Vec<f64>; 2],
    pub depth: Vec<f64>,
    pub coriolis: Vec<f64>,
    /// How fast the cells widen along x and along y, relative to their width, in 1/m.
    pub curvature: [Vec<f64>; 2],
    pub viscosity: Vec<f64>,
    /// The wind's stress over the density.
    pub wind: [Vec<f64>; 2],
}

impl Metrics {
    /// The end of the northern ghost row.
    #[inline(always)]
    fn end(&self) -> usize {
        (self.rows + 2) * self.stride
    }

    /// From the first own cell to the last.
    #[inline(always)]
    pub fn own_range(&self) -> Range<usize> {
        self.stride + 1..self.end() - self.stride - 1
    }

    #[inline(always)]
    pub fn own<V: Vector>(&self) -> Span<V> {
        Span::new(self.own_range(), self.stride)
    }

    /// From the element `first` to the last own cell.
    #[inline(always)]
    pub fn own_from<V: Vector>(&self, first: usize) -> Span<V> {
        Span::new(first..self.own_range().end, self.stride)
    }

    /// From the element `first` to the last ghost cell.
    #[inline(always)]
    pub fn all_from<V: Vector>(&self, first: usize) -> Span<V> {
        Span::new(first..self.end(), self.stride)
    }

    /// The row and the column of each own cell within the block, and its element of the plane.
    pub fn own_cells(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let (columns, stride) = (self.columns, self.stride);
        (0..self.rows)
            .flat_map(move |j| (0..columns).map(move |i| (j, i, (j + 1) * stride + i + 1)))
    }
}

impl Mesh {
    /// Collective.
    pub fn new(processes: &ProcessGrid, ocean: &dyn Ocean, settings: &Settings) -> Result<Self> {
        let (grid, thicknesses) = (ocean.grid(), ocean.thicknesses());
        let bits = Vec::from_iter(thicknesses.iter().map(|thickness| thickness.to_bits()));
        processes.comm().require_same("the ocean's grid and levels", &(grid, bits))?;
        settings.check(grid)?;
        if thicknesses.is_empty() || !thicknesses.iter().all(|dz| dz.is_finite() && *dz > 0.0) {
            let fault = "the ocean needs at least one level, and each a thickness above 0";
            return Err(Error::Invalid(fault.into()));
        }
        let mut tops = vec![0.0];
        thicknesses.iter().for_each(|dz| tops.push(tops[tops.len() - 1] + dz));
        let (Settings { dt, gravity, .. }, equation) = (*settings, ocean.equation_of_state());
        let physics = Physics { dt, gravity, equation, thicknesses, tops };

        let middles = Vec::from_iter((0..physics.thicknesses.len()).map(|k| physics.middle(k)));
        let levels_at = |(row, column)| {
            let depth = ocean.depth(row, column);
            middles.partition_point(|&middle| middle < depth)
        };
        if grid.north == Boundary::Fold {
            let columns = [0, grid.nlon / 2 - 1, grid.nlon / 2, grid.nlon - 1];
            if columns.iter().any(|&column| levels_at((grid.nlat - 1, column)) > 0) {
                let fault = format!("the last row must be land in the columns {columns:?}");
                return Err(Error::Invalid(format!("{fault}, which touch the poles of the fold")));
            }
        }
        if !(0..grid.nlat).any(|row| (0..grid.nlon).any(|column| levels_at((row, column)) > 0)) {
            return Err(Error::Invalid(format!(
                "the ocean has no sea: none of its {}x{} cells is deeper than {:.0} m, the middle \
                 of the first level; use more cells or deeper ground",
                grid.nlon, grid.nlat, middles[0]
            )));
        }
        let block_levels = |block: &Block| match block.cells.indices().map(levels_at).max() {
            Some(0) if settings.land_blocks == LandBlocks::Keep => middles.len(),
            levels => levels.unwrap_or(0),
        };
        let work = |block: &Block| match block_levels(block) as u64 {
            0 => 0,
            levels => block.cells.cells() as u64 * (levels + SOLVER_LEVELS),
        };
        let size = settings.block_size(grid, processes.shape());
        let blocks = Blocks::balanced(processes, grid, size, work)?;
        let all_blocks = grid.nlon.div_ceil(size[0]) * grid.nlat.div_ceil(size[1]);
        let stride = blocks.shape(GHOSTS).2;
        let room = Ghosts::new(1, 1, 1, 1 + MAX_LANES.div_ceil(stride));

        // A corner is sea as far down as all four cells around it are.
        let mut sea_levels = blocks.filled(1, room, 0.0)?;
        let mut corner_levels = sea_levels.clone();
        for (b, Block { cells, .. }) in blocks.own().iter().enumerate() {
            for (j, i) in cells.indices() {
                let element = [0, b, j + 1 - cells.lat.start, i + 1 - cells.lon.start];
                sea_levels[element] = levels_at((j, i)) as f64;
            }
        }
        let fill_ghosts = |field: &mut Array4<f64>, position| {
            blocks.halo(GHOSTS).scalar(field, position).plan(settings.options)?.update(&mut [field])
        };
        fill_ghosts(&mut sea_levels, Position::Centre)?;
        for (b, Block { cells, .. }) in blocks.own().iter().enumerate() {
            for (j, i) in cells.indices() {
                let (j, i) = (j + 1 - cells.lat.start, i + 1 - cells.lon.start);
                let around = sea_levels.slice(s![0, b, j..j + 2, i..i + 2]);
                corner_levels[[0, b, j, i]] = around.fold(f64::INFINITY, |a, &b| a.min(b));
            }
        }
        fill_ghosts(&mut corner_levels, Position::NorthEast)?;

        let levels = planes(&sea_levels).zip(planes(&corner_levels));
        let metrics = blocks.own().iter().zip(levels).map(|(block, (centres, corners))| {
            let mut metrics = Metrics::of(ocean, block, stride, centres.len());
            metrics.levels = block_levels(block);
            (metrics.centres.levels, metrics.corners.levels) = (centres.into(), corners.into());
            metrics.depth = corners.iter().map(|&levels| physics.tops[levels as usize]).collect();
            metrics
        });
        let (metrics, left_out) =
            (metrics.collect(), 1.0 - blocks.count() as f64 / all_blocks as f64);
        Ok(Self { blocks, room, physics, metrics, sea_levels, left_out })
    }

    /// An array of zeros. Collective.
    pub fn zeros(&self, levels: usize) -> Result<Array4<f64>> {
        self.blocks.filled(levels, self.room, 0.0)
    }

    /// The elements of a plane.
    pub fn plane_len(&self) -> usize {
        let (_, rows, columns) = self.blocks.shape(self.room);
        rows * columns
    }
}

type Point = [f64; 3];

fn distance(a: Point, b: Point) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

/// Lines meet at the poles of a fold. Those are on land, where any finite value will do.
fn ratio(a: f64, b: f64) -> f64 {
    if b > 0.0 { a / b } else { 0.0 }
}

/// The cell between four points.
struct Quadrangle {
    /// The lengths of its western and eastern side, and of its southern and northern side.
    sides: [[f64; 2]; 2],
    /// The means of those pairs: its widths across x and across y.
    widths: [f64; 2],
    mixing: Mixing,
}

impl Quadrangle {
    /// The one whose south-western point is `points[[j, i]]`.
    fn new(ocean: &dyn Ocean, points: &Array2<Point>, j: usize, i: usize) -> Self {
        let sides = [
            [i, i + 1].map(|i| distance(points[[j, i]], points[[j + 1, i]])),
            [j, j + 1].map(|j| distance(points[[j, i]], points[[j, i + 1]])),
        ];
        let [a, b] = sides.map(|[first, second]| (first + second) / 2.0);
        let width = ratio(a * b, ((a * a + b * b) / 2.0).sqrt());
        Self { sides, widths: [a, b], mixing: ocean.mixing(width) }
    }

    fn area(&self) -> f64 {
        self.widths[0] * self.widths[1]
    }
}

impl Metrics {
    /// All that follows from the places alone. Ghost cells get theirs from the same formulas as own
    /// cells do, so that no coefficient depends on the blocks.
    fn of(ocean: &dyn Ocean, Block { cells, .. }: &Block, stride: usize, len: usize) -> Self {
        let (rows, columns) = (cells.lat.len(), cells.lon.len());
        let place = |j: usize, i: usize, offset: f64| {
            [(cells.lon.start + i) as f64 + offset, (cells.lat.start + j) as f64 + offset]
        };
        let points = |offset| {
            Array2::from_shape_fn((rows + 4, columns + 4), |(j, i)| {
                ocean.point(place(j, i, offset))
            })
        };
        // Element [j, i] of a plane has the centre [j, i], and the corner [j + 1, i + 1].
        let (centres, corners) = (points(-0.5), points(-1.0));
        let quadrangles = |points| {
            let quadrangle = |(j, i)| Quadrangle::new(ocean, points, j, i);
            Array2::from_shape_fn((rows + 3, columns + 3), quadrangle)
        };
        let (around_centres, around_corners) = (quadrangles(&corners), quadrangles(&centres));
        let plane = |value: &dyn Fn(usize, usize) -> f64| {
            let is_used = |&(j, i): &(usize, usize)| j < rows + 2 && i < columns + 2;
            let elements = (0..len).map(|at| Some((at / stride, at % stride)).filter(is_used));
            Vec::from_iter(elements.map(|cell| cell.map_or(0.0, |(j, i)| value(j, i))))
        };
        let next = |axis: usize, j: usize, i: usize| [j + axis, i + 1 - axis];
        let cells_of = |cells: &Array2<Quadrangle>,
                        middle: &dyn Fn([usize; 2]) -> Point,
                        mixing: fn(Mixing) -> [f64; 2]| Cells {
            levels: Vec::new(),
            inverse_area: plane(&|j, i| ratio(1.0, cells[[j, i]].area())),
            conductance: [0, 1].map(|axis| {
                plane(&|j, i| {
                    let (own, other) = (&cells[[j, i]], &cells[next(axis, j, i)]);
                    let mean = (mixing(own.mixing)[0] + mixing(other.mixing)[0]) / 2.0;
                    let across = distance(middle([j, i]), middle(next(axis, j, i)));
                    mean * ratio(own.sides[axis][1], across)
                })
            }),
            vertical_mixing: plane(&|j, i| mixing(cells[[j, i]].mixing)[1]),
        };
        let wind = |axis: usize, j: usize, i: usize| {
            let [before, after] = [next(1 - axis, j, i), [j + 1, i + 1]];
            let [a, b, c, d] = [[j, i], next(axis, j, i), before, after].map(|at| centres[at]);
            let along = [0, 1, 2].map(|n| (b[n] - a[n]) + (d[n] - c[n]));
            let stress = ocean.stress(place(j, i, 0.0));
            ratio((0..3).map(|n| stress[n] * along[n]).sum(), DENSITY * distance(along, [0.0; 3]))
        };
        let curvature = |axis: usize, cell: &Quadrangle| {
            ratio(cell.sides[axis][1] - cell.sides[axis][0], cell.area())
        };
        Self {
            rows,
            columns,
            stride,
            centres: cells_of(&around_centres, &|at| centres[at], |mixing| {
                [mixing.diffusivity, mixing.vertical_diffusivity]
            }),
            corners: cells_of(&around_corners, &|[j, i]| corners[[j + 1, i + 1]], |mixing| {
                [mixing.viscosity, mixing.vertical_viscosity]
            }),
            area: plane(&|j, i| around_centres[[j, i]].area()),
            convective_mixing: plane(&|j, i| around_centres[[j, i]].mixing.convective_diffusivity),
            half_width: [0, 1].map(|axis| plane(&|j, i| around_corners[[j, i]].widths[axis] / 2.0)),
            coriolis: plane(&|j, i| ocean.coriolis(place(j, i, 0.0))),
            curvature: [0, 1].map(|axis| plane(&|j, i| curvature(axis, &around_corners[[j, i]]))),
            viscosity: plane(&|j, i| around_corners[[j, i]].mixing.viscosity),
            wind: [0, 1].map(|axis| plane(&|j, i| wind(axis, j, i))),
            ..Self::default()
        }
    }
}
