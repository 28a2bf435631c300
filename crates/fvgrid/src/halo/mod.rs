//! Halo updates: a [`Pattern`] that ties each ghost cell to its owner, applied to arrays.

mod fields;
mod pack;
mod sources;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use commlayer::{Broadcast, Comm, Error, Options, Pattern, Reduce, Report, Result};
use ndarray::ArrayView4;

use self::fields::Fields;
use self::pack::Packer;
use self::sources::{Direction, Geometry};
use crate::grid::boxes::Cuboid;
use crate::grid::ghosts::check_widths;
use crate::{Boxes, Decomposition, Field, FieldMut, Ghosts, Grid, Levels, Region, Value};

/// A reusable update of the ghost cells of one or more fields.
///
/// All fields travel together, in one message per neighbour. An update allocates nothing, and a
/// started one holds no borrow of the fields. To hide it behind work: [`start`](Self::start),
/// compute the [`interior`](Self::interior), [`finish`](Self::finish), compute the
/// [`rim`](Self::rim). All ranks must start and finish their updates in the same order.
///
/// # Wrong arrays
///
/// [`new`](Self::new) checks the shapes on all ranks together. An update cannot, as it waits only
/// for neighbours: a rank that starts with arrays of other shapes than were planned gets an error,
/// and so do the ranks that it sends to. No ghost cell is filled on any of them. Wrong arrays given
/// only to [`finish`](Self::finish) are an error on that rank alone.
pub struct Halo<T: Value> {
    pattern: Pattern,
    forward: Broadcast<T>,
    /// Planned when it is first used, since most halos never run backwards.
    reverse: Option<Reduce<T>>,
    options: Options,
    fields: Fields,
    packer: Packer,
    owned: Region,
    interior: Region,
    interior_levels: Option<Range<usize>>,
}

impl<T: Value> Halo<T> {
    /// Plans the update of arrays shaped like `fields`, which may differ in their levels.
    /// Collective: the ghosts, the levels of each field and the options must agree on all ranks.
    pub fn new(
        cells: &Decomposition,
        ghosts: Ghosts,
        fields: &[&dyn Field<T>],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let share = |rank: usize| {
            let Region { lat, lon } = cells.share_of(rank);
            [0..1, lat, lon]
        };
        Self::plan(cells.comm(), cells, ghosts, None, &share, fields, options.into())
    }

    /// As [`new`](Self::new), on a grid that is cut along its levels too. The arrays have `before`
    /// ghost levels in front of the rank's own and `after` behind them, and may have one more axis
    /// in front of that. With corners, the edges and corners of the box are filled too. Collective.
    pub fn for_boxes(
        boxes: &Boxes,
        ghosts: Ghosts,
        [before, after]: [usize; 2],
        fields: &[&dyn Field<T>],
        options: impl Into<Options>,
    ) -> Result<Self> {
        let Levels { count, boundary } = boxes.levels();
        let vertical = Some(Direction { cells: count, boundary, before, after });
        let share = |rank| boxes.share_of(rank);
        Self::plan(boxes.comm(), boxes.slab(), ghosts, vertical, &share, fields, options.into())
    }

    /// Collective. Without a `vertical` direction, each level is updated by itself.
    fn plan(
        comm: &Comm,
        slab: &Decomposition,
        ghosts: Ghosts,
        vertical: Option<Direction>,
        share: &dyn Fn(usize) -> Cuboid,
        fields: &[&dyn Field<T>],
        options: Options,
    ) -> Result<Self> {
        let levels = vertical.unwrap_or(Direction::ONE_LEVEL);
        let kind = (ghosts, levels.before, levels.after, fields.len(), std::any::type_name::<T>());
        comm.require_same("a halo's ghosts, number of fields and element type", &kind)?;
        comm.agree(check_widths(&slab.grid(), ghosts, comm.rank(), slab.share()))?;

        let Grid { nlon, nlat, lon, lat, .. } = slab.grid();
        let rows =
            Direction { cells: nlat, boundary: lat, before: ghosts.south, after: ghosts.north };
        let columns =
            Direction { cells: nlon, boundary: lon, before: ghosts.west, after: ghosts.east };
        let (rank, ranks) = (comm.rank(), comm.size());
        let directions = [levels, rows, columns];
        let geometry = Geometry { directions, corners: ghosts.corners, rank, ranks, share };
        let extents = geometry.extents(&share(rank));
        let fields = Fields::new(comm, slab, ghosts, vertical.map(|_| extents[0]), fields)?;

        let sources = geometry.sources();
        let pattern = Pattern::with_leaf_indices(comm, extents.iter().product(), sources.leaves)?;
        let [nk, nj, ni] = share(rank).map(|range| range.len());
        let ([_, lat, _], [_, lon, _]) = (rows.parts(nj), columns.parts(ni));
        Ok(Self {
            forward: pattern.broadcast(&fields.layers, options)?,
            pattern,
            reverse: None,
            options,
            fields,
            packer: Packer {
                extents,
                across_pole: sources.across_pole,
                threads: comm.threads().clone(),
            },
            owned: Region { lat, lon },
            interior: Region { lat: rows.interior(nj), lon: columns.interior(ni) },
            interior_levels: vertical.map(|levels| levels.interior(nk)),
        })
    }

    /// Marks the fields at these positions as eastward or northward components of a vector, which
    /// change sign across a pole. Not collective.
    pub fn with_vectors(mut self, positions: &[usize]) -> Result<Self> {
        let count = self.fields.is_vector.len();
        for &position in positions {
            let beyond =
                || format!("field {position} cannot be a vector: the halo has {count} fields");
            *self.fields.is_vector.get_mut(position).ok_or_else(|| Error::Invalid(beyond()))? =
                true;
        }
        Ok(self)
    }

    /// Fills the ghost cells: [`start`](Self::start), then [`finish`](Self::finish). Collective.
    ///
    /// `fields` are in the order that was planned.
    pub fn update(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        self.send_own_cells(fields.len(), &|index| fields[index].four_axes())?;
        self.finish(fields)
    }

    /// Sends the cells that other ranks need, as they are now. Collective.
    pub fn start(&mut self, fields: &[&dyn Field<T>]) -> Result<()> {
        self.send_own_cells(fields.len(), &|index| fields[index].four_axes())
    }

    /// Lets a started update advance; call it now and then during long work. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.forward.progress()?;
        self.reverse.as_mut().map_or(Ok(()), Reduce::progress)
    }

    /// Waits for the neighbours' cells, and writes them to the ghost cells. Collective.
    pub fn finish(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        let checked = self.fields.check(fields.len(), &|index| fields[index].four_axes());
        self.forward.finish_with(checked, |index, ghosts, part| {
            self.packer.unpack(ghosts, part, fields[index].four_axes_mut());
        })?;
        for (field, _) in fields.iter_mut().zip(&self.fields.is_vector).filter(|(_, is)| **is) {
            self.packer.negate_in_field(field.four_axes_mut());
        }
        Ok(())
    }

    /// The reverse of an update: adds each ghost cell to the cell that it mirrors, as after
    /// assembling or depositing into the ghost cells. They keep their values. Collective.
    ///
    /// The sums have the same bits on every transport. The first call plans the exchange, so it
    /// alone allocates.
    pub fn add_to_owners(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        self.send_ghost_cells(fields.len(), &|index| fields[index].four_axes())?;
        self.finish_adding(fields)
    }

    /// The first half of [`add_to_owners`](Self::add_to_owners): sends the ghost cells. Collective.
    pub fn start_adding(&mut self, fields: &[&dyn Field<T>]) -> Result<()> {
        self.send_ghost_cells(fields.len(), &|index| fields[index].four_axes())
    }

    /// The second half: waits for the neighbours' ghost cells, and adds them. Collective.
    pub fn finish_adding(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        let checked = self.fields.check(fields.len(), &|index| fields[index].four_axes());
        let unstarted = || Error::Invalid("call `start_adding` before `finish_adding`".into());
        self.reverse.as_mut().ok_or_else(unstarted)?.finish_with(checked, |index, cells, part| {
            self.packer.add(cells, part, fields[index].four_axes_mut());
        })
    }

    /// The rank's own cells, in the indices of its haloed arrays. Not collective.
    pub fn owned(&self) -> Region {
        self.owned.clone()
    }

    /// The own cells from which a stencil as wide as the halo reaches no ghost cell, in the
    /// indices of the haloed arrays. It may be empty. Not collective.
    pub fn interior(&self) -> Region {
        self.interior.clone()
    }

    /// For [`Boxes`], the levels for which that holds; the other own levels are rim throughout.
    /// `None` if the ranks hold all levels. Not collective.
    pub fn interior_levels(&self) -> Option<Range<usize>> {
        self.interior_levels.clone()
    }

    /// The own cells outside the [`interior`](Self::interior), as up to four rectangles. Not
    /// collective.
    pub fn rim(&self) -> impl Iterator<Item = Region> + use<T> {
        let (Region { lat, lon }, inner) = (self.owned(), self.interior());
        let sides = [
            Region { lat: lat.start..inner.lat.start, lon: lon.clone() },
            Region { lat: inner.lat.clone(), lon: lon.start..inner.lon.start },
            Region { lat: inner.lat.clone(), lon: inner.lon.end..lon.end },
            Region { lat: inner.lat.end..lat.end, lon },
        ];
        sides.into_iter().filter(|side| side.cells() > 0)
    }

    /// The transport in use, and what an update sends. Not collective.
    pub fn report(&self) -> &Report {
        self.forward.report()
    }

    /// Which cells mirror which. Its points are the cells of one level of a haloed array, row by
    /// row; for [`Boxes`], those of all levels. Not collective.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Writes the messages of one update as a file that `bench-cli pattern` replays. Collective.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        let layers: usize = self.fields.layers.iter().map(|field| field.layers).sum();
        self.pattern.save_csv(path, layers * size_of::<T>())
    }

    fn send_own_cells<'a>(&mut self, count: usize, field: &Lend<'a, '_, T>) -> Result<()> {
        self.forward.start_with(self.fields.check(count, field), |index, cells, part| {
            self.packer.pack(cells, field(index), part);
        })
    }

    fn send_ghost_cells<'a>(&mut self, count: usize, field: &Lend<'a, '_, T>) -> Result<()> {
        let reverse = match &mut self.reverse {
            Some(reverse) => reverse,
            none => none.insert(self.pattern.reduce(&self.fields.layers, self.options)?),
        };
        reverse.start_with(self.fields.check(count, field), |index, ghosts, part| {
            self.packer.pack(ghosts, field(index), part);
            if self.fields.is_vector[index] {
                self.packer.negate_in_message(ghosts, part);
            }
        })
    }
}

/// Gives the field at a position, whether the caller lent its fields to be read or to be written.
type Lend<'field, 'call, T> = dyn Fn(usize) -> ArrayView4<'field, T> + 'call;

impl<T: Value> fmt::Debug for Halo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Halo");
        debug.field("owned", &self.owned).field("report", self.report()).finish_non_exhaustive()
    }
}
