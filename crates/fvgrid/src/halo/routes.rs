//! Which cells go from which rank to which: plain geometry, with no communication.

use std::ops::Range;

use crate::grid::common;
use crate::{Boundary, Ghosts, Grid, Region};

/// A rectangle that one rank owns and another mirrors, in the indices of their haloed arrays.
pub(super) struct Piece {
    pub source: Region,
    pub target: Region,
    /// The rows arrive in reverse order, and vector components change sign.
    pub across_pole: bool,
}

/// Consecutive global indices along one axis, and the array index of the first ghost they fill.
struct Run {
    global: Range<usize>,
    target: usize,
    reversed: bool,
}

impl Run {
    /// The part of the run in `owned`: its indices in the owner's array, which has `before` ghost
    /// cells in front, and in the array that it fills.
    fn clip(&self, owned: &Range<usize>, before: usize) -> Option<(Range<usize>, Range<usize>)> {
        let part = common(&self.global, owned);
        (!part.is_empty()).then(|| {
            let skipped = match self.reversed {
                true => self.global.end - part.end,
                false => part.start - self.global.start,
            };
            let (source, target) = (part.start - owned.start + before, self.target + skipped);
            (source..source + part.len(), target..target + part.len())
        })
    }
}

/// Cells of a haloed array along one axis. `first` is the global index of the first, and lies
/// outside the grid for ghosts beyond its edge.
#[derive(Clone, Copy)]
struct Span {
    first: isize,
    len: usize,
    target: usize,
}

impl Span {
    /// The ghost cells before, the own cells, and the ghost cells after.
    fn three(owned: &Range<usize>, before: usize, after: usize) -> [Self; 3] {
        let (start, end) = (owned.start as isize, owned.end as isize);
        [
            Self { first: start - before as isize, len: before, target: 0 },
            Self { first: start, len: owned.len(), target: before },
            Self { first: end, len: after, target: before + owned.len() },
        ]
    }

    /// The rows that these mirror; none beyond a wall.
    fn rows(self, grid: &Grid) -> Option<Run> {
        let (nlat, len) = (grid.nlat as isize, self.len as isize);
        let (first, reversed) = match grid.lat.rows_on_pole() {
            _ if (0..nlat).contains(&self.first) => (self.first, false),
            None if grid.lat == Boundary::Periodic => (self.first.rem_euclid(nlat), false),
            None => return None,
            Some(on_pole) if self.first < 0 => (on_pole as isize, true),
            Some(on_pole) => (nlat - on_pole as isize - len, true),
        };
        let first = first as usize;
        Some(Run { global: first..first + self.len, target: self.target, reversed })
    }

    /// The columns that these mirror, `turn` further east, cut in two where they wrap around.
    fn columns(self, grid: &Grid, turn: usize) -> Vec<Run> {
        let nlon = grid.nlon as isize;
        if grid.lon == Boundary::Closed && !(0..nlon).contains(&self.first) {
            return Vec::new();
        }
        let first = (self.first + turn as isize).rem_euclid(nlon) as usize;
        let head = self.len.min(grid.nlon - first);
        vec![
            Run { global: first..first + head, target: self.target, reversed: false },
            Run { global: 0..self.len - head, target: self.target + head, reversed: false },
        ]
    }
}

/// What the owner of `from` sends to the owner of `to`, in an order that both work out alike.
/// The widths must have passed [`check_widths`].
pub(super) fn pieces(grid: &Grid, ghosts: Ghosts, from: &Region, to: &Region) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (y, lat) in Span::three(&to.lat, ghosts.south, ghosts.north).into_iter().enumerate() {
        let Some(rows) = lat.rows(grid) else { continue };
        let Some((source_lat, target_lat)) = rows.clip(&from.lat, ghosts.south) else { continue };
        let turn = if rows.reversed { grid.nlon / 2 } else { 0 };
        for (x, lon) in Span::three(&to.lon, ghosts.west, ghosts.east).into_iter().enumerate() {
            let wanted = match (y, x) {
                (1, 1) => false,
                (1, _) | (_, 1) => true,
                _ => ghosts.corners,
            };
            for run in lon.columns(grid, turn).iter().filter(|_| wanted) {
                pieces.extend(run.clip(&from.lon, ghosts.west).map(|(source, target)| Piece {
                    source: Region { lat: source_lat.clone(), lon: source },
                    target: Region { lat: target_lat.clone(), lon: target },
                    across_pole: rows.reversed,
                }));
            }
        }
    }
    pieces
}
