//! Halo updates: a [`Pattern`] that ties each ghost cell to its owner, applied to arrays.

mod builder;
mod fields;
mod pack;
mod sources;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use commlayer::{Broadcast, Error, FieldShape, Options, Pattern, Reduce, Report, Result};
use ndarray::ArrayView4;

pub use self::builder::HaloBuilder;
use self::fields::Shapes;
use self::pack::Packer;
use crate::{Boxes, Decomposition, Field, FieldMut, Ghosts, Position, Region, Value};

/// A reusable update of the ghost cells of one or more fields.
///
/// All fields travel together, in one message per neighbour. An update allocates nothing, and a
/// started one holds no borrow of the fields. To hide it behind work: [`start`](Self::start),
/// compute the [`interior`](Self::interior), [`finish`](Self::finish), compute the
/// [`rim`](Self::rim). All ranks must start and finish their updates in the same order.
///
/// [`new`](Self::new) plans it for fields at the cells' centres. For staggered fields, and on
/// [`Blocks`](crate::Blocks), list the fields in a [`HaloBuilder`].
///
/// # Points that two cells share
///
/// On a fold, and on some contacts of a mosaic, two own cells stand for the same point. The one in
/// the lowest tile, row and column holds it, and an update treats the other as a ghost cell.
///
/// # Wrong arrays
///
/// [`new`](Self::new) checks the shapes on all ranks together. An update cannot, as it waits only
/// for neighbours: a rank that starts with arrays of other shapes than were planned gets an error,
/// and so do the ranks that it sends to. No ghost cell is filled on any of them. Wrong arrays given
/// only to [`finish`](Self::finish) are an error on that rank alone.
pub struct Halo<T: Value> {
    forward: Broadcast<T>,
    /// Planned when it is first used, since most halos never run backwards.
    reverse: Option<Reduce<T>>,
    options: Options,
    parts: Parts,
}

/// What planning works out, whatever the element type.
struct Parts {
    routes: Vec<Route>,
    /// By field: whether it is a component of a vector.
    is_signed: Vec<bool>,
    exchanges_axes: bool,
    centres: Pattern,
    shapes: Shapes,
    packer: Packer,
    /// By block: the own cells, and the interior.
    regions: Vec<[Region; 2]>,
    interior_levels: Option<Range<usize>>,
}

/// The ghost cells of the field `target` that mirror cells of the field `source` in the same way.
struct Route {
    source: usize,
    target: usize,
    /// Whether a vector's component changes sign on the way.
    reverses: bool,
    pattern: Pattern,
    shape: FieldShape,
}

impl Parts {
    fn lanes(&self) -> Vec<(&Pattern, FieldShape)> {
        self.routes.iter().map(|route| (&route.pattern, route.shape)).collect()
    }

    /// Changes the signs in a route's part of a message, if the route calls for it.
    fn set_signs<T: Value>(&self, route: &Route, part: &mut [T]) {
        if route.reverses && self.is_signed[route.target] {
            part.iter_mut().for_each(|value| *value = value.negated());
        }
    }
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
        Self::of_centres(cells.halo(ghosts), fields, options.into())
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
        Self::of_centres(boxes.halo(ghosts, [before, after]), fields, options.into())
    }

    fn of_centres(
        list: HaloBuilder<T>,
        fields: &[&dyn Field<T>],
        options: Options,
    ) -> Result<Self> {
        fields.iter().fold(list, |list, &field| list.scalar(field, Position::Centre)).plan(options)
    }

    /// Marks the fields at these positions as eastward or northward components of a vector, which
    /// change sign across a pole or a fold. Not collective.
    pub fn with_vectors(mut self, positions: &[usize]) -> Result<Self> {
        if self.parts.exchanges_axes {
            return Err(Error::Invalid(
                "on this mosaic a vector's components change places; list them with `vector`"
                    .into(),
            ));
        }
        let count = self.parts.is_signed.len();
        for &position in positions {
            let beyond =
                || format!("field {position} cannot be a vector: the halo has {count} fields");
            *self.parts.is_signed.get_mut(position).ok_or_else(|| Error::Invalid(beyond()))? = true;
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
        let Parts { routes, shapes, packer, .. } = &self.parts;
        let checked = shapes.check(fields.len(), &|index| fields[index].four_axes());
        self.forward.finish_with(checked, |route, ghosts, part| {
            packer.unpack(ghosts, part, fields[routes[route].target].four_axes_mut());
        })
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
        let Parts { routes, shapes, packer, .. } = &self.parts;
        let checked = shapes.check(fields.len(), &|index| fields[index].four_axes());
        let unstarted = || Error::Invalid("call `start_adding` before `finish_adding`".into());
        self.reverse.as_mut().ok_or_else(unstarted)?.finish_with(checked, |route, cells, part| {
            packer.add(cells, part, fields[routes[route].source].four_axes_mut());
        })
    }

    /// The rank's own cells, in the indices of its haloed arrays. Not collective.
    pub fn owned(&self) -> Region {
        self.owned_of(0)
    }

    /// The own cells from which a stencil as wide as the halo reaches no ghost cell, in the
    /// indices of the haloed arrays. It may be empty. Not collective.
    pub fn interior(&self) -> Region {
        self.interior_of(0)
    }

    /// For [`Boxes`], the levels for which that holds; the other own levels are rim throughout.
    /// `None` if the ranks hold all levels. Not collective.
    pub fn interior_levels(&self) -> Option<Range<usize>> {
        self.parts.interior_levels.clone()
    }

    /// The own cells outside the [`interior`](Self::interior), as up to four rectangles. Not
    /// collective.
    pub fn rim(&self) -> impl Iterator<Item = Region> + use<T> {
        self.rim_of(0)
    }

    /// As [`owned`](Self::owned), for one of the rank's blocks; empty if it has no such block.
    pub fn owned_of(&self, block: usize) -> Region {
        self.parts.regions.get(block).map(|[owned, _]| owned.clone()).unwrap_or_default()
    }

    /// As [`interior`](Self::interior), for one of the rank's blocks.
    pub fn interior_of(&self, block: usize) -> Region {
        self.parts.regions.get(block).map(|[_, interior]| interior.clone()).unwrap_or_default()
    }

    /// As [`rim`](Self::rim), for one of the rank's blocks.
    pub fn rim_of(&self, block: usize) -> impl Iterator<Item = Region> + use<T> {
        let (Region { lat, lon }, inner) = (self.owned_of(block), self.interior_of(block));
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

    /// Which cells' centres mirror which. Its points are the cells of one level of a haloed array,
    /// row by row; for [`Boxes`], those of all levels. Not collective.
    pub fn pattern(&self) -> &Pattern {
        &self.parts.centres
    }

    /// Writes the messages of one update as a file that `bench-cli pattern` replays. Collective.
    pub fn save_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.forward.save_csv(path)
    }

    fn send_own_cells<'a>(&mut self, count: usize, field: &Lend<'a, '_, T>) -> Result<()> {
        let parts = &self.parts;
        self.forward.start_with(parts.shapes.check(count, field), |route, cells, part| {
            let route = &parts.routes[route];
            parts.packer.pack(cells, field(route.source), part);
            parts.set_signs(route, part);
        })
    }

    fn send_ghost_cells<'a>(&mut self, count: usize, field: &Lend<'a, '_, T>) -> Result<()> {
        let parts = &self.parts;
        let reverse = match &mut self.reverse {
            Some(reverse) => reverse,
            none => {
                none.insert(Reduce::joined(parts.centres.comm(), &parts.lanes(), self.options)?)
            }
        };
        reverse.start_with(parts.shapes.check(count, field), |route, ghosts, part| {
            let route = &parts.routes[route];
            parts.packer.pack(ghosts, field(route.target), part);
            parts.set_signs(route, part);
        })
    }
}

/// Gives the field at a position, whether the caller lent its fields to be read or to be written.
type Lend<'field, 'call, T> = dyn Fn(usize) -> ArrayView4<'field, T> + 'call;

impl<T: Value> fmt::Debug for Halo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Halo");
        debug.field("owned", &self.owned()).field("report", self.report()).finish_non_exhaustive()
    }
}
