//! Which point of a mosaic lies at a place on or beyond the edge of a tile.
//!
//! Places are `[x, y]` in half cells from a tile's south-western corner, so that centres, faces and
//! corners all have whole coordinates. Beyond a seam, the plane continues into the tile on its other
//! side, turned by a number of right angles. Periodic boundaries, poles and folds are seams too.

use std::ops::Range;

use super::domain::Piece;
use super::mosaic::Edge;
use crate::{Mosaic, Position};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// Its columns and rows.
    pub cells: [usize; 2],
    /// The least and the greatest x, and the same of y. A pole or a fold through the middle of a
    /// row takes half a cell off.
    pub bounds: [[isize; 2]; 2],
    pub seams: Vec<Seam>,
}

impl Tile {
    pub fn new(cells: [usize; 2]) -> Self {
        Self { cells, bounds: cells.map(|cells| [0, 2 * cells as isize]), seams: Vec::new() }
    }

    /// The middle of some cells of an edge.
    fn middle(&self, edge: Edge, cells: &Range<usize>) -> [isize; 2] {
        let mut place = [(cells.start + cells.end) as isize; 2];
        place[edge.axis()] = self.bounds[edge.axis()][edge.end()];
        place
    }

    /// The edge that `place` lies beyond along `axis`.
    fn edge_passed(&self, place: [isize; 2], axis: usize) -> Option<Edge> {
        let [least, most] = self.bounds[axis];
        let [before, after] = [[Edge::West, Edge::East], [Edge::South, Edge::North]][axis];
        (place[axis] < least).then_some(before).or((place[axis] > most).then_some(after))
    }
}

/// The way out of a tile through a part of one edge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Seam {
    edge: Edge,
    /// Its first and last coordinate along the edge.
    span: [isize; 2],
    /// The place `from` is the place `to` of `tile`.
    from: [isize; 2],
    pub to: [isize; 2],
    tile: usize,
    /// The right angles, anticlockwise, by which a vector's components turn on the way.
    pub turn: usize,
    /// Across a pole, columns keep their order, and the points on the pole stay apart.
    pub is_pole: bool,
}

impl Seam {
    /// From some cells of an edge to some cells of an edge of the tile with the given number.
    pub fn new(
        (own, edge, cells): (&Tile, Edge, &Range<usize>),
        (tile, other, far_edge, far_cells): (usize, &Tile, Edge, &Range<usize>),
    ) -> Self {
        Self {
            edge,
            span: [cells.start, cells.end].map(|cell| 2 * cell as isize),
            from: own.middle(edge, cells),
            to: other.middle(far_edge, far_cells),
            tile,
            turn: (far_edge as usize + 6 - edge as usize) % 4,
            is_pole: false,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.edge == other.edge && self.span[0] < other.span[1] && other.span[0] < self.span[1]
    }

    fn spans(&self, along: isize) -> bool {
        (self.span[0]..=self.span[1]).contains(&along)
    }

    /// Whether `place` lies on the seam, and so has another name on the other side.
    fn doubles(&self, place: [isize; 2]) -> bool {
        let axis = self.edge.axis();
        !self.is_pole && place[axis] == self.from[axis] && self.spans(place[1 - axis])
    }

    fn cross(&self, point: Point) -> Point {
        let [x, y] = [0, 1].map(|axis| point.place[axis] - self.from[axis]);
        let [x, y] =
            if self.is_pole { [x, -y] } else { [[x, y], [-y, x], [-x, -y], [y, -x]][self.turn] };
        let place = [self.to[0] + x, self.to[1] + y];
        Point { tile: self.tile, place, turn: (point.turn + self.turn) % 4 }
    }
}

/// A place of a tile, and how vectors have turned on the way there.
#[derive(Clone, Copy)]
struct Point {
    tile: usize,
    place: [isize; 2],
    turn: usize,
}

impl Point {
    fn name(&self) -> (usize, isize, isize) {
        (self.tile, self.place[1], self.place[0])
    }
}

/// The element of a tile's array that holds a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Element {
    pub tile: usize,
    /// Its row and column. It is a ghost cell, one beyond the tile, only if the point belongs to no
    /// cell of any tile.
    pub index: [isize; 2],
    /// The right angles, anticlockwise, from the asker's components of a vector to this element's.
    pub turn: usize,
}

impl Mosaic {
    /// The cell of its tile that is nearest to an element, as `[row, column]`.
    pub(crate) fn cell_of(&self, element: &Element) -> [usize; 2] {
        let [columns, rows] = self.tiles[element.tile].cells;
        let [j, i] = element.index.map(|index| index.max(0) as usize);
        [j.min(rows - 1), i.min(columns - 1)]
    }

    /// The cells of a piece that lie at an edge of its tile, as `[row, column]`, row by row. Only
    /// their points can be another cell's too.
    pub(crate) fn outermost_cells(&self, piece: &Piece) -> impl Iterator<Item = [usize; 2]> {
        let ([columns, rows], [_, lat, lon]) = (self.tiles[piece.tile].cells, piece.cells.clone());
        lat.flat_map(move |j| {
            let step = if j == 0 || j + 1 == rows { 1 } else { (lon.len() - 1).max(1) };
            let is_outermost =
                move |&i: &usize| j == 0 || j + 1 == rows || i == 0 || i + 1 == columns;
            lon.clone().step_by(step).filter(is_outermost).map(move |i| [j, i])
        })
    }

    /// The one element that holds the point at `position` of cell `[row, column]`, which may lie
    /// beyond its tile, and what `owner` says of that element. Of the elements that stand for the
    /// same point, it is the first that has an owner.
    ///
    /// There is none beyond a wall, nor diagonally beyond a corner at which three tiles meet.
    pub(crate) fn holder<O>(
        &self,
        tile: usize,
        [row, column]: [isize; 2],
        position: Position,
        mut owner: impl FnMut(&Element) -> Option<O>,
    ) -> Option<(Element, O)> {
        let [x, y] = position.offsets();
        let point = Point { tile, place: [2 * column + x, 2 * row + y], turn: 0 };
        let element = |&Point { tile, place, turn }: &Point| {
            let [x, y] = if turn % 2 == 0 { [x, y] } else { [y, x] };
            Element { tile, index: [(place[1] - y) / 2, (place[0] - x) / 2], turn }
        };
        let mut owned = |element: Element| Some((element, owner(&element)?));
        let bounds = self.tiles[tile].bounds;
        if (0..2).all(|axis| (bounds[axis][0] + 1..bounds[axis][1]).contains(&point.place[axis])) {
            return owned(element(&point));
        }
        let [one_way, other_way] = [0, 1].map(|axis| Some(self.names(self.enter(point, axis)?)));
        let names = match (one_way, other_way) {
            (Some(one), Some(other)) if one[0].name() != other[0].name() => return None,
            (one, other) => one.or(other)?,
        };
        let is_cell =
            |element: &Element| self.cell_of(element).map(|n| n as isize) == element.index;
        let elements = || names.iter().map(element);
        let has_cell = elements().any(|element| is_cell(&element));
        elements().filter(|element| is_cell(element) || !has_cell).find_map(owned)
    }

    /// Crosses seams until `point` lies on a tile. Beyond a corner, it crosses along `axis` first.
    fn enter(&self, mut point: Point, axis: usize) -> Option<Point> {
        // Each crossing brings the point nearer, except between two poles through one row.
        for _ in 0..point.place[0].abs() + point.place[1].abs() + 4 {
            let tile = &self.tiles[point.tile];
            let passed = [axis, 1 - axis].map(|axis| tile.edge_passed(point.place, axis));
            let Some(edge) = passed[0].or(passed[1]) else { return Some(point) };
            let along = 1 - edge.axis();
            let along = point.place[along].clamp(0, 2 * tile.cells[along] as isize);
            let seam = tile.seams.iter().find(|seam| seam.edge == edge && seam.spans(along))?;
            point = seam.cross(point);
        }
        None
    }

    /// All names of a point that lies on a tile, in order, each reached by the fewest crossings.
    fn names(&self, point: Point) -> Vec<Point> {
        let (mut names, mut next) = (vec![point], 0);
        while let Some(&point) = names.get(next) {
            let seams = self.tiles[point.tile].seams.iter();
            for seam in seams.filter(|seam| seam.doubles(point.place)) {
                let other = self.enter(seam.cross(point), 0);
                let is_new = |other: &Point| names.iter().all(|known| known.name() != other.name());
                names.extend(other.filter(is_new));
            }
            next += 1;
        }
        names.sort_by_key(Point::name);
        names
    }
}
