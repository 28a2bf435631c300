//! Tiles that are joined at their edges.

use std::f64::consts::FRAC_PI_4;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use commlayer::{Error, Result};

use super::seams::{Seam, Tile};
use crate::{Boundary, Grid};

/// An edge of a tile. West and east bound its columns, and south and north its rows, wherever the
/// tile lies on the globe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// After the last column.
    East,
    /// After the last row.
    North,
    /// Before the first column.
    West,
    /// Before the first row.
    South,
}

impl Edge {
    /// The axis that crosses it: 0 for x, and 1 for y.
    pub(super) fn axis(self) -> usize {
        self as usize % 2
    }

    /// Which end of that axis it is: 0 for the start, and 1 for the end.
    pub(super) fn end(self) -> usize {
        1 - self as usize / 2
    }
}

/// Two edges, or parts of edges, that are the same line. Nothing here is collective.
///
/// All tiles are seen from the same side, with north to the left of east. That settles which ends
/// of the two edges meet: an eastern edge runs with a western or a northern one, and against a
/// southern or another eastern one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contact([Border; 2]);

/// One side of a contact.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Border {
    tile: usize,
    edge: Edge,
    /// `None` stands for the whole edge.
    cells: Option<Range<usize>>,
}

impl Contact {
    /// Joins two whole edges, each given with the number of its tile.
    pub fn new(first: (usize, Edge), second: (usize, Edge)) -> Self {
        Self([first, second].map(|(tile, edge)| Border { tile, edge, cells: None }))
    }

    /// Joins only these cells along the first edge and along the second.
    #[must_use]
    pub fn along(mut self, first: Range<usize>, second: Range<usize>) -> Self {
        (self.0[0].cells, self.0[1].cells) = (Some(first), Some(second));
        self
    }
}

impl fmt::Display for Border {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edge = ["eastern", "northern", "western", "southern"][self.edge as usize];
        write!(f, "the {edge} edge of tile {}", self.tile)
    }
}

/// Rectangular tiles of cells, and the contacts between their edges. An edge with no contact is a
/// wall. [`Blocks`](crate::Blocks) shares a mosaic among the ranks.
///
/// A [`Grid`] converts into a mosaic of one tile. Clones are cheap, and nothing here is collective.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mosaic {
    pub(super) tiles: Arc<[Tile]>,
    /// The grid that it was made from, which is checked when the mosaic is shared out.
    grid: Option<Grid>,
}

impl Mosaic {
    /// Tiles of `[columns, rows]` cells each, numbered from 0, and their contacts.
    pub fn new(tiles: &[[usize; 2]], contacts: &[Contact]) -> Result<Self> {
        if tiles.is_empty() {
            return Err(Error::Invalid("a mosaic needs at least one tile".into()));
        }
        tiles.iter().try_for_each(|&[nlon, nlat]| Grid::closed(nlon, nlat).check())?;
        let mut tiles = Vec::from_iter(tiles.iter().map(|&cells| Tile::new(cells)));
        for (index, Contact(borders)) in contacts.iter().enumerate() {
            join(&mut tiles, borders).map_err(|fault| {
                Error::Invalid(format!("contact {index} of the mosaic does not match: {fault}"))
            })?;
        }
        Ok(Self { tiles: tiles.into(), grid: None })
    }

    /// The six faces of a cube, of `cells` by `cells` each, in the order and orientation of FV3.
    /// Tiles 0, 1, 3 and 4 are centred on the equator at 0, 90, 180 and 270 degrees east, tile 2
    /// on the north pole, and tile 5 on the south pole.
    pub fn cubed_sphere(cells: usize) -> Result<Self> {
        let contacts = (0..6).flat_map(|tile| {
            let [near, far] = match tile % 2 {
                0 => [(Edge::East, Edge::West), (Edge::North, Edge::West)],
                _ => [(Edge::North, Edge::South), (Edge::East, Edge::South)],
            };
            [(1, near), (2, far)]
                .map(|(ahead, (own, other))| Contact::new((tile, own), ((tile + ahead) % 6, other)))
        });
        Self::new(&[[cells; 2]; 6], &Vec::from_iter(contacts))
    }

    /// The unit vector of a point of the equiangular [cubed sphere](Self::cubed_sphere). `x` and `y`
    /// run from 0 to 1 across the tile.
    ///
    /// # Panics
    /// If `tile` is not below 6.
    pub fn cube_point(tile: usize, x: f64, y: f64) -> [f64; 3] {
        let [a, b] = [x, y].map(|share| (FRAC_PI_4 * (2.0 * share - 1.0)).tan());
        let on_cube =
            [[1.0, a, b], [-a, 1.0, b], [-a, -b, 1.0], [-1.0, -b, -a], [b, -1.0, -a], [b, a, -1.0]];
        on_cube[tile].map(|component| component / (1.0 + a * a + b * b).sqrt())
    }

    /// The `[columns, rows]` of each tile.
    pub fn tiles(&self) -> impl ExactSizeIterator<Item = [usize; 2]> {
        self.tiles.iter().map(|tile| tile.cells)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.grid.map_or(Ok(()), |grid| grid.check())
    }

    /// Whether x runs along y beyond some edge.
    pub(crate) fn exchanges_axes(&self) -> bool {
        self.tiles.iter().flat_map(|tile| &tile.seams).any(|seam| seam.turn % 2 == 1)
    }
}

impl From<Grid> for Mosaic {
    fn from(grid: Grid) -> Self {
        // A grid that is too large is refused later, and must not overflow here.
        let mut tile = Tile::new([grid.nlon, grid.nlat].map(|cells| cells.min(i32::MAX as usize)));
        let [columns, rows] = tile.cells.map(|cells| 0..cells);
        let ends = [
            (Edge::West, Edge::East, grid.lon, &rows),
            (Edge::East, Edge::West, grid.lon, &rows),
            (Edge::South, Edge::North, grid.south, &columns),
            (Edge::North, Edge::South, grid.north, &columns),
        ];
        for (edge, opposite, boundary, cells) in ends {
            let on_axis = boundary.rows_on_axis().unwrap_or(0) as isize;
            tile.bounds[edge.axis()][edge.end()] += [on_axis, -on_axis][edge.end()];
            let mut seam = Seam::new((&tile, edge, cells), (0, &tile, edge, cells));
            match boundary {
                Boundary::Closed => continue,
                Boundary::Periodic => {
                    seam = Seam::new((&tile, edge, cells), (0, &tile, opposite, cells));
                }
                Boundary::Pole | Boundary::PoleRow => {
                    seam.is_pole = true;
                    seam.to[0] += columns.end as isize;
                }
                // The pivots of a `FoldRow` lie half a cell to the east, on the centres of cells.
                Boundary::Fold | Boundary::FoldRow => seam.to[0] += 2 * on_axis,
            }
            tile.seams.push(seam);
        }
        Self { tiles: Arc::new([tile]), grid: Some(grid) }
    }
}

/// Gives the tiles of a contact their seams, or says what is wrong with it.
fn join(tiles: &mut [Tile], borders: &[Border; 2]) -> Result<(), String> {
    let cells_of = |border: &Border| {
        let last = tiles.len() - 1;
        let tile = tiles.get(border.tile).ok_or_else(|| {
            format!("it names tile {}, but the tiles are 0 to {last}", border.tile)
        })?;
        let len = tile.cells[1 - border.edge.axis()];
        match border.cells.clone().unwrap_or(0..len) {
            cells if !cells.is_empty() && cells.end <= len => Ok(cells),
            cells => {
                Err(format!("{border} has the cells 0..{len}, and {cells:?} is no part of them"))
            }
        }
    };
    let cells = [cells_of(&borders[0])?, cells_of(&borders[1])?];
    if cells[0].len() != cells[1].len() {
        return Err(format!(
            "it joins {} cells of {} to {} cells of {}; name equally many with `Contact::along`",
            cells[0].len(),
            borders[0],
            cells[1].len(),
            borders[1]
        ));
    }
    for (own, other) in [(0, 1), (1, 0)] {
        let (Border { tile, edge, .. }, far) = (borders[own].clone(), &borders[other]);
        let far = (far.tile, &tiles[far.tile], far.edge, &cells[other]);
        let seam = Seam::new((&tiles[tile], edge, &cells[own]), far);
        if tiles[tile].seams.iter().any(|earlier| earlier.overlaps(&seam)) {
            return Err(format!(
                "some of the cells {:?} of {} are joined twice; a cell has one neighbour on each side",
                cells[own], borders[own]
            ));
        }
        tiles[tile].seams.push(seam);
    }
    Ok(())
}
