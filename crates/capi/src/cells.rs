//! Grids, and their decompositions.

use std::ffi::{c_char, c_int};

use commlayer::{Comm, Mapping, Options, ProcessGrid, Result, Shape};
use fvgrid::{Boundary, Decomposition, Ghosts, Grid, Region, TunedBlocks, Value};

use crate::arguments::{given, named, put};
use crate::array::{Array, HALOSPEC_F32, HALOSPEC_F64, HALOSPEC_I32, Lent, lend, unfit};
use crate::comm::{Communicator, on_comm};
use crate::halo::view;
use crate::handles::{self, Handled, create};
use crate::settings;
use crate::status::call;

/// A wall. Updates leave the ghost cells beyond it alone.
pub const HALOSPEC_CLOSED: c_int = 0;
/// The other end of the axis.
pub const HALOSPEC_PERIODIC: c_int = 1;
/// A pole at the outer edge of the row.
pub const HALOSPEC_POLE: c_int = 2;
/// A pole on which the row lies.
pub const HALOSPEC_POLE_ROW: c_int = 3;
/// A tripolar fold along the outer edge of the row.
pub const HALOSPEC_FOLD: c_int = 4;
/// A tripolar fold through the middle of the row.
pub const HALOSPEC_FOLD_ROW: c_int = 5;

const BOUNDARIES: [(c_int, Boundary); 6] = [
    (HALOSPEC_CLOSED, Boundary::Closed),
    (HALOSPEC_PERIODIC, Boundary::Periodic),
    (HALOSPEC_POLE, Boundary::Pole),
    (HALOSPEC_POLE_ROW, Boundary::PoleRow),
    (HALOSPEC_FOLD, Boundary::Fold),
    (HALOSPEC_FOLD_ROW, Boundary::FoldRow),
];

/// The global grid, and what lies beyond its edges.
#[repr(C)]
pub struct GridShape {
    /// The columns, which are the contiguous axis.
    pub nx: usize,
    /// The rows.
    pub ny: usize,
    /// HALOSPEC_CLOSED or HALOSPEC_PERIODIC.
    pub west_and_east: c_int,
    /// The boundary before the first row.
    pub south: c_int,
    /// The boundary after the last row.
    pub north: c_int,
}

/// A rectangle of cells, in the indices of the global grid.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Rectangle {
    pub x_begin: usize,
    pub x_end: usize,
    pub y_begin: usize,
    pub y_end: usize,
}

/// How many ghost cells surround a rank's own cells in its arrays.
#[repr(C)]
pub struct GhostWidths {
    pub west: usize,
    pub east: usize,
    pub south: usize,
    pub north: usize,
    /// Whether updates also fill the four corners, if it is not 0.
    pub corners: c_int,
}

/// A grid that is divided among the ranks, with one rectangle on each.
pub struct Cells {
    pub(crate) cells: Decomposition,
    /// What a halo uses if it is given no settings.
    pub(crate) options: Options,
}

impl Handled for Cells {
    const NAME: &str = "halospec_cells";
}

impl From<Decomposition> for Cells {
    fn from(cells: Decomposition) -> Self {
        Self { cells, options: Options::default() }
    }
}

impl From<Region> for Rectangle {
    fn from(Region { lat, lon }: Region) -> Self {
        Self { x_begin: lon.start, x_end: lon.end, y_begin: lat.start, y_end: lat.end }
    }
}

fn read_grid(grid: Option<&GridShape>) -> Result<Grid> {
    let &GridShape { nx, ny, west_and_east, south, north } = given("grid", grid)?;
    let boundary = |at| named("boundary", &BOUNDARIES, at);
    Ok(Grid::new(nx, ny, boundary(west_and_east)?, boundary(south)?).with_north(boundary(north)?))
}

pub(crate) fn read_ghosts(ghosts: Option<&GhostWidths>) -> Result<Ghosts> {
    let &GhostWidths { west, east, south, north, corners } = given("ghosts", ghosts)?;
    let ghosts = Ghosts::new(west, east, south, north);
    Ok(if corners != 0 { ghosts.with_corners() } else { ghosts })
}

/// Collective. Takes the decomposition that the host already has: each rank passes the cells that
/// it owns. The rectangles must tile the grid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_cells_from_share(
    comm: *const Communicator,
    grid: Option<&GridShape>,
    share: Option<&Rectangle>,
    cells: *mut *mut Cells,
) -> c_int {
    on_comm(comm, |comm| {
        let arguments = || Ok((read_grid(grid)?, *given("share", share)?));
        let make = |(grid, own): (Grid, Rectangle)| {
            let share = Region { lat: own.y_begin..own.y_end, lon: own.x_begin..own.x_end };
            Decomposition::from_share(comm, grid, share).map(Cells::from)
        };
        // SAFETY: the host vouches for its pointer.
        unsafe { create(comm, cells, arguments, make) }
    })
}

/// Collective. Cuts the grid into near-equal blocks, for `px` ranks along x and `py` along y.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_cells_in_blocks(
    comm: *const Communicator,
    grid: Option<&GridShape>,
    px: usize,
    py: usize,
    cells: *mut *mut Cells,
) -> c_int {
    on_comm(comm, |comm| {
        let make = |grid| {
            let processes = ProcessGrid::new(comm, Shape::new(px, py), Mapping::Row)?;
            Decomposition::blocks(&processes, grid).map(Cells::from)
        };
        // SAFETY: the host vouches for its pointer.
        unsafe { create(comm, cells, || read_grid(grid), make) }
    })
}

/// Collective. Cuts the grid into the blocks on which a halo update of `levels` levels of `element`
/// is fastest. With the transport `measure` in `settings`, it chooses the transport too. A halo
/// that is then planned without settings uses the choice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_cells_tuned(
    comm: *const Communicator,
    grid: Option<&GridShape>,
    ghosts: Option<&GhostWidths>,
    element: c_int,
    levels: usize,
    settings: *const c_char,
    cells: *mut *mut Cells,
) -> c_int {
    type Tune = fn(&Comm, Grid, Ghosts, &[usize], Options) -> Result<TunedBlocks>;
    on_comm(comm, |comm| {
        // SAFETY: the host vouches for its pointer.
        let options = unsafe { settings::read(comm, settings)? };
        let tune = || match element {
            HALOSPEC_F64 => Ok(Decomposition::tuned::<f64> as Tune),
            HALOSPEC_F32 => Ok(Decomposition::tuned::<f32> as Tune),
            HALOSPEC_I32 => Ok(Decomposition::tuned::<i32> as Tune),
            _ => unfit("a halo", element),
        };
        let arguments = || Ok((tune()?, read_grid(grid)?, read_ghosts(ghosts)?));
        let make = |(tune, grid, ghosts): (Tune, _, _)| {
            let TunedBlocks { cells, options, .. } = tune(comm, grid, ghosts, &[levels], options)?;
            Ok(Cells { cells, options })
        };
        // SAFETY: as above.
        unsafe { create(comm, cells, arguments, make) }
    })
}

/// Gives the cells that this rank owns. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_cells_share(cells: *const Cells, share: *mut Rectangle) -> c_int {
    let own = || handles::with(cells, |own| Ok(own.cells.share().clone().into()));
    // SAFETY: the host vouches for its pointer.
    call(|| unsafe { put("share", share, own()?) })
}

/// Collective. Gives the double nearest to the sum of all ranks' own cells of `array`. So the sum
/// has the same bits on every decomposition.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_cells_sum(
    cells: *const Cells,
    ghosts: Option<&GhostWidths>,
    array: Option<&Array>,
    sum: *mut f64,
) -> c_int {
    type Add = fn(&Decomposition, Ghosts, Lent) -> Result<f64>;
    fn add<T: Value>(cells: &Decomposition, ghosts: Ghosts, array: Lent) -> Result<f64> {
        cells.exact_sum(&ghosts.owned(&view::<T>(array)))
    }
    let arguments = || {
        let array = given("array", array)?;
        let add = match array.element {
            HALOSPEC_F64 => add::<f64> as Add,
            HALOSPEC_F32 => add::<f32>,
            HALOSPEC_I32 => add::<i32>,
            other => return unfit("a sum of cells", other),
        };
        // SAFETY: the host vouches for its array.
        Ok((add, read_ghosts(ghosts)?, unsafe { lend(&[array], |_| array.element)? }.remove(0)))
    };
    call(|| {
        handles::with(cells, |Cells { cells, .. }| {
            let (add, ghosts, array) = cells.comm().agree(arguments())?;
            // SAFETY: the host vouches for its pointer.
            unsafe { put("sum", sum, add(cells, ghosts, array)?) }
        })
    })
}
