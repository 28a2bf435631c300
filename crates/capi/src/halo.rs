//! Halo updates.

use std::ffi::{c_char, c_int};

use commlayer::{Options, Report, Result};
use fvgrid::{Decomposition, Field, FieldMut, Ghosts, Halo, Position, Region, Value};
use ndarray::{ArrayView3, ArrayViewMut3, ShapeBuilder};

use crate::arguments::{list, named, put};
use crate::array::{Array, HALOSPEC_F32, HALOSPEC_F64, HALOSPEC_I32, Lent, unfit};
use crate::cells::{Cells, GhostWidths, Rectangle, read_ghosts};
use crate::exchange::{Exchange, Phase, Plan};
use crate::handles::{self, create};
use crate::settings;
use crate::status::{call, invalid};

/// A field at the centres of the cells.
pub const HALOSPEC_CENTRE: c_int = 0;
/// A field on the eastern faces.
pub const HALOSPEC_EAST: c_int = 1;
/// A field on the northern faces.
pub const HALOSPEC_NORTH: c_int = 2;
/// A field on the north-eastern corners.
pub const HALOSPEC_NORTH_EAST: c_int = 3;
/// A field on the western faces.
pub const HALOSPEC_WEST: c_int = 4;
/// A field on the southern faces.
pub const HALOSPEC_SOUTH: c_int = 5;
/// A field on the south-western corners.
pub const HALOSPEC_SOUTH_WEST: c_int = 6;
/// Add this to the position of a vector's component, which changes sign across a pole or a fold.
pub const HALOSPEC_VECTOR: c_int = 8;

const POSITIONS: [(c_int, Position); 7] = [
    (HALOSPEC_CENTRE, Position::Centre),
    (HALOSPEC_EAST, Position::East),
    (HALOSPEC_NORTH, Position::North),
    (HALOSPEC_NORTH_EAST, Position::NorthEast),
    (HALOSPEC_WEST, Position::West),
    (HALOSPEC_SOUTH, Position::South),
    (HALOSPEC_SOUTH_WEST, Position::SouthWest),
];

/// What the host says of one field.
struct Described {
    shape: [usize; 3],
    position: Position,
    is_vector: bool,
}

struct Update<T: Value> {
    halo: Halo<T>,
    adds: bool,
}

pub(crate) fn view<T: Value>(array: Lent<'_>) -> ArrayViewMut3<'_, T> {
    let shape = array.shape;
    ArrayViewMut3::from_shape(shape, array.values()).expect("the slice has that shape's length")
}

impl<T: Value> Plan for Update<T> {
    fn act(&mut self, phase: Phase, arrays: Vec<Lent>) -> Result<()> {
        let mut views = Vec::from_iter(arrays.into_iter().map(view::<T>));
        if let Phase::Start = phase {
            let fields = Vec::from_iter(views.iter().map(|view| view as &dyn Field<T>));
            return if self.adds {
                self.halo.start_adding(&fields)
            } else {
                self.halo.start(&fields)
            };
        }
        let fields = &mut Vec::from_iter(views.iter_mut().map(|view| view as &mut dyn FieldMut<T>));
        match (phase, self.adds) {
            (Phase::Finish, false) => self.halo.finish(fields),
            (Phase::Finish, true) => self.halo.finish_adding(fields),
            (_, false) => self.halo.update(fields),
            (_, true) => self.halo.add_to_owners(fields),
        }
    }

    fn progress(&mut self) -> Result<()> {
        self.halo.progress()
    }

    fn report(&self) -> &Report {
        self.halo.report()
    }
}

/// Collective.
fn plan<T: Value>(
    (cells, options): (&Decomposition, Options),
    ghosts: Ghosts,
    fields: &[Described],
    (element, adds): (c_int, bool),
) -> Result<Exchange> {
    // Planning needs only the shapes, so one value stands for every cell.
    let (value, mut listed) = ([T::zeroed()], cells.halo(ghosts));
    let views =
        fields.iter().map(|field| ArrayView3::from_shape(field.shape.strides([0; 3]), &value));
    let views = views.collect::<Result<Vec<_>, _>>().or_else(|_| invalid("a shape is too large"));
    for (view, field) in cells.comm().agree(views)?.iter().zip(fields) {
        listed = listed.scalar(view, field.position);
    }
    let vectors = Vec::from_iter((0..fields.len()).filter(|&index| fields[index].is_vector));
    cells.comm().require_same("a halo's vectors and direction", &(&vectors, adds))?;
    let halo = listed.plan(options)?.with_vectors(&vectors)?;

    let (own, share) = (halo.owned(), cells.share());
    let shifted = |range: std::ops::Range<usize>, from: usize, to: usize| {
        range.start + to - from..range.end + to - from
    };
    let mut regions = [Rectangle::default(); 5];
    for (global, local) in regions.iter_mut().zip([halo.interior()].into_iter().chain(halo.rim())) {
        let lat = shifted(local.lat, own.lat.start, share.lat.start);
        *global = Region { lat, lon: shifted(local.lon, own.lon.start, share.lon.start) }.into();
    }
    let mut exchange = Exchange::new(Update { halo, adds }, element, [fields.len(); 3]);
    exchange.regions = Some(regions);
    Ok(exchange)
}

/// Collective. Plans the update of the ghost cells of `count` arrays of one type, of which only the
/// shapes are read. Every call of the exchange takes these arrays, in this order.
///
/// `positions` has an entry for each array, or is null for scalars at the centres. If `adds` is not
/// 0, the exchange is the reverse update: it adds each ghost cell to the cell that it mirrors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_plan_halo(
    cells: *const Cells,
    ghosts: Option<&GhostWidths>,
    arrays: *const Array,
    count: usize,
    positions: *const c_int,
    adds: c_int,
    settings: *const c_char,
    halo: *mut *mut Exchange,
) -> c_int {
    let arguments = || {
        let known = if positions.is_null() { 0 } else { count };
        // SAFETY: the host vouches for its pointers.
        let (arrays, positions) =
            unsafe { (list("arrays", arrays, count)?, list("positions", positions, known)?) };
        let element = arrays.first().map_or(HALOSPEC_F64, |array| array.element);
        if arrays.iter().any(|array| array.element != element) {
            return invalid("the arrays of a halo must have one type; plan a halo for each type");
        }
        let describe = |(index, array): (usize, &Array)| {
            let given = positions.get(index).copied().unwrap_or(HALOSPEC_CENTRE);
            let position = named("position", &POSITIONS, given & !HALOSPEC_VECTOR)?;
            Ok(Described { shape: array.shape, position, is_vector: given & HALOSPEC_VECTOR != 0 })
        };
        let fields = arrays.iter().enumerate().map(describe).collect::<Result<Vec<_>>>()?;
        Ok((read_ghosts(ghosts)?, fields, element))
    };
    call(|| {
        handles::with(cells, |Cells { cells, options }| {
            // SAFETY: the host vouches for its pointer.
            let on = (&*cells, unsafe { settings::read_or(cells.comm(), settings, *options)? });
            let make = |(ghosts, fields, element): (_, Vec<_>, _)| {
                cells.comm().require_same("a halo's element type", &element)?;
                match element {
                    HALOSPEC_F64 => plan::<f64>(on, ghosts, &fields, (element, adds != 0)),
                    HALOSPEC_F32 => plan::<f32>(on, ghosts, &fields, (element, adds != 0)),
                    HALOSPEC_I32 => plan::<i32>(on, ghosts, &fields, (element, adds != 0)),
                    _ => unfit("a halo", element),
                }
            };
            // SAFETY: as above.
            unsafe { create(cells.comm(), halo, arguments, make) }
        })
    })
}

/// Writes five rectangles, any of which may be empty. The first is the interior: the own cells
/// from which a stencil as wide as the halo reaches no ghost cell. The others are the remaining
/// own cells. Not collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halospec_halo_regions(
    halo: *const Exchange,
    regions: *mut Rectangle,
) -> c_int {
    call(|| match handles::with(halo, |halo| Ok(halo.regions))? {
        // SAFETY: the host vouches for room for five.
        Some(all) => unsafe { put("regions", regions.cast(), all) },
        None => invalid("the exchange is not a halo"),
    })
}
