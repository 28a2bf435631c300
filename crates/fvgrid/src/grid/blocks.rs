//! A mosaic cut into blocks, of which a rank may hold any number.

use std::fmt;
use std::rc::Rc;

use commlayer::{Comm, Error, ProcessGrid, Result, Shape, share};
use ndarray::{Array4, Dim};

use super::decomposition::aligned_array;
use super::domain::Piece;
use crate::{Ghosts, Mosaic, Region, Value};

/// A rectangle of one tile's cells. Nothing here is collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    /// The tile. A [`Grid`](crate::Grid) has only tile 0.
    pub tile: usize,
    /// The rows and columns, in the tile's indices.
    pub cells: Region,
}

/// A [`Mosaic`] or a [`Grid`](crate::Grid) cut into blocks. A rank holds any number of them, or
/// none, and cells in no block are left out: they take no memory, and no message carries them.
///
/// A field is one array, `[level, block, lat, lon]` or `[block, lat, lon]`, with this rank's
/// blocks in the order of [`own`](Self::own). Its last two axes have the same length on all ranks,
/// and room for the largest block with its ghost cells. Each block starts in the south-western corner
/// of its plane, so a smaller block leaves the last rows and columns unused.
///
/// Every rank keeps a table of all blocks. Clones are cheap.
#[derive(Clone)]
pub struct Blocks(Rc<Table>);

struct Table {
    comm: Comm,
    mosaic: Mosaic,
    own: Vec<Block>,
    /// By rank, and then in each rank's order.
    all: Vec<Piece>,
    /// The most rows, and the most columns, of any block.
    largest: [usize; 2],
    /// In the order of their tiles and first rows.
    bands: Vec<Band>,
}

/// Rows of a tile in which no block starts or ends, up to the next band's first.
struct Band {
    tile: usize,
    first_row: usize,
    /// The places in `all` of the blocks that cross it, from west to east.
    blocks: Vec<usize>,
}

impl Blocks {
    /// Blocks that you already have: each rank passes its own. They may not overlap. Collective.
    pub fn new(comm: &Comm, mosaic: impl Into<Mosaic>, own: Vec<Block>) -> Result<Self> {
        let mosaic = mosaic.into();
        comm.require_same("the mosaic", &mosaic)?;
        mosaic.check()?;
        comm.agree(own.iter().try_for_each(|block| check_within(&mosaic, comm.rank(), block)))?;
        let words = |Block { tile, cells: Region { lat, lon } }: &Block| {
            [*tile, lat.start, lat.end, lon.start, lon.end]
        };
        let words = comm.all_gather(&Vec::from_iter(own.iter().map(words)))?;
        let mut all = Vec::new();
        for (rank, words) in words.into_iter().enumerate() {
            for (slot, [tile, south, north, west, east]) in words.into_iter().enumerate() {
                all.push(Piece { rank, slot, tile, cells: [0..1, south..north, west..east] });
            }
        }
        if all.is_empty() {
            return Err(Error::Invalid(
                "all blocks are left out; at least one must be kept".into(),
            ));
        }
        let largest =
            [1, 2].map(|axis| all.iter().fold(0, |most, b| b.cells[axis].len().max(most)));
        let bands = bands(&all)?;
        Ok(Self(Rc::new(Table { comm: comm.clone(), mosaic, own, all, largest, bands })))
    }

    /// Cuts each tile into near-equal blocks of at most `[columns, rows]` cells, leaves out those
    /// that have no `work`, and gives each rank about the same work. The blocks, row after row, go
    /// to the rows of the process grid, and each row of ranks divides its blocks from west to east.
    ///
    /// Collective: `work` must give the same on all ranks.
    pub fn balanced(
        processes: &ProcessGrid,
        mosaic: impl Into<Mosaic>,
        [columns, rows]: [usize; 2],
        work: impl Fn(&Block) -> u64,
    ) -> Result<Self> {
        let (comm, mosaic) = (processes.comm(), mosaic.into());
        comm.require_same("the size of a block", &[columns, rows])?;
        comm.agree(mosaic.check())?;
        if columns == 0 || rows == 0 {
            let fault = format!("a block of {columns}x{rows} cells is empty; use at least 1x1");
            return Err(Error::Invalid(fault));
        }
        let mut blocks = Vec::new();
        for (tile, [nlon, nlat]) in mosaic.tiles().enumerate() {
            let (across, up) = (nlon.div_ceil(columns), nlat.div_ceil(rows));
            for (y, x) in (Region { lat: 0..up, lon: 0..across }).indices() {
                let cells = Region { lat: share(nlat, up, y), lon: share(nlon, across, x) };
                let block = Block { tile, cells };
                blocks.extend(Some((work(&block), block)).filter(|(work, _)| *work > 0));
            }
        }
        comm.require_same("the work of the blocks", &Vec::from_iter(blocks.iter().map(|b| b.0)))?;
        let Shape { px, py } = processes.shape();
        let mut band = part(blocks, py, processes.y());
        band.sort_by_key(|(_, block)| (block.tile, block.cells.lon.start));
        let mut own = Vec::from_iter(part(band, px, processes.x()).into_iter().map(|b| b.1));
        own.sort_by_key(|block| (block.tile, block.cells.lat.start));
        Self::new(comm, mosaic, own)
    }

    /// The ranks. Not collective.
    pub fn comm(&self) -> &Comm {
        &self.0.comm
    }

    /// The tiles and their contacts. Not collective.
    pub fn mosaic(&self) -> &Mosaic {
        &self.0.mosaic
    }

    /// This rank's blocks, in the order of its arrays. Not collective.
    pub fn own(&self) -> &[Block] {
        &self.0.own
    }

    /// How many blocks all ranks hold together. Not collective.
    pub fn count(&self) -> usize {
        self.0.all.len()
    }

    /// The blocks, rows and columns of this rank's arrays, with room for `ghosts`. Not collective.
    pub fn shape(&self, ghosts: Ghosts) -> (usize, usize, usize) {
        let [rows, columns] = ghosts.around(self.0.largest[0], self.0.largest[1]);
        (self.own().len(), rows, columns)
    }

    /// A `[level, block, lat, lon]` array for this rank, made as by
    /// [`Decomposition::filled`](crate::Decomposition::filled). Collective.
    pub fn filled<T: Value>(&self, levels: usize, ghosts: Ghosts, value: T) -> Result<Array4<T>> {
        let (blocks, rows, columns) = self.shape(ghosts);
        aligned_array(self.comm(), Dim([levels, blocks, rows, columns]), value)
    }

    /// Checks that every rank's array has its blocks and room for them, and that the arrays are
    /// otherwise alike. Collective.
    pub(crate) fn check_shape(&self, what: &str, shape: &[usize], ghosts: Ghosts) -> Result<()> {
        let (rank, (blocks, rows, columns)) = (self.comm().rank(), self.shape(ghosts));
        let (leading, plane) = self.comm().agree(match *shape {
            [ref leading @ .., b, j, i] if b == blocks && j >= rows && i >= columns => {
                Ok((leading, [j, i]))
            }
            _ => Err(Error::Invalid(format!(
                "{what} has the shape {shape:?} on rank {rank}, but must end in that rank's \
                 {blocks} blocks, and at least {rows} rows and {columns} columns"
            ))),
        })?;
        let sizes = format!("the levels, rows and columns of {what}");
        self.comm().require_same(&sizes, &(leading, plane))
    }

    /// The blocks of all ranks, by rank.
    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0.all
    }

    /// The block that holds a cell, unless the cell is left out.
    pub(crate) fn find(&self, tile: usize, [row, column]: [usize; 2]) -> Option<&Piece> {
        let Table { all, bands, .. } = &*self.0;
        let after = bands.partition_point(|band| (band.tile, band.first_row) <= (tile, row));
        // The last band of every tile is empty, so a band of an earlier tile finds nothing.
        let blocks = &bands[after.checked_sub(1)?].blocks;
        let block = blocks.get(blocks.partition_point(|&b| all[b].cells[2].end <= column))?;
        Some(&all[*block]).filter(|piece| piece.cells[2].contains(&column))
    }
}

impl fmt::Debug for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Blocks");
        debug.field("own", &self.own()).field("count", &self.count()).finish_non_exhaustive()
    }
}

/// Part `index` of `parts` runs of near-equal work. A block goes where the middle of its work lies.
fn part(blocks: Vec<(u64, Block)>, parts: usize, index: usize) -> Vec<(u64, Block)> {
    let total: u128 = blocks.iter().map(|&(work, _)| u128::from(work)).sum();
    let mut before = 0;
    let is_in_part = |&(work, _): &(u64, Block)| {
        let middle = 2 * before + u128::from(work);
        before += u128::from(work);
        middle * parts as u128 / (2 * total) == index as u128
    };
    blocks.into_iter().filter(is_in_part).collect()
}

/// Sorts the blocks into bands, and refuses blocks that overlap.
fn bands(all: &[Piece]) -> Result<Vec<Band>> {
    let ends = |piece: &Piece| [piece.cells[1].start, piece.cells[1].end].map(|j| (piece.tile, j));
    let mut cuts = Vec::from_iter(all.iter().flat_map(ends));
    cuts.sort_unstable();
    cuts.dedup();
    let empty = |&(tile, first_row): &(usize, usize)| Band { tile, first_row, blocks: Vec::new() };
    let mut bands = Vec::from_iter(cuts.iter().map(empty));
    for (index, piece) in all.iter().enumerate() {
        let [first, end] = ends(piece).map(|cut| cuts.partition_point(|&other| other < cut));
        bands[first..end].iter_mut().for_each(|band| band.blocks.push(index));
    }
    for Band { tile, first_row, blocks } in &mut bands {
        blocks.sort_by_key(|&index| all[index].cells[2].start);
        for (west, east) in blocks.windows(2).map(|pair| (&all[pair[0]], &all[pair[1]])) {
            if east.cells[2].start < west.cells[2].end {
                return Err(Error::Invalid(format!(
                    "block {} of rank {} and block {} of rank {} both claim row {first_row}, \
                     column {} of tile {tile}; leave ghost cells out of a block",
                    west.slot, west.rank, east.slot, east.rank, east.cells[2].start
                )));
            }
        }
    }
    Ok(bands)
}

fn check_within(mosaic: &Mosaic, rank: usize, Block { tile, cells }: &Block) -> Result<()> {
    let fault = match mosaic.tiles().nth(*tile) {
        None => format!("the tiles are 0 to {}", mosaic.tiles().len() - 1),
        Some([nlon, nlat]) if cells.lat.end > nlat || cells.lon.end > nlon => {
            format!("that tile has {nlon}x{nlat} cells")
        }
        Some(_) if cells.cells() == 0 => "a block needs at least one cell".into(),
        Some(_) => return Ok(()),
    };
    let Region { lat, lon } = cells;
    Err(Error::Invalid(format!(
        "rank {rank} claims rows {lat:?} and columns {lon:?} of tile {tile}, but {fault}"
    )))
}
