//! Mod_Comm's ghosting experiment.

use commlayer::simd::vectorized;
use commlayer::{Error, Options, ProcessGrid, Report, Result, Shape};
use ndarray::Array3;

use crate::grid::threading::each;
use crate::{Decomposition, Field, FieldMut, Ghosts, Grid, Halo, Region};

/// Mod_Comm's experiment: north-south ghosting of 3-D arrays, with no exchange across the poles.
///
/// If the process grid also cuts the longitudes, the arrays get ghost columns as well.
#[derive(Debug)]
pub struct Ghosting {
    cells: Decomposition,
    ghosts: Ghosts,
    fields: Vec<Array3<f64>>,
    halo: Halo<f64>,
    /// The cells that are sent, and those that are filled, in the indices of the arrays.
    edges: Vec<Region>,
    filled: Vec<Region>,
    /// By column of the arrays: its global index.
    columns: Vec<f64>,
    /// How often the edges have been rewritten.
    turn: usize,
}

impl Ghosting {
    /// Refuses a grid that `shape` cuts too finely for ghosts of `width`. Not collective.
    pub fn check([nlon, nlat]: [usize; 2], width: usize, shape: Shape) -> Result<()> {
        if width == 0 {
            return Err(Error::Invalid("ghosting needs a width of at least 1".into()));
        }
        Grid::channel(nlon, nlat).check_blocks(shape, ghosts(width, shape))
    }

    /// Plans the update of `fields` arrays of `[nlon, nlat, levels]` cells in all. Collective: all
    /// ranks pass the same.
    pub fn new(
        processes: &ProcessGrid,
        [nlon, nlat, levels]: [usize; 3],
        width: usize,
        fields: usize,
        options: impl Into<Options>,
    ) -> Result<Self> {
        let shape = processes.shape();
        let arguments = ([nlon, nlat, levels], width, fields);
        processes.comm().require_same("the size, width and fields of ghosting", &arguments)?;
        Self::check([nlon, nlat], width, shape)?;
        let cells = Decomposition::blocks(processes, Grid::channel(nlon, nlat))?;
        let ghosts = ghosts(width, shape);
        let fields = (0..fields).map(|_| cells.filled(levels, ghosts, 0.0));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let halo = Halo::new(&cells, ghosts, &lend(&fields), options)?;

        let (Region { lat, lon }, share) = (halo.owned(), cells.share());
        let rows = |first| Region { lat: first..first + width, lon: lon.clone() };
        let columns = |first| Region { lat: lat.clone(), lon: first..first + width };
        let mut sides = Vec::new();
        if share.lat.start > 0 {
            sides.push((rows(lat.start), rows(0)));
        }
        if share.lat.end < nlat {
            sides.push((rows(lat.end - width), rows(lat.end)));
        }
        if shape.px > 1 {
            sides.push((columns(lon.start), columns(0)));
            sides.push((columns(lon.end - width), columns(lon.end)));
        }
        let (edges, filled) = sides.into_iter().unzip();
        let first = share.lon.start + nlon - ghosts.west;
        let columns = (0..cells.shape(ghosts).1).map(|i| ((first + i) % nlon) as f64).collect();
        let mut ghosting = Self { cells, ghosts, fields, halo, edges, filled, columns, turn: 0 };
        ghosting.rewrite();
        Ok(ghosting)
    }

    /// Gives every cell that is sent a new value, as a model's step would. Not collective, but
    /// [`is_correct`](Self::is_correct) expects all ranks to have called it equally often.
    pub fn rewrite(&mut self) {
        self.turn += 1;
        let (label, edges, columns) = (self.row_labels(), &self.edges, &self.columns[..]);
        let cells: usize = edges.iter().map(Region::cells).sum();
        let layers: usize = self.fields.iter().map(|field| field.dim().0).sum();
        let planes = self.fields.iter_mut().flat_map(|field| field.outer_iter_mut()).enumerate();
        let threads = self.cells.comm().threads();
        each(threads, 8 * cells * layers, planes, |(layer, plane)| {
            let plane = plane.into_slice().expect("made in row-major order");
            vectorized(
                #[inline(always)]
                || {
                    for Region { lat, lon } in edges {
                        for j in lat.clone() {
                            let (row, first) = (&mut plane[j * columns.len()..], label(layer, j));
                            for (cell, i) in row[lon.clone()].iter_mut().zip(&columns[lon.clone()])
                            {
                                *cell = first + i;
                            }
                        }
                    }
                },
            );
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
        self.fields.iter().flat_map(|field| field.outer_iter()).enumerate().all(|(layer, plane)| {
            self.filled.iter().all(|Region { lat, lon }| {
                lat.clone().all(|j| {
                    let first = label(layer, j);
                    lon.clone().all(|i| plane[[j, i]] == first + self.columns[i])
                })
            })
        })
    }

    /// The transport in use, and what an update sends. Not collective.
    pub fn report(&self) -> &Report {
        self.halo.report()
    }

    /// From a layer and a row of the arrays, the value at longitude 0. A cell's value is its global
    /// position plus a fraction that tells the turn.
    fn row_labels(&self) -> impl Fn(usize, usize) -> f64 + Sync + use<> {
        const TURNS: usize = 1024;
        let Grid { nlon, nlat, .. } = self.cells.grid();
        let first = self.cells.share().lat.start as f64 - self.ghosts.south as f64;
        let turn = 1.0 + (self.turn % TURNS) as f64 / TURNS as f64;
        move |layer, j| ((layer * nlat + j) as f64 + first) * nlon as f64 + turn
    }
}

fn ghosts(width: usize, shape: Shape) -> Ghosts {
    if shape.px > 1 { Ghosts::all(width) } else { Ghosts::north_south(width) }
}

fn lend(fields: &[Array3<f64>]) -> Vec<&dyn Field<f64>> {
    fields.iter().map(|field| field as &dyn Field<f64>).collect()
}
