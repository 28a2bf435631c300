//! Mod_Comm's ghosting experiment.

use std::ops::Range;

use commlayer::simd::{Cpu, dispatch};
use commlayer::{Comm, Error, Mapping, Options, Report, Result, Shape};
use ndarray::Array3;

use crate::grid::threading::each;
use crate::{Boxes, Decomposition, Field, FieldMut, Ghosts, Grid, Halo, Levels, Region};

/// Mod_Comm's experiment: north-south ghosting of 3-D arrays, with no exchange across the poles.
///
/// If the process grid also cuts the longitudes, the arrays get ghost columns as well. If it cuts
/// the levels, they get ghost levels.
#[derive(Debug)]
pub struct Ghosting {
    cells: Decomposition,
    ghosts: Ghosts,
    fields: Vec<Array3<f64>>,
    halo: Halo<f64>,
    /// The cells that are sent, and those that are filled, in the indices of the arrays.
    edges: Vec<Side>,
    filled: Vec<Side>,
    levels: Slab,
    /// By column of the arrays: its global index.
    columns: Vec<f64>,
    /// How often the edges have been rewritten.
    turn: usize,
}

/// A rectangle on some levels.
type Side = (Range<usize>, Region);

/// The levels that a rank holds.
#[derive(Debug)]
struct Slab {
    /// Their global indices, and how many the grid has.
    own: Range<usize>,
    all: usize,
    /// The ghost levels at each end.
    ghosts: usize,
}

impl Ghosting {
    /// Refuses a grid that `shape` cuts too finely for ghosts of `width`. Not collective.
    pub fn check([nlon, nlat]: [usize; 2], width: usize, shape: Shape) -> Result<()> {
        if width == 0 {
            return Err(Error::Invalid("ghosting needs a width of at least 1".into()));
        }
        Grid::channel(nlon, nlat).check_blocks(shape, ghosts(width, shape))
    }

    /// Refuses `levels` that `pz` ranks cut too finely for ghosts of `width`. Not collective.
    pub fn check_levels(levels: usize, width: usize, pz: usize) -> Result<()> {
        Levels::closed(levels).check(pz)?;
        if pz > 1 && levels / pz < width {
            return Err(Error::Invalid(format!(
                "a halo of {width} levels is wider than a neighbour's share of {}; use fewer ranks \
                 along the levels, more levels or a narrower halo",
                levels / pz
            )));
        }
        Ok(())
    }

    /// Plans the update of `fields` arrays of `[nlon, nlat, levels]` cells in all, on a process grid
    /// of `PXxPYxPZ`. Collective: all ranks pass the same.
    pub fn on_boxes(
        comm: &Comm,
        (shape, pz): (Shape, usize),
        mapping: Mapping,
        [nlon, nlat, levels]: [usize; 3],
        width: usize,
        fields: usize,
        options: impl Into<Options>,
    ) -> Result<Self> {
        comm.require_same("the width and fields of ghosting", &(width, fields))?;
        let grid = Grid::channel(nlon, nlat);
        let boxes = Boxes::new(comm, (shape, pz), mapping, grid, Levels::closed(levels))?;
        Self::check([nlon, nlat], width, shape)?;
        Self::check_levels(levels, width, pz)?;
        let slab =
            Slab { own: boxes.own_levels(), all: levels, ghosts: if pz > 1 { width } else { 0 } };
        let (cells, ghosts) = (boxes.slab().clone(), ghosts(width, shape));
        let fields =
            comm.agree(arrays(&cells, slab.own.len() + 2 * slab.ghosts, ghosts, fields))?;
        let halo = match pz {
            1 => Halo::new(&cells, ghosts, &lend(&fields), options),
            _ => Halo::for_boxes(&boxes, ghosts, [slab.ghosts; 2], &lend(&fields), options),
        }?;
        Ok(Self::assemble(cells, ghosts, slab, fields, halo))
    }

    /// Works out which cells are sent and filled, apart from the halo, so as to check it.
    fn assemble(
        cells: Decomposition,
        ghosts: Ghosts,
        levels: Slab,
        fields: Vec<Array3<f64>>,
        halo: Halo<f64>,
    ) -> Self {
        let (Grid { nlon, nlat, .. }, width) = (cells.grid(), ghosts.south);
        let (Region { lat, lon }, share) = (halo.owned(), cells.share());
        let own = levels.ghosts..levels.ghosts + levels.own.len();
        let rows = |first| (own.clone(), Region { lat: first..first + width, lon: lon.clone() });
        let columns = |first| (own.clone(), Region { lat: lat.clone(), lon: first..first + width });
        let planes = |first| (first..first + width, halo.owned());
        let mut sides = Vec::new();
        if share.lat.start > 0 {
            sides.push((rows(lat.start), rows(0)));
        }
        if share.lat.end < nlat {
            sides.push((rows(lat.end - width), rows(lat.end)));
        }
        if ghosts.west > 0 {
            sides.push((columns(lon.start), columns(0)));
            sides.push((columns(lon.end - width), columns(lon.end)));
        }
        if levels.own.start > 0 {
            sides.push((planes(own.start), planes(0)));
        }
        if levels.own.end < levels.all {
            sides.push((planes(own.end - width), planes(own.end)));
        }
        let (edges, filled) = sides.into_iter().unzip();
        let first = share.lon.start + nlon - ghosts.west;
        let columns = (0..cells.shape(ghosts).1).map(|i| ((first + i) % nlon) as f64).collect();
        let mut ghosting =
            Self { cells, ghosts, fields, halo, edges, filled, levels, columns, turn: 0 };
        ghosting.rewrite();
        ghosting
    }

    /// Gives every cell that is sent a new value, as a model's step would. Not collective, but
    /// [`is_correct`](Self::is_correct) expects all ranks to have called it equally often.
    pub fn rewrite(&mut self) {
        self.turn += 1;
        let (label, edges, columns) = (self.row_labels(), &self.edges, &self.columns[..]);
        let cells: usize = edges.iter().map(|(levels, side)| levels.len() * side.cells()).sum();
        let bytes = 8 * cells * self.fields.len();
        let planes = self.fields.iter_mut().enumerate().flat_map(|(field, array)| {
            array.outer_iter_mut().enumerate().map(move |(k, plane)| (field, k, plane))
        });
        each(self.cells.comm().threads(), bytes, planes, |(field, k, plane)| {
            let plane = plane.into_slice().expect("made in row-major order");
            dispatch!(Cpu::detect(), _ => {
                for Region { lat, lon } in on_level(edges, k) {
                    for j in lat.clone() {
                        let (row, first) =
                            (&mut plane[j * columns.len()..], label(field, k, j));
                        for (cell, i) in row[lon.clone()].iter_mut().zip(&columns[lon.clone()])
                        {
                            *cell = first + i;
                        }
                    }
                }
            });
        });
    }

    /// Sends the edges. Collective.
    pub fn start(&mut self) -> Result<()> {
        self.halo.start(&lend(&self.fields))
    }

    /// Waits for the neighbours' edges, and copies them to the ghost cells. Collective.
    pub fn finish(&mut self) -> Result<()> {
        let fields = self.fields.iter_mut().map(|field| field as &mut dyn FieldMut<f64>);
        self.halo.finish(&mut fields.collect::<Vec<_>>())
    }

    /// Whether every ghost cell is the right neighbour's latest. Not collective.
    pub fn is_correct(&self) -> bool {
        let label = self.row_labels();
        let mut planes = self.fields.iter().enumerate().flat_map(|(field, array)| {
            array.outer_iter().enumerate().map(move |(k, plane)| (field, k, plane))
        });
        planes.all(|(field, k, plane)| {
            on_level(&self.filled, k).all(|Region { lat, lon }| {
                lat.clone().all(|j| {
                    let first = label(field, k, j);
                    lon.clone().all(|i| plane[[j, i]] == first + self.columns[i])
                })
            })
        })
    }

    /// The transport in use, and what an update sends. Not collective.
    pub fn report(&self) -> &Report {
        self.halo.report()
    }

    /// From a field and a level and row of its array, the value at longitude 0. A cell's value is its
    /// global position plus a fraction that tells the turn.
    fn row_labels(&self) -> impl Fn(usize, usize, usize) -> f64 + Sync + use<> {
        const TURNS: usize = 1024;
        let Grid { nlon, nlat, .. } = self.cells.grid();
        let first = self.cells.share().lat.start as f64 - self.ghosts.south as f64;
        let turn = 1.0 + (self.turn % TURNS) as f64 / TURNS as f64;
        let levels = self.levels.all;
        let first =
            first + (self.levels.own.start as f64 - self.levels.ghosts as f64) * nlat as f64;
        move |field, k, j| (((field * levels + k) * nlat + j) as f64 + first) * nlon as f64 + turn
    }
}

fn ghosts(width: usize, shape: Shape) -> Ghosts {
    if shape.px > 1 { Ghosts::all(width) } else { Ghosts::north_south(width) }
}

/// Collective.
fn arrays(
    cells: &Decomposition,
    levels: usize,
    ghosts: Ghosts,
    count: usize,
) -> Result<Vec<Array3<f64>>> {
    (0..count).map(|_| cells.filled(levels, ghosts, 0.0)).collect()
}

#[inline(always)]
fn on_level(sides: &[Side], level: usize) -> impl Iterator<Item = &Region> {
    sides.iter().filter(move |(levels, _)| levels.contains(&level)).map(|(_, side)| side)
}

fn lend(fields: &[Array3<f64>]) -> Vec<&dyn Field<f64>> {
    fields.iter().map(|field| field as &dyn Field<f64>).collect()
}
