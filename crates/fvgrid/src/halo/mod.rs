//! Halo updates: planned once, then run over any transport.

mod pack;
mod routes;

use std::fmt;
use std::ops::Range;

use commlayer::{Error, Options, Plan, Report, Result, Round, Schedule, Threads};
use ndarray::ArrayView4;

use self::pack::Route;
use crate::grid::decomposition::layers;
use crate::grid::ghosts::check_widths;
use crate::{Decomposition, Field, FieldMut, Ghosts, Region, Value};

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
    plan: Plan<T>,
    layout: Layout,
    owned: Region,
    interior: Region,
}

/// What the messages hold. Each ends with one more element, which is zero if the rest is good.
struct Layout {
    sends: Vec<Route>,
    receives: Vec<Route>,
    fields: Vec<Planned>,
    threads: Threads,
}

struct Planned {
    shape: [usize; 4],
    /// The levels of the fields before this one, and with it.
    layers: Range<usize>,
    vector: bool,
}

impl Planned {
    fn part(&self, route: &Route) -> Range<usize> {
        self.layers.start * route.cells..self.layers.end * route.cells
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
        let (comm, grid, mine) = (cells.comm(), cells.grid(), cells.share());
        let kind = (ghosts, fields.len(), std::any::type_name::<T>());
        comm.require_same("a halo's ghosts, number of fields and element type", &kind)?;
        check_widths(&grid, ghosts, cells.shares())?;
        let fields = plan_fields(cells, ghosts, fields)?;
        let route = |peer, from, to| Route::new(peer, routes::pieces(&grid, ghosts, from, to));
        let shares = || cells.shares().iter().enumerate();
        let layout = Layout {
            sends: shares().filter_map(|(peer, theirs)| route(peer, mine, theirs)).collect(),
            receives: shares().filter_map(|(peer, theirs)| route(peer, theirs, mine)).collect(),
            fields,
            threads: comm.threads().clone(),
        };
        let plan = Plan::new(comm, &layout.schedule(comm.rank(), comm.size()), options)?;
        let (lat, interior_lat) = split(mine.lat.len(), ghosts.south, ghosts.north);
        let (lon, interior_lon) = split(mine.lon.len(), ghosts.west, ghosts.east);
        let interior = Region { lat: interior_lat, lon: interior_lon };
        Ok(Self { plan, layout, owned: Region { lat, lon }, interior })
    }

    /// Marks the fields at these positions as eastward or northward components of a vector, which
    /// change sign across a pole. Not collective.
    pub fn with_vectors(mut self, positions: &[usize]) -> Result<Self> {
        let count = self.layout.fields.len();
        for &position in positions {
            let beyond =
                || format!("field {position} cannot be a vector: the halo has {count} fields");
            self.layout.fields.get_mut(position).ok_or_else(|| Error::Invalid(beyond()))?.vector =
                true;
        }
        Ok(self)
    }

    /// Fills the ghost cells: [`start`](Self::start), then [`finish`](Self::finish). Collective.
    ///
    /// `fields` are in the order that was planned.
    pub fn update(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        self.send(fields.len(), &|index| fields[index].four_axes())?;
        self.finish(fields)
    }

    /// Sends the cells that other ranks need, as they are now. Collective.
    pub fn start(&mut self, fields: &[&dyn Field<T>]) -> Result<()> {
        self.send(fields.len(), &|index| fields[index].four_axes())
    }

    /// Lets a started update advance; call it now and then during long work. Not collective.
    pub fn progress(&mut self) -> Result<()> {
        self.plan.progress()
    }

    /// Waits for the neighbours' cells, and writes them to the ghost cells. Collective.
    pub fn finish(&mut self, fields: &mut [&mut dyn FieldMut<T>]) -> Result<()> {
        let layout = &self.layout;
        self.plan.finish(|inbox| {
            layout.check(fields.len(), &|index| fields[index].four_axes())?;
            let mut messages = layout.receives.iter().zip(inbox.iter());
            if let Some((route, _)) = messages.find(|(_, sent)| sent.last() != Some(&T::zeroed())) {
                return Err(Error::Mismatch(format!(
                    "rank {} started a halo update with other arrays than it was planned for",
                    route.peer
                )));
            }
            for (route, message) in layout.receives.iter().zip(inbox.iter()) {
                for (planned, field) in layout.fields.iter().zip(&mut *fields) {
                    let part = &message[planned.part(route)];
                    route.unpack(part, field.four_axes_mut(), planned.vector, &layout.threads);
                }
            }
            Ok(())
        })?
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

    /// The other own cells, as up to four rectangles. Not collective.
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
        self.plan.report()
    }

    fn send<'a>(&mut self, count: usize, field: &dyn Fn(usize) -> ArrayView4<'a, T>) -> Result<()> {
        let layout = &self.layout;
        let checked = layout.check(count, field);
        self.plan.start(|outbox| {
            for (route, message) in layout.sends.iter().zip(outbox.iter_mut()) {
                let last = message.len() - 1;
                bytemuck::bytes_of_mut(&mut message[last]).fill(checked.is_err().into());
                for (index, planned) in layout.fields.iter().enumerate().filter(|_| checked.is_ok())
                {
                    route.pack(field(index), &mut message[planned.part(route)], &layout.threads);
                }
            }
        })?;
        if checked.is_err() {
            // The caller will not finish an update that failed to start, but the neighbours do.
            self.plan.finish(|_| ())?;
        }
        checked
    }
}

impl<T: Value> fmt::Debug for Halo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Halo");
        debug.field("owned", &self.owned).field("report", self.report()).finish_non_exhaustive()
    }
}

impl Layout {
    fn schedule(&self, rank: usize, ranks: usize) -> Schedule {
        let layers = self.fields.last().map_or(0, |field| field.layers.end);
        let mut round = Round::new();
        for Route { peer, cells, .. } in &self.sends {
            round.send((peer + ranks - rank) % ranks, *peer, layers * cells + 1);
        }
        for Route { peer, cells, .. } in &self.receives {
            round.receive((rank + ranks - peer) % ranks, *peer, layers * cells + 1);
        }
        Schedule::from(round)
    }

    fn check<'a, T: 'a>(
        &self,
        count: usize,
        field: &dyn Fn(usize) -> ArrayView4<'a, T>,
    ) -> Result<()> {
        let planned = self.fields.len();
        if count != planned {
            let fault = format!("the halo was planned for {planned} fields, but was given {count}");
            return Err(Error::Invalid(fault));
        }
        match (0..count).find(|&index| field(index).shape() != self.fields[index].shape) {
            Some(index) => Err(Error::Invalid(format!(
                "field {index} has the shape {:?}, but the halo was planned for {:?}",
                plain(field(index).shape()),
                plain(&self.fields[index].shape),
            ))),
            None => Ok(()),
        }
    }
}

/// Collective.
fn plan_fields<T>(
    cells: &Decomposition,
    ghosts: Ghosts,
    fields: &[&dyn Field<T>],
) -> Result<Vec<Planned>> {
    let mut planned = Vec::new();
    let mut before = 0;
    for (index, field) in fields.iter().enumerate() {
        let shape: [usize; 4] = field.four_axes().dim().into();
        cells.check_shape(&format!("field {index}"), plain(&shape), ghosts)?;
        planned.push(Planned { shape, layers: before..before + layers(&shape), vector: false });
        before += layers(&shape);
    }
    Ok(planned)
}

/// A shape of four axes without the leading ones of length one.
fn plain(shape: &[usize]) -> &[usize] {
    &shape[shape[..2].iter().take_while(|&&len| len == 1).count()..]
}

/// Along one axis of a haloed array: the own cells, and those of them that reach no ghost.
fn split(own: usize, before: usize, after: usize) -> (Range<usize>, Range<usize>) {
    let start = before + before.min(own);
    (before..before + own, start..start.max(before + own.saturating_sub(after)))
}
